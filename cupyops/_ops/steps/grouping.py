"""Takes in and checks the offsets, lengths or ids that say where segments lie."""

from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from cupyops._core.arguments import non_negative
from cupyops._core.checks import LENGTH, OFFSETS, TOTAL_LENGTH, check_of
from cupyops._core.dtypes import INT64
from cupyops._core.errors import bad_value
from cupyops._core.layout import Shape
from cupyops._core.segments import SegmentKind, Segments
from cupyops._host.checks import require_valid
from cupyops._ops.scatter.scatter_plan import ScatterPlan
from cupyops._ops.steps.checks import inspect, is_on_host, require
from cupyops._ops.steps.indices import extremes, integers
from cupyops._planning.primitives.prefix_sum import plan_offsets
from cupyops._planning.primitives.segmented_path import SegmentBounds
from cupyops._runtime.tracing import Array, Traced, host_path

# The kind, its array, `num_segments`, for a plan its size and its `Keyed` array, and the name of
# the public function.
Given: TypeAlias = tuple[
    SegmentKind | Literal["lengths"], Array, int | None, int | None, Array | None, str
]


def given_segments(function: str, num_segments: int | None = None, **arguments: Any) -> Given:
    named = [(kind, value) for kind, value in arguments.items() if value is not None]
    if len(named) != 1:
        choice = f"exactly one of {', '.join(arguments)}" if len(arguments) > 1 else "offsets"
        raise bad_value(f"give {choice}, not {' and '.join(dict(named)) or None}")
    kind: Any
    ((kind, value),) = named
    size = None if num_segments is None else non_negative(num_segments, "num_segments")
    if kind == "ids" and isinstance(value, ScatterPlan):
        return kind, value._indices, size, value.size, value._keyed, function
    return kind, integers(value, kind), size, None, None, function


def segments_of(given: Given, rows: int, waits: bool) -> Segments:
    """Lengths become offsets. Synchronises if it `waits` for their check, or for the largest id."""
    kind, array = given[:2]
    if array.ndim != 1:
        raise bad_value(f"{kind} must be one-dimensional, not of shape {array.shape}")
    return _sized(given, rows, waits)


def segments_along(given: Given, shape: Shape, axis: int, waits: bool) -> Segments:
    """As `segments_of`, but ids of n dimensions label the n axes of `shape` from `axis` on."""
    kind, array = given[:2]
    if kind != "ids" or array.ndim <= 1:
        return segments_of(given, shape[axis], waits)
    if array.shape != shape[axis : axis + array.ndim]:
        axes = f"axes from axis {axis} on" if axis else "leading axes"
        raise bad_value(
            f"ids has shape {array.shape}, which does not match the {axes} of data, "
            f"whose shape is {shape}"
        )
    return _sized(given, array.size, waits)


def _sized(given: Given, rows: int, waits: bool) -> Segments:
    kind, array, size, implied, keyed, function = given
    if kind == "offsets" and not array.size:
        raise bad_value("offsets needs one more entry than there are segments, but is empty")
    if kind == "ids" and array.size != rows:
        raise bad_value(f"ids has {array.size} entries, but the axis has {rows}")
    if kind != "ids":
        implied = array.size - (kind == "offsets")
    if implied is not None:
        if size is not None and size != implied:
            raise bad_value(f"num_segments is {size}, but {kind} describes {implied}")
        size = implied
    elif size is None:
        size = max(extremes(array)[1] + 1, 0) if rows else 0
    if kind == "lengths":
        return Segments("offsets", _offsets_of(array, function, rows, waits), size, rows)
    if kind == "offsets":
        require(array, check_of(function, kind, OFFSETS), rows, waits)
    return Segments(kind, array, size, rows, keyed)


def bounds_of(segments: Segments) -> SegmentBounds:
    assert segments.kind == "offsets"
    return SegmentBounds(segments.kind, segments.array.layout)


def _offsets_of(lengths: Array, function: str, rows: int, waits: bool) -> Array:
    if lengths.size and (waits or is_on_host(lengths)):
        inspect(lengths, _require_lengths, rows)
        return _running_sums(lengths, rows)
    require(lengths, check_of(function, "lengths", LENGTH), rows)
    offsets = _running_sums(lengths, rows)
    require(offsets[-1:], check_of(function, "lengths", TOTAL_LENGTH), rows)
    return offsets


def _require_lengths(lengths: NDArray[Any], rows: int) -> tuple[()]:
    require_valid(lengths, LENGTH, "lengths", rows)
    return require_valid(lengths.sum(dtype=INT64, keepdims=True), TOTAL_LENGTH, "lengths", rows)


@host_path(lambda lengths, rows: np.cumulative_sum(lengths, dtype=INT64, include_initial=True))
def _running_sums(lengths: Traced, rows: int) -> Traced:
    trace, offsets = lengths.trace, lengths.trace.temporary((lengths.size + 1,), INT64)
    trace.run(plan_offsets(trace.spec, lengths.layout, rows), offsets, lengths)
    return offsets
