"""Statistics of segments, as a step of an operation."""

from collections.abc import Sequence

from cupyops._core.dtypes import BOOL, FLOAT32, HALVES, INT64, is_inexact
from cupyops._core.layout import Layout, Shape
from cupyops._core.operators import EXTREMES, Op, identity
from cupyops._core.segments import Segments
from cupyops._core.statistics import TOTALS, Statistic
from cupyops._core.subscript import on_axis
from cupyops._host import statistics as host
from cupyops._ops.scatter.scatter_plan import key_type
from cupyops._ops.scatter.updates import scatter_selected
from cupyops._ops.steps.copying import copy_into, delivered, filled
from cupyops._ops.steps.grouping import bounds_of
from cupyops._planning.scatter.methods import Request
from cupyops._planning.segments.plans import plan_finish, plan_segments
from cupyops._planning.statistics.plans import is_plain_total, passes, plan_statistics
from cupyops._planning.statistics.problem import Problem
from cupyops._runtime.tracing import Traced, host_path


@host_path(host.reduce_statistics)
def reduce_statistics(
    data: Traced,
    segments: Segments,
    statistics: Sequence[Statistic],
    axis: int = 0,
    skipna: bool = False,
    deterministic: bool = False,
) -> list[Traced]:
    """A result for each statistic. The segments' rows lie along `axis`, or start at it."""
    trace, shape = data.trace, segments.reduced_shape(data.shape, axis)
    results = [
        _destination(each, shape, data, segments.array, *_outs(statistics[:i]))
        for i, each in enumerate(statistics)
    ]
    key = None if segments.keyed is None else key_type(segments.keyed)
    grouping = (segments.kind, segments.array.layout, segments.size, key)
    problem = Problem(trace.spec, data.layout, axis, *grouping, skipna and is_inexact(data.dtype))
    if 0 in shape or not segments.rows:
        for result, statistic in zip(results, statistics, strict=True):
            copy_into(result, empty_value(statistic, data))
    elif is_plain_total(problem, statistics):
        _total(results[0], data, segments, statistics[0], axis, deterministic)
    else:
        for positions in passes(problem, statistics):
            fused = [statistics[i] for i in positions]
            plan = plan_statistics(problem, fused, deterministic)
            outputs = [a for i in positions for a in (results[i], empty_value(statistics[i], data))]
            trace.run(plan, segments.keyed, data, segments.array, *outputs)
    return [delivered(result, each.out) for result, each in zip(results, statistics, strict=True)]


def _outs(statistics: Sequence[Statistic]) -> list[Traced]:
    return [each.out for each in statistics if each.out is not None]


def _destination(statistic: Statistic, shape: Shape, *others: Traced) -> Traced:
    """The kernels write to dense, aligned arrays that overlap none of the `others`."""
    trace, out = others[0].trace, statistic.out
    if out is None:
        return trace.empty(shape, statistic.dtype, statistic.is_result)
    is_dense = out.layout == Layout.dense(shape, out.dtype)
    if is_dense and not any(trace.overlap(out, each) for each in others):
        written: Traced = out
        return written
    return trace.temporary(shape, statistic.dtype)


def empty_value(statistic: Statistic, data: Traced) -> Traced:
    value = statistic.empty
    return value if isinstance(value, Traced) else data.trace.constant(value, statistic.dtype)


def _total(
    result: Traced,
    data: Traced,
    segments: Segments,
    statistic: Statistic,
    axis: int,
    deterministic: bool,
) -> None:
    trace, op, mean = data.trace, TOTALS[statistic.name], statistic.name == "mean"
    if segments.kind != "ids":
        layouts = (result.layout, data.layout, bounds_of(segments))
        trace.run(plan_segments(trace.spec, op, mean, axis, *layouts), result, data, segments.array)
        return

    # Scatter into the identity. Means, and the extremes of empty segments, also need counts.
    def scatter(op: Op, target: Traced, values: Traced, axis: int) -> None:
        request = Request(op, "strict", deterministic, FLOAT32 if target.dtype in HALVES else None)
        subscript = on_axis(target.shape, segments.array.shape, axis)
        filled(target, identity(op, target.dtype))
        scatter_selected(target, subscript, (segments.array,), values, request, segments.keyed)

    totals = trace.temporary(result.shape, FLOAT32) if mean and result.dtype in HALVES else result
    scatter(op, totals, data, axis)
    if mean or op in EXTREMES:
        counts = trace.temporary((segments.size,), INT64)
        scatter("add", counts, trace.constant(True, BOOL), 0)
        plan = plan_finish(trace.spec, mean, axis, result.layout, totals.dtype)
        trace.run(plan, result, totals, counts)
