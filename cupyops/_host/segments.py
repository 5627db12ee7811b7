"""Reductions and softmax over segments, with NumPy's `ufunc.reduceat`."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cupyops._core.dtypes import FLOAT64, INT64, DType
from cupyops._core.layout import Shape, dense_bytes
from cupyops._core.operators import Op, accumulator
from cupyops._core.segments import Segments
from cupyops._host.arrays import delivered, empty
from cupyops._host.indexing import resolve
from cupyops._host.scatter import is_exactly, lifted, winning_zero

_quietly = np.errstate(all="ignore")  # special values are results here, as they are in a kernel


def _ids(segments: Segments) -> NDArray[Any]:
    """Each row's segment, or a number outside [0, size) for a row that is in none."""
    kind, array, size, rows, _ = segments
    if kind == "ids":
        return np.where(array < size, array.astype(INT64), -1).ravel()
    return np.searchsorted(array.astype(INT64), np.arange(rows), "right") - 1


class Runs(NamedTuple):
    """The rows of each segment that has any, in their order."""

    rows: NDArray[Any]
    segments: NDArray[Any]
    starts: NDArray[Any]  # in `rows`
    lengths: NDArray[Any]

    @classmethod
    def of(cls, segments: Segments) -> "Runs":
        ids = _ids(segments)
        kept = np.flatnonzero((ids >= 0) & (ids < segments.size))
        rows = kept[np.argsort(ids[kept], kind="stable")]
        return cls(rows, *np.unique(ids[rows], return_index=True, return_counts=True))


def run_totals(
    op: Op, data: NDArray[Any], starts: NDArray[Any], axis: int, dtype: DType
) -> NDArray[Any]:
    """The totals, not yet rounded to `dtype`."""
    values = lifted(data, dtype, accumulator(dtype))
    totals: NDArray[Any] = getattr(np, op).reduceat(values, starts, axis, values.dtype)
    if (zero := winning_zero(op, totals.dtype)) is not None:
        met = np.logical_or.reduceat(is_exactly(values, zero), starts, axis)
        np.copyto(totals, zero, where=met & (totals == 0))
    return totals


@_quietly
def reduce_from_starts(
    data: NDArray[Any],
    starts: NDArray[Any],
    op: Op,
    axis: int,
    shape: Shape,
    dtype: DType,
    out: NDArray[Any] | None,
) -> NDArray[Any]:
    dense_bytes(shape, dtype)
    totals = run_totals(op, data, resolve(starts, data.shape[axis], "clip")[0], axis, dtype)
    return delivered(totals.astype(dtype, order="C"), out)


@_quietly
def reduce(
    data: NDArray[Any], segments: Segments, op: Op, mean: bool, dtype: DType
) -> NDArray[Any]:
    result = empty(data, (segments.size, *data.shape[1:]), dtype)
    result[...] = op == "multiply"
    order, present, starts, counts = Runs.of(segments)
    totals = run_totals(op, data[order], starts, 0, dtype)
    if mean:
        totals = totals / counts.reshape(-1, *[1] * (data.ndim - 1)).astype(totals.dtype)
    result[present] = totals
    return result


@_quietly
def softmax(data: NDArray[Any], segments: Segments, dtype: DType) -> NDArray[Any]:
    ids = _ids(segments)
    kept = (ids >= 0) & (ids < segments.size)
    values, (present, ids) = data[kept].astype(FLOAT64), np.unique(ids[kept], return_inverse=True)
    by_id = Segments("ids", ids, present.size, ids.size)
    terms = np.exp(values - reduce(values, by_id, "maximum", False, FLOAT64)[ids])
    result = np.zeros(data.shape, dtype)
    result[kept] = terms / reduce(terms, by_id, "add", False, FLOAT64)[ids]
    return result
