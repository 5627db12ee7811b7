"""The softmax family over NumPy, in double precision. Arguments have been checked."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from cupyops._core.dtypes import FLOAT64, DType
from cupyops._core.layout import Shape
from cupyops._core.softmax import inexact_type, log_type, loss_type

HostArray: TypeAlias = NDArray[Any]

_ignore_fp_errors = np.errstate(
    all="ignore"
)  # special values are results here, as they are in a kernel


def _as_double(array: HostArray, *others: DType) -> HostArray:
    return array.astype(inexact_type(FLOAT64, array.dtype, *others))


def _dense(array: HostArray, dtype: DType) -> HostArray:
    return np.asarray(array).astype(dtype, order="C")


def _shift(x: HostArray, axes: Shape) -> HostArray:
    """Each line's maximum, ignoring NaN and clamped to the finite range as in exp_sum.cuh."""
    limit = np.finfo(FLOAT64).max
    return np.asarray(np.minimum(np.fmax.reduce(x, axes, keepdims=True, initial=-limit), limit))


def _nan_unless(condition: HostArray, values: HostArray) -> HostArray:
    """The NaN is in both parts of a complex number."""
    return np.where(condition, values, values * np.nan)


def _scaled(x: HostArray, scale: HostArray) -> HostArray:
    """Scales each part of a complex number alone, so that inf * 0 never arises between them."""
    scaled = np.empty_like(x)
    scaled.real = x.real * scale
    if x.dtype.kind == "c":
        scaled.imag = x.imag * scale
    return scaled


def _log1p(z: HostArray) -> HostArray:
    """NumPy's own rounds a complex `1 + z` first."""
    logs: HostArray = np.log1p(z)
    if z.dtype.kind != "c":
        return logs
    near_zero = np.log1p(z.real * (2 + z.real) + z.imag**2) / 2 + 1j * logs.imag
    return np.asarray(np.where(np.abs(z) < 0.5, near_zero, np.log(1 + z)))


def _normalised(x: HostArray, axes: Shape, log: bool) -> HostArray:
    shifted = x - _shift(x, axes)
    terms = np.exp(shifted)
    total = np.sum(terms, axes, keepdims=True)
    if not log:
        return _nan_unless(np.isfinite(total), terms / total)
    is_max = shifted == 0  # summed separately, so that much smaller terms are not rounded away
    below_max = np.sum(np.where(is_max, 0, terms), axes, keepdims=True)
    return np.asarray(shifted - _log1p(np.sum(is_max, axes, keepdims=True) - 1 + below_max))


@_ignore_fp_errors
def softmax(
    log: bool,
    x: HostArray,
    axes: Shape,
    scale: HostArray | None,
    where: HostArray | None,
    out: HostArray,
) -> None:
    x = _as_double(x) if scale is None else _scaled(_as_double(x), _as_double(scale))
    if where is None:
        out[...] = _normalised(x, axes, log)
    else:
        result = _normalised(np.where(where, x, -np.inf), axes, log)
        out[...] = np.where(where, result, -np.inf if log else 0)


@_ignore_fp_errors
def logsumexp(
    a: HostArray, b: HostArray | None, axes: Shape, shape: Shape, dtype: DType, signed: bool
) -> tuple[HostArray, HostArray]:
    a, weights = _as_double(a, dtype), 1.0 if b is None else _as_double(b)
    a = np.where(weights == 0, -np.inf, a)
    shift = _shift(a.real, axes)
    terms = np.exp(a - shift) if b is None else weights * np.exp(a - shift)
    is_max = a.real == shift
    at_max = np.sum(np.where(is_max, terms, 0), axes, keepdims=True)
    below_max = np.sum(np.where(is_max, 0, terms), axes, keepdims=True)
    total = at_max + below_max
    magnitude, sign = np.abs(total), np.sign(total)
    logs = np.log(magnitude)
    if dtype.kind == "c":  # the special values are those of `complex_log` in functors.cuh
        logs = np.where(magnitude < 0.5, logs, _log1p((at_max - 1) + below_max).real)
        sign = _nan_unless(np.isfinite(total), sign)
        logs = logs if signed else logs + 1j * np.angle(total)
    else:
        logs = np.where(magnitude < 0.5, logs, np.log1p((sign * at_max - 1) + sign * below_max))
        logs = logs if signed else np.where(sign < 0, np.nan, logs)
    logs = _dense(shift + logs, log_type(dtype, signed))
    return logs.reshape(shape), _dense(sign, dtype).reshape(shape)


def _log_gradient(y: HostArray, dy: HostArray, axes: Shape) -> HostArray:
    """A probability near 1 is taken as its distance from 1, which may be the whole result."""
    total = np.sum(dy, axes, keepdims=True)
    dominates = (np.abs(y) < 0.5) & np.isfinite(total)
    dominates &= np.sum(dominates, axes, keepdims=True) == 1
    others = np.sum(dy, axes, keepdims=True, where=~dominates)
    near_one = -others - np.expm1(y) * total
    return np.asarray(np.where(dominates, near_one, dy - np.exp(y) * total))


@_ignore_fp_errors
def backward(log: bool, y: HostArray, dy: HostArray, axes: Shape, dtype: DType) -> HostArray:
    y, dy = _as_double(y), _as_double(dy)
    if log:
        return _dense(_log_gradient(y, dy, axes), dtype)
    return _dense(y * (dy - np.sum(y * dy, axes, keepdims=True)), dtype)


@_ignore_fp_errors
def cross_entropy(
    logits: HostArray,
    labels: HostArray,
    ignore_index: int | None,
    with_grad: bool,
    smoothing: HostArray | None,
    weight: HostArray | None,
) -> tuple[HostArray, HostArray | None]:
    x, axes, labels = _as_double(logits), (labels.ndim,), labels[..., None]
    ignored = np.zeros(labels.shape, bool) if ignore_index is None else labels == ignore_index
    chosen = labels == np.arange(x.shape[-1])
    valid = chosen.any(axes, keepdims=True)

    def masked_by_label(values: HostArray) -> HostArray:
        return np.where(ignored, 0, np.where(valid, values, np.nan))

    targets = chosen if smoothing is None else (1 - smoothing) * chosen + smoothing / x.shape[-1]
    targets = targets if weight is None else targets * _as_double(weight)
    targets, logs = targets.astype(FLOAT64), _normalised(x, axes, log=True)
    terms = -targets * logs
    losses = np.sum(terms, axes, keepdims=True, where=chosen if smoothing is None else True)
    losses = _dense(masked_by_label(losses)[..., 0], loss_type(logits.dtype))
    if not with_grad:
        return losses, None
    is_finite = np.isfinite(np.max(logs, axes, keepdims=True, initial=-np.inf))
    grad = masked_by_label(np.where(is_finite, _log_gradient(logs, -targets, axes), np.nan))
    return losses, _dense(grad, inexact_type(logits.dtype))
