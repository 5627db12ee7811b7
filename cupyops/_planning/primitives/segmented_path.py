"""Segments that are given by offsets, and their merge-path partition (segmented_path.cuh)."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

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
from cupyops._planning.primitives.prefix_sum import clamped, scan
from cupyops._planning.primitives.segmented_rows import Columns, RowReduction, RowsTuning

SEGMENT_BOUNDS = 2  # the operand
# Starts are as `reduceat` reads them.
BoundsKind: TypeAlias = Literal["offsets", "starts", "rows"]


@dataclass(frozen=True)
class SegmentTuning:
    """Chosen on an H100 80GB HBM3."""

    registers: int = 40  # of a thread, for totals and loads in flight ...
    other_registers: int = 48  # ... and for all else. Their sum says how many blocks are resident.
    max_items: int = 16  # rows in flight
    min_items: int = 2
    group_rows: int = 16  # of a mean segment, for each lane group of its thread group
    short_batches: int = 4  # a thread group leaves a longer piece to the whole warp
    general_rows: int = 8  # the mean segment that the variants for small problems are sized for
    normalise_items: int = 4


class SegmentBounds(NamedTuple):
    """A vector of integers that says where segments lie, or a matrix whose rows are segments."""

    kind: BoundsKind
    layout: Layout


class Partition(NamedTuple):
    """How the merge path is divided among blocks, for each column tile."""

    struct: Struct
    items: int
    block_ranges: int
    block: int
    resident: int  # blocks on a multiprocessor


class Segments(NamedTuple):
    """Segment bounds as the kernels take them, once `launches` have run."""

    size: int
    offsets: Struct
    starts: Struct
    positions: int  # an estimate
    max_positions: int
    launches: list[Launch]

    @classmethod
    def of(cls, spec: DeviceSpec, scratch: Scratch, bounds: SegmentBounds, rows: int) -> "Segments":
        if bounds.kind == "rows":
            count, length = bounds.layout.shape
            return cls(count, Struct("EvenOffsets", (length,)), Struct("NoStarts"), rows, rows, [])
        (count,), (step,), dtype = bounds.layout.shape, bounds.layout.steps, bounds.layout.dtype
        given = clamped(
            Pointer(SEGMENT_BOUNDS), dtype, step, rows - 1 if bounds.kind == "starts" else rows
        )
        if bounds.kind == "offsets":
            return cls(count - 1, given, Struct("NoStarts"), rows, rows, [])
        max_positions = rows * count  # as segments overlap where their starts do not increase
        lengths = Struct(f"ReduceatLengths<{C_TYPES[dtype]}>", (given, count))
        offsets = scratch.take(INT64.itemsize * (count + 1))
        launches = scan(spec, scratch, lengths, count, offsets)
        summed = clamped(offsets, INT64, 1, min(max_positions, 2**62))
        return cls(count, summed, given, rows, max_positions, launches)

    def partition(self, spec: DeviceSpec, itype: str, columns: Columns) -> Partition:
        """Thread groups and batches are sized for the mean segment. Other lengths are slower."""
        tuning = spec.tuned(SegmentTuning)
        block = block_size(spec, spec.tuned(RowsTuning).threads)
        mean = tuning.general_rows if columns.general else ceil_div(self.positions, self.size)
        groups = spec.warp_size // columns.lanes
        depth = min(groups, power_of_two_above(ceil_div(mean, tuning.group_rows)))
        fits = (tuning.registers - columns.total_bytes // 4) // columns.row_registers
        wanted = max(tuning.min_items, power_of_two_above(ceil_div(mean, depth)))
        items = power_of_two_below(min(tuning.max_items, fits, wanted))
        segment_cost = depth * items  # in rows: a segment's end costs as much as one batch

        registers = (
            tuning.other_registers + columns.total_bytes // 4 + items * columns.row_registers
        )
        resident = min(
            resident_blocks(spec, block), spec.registers_per_multiprocessor // (block * registers)
        )
        path_length = self.positions + segment_cost * self.size
        min_range = block // columns.lanes * items  # one batch for each warp
        max_ranges = resident * spec.multiprocessors // columns.column_tiles
        parameters = (
            itype,
            columns.lanes,
            depth,
            tuning.short_batches * depth * items,
            segment_cost,
        )
        types = ", ".join(map(str, (*parameters, self.offsets.ctype, self.starts.ctype)))
        struct = Struct(f"Segments<{types}>", (self.offsets, self.size, self.starts))
        return Partition(
            struct, items, max(1, min(path_length // min_range, max_ranges)), block, resident
        )


def reduce_segments(
    spec: DeviceSpec,
    scratch: Scratch,
    work: RowReduction,
    partition: Partition,
    file: str = "primitives/segmented_reduce.cu",
) -> list[Launch]:
    shared = partition.block // spec.warp_size * (work.columns.carry_bytes + 2 * PACK_BYTES)
    kernel = Kernel(
        file,
        "reduce_segments",
        (work.reducer, partition.items, shared),
        partition.block,
        partition.resident,
    )
    return work.launches(
        spec, scratch, kernel, partition.struct, partition.block_ranges, shared=shared
    )
