"""Which rows of an axis belong together."""

from typing import Any, Literal, NamedTuple, TypeAlias

SegmentKind: TypeAlias = Literal["offsets", "lengths", "ids"]


class Segments(NamedTuple):
    """`size` segments of an axis of `rows`, as the caller described them."""

    kind: SegmentKind
    array: Any  # one-dimensional, of integers
    size: int
    rows: int
    keyed: Any = None  # from a `ScatterPlan` of the ids
