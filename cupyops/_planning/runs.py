"""Plans the reduction of runs of rows (runs.cu), whatever says where the runs lie."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from .._device import DeviceSpec
from .._dtypes import DType
from .._layout import PACK_BYTES, Layout, Loop, reach, trips
from .nest import ARRAY, DENSE, Nest
from .plan import (
    Kernel,
    Launch,
    Pointer,
    Scratch,
    Struct,
    block_size,
    ceil_div,
    launch,
    power_of_two_above,
    round_up,
    shape,
    shared_budget,
    strides,
)

OUT, IN = ARRAY, DENSE  # the two arrays that the loops over columns walk
_PADDED = 16  # a window has a spare entry after this many; `slot` in runs.cuh
_KEY_BYTES = 8  # the widest offset type


@dataclass(frozen=True)
class RunsTuning:
    """Chosen on an H100 80GB HBM3."""

    threads: int = 128
    # For wide rows and for narrow ones: the blocks resident on a multiprocessor, which bound a
    # thread's registers, and those that it fills with totals and with loads in flight.
    blocks: tuple[int, int] = (4, 8)
    registers: tuple[int, int] = (68, 20)
    most_items: tuple[int, int] = (14, 8)  # rows in flight
    busy: float = 0.9  # the share of resident blocks that a budget should pay for
    window: int = 4096  # positions whose segments a block looks up at a time
    normalise_items: int = 4
    normalise_stretch: int = 16
    lanes: int = 32  # the most across one row
    least_band_bytes: int = 128  # narrower bands waste memory bandwidth
    idle_lanes: float = 1.4  # the factor in lanes that a wider band may cost
    sector_bytes: int = 32
    total_bytes: int = 32  # of accumulators in a lane
    repeat: int = 8  # the most packs in a lane
    least_stretch: int = 8
    narrow_stretch: int = 16  # for each lane; keeps a warp's loads of narrow rows together
    wide_stretch: int = 2**16
    long_axis: int = 1024  # from here on, a block walks along a contiguous axis, not across it


class Columns(NamedTuple):
    """How the lanes of a group lie across a row."""

    loops: list[Loop]  # in packs
    lanes: int
    pack: int
    repeat: int
    spreads: bool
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
        tuning = spec.tuned(RunsTuning)
        row_step = (math.gcd(*row_steps[OUT]), math.gcd(*row_steps[IN]))
        nest = Nest([Loop(2, row_step), *[Loop(n, steps[:2]) for n, steps in loops]], [], ())
        itemsize = data.dtype.itemsize
        most = max(1, min(PACK_BYTES // itemsize, tuning.total_bytes // wide.itemsize))
        pack = min(nest.widest_pack(out, data), most)
        packed = nest.packed(pack).loops[1:] or [Loop(1, (0, 0))]
        packs, repeat = trips(packed), min(tuning.repeat, most // pack)
        if packed != [Loop(packs, (pack, pack))]:
            repeat = 1

        if positions >= tuning.long_axis and 0 < row_step[IN] < abs(loops[-1].steps[IN]):
            return cls(packed, 1, pack, 1, nest.spreads, itemsize, wide)
        sector = ceil_div(tuning.sector_bytes, pack * itemsize)
        lanes = power_of_two_above(max(min(packs, sector), ceil_div(packs, repeat)))
        columns = cls(
            packed,
            min(lanes, tuning.lanes, spec.warp_size),
            pack,
            repeat,
            nest.spreads,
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

    def balanced(self) -> "Columns":
        return self._replace(repeat=ceil_div(trips(self.loops), self.bands * self.lanes))

    def can_narrow(self, spec: DeviceSpec) -> bool:
        return self.lanes // 2 * self.lane_bytes >= spec.tuned(RunsTuning).least_band_bytes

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


def window(
    spec: DeviceSpec, runs: Struct, itype: str, groups: int, stretch: int, taken: int = 0
) -> tuple[int, int]:
    """The longest stretch, up to the one given, that the runs' window allows, and its bytes."""
    if not runs.ctype.startswith("OffsetRuns"):
        return stretch, 0
    key = int(itype[1:]) // 8
    fits = ((shared_budget(spec) - taken) // key - 1) * _PADDED // (_PADDED + 1)
    stretch = min(stretch, min(spec.tuned(RunsTuning).window, fits) // groups)
    size = groups * stretch
    return stretch, (size + size // _PADDED + 1) * key


class Empty(NamedTuple):
    """The segments that no run reaches, and the most elements of the result that they cover."""

    struct: Struct
    elements: int


NO_EMPTY = Empty(Struct("NoEmptySegments"), 0)


def output(reducer: str, finish: str, itype: str, data: Pointer, keys: int, step: int) -> Struct:
    return Struct(f"Output<{reducer}, {finish}, {itype}>", (data, keys, step))


def reduce_runs(
    spec: DeviceSpec,
    scratch: Scratch,
    reducer: str,
    itype: str,
    columns: Columns,
    runs: Struct,
    rows: Struct,
    out: Struct,
    positions: int,
    budget: int | None = None,
    file: str = "runs.cu",
    empty: Empty = NO_EMPTY,
) -> list[Launch]:
    """`positions` need only be an estimate. `budget` bounds the scratch, in bytes."""
    tuning = spec.tuned(RunsTuning)
    block = block_size(spec, tuning.threads)
    narrow = columns.lanes * columns.lane_bytes < 2 * tuning.sector_bytes
    each = tuning.blocks[narrow]

    def seam_bytes() -> int:
        return 2 * columns.lanes * columns.total_bytes

    def affordable_tasks() -> int:
        if budget is None:
            return each * spec.multiprocessors
        return max(1, budget // ((seam_bytes() + _KEY_BYTES) * columns.bands)) * columns.bands

    # A tight budget pays for few seams. Larger blocks need fewer, and narrower bands smaller ones.
    while affordable_tasks() < tuning.busy * each * spec.multiprocessors:
        larger = block_size(spec, 2 * block)
        if each > 1 and larger == 2 * block and columns.shared(spec, larger) <= shared_budget(spec):
            block, each = larger, each // 2
        elif columns.can_narrow(spec):
            columns = columns._replace(lanes=columns.lanes // 2)
        else:
            break
    resident = each * spec.multiprocessors
    by_size = ceil_div(positions, block // columns.lanes * tuning.least_stretch)
    spans = max(1, min(by_size, min(affordable_tasks(), resident) // columns.bands))
    tasks = spans * columns.bands

    totals, keys = None, None
    if spans > 1:
        totals, keys = scratch.take(tasks * seam_bytes()), scratch.take(tasks * _KEY_BYTES)
    common = (columns.struct(itype), runs, out, Struct(f"Seams<{itype}>", (totals, keys, spans)))
    merges = "kMerge" in out.ctype  # which loads the target's row beside each row of values
    registers = columns.repeat * ceil_div(columns.pack * columns.itemsize, 4) * (1 + merges)
    spare = tuning.registers[narrow] - columns.total_bytes // 4
    items = max(1, min(tuning.most_items[narrow], spare // registers))
    shared = columns.shared(spec, block)
    stretch = tuning.narrow_stretch * columns.lanes if narrow else tuning.wide_stretch
    longest, looked_up = window(spec, runs, itype, block // columns.lanes, stretch, shared)
    reduce = Kernel(file, "reduce_runs", (reducer, items), block, each)
    blocks = max(tasks, min(resident, empty.elements // (block * tuning.narrow_stretch)))
    arguments = (*common, rows, longest, empty.struct)
    launches = [launch(spec, reduce, blocks, *arguments, shared=shared + looked_up)]
    if spans > 1:
        join = Kernel(file, "join_spans", (reducer,), block)
        launches.append(launch(spec, join, tasks - columns.bands, *common, shared=shared))
    return launches
