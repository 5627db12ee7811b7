"""`segment_reduce`."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.exceptions import AxisError

import cupyops
from tests.segments.segmenting import (
    FORMS,
    LENGTHS,
    REDUCTIONS,
    assert_reduced,
    data_for,
    malformed_lengths,
    malformed_offsets,
    segments,
)
from tests.support import strategies
from tests.support.arrays import DTYPES, INTEGERS, LAYOUTS, assert_same_bits, bfloat16, laid_out
from tests.support.devices import Host
from tests.support.guards import assert_result, dense_result, error_on, synchronisations
from tests.support.references import segment_reduced
from tests.support.updates import extreme_indices, small_integers

SMALL = [0, 3, 1, 0, 0, 70, 2, 0]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def check(device, rng, form, lengths, reduce="sum", dtype=np.float32, row=(), layout="dense"):
    ids, arguments = segments(device, rng, form, lengths)
    data = data_for(rng, reduce, ids, row, dtype)
    result = cupyops.segment_reduce(device.put(laid_out(data, layout)), reduce=reduce, **arguments)
    expected = segment_reduced(data, ids, len(lengths), reduce)
    assert_reduced(dense_result(device, result), expected, reduce)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("lengths", LENGTHS.values(), ids=LENGTHS)
@pytest.mark.parametrize("row", [(), (8,)], ids=str)
def test_sums_of_even_and_skewed_segments(device, rng, form, lengths, row):
    check(device, rng, form, lengths, row=row)


@pytest.mark.parametrize("form", ["offsets", "ids"])
@pytest.mark.parametrize("reduce", REDUCTIONS[1:])
def test_other_reductions_of_skewed_segments(device, rng, form, reduce):
    check(device, rng, form, LENGTHS["one holds most"], reduce)


@pytest.mark.parametrize("reduce", REDUCTIONS)
@pytest.mark.parametrize("form", FORMS)
def test_every_dtype_on_the_host(rng, form, reduce):
    for dtype in DTYPES:
        check(Host(), rng, form, SMALL, reduce, dtype, (3,))


@pytest.mark.parametrize(
    ("dtype", "reduce", "form"),
    [
        (dtype, REDUCTIONS[(i + 2 * j) % 5], form)
        for i, dtype in enumerate(DTYPES)
        for j, form in enumerate(["offsets", "ids"])
    ],
)
def test_every_dtype(kernels, rng, dtype, reduce, form):
    check(kernels, rng, form, SMALL, reduce, dtype, (4,))


@pytest.mark.parametrize("row", [(3,), (33,), (1000,), (2, 3, 4), (0,)], ids=str)
def test_rows_of_any_shape(device, rng, row):
    check(device, rng, "offsets", SMALL, row=row)


@pytest.mark.parametrize("layout", LAYOUTS[1:])
def test_strided_data(device, rng, layout):
    check(device, rng, "offsets", SMALL, row=(8,), layout=layout)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("axis", [1, -1])
def test_other_axes(device, rng, form, axis):
    ids, arguments = segments(device, rng, form, SMALL)
    data = small_integers(rng, (ids.size, 3, 4), np.float32)
    moved = np.moveaxis(data, 0, axis).copy()
    result = cupyops.segment_reduce(device.put(moved), axis=axis, **arguments)
    assert_result(device, result, np.moveaxis(segment_reduced(data, ids, len(SMALL)), 0, axis))


@pytest.mark.parametrize("dtype", [np.uint8, np.int32, np.uint64])
def test_strided_offsets_and_lengths_of_any_dtype(device, dtype):
    data = device.put(np.ones(400, np.float32))
    for name, values, expected in [
        ("offsets", [5, 5, 200, 255], [0, 195, 55]),  # rows outside the offsets count for nothing
        ("lengths", [200, 0, 200], [200, 0, 200]),  # their sum does not fit a uint8
    ]:
        argument = device.put(laid_out(np.array(values, dtype), "reversed"))
        with cupyops.options(mode="raise"):
            result = cupyops.segment_reduce(data, **{name: argument})
        assert_result(device, result, np.array(expected, np.float32))


@pytest.mark.parametrize("dtype", [INTEGERS[0], INTEGERS[3], INTEGERS[-1]], ids=str)
def test_ids_out_of_range_are_dropped(device, rng, dtype):
    ids = extreme_indices(dtype, 9)
    data = small_integers(rng, ids.size, np.float32)
    for mode in ("check", "wrap", "clip"):
        with cupyops.options(mode=mode):
            result = cupyops.segment_reduce(device.put(data), ids=device.put(ids), num_segments=9)
        assert_result(device, result, segment_reduced(data, ids, 9))


@pytest.mark.parametrize(
    ("ids", "expected"), [([3, -1, 0, 3], [1, 0, 0, 2]), ([-1, -5], []), ([], [])], ids=str
)
def test_the_largest_id_sets_the_number_of_segments(device, ids, expected):
    result = cupyops.segment_reduce(device.put(np.ones(len(ids), np.float32)), ids=ids)
    assert_result(device, result, np.array(expected, np.float32))


@pytest.mark.parametrize("form", ["offsets", "ids"])
def test_extrema_of_infinities_and_nan(device, form):
    data = device.put(np.array([-np.inf, np.inf, 1, np.nan, -2, -3], np.float32))
    arguments = {"offsets": [0, 1, 2, 2, 4, 6], "ids": [0, 1, 3, 3, 4, 4]}
    for reduce, last in [("max", -2), ("min", -3)]:
        result = cupyops.segment_reduce(data, reduce=reduce, **{form: arguments[form]})
        np.testing.assert_array_equal(device.get(result), [-np.inf, np.inf, 0, np.nan, last])


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("dtype", [np.float16, bfloat16])
def test_16_bit_floats_are_summed_in_float32(device, rng, form, dtype):
    ids, arguments = segments(device, rng, form, [5000, 3, 9001])
    data = rng.integers(1, 4, ids.size).astype(dtype)
    with cupyops.options(deterministic=form == "ids"):
        result = cupyops.segment_reduce(device.put(data), **arguments)
    assert_result(device, result, segment_reduced(data, ids, 3))


@pytest.mark.parametrize("form", ["offsets", "ids"])
@pytest.mark.parametrize(("dtype", "value"), [(np.float16, 60_000), (np.int8, 100)])
def test_a_mean_does_not_overflow_with_its_sum(device, rng, form, dtype, value):
    ids, arguments = segments(device, rng, form, [256, 4])
    data = np.full(ids.size, value, dtype)
    result = cupyops.segment_reduce(device.put(data), reduce="mean", **arguments)
    assert_result(device, result, segment_reduced(data, ids, 2, "mean"))


@pytest.mark.parametrize("form", ["offsets", "ids"])
@pytest.mark.parametrize("dtype", [np.bool_, np.int8, np.uint8])
def test_sums_of_narrow_integers_have_64_bits(device, rng, form, dtype):
    _, where = segments(device, rng, form, [300])
    data = np.ones(300, dtype)
    result = cupyops.segment_reduce(device.put(data), **where)
    assert_result(device, result, data.sum(keepdims=True))


def test_dtype_or_out_keeps_a_total_narrow(device):
    data, out = device.put(np.int8([100, 100, 3])), device.put(np.zeros(2, np.int16))
    where = {"lengths": [3, 0], "reduce": ("sum", "prod", "prod"), "fill_value": -1}
    results = cupyops.segment_reduce(data, dtype=("i1", None, None), out=(None, out, None), **where)
    wanted = np.int8([203 - 256, -1]), np.int16([30_000, -1]), np.int64([30_000, -1])
    for result, expected in zip(results, wanted, strict=True):
        assert_result(device, result, expected)
    with pytest.raises(TypeError, match="out has dtype int16"):
        cupyops.segment_reduce(device.put(np.float32([0.5])), lengths=[1, 0], out=out)


@pytest.mark.parametrize("form", ["offsets", "ids"])
def test_integers_are_widened_without_a_copy(sim, rng, form):
    ids, where = segments(sim, rng, form, [20_000, 20_000])
    data = sim.put(np.ones((ids.size, 16), np.int8))
    assert cupyops.explain(cupyops.segment_reduce, data, **where).scratch < 8 * ids.size * 16 // 4


@pytest.mark.parametrize("form", FORMS)
def test_sums_repeat_bit_for_bit(kernels, rng, form):
    ids, arguments = segments(kernels, rng, form, LENGTHS["one holds most"])
    data = kernels.put(rng.standard_normal(ids.size).astype(np.float32))
    with cupyops.options(deterministic=form == "ids"):
        first, *others = (kernels.get(cupyops.segment_reduce(data, **arguments)) for _ in range(3))
    for other in others:
        assert_same_bits(other, first)


def test_malformed_segments_are_an_error(device):
    data = device.put(np.ones((9, 8), np.float32))
    for name, cases in [("offsets", malformed_offsets(9)), ("lengths", malformed_lengths(9))]:
        for case in cases:
            with error_on(device, ValueError, name):
                result = cupyops.segment_reduce(data, **{name: device.put(case)})
                assert result.shape == (case.size - (name == "offsets"), 8)
            with cupyops.options(mode="raise"), pytest.raises(ValueError, match=name):
                cupyops.segment_reduce(data, **{name: device.put(case)})


def test_bad_input(device):
    data = device.put(np.ones((4, 2), np.float32))
    for error, cause, arguments in [
        (ValueError, "offsets", {}),
        (ValueError, "offsets", {"offsets": [0, 4], "ids": [0] * 4}),
        (ValueError, "reduce", {"offsets": [0, 4], "reduce": "mode"}),
        (ValueError, "offsets", {"offsets": []}),
        (ValueError, "offsets", {"offsets": [[0, 4]]}),
        (TypeError, "offsets", {"offsets": device.put([0.0, 4.0])}),
        (ValueError, "lengths", {"lengths": 4}),
        (TypeError, "lengths", {"lengths": device.put([4.0])}),
        (ValueError, "ids", {"ids": [0, 1, 2]}),
        (TypeError, "ids", {"ids": device.put([0.0] * 4)}),
        (ValueError, "num_segments", {"ids": [0] * 4, "num_segments": -1}),
        (ValueError, "num_segments", {"offsets": [0, 4], "num_segments": 3}),
        (AxisError, "axis 2", {"offsets": [0, 4], "axis": 2}),
    ]:
        with pytest.raises(error, match=cause):
            cupyops.segment_reduce(data, **arguments)


def test_only_an_unknown_number_of_segments_synchronises(sim, rng):
    for form in FORMS:
        with synchronisations(sim, 0):
            check(sim, rng, form, SMALL, "mean")
    with synchronisations(sim, 1):
        cupyops.segment_reduce(sim.put(np.ones(2, np.float32)), ids=sim.put([0, 3]))


@settings(max_examples=2 * settings().max_examples)  # few kernels to compile
@given(
    rng=strategies.generators,
    form=st.sampled_from(FORMS),
    runs=st.lists(
        st.tuples(st.sampled_from([0, 1, 2, 31, 64, 257]), st.integers(1, 9)), max_size=5
    ),
    row=st.sampled_from([(), (8,)]),
)
def test_any_lengths_agree_with_numpy(device, rng, form, runs, row):
    lengths = [length for length, repeats in runs for _ in range(repeats)]
    check(device, rng, form, lengths, row=row)
