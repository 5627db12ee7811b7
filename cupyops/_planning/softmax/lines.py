"""Describes arrays as lines, the sets of elements that are reduced together. See lines.cuh."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from cupyops._core.device import DeviceSpec
from cupyops._core.dtypes import BOOL, C_TYPES
from cupyops._core.layout import (
    PACK_BYTES,
    Layout,
    Loop,
    Shape,
    dense_steps,
    reach,
    trips,
)
from cupyops._core.symbolic import gcd
from cupyops._planning.common.plan import Pointer, Struct, ceil_div, offset_type, shape, strides
from cupyops._planning.primitives.lines import (
    LineLoops,
    in_memory_order,
    loops_over,
    split_into_lines,
)

# The arrays that the loops walk. The first three are also the first operands of every plan: the
# input, a second input, and the output of the same shape. The last is the line's index.
X, Y, OUT, INDEX = range(4)

# When transposing, the packs of output that are written before the next step along the input.
_TRANSPOSE_PACKS = 4
_MIN_PEELED_COLUMNS = 4  # in a pack: a mask's must have the four bytes of an asynchronous copy


class Access(Enum):
    """How the elements of a pack lie in one array: `Access` in lines.cuh."""

    ALIGNED = "softmax::Access::kAligned"
    UNALIGNED = "softmax::Access::kUnaligned"
    STRIDED = "softmax::Access::kStrided"


class Packing(NamedTuple):
    pack: int  # elements
    peeled: bool = False  # each row has a head and a tail that are not whole packs


def _divisors(itype: str, loops: list[Loop]) -> Struct:
    """A `Shape`. It never divides by its outermost extent, so no magic number is worked out."""
    return shape(itype, [loops[0]._replace(extent=1), *loops[1:]])


def _given(layouts: Sequence[Layout | None]) -> dict[int, Layout]:
    return {i: each for i, each in enumerate(layouts) if each}


def _steps(extents: Shape, axes: Shape, layouts: Sequence[Layout | None]) -> list[Shape]:
    """Along every axis, for X, Y, OUT and INDEX."""
    kept = tuple(1 if axis in axes else max(n, 1) for axis, n in enumerate(extents))
    steps = [each.steps_over(extents) if each else (0,) * len(extents) for each in layouts]
    return [*steps, tuple(0 if axis in axes else n for axis, n in enumerate(dense_steps(kept)))]


def _long_axes(extents: Shape, steps: Shape) -> list[int]:
    """The axes whose extent is not 1, in the memory order of one array."""
    return in_memory_order([axis for axis, n in enumerate(extents) if n != 1], steps)


def _tiled(
    extents: Shape, axes: Shape, steps: list[Shape], order: list[int], read: int, limit: int
) -> LineLoops:
    """Lines for a transpose, in which a warp's accesses are close together in both arrays.

    The output's innermost axis is cut into tiles of at most `limit`, and the input's innermost
    axis, `read`, goes between the loop over those tiles and the loop within one.
    """
    written, within = order[-1], len(extents)
    tile = extents[written] if extents[written] <= limit else gcd(extents[written], limit)
    extents = (*[n // tile if axis == written else n for axis, n in enumerate(extents)], tile)
    steps = [
        (*[n * tile if axis == written else n for axis, n in enumerate(each)], each[written])
        for each in steps
    ]
    order = [*[axis for axis in order if axis != read], read, within]
    axes = (*axes, within) if written in axes else axes
    return LineLoops(
        loops_over([axis for axis in order if axis not in axes], extents, steps),
        loops_over([axis for axis in order if axis in axes], extents, steps),
    )


@dataclass(frozen=True)
class Lines:
    outer: list[Loop]  # select a line
    inner: list[Loop]  # run along it
    arrays: dict[int, Layout]  # those of X, Y and OUT that were given
    columns: bool  # packs run across neighbouring lines, not along one
    transposes: bool = False  # the input and the output are contiguous along different axes
    transposes_lines: bool = False  # exactly one of those two axes is reduced
    is_general: bool = False  # every access is strided, and no alignment is assumed

    @classmethod
    def of(cls, extents: Shape, axes: Shape, *layouts: Layout | None) -> "Lines":
        arrays, steps = _given(layouts), _steps(extents, axes, layouts)
        primary = OUT if OUT in arrays else X
        lines = split_into_lines(extents, axes, *steps, by=primary)
        order = _long_axes(extents, steps[primary])
        columns = lines.length == 1 or (lines.length > 1 and order[-1] not in axes)

        transposes = transposes_lines = False
        if order and OUT in arrays:
            written, read = order[-1], in_memory_order(order, steps[X])[-1]
            transposes = abs(steps[X][written]) > abs(steps[X][read])
            transposes_lines = transposes and (written in axes) != (read in axes)
            if transposes:
                tile = _TRANSPOSE_PACKS * PACK_BYTES // arrays[OUT].dtype.itemsize
                limit = extents[written] if transposes_lines else tile
                lines = _tiled(extents, axes, steps, order, read, limit)
        return cls(*lines, arrays, columns, transposes, transposes_lines)

    @classmethod
    def general(cls, extents: Shape, axes: Shape, *layouts: Layout | None) -> "Lines":
        """For the general kernel: any one axis of a dense array gives the same C++ type."""
        steps, primary = _steps(extents, axes, layouts), OUT if layouts[OUT] else X
        outer, inner = split_into_lines(extents, axes, *steps, by=primary)
        if len(outer) == 1:
            outer.append(Loop(1, (0,) * (INDEX + 1)))
        order = _long_axes(extents, steps[primary])
        columns = bool(order) and order[-1] not in axes
        return cls(outer, inner, _given(layouts), columns, is_general=True)

    @property
    def count(self) -> int:
        return trips(self.outer)

    @property
    def length(self) -> int:
        return trips(self.inner)

    @property
    def primary(self) -> int:
        """The array that packs are aligned to."""
        return OUT if OUT in self.arrays else X

    @property
    def input_bytes(self) -> int:
        """Bytes read for each element, over both inputs."""
        return sum(each.dtype.itemsize for i, each in self.arrays.items() if i != OUT)

    @property
    def max_pack(self) -> int:
        return PACK_BYTES // max(2, *[each.dtype.itemsize for each in self.arrays.values()])

    @property
    def slab_lines(self) -> int:
        """The lines in a slab, or 0 unless the arrays are a gapless sequence of slabs.

        A slab is the smallest contiguous range of whole lines: one row, or adjacent columns.
        """
        *slabs, across = self.outer if self.columns else [*self.outer, Loop(1, (1,) * INDEX)]
        loops = [*slabs, *self.inner, across]
        dense = dense_steps(tuple(loop.extent for loop in loops))
        steps = [tuple(loop.steps[array] for loop in loops) for array in (X, self.primary)]
        # With one loop over slabs, the lines of every slab are laid out alike in all the arrays.
        return across.extent if len(slabs) == 1 and steps == [dense, dense] else 0

    def packs(self, pack: int) -> int:
        """The packs that a group goes through: those of a row, or one for each row of columns."""
        return max(1, self.length if self.columns else self.length // pack)

    def tiles(self, tile_lines: int, packing: Packing) -> int:
        """`PackLines::tiles`: tiles of peeled columns overlap by a pack, and end with the row."""
        if not (self.columns and packing.peeled):
            return ceil_div(self.count, tile_lines)
        return trips(self.outer[:-1]) * ceil_div(self.outer[-1].extent, tile_lines - packing.pack)

    def packing(self, peel_from: float = math.inf) -> Packing:
        """The widest packs. Rows of `peel_from` elements or more may be peeled."""
        packed, _ = self._packed_loop()
        if packed.steps[self.primary] != 1 or (abs(packed.steps[X]) > 1 and not self.transposes):
            return Packing(1)
        pack = widest = self.max_pack
        while packed.extent % pack or any(self._misalignments(self.primary, pack)):
            pack //= 2
        peels = len(self.inner) == 1 and not (self.columns or self.transposes)
        if pack < widest and peels and self.length >= peel_from:
            return Packing(widest, peeled=True)
        return Packing(pack)

    def peeled_columns(self) -> Packing | None:
        """The widest packs across columns, if every array's rows are misaligned alike."""
        pack = self.max_pack
        if not self.columns or len(self.inner) > 1 or pack < _MIN_PEELED_COLUMNS:
            return None
        for array in self.arrays:
            overlaps = abs(self.inner[0].steps[array]) < pack
            if overlaps or self._access(array, pack) is not Access.ALIGNED:
                return None
        return Packing(pack, peeled=True)

    def _packed_loop(self) -> tuple[Loop, list[Loop]]:
        """The loop that packs run along, and the others."""
        *others, packed = (self.inner + self.outer) if self.columns else (self.outer + self.inner)
        return packed, others

    def _misalignments(self, array: int, pack: int) -> list[int]:
        """An array's address and its steps along the unpacked loops, modulo the pack."""
        layout = self.arrays[array]
        steps = [loop.steps[array] for loop in self._packed_loop()[1]]
        return [n % pack for n in (layout.address // layout.dtype.itemsize, *steps)]

    def _access(self, array: int, pack: int) -> Access:
        if self.is_general or self._packed_loop()[0].steps[array] != 1:
            return Access.STRIDED
        aligned = self._misalignments(array, pack) == self._misalignments(self.primary, pack)
        return Access.ALIGNED if aligned else Access.UNALIGNED

    def offset_type(self, spec: DeviceSpec) -> str:
        reaches = [reach(self.outer + self.inner, array) for array in self.arrays]
        return offset_type(spec, self.count * max(self.length, 1), *reaches)

    def argument(self, itype: str, pack: int) -> Struct:
        nests = f"{itype}, {len(self.outer)}, {len(self.inner)}"
        packs_columns = self.columns and not self.is_general

        def operand(array: int) -> Struct:
            if array not in self.arrays:
                return Struct("softmax::NoOperand")
            dtype = self.arrays[array].dtype
            element = "u8" if dtype == BOOL else C_TYPES[dtype]
            kind = f"{element}, {self._access(array, pack).value}, {str(packs_columns).lower()}"
            steps = [strides(itype, loops, array) for loops in (self.outer, self.inner)]
            return Struct(f"softmax::Operand<{kind}, {nests}>", (Pointer(array), *steps))

        operands = [operand(array) for array in (X, Y, OUT)]
        index = Struct(
            f"softmax::LineIndex<{itype}, {len(self.outer)}>",
            (0, strides(itype, self.outer, INDEX)),
        )
        shapes = (_divisors(itype, self.outer), _divisors(itype, self.inner))
        return Struct(
            f"softmax::Lines<{nests}, {', '.join(each.ctype for each in operands)}>",
            (self.count, self.length, *shapes, *operands, index),
        )
