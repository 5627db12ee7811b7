"""`unique` against NumPy, by each of its methods."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cupyops
from cupyops._planning.primitives.lines_sort.tuning import LineSortTuning
from cupyops._planning.sets.tuning import (
    BitmapTuning,
    HashingTuning,
    OccurrenceTuning,
    SortingTuning,
)
from tests.sets.references import (
    EVERYTHING,
    check_unique,
    each_of,
    launched,
    usual_dtype,
    with_repeats,
)
from tests.support.arrays import DTYPES, LAYOUTS, laid_out

REAL = [dtype for dtype in DTYPES if dtype.kind != "c"]
HASHING = HashingTuning(min_size=1)
SMALL_TALLY = OccurrenceTuning(tally_entries=64)
NO_BITMAP = BitmapTuning(bits_per_byte=0)
RADIX = (SortingTuning(min_ranged=1), LineSortTuning(merge_items=3, max_merged=0, radix_items=2))
METHODS = {"merge": (), "hashing": (HASHING, SMALL_TALLY), "radix": (*RADIX, NO_BITMAP)}

methods = pytest.mark.parametrize("method", METHODS)
flags = st.fixed_dictionaries(dict.fromkeys(EVERYTHING, st.booleans()))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@each_of(DTYPES)
def test_every_dtype_by_merge_sort(device, rng, dtype):
    a = with_repeats(rng, 4000, dtype, 900)
    for equal_nan in (True, False):
        check_unique(device, a, **EVERYTHING, equal_nan=equal_nan)


@each_of(REAL, "kernels")
def test_every_real_dtype_by_hashing(kernels, rng, dtype):
    a = with_repeats(rng, 5000, dtype, 200)
    with kernels.tuned(HASHING, SMALL_TALLY):
        assert "write_distinct" in launched(kernels, a, **EVERYTHING)
        for equal_nan in (True, False):
            check_unique(kernels, a, **EVERYTHING, equal_nan=equal_nan)


@each_of(["i1", "f2", "u4", "f4", "i8", "f8"], "kernels")
def test_each_width_by_radix_sort(kernels, rng, dtype):
    a = with_repeats(rng, 2500, dtype, 2000)
    with kernels.tuned(*RADIX, NO_BITMAP):
        assert "place_by_digit" in launched(kernels, a, **EVERYTHING)
        check_unique(kernels, a, **EVERYTHING)


@pytest.mark.sanitized
@methods
@given(
    size=st.integers(0, 70) | st.integers(0, 6000),
    distinct=st.sampled_from([0, 30, 500, 10_000]),
    run=st.sampled_from([1, 1, 50]),
    options=flags,
    equal_nan=st.booleans(),
)
def test_any_size_and_results(kernels, method, size, distinct, run, options, equal_nan):
    dtype = usual_dtype(kernels)
    a = with_repeats(np.random.default_rng(size), size // run, dtype, distinct).repeat(run)
    with kernels.tuned(*METHODS[method]):
        check_unique(kernels, a, **options, equal_nan=equal_nan)


@methods
@pytest.mark.parametrize("first", [0.0, -0.0])
def test_the_first_zero_and_the_first_nan_stand_for_the_others(device, method, first):
    a = np.ones(5000, np.float32)
    a[[1500, 1700]] = first, np.copysign(np.nan, first)
    a[1701::2], a[1702::2] = -first, np.copysign(np.nan, -first)
    with device.tuned(*METHODS[method]):
        values = device.get(cupyops.unique(device.put(a)))
    assert values.tobytes() == a[[1500, 0, 1700]].tobytes()


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(device, rng, layout):
    a = laid_out(with_repeats(rng, (30, 41), "i8", 50), layout)
    for tunings in ((), (HASHING, SMALL_TALLY)):
        with device.tuned(*tunings):
            check_unique(device, a, **EVERYTHING)


@pytest.mark.parametrize("shape", [(), (0,), (3, 0, 2), (1, 1)], ids=str)
def test_the_inverse_has_the_arrays_shape(device, shape):
    check_unique(device, np.full(shape, 7), **EVERYTHING)


@pytest.mark.parametrize(
    ("keys", "passes"),
    [
        (np.arange(-200, 200), 1),
        (np.arange(3000) << 40, 2),
        (np.arange(3000) * 2**20 - 2**62 + 5, 2),
        (np.full(100, -3), 1),
    ],
    ids=["around zero", "multiples", "multiples and an offset", "equal"],
)
def test_the_radix_sort_skips_the_bits_that_do_not_vary(kernels, rng, keys, passes):
    with kernels.tuned(*RADIX, NO_BITMAP):
        a = rng.permutation(keys)
        assert launched(kernels, a).count("place_by_digit") <= passes + (a.size == 400)
        check_unique(kernels, a, return_counts=True)


@pytest.mark.sanitized
@pytest.mark.parametrize(("ties", "sorts"), [(1, 1), (5, 1), (64, 1), (65, 2), (90, 2)])
@pytest.mark.parametrize("options", [{}, EVERYTHING], ids=["values", "everything"])
def test_wide_keys_are_sorted_by_a_prefix_and_again_if_many_tie(kernels, rng, ties, sorts, options):
    a = rng.integers(-(2**63), 2**63, 3000)
    for start, prefix in [(1, -(2**63)), (100, 0), (2900, 2**63 - 64)]:
        a[start : start + ties] = prefix + rng.integers(0, 20, ties)
    a[200:300] = 2**50  # a long tie that is in order
    with kernels.tuned(*RADIX, NO_BITMAP):
        names = launched(kernels, a, **options)
        assert names.index("sort_ties") < 15
        assert 1 + ("place_by_digit" in names[names.index("sort_ties") :]) == sorts
        check_unique(kernels, a, **options)


def test_keys_that_cluster_are_sorted_by_all_their_bits_at_once(kernels, rng):
    a = np.append(rng.permutation(5000), 2**63 - 1)
    with kernels.tuned(*RADIX, NO_BITMAP):
        assert "sort_ties" not in launched(kernels, a)
        check_unique(kernels, a)


@pytest.mark.parametrize("shift", [0, 12, 31, 32, 40, 52])
def test_evenly_spaced_keys_do_not_cluster_in_the_table(kernels, shift):
    a = np.tile(np.arange(1000) << shift, 12)
    with kernels.tuned(HashingTuning(min_size=1, max_probes=24)):
        assert "write_distinct" in launched(kernels, a)
        check_unique(kernels, a)


@pytest.mark.parametrize(
    ("distinct", "attempts", "last"),
    [(100, 1, "rank_elements"), (700, 2, "rank_elements"), (10**6, 1, "write_runs")],
)
def test_an_overflow_leads_to_a_larger_table_or_to_a_sort(kernels, rng, distinct, attempts, last):
    a = with_repeats(rng, 30_000, "i8", distinct)
    few_in_flight = HashingTuning(min_size=1, in_flight_percent=1)
    with kernels.changed(l2_bytes=24_000, tunings=(few_in_flight, SMALL_TALLY)):
        names = launched(kernels, a, **EVERYTHING)
        assert (names.count("collect_distinct"), names[-1]) == (attempts, last)
        check_unique(kernels, a, **EVERYTHING)


def test_a_search_that_gives_up_leads_to_a_sort(kernels, rng):
    a = with_repeats(rng, 8000, "i8", 900)
    with kernels.tuned(HashingTuning(min_size=1, max_probes=1)):
        assert launched(kernels, a, **EVERYTHING)[-1] == "write_runs"
        check_unique(kernels, a, **EVERYTHING)


@pytest.mark.sanitized
@each_of(["i8", "i2", "u4", "u8"], "kernels")
@given(
    size=st.integers(1, 5000),
    density=st.sampled_from([0.3, 1, 30]),
    shift=st.sampled_from([0, 0, 1]),
    end=st.sampled_from(["min", "max", None]),
    options=flags,
)
def test_close_integers_by_bitmap(kernels, dtype, size, density, shift, end, options):
    keys = np.random.default_rng(size).integers(0, size / density + 1, size).astype(dtype) << shift
    if end == "max":
        keys = np.iinfo(dtype).max - keys
    else:
        keys += np.iinfo(dtype).min if end else -50 * (dtype.kind == "i")
    with kernels.tuned(*RADIX, SMALL_TALLY):
        assert "write_keys" in launched(kernels, keys, **options)
        check_unique(kernels, keys, **options)


@methods
def test_distinct_values_are_returned_as_they_were_sorted(kernels, rng, method):
    a = rng.permutation(3000).astype(usual_dtype(kernels))
    with kernels.tuned(*METHODS[method]):
        assert launched(kernels, a)[-1] == "count_runs"
        check_unique(kernels, a)
        check_unique(kernels, np.append(a, a[:1]))


def test_one_far_key_rules_out_the_bitmap(kernels):
    a = np.append(np.arange(3000), 2**32 + 5)
    with kernels.tuned(*RADIX):
        assert launched(kernels, a, **EVERYTHING)[-1] == "write_runs"
        check_unique(kernels, a, **EVERYTHING)


# ---- Along an axis ----


@each_of(["i8", "f4", "c8", "u1", "f2", "u8"])
def test_rows(device, rng, dtype):
    rows = with_repeats(rng, (1500, 4), dtype, 0)
    check_unique(device, rows[rng.integers(0, 1500, 4000)], axis=0, **EVERYTHING)


@given(
    shape=st.lists(st.integers(0, 5), min_size=1, max_size=3),
    layout=st.sampled_from(LAYOUTS),
    options=flags,
    data=st.data(),
)
def test_any_axis(device, shape, layout, options, data):
    a = laid_out(np.random.default_rng(shape).integers(-1, 1, shape), layout)
    check_unique(device, a, axis=data.draw(st.integers(-a.ndim, a.ndim - 1)), **options)


@pytest.mark.sanitized
@pytest.mark.parametrize("width", [9, 12, 70])
@each_of(["i8", "f4"])
def test_long_rows_are_compared_by_pieces(device, rng, dtype, width):
    a = np.tile(with_repeats(rng, width, dtype, 0), (120, 1))
    a[60:] = 1
    a[np.arange(120), rng.integers(0, width, 120)] = with_repeats(rng, 120, dtype, 0)
    with device.tuned(SortingTuning(max_row=8, piece=4)):
        check_unique(device, a[rng.integers(0, 120, 200)], axis=0, **EVERYTHING)


def test_a_vectors_only_axis_is_no_axis():
    a = np.array([np.nan, 1, np.nan])
    assert cupyops.unique(a, axis=0).size == 2
    assert cupyops.unique(a, axis=-1, equal_nan=False).size == 3
    assert cupyops.unique(a[:, None], axis=0).size == 3


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"axis": 2}, np.exceptions.AxisError, "axis 2 is out of bounds"),
        ({"axis": 0.5}, TypeError, "axis must be an integer"),
        ({"return_counts": "no"}, TypeError, "return_counts must be True or False"),
        ({"equal_nan": [1]}, TypeError, "equal_nan must be True or False"),
    ],
)
def test_bad_arguments(device, options, error, message):
    with pytest.raises(error, match=message):
        cupyops.unique(device.put(np.eye(3)), **options)


@pytest.mark.parametrize(
    ("keys", "last"),
    [
        (lambda rng: rng.permutation(60_000), "write_runs"),
        (lambda rng: rng.integers(0, 2000, 60_000), "rank_elements"),
        (lambda rng: np.repeat(rng.permutation(3000), 20), "rank_elements"),
    ],
    ids=["distinct", "shuffled repeats", "runs"],
)
def test_a_sample_decides_whether_hashing_goes_on(kernels, rng, keys, last):
    a = keys(rng) * 2.0**-9
    tuning = HashingTuning(min_size=1, sampled_bytes=(0, 2**20), sampled_tiles=3)
    with kernels.changed(l2_bytes=2**22, tunings=(tuning, SMALL_TALLY)):
        names = launched(kernels, a, **EVERYTHING)
        assert (names.count("collect_distinct"), names[-1]) == (2, last)
        check_unique(kernels, a, **EVERYTHING)
