"""Scatters with NumPy's `ufunc.at`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cupyops._core.dtypes import FLOAT64, FLOATS, HALVES, DType, is_inexact
from cupyops._core.layout import coalesce, never_revisits
from cupyops._core.operators import EXTREMES, Op, accumulator, identity
from cupyops._core.options import Bounds
from cupyops._core.subscript import Subscript
from cupyops._host.indexing import Located


def serial_accumulator(dtype: DType) -> DType:
    """`ufunc.at` adds terms one by one. Over a long run, float32 loses what even 16 bits show."""
    return FLOAT64 if dtype in HALVES else accumulator(dtype)


def lifted(values: NDArray[Any], dtype: DType, acc_dtype: DType) -> NDArray[Any]:
    """Values as the kernels take them in: integers cut to the target's dtype, floats widened."""
    if values.dtype.kind == "c" and dtype.kind not in "cb":
        values = values.real
    return values.astype(acc_dtype if is_inexact(acc_dtype) else dtype)


def contenders(op: Op, values: NDArray[Any], dtype: DType) -> NDArray[Any]:
    """Values cut to an integer dtype, of which none that loses an extreme wraps round to win it."""
    end = identity(op, dtype)
    if is_inexact(values.dtype):
        values = values.real.astype(np.float64)
    loses = values <= end if op == "maximum" else values >= end
    return np.where(loses, end, values.astype(dtype))


def winning_zero(op: Op, dtype: DType) -> float | None:
    """In the kernels -0.0 is less than 0.0. NumPy's extremes give whichever they meet last."""
    if op not in EXTREMES or dtype not in FLOATS:
        return None
    return 0.0 if op == "maximum" else -0.0


def is_exactly(values: NDArray[Any], zero: float) -> NDArray[Any]:
    return np.asarray((values == 0) & (np.signbit(values) == np.signbit(zero)))


def _at(op: Op, array: NDArray[Any], key: tuple[NDArray[Any], ...], values: NDArray[Any]) -> None:
    if (zero := winning_zero(op, array.dtype)) is None:
        getattr(np, op).at(array, key, values)
        return
    met = is_exactly(array[key], zero) | is_exactly(values, zero)
    getattr(np, op).at(array, key, values)
    update, *within_row = np.nonzero(met & (array[key] == 0))
    array[(*[each[update] for each in key], *within_row)] = zero


@np.errstate(all="ignore")
def scatter(
    op: Op,
    target: NDArray[Any],
    subscript: Subscript,
    indices: Sequence[NDArray[Any]],
    values: NDArray[Any],
    mode: Bounds,
    acc_dtype: DType,
) -> None:
    if not target.size:
        return
    if op in EXTREMES and target.dtype.kind in "iu" and not np.can_cast(values.dtype, target.dtype):
        values = contenders(op, values, target.dtype)
    # Rows that share memory cannot be summed apart. Steps are bytes here, as NumPy's may be odd.
    apart = never_revisits(coalesce(target.shape, target.strides), 0)
    located = Located.of(target, subscript, indices, mode, in_rows=apart)
    key, values = located.kept(lifted(values, target.dtype, acc_dtype), subscript.shape)
    if values.dtype == target.dtype:
        _at(op, located.array, key, values)
        return
    # Sum in `acc_dtype`, over the rows reached; by address, as a broadcast target repeats some.
    addresses = sum(each * stride for each, stride in zip(key, located.array.strides, strict=False))
    _, first, row = np.unique(addresses, return_index=True, return_inverse=True)
    reached = tuple(each[first] for each in key)
    totals = located.array[reached].astype(acc_dtype)
    _at(op, totals, (row,), values)
    located.array[reached] = totals
