"""`bincount`: a scatter into bins whose number may depend on the data."""

from typing import Any

from cupyops._core.arguments import non_negative
from cupyops._core.dtypes import BOOL, COMPLEX128, FLOAT64, INT64, DType
from cupyops._core.errors import bad_value
from cupyops._core.options import is_deterministic
from cupyops._core.subscript import on_axis
from cupyops._core.symbolic import largest
from cupyops._ops.scatter.updates import scatter_selected
from cupyops._ops.steps.copying import empty, filled, scalar
from cupyops._ops.steps.indices import extremes, integers
from cupyops._planning.scatter.bincount import early_bins, plan_early_count
from cupyops._planning.scatter.methods import Request
from cupyops._runtime.dispatch import operation
from cupyops._runtime.intake import optional_operand
from cupyops._runtime.tracing import Array, Traced


def bincount(
    x: Any, weights: Any = None, minlength: int | None = None, *, length: int | None = None
) -> Array:
    """How often each non-negative integer occurs in `x`, or the sum of its `weights`.

    The result's size depends on the largest value, so the call synchronises. With `length` it does
    not: the size is fixed, and values outside `[0, length)` are dropped.

    `weights` has the shape of `x`. The result has at least `minlength` elements.

    >>> bincount([1, 1, 3, 9], length=4)
    array([0, 2, 0, 1])
    """
    x, weights = integers(x, "x"), optional_operand(weights, "weights")
    minlength = 0 if minlength is None else non_negative(minlength, "minlength")
    length = None if length is None else non_negative(length, "length")
    return _bincount(x, weights, minlength, length, is_deterministic(None))


@operation
def _bincount(
    x: Array, weights: Array, minlength: int, length: int | None, deterministic: bool
) -> Array:
    if x.ndim != 1:
        raise bad_value(f"x must be one-dimensional, not of shape {x.shape}")
    if weights is not None and weights.shape != x.shape:
        raise bad_value(f"weights has shape {weights.shape}, but x has shape {x.shape}")
    if length is not None and minlength > length:
        raise bad_value(f"minlength {minlength} exceeds length {length}")
    dtype = INT64  # as NumPy gives for no input, weights or not
    if weights is not None and (x.size or length is not None):
        dtype = COMPLEX128 if weights.dtype.kind == "c" else FLOAT64
    size = minlength if length is None else length
    if length is None and x.size:
        may_count = weights is None and isinstance(x, Traced)
        if may_count and (bins := early_bins(x.trace.spec, x.layout)) > minlength:
            return _count_while_sizing(x, minlength, bins)
        size = max(size, _bins_needed(x))
    return _sum_into_bins(x, weights, size, dtype, deterministic)


def _bins_needed(x: Array) -> int:
    low, high = extremes(x)
    if low < 0:
        raise bad_value(f"x must be non-negative, but holds {low}")
    bins: int = high + 1
    return bins


def _sum_into_bins(
    x: Array, weights: Array | None, size: int, dtype: DType, deterministic: bool = False
) -> Array:
    result = filled(empty(x, (size,), dtype), 0)
    values = scalar(x, True, BOOL) if weights is None else weights
    request = Request("add", "strict", deterministic)
    scatter_selected(result, on_axis(result.shape, x.shape, 0), (x,), values, request)
    return result


def _count_while_sizing(x: Traced, minlength: int, bins: int) -> Array:
    """Counts the values below `bins` and finds the greatest, in one reading of `x`."""
    trace = x.trace
    counts = filled(trace.empty((bins + 1,), INT64), 0)
    trace.run(plan_early_count(trace.spec, x.layout, bins), counts, x)
    (high,) = trace.read(counts[bins:], lambda high: (high.item(),))
    if 0 <= high < bins:
        return counts[: largest(minlength, high + 1)]
    size = _bins_needed(x) if high < 0 else high + 1
    return _sum_into_bins(x, None, size, INT64)
