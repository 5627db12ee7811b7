"""Scatters and segment reductions with NumPy's `ufunc.at` and `ufunc.reduceat`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cupyops._core.dtypes import DType, is_inexact
from cupyops._core.layout import coalesce, never_revisits
from cupyops._core.operations import EXTREMES, Op, identity
from cupyops._core.options import Bounds
from cupyops._core.selection import Selection
from cupyops._host.indexing import Located, resolve


def clamped(values: NDArray[Any], limit: int) -> NDArray[Any]:
    return resolve(values, limit + 1, "clip")[0]


@np.errstate(all="ignore")
def rounded(totals: NDArray[Any], dtype: DType) -> NDArray[Any]:
    return totals.astype(dtype, order="C")


def _lifted(values: NDArray[Any], dtype: DType, wide: DType) -> NDArray[Any]:
    """Values as the kernels take them in: integers cut to the target's dtype, floats kept wide."""
    if values.dtype.kind == "c" and dtype.kind not in "cb":
        values = values.real
    return values.astype(wide if is_inexact(wide) else dtype)


def _contenders(op: Op, values: NDArray[Any], dtype: DType) -> NDArray[Any]:
    """Values cut to an integer dtype, of which none that loses an extreme wraps round to win it."""
    end = identity(op, dtype)
    if is_inexact(values.dtype):
        values = values.real.astype(np.float64)
    loses = values <= end if op == "maximum" else values >= end
    return np.where(loses, end, values.astype(dtype))


@np.errstate(all="ignore")
def scatter(
    op: Op,
    target: NDArray[Any],
    selection: Selection,
    indices: Sequence[NDArray[Any]],
    values: NDArray[Any],
    mode: Bounds,
    wide: DType,
) -> None:
    if not target.size:
        return
    if op in EXTREMES and target.dtype.kind in "iu" and not np.can_cast(values.dtype, target.dtype):
        values = _contenders(op, values, target.dtype)
    # Rows that share memory cannot be summed apart. Steps are bytes here, as NumPy's may be odd.
    apart = never_revisits(coalesce(target.shape, target.strides), 0)
    located = Located.of(target, selection, indices, mode, in_rows=apart)
    key, values = located.kept(_lifted(values, target.dtype, wide), selection.shape)
    if values.dtype == target.dtype:
        getattr(np, op).at(located.array, key, values)
        return
    # Sum wide, over the slots that are reached; by address, as a broadcast target repeats some.
    addresses = sum(each * stride for each, stride in zip(key, located.array.strides, strict=False))
    _, first, slot = np.unique(addresses, return_index=True, return_inverse=True)
    reached = tuple(each[first] for each in key)
    totals = located.array[reached].astype(wide)
    getattr(np, op).at(totals, slot, values)
    located.array[reached] = totals


@np.errstate(all="ignore")
def reduceat(
    op: Op, data: NDArray[Any], starts: NDArray[Any], axis: int, dtype: DType, wide: DType
) -> NDArray[Any]:
    """The totals, not yet rounded to `dtype`."""
    lifted = _lifted(data, dtype, wide)
    totals: NDArray[Any] = getattr(np, op).reduceat(lifted, starts, axis, lifted.dtype)
    return totals


@np.errstate(all="ignore")
def reduce_segments(
    op: Op,
    mean: bool,
    data: NDArray[Any],
    ids: NDArray[Any],
    size: int,
    axis: int,
    dtype: DType,
    wide: DType,
) -> NDArray[Any]:
    """Rows whose id is outside [0, size) are left out."""
    kept = np.flatnonzero((ids >= 0) & (ids < size))
    order = kept[np.argsort(ids[kept], kind="stable")]
    present, starts, counts = np.unique(ids[order], return_index=True, return_counts=True)
    totals = reduceat(op, np.moveaxis(data, axis, 0)[order], starts, 0, dtype, wide)
    if mean:
        totals = totals / counts.reshape(-1, *[1] * (data.ndim - 1)).astype(totals.dtype)
    result = np.full((*data.shape[:axis], size, *data.shape[axis + 1 :]), op == "multiply", dtype)
    np.moveaxis(result, axis, 0)[present] = totals
    return result


@np.errstate(all="ignore")
def segment_softmax(data: NDArray[Any], ids: NDArray[Any], size: int, dtype: DType) -> NDArray[Any]:
    kept = (ids >= 0) & (ids < size)
    wide, ids = data[kept].astype(np.float64), ids[kept]
    terms = np.exp(
        wide - reduce_segments("maximum", False, wide, ids, size, 0, wide.dtype, wide.dtype)[ids]
    )
    result = np.zeros(data.shape, dtype)
    result[kept] = (
        terms / reduce_segments("add", False, terms, ids, size, 0, wide.dtype, wide.dtype)[ids]
    )
    return result
