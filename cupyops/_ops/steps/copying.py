"""Allocations, copies, casts and fills, for the families that need one as a step."""

import numpy as np

from cupyops._core.dtypes import DType
from cupyops._core.errors import bad_type, bad_value
from cupyops._core.layout import Layout, Shape, coalesce
from cupyops._host import arrays as host
from cupyops._ops.steps.expressions import assign
from cupyops._runtime.tracing import Array, Traced, host_path


@host_path(host.empty)
def empty(like: Traced, shape: Shape, dtype: DType, is_result: bool = True) -> Traced:
    """A dense array in the same place as `like`."""
    return like.trace.empty(shape, dtype, is_result)


@host_path(host.scalar)
def scalar(like: Traced, value: object, dtype: DType) -> Traced:
    return like.trace.constant(value, dtype)


@host_path(host.copy_into)
def copy_into(result: Traced, source: Traced) -> Traced:
    """`result[...] = source`, with broadcasting and casting."""
    return assign(result, source)


@host_path(np.broadcast_to)
def broadcast(array: Traced, shape: Shape) -> Traced:
    """A view, of a shape that the array's broadcasts to."""
    strides = tuple(step * array.dtype.itemsize for step in array.layout.steps_over(shape))
    layout = array.layout._replace(shape=shape, strides=strides)
    return array.viewed(layout)


def filled(array: Array, value: object) -> Array:
    return copy_into(array, scalar(array, value, array.dtype))


def dense_copy(source: Array, dtype: DType | None = None, shape: Shape | None = None) -> Array:
    """A dense temporary with the values of `source`, cast and broadcast as asked."""
    shape = source.shape if shape is None else shape
    return copy_into(empty(source, shape, dtype or source.dtype, is_result=False), source)


def flattened(source: Traced, shape: Shape) -> Traced:
    """`source` broadcast to `shape`, as a vector in C order. It is a copy only if it has to be."""
    (size, (step,)), *others = coalesce(shape, source.layout.steps_over(shape))
    if others:
        copy: Traced = dense_copy(source, shape=shape)
        return copy.reshape((copy.size,))
    layout = source.layout._replace(shape=(size,), strides=(step * source.dtype.itemsize,))
    return source.viewed(layout)


def apart_from(written: Traced, source: Traced) -> Traced:
    """`source`, or a copy of it if writing to `written` could change it."""
    copy: Traced = dense_copy(source) if written.trace.overlap(written, source) else source
    return copy


def unshared(written: Traced, *sources: Traced) -> tuple[list[Traced], list[Layout]]:
    """All the arrays and their layouts, with each source `apart_from` the first."""
    written.trace.will_write(written)
    arrays = [written, *[apart_from(written, each) for each in sources]]
    return arrays, [each.layout for each in arrays]


def require_output(out: Array | None, shape: Shape, dtype: DType | None = None) -> None:
    """Check an `out=` argument against the result's shape and, if given, its dtype."""
    if out is not None and out.shape != shape:
        raise bad_value(f"out has shape {out.shape}, but the result has shape {shape}")
    if out is not None and dtype is not None and out.dtype != dtype:
        raise bad_type(f"out has dtype {out.dtype}, but the result has dtype {dtype}")


def destination(out: Traced | None, shape: Shape, dtype: DType, *inputs: Traced) -> Traced:
    """Where a kernel writes a result: a new array, `out`, or a temporary if `out` will not do."""
    trace = inputs[0].trace
    if out is None:
        return trace.empty(shape, dtype)
    if out.dtype != dtype or any(trace.overlap(out, each) for each in inputs):
        return trace.temporary(shape, dtype)
    return out


def delivered(written: Traced, out: Traced | None) -> Traced:
    """The result to return, once a kernel has written its `destination`."""
    result: Traced = written if out is None or out is written else copy_into(out, written)
    return result
