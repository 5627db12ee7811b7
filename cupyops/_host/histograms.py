"""Histograms, with NumPy's `searchsorted` and `add.at`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cupyops._core.dtypes import FLOAT64, DType, is_inexact
from cupyops._core.histograms import EvenBins, compared_as
from cupyops._host.arrays import empty

_quietly = np.errstate(all="ignore")  # special values are results here, as they are in a kernel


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
    edges = [axis.edges() if isinstance(axis, EvenBins) else axis for axis in axes]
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
