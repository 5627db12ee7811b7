"""Arrays and reduced axes as lines: the `Lines` of softmax_lines.cuh, and how to cut its packs."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from .._device import DeviceSpec
from .._dtypes import BOOL, C_TYPES
from .._layout import PACK_BYTES, Layout, Loop, Shape, coalesce, dense_steps, reach, trips
from .plan import Pointer, Struct, offset_type, shape, strides

# The arrays that the loops walk. The first three are also the first operands of every plan: the
# input, a second input, and the output of the same shape. The last numbers the lines.
X, Y, OUT, NUMBER = range(4)


class Packing(NamedTuple):
    columns: bool  # packs run across neighbouring lines, not along one
    pack: int  # elements
    peeled: bool = False  # each line has a head and a tail that are not whole packs


@dataclass(frozen=True)
class Lines:
    outer: list[Loop]  # pick a line
    inner: list[Loop]  # run along it
    arrays: dict[int, Layout]  # those of X, Y and OUT that were given

    @classmethod
    def of(cls, extents: Shape, axes: Shape, *layouts: Layout | None) -> "Lines":
        numbers = dense_steps(tuple(1 if axis in axes else n for axis, n in enumerate(extents)))
        steps = [each.steps_over(extents) if each else (0,) * len(extents) for each in layouts]
        steps.append(tuple(0 if axis in axes else n for axis, n in enumerate(numbers)))
        # In the order of the input's memory, with the axes that it is broadcast along outermost.
        order = sorted(range(len(extents)), key=lambda a: (steps[X][a] != 0, -abs(steps[X][a])))

        def loops(reduced: bool) -> list[Loop]:
            chosen = [axis for axis in order if (axis in axes) == reduced]
            return coalesce(*[[each[axis] for axis in chosen] for each in (extents, *steps)])

        return cls(loops(False), loops(True), {i: each for i, each in enumerate(layouts) if each})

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
    def end_to_end(self) -> bool:
        """Whether the lines are rows that fill one run of memory, in the input and the output."""
        (_, across), (length, along) = self.outer[0], self.inner[0]
        return len(self.outer) == len(self.inner) == 1 and all(
            (across[array], along[array]) == (length, 1) for array in (X, self.lead)
        )

    def packing(self, limit: int, peel_from: float = math.inf) -> Packing:
        """The widest packs, up to `limit`. Rows of `peel_from` elements or more may be peeled."""
        across, along = abs(self.outer[-1].steps[X]), abs(self.inner[-1].steps[X])
        columns = self.length == 1 or 0 < across < along
        packed, _ = self._split(columns)
        if packed.steps[self.lead] != 1 or abs(packed.steps[X]) > 1:
            return Packing(columns, 1)
        pack = widest = min(limit, self.widest_pack)
        while packed.extent % pack or any(self._phases(self.lead, columns, pack)):
            pack //= 2
        if pack < widest and not columns and len(self.inner) == 1 and self.length >= peel_from:
            return Packing(columns, widest, peeled=True)
        return Packing(columns, pack)

    def _split(self, columns: bool) -> tuple[Loop, list[Loop]]:
        """The loop that packs run along, and the others."""
        *others, packed = (self.inner + self.outer) if columns else (self.outer + self.inner)
        return packed, others

    def _phases(self, array: int, columns: bool, pack: int) -> list[int]:
        """What decides how far from a pack boundary each run of an array starts."""
        layout = self.arrays[array]
        steps = [loop.steps[array] for loop in self._split(columns)[1]]
        return [n % pack for n in (layout.address // layout.dtype.itemsize, *steps)]

    def _access(self, array: int, packing: Packing) -> str:
        columns, pack, _ = packing
        if self._split(columns)[0].steps[array] != 1:
            return "kStrided"
        in_step = self._phases(array, columns, pack) == self._phases(self.lead, columns, pack)
        return "kAligned" if in_step else "kAdjacent"

    def offset_type(self, spec: DeviceSpec) -> str:
        reaches = [reach(self.outer + self.inner, array) for array in self.arrays]
        return offset_type(spec, self.count * max(self.length, 1), *reaches)

    def argument(self, itype: str, packing: Packing) -> Struct:
        nests = f"{itype}, {len(self.outer)}, {len(self.inner)}"

        def operand(array: int) -> Struct:
            if array not in self.arrays:
                return Struct("Absent")
            dtype = self.arrays[array].dtype
            element = "u8" if dtype == BOOL else C_TYPES[dtype]
            kind = f"{element}, {self._access(array, packing)}, {str(packing.columns).lower()}"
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
