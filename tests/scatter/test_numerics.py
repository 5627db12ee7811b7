"""Rounding in floating-point scatters: the default, `accumulate=` and `deterministic=`."""

import ml_dtypes
import numpy as np
import pytest

import cupyops
from tests.support.arrays import assert_same_bits, bfloat16
from tests.support.guards import Guarded
from tests.support.references import scattered
from tests.support.updates import DISTRIBUTIONS, METHODS, check_scatter, drawn, forced


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def assert_summed_in(accumulator, actual, indices, values):
    """Within the bound of a one-by-one sum from zero in `accumulator`, and one last rounding."""
    zeros, values = np.zeros(actual.shape), values.astype(float)
    exact, magnitude, terms = (
        scattered("add", zeros, indices, each) for each in (values, abs(values), 1)
    )
    unit, last = (float(ml_dtypes.finfo(each).eps) / 2 for each in (accumulator, actual.dtype))
    bound = np.expm1(terms * np.log1p(unit)) * magnitude
    bound += last * (abs(exact) + bound)
    assert (abs(actual.astype(float) - exact) <= bound).all()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_sums_in_the_targets_dtype_are_within_the_one_by_one_bound(kernels, rng, method, dtype):
    indices, values = rng.integers(0, 301, 3000), rng.standard_normal(3000).astype(dtype)
    with forced(kernels, method):
        a = kernels.put(np.zeros(301, dtype))
        cupyops.scatter_add(a, kernels.put(indices), kernels.put(values), accumulate=dtype)
    assert_summed_in(dtype, kernels.get(a), indices, values)


@pytest.mark.parametrize("options", [{"accumulate": np.float32}, {"deterministic": True}], ids=str)
def test_5000_float16_ones_make_5000(device, options):
    a = Guarded(device, np.zeros(1, np.float16))
    indices, ones = np.zeros(5000, int), np.ones(5000, np.float16)
    cupyops.scatter_add(a.array, device.put(indices), device.put(ones), **options)
    a.assert_holds(np.array([5000], np.float16))


def check_one_rounding(device, rng, op, shape, dtype, largest, **options):
    """Sums of whole numbers that are exact in the accumulator but not in `dtype`."""
    indices = drawn(rng, "zipf", 4000, shape[0])
    before = rng.integers(0, largest, shape).astype(dtype)
    values = rng.integers(0, largest, (4000, *shape[1:])).astype(dtype)
    a = Guarded(device, before)
    getattr(cupyops, op).at(a.array, device.put(indices), device.put(values), **options)
    a.assert_holds(scattered(op, before, indices, values))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", [(301,), (37, 16)], ids=str)
def test_accumulate_rounds_once_whatever_the_method(kernels, rng, method, shape):
    with forced(kernels, method):
        check_one_rounding(kernels, rng, "add", shape, bfloat16, 200, accumulate=np.float32)


@pytest.mark.parametrize("shape", [(70_001,), (37, 16)], ids=str)
@pytest.mark.parametrize(
    ("op", "dtype", "largest", "options"),
    [
        ("add", np.float32, 2**24, {"accumulate": np.float64}),
        ("subtract", np.float16, 50, {"accumulate": "float64"}),
        ("add", np.float16, 50, {"deterministic": True}),
        ("subtract", bfloat16, 200, {"deterministic": True}),
        ("add", np.float32, 2**24, {"deterministic": True, "accumulate": np.float64}),
    ],
)
def test_wide_sums_round_once(device, rng, shape, op, dtype, largest, options):
    check_one_rounding(device, rng, op, shape, dtype, largest, **options)


def test_wide_values_go_straight_to_the_accumulator(device):
    a = Guarded(device, np.zeros(2, np.float16))
    values = device.put(np.array([2049, -2048, 1e6, -1e6], np.float32))
    cupyops.scatter_add(a.array, [0, 0, 1, 1], values, accumulate=np.float32)
    a.assert_holds(np.array([1, 0], np.float16))


def three_runs(device, shape, indices, values, op="add", start=0):
    """The one result of three deterministic scatters. The simulator reorders threads each time."""
    results = []
    for _ in range(3):
        a = device.put(np.full(shape, start, values.dtype))
        getattr(cupyops, op).at(a, device.put(indices), device.put(values), deterministic=True)
        results.append(device.get(a))
        assert_same_bits(results[-1], results[0])
    return results[0]


@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
@pytest.mark.parametrize(
    ("shape", "count", "dtype"),
    [((301,), 20_011, np.float32), ((70_001,), 9001, np.float32), ((300, 16), 5003, np.float16)],
    ids=str,
)
def test_deterministic_sums_repeat_bit_for_bit(device, rng, distribution, shape, count, dtype):
    indices = drawn(rng, distribution, count, shape[0])
    values = rng.standard_normal((count, *shape[1:])).astype(dtype)
    assert_summed_in(np.float32, three_runs(device, shape, indices, values), indices, values)
    check_scatter(device, "add", shape, indices, dtype, deterministic=True)


@pytest.mark.parametrize("method", METHODS)
def test_deterministic_outranks_a_preferred_method(kernels, rng, method):
    indices, values = rng.integers(0, 9, 5000), rng.standard_normal(5000).astype(np.float32)
    with forced(kernels, method):
        assert_summed_in(np.float32, three_runs(kernels, (9,), indices, values), indices, values)


def test_deterministic_products_repeat_bit_for_bit(device, rng):
    indices, values = rng.integers(0, 9, 5000), np.exp(1j * rng.standard_normal(5000))
    result = three_runs(device, (9,), indices, values, "multiply", start=1)
    expected = scattered("multiply", np.ones(9, complex), indices, values)
    # Each complex product, ours or NumPy's, errs by at most sqrt(5) half-ulps.
    bound = np.bincount(indices).max() * np.sqrt(5) * np.finfo(float).eps
    np.testing.assert_allclose(result, expected, rtol=bound)
