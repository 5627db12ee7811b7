"""The contract of the medians, quantiles and percentiles, against NumPy's."""

import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cupyops
from cupyops._core.selection import METHODS
from tests.selection.ranking import patterned
from tests.support.arrays import COMPLEX, DTYPES, LAYOUTS, assert_same_bits, bfloat16, laid_out
from tests.support.guards import late_error


def by_numpy(name, *arguments, **options):
    with warnings.catch_warnings(action="ignore"):  # about lines that are all NaN
        return np.asarray(getattr(np, name)(*arguments, **options))


def ours(device, name, a, *arguments, **options):
    return device.get(getattr(cupyops, name)(device.put(a), *arguments, **options))


@st.composite
def problems(draw):
    shape = draw(st.lists(st.sampled_from([1, 2, 5, 12]), min_size=1, max_size=3))
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    a = rng.integers(-20, 20, shape) / 7
    a[rng.random(shape) < draw(st.sampled_from([0, 0.05, 0.7]))] = np.nan
    axes = st.integers(0, len(shape) - 1)
    axis = draw(st.none() | axes | st.just(-1) | st.sets(axes, min_size=1).map(tuple))
    return laid_out(a, draw(st.sampled_from(LAYOUTS))), {
        "axis": axis,
        "keepdims": draw(st.booleans()),
    }


@given(problems(), st.sampled_from(["median", "nanmedian"]))
def test_medians_over_any_axes(device, problem, name):
    a, options = problem
    np.testing.assert_array_equal(
        ours(device, name, a, **options), by_numpy(name, a, **options), strict=True
    )


@given(problems(), st.sampled_from(["quantile", "percentile", "nanquantile", "nanpercentile"]))
def test_quantiles_over_any_axes(device, problem, name):
    a, options = problem
    q = np.array([0.9, 0.25]) * (100 if "percent" in name else 1)
    expected = by_numpy(name, a, q, **options)
    np.testing.assert_allclose(
        ours(device, name, a, q, **options), expected, 1e-14, 1e-15, strict=True
    )


@pytest.mark.parametrize("method", METHODS)
def test_every_method(device, method):
    q = np.arange(21) / 20
    for length in (1, 2, 10, 41):
        a = patterned("normal", (2, length), np.float64)
        expected = by_numpy("quantile", a, q, axis=1, method=method)
        found = ours(device, "quantile", a, q, axis=1, method=method)
        np.testing.assert_allclose(found, expected, 1e-14, 1e-13, strict=True)


@pytest.mark.parametrize("method", ["lower", "higher", "midpoint", "linear"])
def test_a_float32_q_meets_the_ranks_that_it_names(device, method):
    q = np.float32([0.1, 0.3, 0.7, 0.9])
    assert ours(device, "quantile", np.arange(11.0), q, method=method).tolist() == [1, 3, 7, 9]


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_the_median_of_every_dtype(device, dtype):
    a = patterned("normal", (3, 100), dtype)
    wide = a.astype(complex if dtype in COMPLEX else float)
    expected = np.median(wide, axis=1).astype(float if dtype.kind in "biu" else dtype)
    assert_same_bits(ours(device, "median", a, 1), expected)


@pytest.mark.parametrize(
    ("dtype", "q", "method", "expected"),
    [
        (np.float32, 0.5, "linear", np.float32),
        (bfloat16, 0.5, "linear", bfloat16),
        (np.float32, [0.5], "linear", np.float64),
        (bfloat16, np.float16(0.5), "linear", np.float32),
        (np.int16, 0.5, "linear", np.float64),
        (np.int16, 1, "linear", np.int16),
        (np.int16, 1, "hazen", np.float64),
        (np.int16, [0.5], "nearest", np.int16),
        (np.bool_, 0.5, "lower", np.bool_),
    ],
)
def test_dtypes_are_cupys(device, dtype, q, method, expected):
    assert_same_bits(
        ours(device, "quantile", np.ones(50, dtype), q, method=method),
        np.ones(np.shape(q), expected),
    )


def test_extreme_values_neither_overflow_nor_turn_to_nan(device):
    big, inf = np.finfo(float).max, np.inf
    a = np.array([[big, big / 2], [-big, big], [1, inf], [inf, inf], [5e-324, 15e-324]])
    assert ours(device, "median", a, 1).tolist() == [big * 0.75, 0, inf, inf, 1e-323]
    assert ours(device, "quantile", a[2:4], [0, 0.7], 1).tolist() == [[1, inf], [inf, inf]]
    odd = np.array([2**63 - 1, 2**63 - 3, 2**63 - 2])
    assert ours(device, "quantile", odd, 0.5, method="lower") == 2**63 - 2


def test_many_quantiles_of_two_dimensions_into_a_strided_out(device):
    a, q = patterned("normal", (3, 200), np.float64), np.linspace(0, 1, 40).reshape(8, 5)
    a[1, ::3] = np.nan
    out = device.put(laid_out(np.zeros((8, 5, 3), np.float32), "fortran"))
    assert cupyops.nanquantile(device.put(a), q, 1, out) is out
    expected = np.stack([np.nanquantile(line, q) for line in a], -1)
    np.testing.assert_allclose(device.get(out), expected, 1e-7)


def test_out_may_be_part_of_the_input(device):
    a = patterned("normal", (70, 70), np.float64)
    on_device = device.put(a)
    cupyops.median(on_device, 1, on_device[0], overwrite_input=True)
    assert_same_bits(device.get(on_device), np.vstack([np.median(a, 1), a[1:]]))


def test_a_bad_q_on_the_device_is_clamped_and_reported(kernels):
    q = kernels.put(laid_out(np.array([-3, 50, 700, np.nan], np.float32), "reversed"))
    with late_error(ValueError, "q must be"):
        assert ours(kernels, "percentile", np.arange(101.0), q).tolist() == [0, 50, 100, 0]


def test_keepdims_drops_the_axis_of_a_lone_quantile_only_where_cupy_does(device):
    a = np.ones((4, 50))
    assert ours(device, "quantile", a, [0.5], 1, keepdims=True).shape == (4, 1)
    assert ours(device, "nanquantile", a, [0.5], 1, keepdims=True).shape == (1, 4, 1)


def test_empty_and_zero_dimensional_arrays(device):
    assert_same_bits(ours(device, "median", np.zeros((0, 2), int), 0), [np.nan] * 2)
    assert ours(device, "quantile", np.zeros((0, 2)), [0, 1], 1).shape == (2, 0)
    assert ours(device, "quantile", np.zeros(2), []).shape == (0,)
    assert_same_bits(ours(device, "median", np.array(3.0)), 3.0)


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda a: cupyops.quantile(a, 1.5), ValueError, r"q must be in the range \[0, 1\]"),
        (lambda a: cupyops.nanquantile(a, [0.5, -0.1]), ValueError, "q must be in"),
        (lambda a: cupyops.quantile(a, np.nan), ValueError, "q must be in"),
        (lambda a: cupyops.percentile(a, 101), ValueError, r"q must be in the range \[0, 100\]"),
        (lambda a: cupyops.quantile(a, 1j), TypeError, "q must be real"),
        (lambda a: cupyops.quantile(a, 0, method="cubic"), ValueError, "method must be one of"),
        (
            lambda a: cupyops.quantile(a, 0, method="lower", interpolation="lower"),
            TypeError,
            "both",
        ),
        (lambda a: cupyops.median(a, (0, 0)), ValueError, "repeated axis"),
        (lambda a: cupyops.median(a, 2), np.exceptions.AxisError, "axis 2"),
        (lambda a: cupyops.median(a, 0, a), ValueError, "out has shape"),
        (lambda a: cupyops.median(a, 0, a[0]), TypeError, "out has dtype int32"),
        (lambda a: cupyops.quantile(a[:0], 0.5, 0, method="lower"), ValueError, "zero-size"),
    ],
)
def test_bad_input_names_the_argument(device, call, error, text):
    with pytest.raises(error, match=text):
        call(device.put(np.zeros((2, 5), np.int32)))
