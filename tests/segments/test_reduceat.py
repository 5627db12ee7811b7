"""`ufunc.reduceat`."""

import numpy as np
import pytest
from numpy.exceptions import AxisError

import cupyops
from tests.support.arrays import INTEGERS, assert_same_bits, bfloat16, laid_out
from tests.support.devices import Host
from tests.support.guards import Guarded, assert_result, dense_result, error_on, synchronisations
from tests.support.updates import (
    OPS,
    assert_exact,
    dtypes_of,
    exact_values,
    extreme_indices,
    small_integers,
)

# A long run, an empty one, a step back, single elements, and a last run to the end.
STARTS = np.array([3, 250, 250, 260, 7, 8, 9, 290])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def check_op(device, rng, op, dtype):
    array = exact_values(rng, op, np.zeros(300, int), dtype)
    result = getattr(cupyops, op).reduceat(device.put(array), device.put(STARTS))
    assert_exact(dense_result(device, result), getattr(np, op).reduceat(array, STARTS))


@pytest.mark.parametrize("op", OPS)
def test_every_dtype_on_the_host(rng, op):
    for dtype in dtypes_of(op):
        check_op(Host(), rng, op, dtype)


@pytest.mark.parametrize(
    ("op", "dtype"), [(op, each) for i, op in enumerate(OPS) for each in dtypes_of(op)[i % 4 :: 4]]
)
def test_every_op_and_every_dtype(kernels, rng, op, dtype):
    check_op(kernels, rng, op, dtype)


@pytest.mark.parametrize(
    ("op", "array", "indices", "expected"),
    [
        ("add", np.array([1e8, 1, 1, 1], np.float32), [0, 1], [1e8, 3]),
        ("add", np.array([np.nan, 1, 1, 1], np.float32), [0, 1], [np.nan, 3]),
        ("maximum", np.array([1, 5, 2, 4]), [0, 2], [5, 4]),
        ("minimum", np.array([1, np.nan, 2, 4], np.float32), [0, 2], [np.nan, 2]),
        ("subtract", np.array([10, 1, 2, 4], np.float32), [0, 3, 1], [7, 4, -5]),
        ("add", np.ones(5000, np.float16), [0], [5000]),
    ],
)
def test_known_results(device, op, array, indices, expected):
    result = device.get(getattr(cupyops, op).reduceat(device.put(array), indices))
    np.testing.assert_array_equal(result, np.array(expected, array.dtype), strict=True)


@pytest.mark.parametrize("order", ["sorted", "shuffled", "overlapping", "one"])
def test_runs_that_span_many_tiles(device, rng, order):
    array = small_integers(rng, 30_011, np.float32)
    indices = {
        "sorted": np.sort(rng.integers(0, 9000, 3000)),
        "shuffled": rng.integers(0, 30_011, 20),
        "overlapping": np.tile([0, 30_010], 4),
        "one": np.array([1]),
    }[order]
    for op in ("add", "subtract"):
        result = getattr(cupyops, op).reduceat(device.put(array), device.put(indices))
        assert_result(device, result, getattr(np, op).reduceat(array, indices))


@pytest.mark.parametrize(("axis", "layout"), [(0, "dense"), (1, "reversed"), (-1, "fortran")])
def test_any_axis_into_a_strided_out(device, rng, axis, layout):
    array, indices = small_integers(rng, (7, 9, 8), np.float32), np.array([1, 5, 2, 2])
    expected = np.add.reduceat(array, indices, axis)
    on_device = device.put(laid_out(array, layout)), device.put(laid_out(indices, layout))
    assert_result(device, cupyops.add.reduceat(*on_device, axis), expected)
    out = Guarded(device, np.zeros_like(expected), "padded")
    assert cupyops.add.reduceat(*on_device, axis=axis, out=out.array) is out.array
    out.assert_holds(expected)


@pytest.mark.parametrize(
    ("source", "dtype"), [(np.int8, np.int8), (bfloat16, np.float64), (np.int32, np.complex64)]
)
def test_dtype_sets_the_arithmetic(device, rng, source, dtype):
    array = rng.integers(0, 100, 300).astype(source)
    result = cupyops.add.reduceat(device.put(array), device.put(STARTS), dtype=dtype)
    assert_result(device, result, np.add.reduceat(array.astype(dtype), STARTS, dtype=dtype))


def test_out_of_another_dtype(device):
    out = Guarded(device, np.zeros(2))
    cupyops.add.reduceat(device.put(np.arange(4, dtype=np.float32)), [0, 2], out=out.array)
    out.assert_holds([1.0, 5.0])


def test_out_may_overlap_the_array(device, rng):
    array, indices = small_integers(rng, 20_000, np.float32), np.arange(0, 20_000, 2)
    a = device.put(array)
    out = cupyops.add.reduceat(a, device.put(indices), out=a[10_000:])
    assert_same_bits(device.get(out), np.add.reduceat(array, indices))


@pytest.mark.parametrize(("shape", "indices"), [((4, 3), []), ((0,), []), ((4, 0), [0, 2])])
def test_empty_results(device, shape, indices):
    array = np.zeros(shape, np.float32)
    result = cupyops.add.reduceat(device.put(array), indices)
    assert_result(device, result, np.zeros((len(indices), *shape[1:]), np.float32))


@pytest.mark.parametrize("dtype", [INTEGERS[0], INTEGERS[3], INTEGERS[-1]], ids=str)
def test_indices_out_of_range_are_an_error_or_clamped(device, rng, dtype):
    array, indices = small_integers(rng, 9, np.float32), rng.permutation(extreme_indices(dtype, 9))
    clamped = [min(max(int(index), 0), 8) for index in indices]
    arguments, expected = (device.put(array), device.put(indices)), np.add.reduceat(array, clamped)
    with error_on(device, IndexError, "out of bounds"):
        assert_result(device, cupyops.add.reduceat(*arguments), expected)
    with cupyops.options(mode="clip"):
        assert_result(device, cupyops.add.reduceat(*arguments), expected)


def test_bad_input_leaves_out_unchanged(device):
    array, out = device.put(np.ones(4, np.float32)), Guarded(device, np.zeros(2, np.float32))
    for error, cause, op, changes in [
        (IndexError, "indices holds 4", "add", {"indices": device.put([0, 4])}),
        (IndexError, "indices holds -1", "add", {"indices": device.put([-1, 2])}),
        (IndexError, "index 0|empty", "add", {"array": array[:0]}),
        (TypeError, "indices", "add", {"indices": device.put([0.0, 1.0])}),
        (ValueError, "indices", "add", {"indices": [[0, 1]]}),
        (AxisError, "axis 1", "add", {"axis": 1}),
        (ValueError, "out", "add", {"indices": [0, 1, 2]}),
        (TypeError, "float32", "bitwise_or", {}),
    ]:
        arguments = {"array": array, "indices": [0, 2], "out": out.array, **changes}
        with cupyops.options(mode="raise"), pytest.raises(error, match=cause):
            getattr(cupyops, op).reduceat(**arguments)
        out.assert_unchanged()


def test_reduceat_does_not_synchronise(sim):
    with synchronisations(sim, 0):
        cupyops.add.reduceat(sim.put(np.ones(300, np.float32)), sim.put(STARTS))


def test_a_narrower_dtype_wraps_before_a_maximum_is_taken(device):
    data = np.array([-200, 3, -129])
    result = cupyops.maximum.reduceat(device.put(data), [0, 2], dtype=np.int8)
    assert_same_bits(device.get(result), np.maximum.reduceat(data, [0, 2], dtype=np.int8))
