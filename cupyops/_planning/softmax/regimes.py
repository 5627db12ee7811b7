"""Chooses how the kernels of softmax.cu share out a set of lines, whatever the operation."""

from dataclasses import dataclass
from typing import NamedTuple

from cupyops._core.device import DeviceSpec
from cupyops._core.layout import PACK_BYTES
from cupyops._planning.common.plan import (
    Argument,
    Kernel,
    Launch,
    LaunchPlan,
    Scratch,
    Struct,
    block_size,
    ceil_div,
    fast_divmod,
    launch,
    power_of_two_above,
    power_of_two_below,
    resident_blocks,
    round_up,
    shared_budget,
)
from cupyops._planning.softmax.lines import OUT, Lines, Packing, X

_SCRATCH_RATIO = 128  # bytes of input for each byte of scratch, at least


@dataclass(frozen=True)
class SoftmaxTuning:
    """The numbers were chosen on an H100 80GB HBM3.

    Counts of threads and sizes of runs and tiles are powers of two.
    """

    threads: int = 256  # in a block, and the widest team that holds a line in registers
    chunk_bytes: int = 64  # of the main input, that a thread loads at a time ...
    chunk_items: int = 16  # ... in at most this many packs
    run_bytes: int = 64  # the least that a team reads from a row with one instruction
    write_run_bytes: int = 256  # or that it writes, unless registers are short
    peel_row_bytes: int = 256  # shorter rows take narrower packs instead of a head and a tail
    crossed_threads: int = 4  # of a warp that follow the output, if the input runs the other way

    # Short rows, or small slabs of columns, that lie end to end go through shared memory.
    stage_row_bytes: int = 768  # if they are not whole packs, a row up to this size ...
    stage_slab_bytes: int = 16384  # ... or a slab up to this
    stage_packed_row_bytes: int = 64  # if they are, a row of the array or the slab up to this
    stage_idle: float = 1.3  # or, in 64 bits, if a team in registers would idle by this factor
    stage_bytes: int = 8192  # of input for a block, at least
    stage_words: int = 24  # of 4 bytes, that a thread computes on, at most
    stage_threads: int = 128

    # Lines held in shared memory.
    slice_bytes: int = 65536  # for a block, while a larger cluster is possible
    max_slice_bytes: int = 2**18  # beyond this, or the device's limit, lines are read twice
    min_slice_bytes: int = 8192  # when few lines are spread over the device
    cluster: int = 8
    shared_threads: int = 768  # to aim for on each multiprocessor
    shared_registers: int = 64  # a thread is held to as few, if that lets another block in ...
    heavy_registers: int = 80  # ... or these, with two inputs or 64-bit elements or offsets

    # Tiles of columns.
    column_bytes: int = 128  # a tile's width, unless lines are short ...
    min_column_bytes: int = 64  # ... or too long for the cluster
    column_slice_bytes: int = 49152  # short lines widen a tile up to this size
    column_threads: int = 512  # to aim for on each multiprocessor

    # Lines that are not held: reductions, and lines too long for the chip.
    stream_column_bytes: int = 512
    stream_chunks: int = 4  # for a thread, while a wider team is possible
    max_chunks: int = 32  # for a thread; also bounds the rounding error of its running sum
    part_chunks: int = 8  # for a thread, when it sums a part of a line
    stream_blocks: int = 4  # for each multiprocessor, below which lines are split


class Operation(NamedTuple):
    functor: Struct  # from functors.cuh
    state_bytes: int  # no less than the size of its State


class Tiling(NamedTuple):
    """A `Team` in thread_group.cuh, and the block and cluster that it is part of."""

    packing: Packing
    teams: int  # in a block
    lanes: int
    items: int
    columns: bool = False
    apart: int = 1
    cluster: int = 1

    @property
    def block(self) -> int:
        return self.teams * self.lanes

    @property
    def lines(self) -> int:
        return self.teams * (self.packing.pack if self.columns else 1)

    @property
    def team(self) -> str:
        pack, peeled = self.packing
        parameters = (self.columns, self.lanes, pack, self.items, peeled, self.apart)
        return f"Team<{', '.join(map(str, parameters)).lower()}>"


def _bucket(items: int) -> int:
    """The next of 1, 2, 3, 4, 6, 8, 12, 16, ...: few kernels, none a third idle."""
    return round_up(max(items, 1), max(1, power_of_two_above(items) // 4))


def _clamp(value: int, low: int, high: int) -> int:
    """`low` wins if the bounds cross."""
    return max(low, min(value, high))


class Planner:
    """Tries each regime in turn, from the shortest lines to the longest."""

    def __init__(self, spec: DeviceSpec, lines: Lines, itype: str, operation: Operation) -> None:
        self.spec, self.lines, self.itype, self.operation = spec, lines, itype, operation
        self.tuning = tuning = spec.tuned(SoftmaxTuning)
        self.itemsize = itemsize = lines.arrays[X].dtype.itemsize
        self.writes = OUT in lines.arrays
        self.packing = lines.packing(tuning.peel_row_bytes // itemsize)
        self.pack = self.packing.pack
        self.pack_bytes = self.pack * itemsize
        self.wide = self.pack if lines.columns else 1  # lines in a pack
        self.tiled = lines.columns or lines.crossed  # neighbouring lines share their cache lines
        # What a team goes through: the packs of a row, or the positions along a pack of columns.
        self.packs = max(1, lines.length * self.wide // self.pack)
        widest = PACK_BYTES // lines.widest_pack * self.pack
        self.items = _clamp(tuning.chunk_bytes // widest, 1, tuning.chunk_items)
        # A second input or wide offsets leave registers for only half a chunk.
        self.crowded = lines.input_bytes > itemsize or itype == "i64"
        self.heavy = self.crowded or itemsize > 4
        self.max_block = power_of_two_below(spec.max_threads_per_block)
        self.max_cluster = min(tuning.cluster, spec.max_cluster)

    def plan(self) -> LaunchPlan:
        plan = self._staged() or self._in_registers()
        return plan or (self._in_shared() if self.writes else None) or self._streamed()

    # ---- Regimes ----

    def _staged(self) -> LaunchPlan | None:
        spec, tuning, lines = self.spec, self.tuning, self.lines
        slab, line_bytes = lines.slab, lines.length * self.itemsize
        words = lines.length * ceil_div(self.itemsize, 4)
        lanes = power_of_two_above(ceil_div(words, tuning.stage_words))
        if not slab * line_bytes or lanes > spec.warp_size or not self._worth_staging(slab):
            return None
        packing = Packing(1) if lines.columns else lines.packing()
        items = _bucket(ceil_div(lines.length // packing.pack, lanes))
        teams = self._threads(tuning.stage_threads) // lanes
        apart = spec.warp_size // lanes if lines.columns else 1
        tiling = Tiling(packing, teams, lanes, items, lines.columns, apart)
        rows = min(
            ceil_div(tuning.stage_bytes, line_bytes), ceil_div(lines.count, spec.multiprocessors)
        )
        rows = max(round_up(rows, teams) // slab, 1) * slab

        def buffer(array: int) -> int:
            nbytes = rows * lines.length * lines.arrays[array].dtype.itemsize
            return round_up(nbytes, PACK_BYTES) + PACK_BYTES

        shared = buffer(X) + (buffer(OUT) if self.writes else 0)
        if shared > shared_budget(self.spec):
            return None
        tasks = ceil_div(lines.count, rows)
        return LaunchPlan([self._launch("staged", tiling, tasks, rows, buffer(X), shared=shared)])

    def _in_registers(self) -> LaunchPlan | None:
        block = self._threads(self.tuning.threads)
        lanes = max(power_of_two_above(ceil_div(self.packs, self.items)), self._fewest_lanes())
        if self.tiled:  # merging costs a state for each line, so a chunk is too little work
            widest = self._fewest_lanes()
        else:
            widest = block if self.writes else self.spec.warp_size
        if lanes > widest:
            return None
        items = _bucket(ceil_div(self.packs, lanes))
        return self._whole(self._tiling(block // lanes, lanes, items), "kInRegisters")

    def _in_shared(self) -> LaunchPlan | None:
        spec, tuning = self.spec, self.tuning
        slot_bytes = self.pack * self.lines.input_bytes
        team_bytes, teams = self.packs * slot_bytes, 1
        comfortable = min(tuning.slice_bytes, shared_budget(spec, blocks=2))
        if self.tiled:
            roomy = power_of_two_below(min(tuning.column_slice_bytes, comfortable) // team_bytes)
            most = tuning.threads // self._fewest_lanes()
            teams = self._tile_teams(tuning.column_bytes, min(roomy, most))
            fitting = power_of_two_below(comfortable * self.max_cluster // team_bytes)
            teams = min(teams, max(fitting, tuning.min_column_bytes // (self.wide * self.itemsize)))
        tiles = self._tiles(teams)
        tile_bytes = teams * team_bytes
        spread = min(spec.multiprocessors // tiles, tile_bytes // tuning.min_slice_bytes)
        needed = power_of_two_above(ceil_div(tile_bytes, comfortable))
        cluster = min(max(needed, power_of_two_below(spread)), self.max_cluster)
        slice_bytes = tile_bytes // cluster
        if slice_bytes > tuning.max_slice_bytes:
            return None

        resident = resident_blocks(spec, spec.warp_size, slice_bytes)
        resident = min(resident, ceil_div(tiles * cluster, spec.multiprocessors))
        threads = (tuning.column_threads if self.tiled else tuning.shared_threads) // resident
        items = ceil_div(self.items, 2) if self.crowded else self.items
        busy = teams * ceil_div(self.packs, cluster * items)
        # Two blocks to a multiprocessor, if they fit, so that one computes while the other loads.
        room = power_of_two_below(self._threads_by_registers() // min(resident, 2))
        block = self._threads(min(power_of_two_above(min(threads, busy)), room))
        block = min(max(block, teams * self._fewest_lanes() if self.tiled else 1), self.max_block)
        tiling = self._tiling(teams, block // teams, items)._replace(cluster=cluster)
        slots = ceil_div(self.packs, tiling.lanes * cluster)
        return self._whole(tiling, "kInShared", slots, slots * block * slot_bytes)

    def _streamed(self) -> LaunchPlan:
        spec, tuning, lines = self.spec, self.tuning, self.lines
        block = self._threads(tuning.threads)
        enough = spec.multiprocessors * tuning.stream_blocks
        chunks = ceil_div(self.packs, self.items)
        to_fill = min(chunks, ceil_div(enough * block, lines.count // self.wide))
        each = tuning.part_chunks if self.tiled else tuning.stream_chunks  # tiles merge slowly
        lanes = power_of_two_above(max(ceil_div(chunks, each), to_fill))
        if self.tiled:
            teams = self._tile_teams(tuning.stream_column_bytes, block // lanes)
            teams = min(teams, block // self._fewest_lanes())
        else:
            teams = block // _clamp(lanes, self._fewest_lanes(), block)
        tiling = self._tiling(teams, block // teams, self.items)
        while teams > 1 and self._merge_bytes(tiling) > shared_budget(spec):
            teams //= 2
            tiling = self._tiling(teams, max(tiling.lanes, spec.warp_size // teams), self.items)

        chunks, tiles = ceil_div(chunks, tiling.lanes), self._tiles(teams)
        parts = max(ceil_div(chunks, tuning.max_chunks), min(ceil_div(enough, tiles), chunks))
        # A cluster saves two launches, which is worth more than filling the device with little.
        cluster = min(power_of_two_above(parts), self.max_cluster)
        if parts <= cluster or chunks <= cluster * tuning.stream_chunks:
            whole = self._whole(tiling._replace(cluster=cluster), "kNowhere")
            if whole is not None:
                return whole
        affordable = lines.length * self.itemsize // (_SCRATCH_RATIO * self.operation.state_bytes)
        parts = min(max(parts, ceil_div(chunks, tuning.part_chunks)), affordable)
        whole = self._whole(tiling, "kNowhere") if parts <= 1 else None
        return whole or self._split(tiling, ceil_div(chunks, max(parts, 1)))

    def _split(self, tiling: Tiling, chunks: int) -> LaunchPlan:
        """Sum parts of `chunks` chunks for each thread, merge them, then write."""
        count, warp = self.lines.count, self.spec.warp_size
        tiles = self._tiles(tiling.teams)

        def cut(chunks: int) -> tuple[int, tuple[Argument, ...]]:
            span = chunks * tiling.items * tiling.lanes
            parts = ceil_div(self.packs, span)
            return parts, (
                Struct(f"Parts<{self.itype}>", (parts, fast_divmod(self.itype, tiles))),
                span,
            )

        parts, cutting = cut(chunks)
        scratch = Scratch()
        states = scratch.take(count * parts * self.operation.state_bytes)
        block = self._threads(self.tuning.threads)
        lanes = warp if parts <= warp * self.tuning.stream_chunks else block
        merging = Tiling(Packing(1), block // lanes, lanes, 1)
        launches = [
            self._launch("sum_parts", tiling, tiles * parts, *cutting, states),
            self._launch("merge_parts", merging, ceil_div(count, merging.lines), parts, states),
        ]
        if self.writes:
            pieces, cutting = cut(1)
            launches.append(
                self._launch("write_parts", tiling, tiles * pieces, *cutting, states, shared=0)
            )
        return LaunchPlan(launches, scratch.nbytes)

    def _whole(self, tiling: Tiling, hold: str, slots: int = 0, held: int = 0) -> LaunchPlan | None:
        """One launch, if shared memory has room to merge in after `held` bytes."""
        shared = held + self._merge_bytes(tiling)
        if shared > shared_budget(self.spec):
            return None
        span = round_up(ceil_div(self.packs, tiling.cluster), tiling.lanes)
        tasks = self._tiles(tiling.teams) * tiling.cluster
        return LaunchPlan(
            [self._launch("whole", tiling, tasks, span, slots, hold=hold, shared=shared)]
        )

    # ---- Their common parts ----

    def _threads(self, wanted: int) -> int:
        return min(block_size(self.spec, wanted), self.max_block)

    def _worth_staging(self, slab: int) -> bool:
        tuning, lines = self.tuning, self.lines
        nbytes = slab * lines.length * self.itemsize
        packed = self.pack == lines.widest_pack and not self.packing.peeled
        if not lines.columns:
            idles = power_of_two_above(self.packs) >= tuning.stage_idle * self.packs
            fits = packed and not (idles and self.itemsize > 4)
            return nbytes <= (tuning.stage_packed_row_bytes if fits else tuning.stage_row_bytes)
        if packed and slab * self.itemsize > tuning.stage_packed_row_bytes:
            return False
        return nbytes <= tuning.stage_slab_bytes and lines.count >= slab * self.spec.multiprocessors

    def _tiles(self, teams: int) -> int:
        return ceil_div(self.lines.count, teams * self.wide)

    def _fewest_lanes(self) -> int:
        """Enough to coalesce along a line, and for an element each of a head and a tail."""
        if self.tiled:
            run = self.tuning.crossed_threads if self.lines.crossed else 1
        else:
            tuning, light = self.tuning, self.writes and not self.heavy
            run = (tuning.write_run_bytes if light else tuning.run_bytes) // self.pack_bytes
        ends = 2 * self.pack if self.packing.peeled else 1
        return _clamp(min(run, power_of_two_below(self.packs)), ends, self.spec.warp_size)

    def _tile_teams(self, width_bytes: int, wanted: int) -> int:
        """A tile `width_bytes` wide if that many lines are adjacent, or `wanted` teams."""
        adjacent = power_of_two_above(self.lines.outer[-1].extent // self.wide)
        there_are = power_of_two_above(self.lines.count // self.wide)
        teams = min(width_bytes // (self.wide * self.itemsize), adjacent)
        return min(max(teams, min(wanted, there_are), 1), self.max_block)

    def _tiling(self, teams: int, lanes: int, items: int) -> Tiling:
        columns, warp = self.lines.columns, self.spec.warp_size
        apart = teams if columns else 1
        if self.lines.crossed:  # a warp's patch must have some length in both directions
            threads = self.tuning.crossed_threads
            apart = min(teams, max(threads if columns else warp // threads, warp // lanes))
        return Tiling(self.packing, teams, lanes, items, columns, apart)

    def _threads_by_registers(self) -> int:
        registers = self.tuning.heavy_registers if self.heavy else self.tuning.shared_registers
        return self.spec.registers_per_multiprocessor // registers

    def _merge_bytes(self, tiling: Tiling) -> int:
        """The shared memory that `Team::merge` needs."""
        far = tiling.lanes // _clamp(self.spec.warp_size // tiling.apart, 1, tiling.lanes)
        if far == tiling.cluster == 1:
            return 0
        return (far + tiling.cluster + 1) * tiling.lines * self.operation.state_bytes

    def _launch(
        self,
        name: str,
        tiling: Tiling,
        tasks: int,
        *arguments: Argument,
        hold: str = "",
        shared: int | None = None,
    ) -> Launch:
        shared = self._merge_bytes(tiling) if shared is None else shared
        min_blocks = 0
        if hold == "kInShared":  # keeps registers from leaving shared memory unused
            by_registers = self._threads_by_registers() // tiling.block
            min_blocks = min(resident_blocks(self.spec, tiling.block, shared), by_registers)
        parameters = (tiling.team, hold) if hold else (tiling.team,)
        kernel = Kernel(
            "softmax/softmax.cu",
            f"softmax_{name}",
            parameters,
            tiling.block,
            min_blocks,
            tiling.cluster,
        )
        lines = self.lines.argument(self.itype, tiling.packing.pack)
        functor = self.operation.functor
        return launch(self.spec, kernel, tasks, functor, lines, *arguments, shared=shared)
