"""Searches of a sorted array on the host."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cupyops._core.dtypes import BFLOAT16, FLOAT32, INT64
from cupyops._core.search import Search, compared_as
from cupyops._host.indexing import resolve


def _comparable(*arrays: NDArray[Any]) -> list[NDArray[Any]]:
    """In one dtype that NumPy's search orders as the kernels do."""
    common = compared_as(*[each.dtype for each in arrays])
    dtype = object if common is None else FLOAT32 if common == BFLOAT16 else common
    with np.errstate(invalid="ignore"):  # from a signalling NaN
        return [each.astype(dtype, copy=False) for each in arrays]


def _decreases(table: NDArray[Any]) -> bool:
    with np.errstate(invalid="ignore"):
        return table.size > 1 and bool(table[0] > table[-1] or table[0] != table[0])


def turning_points(table: NDArray[Any]) -> NDArray[Any]:
    """The values that keep a real table from being sorted either way, with NaN as the greatest."""
    table, _ = _comparable(table, table)
    table = table[::-1] if _decreases(table) else table
    with np.errstate(invalid="ignore"):
        return np.extract(~((table[:-1] <= table[1:]) | (table[1:] != table[1:])), table[1:])


def positions_in(
    table: NDArray[Any],
    queries: NDArray[Any],
    search: Search,
    sorter: NDArray[Any] | None = None,
    is_result: bool = True,
) -> Any:
    if sorter is not None:
        table = table[resolve(sorter, table.size, search.bounds)[0]]
    table, queries = _comparable(table, queries)
    is_reversed = search.may_decrease and _decreases(table)
    less = np.searchsorted(
        table[::-1] if is_reversed else table, queries, "right" if search.right else "left"
    )
    return np.asarray(table.size - less if is_reversed else less, INT64)[()]
