"""Softmax within segments of rows."""

from typing import Any

import numpy as np

from cupyops._core.arguments import axis_index
from cupyops._core.dtypes import FLOAT16, DType, is_inexact
from cupyops._core.errors import bad_type
from cupyops._core.options import Mode, current
from cupyops._core.segments import Segments
from cupyops._host import segments as host
from cupyops._ops.scatter.scatter_plan import key_type, sorted_indices
from cupyops._ops.steps.copying import filled
from cupyops._ops.steps.grouping import Given, bounds_of, given_segments, segments_of
from cupyops._planning.primitives.segmented_path import SegmentBounds
from cupyops._planning.primitives.sort import KeyType
from cupyops._planning.segments.plans import plan_segment_softmax
from cupyops._runtime.dispatch import operation
from cupyops._runtime.intake import main_array
from cupyops._runtime.tracing import Array, Traced, host_path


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

    `data` holds the logits. `offsets`, `lengths`, `ids` and `num_segments` are as in
    `segment_reduce`.

    >>> segment_softmax([0.0, 5.0, 0.0], ids=[1, 0, 1])
    array([0.5, 1. , 0.5])
    """
    data = main_array(data, "data")
    given = given_segments(
        "segment_softmax", num_segments, offsets=offsets, lengths=lengths, ids=ids
    )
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
        bounds, where = bounds_of(segments), segments.array
    else:
        where = segments.keyed or sorted_indices(segments.array, segments.size, is_result=False)[1]
        bounds = key_type(where)
    plan = plan_segment_softmax(trace.spec, segments.size, result.layout, data.layout, bounds)
    trace.run(plan, result, data, where)
    return result
