"""top_k and the partitions on the host."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cupyops._core.layout import Shape
from cupyops._host.sorting import argsort, comparable


def top_k(
    a: NDArray[Any], axes: Shape, k: int, descending: bool, sorts: bool
) -> tuple[NDArray[Any], NDArray[Any]]:
    a, axis = (a, axes[0]) if len(axes) == 1 else (a.reshape(-1), 0)
    positions = argsort(a, axis, descending).take(np.arange(k), axis)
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
