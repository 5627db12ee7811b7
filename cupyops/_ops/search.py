"""`searchsorted` and `digitize`: where values belong in a sorted array."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cupyops._core.arguments import flag, one_of
from cupyops._core.dtypes import BOOL, INT64
from cupyops._core.errors import bad_type, bad_value
from cupyops._core.options import Mode, current
from cupyops._core.search import Search
from cupyops._host import search as host
from cupyops._ops.copying import dense_copy
from cupyops._ops.indices import extremes, integers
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
    a, v = operand(a, "a"), operand(v, "v")
    right = one_of(side, ("left", "right"), "side") == "right"
    main = v if type(a) is np.ndarray else a
    if sorter is None:
        return _searchsorted(main, a, v, right, None, "wrap")
    sorter, mode = integers(sorter, "sorter"), current().mode
    if type(sorter) is np.ndarray and sorter.shape == a.shape:
        _require_in_range(sorter)
        mode = "wrap"
    return _searchsorted(main, a, v, right, sorter, mode)


@operation
def _searchsorted(main: Array, a: Array, v: Array, right: bool, sorter: Array, mode: Mode) -> Array:
    _require_vector(a, "a")
    if sorter is not None:
        if sorter.dtype == BOOL:
            raise bad_type("sorter must be integers, not dtype bool")
        if sorter.shape != a.shape:
            raise bad_value(f"sorter has shape {sorter.shape}, but a has shape {a.shape}")
        if mode == "raise":
            _require_in_range(sorter)
    return positions_in(a, v, Search(right, mode=mode), sorter)


def digitize(x: Any, bins: Any, right: bool = False) -> Array:
    """The number of the bin that each of `x` falls in. The edges `bins` increase or decrease.

    A bin includes its lower edge, or with `right` its upper one. Edges that are not monotonic are
    an error if they are on the host, or under `options(mode="raise")`.

    >>> digitize([0.5, 1.0, 7.0], [0, 1, 2])
    array([1, 2, 3])
    """
    x, bins, right = operand(x, "x"), operand(bins, "bins"), flag(right, "right")
    if type(bins) is not np.ndarray:
        return _digitize(bins, x, bins, right, current().mode == "raise")
    if bins.ndim == 1 and bins.dtype.kind != "c":
        _require_monotonic(bins)
    return _digitize(x, x, bins, right, False)


@operation
def _digitize(main: Array, x: Array, bins: Array, right: bool, reads_bins: bool) -> Array:
    for name, array in (("x", x), ("bins", bins)):
        if array.dtype.kind == "c":
            raise bad_type(f"{name} may not be complex")
    _require_vector(bins, "bins")
    if reads_bins:
        bins.trace.read(dense_copy(bins), _require_monotonic)
    return positions_in(bins, x, Search(not right, may_decrease=True))


def _require_vector(table: Array, name: str) -> None:
    if table.ndim != 1:
        raise bad_value(f"{name} must be one-dimensional, not of shape {table.shape}")


def _require_in_range(sorter: Array) -> None:
    for index in extremes(sorter) if sorter.size else ():
        if not -sorter.size <= index < sorter.size:  # no rejection: CuPy would wrap the index
            raise ValueError(f"sorter holds {index}, out of range for a of size {sorter.size}")


def _require_monotonic(bins: NDArray[Any]) -> tuple[int, ...]:
    if not host.is_monotonic(bins):  # no rejection: CuPy does not look
        raise ValueError("bins must be monotonically increasing or decreasing")
    return ()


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
