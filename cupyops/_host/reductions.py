"""Reductions along axes over NumPy. Arguments have been checked.

Lines are made contiguous and summed pairwise in double precision, so that results are as accurate
as the kernels' along every axis. As on the GPU, nothing warns of an overflow or an empty mean.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cupyops._core.dtypes import BFLOAT16, FLOAT32, FLOAT64, DType, is_inexact
from cupyops._core.layout import Shape
from cupyops._core.reductions import COUNTS, VARIANCES, Reduction, working_dtype
from cupyops._host.arrays import delivered


def _lines(a: NDArray[Any], axes: Shape, shape: Shape) -> NDArray[Any]:
    """A contiguous row for each element of a result of this `shape`."""
    count = math.prod(shape)
    length = math.prod(a.shape[axis] for axis in axes) if count else 1
    lines = np.ascontiguousarray(np.moveaxis(a, axes, range(-len(axes), 0))).reshape(count, length)
    return lines.astype(FLOAT32) if a.dtype == BFLOAT16 else lines


def _cast(values: NDArray[Any], dtype: DType) -> NDArray[Any]:
    keeps_both_parts = values.dtype.kind != "c" or dtype.kind in "cb"
    return (values if keeps_both_parts else values.real).astype(dtype, copy=False)


def _widened(values: NDArray[Any], dtype: DType) -> NDArray[Any]:
    if not is_inexact(dtype):
        return _cast(values, dtype)
    return _cast(values, np.dtype(complex) if dtype.kind == "c" else FLOAT64)


def _delivered(
    results: NDArray[Any], shape: Shape, dtype: DType, out: NDArray[Any] | None
) -> NDArray[Any]:
    results = _cast(results, dtype).reshape(shape)
    return delivered(results if out is None else _cast(results, out.dtype), out)


def argmax(
    a: NDArray[Any],
    is_max: bool,
    skips_nan: bool,
    axes: Shape,
    shape: Shape,
    dtype: DType,
    out: NDArray[Any] | None,
) -> NDArray[Any]:
    lines = _lines(a, axes, shape)
    if skips_nan:
        is_best = lines == (np.fmax if is_max else np.fmin).reduce(lines, axis=1, keepdims=True)
        positions = np.where(is_best.any(axis=1), is_best.argmax(axis=1), -1)
    else:
        positions = lines.argmax(axis=1) if is_max else lines.argmin(axis=1)
    return _delivered(positions, shape, dtype, out)


@np.errstate(all="ignore")
def reduced(a: NDArray[Any], reduction: Reduction, out: NDArray[Any] | None = None) -> NDArray[Any]:
    name, lines = reduction.name, _lines(a, reduction.axes, reduction.shape)
    kept = ~np.isnan(lines) if reduction.skips_nan else np.broadcast_to(True, lines.shape)
    if reduction.skips_nan and name not in ("maximum", "minimum"):
        lines = np.where(kept, lines, int(name == "multiply"))
    lines = _widened(lines, working_dtype(reduction, lines.dtype))
    if name in COUNTS:
        results = getattr(np, name)(lines, axis=1)
    elif name == "mean":
        results = _divided(lines.sum(axis=1), kept.sum(axis=1))
    elif name in VARIANCES:
        results = _variance(lines, kept, reduction)
    elif name == "ptp":
        results = np.ptp(lines, axis=1)
    elif reduction.skips_nan and name in ("maximum", "minimum"):
        results = (np.fmax if name == "maximum" else np.fmin).reduce(lines, axis=1)
    else:
        results = getattr(np, name).reduce(lines, axis=1, dtype=lines.dtype.type)
    return _delivered(results, reduction.shape, reduction.dtype, out)


def _divided(values: NDArray[Any], by: NDArray[Any]) -> NDArray[Any]:
    """Each part apart, since complex division would spread an infinite part to the other."""
    parts = values[..., None].view(FLOAT64) / by[..., None]
    quotients: NDArray[Any] = parts.view(values.dtype)[..., 0]
    return quotients


def _variance(lines: NDArray[Any], kept: NDArray[Any], reduction: Reduction) -> NDArray[Any]:
    """Lines are scaled by a power of two, so that their squares stay in range."""
    largest = np.abs(lines.view(FLOAT64)).max(axis=1, initial=0)
    scale, count = np.ldexp(1.0, np.frexp(largest)[1] - 1), kept.sum(axis=1)
    deviations = _divided(lines, scale[:, None])
    for _ in range(2):  # the second takes out the rounding error of the first mean
        deviations = np.where(kept, deviations - (deviations.sum(axis=1) / count)[:, None], 0)
    freedom = np.where(count > reduction.ddof, count - reduction.ddof, np.nan)
    scaled = np.square(deviations.view(FLOAT64)).sum(axis=1) / freedom
    results: NDArray[Any] = (np.sqrt(scaled) if reduction.name == "std" else scaled * scale) * scale
    return results


def has_nan(a: NDArray[Any]) -> bool:
    return bool(np.isnan(a).any())


@np.errstate(all="ignore")
def weighted_average(
    a: NDArray[Any], weights: NDArray[Any], sums: Reduction, returned: bool, checks: bool
) -> tuple[NDArray[Any], NDArray[Any], bool]:
    values, factors = (
        _widened(_lines(np.broadcast_to(each, a.shape), sums.axes, sums.shape), sums.dtype)
        for each in (a, weights)
    )
    totals = factors.sum(axis=1)
    results = ((values * factors).sum(axis=1) / totals, totals)
    average, total = (_delivered(each, sums.shape, sums.dtype, None) for each in results)
    return average, total, not totals.all()
