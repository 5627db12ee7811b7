"""Takes in and checks the offsets, lengths or ids that say where segments lie."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from cupyops._core.arguments import non_negative
from cupyops._core.dtypes import INT64
from cupyops._core.errors import bad_value
from cupyops._core.layout import Shape
from cupyops._core.segments import SegmentKind, Segments
from cupyops._ops.copying import dense_copy
from cupyops._ops.indices import extremes, integers
from cupyops._ops.scatter_plan import ScatterPlan
from cupyops._planning.segments.merge_path import SegmentBounds
from cupyops._runtime.tracing import Array, Traced, host_path

# The kind, its array, `num_segments`, and for a plan its size and its `Keyed` array.
Given: TypeAlias = tuple[SegmentKind, Array, int | None, int | None, Array | None]


def given_segments(num_segments: int | None = None, **arguments: Any) -> Given:
    named = [(kind, value) for kind, value in arguments.items() if value is not None]
    if len(named) != 1:
        choice = f"exactly one of {', '.join(arguments)}" if len(arguments) > 1 else "offsets"
        raise bad_value(f"give {choice}, not {' and '.join(dict(named)) or None}")
    kind: Any
    ((kind, value),) = named
    size = None if num_segments is None else non_negative(num_segments, "num_segments")
    if kind == "ids" and isinstance(value, ScatterPlan):
        return kind, value._indices, size, value.size, value._keyed
    return kind, integers(value, kind), size, None, None


def segments_of(given: Given, rows: int, checks_values: bool) -> Segments:
    """Synchronises if it `checks_values`, or must find the largest id."""
    kind, array = given[:2]
    if array.ndim != 1:
        raise bad_value(f"{kind} must be one-dimensional, not of shape {array.shape}")
    return _sized(given, rows, checks_values)


def segments_along(given: Given, shape: Shape, axis: int, checks_values: bool) -> Segments:
    """As `segments_of`, but ids of n dimensions label the n axes of `shape` from `axis` on."""
    kind, array = given[:2]
    if kind != "ids" or array.ndim <= 1:
        return segments_of(given, shape[axis], checks_values)
    if array.shape != shape[axis : axis + array.ndim]:
        axes = f"axes from axis {axis} on" if axis else "leading axes"
        raise bad_value(
            f"ids has shape {array.shape}, which does not match the {axes} of data, "
            f"whose shape is {shape}"
        )
    return _sized(given, array.size, checks_values)


def _sized(given: Given, rows: int, checks_values: bool) -> Segments:
    kind, array, size, implied, keyed = given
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
    if checks_values and kind != "ids" and array.size:
        _require_valid(kind, array, rows)
    return Segments(kind, array, size, rows, keyed)


def bounds_of(segments: Segments) -> SegmentBounds:
    assert segments.kind != "ids"
    return SegmentBounds(segments.kind, segments.array.layout)


def _require_valid(kind: SegmentKind, array: Array, rows: int) -> None:
    low, high, first_drop, total = _summarised(array, _statistics)
    if not 0 <= low <= high <= rows:
        raise ValueError(f"{kind} holds {low if low < 0 else high}, which is outside [0, {rows}]")
    if kind == "offsets" and first_drop >= 0:
        raise ValueError(f"offsets must not decrease, but do after entry {first_drop}")
    if kind == "lengths" and total > rows:
        raise ValueError(f"lengths add up to {total}, but the axis has {rows}")


def _statistics(values: NDArray[Any]) -> tuple[int, ...]:
    drops = np.flatnonzero(values[1:] < values[:-1])
    numbers = (values.min(), values.max(), drops[0] if drops.size else -1, values.sum(dtype=INT64))
    return tuple(map(int, numbers))


@host_path(lambda array, summary: summary(array))
def _summarised(array: Traced, summary: Callable[..., tuple[int, ...]]) -> tuple[int, ...]:
    return array.trace.read(dense_copy(array), summary)
