"""Runs a call with NumPy and under the hooks, and compares the bits."""

import numpy as np
import pytest

import cupyops
from tests.support.arrays import assert_same_bits, random_bits

cupy = pytest.importorskip("cupy", exc_type=ImportError)

WORDS = ["uint8", "float16", "float32", "int64", "complex128"]  # one dtype of each size


def noise(shape, dtype="float32", seed=0):
    """Random bits, so floats include NaNs with payloads."""
    return random_bits(np.random.default_rng(seed), shape, np.dtype(dtype))


def assert_as_numpy(place, call, *arrays, served):
    """`call(xp, *arrays)` gives NumPy's bits and leaves them in the arrays, and is ours."""
    before = cupyops.report().served.get(served, 0)
    copies, placed = [each.copy() for each in arrays], [place.put(each) for each in arrays]
    expected, result = call(np, *copies), call(cupy, *placed)
    assert cupyops.report().served.get(served, 0) > before, cupyops.report()
    if expected is not None:
        assert_same_bits(place.get(result), np.asarray(expected))
    for actual, wanted in zip(placed, copies, strict=True):
        assert_same_bits(place.get(actual), wanted)
    return result
