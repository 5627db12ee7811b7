"""The one description of `a[key]` that gathers, scatters and the host path share."""

import math
from typing import NamedTuple

from cupyops._core.arguments import axis_index
from cupyops._core.errors import bad_index, bad_value
from cupyops._core.layout import MAX_DIMENSIONS, Shape, broadcast_shapes


class Lookup(NamedTuple):
    """How one index array takes part."""

    start: int  # it indexes the array's axes start..stop, taken together in C order
    stop: int
    end: int  # its own axes line up with the result's axes that come just before this one
    label: int  # the axis, as the caller would count it

    def size(self, shape: Shape) -> int:
        return math.prod(shape[self.start : self.stop])


class Subscript(NamedTuple):
    """Which element of an array stands at each position of a result."""

    shape: Shape  # of the result
    axes: tuple[int | None, ...]  # for each axis of the result, the array's axis that it walks
    lookups: tuple[Lookup, ...] = ()


def whole(shape: Shape) -> Subscript:
    """`a[...]`"""
    return Subscript(shape, tuple(range(len(shape))))


def advanced(
    shape: Shape,
    spans: tuple[tuple[int, int, int], ...],
    index_shapes: tuple[Shape, ...],
    position: int,
) -> Subscript:
    """NumPy's advanced indexing. Each index array has a span (start, stop, label); they broadcast
    together, and their axes come after the first `position` axes that are not indexed."""
    if (common := broadcast_shapes(*index_shapes)) is None:
        raise bad_index(
            "shape mismatch: indexing arrays could not be broadcast together with shapes "
            + " ".join(map(str, index_shapes))
        )
    indexed = {axis for start, stop, _ in spans for axis in range(start, stop)}
    kept = [axis for axis in range(len(shape)) if axis not in indexed]
    if (ndim := len(kept) + len(common)) > MAX_DIMENSIONS:
        raise bad_index(f"the selection would have {ndim} dimensions, over {MAX_DIMENSIONS}")
    before, after = kept[:position], kept[position:]
    return Subscript(
        (*[shape[axis] for axis in before], *common, *[shape[axis] for axis in after]),
        (*before, *[None] * len(common), *after),
        tuple(Lookup(start, stop, position + len(common), label) for start, stop, label in spans),
    )


def on_axis(shape: Shape, index_shape: Shape, axis: int | None) -> Subscript:
    """`take`: one index array on one axis, or on the flattened array."""
    if axis is not None:
        axis = axis_index(axis, len(shape) or 1)
    if axis is None or not shape:
        return advanced(shape, ((0, len(shape), 0),), (index_shape,), 0)
    return advanced(shape, ((axis, axis + 1, axis),), (index_shape,), axis)


def along_axis(shape: Shape, index_shape: Shape, axis: int | None) -> Subscript:
    """`take_along_axis`: the other axes of the array and of the indices walk together."""
    if axis is not None:
        axis = axis_index(axis, len(shape))
    if len(index_shape) != (1 if axis is None else len(shape)):
        raise bad_value(
            f"indices has {len(index_shape)} dimensions, but must have "
            + ("a single one when axis is None" if axis is None else f"the array's {len(shape)}")
        )
    if axis is None:
        return on_axis(shape, index_shape, None)
    if (result := broadcast_shapes((*shape[:axis], 1, *shape[axis + 1 :]), index_shape)) is None:
        raise bad_index(
            f"shape mismatch: indices of shape {index_shape} do not broadcast against an array "
            f"of shape {shape} outside axis {axis}"
        )
    axes = tuple(None if other == axis else other for other in range(len(shape)))
    return Subscript(result, axes, (Lookup(axis, axis + 1, len(shape), axis),))


def among(shape: Shape, index_shape: Shape) -> Subscript:
    """`choose`: the indices pick along axis 0, and broadcast against the other axes."""
    if (result := broadcast_shapes(shape[1:], index_shape)) is None:
        raise bad_value(
            f"shape mismatch: a of shape {index_shape} could not be broadcast with choices of "
            f"shape {shape[1:]}"
        )
    axes = (*[None] * (len(result) - len(shape) + 1), *range(1, len(shape)))
    return Subscript(result, axes, (Lookup(0, 1, len(result), 0),))
