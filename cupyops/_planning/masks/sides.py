"""Describes an array and a dense side around one selected axis, for tile_locator.cuh."""

from typing import NamedTuple

from cupyops._core.device import DeviceSpec
from cupyops._core.layout import Layout, Loop, coalesce, reach, trips
from cupyops._core.subscript import Subscript
from cupyops._core.symbolic import largest
from cupyops._planning.common.loop_nest import ARRAY, DENSE, LoopNest
from cupyops._planning.common.plan import (
    Pointer,
    Struct,
    ceil_div,
    fast_divmod,
    offset_calculator,
    shape,
    strides,
)
from cupyops._planning.common.small import is_small
from cupyops._planning.common.transfer import Transfer

RANKS = 3  # the operand that says where each tile starts on the dense side


class Sides(NamedTuple):
    """The array and the dense side, as loops before, along and after the mask."""

    outer: list[Loop]
    along: tuple[list[Loop], list[Loop]]  # of the array and of the dense side
    inner: list[Loop]
    general: bool  # as in `LoopNest`

    @classmethod
    def of(
        cls, spec: DeviceSpec, subscript: Subscript, array: Layout, dense: Layout, cyclic: bool
    ) -> "Sides":
        ((start, stop, end, _),) = subscript.lookups
        result, steps = subscript.shape, array.steps
        walked = [0 if axis is None else steps[axis] for axis in subscript.axes]
        if not cyclic:
            paired = dense.steps_over(result)
            along = [Loop(result[end - 1], (paired[end - 1],))]
        else:
            paired = (0,) * len(result)
            along = coalesce((ceil_div(array.size, dense.size), *dense.shape), (0, *dense.steps))
        outer = coalesce(result[: end - 1], walked[: end - 1], paired[: end - 1])
        inner = coalesce(result[end:], walked[end:], paired[end:])
        masked = coalesce(array.shape[start:stop], steps[start:stop])
        general = is_small(spec, trips(masked), trips(outer) * trips(inner))
        return cls(outer, (masked, along), inner, general)

    def as_nest(self) -> LoopNest:
        """Every step of both sides, with the inner loops innermost."""
        array = [Loop(n, (steps[0], 0)) for n, steps in self.along[ARRAY]]
        dense = [Loop(n, (0, steps[0])) for n, steps in self.along[DENSE]]
        return LoopNest([*self.outer, *array, *dense, *self.inner], [], (), self.general)

    def in_packs(self, transfer: Transfer) -> "Sides":
        def rescaled(loops: list[Loop]) -> list[Loop]:
            return [Loop(n, tuple(step // transfer.unit for step in steps)) for n, steps in loops]

        inner = LoopNest(self.inner, [], ()).packed(transfer.pack).loops
        along = (rescaled(self.along[ARRAY]), rescaled(self.along[DENSE]))
        return Sides(rescaled(self.outer), along, rescaled(inner), self.general)

    @property
    def width(self) -> int:
        """What moves for each selected position."""
        return trips(self.outer) * trips(self.inner)

    def magnitude(self) -> int:
        loops = self.as_nest().loops
        return largest(reach(loops, ARRAY), reach(loops, DENSE))

    def masked(self, itype: str, ranked: bool, splits: int) -> Struct:
        parts = (
            _axes(itype, self.outer),
            *[offset_calculator(itype, side) for side in self.along],
            _axes(itype, self.inner, self.general),
        )
        return Struct(
            f"Masked<{itype}, {', '.join(part.ctype for part in parts)}>",
            (*parts, Pointer(RANKS) if ranked else None, splits),
        )


def _axes(itype: str, loops: list[Loop], general: bool = False) -> Struct:
    if trips(loops) == 1 and not general:
        return Struct("NoAxes")
    steps = (strides(itype, loops, ARRAY), strides(itype, loops, DENSE))
    fields = (fast_divmod(itype, trips(loops)), shape(itype, loops), *steps)
    return Struct(f"Axes<{itype}, {len(loops)}>", fields)
