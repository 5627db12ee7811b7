"""`bincount`."""

import numpy as np
import pytest

import cupyops
from tests.support.arrays import INTEGERS, bfloat16, laid_out
from tests.support.guards import assert_result, synchronisations
from tests.support.references import scattered
from tests.support.updates import (
    DISTRIBUTIONS,
    METHODS,
    drawn,
    extreme_indices,
    forced,
    small_integers,
)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
@pytest.mark.parametrize("bins", [1, 1000, 70_001])
def test_counts(device, rng, distribution, bins):
    x = drawn(rng, distribution, 20_011, bins)
    assert_result(device, cupyops.bincount(device.put(x)), np.bincount(x))


@pytest.mark.parametrize("method", METHODS)
def test_counts_by_every_method(kernels, rng, method):
    x = rng.integers(-20, 320, 9001)
    with forced(kernels, method):
        result = cupyops.bincount(kernels.put(x), length=300)
    assert_result(kernels, result, np.bincount(x[x >= 0])[:300])


def test_every_one_of_65536_bins_gets_its_count(device):
    assert_result(device, cupyops.bincount(device.put(np.arange(65536))), np.ones(65536, np.int64))


def test_fourteen_million_bins(device):
    x = np.array([0, 13_999_999, 7_000_000, 13_999_999])
    assert np.array_equal(device.get(cupyops.bincount(device.put(x))), np.bincount(x))


@pytest.mark.parametrize("dtype", [*INTEGERS, np.dtype(bool)], ids=str)
def test_length_drops_what_is_outside_in_every_dtype(device, dtype):
    x = np.array([True, False, True]) if dtype.kind == "b" else extreme_indices(dtype, 300)
    expected = np.bincount([int(i) for i in x if 0 <= int(i) < 300], minlength=300)
    assert_result(device, cupyops.bincount(device.put(x), length=300), expected)


@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint8, np.uint16])
def test_the_size_is_not_computed_in_the_inputs_dtype(device, dtype):
    x = np.array([0, 1 if dtype is bool else np.iinfo(dtype).max], dtype)
    assert_result(device, cupyops.bincount(device.put(x)), np.bincount(x))


@pytest.mark.parametrize("dtype", [bool, np.int8, bfloat16, np.float32, float, np.complex64])
def test_weights_are_summed_in_double_precision(device, rng, dtype):
    x, weights = rng.integers(0, 50, 3000), small_integers(rng, 3000, dtype)
    if weights.itemsize >= 4:
        weights[::100] = 2**30
    result = cupyops.bincount(device.put(x), device.put(weights), 60)
    zeros = np.zeros(60, complex if weights.dtype.kind == "c" else float)
    assert_result(device, result, scattered("add", zeros, x, weights))


def test_strided_input_and_weights_from_the_host(device, rng):
    x, weights = rng.integers(0, 50, 300), small_integers(rng, 300, float)
    strided = device.put(laid_out(x, "reversed"))
    for given in (device.put(laid_out(weights, "stepped")), weights.tolist()):
        assert_result(device, cupyops.bincount(strided, weights=given), np.bincount(x, weights))


@pytest.mark.parametrize(
    ("x", "options", "expected"),
    [
        ([], {}, []),
        ([], {"minlength": 2}, [0, 0]),
        ([], {"length": 2}, [0, 0]),
        ([], {"length": 2, "weights": []}, [0.0, 0.0]),
        ([2, 2], {"minlength": 0}, [0, 0, 2]),
        ([2, 2], {"minlength": 2}, [0, 0, 2]),
        ([2, 2], {"minlength": 4}, [0, 0, 2, 0]),
        ([2, 2], {"length": 0}, []),
        ([0, 2, -1], {"length": 2, "weights": [0.5, np.nan, np.nan]}, [0.5, 0]),
    ],
    ids=str,
)
def test_sizes(device, x, options, expected):
    result = cupyops.bincount(device.put(np.array(x, np.int64)), **options)
    assert_result(device, result, np.array(expected, float if "weights" in options else np.int64))


def test_the_default_mode_does_not_apply(device):
    for mode in ("clip", "raise"):
        with cupyops.options(mode=mode):
            assert_result(device, cupyops.bincount(device.put([-1, 1, 5]), length=2), [0, 1])


def test_bad_input(device):
    for error, cause, x, options in [
        (ValueError, "negative", [3, -1], {}),
        (TypeError, "float64", [1.0], {}),
        (ValueError, "dimension|1-d", [[1]], {}),
        (ValueError, "dimension|1-d", 1, {}),
        (ValueError, "weights", [1, 2], {"weights": [1.0]}),
        (ValueError, "weights", [1, 2], {"weights": [[1.0, 2.0]]}),
        (ValueError, "minlength", [1], {"minlength": -1}),
        (ValueError, "length", [1], {"length": -1}),
        (TypeError, "integer", [1], {"length": 2.5}),
    ]:
        with pytest.raises(error, match=cause):
            cupyops.bincount(device.put(x), **options)


def test_only_an_unknown_length_synchronises(sim):
    x, weights = sim.put([0, 3]), sim.put([1.0, 2.0])
    with synchronisations(sim, 0):
        cupyops.bincount(x, length=2)
        cupyops.bincount(x, weights, length=2)
    with synchronisations(sim, 1):
        cupyops.bincount(x)
