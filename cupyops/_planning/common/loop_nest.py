"""A `Subscript` laid over real arrays: strided loops, and the `Locator` that walks them."""

from collections.abc import Callable, Sequence
from enum import StrEnum
from itertools import takewhile
from typing import NamedTuple

from cupyops._core.device import DeviceSpec
from cupyops._core.layout import PACK_BYTES, Layout, Loop, coalesce, reach, trips, widest_pack
from cupyops._core.options import Bounds
from cupyops._core.subscript import Subscript
from cupyops._core.symbolic import largest
from cupyops._planning.common.checks import bounds_argument
from cupyops._planning.common.plan import (
    Struct,
    offset_calculator,
    offset_type,
    shape,
    source,
    strides,
)
from cupyops._planning.common.small import is_small

# The arrays of a nest, which are also the operands of every indexed plan: the one being indexed,
# the dense result or values, then the index arrays.
ARRAY, DENSE, INDICES = 0, 1, 2

_GENERAL_RANK = 2  # a loop over indices, and one along a row
_WORD_BYTES = 4


class Reuse(StrEnum):
    """The cache hints of pack.cuh."""

    KEEP = "kKeep"
    ONCE = "kOnce"


class LoopNest(NamedTuple):
    loops: list[Loop]
    axes: list[list[Loop]]  # for each index array, the part of the array that it indexes
    indices: Sequence[Layout]
    general: bool = False  # the problem is small, so it takes the kernels' general variants

    @classmethod
    def of(
        cls,
        spec: DeviceSpec,
        subscript: Subscript,
        array: Layout,
        dense: Layout,
        indices: Sequence[Layout],
    ) -> "LoopNest":
        steps, result = array.steps, subscript.shape
        pairs = zip(subscript.lookups, indices, strict=True)
        loops = coalesce(
            result,
            [0 if axis is None else steps[axis] for axis in subscript.axes],
            dense.steps_over(result),
            *[
                index.steps_over(result[: lookup.end]) + (0,) * (len(result) - lookup.end)
                for lookup, index in pairs
            ],
        )
        axes = [coalesce(array.shape[i:j], steps[i:j]) for i, j, _, _ in subscript.lookups]
        indexed = [loop for loop in loops if any(loop.steps[INDICES:])]
        rows = trips(indexed) if indices or not result else result[0]
        return cls(loops, axes, indices, is_small(spec, rows, trips(loops) // max(rows, 1)))

    @property
    def positions(self) -> int:
        return trips(self.loops)

    @property
    def row(self) -> Loop | None:
        """The innermost loop, if no index changes along it."""
        last = self.loops[-1]
        return None if any(last.steps[INDICES:]) or last.extent == 1 else last

    @property
    def is_scattered(self) -> bool:
        """Whether the indices alone say where in the array a row lies."""
        return not any(loop.steps[ARRAY] for loop in self.loops[: -1 if self.row else None])

    @property
    def slices(self) -> int:
        """The disjoint parts of the array that the outer loops visit in turn, as in `a[:, i]`."""
        return trips(list(takewhile(lambda loop: loop.steps[ARRAY], self.loops)))

    def outside_row(self) -> "LoopNest":
        return self._replace(loops=self.loops[:-1] or [Loop(1, (0,) * len(self.loops[0].steps))])

    def steps(self, array: int) -> list[int]:
        """Every step that one array takes in the loops or, for ARRAY, through an index."""
        steps = [loop.steps[array] for loop in self.loops]
        if array == ARRAY:
            steps += [loop.steps[0] for axis in self.axes for loop in axis]
        return steps

    def mapped(
        self, array: Callable[[int], int], dense: Callable[[int], int] = lambda step: step
    ) -> "LoopNest":
        """With every step of the array and of the dense side put through a function."""
        loops = [
            Loop(extent, (array(steps[ARRAY]), dense(steps[DENSE]), *steps[INDICES:]))
            for extent, steps in self.loops
        ]
        axes = [[Loop(n, (array(steps[0]),)) for n, steps in axis] for axis in self.axes]
        return self._replace(loops=loops, axes=axes)

    def rescaled(self, unit: int) -> "LoopNest":
        """With both sides counted in runs of `unit` elements, which divides every step."""
        return self if unit == 1 else self.mapped(lambda s: s // unit, lambda s: s // unit)

    def widest_pack(self, array: Layout, dense: Layout) -> int:
        """The most neighbours in a row that both sides can move in one access.

        The general variants move a full pack, a 32-bit word or one element.
        """
        row = self.row
        if row is None or row.steps[ARRAY] != 1 or row.steps[DENSE] not in (0, 1):
            return 1
        outer = self.outside_row()
        pack = widest_pack(array, row.extent, *outer.steps(ARRAY))
        itemsize = array.dtype.itemsize
        if row.steps[DENSE]:
            pack = widest_pack(dense, pack, *outer.steps(DENSE))
            itemsize = max(itemsize, dense.dtype.itemsize)
        if self.general and pack * itemsize < PACK_BYTES:
            return max(1, _WORD_BYTES // itemsize) if pack * itemsize >= _WORD_BYTES else 1
        return pack

    @property
    def broadcasts(self) -> bool:
        """Whether one element of the dense side serves a whole row."""
        return self.row is not None and self.row.steps[DENSE] == 0

    def packed(self, pack: int) -> "LoopNest":
        """With the innermost loop taking `pack` elements at a time."""
        if pack == 1:
            return self
        *outer, (extent, steps) = self.loops
        inner = Loop(extent // pack, tuple(step * pack for step in steps))
        return self._replace(loops=outer if outer and extent == pack else [*outer, inner])

    @property
    def indexed_span(self) -> int:
        """The part of `span` that the indices account for."""
        return sum(reach(axis, 0) for axis in self.axes)

    @property
    def span(self) -> int:
        """A bound on the distance between any two of the array's offsets."""
        return reach(self.loops, ARRAY) + self.indexed_span

    @property
    def min_offset(self) -> int:
        """The minimum of the array's offsets: below zero if any step is."""
        loops = [*self.loops, *[loop for axis in self.axes for loop in axis]]
        return sum(min(0, (loop.extent - 1) * loop.steps[ARRAY]) for loop in loops)

    def magnitude(self) -> int:
        """A bound on every count and offset that walking the nest forms."""
        return largest(
            self.positions,
            self.span,
            *[trips(axis) for axis in self.axes],
            *[reach(self.loops, array) for array in range(DENSE, INDICES + len(self.axes))],
        )

    def offset_type(self, spec: DeviceSpec) -> str:
        return offset_type(spec, self.magnitude())

    def locator(
        self, itype: str, mode: Bounds, streams: bool = False, operand: int = INDICES
    ) -> Struct:
        """`streams` loads indices and values as evict-first, to keep the array in the cache.

        The index arrays are the operands from `operand` on.
        """
        loops = self.loops
        if self.general and self.axes:  # or an extent of 1 would drop a loop: another variant
            loops = [Loop(1, (0,) * len(loops[0].steps))] * (_GENERAL_RANK - len(loops)) + loops
        lookups = Struct("NoLookup")
        for i, (axis, index) in enumerate(zip(self.axes, self.indices, strict=True)):
            reader = source(operand + i, index)
            steps = strides(itype, loops, INDICES + i)
            offsets = offset_calculator(itype, axis)
            lookups = Struct(
                f"Lookup<{reader.ctype}, {steps.ctype}, {offsets.ctype}, {lookups.ctype}>",
                (reader, steps, trips(axis), offsets, bounds_argument(mode), lookups),
            )
        rereads = any(0 in loop.steps[INDICES:] for loop in loops)
        once = streams and bool(self.axes) and not rereads and not self.general
        reuse = Reuse.ONCE if once else Reuse.KEEP
        return Struct(
            f"Locator<{itype}, {len(loops)}, {reuse}, {lookups.ctype}>",
            (
                self.positions,
                shape(itype, loops),
                strides(itype, loops, ARRAY),
                strides(itype, loops, DENSE),
                lookups,
            ),
        )
