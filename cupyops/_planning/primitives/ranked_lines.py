"""Describes the lines of an array, and their results, as the types of ranked_lines.cuh."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from cupyops._core.device import DeviceSpec
from cupyops._core.dtypes import BOOL, C_TYPES, UINT8, DType
from cupyops._core.layout import (
    PACK_BYTES,
    Layout,
    Loop,
    Shape,
    is_dense,
    reach,
    trips,
    widest_pack,
)
from cupyops._planning.common.plan import (
    Pointer,
    Struct,
    offset_calculator,
    offset_size,
    offset_type,
)
from cupyops._planning.common.small import is_small
from cupyops._planning.primitives.lines import split_into_lines

INPUT, RESULT = range(2)  # the steps of an outer loop


class Chosen(NamedTuple):
    """The groups of each line that a selection is confined to."""

    groups: Pointer
    per_line: int
    bits: int  # a group has 2**bits positions


@dataclass(frozen=True)
class Lines:
    data: Pointer
    dtype: DType
    itype: str
    outer: list[Loop]  # from line to line
    inner: list[Loop]  # along a line
    descending: bool = False
    is_aligned: bool = False  # each starts at the boundary of a pack
    chosen: Chosen | None = None
    address: int = 0  # as in a `Layout`

    @property
    def layout(self) -> Layout:
        """With an axis for each loop."""
        loops = self.outer + self.inner
        strides = tuple([loop.steps[INPUT] * self.dtype.itemsize for loop in loops])
        return Layout(tuple([loop.extent for loop in loops]), strides, self.dtype, self.address)

    @property
    def count(self) -> int:
        return trips(self.outer)

    @property
    def length(self) -> int:
        return trips(self.inner)

    @property
    def slots(self) -> int:
        """The elements that a selection reads of each line."""
        return self.chosen.per_line * (1 << self.chosen.bits) if self.chosen else self.length

    @property
    def are_columns(self) -> bool:
        """Whether neighbouring lines are closer in memory than neighbouring elements."""
        return 0 < abs(self.outer[-1].steps[INPUT]) < abs(self.inner[-1].steps[INPUT])

    @property
    def neighbours(self) -> int:
        """How many consecutive lines interleave in memory: 1 for rows."""
        return self.outer[-1].extent if self.are_columns else 1

    @property
    def ctype(self) -> str:
        return C_TYPES[self.dtype]

    def argument(self) -> Struct:
        itype = self.itype
        name = f"ranked::Lines<{self.ctype}, {itype}, {len(self.outer)}, {len(self.inner)}>"
        offsets = [offset_calculator(itype, loops, INPUT) for loops in (self.outer, self.inner)]
        whole = Struct(name, (self.data, *offsets, self.count, self.length, int(self.descending)))
        if self.chosen is None:
            return whole
        groups, k, bits = self.chosen
        return Struct(f"selection::ChosenGroups<{name}>", (whole, groups, self.count, k, bits))

    def stored(self, data: Pointer, dtype: DType, step: int, length: int, along: int) -> "Lines":
        """As many ascending lines in scratch, `step` apart, with elements `along` apart."""
        outer, inner = [Loop(self.count, (step, 0))], [Loop(length, (along,))]
        return Lines(data, dtype, self.itype, outer, inner)


@dataclass(frozen=True)
class Results:
    values: Pointer | None
    positions: Pointer | None
    outer: list[Loop]
    step: int  # along a line
    index: str = "i64"

    @classmethod
    def dense(
        cls, lines: Lines, length: int, values: Pointer | None, positions: Pointer | None = None
    ) -> "Results":
        """In scratch, where positions have the type of offsets."""
        outer = [Loop(lines.count, (0, length))]
        return cls(values, positions, outer, 1, lines.itype)

    @property
    def index_bytes(self) -> int:
        return offset_size(self.index)

    @property
    def neighbours(self) -> int:
        """As of `Lines`."""
        last = self.outer[-1]
        return last.extent if 0 < abs(last.steps[RESULT]) < abs(self.step) else 1

    def are_dense_rows(self, length: int) -> bool:
        """Whether lines of this length follow each other in memory, in order and without gaps."""
        extents, steps = zip(
            *[(loop.extent, loop.steps[RESULT]) for loop in self.outer], strict=True
        )
        return is_dense((*extents, length), (*steps, self.step))

    def starting_at(self, first: int, itemsize: int) -> "Results":
        def moved(pointer: Pointer | None, nbytes: int) -> Pointer | None:
            return pointer and Pointer(pointer.operand, first * self.step * nbytes)

        return replace(
            self, values=moved(self.values, itemsize), positions=moved(self.positions, 8)
        )

    def argument(self, lines: Lines) -> Struct:
        value, index = (
            lines.ctype if self.values else "void",
            self.index if self.positions else "void",
        )
        types = f"{value}, {index}, {lines.itype}"
        first = Struct(f"ranked::ResultLine<{types}>", (self.values, self.positions, self.step))
        starts = offset_calculator(lines.itype, self.outer, RESULT)
        return Struct(f"ranked::Results<{types}, {len(self.outer)}>", (first, starts))


def lines_of(
    spec: DeviceSpec, a: Layout, axes: Shape, kept_steps: Shape, span: int, in_order: bool = True
) -> Lines:
    """The lines over `axes` of operand 0.

    The result has `kept_steps` along the other axes, and no offset beyond `span`. Positions count
    in C order if `in_order`, and else in that of memory.
    """
    kept = iter(kept_steps)
    result_steps = tuple(0 if axis in axes else next(kept) for axis in range(len(a.shape)))
    outer, inner = split_into_lines(a.shape, axes, a.steps, result_steps, in_order=in_order)
    # A sort counts in padded lines, which are up to twice as long.
    itype = offset_type(spec, a.size, 2 * trips(inner), reach(outer + inner, INPUT), span)
    pack = widest_pack(a, *[loop.steps[INPUT] for loop in outer])
    dtype = UINT8 if a.dtype == BOOL else a.dtype
    is_aligned = (
        not is_small(spec, trips(outer), trips(inner)) and pack * dtype.itemsize == PACK_BYTES
    )
    return Lines(Pointer(0), dtype, itype, outer, inner, is_aligned=is_aligned, address=a.address)
