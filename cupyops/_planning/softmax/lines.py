"""Arrays and reduced axes as lines: the `Lines` of lines.cuh, and how to cut its packs."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from cupyops._core.device import DeviceSpec
from cupyops._core.dtypes import BOOL, C_TYPES
from cupyops._core.layout import (
    PACK_BYTES,
    Layout,
    Loop,
    Shape,
    coalesce,
    dense_steps,
    reach,
    trips,
)
from cupyops._planning.common.plan import Pointer, Struct, offset_type, shape, strides

# The arrays that the loops walk. The first three are also the first operands of every plan: the
# input, a second input, and the output of the same shape. The last numbers the lines.
X, Y, OUT, NUMBER = range(4)

_PATCH_PACKS = 4  # of the output, that a transposing nest writes before it moves along the input


class Packing(NamedTuple):
    pack: int  # elements
    peeled: bool = False  # each line has a head and a tail that are not whole packs


def _in_memory_order(loops: list[Loop], array: int) -> list[Loop]:
    """With the loops that the array is broadcast along outermost."""
    return sorted(loops, key=lambda loop: (loop.steps[array] != 0, -abs(loop.steps[array])))


def _cut(loop: Loop, most: int) -> tuple[Loop, Loop]:
    """As two nested loops, the inner of at most `most` trips."""
    trips = loop.extent if loop.extent <= most else math.gcd(loop.extent, most)
    outer = Loop(loop.extent // trips, tuple(step * trips for step in loop.steps))
    return outer, Loop(trips, loop.steps)


def _is_reduced(loop: Loop) -> bool:
    return loop.steps[NUMBER] == 0


@dataclass(frozen=True)
class Lines:
    outer: list[Loop]  # pick a line
    inner: list[Loop]  # run along it
    arrays: dict[int, Layout]  # those of X, Y and OUT that were given
    columns: bool  # packs run across neighbouring lines, not along one
    transposes: bool  # the input and the output are contiguous along different axes ...
    crossed: bool  # ... of which one is reduced and the other is not

    @classmethod
    def of(cls, extents: Shape, axes: Shape, *layouts: Layout | None) -> "Lines":
        arrays = {i: each for i, each in enumerate(layouts) if each}
        kept = tuple(1 if axis in axes else max(n, 1) for axis, n in enumerate(extents))
        steps = [each.steps_over(extents) if each else (0,) * len(extents) for each in layouts]
        steps.append(tuple(0 if axis in axes else n for axis, n in enumerate(dense_steps(kept))))
        loops = [Loop(n, tuple(each)) for n, *each in zip(extents, *steps, strict=True) if n != 1]
        loops = _in_memory_order(loops, OUT if OUT in arrays else X)
        length = trips([loop for loop in loops if _is_reduced(loop)])
        columns = length == 1 or (length > 1 and not _is_reduced(loops[-1]))

        transposes = crossed = False
        if loops and OUT in arrays:
            written, read = loops[-1], _in_memory_order(loops, X)[-1]
            transposes = abs(written.steps[X]) > abs(read.steps[X])
            crossed = transposes and _is_reduced(written) != _is_reduced(read)
            if transposes:  # neighbouring threads must come near each other in both arrays
                patch = _PATCH_PACKS * PACK_BYTES // arrays[OUT].dtype.itemsize
                far, near = _cut(written, written.extent if crossed else patch)
                loops = [*[loop for loop in loops[:-1] if loop is not read], far, read, near]

        def nest(reduced: bool) -> list[Loop]:
            chosen = [loop for loop in loops if _is_reduced(loop) == reduced]
            by_array = [[loop.steps[array] for loop in chosen] for array in range(len(steps))]
            return coalesce([loop.extent for loop in chosen], *by_array)

        return cls(nest(False), nest(True), arrays, columns, transposes, crossed)

    @property
    def count(self) -> int:
        return trips(self.outer)

    @property
    def length(self) -> int:
        return trips(self.inner)

    @property
    def lead(self) -> int:
        """The array whose alignment packs follow."""
        return OUT if OUT in self.arrays else X

    @property
    def input_bytes(self) -> int:
        """For each element."""
        return sum(each.dtype.itemsize for i, each in self.arrays.items() if i != OUT)

    @property
    def widest_pack(self) -> int:
        return PACK_BYTES // max(2, *[each.dtype.itemsize for each in self.arrays.values()])

    @property
    def slab(self) -> int:
        """The fewest lines that fill a run of memory, if such runs lie end to end; or else 0."""
        *slabs, across = self.outer if self.columns else [*self.outer, Loop(1, (1,) * NUMBER)]
        loops = [*slabs, *self.inner, across]
        dense = dense_steps(tuple(loop.extent for loop in loops))
        steps = {tuple(loop.steps[array] for loop in loops) for array in (X, self.lead)}
        # With one loop over slabs, the lines of every slab are laid out alike in all the arrays.
        return across.extent if len(slabs) == 1 and steps == {dense} else 0

    def packing(self, peel_from: float = math.inf) -> Packing:
        """The widest packs. Rows of `peel_from` elements or more may be peeled."""
        packed, _ = self._split()
        if packed.steps[self.lead] != 1 or (abs(packed.steps[X]) > 1 and not self.transposes):
            return Packing(1)
        pack = widest = self.widest_pack
        while packed.extent % pack or any(self._phases(self.lead, pack)):
            pack //= 2
        peels = len(self.inner) == 1 and not (self.columns or self.transposes)
        if pack < widest and peels and self.length >= peel_from:
            return Packing(widest, peeled=True)
        return Packing(pack)

    def _split(self) -> tuple[Loop, list[Loop]]:
        """The loop that packs run along, and the others."""
        *others, packed = (self.inner + self.outer) if self.columns else (self.outer + self.inner)
        return packed, others

    def _phases(self, array: int, pack: int) -> list[int]:
        """What decides how far from a pack boundary each run of an array starts."""
        layout = self.arrays[array]
        steps = [loop.steps[array] for loop in self._split()[1]]
        return [n % pack for n in (layout.address // layout.dtype.itemsize, *steps)]

    def _access(self, array: int, pack: int) -> str:
        if self._split()[0].steps[array] != 1:
            return "kStrided"
        in_step = self._phases(array, pack) == self._phases(self.lead, pack)
        return "kAligned" if in_step else "kAdjacent"

    def offset_type(self, spec: DeviceSpec) -> str:
        reaches = [reach(self.outer + self.inner, array) for array in self.arrays]
        return offset_type(spec, self.count * max(self.length, 1), *reaches)

    def argument(self, itype: str, pack: int) -> Struct:
        nests = f"{itype}, {len(self.outer)}, {len(self.inner)}"

        def operand(array: int) -> Struct:
            if array not in self.arrays:
                return Struct("Absent")
            dtype = self.arrays[array].dtype
            element = "u8" if dtype == BOOL else C_TYPES[dtype]
            kind = f"{element}, {self._access(array, pack)}, {str(self.columns).lower()}"
            steps = [strides(itype, loops, array) for loops in (self.outer, self.inner)]
            return Struct(f"Operand<{kind}, {nests}>", (Pointer(array), *steps))

        operands = [operand(array) for array in (X, Y, OUT)]
        numbering = Struct(
            f"Numbering<{itype}, {len(self.outer)}>", (0, strides(itype, self.outer, NUMBER))
        )
        shapes = (shape(itype, self.outer), shape(itype, self.inner))
        return Struct(
            f"Lines<{nests}, {', '.join(each.ctype for each in operands)}>",
            (self.count, self.length, *shapes, *operands, numbering),
        )
