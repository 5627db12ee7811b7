"""Splits arrays into lines: the sets of elements that are reduced, scanned or ranked together."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from cupyops._core.layout import Loop, Shape, coalesce, trips
from cupyops._planning.common.plan import Struct, shape, strides


class LineLoops(NamedTuple):
    """Each loop has a step for every array."""

    outer: list[Loop]  # from line to line
    inner: list[Loop]  # along a line

    @property
    def count(self) -> int:  # type: ignore[override]
        return trips(self.outer)

    @property
    def length(self) -> int:
        return trips(self.inner)

    def are_columns(self, array: int = 0) -> bool:
        """Whether neighbouring lines are closer in one array than a line's own elements are."""
        beside, along = (abs(loops[-1].steps[array]) for loops in self)
        return beside > 0 and (along == 0 or beside < along)

    def argument(self, itype: str, positions: int) -> Struct:
        """The `Lines` of lines.cuh. The steps of the array `positions` number a line's elements."""
        shapes = [shape(itype, loops) for loops in self]
        return Struct(
            f"Lines<{itype}, {len(self.outer)}, {len(self.inner)}>",
            (self.count, self.length, *shapes, strides(itype, self.outer + self.inner, positions)),
        )


def in_memory_order(axes: Iterable[int], steps: Shape) -> list[int]:
    """By falling step in one array, except that the axes which it is broadcast along come first."""
    return sorted(axes, key=lambda axis: (steps[axis] != 0, -abs(steps[axis])))


def loops_over(axes: Sequence[int], extents: Shape, steps: Sequence[Shape]) -> list[Loop]:
    """The fewest loops that visit some axes, in the order given."""
    return coalesce(*[[each[axis] for axis in axes] for each in (extents, *steps)])


def split_into_lines(
    extents: Shape, axes: Shape, *steps: Shape, by: int = 0, in_order: bool = False
) -> LineLoops:
    """The lines over `axes` of some arrays, which each have a step for every one of `extents`.

    Loops come in the memory order of the array `by`, but with `in_order` a line goes in C order.
    """
    kept = in_memory_order([axis for axis in range(len(extents)) if axis not in axes], steps[by])
    along = axes if in_order else in_memory_order(axes, steps[by])
    return LineLoops(loops_over(kept, extents, steps), loops_over(along, extents, steps))
