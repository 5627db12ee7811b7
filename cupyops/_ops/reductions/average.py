"""The weighted mean."""

import math
from typing import Any

import numpy as np

from cupyops._core.arguments import Axis, flag, given_axes
from cupyops._core.dtypes import BFLOAT16, FLOAT32, FLOAT64, DType, is_inexact
from cupyops._core.errors import bad_type, bad_value
from cupyops._core.layout import Shape
from cupyops._core.operators import accumulator
from cupyops._core.reductions import Reduction, reduction_of
from cupyops._host import reductions as host
from cupyops._ops.reductions.along_axes import checked, may_wait, reduce, reduced
from cupyops._ops.steps import reducing
from cupyops._ops.steps.copying import copy_into, empty, filled
from cupyops._ops.steps.expressions import Expression, cast, mapped
from cupyops._runtime.dispatch import operation
from cupyops._runtime.intake import main_array, operand
from cupyops._runtime.tracing import Array, Traced, host_path


def average(
    a: Any,
    axis: Axis = None,
    weights: Any = None,
    returned: bool = False,
    *,
    keepdims: bool = False,
) -> Any:
    """The weighted mean of `a` along `axis`, and with `returned` also the sum of the weights.

    `weights` has the shape of `a`, or that of the axes in `axis`. Weights that sum to zero are a
    `ZeroDivisionError`, so this waits for the GPU, as CuPy does. In a captured graph it does not
    wait, and such a line gives NaN or infinity.

    For `axis` and `keepdims`, see `help(cupyops)`.

    >>> import cupyops
    >>> cupyops.average([[1, 5], [2, 6]], axis=1, weights=[3, 1])
    array([2., 3.])
    """
    returned = flag(returned, "returned")
    if weights is None and not returned:
        return reduce("mean", a, axis, None, None, keepdims)
    a, axis, keepdims = main_array(a, "a"), given_axes(axis), flag(keepdims, "keepdims")
    if weights is None:
        return _mean_and_count(a, axis, keepdims)
    weights = operand(weights, "weights")
    result, total, has_zero = _average(a, weights, axis, keepdims, returned, may_wait(a))
    if has_zero:
        raise ZeroDivisionError("the weights sum to zero, so they cannot be normalised")
    return (result, total) if returned else result


@operation
def _mean_and_count(a: Array, axis: Axis, keepdims: bool) -> tuple[Array, Array]:
    mean = checked(a, "mean", axis, None, None, keepdims)
    count = math.prod([a.shape[each] for each in mean.axes])
    return reduced(a, mean), filled(empty(a, mean.shape, mean.dtype), float(count))


@operation
def _average(
    a: Array, weights: Array, axis: Axis, keepdims: bool, returned: bool, checks: bool
) -> Any:
    sums = checked(a, "add", axis, _average_dtype(a.dtype, weights.dtype), None, keepdims)
    if weights.shape != a.shape:
        weights = _along_axes(weights, a.shape, axis)
    return _weighted(a, weights, sums, returned, checks)


def _average_dtype(data: DType, weights: DType) -> DType:
    dtypes = [data, weights] if is_inexact(data) else [data, weights, FLOAT64]
    if data != weights:  # NumPy cannot promote bfloat16 with most types
        dtypes = [FLOAT32 if each == BFLOAT16 else each for each in dtypes]
    return np.result_type(*dtypes)


def _along_axes(weights: Array, shape: Shape, axis: Axis) -> Array:
    """Weights that have the axes in `axis`, in that order, as a view with all those of `shape`."""
    if axis is None:
        raise bad_type("axis must be given when a and weights differ in shape")
    axes = [int(each) % max(len(shape), 1) for each in (axis if type(axis) is tuple else (axis,))]
    if not shape or weights.shape != tuple([shape[each] for each in axes]):
        raise bad_value(
            f"weights of shape {weights.shape} do not match axis={axis} of a, of shape {shape}"
        )
    order = sorted(range(len(axes)), key=axes.__getitem__)
    weights = weights.transposed(order) if type(weights) is Traced else weights.transpose(order)
    return weights[tuple([slice(None) if each in axes else None for each in range(len(shape))])]


@host_path(host.weighted_average)
def _weighted(
    a: Traced, weights: Traced, sums: Reduction, returned: bool, checks: bool
) -> tuple[Traced, Traced | None, int]:
    """The averages, the sums of the weights, and whether one of those is zero."""
    dtype, keepdims = accumulator(sums.dtype), len(sums.shape) == a.ndim
    of_weights = reduction_of("add", weights.shape, weights.dtype, sums.axes, dtype, None, keepdims)
    totals = reducing.reduced(weights, of_weights)

    def divided(total: Expression) -> Expression:
        return cast(mapped("ufunc::Divide", dtype, total, totals), sums.dtype)

    products = mapped("ufunc::Multiply", dtype, cast(a, dtype), cast(weights, dtype))
    result = reducing.reduced(products, sums._replace(dtype=dtype), finish=divided)
    spread = copy_into(a.trace.empty(sums.shape, sums.dtype), totals) if returned else None
    if not checks:
        return result, spread, False
    are_nonzero = reducing.reduced(totals, reduction_of("all", totals.shape, dtype))
    return result, spread, not reducing.is_true(are_nonzero)
