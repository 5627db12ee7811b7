"""Each statistic by NumPy and SciPy, one segment and one column at a time."""

import warnings

import ml_dtypes
import numpy as np
import scipy.special

import cupyops
from cupyops._core.statistics import NAMES
from tests.support.arrays import bfloat16
from tests.support.guards import dense_result

# Those that round, and those that do not.
ROUNDED = ("sum", "mean", "var", "std", "logsumexp", "count")
EXACT = ("max", "min", "argmax", "argmin", "first", "last", "any", "all")
ALL = (*ROUNDED, *EXACT, "prod", "median")
assert sorted(ALL) == sorted(NAMES)
SOME = ("mean", "var", "argmax", "last", "median")  # one of each kind

_EMPTY = {"prod": 1, "all": True, "argmax": -1, "argmin": -1, "logsumexp": -np.inf}


def _dtype(name, dtype):
    if name in ("count", "argmax", "argmin"):
        return np.dtype(np.int64)
    if name in ("sum", "prod"):
        return np.empty(0, dtype).sum().dtype
    if name in ("any", "all"):
        return np.dtype(bool)
    if name in ("mean", "var", "std", "logsumexp", "median") and dtype.kind in "biu":
        return np.dtype(np.float64)
    return np.empty(0, dtype).real.dtype if name in ("var", "std") else dtype


def _one(name, values, rows, ddof, dtype):
    match name:
        case "count":
            return len(values)
        case "argmax" | "argmin":
            return rows[getattr(np, name)(values)]
        case "first" | "last":
            return values[0 if name == "first" else -1]
        case "var" | "std":
            return getattr(np, name)(values, ddof=ddof) if len(values) > ddof else np.nan
        case "logsumexp":
            return scipy.special.logsumexp(values.astype(float))
        case "median":
            return np.median(values.astype(float))
        case "sum" | "prod" if dtype.kind in "biu":
            return getattr(np, name)(values, dtype=dtype)
    return getattr(np, name)(values)


def expected(name, data, ids, count, skipna=False, ddof=0, dtype=None, fill_value=None):
    """Along axis 0, computed in double precision and rounded once."""
    dtype = np.dtype(dtype or _dtype(name, data.dtype))
    fill = _EMPTY.get(name, 0) if fill_value is None else fill_value
    result = np.full((count, *data.shape[1:]), fill, dtype)
    if data.dtype.kind not in "biu":
        data = data.astype(complex if data.dtype.kind == "c" else float)
    with warnings.catch_warnings(action="ignore"):
        for segment in np.unique(ids[(ids >= 0) & (ids < count)]):
            for column in np.ndindex(data.shape[1:]):
                rows = np.flatnonzero(ids == segment)
                values = data[(rows, *column)]
                kept = values == values if skipna else slice(None)
                if values[kept].size:
                    result[(segment, *column)] = _one(name, values[kept], rows[kept], ddof, dtype)
    return result


def assert_statistic(name, actual, wanted):
    """Within a few roundings of the result's dtype, where any is made."""
    assert (actual.shape, actual.dtype) == (wanted.shape, wanted.dtype), name
    if actual.dtype.kind in "biu":
        return np.testing.assert_array_equal(actual, wanted, err_msg=name)
    ulps = 0 if name in EXACT else 1 if actual.dtype in (np.float16, bfloat16) else 64
    tolerance = ulps * float(ml_dtypes.finfo(actual.dtype).eps)
    floor = tolerance if name in ("mean", "logsumexp") else 0  # these cancel
    wide = complex if actual.dtype.kind == "c" else float
    np.testing.assert_allclose(
        actual.astype(wide), wanted.astype(wide), tolerance, floor, True, name
    )


def check(device, names, data, ids, count, where=None, deterministic=None, **options):
    """`where` describes the segments, if not as `ids`. The data's first axes are the ids'."""
    where = where or {"ids": device.put(ids), "num_segments": count}
    results = cupyops.segment_reduce(
        device.put(data), reduce=names, deterministic=deterministic, **where, **options
    )
    rows = data.reshape(ids.size, *data.shape[ids.ndim :])
    for name, result in zip(names, results, strict=True):
        wanted = expected(name, rows, ids.ravel(), count, **options)
        assert_statistic(name, dense_result(device, result), wanted)


def values(rng, shape, dtype=np.float32, nan=0.0):
    """Whole numbers with many ties, so that sums are exact, and a share of NaN."""
    dtype = np.dtype(dtype)
    data = rng.integers(0 if dtype.kind in "bu" else -9, 2 if dtype.kind == "b" else 10, shape)
    if dtype.kind == "c":
        data = data + 1j * rng.integers(-9, 10, shape)
    data = data.astype(dtype)
    if nan and dtype.kind not in "biu":
        data[rng.random(shape) < nan] = np.nan
    return data
