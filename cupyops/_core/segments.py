"""Which rows of an axis belong together."""

from typing import Any, Literal, NamedTuple, TypeAlias

from cupyops._core.layout import Shape

SegmentKind: TypeAlias = Literal["offsets", "ids"]


class Segments(NamedTuple):
    """`size` segments of an axis of `rows`."""

    kind: SegmentKind
    array: Any  # of integers; only ids may have several axes, whose elements are then the rows
    size: int
    rows: int
    keyed: Any = None  # from a `ScatterPlan` of the ids

    def reduced_shape(self, shape: Shape, axis: int) -> Shape:
        """`shape`, with the segments in place of the rows that start at `axis`."""
        return (*shape[:axis], self.size, *shape[axis + self.array.ndim :])
