"""The sorts on the host."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cupyops._core.dtypes import HALVES


def comparable(a: NDArray[Any]) -> NDArray[Any]:
    """NumPy does not put a bfloat16 NaN last."""
    return a.astype(np.float32) if a.dtype in HALVES else a


def argsort(a: NDArray[Any], axis: int, descending: bool) -> NDArray[Any]:
    keys = comparable(a)
    if descending:
        keys = ~keys if keys.dtype.kind in "biu" else -keys
    return np.argsort(keys, axis, kind="stable").astype(np.int64, copy=False)


def argsort_to_rows(a: NDArray[Any], axis: int | None, descending: bool) -> NDArray[Any]:
    """With the sorted axis last."""
    rows = a.reshape(-1) if axis is None else np.moveaxis(a, axis, -1)
    return np.ascontiguousarray(argsort(rows, -1, descending))


def sort(a: NDArray[Any], axis: int | None, descending: bool) -> NDArray[Any]:
    a, axis = (a.reshape(-1), 0) if axis is None else (a, axis)
    return np.ascontiguousarray(np.take_along_axis(a, argsort(a, axis, descending), axis))


def sort_in_place(a: NDArray[Any], axis: int, descending: bool) -> None:
    a[...] = sort(a, axis, descending)


def lexsort(*groups: NDArray[Any]) -> NDArray[Any]:
    keys = [comparable(key) for group in groups for key in group]
    return np.lexsort(keys).astype(np.int64, order="C")
