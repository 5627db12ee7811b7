"""The statistics and arguments of `segment_reduce`. Tests share tuples of names, and so kernels."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cupyops
from cupyops._core.statistics import NAMES
from tests.segments.segmenting import FORMS, segments
from tests.statistics.reference import (
    ALL,
    SOME,
    assert_statistic,
    check,
    expected,
    values,
)
from tests.support import strategies
from tests.support.arrays import DTYPES, assert_same_bits, bfloat16, laid_out
from tests.support.devices import Host
from tests.support.guards import Guarded, assert_result, synchronisations
from tests.support.updates import extreme_indices

SHORT = [0, 3, 1, 0, 0, 9, 2, 0]
UNEVEN = [2, 0, 5] * 3 + [3013] + [0, 1, 40] * 3
INF, NAN = np.inf, np.nan


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def defined_for(dtype):
    refused = ("logsumexp", "median") if np.dtype(dtype).kind == "c" else ()
    return tuple(name for name in ALL if name not in refused)


@pytest.mark.parametrize("skipna", [False, True])
@pytest.mark.parametrize("form", FORMS)
def test_every_statistic_and_dtype_on_the_host(rng, form, skipna):
    for dtype in DTYPES:
        ids, where = segments(Host(), rng, form, SHORT)
        data = values(rng, (ids.size, 3), dtype, nan=0.2)
        check(Host(), defined_for(dtype), data, ids, len(SHORT), where, skipna=skipna, ddof=1)


@pytest.mark.parametrize("skipna", [False, True])
@pytest.mark.parametrize("form", ["offsets", "ids"])
def test_every_statistic_of_special_values(device, rng, form, skipna):
    groups = [
        [NAN],
        [NAN, NAN],
        [1, NAN, 7, -NAN],
        [INF],
        [-INF, -INF],
        [2, INF, INF],
        [INF, -INF, 1],
        [],
        [-0.0, 0.0],
        [0.0, -0.0, -1],
        [3],
        [500, 500, -500],
    ]
    ids, where = segments(device, rng, form, list(map(len, groups)))
    data = np.empty(ids.size, np.float32)
    data[np.argsort(ids, kind="stable")] = np.concatenate(groups)
    check(device, ALL, data, ids, len(groups), where, skipna=skipna)


@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint64, bfloat16, float, np.complex64])
def test_other_dtypes(kernels, rng, dtype):
    ids, where = segments(kernels, rng, "ids", [*SHORT, 70])
    names = ("mean", "std", "min", "argmin", "first", "median")[: 5 if dtype is np.complex64 else 6]
    check(kernels, names, values(rng, ids.size, dtype, nan=0.01), ids, len(SHORT) + 1, where)


@pytest.mark.parametrize("row", [(), (40,)], ids=str)
@pytest.mark.parametrize("form", [*FORMS, "ids in order", "plan"])
def test_uneven_segments(device, rng, form, row):
    ids, where = segments(device, rng, form if form in FORMS else "ids", UNEVEN)
    if form == "plan":
        ids[::7], ids[1::50] = -1, len(UNEVEN)
        where = {"ids": cupyops.plan_scatter(device.put(ids), len(UNEVEN))}
    data = values(rng, (ids.size, *row))
    check(device, SOME, data, ids, len(UNEVEN), where, deterministic=form == "ids in order")


@given(
    rng=strategies.generators,
    form=st.sampled_from(["offsets", "ids"]),
    lengths=st.lists(st.sampled_from([0, 1, 2, 31, 32, 33, 64, 65, 257]), max_size=9),
    ddof=st.integers(0, 2),
)
def test_any_lengths_agree_with_numpy(device, rng, form, lengths, ddof):
    ids, where = segments(device, rng, form, lengths)
    check(device, SOME, values(rng, ids.size, nan=0.005), ids, len(lengths), where, ddof=ddof)


@pytest.mark.parametrize("layout", ["dense", "padded", "reversed", "fortran"])
def test_ids_label_the_leading_axes(device, rng, layout):
    labels = rng.integers(-1, 6, (5, 7)).repeat(3, axis=0).repeat(4, axis=1)
    image = laid_out(values(rng, labels.shape), layout)
    check(device, SOME[:-1], image, laid_out(labels, layout), 5)


@pytest.mark.parametrize("deterministic", [False, True])
def test_ids_label_the_axes_from_axis_on(device, rng, deterministic):
    labels, data = rng.integers(0, 5, (4, 6)), values(rng, (2, 4, 6, 3))
    where = {"ids": device.put(labels), "axis": -3, "deterministic": deterministic}
    results = cupyops.segment_reduce(device.put(data), reduce=(*SOME, "sum"), **where)
    rows = np.moveaxis(data.reshape(2, 24, 3), 1, 0)
    for name, result in zip((*SOME, "sum"), results, strict=True):
        wanted = np.moveaxis(expected(name, rows, labels.ravel(), 5), 0, 1)
        assert_statistic(name, device.get(result), wanted)


@pytest.mark.parametrize("deterministic", [False, True])
def test_broadcast_data_and_ids(device, rng, deterministic):
    data = np.broadcast_to(values(rng, (6, 1, 1)), (6, 5, 8))
    labels = np.broadcast_to(rng.integers(0, 3, 5), (6, 5))
    check(device, SOME, data, labels, 3, deterministic=deterministic)


def test_a_ddof_beyond_any_count_gives_nan(device):
    check(device, SOME, np.ones(3, np.float32), np.array([0, 0, 2]), 3, ddof=2**64)


def test_a_plain_sum_takes_ids_of_several_axes(device, rng):
    labels = rng.integers(0, 5, (4, 6))
    check(device, ("sum",), values(rng, (4, 6, 3)), labels, 5)


def test_ids_out_of_range_are_dropped(device, rng):
    ids = extreme_indices(np.dtype(np.int64), 9)
    for deterministic in (False, True):
        check(device, SOME, values(rng, ids.size), ids, 9, deterministic=deterministic)


@pytest.mark.parametrize("form", ["offsets", "ids", "ids in order"])
def test_variance_is_stable(device, rng, form):
    """Far from zero, with very different means, with an outlier first, rising and constant."""
    noise = rng.standard_normal((6, 5000))
    groups = noise + np.array([1e4, -3e6, 0, 1e4, 1e4, 0])[:, None]
    groups[3, 0], groups[4], groups[5] = 1e9, np.sort(groups[4]), 12345.678
    ids, where = segments(device, rng, form.split()[0], [5000] * 6)
    data = np.empty(ids.size, np.float32)
    data[np.argsort(ids, kind="stable")] = groups.ravel()
    _, variance, *_ = cupyops.segment_reduce(
        device.put(data), reduce=SOME, deterministic=form == "ids in order", **where
    )
    np.testing.assert_allclose(device.get(variance), expected("var", data, ids, 6), rtol=2e-5)


def test_a_fixed_order_repeats_bit_for_bit(kernels, rng):
    ids, where = segments(kernels, rng, "ids", UNEVEN)
    data = kernels.put(rng.standard_normal(ids.size).astype(np.float32))
    first, second = (
        cupyops.segment_reduce(data, reduce=SOME, deterministic=True, **where) for _ in range(2)
    )
    for a, b in zip(first, second, strict=True):
        assert_same_bits(kernels.get(a), kernels.get(b))


@pytest.mark.parametrize("where", [{"ids": [0] * 300 + [2]}, {"lengths": [300, 0, 1]}], ids=len)
def test_dtype_is_that_of_the_sum(device, where):
    data = device.put(np.full(301, 255, np.uint8))
    total = cupyops.segment_reduce(data, dtype=np.int64, **where)
    assert_result(device, total, np.array([76500, 0, 255]))


def test_dtypes_and_fill_values_of_several_results(device):
    def reduced(**options):
        results = cupyops.segment_reduce(data, lengths=[2, 0], reduce=names, **options)
        return [(each.dtype.name, device.get(each).tolist()) for each in results]

    data, names = device.put(np.array([2**24, 1], np.float32)), ("sum", "argmin")
    assert reduced(dtype=float, fill_value=-7) == [("float64", [2**24 + 1, -7]), ("int64", [1, -7])]
    assert reduced(dtype=float, fill_value=INF)[1] == ("int64", [1, -1])
    assert reduced(dtype=(float, "i2"), fill_value=(None, 9)) == [
        ("float64", [2**24 + 1, 0]),
        ("int16", [1, 9]),
    ]


@pytest.mark.parametrize("name", NAMES)
def test_one_name_gives_one_array_and_no_rows_give_empty_values(name):
    data, ids = np.array([4.0, 1.0, 2.0]), np.array([2, 0, 2])
    for rows, fill_value in [(3, None), (3, 1), (0, None)]:
        options = {"fill_value": fill_value}
        result = cupyops.segment_reduce(
            data[:rows], ids=ids[:rows], num_segments=4, reduce=name, **options
        )
        assert_statistic(name, result, expected(name, data[:rows], ids[:rows], 4, **options))


@pytest.mark.parametrize("shape", [(0,), (0, 3), (4, 0)], ids=str)
def test_empty_data(device, shape):
    check(device, SOME, np.zeros(shape, np.float32), np.zeros(shape[0], int), 2)


@pytest.mark.parametrize("layout", ["dense", "offset", "stepped"])
def test_out(device, rng, layout):
    ids, where = segments(device, rng, "offsets", UNEVEN)
    data = values(rng, ids.size)
    wanted = [expected(name, data, ids, len(UNEVEN)) for name in SOME]
    guarded = [Guarded(device, np.ones_like(each), layout) for each in wanted[1:]]
    out = (None, *[each.array for each in guarded])
    results = cupyops.segment_reduce(device.put(data), reduce=SOME, out=out, **where)
    assert all(a is b for a, b in zip(results[1:], out[1:], strict=True))
    actual = [device.get(results[0]), *[each.get() for each in guarded]]
    for name, a, b in zip(SOME, actual, wanted, strict=True):
        assert_statistic(name, a, b)


def test_out_may_overlap_the_data(device):
    data = device.put(np.array([1, 2, 4, 8], np.float32))
    out = (data[:2], None, None, None, None)
    *_, last, median = cupyops.segment_reduce(data, ids=[1, 1, 0, 0], reduce=SOME, out=out)
    assert [device.get(each).tolist() for each in (data, last, median)] == [
        [6, 1.5, 4, 8],
        [8, 2],
        [6, 1.5],
    ]


def test_of_outs_that_overlap_the_last_is_written_last(device):
    data, memory = device.put(np.array([1, 3, 4, 8], np.float32)), device.put(np.zeros(6, "f4"))
    out = (memory[4:], memory[4:], None, None, None)
    cupyops.segment_reduce(data, ids=[1, 1, 0, 0], reduce=SOME, out=out)
    assert device.get(memory).tolist() == [0, 0, 0, 0, 4, 1]


@pytest.mark.parametrize(
    ("reduce", "dtype", "rows"),
    [("argmax", np.int8, 128), ("count", np.uint8, 255), ("count", np.float16, 2048)],
)
def test_a_dtype_must_hold_every_count_and_position(reduce, dtype, rows):
    def reduced(n):
        return cupyops.segment_reduce(np.arange(n), lengths=[n], reduce=reduce, dtype=dtype)

    assert reduced(rows).tolist() == [rows - (reduce == "argmax")]
    with pytest.raises(ValueError, match=f"cannot hold every {reduce} of {rows + 1:,} rows"):
        reduced(rows + 1)


def test_out_may_have_the_other_byte_order():
    out = np.zeros(2, np.dtype(float).newbyteorder())
    assert cupyops.segment_reduce([1.0, 3.0, 5.0], ids=[1, 1, 0], reduce="var", out=out) is out
    assert out.tolist() == [0, 1]


def test_no_statistic_synchronises(sim, rng):
    ids, where = segments(sim, rng, "ids", UNEVEN)
    with synchronisations(sim, 0):
        check(sim, SOME, values(rng, ids.size), ids, len(UNEVEN), where)


def test_bad_input_writes_nothing(device):
    data, out = device.put(np.ones((4, 2), np.float32)), Guarded(device, np.ones((1, 2), "f4"))
    for error, cause, arguments in [
        (ValueError, "'sum', .*'median', not 'mode'", {"reduce": "mode"}),
        (ValueError, "not 3", {"reduce": ("var", 3)}),
        (ValueError, "reduce is empty", {"reduce": ()}),
        (ValueError, r"\(2, 4\).*leading axes.*\(4, 2\)", {"ids": np.zeros((2, 4), int)}),
        (ValueError, "leading axes", {"ids": np.zeros((4, 2, 1), int)}),
        (ValueError, "from axis 1 on", {"ids": np.zeros((4, 2), int), "axis": 1}),
        (ValueError, "ddof", {"ddof": -1}),
        (TypeError, "ddof", {"ddof": 0.5}),
        (TypeError, "skipna", {"skipna": "no"}),
        (TypeError, "deterministic", {"deterministic": "no"}),
        (TypeError, "dtype of var", {"dtype": np.int32}),
        (TypeError, "dtype of argmax", {"reduce": "argmax", "dtype": np.uint8}),
        (ValueError, "dtype has 2 entries", {"dtype": ("f4", "f4")}),
        (ValueError, "fill_value nan does not fit", {"reduce": "count", "fill_value": NAN}),
        (ValueError, "does not fit var's result, of dtype float32", {"fill_value": 1e300}),
        (ValueError, "fill_value", {"fill_value": np.zeros(2)}),
        (TypeError, "fill_value", {"fill_value": "none"}),
        (ValueError, "out has shape", {"num_segments": 2}),
        (TypeError, "out has dtype", {"reduce": "count"}),
        (TypeError, "out must be a tuple of 2", {"reduce": ("var", "std")}),
    ]:
        defaults = {"ids": [0] * 4, "num_segments": 1, "reduce": "var", "out": out.array}
        with pytest.raises(error, match=cause):
            cupyops.segment_reduce(data, **defaults | arguments)
    out.assert_unchanged()
    for reduce, dtype in [("median", None), ("logsumexp", None), ("sum", float)]:
        with pytest.raises(TypeError, match="complex128"):
            cupyops.segment_reduce(device.put([1j]), ids=[0], reduce=reduce, dtype=dtype)


@pytest.mark.parametrize("reduce", ["sum", "var"])
@pytest.mark.parametrize("largest", [2**50, 2**63 - 1])
def test_sparse_ids_point_to_unique(device, reduce, largest):
    data, ids = device.put(np.ones(2, np.float32)), device.put([3, largest])
    with pytest.raises(MemoryError, match=f"{largest + 1:,} segments.*unique.*return_inverse"):
        cupyops.segment_reduce(data, ids=ids, reduce=reduce)
