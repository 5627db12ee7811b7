"""`gather_scatter`: message passing along the edges of a graph."""

from typing import Any, Literal

from cupyops._core.arguments import one_of
from cupyops._core.dtypes import DType, is_inexact
from cupyops._core.errors import bad_type, bad_value
from cupyops._core.layout import never_aliases, require_broadcast
from cupyops._core.operators import Op
from cupyops._core.options import Bounds, Mode, bounds_for, is_deterministic, write_mode
from cupyops._core.statistics import TOTALS
from cupyops._core.subscript import on_axis
from cupyops._host import gather_scatter as host
from cupyops._ops.scatter.scatter_plan import ScatterPlan, key_type
from cupyops._ops.steps.checks import checked_bounds
from cupyops._ops.steps.copying import apart_from, dense_copy, flattened
from cupyops._ops.steps.indices import integers
from cupyops._planning.gather_scatter.edges import Edges
from cupyops._planning.gather_scatter.plans import GatherScatter
from cupyops._runtime.dispatch import operation
from cupyops._runtime.intake import operand, optional_operand, target_array
from cupyops._runtime.tracing import Array, Traced, host_path

_REDUCTIONS = ("sum", "max", "min")


def gather_scatter(
    a: Any,
    slices: Any,
    table: Any,
    indices: Any,
    *,
    weights: Any = None,
    reduce: Literal["sum", "max", "min"] = "sum",
    mode: Mode | None = None,
    deterministic: bool | None = None,
) -> None:
    """`a[slices] += weights * table[indices]` in place, without making the gathered rows.

    `slices` and `indices` are integer arrays of one shape, with an entry for each edge. `slices`
    may be a `plan_scatter` plan. `weights` has a factor for each edge. `mode` applies to both ends:
    under "fill" or "drop", a row outside `table` is zeros, and one outside `a` is not written.

    `reduce` is "sum", "max" or "min"; the values in `a` take part. For `mode` and `deterministic`,
    see `help(cupyops)`.

    >>> import numpy as np
    >>> a = np.zeros((2, 2))
    >>> gather_scatter(a, [1, 1, 0], [[1, 2], [10, 20]], [0, 1, 0], weights=[1, 2, 3])
    >>> a
    array([[ 3.,  6.],
           [21., 42.]])
    """
    a, table, indices = target_array(a, "a"), operand(table, "table"), integers(indices, "indices")
    op, weights = (
        TOTALS[one_of(reduce, _REDUCTIONS, "reduce")],
        optional_operand(weights, "weights"),
    )
    mode = write_mode("drop" if isinstance(mode, str) and mode == "fill" else mode)
    if isinstance(slices, ScatterPlan):
        slices, plan = slices._indices, (slices._size, slices._keyed, slices._outlier)
    else:
        slices, plan = integers(slices, "slices"), None
    _gather_scatter(
        a, slices, table, indices, weights, plan, op, mode, is_deterministic(deterministic)
    )


def _generality(dtype: DType) -> int:
    """Rises from bool through integers and floats to complex numbers."""
    return (dtype.kind != "b") + is_inexact(dtype) + (dtype.kind == "c")


@operation
def _gather_scatter(
    a: Array,
    slices: Array,
    table: Array,
    indices: Array,
    weights: Array,
    plan: tuple[int, Array, Array] | None,
    op: Op,
    mode: Mode,
    deterministic: bool,
) -> None:
    if not a.ndim or not table.ndim or a.shape[1:] != table.shape[1:]:
        raise bad_value(f"a and table must have rows of one shape, not {a.shape} and {table.shape}")
    if slices.shape != indices.shape:
        raise bad_value(f"slices has shape {slices.shape}, but indices has {indices.shape}")
    if plan and plan[0] != a.shape[0]:
        raise bad_value(f"the plan is for an axis of length {plan[0]}, but a has shape {a.shape}")
    for name, each in (("slices", slices), ("indices", indices)):
        if each.dtype.kind == "b":
            raise bad_type(f"{name} must be integers, not dtype bool")
    for name, each in (("table", table), ("weights", weights)):
        if each is not None and _generality(each.dtype) > _generality(a.dtype):
            raise bad_type(f"{name} of dtype {each.dtype} cannot be combined into {a.dtype}")
    if weights is not None:
        if weights.shape == indices.shape + (1,) * (table.ndim - 1):  # as it would multiply rows
            weights = weights[(..., *[0] * (table.ndim - 1))]
        require_broadcast(weights.shape, indices.shape, "weights")
    _, keyed, outlier = plan or (None, None, None)
    ends = (_bounds(a, slices, "slices", mode, outlier), _bounds(table, indices, "indices", mode))
    if a.size and indices.size:
        in_order = (deterministic or plan is not None) and op == "add" and is_inexact(a.dtype)
        keyed = None if mode == "clip" else keyed  # the plan wrapped its indices
        _combine(a, slices, table, indices, weights, keyed, op, ends, in_order)


def _bounds(array: Array, index: Array, name: str, mode: Mode, outlier: Array = None) -> Bounds:
    subscript = on_axis(array.shape, index.shape, 0)
    bounds = bounds_for(mode, "gather_scatter", name)
    return checked_bounds(array, subscript, (index,), bounds, outlier)


@host_path(host.combine)
def _combine(
    a: Traced,
    slices: Traced,
    table: Traced,
    indices: Traced,
    weights: Traced | None,
    keyed: Traced | None,
    op: Op,
    ends: tuple[Bounds, Bounds],
    in_order: bool,
) -> None:
    if not never_aliases(a.layout):
        raise bad_value("a is written in place, but its elements may overlap one another")
    trace, table, shape = a.trace, apart_from(a, table), indices.shape
    if not shape:  # one edge, whose indices may have come by value
        slices, indices = dense_copy(slices), dense_copy(indices)
    slices, indices = (flattened(apart_from(a, each), shape) for each in (slices, indices))
    weights = flattened(apart_from(a, weights), shape) if weights else None
    layouts = (slices.layout, indices.layout, weights.layout if weights else None)
    edges = Edges(*layouts, a.shape[0], table.shape[0], *ends)
    work = GatherScatter.of(trace.spec, op, a.layout, table.layout, edges)
    if not in_order and (plan := work.by_tiles(trace.no_scratch)):
        trace.run(plan, a, table, slices, indices, weights)
    else:
        plan = work.by_sorting(key_type(keyed) if keyed else None)
        trace.run(plan, a, table, keyed or slices, indices, weights)
