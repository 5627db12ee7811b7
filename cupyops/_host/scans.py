"""Scans along an axis, with NumPy's `ufunc.accumulate`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cupyops._core.dtypes import DType, is_inexact
from cupyops._core.operators import ARITHMETIC, Op
from cupyops._host.arrays import delivered


@np.errstate(all="ignore")
def scan(
    a: NDArray[Any],
    op: Op,
    axis: int | None,
    skips_nan: bool,
    dtype: DType,
    out: NDArray[Any] | None,
) -> NDArray[Any]:
    """NumPy adds one by one, so floats take double precision to be as accurate as a tree."""
    values = np.where(a != a, np.asarray(op == "multiply", a.dtype), a) if skips_nan else a
    values = (values if dtype.kind in "cb" else values.real).astype(dtype)
    wide = dtype
    if op in ARITHMETIC and is_inexact(dtype):
        wide = np.dtype(np.complex128 if dtype.kind == "c" else np.float64)
    lines = values.ravel() if axis is None else np.atleast_1d(values)
    totals = getattr(np, op).accumulate(lines.astype(wide, copy=False), axis or 0, wide)
    return delivered(totals.astype(dtype, order="C"), out)
