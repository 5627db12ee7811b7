"""Copies, casts and assignments, with CuPy's conversions and memory order."""

from collections.abc import Sequence

import numpy as np

from cupyops._core.dtypes import BFLOAT16, C_TYPES, FLOAT32, DType, is_inexact, require_supported
from cupyops._core.errors import bad_type
from cupyops._core.layout import Layout, Shape, is_dense, require_broadcast
from cupyops._ops.steps.expressions import Expression, assign, mapped
from cupyops._runtime.dispatch import operation
from cupyops._runtime.tracing import Array, Traced


def memory_order(layout: Layout, order: str) -> Sequence[int]:
    """The axes of a copy in the order "C", "F", "A" or "K", the outermost first."""
    axes = range(len(layout.shape))
    if order == "C":
        return axes
    if order != "F" and (not layout.size or is_dense(layout.shape, layout.steps)):
        return axes
    if order == "F" or is_dense(layout.shape[::-1], layout.steps[::-1]):
        return axes[::-1]
    return axes if order == "A" else sorted(axes, key=lambda axis: -abs(layout.strides[axis]))


def new_result(like: Traced, shape: Shape, dtype: DType, order: str = "C") -> Traced:
    """In the memory order that a copy of `like` would have."""
    like.trace.run_even_if_explained()  # it may be a later call's mask or indices
    axes = range(len(shape)) if order == "C" else memory_order(like.layout, order)
    return like.trace.empty_in_order(shape, dtype, axes)


def converted(source: Expression, dtype: DType) -> Expression:
    """Rejects the casts for which CuPy warns, or rounds in another way."""
    require_supported(source.dtype, "the source")
    require_supported(dtype, "the result")
    if source.dtype.kind == "c" and dtype.kind != "c":
        raise bad_type("the cast would discard the imaginary part")
    if dtype == BFLOAT16 and source.dtype.itemsize > 2 and source.dtype != FLOAT32:
        raise bad_type(f"a cast from {source.dtype} to bfloat16 would round twice")
    if source.dtype == dtype:
        return source
    is_truncated = is_inexact(source.dtype) and dtype.kind in "biu"
    functor = "Truncate" if is_truncated else "ufunc::LoopCast"
    return mapped(f"{functor}<{C_TYPES[dtype]}>", dtype, source)


@operation
def copied(a: Traced, dtype: DType | None, order: str) -> Traced:
    dtype = a.dtype if dtype is None else dtype
    return assign(new_result(a, a.shape, dtype, order), converted(a, dtype))


@operation
def copy_to(target: Array, source: Array, casting: "np._CastingKind") -> None:
    """As if all of `source` were read first."""
    if not np.can_cast(source.dtype, target.dtype, casting):
        raise bad_type(f"cannot cast {source.dtype} to {target.dtype} under the rule {casting!r}")
    require_broadcast(source.shape, target.shape, "the source")
    assign(target, converted(source, target.dtype))
