"""Reductions and softmax over segments of an axis."""

from typing import Any, Literal, TypeAlias

import numpy as np

from cupyops._core.arguments import axis_index, integer, one_of
from cupyops._core.dtypes import BOOL, FLOAT16, FLOAT32, FLOAT64, HALVES, INT64, DType, is_inexact
from cupyops._core.errors import bad_type
from cupyops._core.operations import EXTREMES, Op, identity
from cupyops._core.options import Mode, current
from cupyops._core.segments import Segments
from cupyops._core.selection import on_axis
from cupyops._host import segments as host
from cupyops._ops.copying import filled
from cupyops._ops.grouping import Given, given_segments, segments_of
from cupyops._ops.scatter import scatter_selected
from cupyops._ops.scatter_plan import ScatterPlan, key_type, sorted_indices
from cupyops._planning.common.sort import KeyType
from cupyops._planning.scatter.methods import Request
from cupyops._planning.segments.merge_path import SegmentBounds
from cupyops._planning.segments.plans import plan_finish, plan_segment_softmax, plan_segments
from cupyops._runtime.dispatch import operation
from cupyops._runtime.intake import main_array
from cupyops._runtime.tracing import Array, Traced, host_path

Reduce: TypeAlias = Literal["sum", "mean", "max", "min", "prod"]

_OPS: dict[str, Op] = {
    "sum": "add",
    "mean": "add",
    "max": "maximum",
    "min": "minimum",
    "prod": "multiply",
}


def _reduction(reduce: Reduce, dtype: DType) -> tuple[Op, bool, DType]:
    """The operation, whether to divide by the count, and the result's dtype."""
    mean = reduce == "mean"
    return _OPS[reduce], mean, FLOAT64 if mean and not is_inexact(dtype) else dtype


def _bounds(segments: Segments) -> SegmentBounds:
    assert segments.kind != "ids"
    return SegmentBounds(segments.kind, segments.array.layout)


def segment_reduce(
    data: Any,
    *,
    offsets: Any = None,
    lengths: Any = None,
    ids: Any = None,
    num_segments: int | None = None,
    reduce: Reduce = "sum",
    axis: int = 0,
) -> Array:
    """Reduce each segment of `data` along `axis`. An empty segment gives 0, or 1 for "prod".

    Give one of `offsets` (one more entry than there are segments), `lengths`, or `ids` (one for
    each row, in any order, or a `plan_scatter` plan). Ids outside `[0, num_segments)` are dropped;
    without `num_segments` the call synchronises to find the largest.

    >>> segment_reduce([1, 2, 3, 4], lengths=[3, 0, 1], reduce="max")
    array([3, 0, 4])
    """
    data, axis = main_array(data, "data"), integer(axis, "axis")
    reduce, (mode, deterministic) = one_of(reduce, tuple(_OPS), "reduce"), current()
    given = given_segments(num_segments, offsets=offsets, lengths=lengths, ids=ids)
    deterministic = deterministic or isinstance(ids, ScatterPlan)
    return _segment_reduce(data, given, reduce, axis, mode, deterministic)


@operation
def _segment_reduce(
    data: Array, segments: Given, reduce: Reduce, axis: int, mode: Mode, deterministic: bool
) -> Array:
    axis = axis_index(axis, data.ndim)
    checked = segments_of(segments, data.shape[axis], mode == "raise")
    return _reduce(data, checked, *_reduction(reduce, data.dtype), axis, deterministic)


@host_path(host.reduce)
def _reduce(
    data: Traced,
    segments: Segments,
    op: Op,
    mean: bool,
    dtype: DType,
    axis: int,
    deterministic: bool,
) -> Traced:
    trace = data.trace
    result = trace.empty((*data.shape[:axis], segments.size, *data.shape[axis + 1 :]), dtype)
    if segments.kind != "ids":
        layouts = (result.layout, data.layout, _bounds(segments))
        trace.run(plan_segments(trace.spec, op, mean, axis, *layouts), result, data, segments.array)
        return result

    # Scatter into the identity. Means, and the extremes of empty segments, also need counts.
    def scatter(op: Op, target: Traced, values: Traced, axis: int) -> None:
        request = Request(op, "strict", deterministic, FLOAT32 if target.dtype in HALVES else None)
        selection = on_axis(target.shape, segments.array.shape, axis)
        filled(target, identity(op, target.dtype))
        scatter_selected(target, selection, (segments.array,), values, request, segments.keyed)

    totals = trace.temporary(result.shape, FLOAT32) if mean and dtype in HALVES else result
    scatter(op, totals, data, axis)
    if mean or op in EXTREMES:
        counts = trace.temporary((segments.size,), INT64)
        scatter("add", counts, trace.constant(True, BOOL), 0)
        plan = plan_finish(trace.spec, mean, axis, result.layout, totals.dtype)
        trace.run(plan, result, totals, counts)
    return result


def segment_softmax(
    data: Any,
    *,
    offsets: Any = None,
    lengths: Any = None,
    ids: Any = None,
    num_segments: int | None = None,
) -> Array:
    """The softmax over axis 0 within each segment, marked as for `segment_reduce`.

    A row that is in no segment gives 0.

    >>> segment_softmax([0.0, 5.0, 0.0], ids=[1, 0, 1])
    array([0.5, 1. , 0.5])
    """
    data = main_array(data, "data")
    given = given_segments(num_segments, offsets=offsets, lengths=lengths, ids=ids)
    return _segment_softmax(data, given, current().mode)


@operation
def _segment_softmax(data: Array, segments: Given, mode: Mode) -> Array:
    if data.dtype.kind == "c":
        raise bad_type(f"data must be real, not dtype {data.dtype}")
    dtype = data.dtype if is_inexact(data.dtype) else np.result_type(data.dtype, FLOAT16)
    rows = data.shape[axis_index(0, data.ndim)]
    return _normalise(data, segments_of(segments, rows, mode == "raise"), dtype)


@host_path(host.softmax)
def _normalise(data: Traced, segments: Segments, dtype: DType) -> Array:
    trace = data.trace
    result = filled(trace.empty(data.shape, dtype), 0)
    if not data.size or not segments.size:
        return result
    bounds: SegmentBounds | KeyType
    if segments.kind != "ids":
        bounds, where = _bounds(segments), segments.array
    else:
        where = segments.keyed or sorted_indices(segments.array, segments.size, is_result=False)[1]
        bounds = key_type(where)
    plan = plan_segment_softmax(trace.spec, segments.size, result.layout, data.layout, bounds)
    trace.run(plan, result, data, where)
    return result
