"""`gather_scatter`, as a gather and a scatter of a bounded number of rows at a time."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cupyops._core.dtypes import is_inexact
from cupyops._core.operators import EXTREMES, Op
from cupyops._core.options import Bounds
from cupyops._core.subscript import on_axis
from cupyops._host.indexing import gather
from cupyops._host.scatter import contenders, scatter, serial_accumulator

_BATCH_ELEMENTS = 2**20


@np.errstate(all="ignore")
def combine(
    a: NDArray[Any],
    slices: NDArray[Any],
    table: NDArray[Any],
    indices: NDArray[Any],
    weights: NDArray[Any] | None,
    keyed: None,
    op: Op,
    ends: tuple[Bounds, Bounds],
    in_order: bool,
) -> None:
    """Into a copy, so that `a` may overlap the others and a narrow total is rounded once."""
    totals = a.astype(serial_accumulator(a.dtype) if is_inexact(a.dtype) else a.dtype)
    factors = None if weights is None else (weights * np.ones(indices.shape, bool)).ravel()
    slices, indices = slices.ravel(), indices.ravel()
    batch = max(1, _BATCH_ELEMENTS * len(a) // a.size)
    for first in range(0, indices.size, batch):
        to, picks = slices[first : first + batch], indices[first : first + batch]
        subscript = on_axis(table.shape, picks.shape, 0)
        rows = gather(table, subscript, (picks,), ends[1])
        if factors is not None:
            scale = factors[first : first + batch].reshape(-1, *[1] * (a.ndim - 1))
            if op in EXTREMES and a.dtype.kind in "iu" and not np.can_cast(rows.dtype, a.dtype):
                rows = contenders(op, rows, a.dtype)
            rows = rows.astype(totals.dtype) * scale.astype(totals.dtype)
        scatter(op, totals, on_axis(a.shape, to.shape, 0), (to,), rows, ends[0], totals.dtype)
    a[...] = totals
