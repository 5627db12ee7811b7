"""Reads and writes through a `Selection` with NumPy's own indexing."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cupyops._core.layout import Shape
from cupyops._core.options import Bounds
from cupyops._core.selection import Selection


def resolve(index: NDArray[Any], size: int, mode: Bounds) -> tuple[NDArray[Any], NDArray[Any]]:
    """Positions in [0, size), and where the indices that they came from count."""
    wide = index.astype(np.uint64 if index.dtype.kind == "u" else np.int64)
    if mode == "clip":
        return np.clip(wide, 0, max(size - 1, 0)).astype(np.intp), np.array(True)
    lowest = 0 if mode == "strict" else -size
    valid = np.array(True) if mode == "wrap" else (wide >= lowest) & (wide < size)
    return np.asarray(wide % max(size, 1), np.intp), valid


class Located(NamedTuple):
    """`array[key]` is the selection, with one index array for each leading axis of `array`."""

    array: NDArray[Any]
    key: tuple[NDArray[Any], ...]
    valid: NDArray[Any]  # over the leading axes of the selection

    @classmethod
    def of(
        cls,
        array: NDArray[Any],
        selection: Selection,
        indices: Sequence[NDArray[Any]],
        mode: Bounds,
        in_rows: bool = True,
    ) -> "Located":
        """With `in_rows`, the axes after the last index array stay whole, which is faster."""
        last = max((lookup.end for lookup in selection.lookups), default=0)
        lead = last if in_rows else len(selection.shape)
        trailing = [axis for axis in selection.axes[lead:] if axis is not None]
        positions: dict[int, NDArray[Any]] = {}
        valid = np.ones(selection.shape[:lead], bool)
        for i, axis in enumerate(selection.axes[:lead]):
            if axis is not None:
                positions[axis] = np.arange(array.shape[axis]).reshape(-1, *[1] * (lead - i - 1))
        for lookup, index in zip(selection.lookups, indices, strict=True):
            aligned = index.reshape(index.shape + (1,) * (lead - lookup.end))
            flat, counted = resolve(aligned, lookup.size(array.shape), mode)
            valid &= counted
            for axis in reversed(range(lookup.start, lookup.stop)):
                flat, positions[axis] = np.divmod(flat, max(array.shape[axis], 1))
        # A new leading axis gives even a 0-d array something to be indexed by.
        key = [
            np.broadcast_to(each, valid.shape)
            for each in (np.zeros((), np.intp), *positions.values())
        ]
        return cls(array.transpose(*positions, *trailing)[None], tuple(key), valid)

    def kept(
        self, values: NDArray[Any], shape: Shape
    ) -> tuple[tuple[NDArray[Any], ...], NDArray[Any]]:
        """The key and a copy of the broadcast values as flat lists, less what is dropped."""
        values = values.reshape(values.shape[max(values.ndim - len(shape), 0) :])
        key = tuple(each[self.valid] for each in self.key)
        return key, np.broadcast_to(values, shape)[self.valid]


def gather(
    array: NDArray[Any],
    selection: Selection,
    indices: Sequence[NDArray[Any]],
    mode: Bounds,
    fill: NDArray[Any],
) -> NDArray[Any]:
    if not array.size:
        return np.full(selection.shape, fill)
    located = Located.of(array, selection, indices, mode)
    result: NDArray[Any] = np.require(located.array[located.key], requirements=["C", "O"])
    result[~located.valid] = fill
    return result


def put(
    array: NDArray[Any],
    selection: Selection,
    indices: Sequence[NDArray[Any]],
    values: NDArray[Any],
    mode: Bounds,
) -> None:
    located = Located.of(array, selection, indices, mode)
    key, values = located.kept(values, selection.shape)
    located.array[key] = values
