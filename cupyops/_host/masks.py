"""`nonzero` and `repeat` on the host."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cupyops._core.dtypes import INT64
from cupyops._core.layout import Shape, dense_bytes
from cupyops._core.subscript import Subscript
from cupyops._host.arrays import empty


def coordinates(
    mask: NDArray[Any], grid: Shape, size: int | None, fill: Sequence[int], as_rows: bool
) -> Any:
    positions = np.flatnonzero(mask)[:size]
    found = positions.size
    points = empty(mask, (found if size is None else size, len(grid)), INT64)
    points[found:] = fill
    for axis in reversed(range(len(grid))):
        positions, points[:found, axis] = np.divmod(positions, max(grid[axis], 1))
    return points if as_rows else tuple([column.copy() for column in points.T])


def total(counts: NDArray[Any]) -> int:
    """The exact sum of counts that are not negative."""
    may_overflow = int(counts.max(initial=0)) * counts.size > np.iinfo(INT64).max
    return int(counts.sum(dtype=object if may_overflow else INT64))


def _slices(a: NDArray[Any], subscript: Subscript) -> tuple[NDArray[Any], int]:
    """`a`, with what is repeated on one axis, and that axis."""
    dense_bytes(subscript.shape, a.dtype)
    (lookup,) = subscript.lookups
    return a if lookup.stop - lookup.start == 1 else a.ravel(), lookup.start


def broadcast(a: NDArray[Any], count: int, subscript: Subscript) -> NDArray[Any]:
    slices, axis = _slices(a, subscript)
    return np.repeat(slices, count if slices.shape[axis] else 0, axis)


def expand(a: NDArray[Any], counts: NDArray[Any], subscript: Subscript, starts: None) -> Any:
    slices, axis = _slices(a, subscript)
    size = subscript.shape[axis] if a.size else 0
    # Limited first, so that no sum overflows and nothing beyond the result is made.
    limited = np.minimum(np.broadcast_to(counts, slices.shape[axis]).astype(np.uint64), size)
    ends = np.minimum(limited.cumsum(), size).astype(INT64)
    repeated = np.repeat(slices, np.diff(ends, prepend=0), axis)
    if repeated.shape == subscript.shape:
        return repeated
    result = np.zeros(subscript.shape, a.dtype)
    result[tuple(map(slice, repeated.shape))] = repeated
    return result
