"""Chooses a regime and a tiling for a set of lines, whatever the computation."""

from cupyops._core.device import DeviceSpec
from cupyops._core.layout import PACK_BYTES
from cupyops._core.symbolic import scaled
from cupyops._planning.common.plan import (
    LINE_BYTES,
    LaunchPlan,
    block_size,
    ceil_div,
    power_of_two_above,
    power_of_two_below,
    resident_blocks,
    round_up,
    shared_budget,
)
from cupyops._planning.softmax.launches import Computation, Launcher, Storage, Tiling
from cupyops._planning.softmax.lines import OUT, Lines, Packing, X
from cupyops._planning.softmax.tuning import SoftmaxTuning

_SCRATCH_RATIO = 128  # min bytes of input for each byte of scratch


def _bucket(items: int) -> int:
    """Rounds up to 1, 2, 3, 4, 6, 8, 12, 16, ...: few kernels, with under a third as padding."""
    return round_up(max(items, 1), max(1, power_of_two_above(items) // 4))


def _clamp(value: int, low: int, high: int) -> int:
    """`low` wins if the bounds cross."""
    return max(low, min(value, high))


class Planner:
    """Tries each regime in turn, from the shortest lines to the longest."""

    def __init__(
        self, spec: DeviceSpec, lines: Lines, itype: str, computation: Computation
    ) -> None:
        self.spec, self.lines, self.computation = spec, lines, computation
        self.launcher = Launcher(spec, lines, itype, computation)
        self.tuning = tuning = spec.tuned(SoftmaxTuning)
        self.itemsize = itemsize = lines.arrays[X].dtype.itemsize
        self.writes = OUT in lines.arrays
        self.packing = lines.packing(tuning.peel_row_bytes // itemsize)
        self.pack = self.packing.pack
        self.pack_bytes = self.pack * itemsize
        self.pack_lines = self.pack if lines.columns else 1
        # Whether neighbouring lines share cache lines, so that a block should take a column tile.
        self.tiled = lines.columns or lines.transposes_lines
        self.packs = lines.packs(self.pack)
        max_pack_bytes = PACK_BYTES // lines.max_pack * self.pack
        self.items = _clamp(tuning.chunk_bytes // max_pack_bytes, 1, tuning.chunk_items)
        # A second input or wide offsets leave registers for only half a chunk.
        self.halves_chunk = lines.input_bytes > itemsize or itype == "i64"
        self.heavy = self.halves_chunk or itemsize > 4  # uses many registers
        self.max_block = power_of_two_below(spec.max_threads_per_block)
        self.max_cluster = min(tuning.cluster, spec.max_cluster)

    def plan(self) -> LaunchPlan:
        plan = self._staged() or self._in_registers()
        if self.writes:
            plan = plan or self._peeled_columns() or self._in_shared()
        return plan or self._streamed()

    # ---- Regimes ----

    def _staged(self) -> LaunchPlan | None:
        spec, tuning, lines = self.spec, self.tuning, self.lines
        slab, line_bytes = lines.slab_lines, lines.length * self.itemsize
        words = lines.length * ceil_div(self.itemsize, 4)
        lanes = power_of_two_above(ceil_div(words, tuning.stage_words))
        if not slab * line_bytes or lanes > spec.warp_size or not self._worth_staging(slab):
            return None
        packing = Packing(1) if lines.columns else lines.packing()
        items = _bucket(ceil_div(lines.length // packing.pack, lanes))
        groups = self._threads(tuning.stage_threads) // lanes
        lane_stride = spec.warp_size // lanes if lines.columns else 1
        tiling = Tiling(packing, groups, lanes, items, lines.columns, lane_stride)
        rows = min(
            ceil_div(tuning.stage_bytes, line_bytes), ceil_div(lines.count, spec.multiprocessors)
        )
        rows = max(round_up(rows, groups) // slab, 1) * slab
        return self.launcher.staged(tiling, rows)

    def _in_registers(self) -> LaunchPlan | None:
        block = self._threads(self.tuning.threads)
        lanes = max(power_of_two_above(ceil_div(self.packs, self.items)), self._min_lanes())
        if self.tiled:  # a pack has a state for each line: too much to merge after one chunk
            max_lanes = self._min_lanes()
        else:
            max_lanes = block if self.writes else self.spec.warp_size
        if lanes > max_lanes:
            return None
        items = _bucket(ceil_div(self.packs, lanes))
        return self.launcher.whole(self._tiling(block // lanes, lanes, items), Storage.REGISTERS)

    def _peeled_columns(self) -> LaunchPlan | None:
        """Column tiles of whole packs, where the rows' alignment allows only narrow ones."""
        spec, lines, tuning, groups = self.spec, self.lines, self.tuning, self.tuning.peel_groups
        nbytes = lines.count * lines.length * self.itemsize
        if self.pack == lines.max_pack or nbytes < tuning.peel_column_bytes:
            return None
        packing = lines.peeled_columns()
        if packing is None or lines.outer[-1].extent < 4 * groups * packing.pack:
            return None
        group_bytes = lines.length * packing.pack * lines.input_bytes
        # The more lines a pack has, the more states a cluster must merge.
        blocks = self.max_cluster if self.itemsize > 2 else min(2, self.max_cluster)
        groups *= 2 if 2 * groups * group_bytes <= blocks * tuning.slice_bytes else 1
        needed = power_of_two_above(ceil_div(groups * group_bytes, tuning.slice_bytes))
        cluster = min(needed, self.max_cluster)
        block = max(tuning.threads * (1 + (needed > cluster)), packing.pack * spec.warp_size)
        if block > self.max_block:
            return None
        items = tuning.chunk_bytes // PACK_BYTES
        tiling = Tiling(packing, groups, block // groups, items, True, groups, cluster)
        return self.launcher.whole(tiling, Storage.SHARED, self._threads_by_registers())

    def _in_shared(self) -> LaunchPlan | None:
        spec, tuning = self.spec, self.tuning
        slot_bytes = self.pack * self.lines.input_bytes
        group_bytes, groups = self.packs * slot_bytes, 1
        target_bytes = min(tuning.slice_bytes, shared_budget(spec, blocks=2))
        if self.tiled:
            widened = power_of_two_below(target_bytes // group_bytes)
            max_groups = tuning.threads // self._min_lanes()
            groups = self._tile_groups(LINE_BYTES, min(widened, max_groups))
            fitting = power_of_two_below(target_bytes * self.max_cluster // group_bytes)
            groups = min(
                groups, max(fitting, tuning.min_column_bytes // (self.pack_lines * self.itemsize))
            )
        tiles = self._tiles(groups)
        tile_bytes = groups * group_bytes
        to_fill = spec.multiprocessors // tiles
        needed = power_of_two_above(ceil_div(tile_bytes, target_bytes))
        cluster = min(max(needed, power_of_two_below(to_fill)), self.max_cluster)
        slice_bytes = tile_bytes // cluster
        if slice_bytes > tuning.max_slice_bytes:
            return None

        resident = resident_blocks(spec, spec.warp_size, slice_bytes)
        resident = min(resident, ceil_div(tiles * cluster, spec.multiprocessors))
        threads = (tuning.column_threads if self.tiled else tuning.shared_threads) // resident
        items = ceil_div(self.items, 2) if self.halves_chunk else self.items
        useful_threads = groups * ceil_div(self.packs, cluster * items)
        # Two blocks to a multiprocessor, if they fit, so that one computes while the other loads.
        max_threads = power_of_two_below(self._threads_by_registers() // min(resident, 2))
        block = self._threads(min(power_of_two_above(min(threads, useful_threads)), max_threads))
        block = min(max(block, groups * self._min_lanes() if self.tiled else 1), self.max_block)
        tiling = self._tiling(groups, block // groups, items)._replace(cluster=cluster)
        if cluster > 1 and not self.tiled and self.packs <= cluster * tiling.lanes * items:
            return self.launcher.whole(tiling, Storage.REGISTERS)
        return self.launcher.whole(tiling, Storage.SHARED, self._threads_by_registers())

    def _streamed(self) -> LaunchPlan:
        spec, tuning, lines = self.spec, self.tuning, self.lines
        block = self._threads(tuning.threads)
        target_blocks = spec.multiprocessors * tuning.stream_blocks
        chunks = ceil_div(self.packs, self.items)
        to_fill = min(chunks, ceil_div(target_blocks * block, lines.count // self.pack_lines))
        # A column tile has many states to merge, so its threads take more chunks each.
        thread_chunks = tuning.part_chunks if self.tiled else tuning.stream_chunks
        lanes = power_of_two_above(max(ceil_div(chunks, thread_chunks), to_fill))
        if self.tiled:
            groups = self._tile_groups(tuning.stream_column_bytes, block // lanes)
            groups = min(groups, block // self._min_lanes())
        else:
            groups = block // _clamp(lanes, self._min_lanes(), block)
        tiling = self._tiling(groups, block // groups, self.items)
        while groups > 1 and self.launcher.merge_bytes(tiling) > shared_budget(spec):
            groups //= 2
            tiling = self._tiling(groups, max(tiling.lanes, spec.warp_size // groups), self.items)

        chunks, tiles = ceil_div(chunks, tiling.lanes), self._tiles(groups)
        parts = max(
            ceil_div(chunks, tuning.max_chunks), min(ceil_div(target_blocks, tiles), chunks)
        )
        # A cluster saves two launches, which outweighs full occupancy when the parts are small.
        cluster = min(power_of_two_above(parts), self.max_cluster)
        if parts <= cluster or chunks <= cluster * tuning.stream_chunks:
            whole = self.launcher.whole(tiling._replace(cluster=cluster), Storage.GLOBAL)
            if whole is not None:
                return whole
        max_parts = lines.length * self.itemsize // (_SCRATCH_RATIO * self.computation.state_bytes)
        parts = min(max(parts, ceil_div(chunks, tuning.part_chunks)), max_parts)
        whole = self.launcher.whole(tiling, Storage.GLOBAL) if parts <= 1 else None
        return whole or self._split(tiling, ceil_div(chunks, max(parts, 1)))

    def _split(self, tiling: Tiling, chunks: int) -> LaunchPlan:
        """A warp merges the states of a line's parts, or a block if there are many."""
        block, warp = self._threads(self.tuning.threads), self.spec.warp_size
        few = self.launcher.parts(tiling, chunks) <= warp * self.tuning.stream_chunks
        lanes = warp if few else block
        return self.launcher.split(tiling, chunks, Tiling(Packing(1), block // lanes, lanes, 1))

    # ---- Helpers ----

    def _threads(self, wanted: int) -> int:
        return min(block_size(self.spec, wanted), self.max_block)

    def _worth_staging(self, slab: int) -> bool:
        tuning, lines = self.tuning, self.lines
        nbytes = slab * lines.length * self.itemsize
        packed = self.pack == lines.max_pack and not self.packing.peeled
        if not lines.columns:
            padded = power_of_two_above(self.packs) > scaled(self.packs, tuning.stage_padding)
            fits = packed and not (padded and self.itemsize > 4)
            return nbytes <= (tuning.stage_packed_row_bytes if fits else tuning.stage_row_bytes)
        if packed and slab * self.itemsize > tuning.stage_packed_row_bytes:
            return False
        return nbytes <= tuning.stage_slab_bytes and lines.count >= slab * self.spec.multiprocessors

    def _tiles(self, groups: int) -> int:
        return ceil_div(self.lines.count, groups * self.pack_lines)

    def _min_lanes(self) -> int:
        """Enough to coalesce along a line, and for one lane to each element of a head and tail."""
        if self.tiled:
            run = self.tuning.transpose_threads if self.lines.transposes_lines else 1
        else:
            tuning, light = self.tuning, self.writes and not self.heavy
            run = (tuning.write_run_bytes if light else tuning.run_bytes) // self.pack_bytes
        peel_lanes = 2 * self.pack if self.packing.peeled else 1
        return _clamp(min(run, power_of_two_below(self.packs)), peel_lanes, self.spec.warp_size)

    def _tile_groups(self, width_bytes: int, wanted: int) -> int:
        """The groups in a column tile: `width_bytes` of adjacent lines, or `wanted` if more."""
        adjacent = power_of_two_above(self.lines.outer[-1].extent // self.pack_lines)
        available = power_of_two_above(self.lines.count // self.pack_lines)
        groups = min(width_bytes // (self.pack_lines * self.itemsize), adjacent)
        return min(max(groups, min(wanted, available), 1), self.max_block)

    def _tiling(self, groups: int, lanes: int, items: int) -> Tiling:
        columns, warp = self.lines.columns, self.spec.warp_size
        lane_stride = groups if columns else 1
        if self.lines.transposes_lines:  # a warp must cover several elements in both directions
            threads = self.tuning.transpose_threads
            lane_stride = min(groups, max(threads if columns else warp // threads, warp // lanes))
        return Tiling(self.packing, groups, lanes, items, columns, lane_stride)

    def _threads_by_registers(self) -> int:
        registers = self.tuning.heavy_registers if self.heavy else self.tuning.shared_registers
        return self.spec.registers_per_multiprocessor // registers
