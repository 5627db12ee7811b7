"""The reductions along axes, against NumPy."""

import warnings

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cupyops
from cupyops._core.dtypes import BFLOAT16, C_TYPES, is_inexact
from tests.support.arrays import LAYOUTS, assert_same_bits, laid_out

NAMES = "sum prod mean var std max min amax amin ptp any all count_nonzero average".split()  # noqa: SIM905
NAN_NAMES = [f"nan{name}" for name in "sum prod mean var std max min argmax argmin".split()]  # noqa: SIM905
OPS = "add subtract multiply maximum minimum bitwise_and bitwise_or bitwise_xor".split()  # noqa: SIM905
NAN, INF = np.nan, np.inf


def numbers(shape, dtype=np.float32, nans=False):
    """Few of them are neither 1 nor -1, so that products stay in range."""
    rng, dtype = np.random.default_rng(0), np.dtype(dtype)
    values = rng.choice([1, -1, 2, 0, 3], shape, p=[0.45, 0.4, 0.1, 0.02, 0.03])
    if dtype.kind == "c":
        values = values * rng.choice([1, 1j], shape)
    if nans and is_inexact(dtype):
        values = np.where(rng.random(shape) < 0.2, NAN, values)
    return np.asarray(values).astype(dtype)


def in_numpy(function, a, *args, **kwargs):
    """In NumPy's result dtype, but computed in double precision."""
    with warnings.catch_warnings(action="ignore"):
        stand_in = a.astype(np.float16) if a.dtype == BFLOAT16 else a
        dtype = np.asarray(function(stand_in, *args, **kwargs)).dtype
        dtype = BFLOAT16 if a.dtype == BFLOAT16 and dtype == np.float16 else dtype
        wide = a.astype(complex if a.dtype.kind == "c" else float) if is_inexact(a.dtype) else a
        return np.asarray(function(wide, *args, **kwargs)).astype(dtype)


def assert_close(actual, expected):
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    if not is_inexact(expected.dtype):
        return np.testing.assert_array_equal(actual, expected)
    eps = float(ml_dtypes.finfo(expected.dtype).eps)
    np.testing.assert_allclose(actual.astype(complex), expected.astype(complex), 4 * eps, eps)


def check(device, name, a, *args, **kwargs):
    actual = getattr(cupyops, name)(device.put(a), *args, **kwargs)
    assert_close(device.get(actual), in_numpy(getattr(np, name), a, *args, **kwargs))


@pytest.mark.parametrize("name", NAMES + NAN_NAMES)
def test_each_reduction(device, name):
    check(device, name, numbers((5, 37), nans=name in NAN_NAMES), axis=1)


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        *[("sum", dtype) for dtype in C_TYPES],
        *[("prod", dtype) for dtype in ("?", "i1", "u4", "f2", "c8")],
        *[("mean", dtype) for dtype in ("?", "i1", "u2", "i8", "f2", "c16")],
        *[("std", dtype) for dtype in ("u1", "i8", "f2", BFLOAT16, "f8", "c8")],
        *[("max", dtype) for dtype in ("?", "i1", "u8", BFLOAT16, "f8", "c8")],
        *[("ptp", dtype) for dtype in ("i1", "u2", "f2", "c16")],
        *[("count_nonzero", dtype) for dtype in ("?", "i1", "u2", "f2", "c8")],
        *[(name, dtype) for name in ("nanmean", "nanvar", "nanmin") for dtype in ("f2", "c16")],
        *[("nanargmin", dtype) for dtype in ("i2", "f2", "c8")],
        ("nansum", "i4"),
        ("nanprod", BFLOAT16),
    ],
    ids=str,
)
def test_dtypes(device, name, dtype):
    check(device, name, numbers((5, 37), dtype, nans=name in NAN_NAMES), axis=1)


@given(st.data())
def test_any_axes_of_any_layout(device, data):
    shape = data.draw(st.lists(st.sampled_from([0, 1, 2, 3, 17]), max_size=3))
    axes = data.draw(st.permutations(range(-len(shape), 0)))[: data.draw(st.integers(0, 3))]
    a = laid_out(numbers(shape), data.draw(st.sampled_from(LAYOUTS))) if shape else numbers(())
    check(device, "var", a, axis=tuple(axes), keepdims=data.draw(st.booleans()))


@pytest.mark.parametrize("op", OPS)
def test_reduce_of_each_ufunc(device, op):
    a = numbers((9, 5), np.int16) * 77
    assert_close(device.get(getattr(cupyops, op).reduce(device.put(a))), getattr(np, op).reduce(a))


def test_a_difference_keeps_its_axis_and_may_have_one_term(device):
    for a in numbers((4, 6), np.float16), numbers((4, 1), np.float16):
        actual = cupyops.subtract.reduce(device.put(a), 1, keepdims=True)
        assert_same_bits(device.get(actual), np.subtract.reduce(a, 1, keepdims=True))


@pytest.mark.parametrize(
    ("name", "values", "dtype", "expected"),
    [
        ("sum", np.float32([1.7, 1.7, -0.5]), "i4", 2),
        ("sum", np.uint8([200, 100]), "u1", 44),
        ("sum", np.int32([1, -1]), "?", True),
        ("sum", np.float32([2**24, 1]), "f8", 2**24 + 1),
        ("mean", np.float32([1.5, 2.75]), "i4", 2),
        ("var", np.float64([1e9 + 1, 1e9 + 3]), "f4", 1),
        ("nansum", np.float32([1.5, NAN, 2.5]), "i8", 3),
    ],
)
def test_a_dtype_that_is_asked_for(device, name, values, dtype, expected):
    actual = getattr(cupyops, name)(device.put(values), dtype=dtype)
    assert_same_bits(device.get(actual), np.asarray(expected, dtype))


def test_a_wider_out_widens_the_sum(device):
    out = device.put(np.zeros(4, np.float32))[::2]
    assert cupyops.sum(device.put(np.full((2, 3), 60000, np.float16)), 1, out=out) is out
    assert device.get(out).tolist() == [180000] * 2


def test_out_may_be_part_of_the_input(device):
    expected = numbers((300, 40))
    a = device.put(expected)
    cupyops.sum(a, axis=0, out=a[0])
    expected[0] = expected.sum(axis=0)
    assert_same_bits(device.get(a), expected)


@pytest.mark.parametrize(("ddof", "expected"), [(1, 7), (1.0, 7), (0.5, 5.6), (-1, 3.5), (3, NAN)])
def test_ddof(device, ddof, expected):
    actual = cupyops.var(device.put(np.float32([1, 2, 6])), ddof=ddof)
    assert_close(device.get(actual), np.asarray(expected, np.float32))


@pytest.mark.parametrize(
    ("name", "expected"),
    [("sum", 0), ("prod", 1), ("mean", NAN), ("std", NAN), ("any", False), ("all", True)],
)
def test_lines_of_nothing(device, name, expected):
    actual = getattr(cupyops, name)(device.put(np.zeros((2, 0), np.float32)), axis=1)
    np.testing.assert_array_equal(device.get(actual), [expected] * 2)


def test_what_counts_as_nonzero(device):
    halves = np.float16([0, -0.0, 6e-8, NAN, -INF, 0, 0, 1] * 5)
    assert device.get(cupyops.count_nonzero(device.put(halves))) == 20
    bytes_ = np.int8([0, -128, 127, 1] * 10)
    assert device.get(cupyops.count_nonzero(device.put(bytes_))) == 30


def test_lines_of_only_nan(device):
    a = device.put(np.float32([[NAN, NAN], [NAN, -INF], [INF, NAN]]))
    for function in cupyops.nanargmax, cupyops.nanargmin:
        assert device.get(function(a, axis=1)).tolist() == [-1, 1, 0]
    np.testing.assert_array_equal(device.get(cupyops.nanmean(a, axis=1)), [NAN, -INF, INF])
    out = device.put(np.zeros(3, np.float32))
    with pytest.warns(RuntimeWarning, match="All-NaN"):
        assert cupyops.nanmax(a, axis=1, out=out) is out
    np.testing.assert_array_equal(device.get(out), [NAN, -INF, INF])


@pytest.mark.parametrize(
    ("axis", "weights_shape", "dtypes"),
    [
        (None, (3, 4, 5), ("f4", "f4")),
        (1, (4,), ("i2", "i2")),
        ((2, 0), (5, 3), ("f2", "f2")),
        (-1, (5,), ("f4", "c8")),
    ],
)
def test_weighted_averages(device, axis, weights_shape, dtypes):
    a = numbers((3, 4, 5), dtypes[0])
    weights = (numbers(weights_shape, dtypes[1]) + 2).astype(dtypes[1])
    actual = cupyops.average(device.put(a), axis, device.put(weights), returned=True)
    for each, expected in zip(actual, np.average(a, axis, weights, returned=True), strict=True):
        assert_close(device.get(each), np.asarray(expected))


def test_an_average_without_weights_returns_the_count(device):
    _, count = cupyops.average(device.put(numbers((5, 37))), 1, returned=True)
    assert_same_bits(device.get(count), np.full(5, 37, np.float32))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda a, out: cupyops.sum(a, (1, -1), out=out), ValueError, "repeated axis"),
        (lambda a, out: cupyops.std(a, 2, out=out), np.exceptions.AxisError, "axis 2"),
        (lambda a, out: cupyops.mean(a, 1.0, out=out), TypeError, "axis must be"),
        (lambda a, out: cupyops.max(a[:, :0], 1, out), ValueError, "zero-size"),
        (lambda a, out: cupyops.nanmin(a[:, :0], 1, out), ValueError, "zero-size"),
        (lambda a, out: cupyops.ptp(a[:, :0], 1, out), ValueError, "zero-size"),
        (lambda a, out: cupyops.sum(a, 0, out=out), ValueError, "out has shape"),
        (lambda a, out: cupyops.any(a, 1, out, True), ValueError, "out has shape"),
        (lambda a, out: cupyops.var(a, 1, out=out, ddof="1"), TypeError, "ddof"),
        (lambda a, out: cupyops.bitwise_or.reduce(a, 1, out=out), TypeError, "needs integers"),
        (lambda a, out: cupyops.subtract.reduce(a, None), ValueError, "not reorderable"),
        (lambda a, out: cupyops.average(a, None, out), TypeError, "axis must be given"),
        (lambda a, out: cupyops.average(a, 1, out), ValueError, "do not match"),
        (lambda a, out: cupyops.average(a, 0, [1.0, -1.0]), ZeroDivisionError, "sum to zero"),
    ],
)
def test_bad_input_writes_nothing(device, call, error, message):
    out = device.put(np.float32([7, 7]))
    with pytest.raises(error, match=message):
        call(device.put(numbers((2, 3))), out)
    assert device.get(out).tolist() == [7, 7]


def test_a_star_import_leaves_pythons_builtins_alone():
    names = {}
    exec("from cupyops import *", names)
    assert "mean" in names
    assert not {"sum", "max", "min", "any", "all"} & set(names)


@pytest.mark.gpu
def test_those_that_report_by_value_can_be_captured(gpu):
    import cupy

    a, weights = gpu.put(np.float32([[1, NAN], [2, 4]])), gpu.put(np.float32([1, 3]))
    with cupy.cuda.Stream() as stream:
        stream.begin_capture()
        results = cupyops.nanmax(a, 1), cupyops.average(a, 1, weights)
        graph = stream.end_capture()
        a[0, 1] = 5
        graph.launch()
        stream.synchronize()
    assert [each.tolist() for each in results] == [[5, 4], [4, 3.5]]


REAL_CASTS = {
    "sum": lambda a, out: cupyops.sum(a, 0, np.float32),
    "sum into out": lambda a, out: cupyops.sum(a, 0, out=out[0]),
    "mean": lambda a, out: cupyops.mean(a, 0, np.float32),
    "max": lambda a, out: cupyops.max(a, 0, out[0]),
    "nanmax": lambda a, out: cupyops.nanmax(a, 0, out[0]),
    "cumsum": lambda a, out: cupyops.cumsum(a, 0, np.float32),
    "accumulate": lambda a, out: cupyops.maximum.accumulate(a, out=out),
    "reduceat": lambda a, out: cupyops.add.reduceat(a, [0, 1], out=out),
}


@pytest.mark.parametrize("name", REAL_CASTS)
def test_no_imaginary_part_is_dropped_without_a_warning(device, name):
    a, out = device.put(numbers((2, 3), np.complex64)), device.put(np.full((2, 3), 7, np.float32))
    with pytest.raises(np.exceptions.ComplexWarning):  # as warnings are errors here
        REAL_CASTS[name](a, out)
    assert (device.get(out) == 7).all()


def test_a_variance_of_complex_numbers_is_real_with_no_warning(device):
    a, out = np.complex64([[1j, 3], [-1j, 5]]), device.put(np.zeros(2, np.float32))
    assert device.get(cupyops.var(device.put(a), 0, out=out)).tolist() == [1, 1]
