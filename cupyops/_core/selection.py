"""The one description of `a[key]` that gathers, scatters and the host path share."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from cupyops._core.layout import CACHE_SIZE, Shape


class Lookup(NamedTuple):
    """How one index array takes part."""

    start: int  # it indexes the array's axes start..stop, taken together in C order
    stop: int
    end: int  # its own axes line up with the result's axes that come just before this one
    label: int  # the axis, as the caller would count it

    def size(self, shape: Shape) -> int:
        return math.prod(shape[self.start : self.stop])


@dataclass(frozen=True, eq=False)
class Selection:
    """Which element of an array stands at each position of a result.

    The makers below are cached, so a selection's identity can key a plan.
    """

    shape: Shape  # of the result
    axes: tuple[int | None, ...]  # for each axis of the result, the array's axis that it walks
    lookups: tuple[Lookup, ...] = ()


@lru_cache(CACHE_SIZE)
def whole(shape: Shape) -> Selection:
    """`a[...]`"""
    return Selection(shape, tuple(range(len(shape))))


@lru_cache(CACHE_SIZE)
def advanced(
    shape: Shape,
    spans: tuple[tuple[int, int, int], ...],
    index_shapes: tuple[Shape, ...],
    position: int,
) -> Selection:
    """NumPy's advanced indexing. Each index array has a span (start, stop, label); they broadcast
    together, and their axes come after the first `position` axes that are not indexed."""
    try:
        common = np.broadcast_shapes(*index_shapes) if len(spans) > 1 else index_shapes[0]
    except ValueError:
        raise IndexError(
            "shape mismatch: indexing arrays could not be broadcast together with shapes "
            + " ".join(map(str, index_shapes))
        ) from None
    indexed = {axis for start, stop, _ in spans for axis in range(start, stop)}
    kept = [axis for axis in range(len(shape)) if axis not in indexed]
    before, after = kept[:position], kept[position:]
    return Selection(
        (*[shape[axis] for axis in before], *common, *[shape[axis] for axis in after]),
        (*before, *[None] * len(common), *after),
        tuple(Lookup(start, stop, position + len(common), label) for start, stop, label in spans),
    )


@lru_cache(CACHE_SIZE)
def on_axis(shape: Shape, index_shape: Shape, axis: int | None) -> Selection:
    """`take`: one index array on one axis, or on the flattened array."""
    if axis is not None:
        axis = normalize_axis_index(axis, len(shape) or 1)
    if axis is None or not shape:
        return advanced(shape, ((0, len(shape), 0),), (index_shape,), 0)
    return advanced(shape, ((axis, axis + 1, axis),), (index_shape,), axis)


@lru_cache(CACHE_SIZE)
def along_axis(shape: Shape, index_shape: Shape, axis: int | None) -> Selection:
    """`take_along_axis`: the other axes of the array and of the indices walk together."""
    if axis is not None:
        axis = normalize_axis_index(axis, len(shape))
    if len(index_shape) != (1 if axis is None else len(shape)):
        raise ValueError(
            f"indices has {len(index_shape)} dimensions, but must have "
            + ("a single one when axis is None" if axis is None else f"the array's {len(shape)}")
        )
    if axis is None:
        return on_axis(shape, index_shape, None)
    try:
        result = np.broadcast_shapes((*shape[:axis], 1, *shape[axis + 1 :]), index_shape)
    except ValueError:
        raise IndexError(
            f"shape mismatch: indices of shape {index_shape} do not broadcast against an array "
            f"of shape {shape} outside axis {axis}"
        ) from None
    axes = tuple(None if other == axis else other for other in range(len(shape)))
    return Selection(result, axes, (Lookup(axis, axis + 1, len(shape), axis),))


@lru_cache(CACHE_SIZE)
def among(shape: Shape, index_shape: Shape) -> Selection:
    """`choose`: the indices pick along axis 0, and broadcast against the other axes."""
    result = np.broadcast_shapes(shape[1:], index_shape)
    axes = (*[None] * (len(result) - len(shape) + 1), *range(1, len(shape)))
    return Selection(result, axes, (Lookup(0, 1, len(result), 0),))
