"""Data with repeats, and NumPy's answers for it."""

import numpy as np
import pytest

import cupyops
from tests.conftest import GPUS, SIMULATORS
from tests.support.arrays import FLOATS, assert_same_bits, random_bits

EVERYTHING = {"return_index": True, "return_inverse": True, "return_counts": True}


def each_of(dtypes, fixture="device"):
    """Parametrises a test by `fixture` and `dtype`. The simulators take the dtypes in turn, as each
    compiles kernels of its own."""
    cases = []
    for i, dtype in enumerate(map(np.dtype, dtypes)):
        for device in (SIMULATORS[i % 2], *GPUS):
            cases.append(pytest.param(*device.values, dtype, marks=device.marks))
        cases += [("host", dtype)] if fixture == "device" else []
    return pytest.mark.parametrize((fixture, "dtype"), cases, indirect=[fixture], ids=str)


def usual_dtype(device):
    """For tests that are not about dtypes, so that they share kernels."""
    return "f4" if device.runs_kernels and device.backend.spec.warp_size == 64 else "i8"


def special_values(dtype):
    dtype = np.dtype(dtype)
    if dtype.kind == "c":
        parts = special_values(dtype.char.lower())
        return np.stack(np.meshgrid(parts, parts), -1).view(dtype).ravel()
    if dtype in FLOATS:
        bits = np.dtype(f"u{dtype.itemsize}")
        nan = np.array(np.nan, dtype).view(bits)
        magnitudes = np.array([0, 1, np.array(np.inf, dtype).view(bits), nan, nan + 1], bits)
        return np.concatenate([magnitudes, magnitudes + 2 ** (8 * dtype.itemsize - 1)]).view(dtype)
    if dtype.kind == "b":
        return np.array([False, True])
    return np.array([0, 1, np.iinfo(dtype).min, np.iinfo(dtype).max], dtype)


def with_repeats(rng, shape, dtype, distinct):
    """Drawn from about `distinct` random bit patterns and the special values."""
    pool = np.concatenate([random_bits(rng, (distinct,), dtype), special_values(dtype)])
    return pool[rng.integers(0, pool.size, shape)]


def widened(a):
    """NumPy cannot sort bfloat16. It also warns of signalling NaNs."""
    with np.errstate(invalid="ignore"):
        return a.astype(np.float64) if a.dtype in FLOATS else a


def check_unique(device, a, **options):
    """Each value must have the bits of its first occurrence."""
    axis, equal_nan = options.get("axis"), options.get("equal_nan", True)
    with np.errstate(invalid="ignore"):
        _, *optional = np.unique(widened(a), **EVERYTHING, axis=axis, equal_nan=equal_nan)
    expected = [np.take(a, optional[0], axis)]
    expected += [each for each, name in zip(optional, EVERYTHING, strict=True) if options.get(name)]
    results = cupyops.unique(device.put(a), **options)
    assert isinstance(results, tuple) == (len(expected) > 1)
    for result, each in zip(results if len(expected) > 1 else [results], expected, strict=True):
        assert_same_bits(device.get(result), each)


def launched(device, a, **options):
    """The names of the kernels that `unique` runs, in order."""
    launches = cupyops.explain(cupyops.unique, device.put(a), **options).launches
    return [each.kernel.partition("<")[0] for each in launches]
