"""Histograms, with NumPy's `searchsorted` and `add.at`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cupyops._core.dtypes import FLOAT64, INT64, DType, is_inexact
from cupyops._core.histograms import EvenBins, compared_as
from cupyops._core.layout import dense_bytes
from cupyops._host.arrays import empty

_quietly = np.errstate(all="ignore")  # special values are results here, as they are in a kernel
_LOW_BITS = 2**27 - 1  # of a double's significand


def _sum_and_error(a: Any, b: Any) -> tuple[Any, Any]:
    """Knuth's error-free sum."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


def _fused(counts: NDArray[Any], step: np.float64, start: float) -> Any:
    """`counts * step + start` with the one rounding of a fused multiply-add."""
    high = (step.view(INT64) & ~_LOW_BITS).view(FLOAT64)  # so that both products are exact
    total, first_error = _sum_and_error(start, counts * high)
    total, second_error = _sum_and_error(total, counts * (step - high))
    return total + (first_error + second_error)


@_quietly
def even_edges(axis: EvenBins) -> NDArray[Any]:
    """As `EvenEdges` in edges.cu computes them."""

    def rounded(x: Any) -> Any:
        return np.asarray(x, FLOAT64).astype(axis.working_dtype).astype(FLOAT64)[()]

    dense_bytes((axis.bins + 1,), FLOAT64)
    (start, stop), counts = axis.ends, np.arange(axis.bins + 1, dtype=FLOAT64)
    low, high = rounded(start), rounded(stop)
    width = rounded(high - low)
    step = rounded(width / rounded(axis.bins))
    if axis.rounds_each_step and 0 < step < np.inf:
        values = rounded(rounded(counts) * step) + low
    else:
        values = _fused(
            counts, np.float64(width if width < np.inf else stop - start) / axis.bins, start
        )
    values[-1] = high
    edges: NDArray[Any] = np.minimum(rounded(values), high).astype(axis.dtype)
    return edges


def _bins(values: NDArray[Any], edges: NDArray[Any]) -> NDArray[Any]:
    """The bin of each value, or -1."""
    dtype = compared_as(values.dtype, edges.dtype)
    values, edges = values.astype(dtype).ravel(), edges.astype(dtype)
    return np.where(values <= edges[-1], np.searchsorted(edges[:-1], values, "right") - 1, -1)


@_quietly
def histogram(
    main: NDArray[Any],
    columns: Sequence[NDArray[Any]],
    axes: Sequence[Any],
    weights: NDArray[Any] | None,
    dtype: DType,
    deterministic: bool,
    is_result: bool,
) -> tuple[NDArray[Any], ...]:
    edges = [even_edges(axis) if isinstance(axis, EvenBins) else axis for axis in axes]
    totals = empty(main, tuple(each.size - 1 for each in edges), dtype)
    totals[...] = 0
    if totals.size:
        bins = np.array([_bins(*pair) for pair in zip(columns, edges, strict=True)])
        kept = (bins >= 0).all(axis=0)
        values = 1 if weights is None else weights.ravel()[kept].astype(dtype)
        np.add.at(totals, tuple(bins[:, kept]), values)
    return totals, *edges


@_quietly
def density(totals: NDArray[Any], edges: Sequence[NDArray[Any]], dtype: DType) -> NDArray[Any]:
    result = totals.astype(dtype)
    total = result.sum()
    for axis, each in enumerate(edges):
        widths = np.diff(each if is_inexact(each.dtype) else each.astype(np.uint64))
        result /= widths.astype(FLOAT64).reshape(-1, *[1] * (len(edges) - axis - 1))
    result /= total
    return result
