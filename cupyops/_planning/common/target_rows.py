"""A scatter seen as updates, each of which sends one row of values to one target row."""

from typing import NamedTuple

from cupyops._core.layout import Layout, Loop
from cupyops._core.symbolic import gcd
from cupyops._planning.common.loop_nest import ARRAY, DENSE, LoopNest
from cupyops._planning.common.plan import Pointer


class TargetRows(NamedTuple):
    """Evenly spaced rows of the target, numbered in address order.

    They are numbered by address, not by index, so that updates of one element always meet, even in
    a broadcast target. In a strided target some rows are gaps, which no update reaches.
    """

    updates: LoopNest  # whose array offsets are target row numbers, less `origin`
    origin: int
    size: int
    step: int  # in elements, from one target row to the next
    row: Loop

    @classmethod
    def of(cls, nest: LoopNest) -> "TargetRows":
        if (row := nest.row) is not None:
            target_rows = cls._with_row(nest.outside_row(), row)
            gap = abs(row.steps[ARRAY])
            end_to_end = target_rows.size == 1 or (row.extent - 1) * gap < target_rows.step
            if gap and (
                end_to_end or (target_rows.size - 1) * target_rows.step < gap
            ):  # rows never meet
                return target_rows
        return cls._with_row(nest, Loop(1, (0,) * len(nest.loops[0].steps)))

    @classmethod
    def _with_row(cls, updates: LoopNest, row: Loop) -> "TargetRows":
        step = gcd(*updates.steps(ARRAY)) or 1
        updates = updates.mapped(lambda each: each // step)
        return cls(updates, -updates.min_offset, updates.span + 1, step, row)

    @property
    def cells(self) -> int:
        return self.size * self.row.extent

    def first(self, target: Layout) -> tuple[Pointer, Layout]:
        """Where target row 0 lies, and the target's layout as seen from there."""
        offset = -self.origin * self.step * target.dtype.itemsize
        return Pointer(ARRAY, offset), target.shifted(offset)

    def in_cells(self) -> LoopNest:
        """The whole nest over a dense (size, width) buffer; offsets count from row `origin`."""
        width = self.row.extent
        nest = self.updates.mapped(lambda each: each * width)
        if width == 1:
            return nest
        return nest._replace(loops=[*nest.loops, Loop(width, (1, *self.row.steps[DENSE:]))])
