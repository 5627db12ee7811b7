"""Copies, casts and fills on a device, for the families that need one as a step."""

from functools import lru_cache

import numpy as np

from cupyops._core.dtypes import DType
from cupyops._core.layout import CACHE_SIZE, Layout, Shape, overlapping_distances
from cupyops._core.selection import whole
from cupyops._planning.common.plan import LaunchPlan
from cupyops._planning.indexing.put import plan_put
from cupyops._runtime.backend import Array, Backend
from cupyops._runtime.operands import Scalar, layout_of, overlaps


def _plan_copy(backend: Backend, to: Array, source: Array) -> LaunchPlan:
    return plan_put(backend.spec, whole(to.shape), "wrap", layout_of(to), layout_of(source))


def copy_into(backend: Backend, result: Array, source: Array) -> None:
    """`result[...] = source`, with broadcasting and casting. The two must not overlap."""
    backend.run(_plan_copy(backend, result, source), result, source)


def initialise(backend: Backend, fresh: Array, source: Array) -> Array:
    """As `copy_into`, for an array that this call has just allocated."""
    backend.prepare(_plan_copy(backend, fresh, source), fresh, source)
    return fresh


def filled(backend: Backend, fresh: Array, value: object) -> Array:
    return initialise(backend, fresh, Scalar(np.asarray(value, fresh.dtype)))


def dense_copy(
    backend: Backend, source: Array, dtype: DType | None = None, shape: Shape | None = None
) -> Array:
    """A dense temporary with the values of `source`, cast and broadcast as asked."""
    copy = backend.temporary(source.shape if shape is None else shape, dtype or source.dtype)
    return initialise(backend, copy, source)


@lru_cache(CACHE_SIZE)
def _hazards(written: Layout, *sources: Layout) -> list[tuple[int, int, int]]:
    return [
        (i, *overlapping_distances(written, each))
        for i, each in enumerate(sources, 1)
        if not each.by_value
    ]


def unshared(backend: Backend, *operands: Array) -> tuple[list[Array], list[Layout]]:
    """The operands and their layouts, copying each that writing to the first could change."""
    arrays, layouts = list(operands), list(map(layout_of, operands))
    start = operands[0].data.ptr
    for i, low, high in _hazards(*layouts):
        if low < arrays[i].data.ptr - start < high:
            arrays[i] = dense_copy(backend, arrays[i])
            layouts[i] = layout_of(arrays[i])
    return arrays, layouts


def apart_from(backend: Backend, written: Array, source: Array) -> Array:
    """`source`, or a copy of it if writing to `written` could change it."""
    return dense_copy(backend, source) if overlaps(written, source) else source


def destination(
    backend: Backend, out: Array | None, shape: Shape, dtype: DType, *inputs: Array
) -> Array:
    """Where a kernel writes a result: a new array, `out`, or a stand-in if `out` will not do."""
    if out is None:
        return backend.empty(shape, dtype)
    if out.dtype != dtype or any(overlaps(out, each) for each in inputs):
        return backend.temporary(shape, dtype)
    return out


def delivered(backend: Backend, written: Array, out: Array | None) -> Array:
    """The result to return, once a kernel has written its `destination`."""
    if out is None or out is written:
        return written
    copy_into(backend, out, written)
    return out
