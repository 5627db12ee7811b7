"""Describes an expression of expression.cuh to a kernel that reads it over some loop nest."""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

from cupyops._core.checks import Check
from cupyops._core.dtypes import C_TYPES, DType
from cupyops._core.layout import PACK_BYTES, Layout, Loop, Shape
from cupyops._core.options import Bounds
from cupyops._planning.common.checks import bounds_argument
from cupyops._planning.common.plan import Argument, Pointer, Shared, Struct, Value, strides

_MANY_ARRAYS = 4  # more than any one ufunc reads


class Access(StrEnum):
    """How a pack lies in an array."""

    ALIGNED = "Access::kAligned"
    BROADCAST = "Access::kBroadcast"
    STRIDED = "Access::kStrided"


def misalignments(layout: Layout, array: int, loops: Sequence[Loop], pack: int) -> list[int]:
    """An array's first element and its steps along some loops, modulo a pack."""
    first = layout.address // layout.dtype.itemsize
    return [each % pack for each in (first, *[loop.steps[array] for loop in loops])]


def leaf(
    pointer: Pointer, ctype: str, access: Access, itype: str, loops: Sequence[Loop], array: int
) -> Struct:
    fields = (pointer, strides(itype, loops, array))
    return Struct(f"Leaf<{ctype}, {access}, {itype}, {len(loops)}>", fields)


def expression(ctype: str, tree: str, leaves: Sequence[Struct]) -> Struct:
    linked = Struct("NoLeaves")
    for each in reversed(leaves):
        linked = Struct(f"Leaves<{each.ctype}, {linked.ctype}>", (each, linked))
    return Struct(f"Expression<{ctype}, {tree}, {linked.ctype}>", (linked,))


class IndexedAxis(NamedTuple):
    """An axis of a table, whose positions are the values of a tree."""

    tree: str
    size: int
    step: int
    bounds: Bounds


def _indexed_axes(axes: Sequence[IndexedAxis]) -> Struct:
    linked = Struct("NoIndexedAxis")
    for tree, size, step, bounds in axes:
        checks = str(isinstance(bounds, Check)).lower()
        fields = (size, step, bounds_argument(bounds), linked)
        linked = Struct(f"IndexedAxis<{tree}, {checks}, {linked.ctype}>", fields)
    return linked


class Source(NamedTuple):
    """A tree and its leaves. In the loops that walk it, leaf i is array i."""

    tree: str  # a C++ type
    dtype: DType  # of its value
    leaves: Sequence[Layout]
    first_operand: int  # that of leaf 0; the others follow
    tables: Mapping[int, Sequence[IndexedAxis]] = {}  # by leaf; its layout has the other axes
    positions: Mapping[int, int] = {}  # the first value of each leaf that is its own offsets

    def steps_over(self, extents: Shape) -> list[Shape]:
        return [each.steps_over(extents) for each in self.leaves]

    def _is_in_memory(self, number: int) -> bool:
        return not self.leaves[number].by_value and number not in self.positions

    @property
    def main(self) -> int:
        """Of the leaves with the most axes that are not broadcast, the first with the last axes."""
        moves = [[bool(step) for step in reversed(each.steps)] for each in self.leaves]
        ranks = [
            (sum(each) if self._is_in_memory(number) else -1, [-i for i, x in enumerate(each) if x])
            for number, each in enumerate(moves)
        ]
        return ranks.index(max(ranks))

    @property
    def widest_pack(self) -> int:
        itemsizes = [each.dtype.itemsize for each in self.leaves if each.shape]
        return PACK_BYTES // max([self.dtype.itemsize, *itemsizes])

    def accesses(
        self, loops: Sequence[Loop], axis: int, pack: int, like: int | None = None
    ) -> list[Access]:
        """Of packs along the loop `axis`. With `like`, they are aligned as that leaf is."""
        others = [loop for i, loop in enumerate(loops) if i != axis]
        wanted = [0] * len(loops)
        if like is not None:
            wanted = misalignments(self.leaves[like], like, others, pack)

        def access(number: int, layout: Layout) -> Access:
            step = loops[axis].steps[number]
            if not self._is_in_memory(number) or (pack > 1 and step == 0):
                return Access.BROADCAST
            is_aligned = (
                pack > 1 and step == 1 and misalignments(layout, number, others, pack) == wanted
            )
            if is_aligned and any(each.step % pack for each in self.tables.get(number, ())):
                return Access.STRIDED
            return Access.ALIGNED if is_aligned else Access.STRIDED

        return [access(*each) for each in enumerate(self.leaves)]

    def loaded_bytes(self, loops: Sequence[Loop], axis: int) -> int:
        """For each element of a pack along the loop `axis`, leaving out what is broadcast."""
        moving = [each for i, each in enumerate(self.leaves) if loops[axis].steps[i]]
        return sum(each.dtype.itemsize for each in moving)

    def argument(
        self, itype: str, loops: Sequence[Loop], accesses: Sequence[Access], first_array: int = 0
    ) -> Struct:
        """With `first_array`, leaf i is the array that many further on in the loops."""
        leaves = self.leaf_arguments(itype, loops, accesses, first_array)
        return expression(C_TYPES[self.dtype], self.tree, leaves)

    def leaf_arguments(
        self, itype: str, loops: Sequence[Loop], accesses: Sequence[Access], first_array: int = 0
    ) -> list[Struct]:
        """Where there are many, those with equal strides share them, and so their offsets."""
        shares = sum(not each.by_value for each in self.leaves) >= _MANY_ARRAYS
        seen: list[Struct] = []

        def once(part: Argument) -> Struct:
            assert isinstance(part, Struct)
            if shares and part not in seen:
                seen.append(Shared(*part))
            return seen[seen.index(part)] if shares else part

        leaves = []
        for i, (layout, access) in enumerate(zip(self.leaves, accesses, strict=True)):
            ctype, operand = C_TYPES[layout.dtype], self.first_operand + i
            if layout.by_value:
                leaves.append(Struct(f"ScalarLeaf<{ctype}>", (Value(operand, ctype),)))
                continue
            array = leaf(Pointer(operand), ctype, access, itype, loops, first_array + i)
            array = array._replace(fields=(array.fields[0], once(array.fields[1])))
            if i in self.positions:
                fields = (self.positions[i], array.fields[1])
                array = Struct(f"PositionLeaf<{itype}, {len(loops)}>", fields)
            if i in self.tables:
                axes = once(_indexed_axes(self.tables[i]))
                array = Struct(f"Gather{array.ctype[:-1]}, {axes.ctype}>", (array, axes))
            leaves.append(array)
        return leaves
