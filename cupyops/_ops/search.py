"""`searchsorted` and `digitize`: where values belong in a sorted array."""

from typing import Any

import numpy as np

from cupyops._core.arguments import flag, one_of
from cupyops._core.checks import MONOTONIC, SORTER, check_of
from cupyops._core.dtypes import BOOL, INT64
from cupyops._core.errors import bad_type, bad_value
from cupyops._core.options import Bounds, Mode, current
from cupyops._core.search import Search
from cupyops._host import search as host
from cupyops._ops.steps.checks import is_on_host, require
from cupyops._ops.steps.indices import integers
from cupyops._planning.search.plans import plan_search
from cupyops._runtime.dispatch import operation
from cupyops._runtime.intake import operand
from cupyops._runtime.tracing import Array, Traced, host_path


def searchsorted(a: Any, v: Any, side: str = "left", sorter: Any = None) -> Array:
    """For each of `v`, the position in the sorted array `a` at which inserting it keeps the order.

    That is before the elements that equal it, or after them if `side` is "right". NaN comes last.
    If `a` is not sorted, `sorter` gives the indices that sort it.

    >>> searchsorted([10, 20, 20, 30], [5, 20, 35], side="right")
    array([0, 3, 4])
    """
    return search_in_mode(a, v, side, sorter, current().mode)


def search_in_mode(a: Any, v: Any, side: str, sorter: Any, mode: Mode) -> Array:
    a, v = operand(a, "a"), operand(v, "v")
    right = one_of(side, ("left", "right"), "side") == "right"
    sorter = None if sorter is None else integers(sorter, "sorter")
    return _searchsorted(v if type(a) is np.ndarray else a, a, v, right, sorter, mode)


@operation
def _searchsorted(main: Array, a: Array, v: Array, right: bool, sorter: Array, mode: Mode) -> Array:
    _require_vector(a, "a")
    if sorter is None:
        return positions_in(a, v, Search(right))
    if sorter.dtype == BOOL:
        raise bad_type("sorter must be integers, not dtype bool")
    if sorter.shape != a.shape:
        raise bad_value(f"sorter has shape {sorter.shape}, but a has shape {a.shape}")
    check = check_of("searchsorted", "sorter", SORTER)
    bounds: Bounds = "clip" if mode == "clip" else "wrap"
    if mode == "raise" or is_on_host(sorter):
        require(sorter, check, sorter.size, waits=True)
    elif mode == "check":  # as in NumPy, only the indices that a search reads
        bounds = sorter.trace.armed(check)
    return positions_in(a, v, Search(right, bounds=bounds), sorter)


def digitize(x: Any, bins: Any, right: bool = False) -> Array:
    """The number of the bin that each of `x` falls in. The edges `bins` increase or decrease.

    A bin includes its lower edge, or with `right` its upper one.

    >>> digitize([0.5, 1.0, 7.0], [0, 1, 2])
    array([1, 2, 3])
    """
    return digitize_in_mode(x, bins, right, current().mode)


def digitize_in_mode(x: Any, bins: Any, right: bool, mode: Mode) -> Array:
    x, bins, right = operand(x, "x"), operand(bins, "bins"), flag(right, "right")
    return _digitize(x if type(bins) is np.ndarray else bins, x, bins, right, mode)


@operation
def _digitize(main: Array, x: Array, bins: Array, right: bool, mode: Mode) -> Array:
    for name, array in (("x", x), ("bins", bins)):
        if array.dtype.kind == "c":
            raise bad_type(f"{name} may not be complex")
    _require_vector(bins, "bins")
    if mode != "wrap" or is_on_host(bins):  # CuPy does not look
        require(bins, check_of("digitize", "bins", MONOTONIC), waits=mode == "raise")
    return positions_in(bins, x, Search(not right, may_decrease=True))


def _require_vector(table: Array, name: str) -> None:
    if table.ndim != 1:
        raise bad_value(f"{name} must be one-dimensional, not of shape {table.shape}")


@host_path(host.positions_in)
def positions_in(
    table: Traced,
    queries: Traced,
    search: Search,
    sorter: Traced | None = None,
    is_result: bool = True,
) -> Traced:
    """The int64 position of each query in a sorted vector."""
    trace, order = table.trace, None if sorter is None else sorter.layout
    result = trace.empty(queries.shape, INT64, is_result)
    plan = plan_search(trace.spec, search, table.layout, queries.layout, order, trace.no_scratch)
    trace.run(plan, table, result, queries, sorter)
    return result
