"""top_k and the partitions on the host."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cupyops._core.dtypes import HALVES
from cupyops._core.layout import Shape


def comparable(a: NDArray[Any]) -> NDArray[Any]:
    """NumPy does not put a bfloat16 NaN last."""
    return a.astype(np.float32) if a.dtype in HALVES else a


def top_k(
    a: NDArray[Any], axes: Shape, k: int, descending: bool, sorts: bool
) -> tuple[NDArray[Any], NDArray[Any]]:
    a, axis = (a, axes[0]) if len(axes) == 1 else (a.reshape(-1), 0)
    keys = comparable(a)
    if descending:
        keys = ~keys if keys.dtype.kind in "biu" else -keys
    positions = np.argsort(keys, axis, kind="stable").take(np.arange(k), axis).astype(np.int64)
    return np.take_along_axis(a, positions, axis), positions


def partition(
    a: NDArray[Any], axes: Shape, first: int, last: int, ranks: Any, gives_positions: bool
) -> NDArray[Any]:
    a, axis = (a, axes[0]) if len(axes) == 1 else (a.reshape(-1), 0)
    if not a.size:
        return np.empty(a.shape, np.int64 if gives_positions else a.dtype)
    positions = np.argpartition(comparable(a), first if ranks is None else ranks, axis)
    result = (
        positions.astype(np.int64) if gives_positions else np.take_along_axis(a, positions, axis)
    )
    return np.ascontiguousarray(result)
