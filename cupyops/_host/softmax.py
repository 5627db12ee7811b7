"""The softmax family over NumPy, in double precision. Arguments have been checked."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from cupyops._core.dtypes import FLOAT64, DType
from cupyops._core.layout import Shape
from cupyops._core.softmax_types import inexact_type, log_type, loss_type

HostArray: TypeAlias = NDArray[Any]

_quietly = np.errstate(all="ignore")  # special values are results here, as they are in a kernel


def _wide(array: HostArray, *others: DType) -> HostArray:
    return array.astype(inexact_type(FLOAT64, array.dtype, *others))


def _dense(array: HostArray, dtype: DType) -> HostArray:
    return np.asarray(array).astype(dtype, order="C")


def _shift(x: HostArray, axes: Shape) -> HostArray:
    """Each line's maximum, held to the finite range as in exp_sum.cuh."""
    limit = np.finfo(FLOAT64).max
    return np.asarray(np.minimum(np.max(x, axes, keepdims=True, initial=-limit), limit))


def _normalised(x: HostArray, axes: Shape, log: bool) -> HostArray:
    shifted = x - _shift(x, axes)
    terms = np.exp(shifted)
    total = np.sum(terms, axes, keepdims=True)
    return np.asarray(shifted - np.log(total) if log else terms / total + (total - total))


@_quietly
def softmax(
    log: bool,
    x: HostArray,
    axes: Shape,
    scale: HostArray | None,
    where: HostArray | None,
    out: HostArray,
) -> None:
    x = _wide(x) if scale is None else _wide(x) * _wide(scale)
    if where is None:
        out[...] = _normalised(x, axes, log)
    else:
        result = _normalised(np.where(where, x, -np.inf), axes, log)
        out[...] = np.where(where, result, -np.inf if log else 0)


@_quietly
def logsumexp(
    a: HostArray, b: HostArray | None, axes: Shape, shape: Shape, dtype: DType, signed: bool
) -> tuple[HostArray, HostArray]:
    a, weights = _wide(a, dtype), 1.0 if b is None else _wide(b)
    a = np.where(weights == 0, -np.inf, a)
    shift = _shift(a.real, axes)
    terms = np.exp(a - shift) if b is None else weights * np.exp(a - shift)
    at_peak = a.real == shift
    peak = np.sum(np.where(at_peak, terms, 0), axes, keepdims=True)
    rest = np.sum(np.where(at_peak, 0, terms), axes, keepdims=True)
    size, sign = np.abs(peak + rest), np.sign(peak + rest)
    logs = np.log(size)
    if dtype.kind != "c":
        logs = np.where(size < 0.5, logs, np.log1p((sign * peak - 1) + sign * rest))
    if not signed:
        logs = logs + 1j * np.angle(sign) if dtype.kind == "c" else np.where(sign < 0, np.nan, logs)
    logs = _dense(shift + logs, log_type(dtype, signed))
    return logs.reshape(shape), _dense(sign, dtype).reshape(shape)


@_quietly
def backward(log: bool, y: HostArray, dy: HostArray, axes: Shape, dtype: DType) -> HostArray:
    y, dy = _wide(y), _wide(dy)
    if log:
        return _dense(dy - np.exp(y) * np.sum(dy, axes, keepdims=True), dtype)
    return _dense(y * (dy - np.sum(y * dy, axes, keepdims=True)), dtype)


@_quietly
def cross_entropy(
    logits: HostArray, labels: HostArray, ignore_index: int | None, with_grad: bool
) -> tuple[HostArray, HostArray | None]:
    x, axes, labels = _wide(logits), (labels.ndim,), labels[..., None]
    ignored = np.zeros(labels.shape, bool) if ignore_index is None else labels == ignore_index
    chosen = labels == np.arange(x.shape[-1])
    valid = chosen.any(axes, keepdims=True)

    def screened(values: HostArray) -> HostArray:
        return np.where(ignored, 0, np.where(valid, values, np.nan))

    losses = np.sum(-_normalised(x, axes, log=True), axes, keepdims=True, where=chosen)
    losses = _dense(screened(losses)[..., 0], loss_type(logits.dtype))
    if not with_grad:
        return losses, None
    grad = screened(_normalised(x, axes, log=False) - chosen)
    return losses, _dense(grad, inexact_type(logits.dtype))
