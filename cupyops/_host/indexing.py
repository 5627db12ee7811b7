"""Reads and writes through a `Subscript` with NumPy's own indexing."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cupyops._core.layout import Shape, dense_bytes, require_addressable
from cupyops._core.options import Bounds
from cupyops._core.subscript import Subscript
from cupyops._host.arrays import delivered


def resolve(index: NDArray[Any], size: int, mode: Bounds) -> tuple[NDArray[Any], NDArray[Any]]:
    """Positions in [0, size), and where the indices that they came from count."""
    wide = index.astype(np.uint64 if index.dtype.kind == "u" else np.int64)
    if mode == "clip":
        return np.clip(wide, 0, max(size - 1, 0)).astype(np.intp), np.array(True)
    lowest = 0 if mode == "strict" else -size
    valid = np.array(True) if mode == "wrap" else (wide >= lowest) & (wide < size)
    return np.asarray(wide % max(size, 1), np.intp), valid


class Located(NamedTuple):
    """`array[key]` is the subscript, with one index array for each leading axis of `array`.

    Axes of length 1 are left out on both sides, as parts of NumPy take only 32 dimensions.
    """

    array: NDArray[Any]
    key: tuple[NDArray[Any], ...]
    valid: NDArray[Any]  # over the leading axes of the subscript

    @classmethod
    def of(
        cls,
        array: NDArray[Any],
        subscript: Subscript,
        indices: Sequence[NDArray[Any]],
        mode: Bounds,
        in_rows: bool = True,
    ) -> "Located":
        """With `in_rows`, the axes after the last index array stay whole, which is faster."""
        require_addressable(math.prod(subscript.shape), "elements")
        last = max((lookup.end for lookup in subscript.lookups), default=0)
        lead = subscript.shape[:last] if in_rows else subscript.shape

        def aligned(values: NDArray[Any], end: int) -> NDArray[Any]:
            """`values`, whose axes are those of the subscript that come just before `end`."""
            shape = (1,) * (end - values.ndim) + values.shape + (1,) * (len(lead) - end)
            return values.reshape([n for n, full in zip(shape, lead, strict=True) if full != 1])

        positions: dict[int, NDArray[Any]] = {}
        valid = np.ones([n for n in lead if n != 1], bool)
        for i, axis in enumerate(subscript.axes[: len(lead)]):
            if axis is not None:
                positions[axis] = aligned(np.arange(array.shape[axis]), i + 1)
        for lookup, index in zip(subscript.lookups, indices, strict=True):
            flat, counted = resolve(aligned(index, lookup.end), lookup.size(array.shape), mode)
            valid &= counted
            for axis in reversed(range(lookup.start, lookup.stop)):
                flat, positions[axis] = np.divmod(flat, max(array.shape[axis], 1))
        trailing = [axis for axis in subscript.axes[len(lead) :] if axis is not None]
        used = [each for axis, each in positions.items() if array.shape[axis] != 1]
        # A new leading axis gives even a 0-d array something to be indexed by.
        key = [np.broadcast_to(each, valid.shape) for each in (np.zeros((), np.intp), *used)]
        return cls(array.transpose(*positions, *trailing).squeeze()[None], tuple(key), valid)

    def kept(
        self, values: NDArray[Any], shape: Shape
    ) -> tuple[tuple[NDArray[Any], ...], NDArray[Any]]:
        """The key and a copy of the broadcast values as flat lists, less what is dropped."""
        values = values.reshape(values.shape[max(values.ndim - len(shape), 0) :])
        key = tuple(each[self.valid] for each in self.key)
        return key, np.broadcast_to(values, shape).squeeze()[self.valid]


def gather(
    array: NDArray[Any],
    subscript: Subscript,
    indices: Sequence[NDArray[Any]],
    mode: Bounds,
    fill: int = 0,
) -> NDArray[Any]:
    """`fill` is the bits of one element."""
    element = np.frombuffer(fill.to_bytes(array.itemsize, "little"), array.dtype)[0]
    if not dense_bytes(subscript.shape, array.dtype) or not array.size:
        return np.full(subscript.shape, element)
    located = Located.of(array, subscript, indices, mode)
    result: NDArray[Any] = np.require(located.array[located.key], requirements=["C", "O"])
    result[~located.valid] = element
    return result if result.shape == subscript.shape else result.reshape(subscript.shape)


def read(
    array: NDArray[Any],
    subscript: Subscript,
    indices: Sequence[NDArray[Any]],
    mode: Bounds,
    fill: int,
    out: NDArray[Any] | None,
) -> Any:
    result = gather(array, subscript, indices, mode, fill)
    return result[()] if out is None and result.ndim == 0 else delivered(result, out)


def put(
    array: NDArray[Any],
    subscript: Subscript,
    indices: Sequence[NDArray[Any]],
    values: NDArray[Any],
    mode: Bounds,
    deterministic: bool,
) -> None:
    """NumPy lets the last of duplicate indices win, `deterministic` or not."""
    located = Located.of(array, subscript, indices, mode)
    key, values = located.kept(values, subscript.shape)
    located.array[key] = values


def write_cyclic(
    array: NDArray[Any], values: NDArray[Any], mask: NDArray[Any], by_rank: bool
) -> None:
    positions = np.flatnonzero(mask)
    order = np.arange(positions.size) if by_rank else positions
    np.atleast_1d(array.squeeze()).flat[positions] = values.ravel()[order % values.size]
