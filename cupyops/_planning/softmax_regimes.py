"""Chooses how the kernels of softmax.cu share out a set of lines, whatever the operation."""

from dataclasses import dataclass
from typing import NamedTuple

from .._device import DeviceSpec
from .._layout import PACK_BYTES
from .plan import (
    Argument,
    Kernel,
    Launch,
    Plan,
    Scratch,
    Struct,
    block_size,
    ceil_div,
    divisor,
    launch,
    power_of_two_above,
    power_of_two_below,
    resident_blocks,
    round_up,
    shared_budget,
)
from .softmax_lines import OUT, Lines, Packing, X

_SCRATCH_RATIO = 128  # bytes of input for each byte of scratch, at least


@dataclass(frozen=True)
class SoftmaxTuning:
    """For an H100 80GB HBM3. Counts of threads and sizes of runs and tiles are powers of two."""

    threads: int = 128  # in a block, unless one team needs more
    block_bytes: int = 8192  # smaller blocks are doubled, or starting them would set the pace
    chunk_bytes: int = 64  # of the main input, that a thread loads at a time ...
    chunk_items: int = 16  # ... in at most this many packs
    run_bytes: int = 64  # the least that a team reads from a row with one instruction
    reads_once: bool = False  # hint that what is read for the last time need not stay in cache
    writes_once: bool = False

    # Short rows that lie end to end go through shared memory.
    stage_row_bytes: int = 768  # up to this length, if they are not whole packs ...
    stage_packed_row_bytes: int = 64  # ... or this, if they are
    stage_bytes: int = 8192  # of input for a block, at least
    stage_elements: int = 24  # for a thread, at most
    peel_row_bytes: int = 256  # shorter rows take narrower packs instead of a head and a tail

    # Lines held in registers.
    warp_words: int = 32  # of 4 bytes that a lane may hold, if that keeps a row within a warp
    register_lanes: int = 256  # the widest team in a block
    register_cluster: int = 1

    # Lines held in shared memory.
    slice_bytes: int = 65536  # for a block, while a larger cluster is possible
    max_slice_bytes: int = 2**18  # beyond this, or the device's limit, lines are read twice
    min_slice_bytes: int = 8192  # when few lines are spread over the device
    cluster: int = 8
    shared_threads: int = 768  # to aim for on each multiprocessor
    shared_registers: int = 64  # a thread is held to as few, if that lets another block in ...
    heavy_registers: int = 80  # ... or these, with two inputs or 64-bit elements or offsets

    # Tiles of columns.
    column_pack_bytes: int = 16
    column_bytes: int = 128  # a tile's width, unless lines are short ...
    min_column_bytes: int = 64  # ... or too long for the cluster
    column_slice_bytes: int = 49152  # short lines widen a tile up to this size
    column_threads: int = 512  # to aim for on each multiprocessor

    # Lines that are not held: reductions, and lines too long for the chip.
    stream_threads: int = 256
    stream_column_bytes: int = 512
    stream_chunks: int = 4  # for a thread, while a wider team is possible
    max_chunks: int = 32  # for a thread; also bounds the rounding error of its running sum
    part_chunks: int = 8  # for a thread, when it sums a part of a line ...
    write_chunks: int = 1  # ... and when it writes one
    stream_blocks: int = 4  # for each multiprocessor, below which lines are split


class Operation(NamedTuple):
    functor: Struct  # from softmax_ops.cuh
    state_bytes: int  # no less than the size of its State


class Tiling(NamedTuple):
    """A `Team` in softmax_team.cuh, and the block and cluster that it is part of."""

    packing: Packing
    teams: int  # in a block
    lanes: int
    items: int
    cluster: int = 1

    @property
    def block(self) -> int:
        return self.teams * self.lanes

    @property
    def lines(self) -> int:
        return self.teams * (self.packing.pack if self.packing.columns else 1)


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
        self.packing = lines.packing(lines.widest_pack, tuning.peel_row_bytes // itemsize)
        if self.packing.columns:
            self.packing = lines.packing(max(1, tuning.column_pack_bytes // itemsize))
        self.columns, self.pack, _ = self.packing
        self.pack_bytes = self.pack * itemsize
        # What a team goes through: the packs of a row, or the positions along a pack of columns.
        self.packs = max(1, lines.length // (1 if self.columns else self.pack))
        widest = PACK_BYTES // lines.widest_pack * self.pack
        self.items = _clamp(tuning.chunk_bytes // widest, 1, tuning.chunk_items)
        self.heavy = lines.input_bytes > itemsize or itemsize > 4 or itype == "i64"
        self.max_block = power_of_two_below(spec.max_threads_per_block)
        self.max_cluster = min(tuning.cluster, spec.max_cluster)

    def plan(self) -> Plan:
        plan = self._staged() or self._in_registers()
        return plan or (self._in_shared() if self.writes else None) or self._streamed()

    # ---- Regimes ----

    def _staged(self) -> Plan | None:
        tuning, lines = self.tuning, self.lines
        packed = self.pack == lines.widest_pack and not self.packing.peeled
        limit = tuning.stage_packed_row_bytes if packed else tuning.stage_row_bytes
        row_bytes = lines.length * self.itemsize
        if not lines.end_to_end or not 0 < row_bytes <= limit:
            return None
        packing = lines.packing(lines.widest_pack)
        lanes = power_of_two_above(ceil_div(lines.length, tuning.stage_elements))
        lanes = min(lanes, self.spec.warp_size)
        items = _bucket(ceil_div(lines.length // packing.pack, lanes))
        tiling = Tiling(packing, self._threads(tuning.threads) // lanes, lanes, items)
        rows = round_up(ceil_div(tuning.stage_bytes, row_bytes), tiling.teams)
        rows = min(rows, round_up(ceil_div(lines.count, self.spec.multiprocessors), tiling.teams))

        def buffer(array: int) -> int:
            nbytes = rows * lines.length * lines.arrays[array].dtype.itemsize
            return round_up(nbytes, PACK_BYTES) + PACK_BYTES

        shared = buffer(X) + (buffer(OUT) if self.writes else 0)
        if shared > shared_budget(self.spec):
            return None
        tasks = ceil_div(lines.count, rows)
        return Plan([self._launch("staged", tiling, tasks, rows, buffer(X), shared=shared)])

    def _in_registers(self) -> Plan | None:
        tuning, warp = self.tuning, self.spec.warp_size
        lanes, cluster = power_of_two_above(ceil_div(self.packs, self.items)), 1
        if self.columns:
            # Merging costs a state for each element of a pack, so a chunk is too little work.
            if lanes > 1:
                return None
        else:
            words = ceil_div(self.packs, warp) * self.pack * ceil_div(self.itemsize, 4)
            if lanes > warp and words <= tuning.warp_words:
                lanes = warp
            lanes = max(lanes, self._fewest_lanes())
            widest = _clamp(tuning.register_lanes, warp, self.max_block) if self.writes else warp
            if lanes > widest:
                lanes, cluster = widest, lanes // widest
            if cluster > (min(tuning.register_cluster, self.max_cluster) if self.writes else 1):
                return None
        items = _bucket(ceil_div(self.packs, lanes * cluster))
        light = tuning.threads * items * self.pack_bytes < tuning.block_bytes
        teams = max(1, self._threads(tuning.threads * (2 if light else 1)) // lanes)
        return self._whole(Tiling(self.packing, teams, lanes, items, cluster), "kInRegisters")

    def _in_shared(self) -> Plan | None:
        spec, tuning = self.spec, self.tuning
        slot_bytes = self.pack * self.lines.input_bytes
        team_bytes, teams = self.packs * slot_bytes, 1
        comfortable = min(tuning.slice_bytes, shared_budget(spec, blocks=2))
        if self.columns:
            roomy = power_of_two_below(min(tuning.column_slice_bytes, comfortable) // team_bytes)
            teams = self._column_teams(tuning.column_bytes, min(roomy, tuning.threads))
            fitting = power_of_two_below(comfortable * self.max_cluster // team_bytes)
            teams = min(teams, max(fitting, tuning.min_column_bytes // self.pack_bytes))
        tiles = ceil_div(self.lines.count, Tiling(self.packing, teams, 1, 1).lines)
        tile_bytes = teams * team_bytes
        spread = min(spec.multiprocessors // tiles, tile_bytes // tuning.min_slice_bytes)
        needed = power_of_two_above(ceil_div(tile_bytes, comfortable))
        cluster = min(max(needed, power_of_two_below(spread)), self.max_cluster)
        slice_bytes = tile_bytes // cluster
        if slice_bytes > tuning.max_slice_bytes:
            return None

        resident = resident_blocks(spec, spec.warp_size, slice_bytes)
        resident = min(resident, ceil_div(tiles * cluster, spec.multiprocessors))
        threads = (tuning.column_threads if self.columns else tuning.shared_threads) // resident
        items = ceil_div(self.items, 2) if self.heavy else self.items  # to fit the registers
        busy = teams * ceil_div(self.packs, cluster * items)
        block = max(teams, self._threads(power_of_two_above(min(threads, busy))))
        tiling = Tiling(self.packing, teams, block // teams, items, cluster)
        slots = ceil_div(self.packs, tiling.lanes * cluster)
        return self._whole(tiling, "kInShared", slots, slots * block * slot_bytes)

    def _streamed(self) -> Plan:
        spec, tuning, lines = self.spec, self.tuning, self.lines
        block = self._threads(tuning.stream_threads)
        enough = spec.multiprocessors * tuning.stream_blocks
        chunks = ceil_div(self.packs, self.items)
        teams = lines.count // (self.pack if self.columns else 1)
        to_fill = min(chunks, ceil_div(enough * block, teams))
        each = tuning.part_chunks if self.columns else tuning.stream_chunks  # columns merge slowly
        lanes = power_of_two_above(max(ceil_div(chunks, each), to_fill))
        if self.columns:
            teams = self._column_teams(tuning.stream_column_bytes, block // lanes)
            teams = min(teams, block)
        else:
            teams = block // _clamp(lanes, self._fewest_lanes(), block)
        tiling = Tiling(self.packing, teams, block // teams, self.items)
        while teams > 1 and self._merge_bytes(tiling) > shared_budget(spec):
            teams //= 2
            tiling = tiling._replace(teams=teams, lanes=max(tiling.lanes, spec.warp_size // teams))

        chunks, tiles = ceil_div(chunks, tiling.lanes), ceil_div(lines.count, tiling.lines)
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

    def _split(self, tiling: Tiling, chunks: int) -> Plan:
        """Sum parts of `chunks` chunks for each thread, merge them, then write."""
        count, warp = self.lines.count, self.spec.warp_size
        tiles = ceil_div(count, tiling.lines)

        def cut(chunks: int) -> tuple[int, tuple[Argument, ...]]:
            span = chunks * tiling.items * tiling.lanes
            parts = ceil_div(self.packs, span)
            return parts, (divisor(self.itype, parts), span)

        parts, cutting = cut(chunks)
        scratch = Scratch()
        states = scratch.take(count * parts * self.operation.state_bytes)
        block = self._threads(self.tuning.stream_threads)
        lanes = warp if parts <= warp * self.tuning.stream_chunks else block
        merging = Tiling(Packing(False, 1), block // lanes, lanes, 1)
        launches = [
            self._launch("sum_parts", tiling, tiles * parts, *cutting, states),
            self._launch("merge_parts", merging, ceil_div(count, merging.lines), parts, states),
        ]
        if self.writes:
            pieces, cutting = cut(self.tuning.write_chunks)
            arguments = (*cutting, states, parts)
            launches.append(
                self._launch("write_parts", tiling, tiles * pieces, *arguments, shared=0)
            )
        return Plan(launches, scratch.nbytes)

    def _whole(self, tiling: Tiling, hold: str, slots: int = 0, held: int = 0) -> Plan | None:
        """One launch, if shared memory has room to merge in after `held` bytes."""
        shared = held + self._merge_bytes(tiling)
        if shared > shared_budget(self.spec):
            return None
        span = round_up(ceil_div(self.packs, tiling.cluster), tiling.lanes)
        tasks = ceil_div(self.lines.count, tiling.lines) * tiling.cluster
        return Plan([self._launch("whole", tiling, tasks, span, slots, hold=hold, shared=shared)])

    # ---- Their common parts ----

    def _threads(self, wanted: int) -> int:
        return min(block_size(self.spec, wanted), self.max_block)

    def _fewest_lanes(self) -> int:
        """For a row: enough to coalesce, and for an element each of a head and a tail."""
        run = min(self.tuning.run_bytes // self.pack_bytes, power_of_two_below(self.packs))
        return _clamp(run, 2 * self.pack if self.packing.peeled else 1, self.spec.warp_size)

    def _column_teams(self, width_bytes: int, wanted: int) -> int:
        """A tile `width_bytes` wide if that many columns are adjacent, or `wanted` teams."""
        adjacent = power_of_two_above(self.lines.outer[-1].extent // self.pack)
        there_are = power_of_two_above(self.lines.count // self.pack)
        teams = max(min(width_bytes // self.pack_bytes, adjacent), min(wanted, there_are), 1)
        return min(teams, self.max_block)

    def _merge_bytes(self, tiling: Tiling) -> int:
        """The shared memory that `Team::merge` needs."""
        apart = tiling.teams if tiling.packing.columns else 1
        far = tiling.lanes // _clamp(self.spec.warp_size // apart, 1, tiling.lanes)
        if far == tiling.cluster == 1:
            return 0
        return (far + tiling.cluster + 1) * tiling.lines * self.operation.state_bytes

    def _min_blocks(self, block: int, shared: int) -> int:
        """Keeps registers from leaving shared memory unused."""
        registers = self.tuning.heavy_registers if self.heavy else self.tuning.shared_registers
        by_registers = self.spec.registers_per_multiprocessor // registers
        return min(resident_blocks(self.spec, block, shared), by_registers // block)

    def _launch(
        self,
        name: str,
        tiling: Tiling,
        tasks: int,
        *arguments: Argument,
        hold: str = "",
        shared: int | None = None,
    ) -> Launch:
        tuning, (columns, pack, peeled) = self.tuning, tiling.packing
        rereads = self.writes and (hold == "kNowhere" or name == "sum_parts")
        once = (tuning.reads_once and not rereads, tuning.writes_once)
        hints = ["kOnce" if each and name != "staged" else "kKeep" for each in once]
        geometry = f"{columns}, {tiling.lanes}, {pack}, {tiling.items}, {peeled}".lower()
        team = f"Team<{geometry}, {', '.join(hints)}>"
        shared = self._merge_bytes(tiling) if shared is None else shared
        min_blocks = self._min_blocks(tiling.block, shared) if hold == "kInShared" else 0
        parameters = (team, hold) if hold else (team,)
        kernel = Kernel(
            "softmax.cu", f"softmax_{name}", parameters, tiling.block, min_blocks, tiling.cluster
        )
        lines = self.lines.argument(self.itype, tiling.packing)
        functor = self.operation.functor
        return launch(self.spec, kernel, tasks, functor, lines, *arguments, shared=shared)
