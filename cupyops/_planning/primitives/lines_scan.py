"""Plans lines_scan.cuh: one pass over the lines of an expression.

| Method | Used when |
|---|---|
| A group of threads goes along each line | Lines are many, or short |
| A block for each chunk, with a look-back | Otherwise. A first launch clears its board |

Packs run along rows or across columns where the result is aligned. Other long rows are peeled, and
the rest, like all small problems, go one element at a time.
"""

from dataclasses import dataclass
from typing import NamedTuple

from cupyops._core.device import DeviceSpec
from cupyops._core.dtypes import C_TYPES, DType
from cupyops._core.layout import PACK_BYTES, Layout, Shape, reach
from cupyops._core.operators import Op, accumulator
from cupyops._core.symbolic import smallest
from cupyops._planning.common.plan import (
    LINE_BYTES,
    NULL,
    SECTOR_BYTES,
    Kernel,
    Launch,
    LaunchPlan,
    Pointer,
    Scratch,
    Struct,
    bits_above,
    ceil_div,
    fast_divmod,
    launch,
    offset_type,
    power_of_two_below,
    power_of_two_block,
)
from cupyops._planning.common.small import is_small
from cupyops._planning.common.transfer import reduction
from cupyops._planning.primitives.expression import Access, Source, leaf, misalignments
from cupyops._planning.primitives.fill import counters, fill_identity
from cupyops._planning.primitives.lines import LineLoops, split_into_lines

RESULT = 0  # the operand; the source's leaves follow
_WORD_BYTES = 8  # of the look-back's board, for each 4 bytes of a total


@dataclass(frozen=True)
class ScanTuning:
    """Chosen on an H100 80GB HBM3."""

    threads: int = 256
    state_bytes: int = 128  # of the running totals that a thread holds at a time ...
    max_items: int = 16  # ... in this many loads at most
    short_state_bytes: int = 32  # the same, if a warp then holds a whole row
    column_bytes: int = LINE_BYTES  # that a tile reads across neighbouring columns
    prefetch_bytes: int = 2**22  # ahead of the chunks that are being scanned, in split lines
    blocks: int = 1  # lines are split if there are fewer tiles for each multiprocessor ...
    least_chunks: int = 4  # ... and a line has this many chunks
    peeled_packs: int = 12  # in a row that is not whole aligned packs, to repay its edges
    peeled_threads: int = 768  # min on a multiprocessor, if such a row is split


def _packs(
    spec: DeviceSpec, source: Source, result: Layout, lines: LineLoops, axis: int, pack: int
) -> tuple[int, bool, list[Access]]:
    """The elements in a pack along the loop `axis`, whether lines are peeled, and the accesses."""
    loops, out, main = lines.outer + lines.inner, len(source.leaves), source.main
    others = [loop for i, loop in enumerate(loops) if i != axis]
    if pack == 1 or loops[axis].steps[out] != 1 or loops[axis].steps[main] != 1:
        return 1, False, [Access.STRIDED] * out
    if loops[axis].extent % pack == 0 and not any(misalignments(result, out, others, pack)):
        return pack, False, source.accesses(loops, axis, pack)

    is_row = axis == len(lines.outer) and len(lines.inner) == 1
    if not is_row or lines.length < pack * spec.tuned(ScanTuning).peeled_packs:
        return 1, False, [Access.STRIDED] * out
    wanted = misalignments(result, out, others, pack)
    if misalignments(source.leaves[main], main, others, pack) != wanted:
        return pack, True, [Access.STRIDED] * out
    return pack, True, source.accesses(loops, axis, pack, like=main)


def plan_line_scan(
    spec: DeviceSpec, file: str, op: Op, source: Source, axes: Shape, result: Layout
) -> LaunchPlan:
    """Scans `source`, which has the dtype of `result`, in C order over `axes`."""
    if not result.size:
        return LaunchPlan()
    out, steps = len(source.leaves), [*source.steps_over(result.shape), result.steps]
    lines = split_into_lines(result.shape, axes, *steps, by=out, in_order=True)
    loops, is_column = lines.outer + lines.inner, lines.are_columns(out)
    widest = source.widest_pack
    if is_column:  # a thread's totals, one for each column, are one pack too
        widest = min(widest, PACK_BYTES // accumulator(result.dtype).itemsize)
    is_general = is_small(spec, result.size)
    axis = len(lines.outer if is_column else loops) - 1
    pack, is_peeled, accesses = _packs(
        spec, source, result, lines, axis, 1 if is_general else widest
    )

    itype = offset_type(spec, result.size, *[reach(loops, i) for i in range(out + 1)])
    access = Access.ALIGNED if pack > 1 else Access.STRIDED
    sides = (
        leaf(Pointer(RESULT), C_TYPES[result.dtype], access, itype, loops, out),
        source.argument(itype, loops, accesses),
    )
    scan = LineScan(file, op, result.dtype, itype, lines, is_general, is_column, pack, is_peeled)
    scratch = Scratch()
    launches = scan.launches(spec, scratch, *sides)
    return LaunchPlan(launches, scratch.nbytes)


class LineScan(NamedTuple):
    file: str  # that includes lines_scan.cuh, and defines the source's types
    op: Op
    dtype: DType  # of the result
    itype: str
    lines: LineLoops
    is_general: bool  # one variant serves every size
    is_column: bool = False
    pack: int = 1
    is_peeled: bool = False

    def _items(self, spec: DeviceSpec, units: int) -> int:
        tuning, unit_bytes = spec.tuned(ScanTuning), self.pack * accumulator(self.dtype).itemsize
        items = power_of_two_below(min(tuning.state_bytes // unit_bytes, tuning.max_items))
        few = power_of_two_below(tuning.short_state_bytes // unit_bytes)
        if self.is_general:  # which then compiles in half the time
            return min(items, few)
        if self.is_column or units > few * spec.warp_size:
            return items
        return few if 2 * units > few else max(few // 2, 1)

    def launches(
        self, spec: DeviceSpec, scratch: Scratch, result: Struct, source: Struct
    ) -> list[Launch]:
        file, op, dtype, itype, lines, is_general, is_column, pack, is_peeled = self
        tuning, acc_dtype = spec.tuned(ScanTuning), accumulator(dtype)
        block = power_of_two_block(spec, tuning.threads)
        columns, units = (pack, lines.length) if is_column else (1, lines.length // pack)
        items = self._items(spec, units)

        block_bits, across_bits, is_striped = bits_above(block), 0, True
        if is_column:
            pack_bytes, width = pack * dtype.itemsize, lines.outer[-1].extent // pack
            wanted = ceil_div(SECTOR_BYTES if is_general else tuning.column_bytes, pack_bytes)
            across = smallest(width, wanted, spec.warp_size // 2)
            across_bits = bits_above(across)
            is_striped = is_general or across * pack_bytes < 2 * SECTOR_BYTES
        lane_bits = smallest(bits_above(ceil_div(units, items)), block_bits - across_bits)
        tiles = ceil_div(lines.count // columns, 1 << block_bits - lane_bits)
        part_units = items << lane_bits
        parts = ceil_div(units, part_units)
        if tiles >= spec.multiprocessors * tuning.blocks or parts < tuning.least_chunks:
            parts, part_units, ahead, board, launches = 1, units, 0, Pointer(NULL, 0), []
        else:
            part_bytes = tiles * block * items * pack * dtype.itemsize
            ahead = smallest(ceil_div(tuning.prefetch_bytes, part_bytes) * part_units, units)
            words = 1 + parts * lines.count * acc_dtype.itemsize // 4
            board = scratch.take(words * _WORD_BYTES)
            launches = [fill_identity(spec, counters(board, "u64"), words)]

        group = Struct("DynamicGroup", (block_bits - lane_bits if is_column else 0, lane_bits))
        parameters = (
            reduction(op, dtype, acc_dtype),
            is_column,
            pack,
            items,
            is_striped,
            is_peeled,
        )
        min_blocks = tuning.peeled_threads // block if is_peeled and parts > 1 else 0
        scan = launch(
            spec,
            Kernel(file, "scan_lines", parameters, block, min_blocks),
            tiles * parts,
            *(result, source, lines.argument(itype, positions=0)),
            Struct(f"LineTiling<{itype}>", (group, fast_divmod(itype, tiles), parts, part_units)),
            Struct(f"LookBack<{C_TYPES[acc_dtype]}>", (board,)),
            ahead,
            shared=block * acc_dtype.itemsize * columns,
        )
        return [*launches, scan]
