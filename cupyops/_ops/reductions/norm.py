"""The norms that are one reduction: a map before a sum or an extreme."""

import math

from cupyops._core.arguments import Axis
from cupyops._core.dtypes import FLOAT64
from cupyops._core.operators import accumulator
from cupyops._core.reductions import Name, Reduction, real_dtype, reduction_of
from cupyops._ops.steps.expressions import Expression, cast, mapped
from cupyops._ops.steps.reducing import Finish, reduced
from cupyops._runtime.dispatch import operation
from cupyops._runtime.tracing import Traced

_EUCLIDEAN = {1: (None, 2), 2: (None, "fro", "f")}  # the orders, by the number of axes
_OF_MAGNITUDES: dict[object, Name] = {1: "add", math.inf: "maximum", -math.inf: "minimum"}


@operation
def norm(x: Traced, order: float | str | None, axis: Axis, keepdims: bool) -> Traced | str:
    """As `cupy.linalg.norm`, or else the reason why the call is not one reduction."""
    if isinstance(parts := norm_parts(x, order, axis, keepdims), str):
        return parts
    terms, reduction, finish = parts
    return reduced(terms, reduction, finish=finish)


def norm_parts(
    x: Expression, order: float | str | None, axis: Axis, keepdims: bool
) -> tuple[Expression, Reduction, Finish] | str:
    rank = len(x.shape) if axis is None else len(axis) if isinstance(axis, tuple) else 1
    is_euclidean = (order is None and axis is None) or order in _EUCLIDEAN.get(int(rank), ())
    if not is_euclidean and (rank != 1 or order not in _OF_MAGNITUDES):
        return "another kind of norm"
    dtype = x.dtype if x.dtype.kind in "fc" else FLOAT64  # for bfloat16 too, as in CuPy
    real = real_dtype(acc_dtype := accumulator(dtype))
    functor = "SquaredMagnitude" if is_euclidean else "ufunc::Absolute"
    name = "add" if is_euclidean else _OF_MAGNITUDES[order]

    def finish(total: Expression) -> Expression:
        root = mapped("ufunc::Sqrt", real, total) if is_euclidean else total
        return cast(root, real_dtype(dtype))

    reduction = reduction_of(name, x.shape, real, axis, keepdims=keepdims)
    reduction = reduction._replace(keeps_order=False) if is_euclidean else reduction
    return mapped(functor, real, cast(x, acc_dtype)), reduction, finish
