"""Statistics of the rows that bags of indices pick from a table, as a step of an operation."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cupyops._core.checks import Check
from cupyops._core.dtypes import DType, is_inexact
from cupyops._core.layout import dense_bytes
from cupyops._core.operators import EXTREMES, Op
from cupyops._core.options import Bounds
from cupyops._core.segments import Segments
from cupyops._core.statistics import TOTALS, Statistic
from cupyops._core.subscript import on_axis
from cupyops._host.indexing import gather
from cupyops._host.statistics import reduce_statistics
from cupyops._ops.steps.checks import require
from cupyops._ops.steps.copying import copy_into, flattened
from cupyops._ops.steps.statistics import empty_value
from cupyops._planning.primitives.segmented_path import SegmentBounds
from cupyops._planning.segments.plans import Bags, plan_segments
from cupyops._planning.statistics.plans import passes, plan_statistics
from cupyops._planning.statistics.problem import Problem
from cupyops._runtime.tracing import Array, Traced, host_path


class Picks(NamedTuple):
    """The rows `table[indices] * weights`, computed in `dtype`, once the indices are checked."""

    indices: Array
    weights: Array | None
    mode: Bounds
    dtype: DType


@np.errstate(all="ignore")
def _reduce_on_host(
    table: Array, picks: Picks, bags: Segments | None, statistics: Sequence[Statistic]
) -> list[Array]:
    indices = picks.indices.ravel()
    if bags is None:
        count, length = picks.indices.shape
        dense_bytes((count, *table.shape[1:]), statistics[0].dtype)
        bags = Segments("offsets", np.arange(count + 1) * length, count, indices.size)
    rows = gather(table, on_axis(table.shape, indices.shape, 0), (indices,), picks.mode)
    if picks.weights is not None:
        weights = picks.weights.astype(picks.dtype).reshape(-1, *[1] * (table.ndim - 1))
        rows = rows.astype(picks.dtype) * weights
    return reduce_statistics(rows, bags, statistics)


@host_path(_reduce_on_host)
def reduce_bags(
    table: Traced, picks: Picks, bags: Segments | None, statistics: Sequence[Statistic]
) -> list[Traced]:
    """A result for each statistic. Without `bags`, each row of the indices is one."""
    trace, shape, offsets = table.trace, picks.indices.shape, bags.array if bags else None
    bounds = (
        SegmentBounds("offsets", offsets.layout)
        if offsets
        else SegmentBounds("rows", picks.indices.layout)
    )
    size = bags.size if bags else shape[0]
    results = [trace.empty((size, *table.shape[1:]), each.dtype) for each in statistics]
    weights = flattened(picks.weights, shape) if picks.weights else None
    indices = flattened(picks.indices, shape)
    layouts = Bags(indices.layout, weights.layout if weights else None, picks.mode)

    def total(out: Traced, op: Op, mean: bool, bounds: SegmentBounds) -> Traced:
        plan = plan_segments(trace.spec, op, mean, 0, out.layout, table.layout, bounds, layouts)
        trace.run(plan, out, table, offsets, indices, weights)
        return out

    if not size and isinstance(picks.mode, Check):  # no kernel will read the indices
        require(picks.indices, picks.mode, table.shape[0])
    if not indices.size or not results[0].size:
        pairs = zip(results, statistics, strict=True)
        return [copy_into(result, empty_value(each, table)) for result, each in pairs]
    if len(statistics) == 1 and _is_plain_total(statistics[0], picks.dtype):
        name = statistics[0].name
        return [total(results[0], TOTALS[name], name == "mean", bounds)]

    grouping = (0, bounds.kind, bounds.layout, size, None, False)
    problem = Problem(trace.spec, table.layout, *grouping, layouts, picks.dtype)
    for positions in passes(problem, statistics):
        fused = [statistics[i] for i in positions]
        outputs = [a for i in positions for a in (results[i], empty_value(statistics[i], table))]
        if fused[0].name == "median":  # whose passes read a copy: the sums of bags of one row
            rows = trace.temporary((indices.size, *table.shape[1:]), picks.dtype)
            total(rows, "add", False, SegmentBounds("rows", indices[:, None].layout))
            plan = plan_statistics(Problem(trace.spec, rows.layout, *grouping), fused, True)
            trace.run(plan, None, rows, offsets, *outputs)
        else:
            plan = plan_statistics(problem, fused, True)
            trace.run(plan, None, table, offsets, *outputs, indices, weights)
    return results


def _is_plain_total(statistic: Statistic, rows: DType) -> bool:
    """Its kernel casts first, and a cast that wraps would change which row is the extreme."""
    keeps_order = is_inexact(statistic.dtype) or np.can_cast(rows, statistic.dtype)
    return statistic.name in TOTALS and (keeps_order or TOTALS[statistic.name] not in EXTREMES)
