"""What reductions of rows share (rows.cuh, fixup.cu): columns, outputs, and the seams of spans."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from cupyops._core.device import DeviceSpec
from cupyops._core.dtypes import DType
from cupyops._core.layout import PACK_BYTES, Layout, Loop, reach, trips
from cupyops._planning.common.loop_nest import ARRAY, DENSE, LoopNest
from cupyops._planning.common.plan import (
    Kernel,
    Launch,
    Pointer,
    Scratch,
    Struct,
    block_size,
    ceil_div,
    launch,
    offset_calculator,
    power_of_two_above,
    round_up,
    shape,
    shared_budget,
    strides,
)

OUT, IN = ARRAY, DENSE  # the two arrays that the loops over columns walk
KEY_BYTES = 8  # the widest offset type


@dataclass(frozen=True)
class RowsTuning:
    """Chosen on an H100 80GB HBM3."""

    threads: int = 128
    lanes: int = 32  # the most across one row
    least_band_bytes: int = 128  # narrower bands waste memory bandwidth
    idle_lanes: float = 1.4  # the factor in lanes that a wider band may cost
    sector_bytes: int = 32
    total_bytes: int = 32  # of accumulators in a lane
    repeat: int = 8  # the most packs in a lane
    long_axis: int = 1024  # from here on, a block walks along a contiguous axis, not across it


class Columns(NamedTuple):
    """How the lanes of a group lie across a row."""

    loops: list[Loop]  # in packs
    lanes: int
    pack: int
    repeat: int
    broadcasts: bool
    itemsize: int  # of the values
    wide: DType  # the accumulator

    @classmethod
    def of(
        cls,
        spec: DeviceSpec,
        loops: list[Loop],
        out: Layout,
        data: Layout,
        wide: DType,
        row_steps: tuple[list[int], list[int]],
        positions: int,
    ) -> "Columns":
        """`row_steps` are the steps that lead from row to row, in the output and in the values."""
        tuning = spec.tuned(RowsTuning)
        row_step = (math.gcd(*row_steps[OUT]), math.gcd(*row_steps[IN]))
        nest = LoopNest([Loop(2, row_step), *[Loop(n, steps[:2]) for n, steps in loops]], [], ())
        itemsize = data.dtype.itemsize
        most = max(1, min(PACK_BYTES // itemsize, tuning.total_bytes // wide.itemsize))
        pack = min(nest.widest_pack(out, data), most)
        packed = nest.packed(pack).loops[1:] or [Loop(1, (0, 0))]
        packs, repeat = trips(packed), min(tuning.repeat, most // pack)
        if packed != [Loop(packs, (pack, pack))]:
            repeat = 1

        if positions >= tuning.long_axis and 0 < row_step[IN] < abs(loops[-1].steps[IN]):
            return cls(packed, 1, pack, 1, nest.broadcasts, itemsize, wide)
        sector = ceil_div(tuning.sector_bytes, pack * itemsize)
        lanes = power_of_two_above(max(min(packs, sector), ceil_div(packs, repeat)))
        columns = cls(
            packed,
            min(lanes, tuning.lanes, spec.warp_size),
            pack,
            repeat,
            nest.broadcasts,
            itemsize,
            wide,
        )
        block = block_size(spec, tuning.threads)
        while columns.lanes > 1 and columns.shared(spec, block) > shared_budget(spec) // 2:
            columns = columns._replace(lanes=columns.lanes // 2)
        choices = [columns.balanced()]
        while columns.can_narrow(spec):
            columns = columns._replace(lanes=columns.lanes // 2)
            choices.append(columns.balanced())
        least = min(each.covered for each in choices)
        return next(each for each in choices if each.covered <= tuning.idle_lanes * least)

    @property
    def bands(self) -> int:
        return ceil_div(trips(self.loops), self.lanes * self.repeat)

    @property
    def covered(self) -> int:
        return self.bands * self.lanes * self.repeat

    @property
    def lane_bytes(self) -> int:
        return self.pack * self.repeat * self.itemsize

    @property
    def total_bytes(self) -> int:
        return self.pack * self.repeat * self.wide.itemsize

    @property
    def seam_bytes(self) -> int:
        return 2 * self.lanes * self.total_bytes

    @property
    def row_registers(self) -> int:
        """What a lane needs to hold its part of one row."""
        return self.repeat * ceil_div(self.pack * self.itemsize, 4)

    def is_narrow(self, spec: DeviceSpec) -> bool:
        return self.lanes * self.lane_bytes < 2 * spec.tuned(RowsTuning).sector_bytes

    def balanced(self) -> "Columns":
        return self._replace(repeat=ceil_div(trips(self.loops), self.bands * self.lanes))

    def can_narrow(self, spec: DeviceSpec) -> bool:
        return self.lanes // 2 * self.lane_bytes >= spec.tuned(RowsTuning).least_band_bytes

    def shared(self, spec: DeviceSpec, block: int) -> int:
        """The size of `Storage` in `reduce_runs`."""
        carry = self.total_bytes + min(PACK_BYTES, self.pack * self.wide.itemsize)
        carries = (block // spec.warp_size + 1) * self.lanes * carry
        return round_up(block * self.total_bytes + carries, PACK_BYTES)

    def magnitude(self) -> int:
        return max(self.covered, reach(self.loops, OUT), reach(self.loops, IN))

    def struct(self, itype: str) -> Struct:
        loops = self.loops
        return Struct(
            f"Columns<{self.lanes}, {self.pack}, {self.repeat}, {itype}, {len(loops)}>",
            (
                trips(loops),
                shape(itype, loops),
                strides(itype, loops, OUT),
                strides(itype, loops, IN),
            ),
        )


def plain_rows(itype: str, loops: list[Loop], array: int, values: Struct) -> Struct:
    """Rows of `values` that lie where the loops take one of their arrays."""
    return Struct(
        f"PlainRows<{values.ctype}, {itype}, {len(loops)}>",
        (values, offset_calculator(itype, loops, array)),
    )


def output(
    reducer: str, finish: str, itype: str, data: Pointer, keys: int, step: int, empty: int = 0
) -> Struct:
    return Struct(f"Output<{reducer}, {finish}, {itype}>", (data, keys, step, empty))


class Reduction(NamedTuple):
    """Rows to reduce, whatever says which of them belong together."""

    reducer: str
    itype: str
    columns: Columns
    rows: Struct
    output: Struct

    def in_spans(
        self,
        spec: DeviceSpec,
        scratch: Scratch,
        kernel: Kernel,
        runs: Struct,
        spans: int,
        *more: int,
        shared: int,
    ) -> list[Launch]:
        """Launch `kernel` on each span and band, then join the runs that cross spans."""
        columns, tasks = self.columns, spans * self.columns.bands
        totals, keys = None, None
        if spans > 1:
            totals, keys = scratch.take(tasks * columns.seam_bytes), scratch.take(tasks * KEY_BYTES)
        seams = Struct(f"BlockCarries<{self.itype}>", (totals, keys, spans))
        common = (columns.struct(self.itype), runs, self.output, seams)
        launches = [launch(spec, kernel, tasks, *common, self.rows, *more, shared=shared)]
        if spans > 1:
            join = Kernel(kernel.file, "segment_fixup", (self.reducer,), kernel.block)
            shared = columns.shared(spec, join.block)
            launches.append(launch(spec, join, tasks - columns.bands, *common, shared=shared))
        return launches
