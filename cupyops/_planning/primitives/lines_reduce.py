"""Plans lines_reduce.cuh: one pass over the lines of an expression.

| Packing | Used when |
|---|---|
| Columns | Neighbouring lines are closer in memory than a line's elements |
| Wrapped columns | Likewise, in a tall dense matrix whose rows are not whole packs |
| Rows | Lines are whole aligned packs, or else too short or too strided for packs |
| Peeled rows | Other contiguous lines, and all small problems with those |

Few threads to a line need little merging, and more are taken if the device would be left idle. If
that is not enough, long lines are split into parts, and a second launch reduces the parts' states.
"""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from cupyops._core.device import DeviceSpec
from cupyops._core.dtypes import C_TYPES
from cupyops._core.layout import PACK_BYTES, Layout, Loop, Shape, dense_steps, reach
from cupyops._core.symbolic import gcd, largest, smallest
from cupyops._planning.common.plan import (
    NULL,
    SECTOR_BYTES,
    Argument,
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
    power_of_two_above,
    power_of_two_below,
    power_of_two_block,
    round_up,
    shared_budget,
)
from cupyops._planning.common.small import is_small
from cupyops._planning.primitives.expression import Access, Source, expression, leaf, misalignments
from cupyops._planning.primitives.lines import LineLoops, split_into_lines

RESULT = 0  # the operand; the leaves of the source and of the finish follow


@dataclass(frozen=True)
class ReduceTuning:
    """Chosen on an H100 80GB HBM3."""

    threads: int = 256
    bytes_in_flight: int = 64  # that a thread loads at a time ...
    short_bytes_in_flight: int = 32  # ... or this many, if it has few to load in all
    max_items: int = 8
    short_row_bytes: int = 128
    peeled_packs: int = 16  # in a row, at least
    batches: int = 8  # for a thread, unless the device would be left idle
    row_lanes: int = 4  # min threads along a row that gives each a whole batch
    column_groups: int = 32  # min threads across neighbouring columns ...
    narrow_tile_bytes: int = 128  # ... or as many as read this much, if the columns are few
    column_pack: int = 8  # max columns for a thread
    column_state_bytes: int = 64  # max for a thread, over those columns
    blocks: int = 16  # lines are split if there are fewer blocks for each multiprocessor
    packed_column_blocks: int = 4  # the same where threads take packs of columns
    part_batches: int = 4  # min for a thread in a part of a line
    bytes_per_scratch_byte: int = 128  # of the input, at least


class Packing(StrEnum):
    ROWS = "Packing::kRows"
    PEELED_ROWS = "Packing::kPeeledRows"
    COLUMNS = "Packing::kColumns"
    WRAPPED_COLUMNS = "Packing::kWrappedColumns"


_WITH_EDGES = (Packing.PEELED_ROWS, Packing.WRAPPED_COLUMNS)


class Reducer(NamedTuple):
    """An object with the methods that lines_reduce.cuh lists."""

    file: str  # that defines it, and includes lines_reduce.cuh and functors.cuh
    ctype: str  # in which "{I}" stands for the offset type
    state_bytes: int  # with 4-byte offsets ...
    offsets: int = 0  # ... of which the state holds this many
    fields: tuple[Argument, ...] = ()
    reads_positions: bool = False


class _Reading(NamedTuple):
    """How threads read the lines."""

    packing: Packing
    pack: int
    accesses: list[Access]
    unit_bytes: int  # that one load of every leaf reads
    items: int = 1
    repeat: int = 1
    rows: int = 1  # that wrapped columns read as one

    @property
    def is_column(self) -> bool:
        return self.packing in (Packing.COLUMNS, Packing.WRAPPED_COLUMNS)


class _Tiling(NamedTuple):
    lane_bits: int
    tiles: int
    parts: int
    part_units: int


def plan_line_reduction(
    spec: DeviceSpec,
    reducer: Reducer,
    source: Source,
    extents: Shape,
    axes: Shape,
    result: Layout,
    finish: Source,
) -> LaunchPlan:
    """Reduces `source`, broadcast to `extents`, over `axes`. `result` may keep those axes.

    `finish` makes each result from the reducer's, which is `Given` in it.
    """
    if not result.size:
        return LaunchPlan()

    def spread(steps: Shape) -> Shape:
        """From the result's axes to all of them."""
        kept = iter(
            steps
            if len(steps) < len(extents)
            else [n for i, n in enumerate(steps) if i not in axes]
        )
        return tuple([0 if axis in axes else next(kept) for axis in range(len(extents))])

    numbering = iter(dense_steps(tuple([extents[axis] for axis in axes])))
    positions = tuple([next(numbering) if axis in axes else 0 for axis in range(len(extents))])
    steps = [
        *source.steps_over(extents),
        positions
        if reducer.reads_positions
        else (0,) * len(extents),  # which would keep loops apart
        *map(spread, [result.steps, *finish.steps_over(result.shape)]),
    ]
    lines = split_into_lines(extents, axes, *steps, by=source.main)
    return _Planner(spec, reducer, source, lines, result, finish).plan()


def _wrapped(lines: LineLoops, rows: int) -> LineLoops:
    """The columns of a dense matrix, once each `rows` of its rows are taken for one."""
    (*outer, across), (*inner, along) = lines
    longer_steps = tuple([step * rows for step in along.steps])
    return LineLoops(
        [*outer, Loop(across.extent * rows, across.steps)],
        [*inner, Loop(along.extent // rows, longer_steps)],
    )


class _Planner:
    """The loops' arrays are the source's leaves, positions, the result, and the finish's leaves."""

    def __init__(
        self,
        spec: DeviceSpec,
        reducer: Reducer,
        source: Source,
        lines: LineLoops,
        result: Layout,
        finish: Source,
    ) -> None:
        self.spec, self.reducer, self.source, self.lines = spec, reducer, source, lines
        self.tuning = tuning = spec.tuned(ReduceTuning)
        loops, elements = lines.outer + lines.inner, lines.count * largest(lines.length, 1)
        arrays = range(len(loops[0].steps))
        self.itype = itype = offset_type(spec, elements, *[reach(loops, i) for i in arrays])
        nbytes = reducer.state_bytes + (4 * reducer.offsets if itype == "i64" else 0)
        self.state_bytes = min(power_of_two_above(max(nbytes, 4)), round_up(nbytes, PACK_BYTES))
        self.is_small = is_small(spec, elements)
        threads = min(
            tuning.threads, shared_budget(spec) // max(self.state_bytes, tuning.column_state_bytes)
        )
        self.block = power_of_two_block(spec, threads)

        self.positions, self.result, self.finish = len(source.leaves), result, finish

    def plan(self) -> LaunchPlan:
        lines, itype, reading = self.lines, self.itype, self._reading()
        reducer = Struct(self.reducer.ctype.replace("{I}", itype), self.reducer.fields)
        read = _wrapped(lines, reading.rows)
        source = self.source.argument(itype, read.outer + read.inner, reading.accesses)
        tiling = self._tiling(read, reading, may_split=True)
        if tiling.parts == 1 and reading.packing is not Packing.WRAPPED_COLUMNS:
            whole = self._launch(reducer, source, lines, reading, tiling, Pointer(NULL, 0))
            return LaunchPlan([whole])

        scratch = Scratch()
        states = scratch.take(read.count * tiling.parts * self.state_bytes)
        first = self._launch(reducer, source, read, reading, tiling, states)
        second = self._merge(reducer, states, reading, tiling.parts)
        return LaunchPlan([first, second], scratch.nbytes)

    def _merge(self, reducer: Struct, states: Pointer, first: _Reading, parts: int) -> Launch:
        """The second launch, whose lines are those of the results."""
        *leading, width = [loop.extent for loop in self.lines.outer]
        extents = (*leading, first.rows, width, parts)
        *outer, over_rows, over_width, over_parts = [
            Loop(n, (step,) * (self.positions + 1))
            for n, step in zip(extents, dense_steps(extents), strict=True)
        ]
        inner = [over_rows] if first.packing is Packing.WRAPPED_COLUMNS else []
        lines = LineLoops([*outer, over_width], [*inner, over_parts])
        stored = f"StoredState<{reducer.ctype}, {self.state_bytes}>"
        each = leaf(states, stored, Access.STRIDED, self.itype, lines.outer + lines.inner, 0)
        reading = _Reading(Packing.ROWS, 1, [], self.state_bytes, self._items(self.state_bytes))
        return self._launch(
            Struct(f"OfParts<{reducer.ctype}>", (reducer,)),
            expression(stored, "Input<0>", [each]),
            *(lines, reading, self._tiling(lines, reading, may_split=False), Pointer(NULL, 0)),
        )

    def _results(self, reading: _Reading) -> Struct:
        """Those of a pack of columns are written as one pack, if they lie as one."""
        (*others, last), out, pack = self.lines.outer, self.positions + 1, reading.pack
        is_packed = (
            reading.packing is Packing.COLUMNS
            and pack > 1
            and last.steps[out] == 1
            and not any(misalignments(self.result, out, others, pack))
        )
        access, loops = Access.ALIGNED if is_packed else Access.STRIDED, self.lines.outer
        written = leaf(Pointer(RESULT), C_TYPES[self.result.dtype], access, self.itype, loops, out)
        strided = [Access.STRIDED] * len(self.finish.leaves)
        finished = self.finish.argument(self.itype, loops, strided, out + 1)
        fields = (written, finished, self.lines.length)
        return Struct(f"LineResults<{written.ctype}, {finished.ctype}>", fields)

    def _items(self, unit_bytes: int) -> int:
        tuning = self.tuning
        return power_of_two_below(min(tuning.bytes_in_flight // unit_bytes, tuning.max_items))

    def _reading(self) -> _Reading:
        lines, tuning = self.lines, self.tuning
        reading = self._columns() if lines.are_columns(self.source.main) else self._rows()
        items = self._items(reading.unit_bytes)
        if is_small(self.spec, lines.count, lines.length) or reading.packing in _WITH_EDGES:
            return reading._replace(items=items)
        # A thread that would have too few bytes of one short line in flight takes several lines.
        units = lines.length // (1 if reading.packing is Packing.COLUMNS else reading.pack)
        if units * reading.unit_bytes > tuning.short_row_bytes:
            return reading._replace(items=items)
        wanted = max(1, tuning.short_bytes_in_flight // reading.unit_bytes)
        along = power_of_two_below(min(wanted, tuning.max_items // 2))
        items = int(smallest(power_of_two_above(units), along))
        repeat = power_of_two_below(min(wanted, tuning.max_items) // items)
        return reading._replace(items=items, repeat=min(repeat, tuning.max_items // 2))

    def _packed(self, packing: Packing, axis: int, pack: int, like: int | None = None) -> _Reading:
        loops = self.lines.outer + self.lines.inner
        accesses = self.source.accesses(loops, axis, pack, like)
        return _Reading(
            packing, pack, accesses, pack * max(self.source.loaded_bytes(loops, axis), 1)
        )

    def _widest(self, packing: Packing, axis: int, pack: int) -> _Reading:
        """The widest packs, up to `pack`, of which the main leaf has whole aligned ones."""
        extent = (self.lines.outer + self.lines.inner)[axis].extent
        while True:
            reading = self._packed(packing, axis, pack)
            is_aligned = reading.accesses[self.source.main] is Access.ALIGNED
            if pack == 1 or (is_aligned and extent % pack == 0):
                return reading
            pack //= 2

    def _columns(self) -> _Reading:
        tuning = self.tuning
        fits = power_of_two_below(tuning.column_state_bytes // self.state_bytes)
        pack = 1 if self.is_small else min(self.source.widest_pack, tuning.column_pack, fits)
        whole = self._widest(Packing.COLUMNS, len(self.lines.outer) - 1, pack)
        while pack > whole.pack and whole.unit_bytes * tuning.max_items < tuning.bytes_in_flight:
            if wrapped := self._wrapped_columns(pack):
                return wrapped
            pack //= 2
        return whole

    def _wrapped_columns(self, pack: int) -> _Reading | None:
        """As few rows as make whole packs are read as one, and so give each line several states."""
        (*outer, across), (*inner, along) = self.lines
        leaves = range(len(self.source.leaves))
        if inner or self.reducer.reads_positions:
            return None
        if any(along.steps[i] != across.steps[i] * across.extent for i in leaves):
            return None
        rows = pack // gcd(pack, across.extent)
        if self._most_states(along.extent) < rows or (outer and along.extent % rows):
            return None
        read = _wrapped(self.lines, rows)
        accesses = self.source.accesses(read.outer + read.inner, len(outer), pack)
        if accesses[self.source.main] is not Access.ALIGNED:
            return None
        unit_bytes = pack * self.source.loaded_bytes(read.outer, -1)
        return _Reading(Packing.WRAPPED_COLUMNS, pack, accesses, unit_bytes, rows=rows)

    def _most_states(self, length: int) -> int:
        """That a line of this length may keep in scratch."""
        itemsize = self.source.leaves[self.source.main].dtype.itemsize
        return length * itemsize // (self.tuning.bytes_per_scratch_byte * self.state_bytes)

    def _rows(self) -> _Reading:
        (outer, inner), pack, main = self.lines, self.source.widest_pack, self.source.main
        axis, tuning = len(outer) + len(inner) - 1, self.tuning
        may_peel = pack > 1 and len(inner) == 1 and inner[0].steps[main] == 1
        if self.is_small and not may_peel:
            return self._packed(Packing.ROWS, axis, 1)
        if not self.is_small:
            whole = self._widest(Packing.ROWS, axis, pack)
            if whole.pack == pack or not may_peel:
                return whole
            fits = int(smallest(power_of_two_below(self.lines.length // tuning.peeled_packs), pack))
            if fits < min(pack, 4 * whole.pack):  # too little gain to pay for the edges
                return whole
            pack = fits
        return self._packed(Packing.PEELED_ROWS, axis, pack, like=main)

    def _tiling(self, lines: LineLoops, reading: _Reading, may_split: bool) -> _Tiling:
        spec, tuning, block_bits = self.spec, self.tuning, bits_above(self.block)
        is_column = reading.is_column
        units = lines.length if is_column else ceil_div(lines.length, reading.pack)
        groups = ceil_div(lines.count, reading.repeat * (reading.pack if is_column else 1))
        batches = ceil_div(largest(units, 1), reading.items)
        to_fill = spec.multiprocessors * spec.max_threads_per_multiprocessor // groups
        fewest, most_bits = tuning.row_lanes, block_bits
        if is_column:
            width, across = lines.outer[-1].extent // reading.pack, tuning.column_groups
            if groups < across * spec.multiprocessors:  # narrow tiles need fewer parts
                across = min(across, ceil_div(tuning.narrow_tile_bytes, reading.unit_bytes))
            if self.is_small:  # which is not split, so its columns should spread over many blocks
                across = ceil_div(SECTOR_BYTES, reading.unit_bytes)
            across_bits = bits_above(smallest(width, across, self.block))
            fewest, most_bits = ceil_div(spec.warp_size, 1 << across_bits), block_bits - across_bits
        lanes = smallest(batches, largest(fewest, batches // tuning.batches, to_fill))
        lane_bits = smallest(bits_above(lanes), most_bits)
        tiles = ceil_div(groups, 1 << block_bits - lane_bits)
        blocks = tuning.packed_column_blocks if is_column and reading.pack > 1 else tuning.blocks
        wanted = spec.multiprocessors * blocks // tiles
        long_enough = batches // (tuning.part_batches << lane_bits)
        parts = smallest(wanted, long_enough, self._most_states(lines.length))
        if not may_split or self.is_small or parts <= 1:
            return _Tiling(lane_bits, tiles, 1, units)
        part_units = round_up(ceil_div(units, parts), reading.items << lane_bits)
        return _Tiling(lane_bits, tiles, ceil_div(units, part_units), part_units)

    def _launch(
        self,
        reducer: Struct,
        source: Struct,
        lines: LineLoops,
        reading: _Reading,
        tiling: _Tiling,
        states: Pointer,
    ) -> Launch:
        itype, (lane_bits, tiles, parts, part_units) = self.itype, tiling
        first_bit = bits_above(self.block) - lane_bits if reading.is_column else 0
        group = Struct("DynamicGroup", (first_bit, lane_bits))
        shape = (reading.packing, reading.pack, reading.items, reading.repeat, self.state_bytes)
        return launch(
            self.spec,
            Kernel(self.reducer.file, "reduce_lines", shape, self.block),
            tiles * parts,
            reducer,
            source,
            lines.argument(itype, self.positions),
            Struct(f"LineTiling<{itype}>", (group, fast_divmod(itype, tiles), parts, part_units)),
            states,
            self._results(reading),
            self.lines.length % reading.rows * self.lines.outer[-1].extent,
            shared=self.block * self.state_bytes * (reading.pack if reading.is_column else 1),
        )
