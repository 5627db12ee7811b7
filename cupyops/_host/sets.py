"""`unique` and `isin` on the host."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cupyops._core.dtypes import FLOAT32, HALVES, INT32, INT64, DType
from cupyops._core.sets import Comparison, Wanted


def _comparable(array: NDArray[Any], dtype: DType) -> NDArray[Any]:
    """NumPy does not sort bfloat16's NaNs to the end."""
    with np.errstate(invalid="ignore"):  # a signalling NaN
        return array.astype(FLOAT32 if dtype in HALVES else dtype, copy=False)


def positions_in(index: NDArray[Any], values: NDArray[Any]) -> NDArray[Any]:
    dtype = INT32 if index.size <= np.iinfo(INT32).max else INT64
    if not index.size:
        return np.full(values.shape, -1, dtype)
    common, signs_differ = Comparison.of(index.dtype, values.dtype)
    keys, wanted = (_comparable(each, common).ravel() for each in (index, values))
    order = keys.argsort(kind="stable")
    with np.errstate(invalid="ignore"):
        first = order[np.minimum(keys[order].searchsorted(wanted), keys.size - 1)]
        found = keys[first] == wanted
    if signs_differ:
        found &= wanted <= np.iinfo(INT64).max
    return np.where(found, first, -1).astype(dtype).reshape(values.shape)


def membership(element: NDArray[Any], tests: NDArray[Any], invert: bool) -> NDArray[Any]:
    return np.asarray((positions_in(tests, element) < 0) == invert)


def unique(ar: NDArray[Any], wanted: Wanted, equal_nan: bool) -> tuple[NDArray[Any], ...]:
    flat = ar.ravel()
    keys = _comparable(flat, flat.dtype)
    order = keys.argsort(kind="stable")
    with np.errstate(invalid="ignore"):
        keys = keys[order]
        differs = keys[1:] != keys[:-1]
        if equal_nan:
            differs &= ~np.isnan(keys[:-1])  # only NaN follows NaN
    index, inverse, counts = _runs(order, differs)
    return wanted.of(flat[index], index, inverse.reshape(ar.shape), counts)


def unique_along(ar: NDArray[Any], axis: int, wanted: Wanted) -> tuple[NDArray[Any], ...]:
    rows = np.moveaxis(_comparable(ar, ar.dtype), axis, 0)
    rows = rows.reshape(len(rows), math.prod(rows.shape[1:]))
    order = np.lexsort(rows.T[::-1]) if rows.size else np.arange(len(rows))
    with np.errstate(invalid="ignore"):
        differs = (rows[order[1:]] != rows[order[:-1]]).any(axis=1)
    index, inverse, counts = _runs(order, differs)
    return wanted.of(np.ascontiguousarray(ar.take(index, axis)), index, inverse, counts)


def _runs(order: NDArray[Any], differs: NDArray[Any]) -> tuple[NDArray[Any], ...]:
    """The index, inverse and counts, from a stable order and whether its neighbours differ."""
    is_head = np.ones(order.size, bool)
    is_head[1:] = differs
    inverse = np.empty(order.size, INT64)
    inverse[order] = is_head.cumsum() - 1
    return order[is_head], inverse, np.diff(np.flatnonzero(is_head), append=order.size)
