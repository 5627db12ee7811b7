"""Medians and quantiles on the host, by the formulas of selection/quantiles.cuh."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cupyops._core.dtypes import DType, is_inexact
from cupyops._core.layout import Shape
from cupyops._core.selection import Method, Rounding
from cupyops._host.arrays import delivered
from cupyops._host.sorting import comparable


def _locate(method: Method, q: NDArray[Any], count: NDArray[Any]) -> tuple[Any, Any]:
    """The rank at or below each quantile, and the weight of the next."""
    precision = np.float32 if method.is_single else np.float64
    product = ((count - 1 + method.base) * q.astype(precision).astype(np.float64)).astype(precision)
    position = product + (method.offset + q * method.slope)
    rank = np.rint(position) if method.rounding == Rounding.NEAREST else np.floor(position)
    weight = position - rank
    if method.rounding in (Rounding.UP, Rounding.AVERAGE_AT_RANK):
        rank += weight > 0
    if method.rounding in (Rounding.MIDPOINT, Rounding.MEAN):
        weight = 0.5 * (weight > 0)
    elif method.rounding == Rounding.AVERAGE_AT_RANK:
        weight = 0.5 * (weight == 0)
    rank = rank.astype(np.int64) - method.base
    is_between = method.interpolates & (rank >= 0) & (rank < count - 1)
    return np.maximum(np.minimum(rank, count - 1), 0), np.where(is_between, weight, 0)


def _interpolate(method: Method, a: NDArray[Any], b: NDArray[Any], weight: NDArray[Any]) -> Any:
    if a.dtype.kind == "c":
        result = _interpolate(method, a.real, b.real, weight).astype(np.complex128)
        result.imag = _interpolate(method, a.imag, b.imag, weight)
        return result
    a, b = a.astype(np.float64), b.astype(np.float64)
    gap = b - a
    return np.select(
        [
            a == b,
            np.isfinite(a + b) & (method.rounding == Rounding.MEAN),
            ~np.isfinite(gap),
            weight < 0.5,
        ],
        [a, (a + b) / 2, a * (1 - weight) + b * weight, a + gap * weight],
        b - gap * (1 - weight),
    )


def quantiles(
    a: NDArray[Any],
    axes: Shape,
    fractions: NDArray[Any],
    whole: float,
    method: Method,
    skips_nan: bool,
    shape: Shape,
    dtype: DType,
    out: NDArray[Any] | None,
) -> NDArray[Any]:
    length = math.prod(a.shape[axis] for axis in axes)
    lines = np.moveaxis(comparable(a), axes, range(len(axes))).reshape(length, -1)
    lines = np.sort(lines, axis=0)
    count = length - np.isnan(lines).sum(axis=0)
    rank, weight = _locate(method, fractions.reshape(-1, 1) / whole, count)
    low, high = (np.take_along_axis(lines, at, 0) for at in (rank, rank + (weight > 0)))
    with np.errstate(all="ignore"):
        between = _interpolate(method, low, high, weight).astype(dtype)
        result = np.where(weight > 0, between, low.astype(dtype))
        if is_inexact(a.dtype):
            result[:, count == 0 if skips_nan else count < length] = np.nan
        return delivered(result.reshape(shape), out)
