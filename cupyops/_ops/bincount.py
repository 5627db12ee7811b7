"""`bincount`: a scatter into bins whose number may depend on the data."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cupyops._core.arguments import non_negative
from cupyops._core.dtypes import BOOL, COMPLEX128, FLOAT64, INT64, DType
from cupyops._core.errors import bad_value
from cupyops._core.options import is_deterministic
from cupyops._core.selection import on_axis
from cupyops._ops.copying import empty, filled, scalar
from cupyops._ops.indices import extremes, integers
from cupyops._ops.scatter import scatter_selected
from cupyops._planning.scatter.methods import Request
from cupyops._planning.scatter.problem import ScatterTuning
from cupyops._runtime.dispatch import operation
from cupyops._runtime.intake import optional_operand
from cupyops._runtime.tracing import Array, Traced


def bincount(
    x: Any, weights: Any = None, minlength: int | None = None, *, length: int | None = None
) -> Array:
    """How often each non-negative integer occurs in `x`, or the sum of its `weights`.

    The result's size depends on the largest value, so the call synchronises. With `length` it does
    not: the size is fixed, and values outside `[0, length)` are dropped.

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
        if weights is None and isinstance(x, Traced) and (counts := _count_by_guess(x, size)):
            return counts
        low, high = extremes(x)
        if low < 0:
            raise bad_value(f"x must be non-negative, but holds {low}")
        size = max(size, high + 1)
    return _sum_into_bins(x, weights, size, dtype, deterministic)


def _sum_into_bins(
    x: Array, weights: Array | None, size: int, dtype: DType, deterministic: bool = False
) -> Array:
    result = filled(empty(x, (size,), dtype), 0)
    values = scalar(x, True, BOOL) if weights is None else weights
    request = Request("add", "strict", deterministic)
    scatter_selected(result, on_axis(result.shape, x.shape, 0), (x,), values, request)
    return result


def _count_by_guess(x: Traced, minlength: int) -> Array | None:
    """Count a long input in one reading of it, into twice the bins that a sample of it needs.

    If that drops nothing, the counts themselves show the largest value. Otherwise None.
    """
    tuning = x.trace.spec.tuned(ScatterTuning)
    if x.size * x.dtype.itemsize < tuning.guess_bytes:
        return None
    sample = x[:: max(x.size // tuning.guess_sample, 1)]
    guess = 2 * (extremes(sample)[1] + 1)
    if not max(minlength, 1) <= guess <= tuning.guess_bins:
        return None
    counts = _sum_into_bins(x, None, guess, INT64)
    total, used = x.trace.read(counts, _total_and_used)
    return counts[: max(minlength, used)] if total == x.size else None


def _total_and_used(counts: NDArray[Any]) -> tuple[int, int]:
    return int(counts.sum()), int(np.flatnonzero(counts).max(initial=-1)) + 1
