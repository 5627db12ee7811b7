"""Describes what is sorted, and places the buffers that a sort's passes go between."""

from dataclasses import dataclass
from typing import NamedTuple

from cupyops._core.device import DeviceSpec
from cupyops._core.dtypes import bits_type
from cupyops._planning.common.plan import Pointer, Scratch, Struct, offset_size, offset_type
from cupyops._planning.primitives.ranked_lines import Lines, Results

WORD_BYTES = 4  # of a register


class Room(NamedTuple):
    """Memory that is free during a sort, with `nbytes` for each item."""

    data: Pointer
    nbytes: int


@dataclass(frozen=True)
class Sorting:
    """A Sorting of lines_sort.cuh, with what its planners need to know."""

    argument: Struct
    itype: str
    count: int
    length: int
    item_bytes: int
    key_bits: int  # 0 if only comparisons order the items
    file: str | None = None  # defines the argument's type and includes the sorts, if they do not
    parts: tuple[int, ...] = ()  # the bytes of a wide key and of its position, which lie apart
    is_in_place: bool = False  # the sorted lines overwrite the unsorted
    # For the two buffers. The first is read as the sorted lines are written, so it must be apart
    # from those. The second may be their memory: in place, only if they are dense rows.
    rooms: tuple[Room | None, Room | None] = (None, None)

    @property
    def size(self) -> int:
        return self.count * self.length

    def buffers(self, scratch: Scratch, passes: int) -> list[Struct]:
        """Both `ItemBuffer`s. One that so few passes never reach takes no memory."""
        parts = self.parts or (self.item_bytes,)
        buffers = []
        for number, room in enumerate(self.rooms):
            size = self.size if number < passes - 1 else 0
            first = room.data if room and room.nbytes == parts[0] else scratch.take(size * parts[0])
            pointers = (first, *[scratch.take(size * nbytes) for nbytes in parts[1:]])
            buffers.append(Struct(f"ItemBuffer<{self.argument.ctype}::Item>", pointers))
        return buffers


def line_sorting(
    spec: DeviceSpec, lines: Lines, results: Results, in_results: int | None = None
) -> Sorting:
    """Of the lines, or of so many results of each."""
    itemsize = lines.dtype.itemsize
    position, item_bytes = "void", itemsize
    parts: tuple[int, ...] = ()
    if results.positions:
        is_short = itemsize <= 2 and lines.length <= 2**16
        pair = (
            (2, 2)
            if is_short
            else (max(itemsize, WORD_BYTES), offset_size(offset_type(spec, lines.length)))
        )
        position, item_bytes = bits_type(pair[1]), 2 * max(pair)
        parts = pair if item_bytes > 8 else ()
    read, written = lines.argument(), results.argument(lines)
    is_in_place = in_results is not None
    length = lines.length if in_results is None else in_results
    ctype = f"LineSorting<{read.ctype}, {written.ctype}, {position}, {str(is_in_place).lower()}>"
    argument = Struct(ctype, (read, written, lines.count, length))
    key_bits = 0 if lines.dtype.kind == "c" else 8 * itemsize
    sizes = (lines.count, length, item_bytes, key_bits)
    return Sorting(argument, lines.itype, *sizes, parts=parts, is_in_place=is_in_place)
