"""Segments that are given by offsets, and how their work is dealt out (merge_path.cuh)."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from cupyops._core.device import DeviceSpec
from cupyops._core.dtypes import C_TYPES, INT64
from cupyops._core.layout import PACK_BYTES, Layout
from cupyops._planning.common.plan import (
    Kernel,
    Launch,
    Pointer,
    Scratch,
    Struct,
    block_size,
    ceil_div,
    power_of_two_above,
    power_of_two_below,
    resident_blocks,
)
from cupyops._planning.common.scan import clamped, scan
from cupyops._planning.segments.rows import Columns, Reduction, RowsTuning

MARKS = 2  # the operand


@dataclass(frozen=True)
class SegmentTuning:
    """Chosen on an H100 80GB HBM3."""

    # A thread's registers for totals and loads in flight, for wide rows and for narrow ones ...
    registers: tuple[int, int] = (40, 40)
    other_registers: int = 48  # ... and for all else. Their sum says how many blocks are resident.
    most_items: tuple[int, int] = (16, 8)  # rows in flight
    least_items: int = 2
    group_rows: int = 16  # of a mean segment, for each group of lanes that shares it
    short_batches: int = 4  # a crew leaves a longer piece to the whole warp
    toll: float = 0.5  # what a segment costs, in batches of its crew
    least_batches: int = 1  # for a warp
    normalise_items: int = 4


class SegmentBounds(NamedTuple):
    """A one-dimensional integer array that says where segments lie."""

    kind: Literal["offsets", "lengths", "starts"]  # the last as `reduceat` reads them
    layout: Layout


class Dealt(NamedTuple):
    """Segments as one band of columns takes them."""

    struct: Struct
    items: int
    spans: int
    block: int
    resident: int  # blocks on a multiprocessor


class Segments(NamedTuple):
    """Segment bounds as the kernels take them, once `launches` have run."""

    size: int
    offsets: Struct
    starts: Struct
    positions: int  # an estimate
    most_positions: int
    launches: list[Launch]

    @classmethod
    def of(cls, spec: DeviceSpec, scratch: Scratch, marks: SegmentBounds, rows: int) -> "Segments":
        (count,), (step,), dtype = marks.layout.shape, marks.layout.steps, marks.layout.dtype
        given = clamped(Pointer(MARKS), dtype, step, rows - 1 if marks.kind == "starts" else rows)
        starts, most = Struct("InPlace"), rows
        if marks.kind == "offsets":
            return cls(count - 1, given, starts, rows, most, [])
        if marks.kind == "starts":  # whose segments overlap where they do not increase
            starts, most = given, rows * count
            given = Struct(f"ReduceatLengths<{C_TYPES[dtype]}>", (given, count))
        offsets = scratch.take(INT64.itemsize * (count + 1))
        launches = scan(spec, scratch, given, count, offsets)
        summed = clamped(offsets, INT64, 1, min(most, 2**62))
        return cls(count, summed, starts, rows, most, launches)

    def dealt(self, spec: DeviceSpec, itype: str, columns: Columns) -> Dealt:
        """Crews and batches are sized for the mean segment. Any other length is only slower."""
        tuning, narrow = spec.tuned(SegmentTuning), columns.is_narrow(spec)
        block = block_size(spec, spec.tuned(RowsTuning).threads)
        mean, groups = ceil_div(self.positions, self.size), spec.warp_size // columns.lanes
        depth = min(groups, power_of_two_above(ceil_div(mean, tuning.group_rows)))
        fits = (tuning.registers[narrow] - columns.total_bytes // 4) // columns.row_registers
        wanted = max(tuning.least_items, power_of_two_above(ceil_div(mean, depth)))
        items = power_of_two_below(min(tuning.most_items[narrow], fits, wanted))
        toll = power_of_two_below(int(tuning.toll * depth * items))

        registers = (
            tuning.other_registers + columns.total_bytes // 4 + items * columns.row_registers
        )
        each = min(
            resident_blocks(spec, block), spec.registers_per_multiprocessor // (block * registers)
        )
        line = self.positions + toll * self.size
        least = block // columns.lanes * items * tuning.least_batches
        most = each * spec.multiprocessors // columns.bands
        parameters = (itype, columns.lanes, depth, tuning.short_batches * depth * items, toll)
        types = ", ".join(map(str, (*parameters, self.offsets.ctype, self.starts.ctype)))
        struct = Struct(f"Segments<{types}>", (self.offsets, self.size, self.starts))
        return Dealt(struct, items, max(1, min(line // least, most)), block, each)


def reduce_segments(
    spec: DeviceSpec,
    scratch: Scratch,
    work: Reduction,
    dealt: Dealt,
    file: str = "segments/segments.cu",
) -> list[Launch]:
    kernel = Kernel(
        file, "reduce_segments", (work.reducer, dealt.items), dealt.block, dealt.resident
    )
    shared = dealt.block // spec.warp_size * (work.columns.seam_bytes + 2 * PACK_BYTES)
    return work.in_spans(spec, scratch, kernel, dealt.struct, dealt.spans, shared=shared)
