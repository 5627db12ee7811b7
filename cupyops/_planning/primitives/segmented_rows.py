"""The pieces of segmented_rows.cuh and segmented_fixup.cu, which reductions of rows share."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple, Protocol

from cupyops._core.device import DeviceSpec
from cupyops._core.dtypes import DType
from cupyops._core.layout import PACK_BYTES, Layout, Loop, reach, trips
from cupyops._core.symbolic import gcd, scaled
from cupyops._planning.common.loop_nest import ARRAY, DENSE, LoopNest
from cupyops._planning.common.plan import (
    LINE_BYTES,
    SECTOR_BYTES,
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
    power_of_two_below,
    round_up,
    shape,
    shared_budget,
    strides,
)
from cupyops._planning.common.small import is_small

OUT, IN = ARRAY, DENSE  # the two arrays that the loops over columns walk
KEY_BYTES = 8  # the widest offset type


@dataclass(frozen=True)
class RowsTuning:
    """Chosen on an H100 80GB HBM3."""

    threads: int = 128
    lanes: int = 32  # the most across one row
    idle_lanes: float = 1.4  # the factor in lanes that a wider column tile may cost
    total_bytes: int = 32  # of accumulators in a lane
    repeat: int = 8  # the most packs in a lane
    long_axis: int = 1024  # from here on, a block walks along a contiguous axis, not across it
    general_narrow_row: int = 8  # in a small problem, rows up to this wide get one lane


class Columns(NamedTuple):
    """How the lanes of a lane group map to the columns of a row."""

    loops: list[Loop]  # in packs
    lanes: int
    pack: int
    repeat: int
    broadcasts: bool
    itemsize: int  # of the values
    acc_dtype: DType
    general: bool = False  # the problem is small, so it takes the kernels' general variants

    @classmethod
    def of(
        cls,
        spec: DeviceSpec,
        loops: list[Loop],
        out: Layout,
        data: Layout,
        acc_dtype: DType,
        row_steps: tuple[list[int], list[int]],
        positions: int,
        segments: int = 0,
        total_bytes: int | None = None,
    ) -> "Columns":
        """`row_steps` are the steps that lead from row to row, in the output and in the values."""
        tuning = spec.tuned(RowsTuning)
        row_step = (gcd(*row_steps[OUT]), gcd(*row_steps[IN]))
        nest = LoopNest([Loop(2, row_step), *[Loop(n, steps[:2]) for n, steps in loops]], [], ())
        itemsize = data.dtype.itemsize
        totals = (total_bytes or tuning.total_bytes) // acc_dtype.itemsize
        max_pack = power_of_two_below(min(PACK_BYTES // itemsize, totals))
        pack = min(nest.widest_pack(out, data), max_pack)
        general = is_small(spec, max(positions, segments), trips(loops))
        one_lane = general and trips(loops) <= tuning.general_narrow_row
        if general and (one_lane or pack < max_pack):
            pack = 1
        packed = nest.packed(pack).loops[1:] or [Loop(1, (0, 0))]
        packs, repeat = trips(packed), min(tuning.repeat, max_pack // pack)
        if packed != [Loop(packs, (pack, pack))]:
            repeat = 1

        if one_lane or (
            positions >= tuning.long_axis and 0 < row_step[IN] < abs(loops[-1].steps[IN])
        ):
            return cls(packed, 1, pack, 1, nest.broadcasts, itemsize, acc_dtype, general)
        sector = ceil_div(SECTOR_BYTES, pack * itemsize)
        lanes = power_of_two_above(max(min(packs, sector), ceil_div(packs, repeat)))
        columns = cls(
            packed,
            min(tuning.lanes if general else lanes, tuning.lanes, spec.warp_size),
            pack,
            repeat,
            nest.broadcasts,
            itemsize,
            acc_dtype,
            general,
        )
        block = block_size(spec, tuning.threads)
        while columns.lanes > 1 and columns.shared(spec, block) > shared_budget(spec) // 2:
            columns = columns.narrowed()
        if general:
            return columns
        choices = [columns.balanced()]
        while columns.can_narrow:
            columns = columns.narrowed()
            choices.append(columns.balanced())
        min_covered = min(each.covered for each in choices)
        return next(
            each for each in choices if each.covered <= scaled(min_covered, tuning.idle_lanes)
        )

    @property
    def column_tiles(self) -> int:
        return ceil_div(trips(self.loops), self.lanes * self.repeat)

    @property
    def covered(self) -> int:
        return self.column_tiles * self.lanes * self.repeat

    @property
    def lane_bytes(self) -> int:
        return self.pack * self.repeat * self.itemsize

    @property
    def total_bytes(self) -> int:
        return self.pack * self.repeat * self.acc_dtype.itemsize

    @property
    def carry_bytes(self) -> int:
        return 2 * self.lanes * self.total_bytes

    @property
    def row_registers(self) -> int:
        """What a lane needs to hold its part of one row."""
        return self.repeat * ceil_div(self.pack * self.itemsize, 4)

    @property
    def is_narrow(self) -> bool:
        return self.lanes * self.lane_bytes < 2 * SECTOR_BYTES

    def balanced(self) -> "Columns":
        return self._replace(repeat=ceil_div(trips(self.loops), self.column_tiles * self.lanes))

    def narrowed(self) -> "Columns":
        return self._replace(lanes=self.lanes // 2)

    @property
    def can_narrow(self) -> bool:
        """A column tile narrower than a cache line would waste memory bandwidth."""
        return self.lanes // 2 * self.lane_bytes >= LINE_BYTES

    def shared(self, spec: DeviceSpec, block: int) -> int:
        """The size of `Storage` in `reduce_runs`."""
        carry = self.total_bytes + min(PACK_BYTES, self.pack * self.acc_dtype.itemsize)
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


class Finish(StrEnum):
    """How a total is written: the `Finish` of segmented_rows.cuh."""

    MERGE = "kMerge"
    STORE = "kStore"
    TOTAL = "kTotal"
    MEAN = "kMean"


class Destination(Protocol):
    """What a reduction of rows writes its totals through."""

    @property
    def finish(self) -> Finish: ...

    def struct(self, reducer: str, itype: str) -> Struct: ...


class Output(NamedTuple):
    """Where totals go: `keys` rows that are `step` elements apart."""

    finish: Finish
    data: Pointer
    keys: int
    step: int
    empty: int = 0  # the result for a segment with no rows

    def struct(self, reducer: str, itype: str) -> Struct:
        fields = (self.data, self.keys, self.step, self.empty)
        return Struct(f"Output<{reducer}, {self.finish}, {itype}>", fields)


class RowReduction(NamedTuple):
    """Rows to reduce, whatever says which of them belong together."""

    reducer: str
    itype: str
    columns: Columns
    rows: Struct
    output: Destination

    def launches(
        self,
        spec: DeviceSpec,
        scratch: Scratch,
        kernel: Kernel,
        runs: Struct,
        block_ranges: int,
        *more: int,
        shared: int,
    ) -> list[Launch]:
        """Launch `kernel` on each block range and column tile, then the fix-up if it is needed."""
        columns, tasks = self.columns, block_ranges * self.columns.column_tiles
        totals, keys = None, None
        if block_ranges > 1:
            totals, keys = (
                scratch.take(tasks * columns.carry_bytes),
                scratch.take(tasks * KEY_BYTES),
            )
        carries = Struct(
            f"BlockCarries<{self.itype}, {columns.carry_bytes}>", (totals, keys, block_ranges)
        )
        common = (
            columns.struct(self.itype),
            runs,
            self.output.struct(self.reducer, self.itype),
            carries,
        )
        launches = [launch(spec, kernel, tasks, *common, self.rows, *more, shared=shared)]
        if block_ranges > 1:
            shared = columns.shared(spec, kernel.block)
            fixup = Kernel(kernel.file, "segment_fixup", (self.reducer, shared), kernel.block)
            launches.append(
                launch(spec, fixup, tasks - columns.column_tiles, *common, shared=shared)
            )
        return launches
