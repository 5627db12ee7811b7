"""Turns a chosen tiling into launches of the kernels in softmax.cu."""

from enum import Enum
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
    ceil_div,
    fast_divmod,
    launch,
    resident_blocks,
    round_up,
    shared_budget,
)
from cupyops._planning.softmax.lines import OUT, Lines, Packing, X

SOURCE_FILE = "softmax/softmax.cu"


class Function(Enum):
    """The kernels in softmax.cu."""

    SMALL = "softmax_small"
    WHOLE = "softmax_whole"
    STAGED = "softmax_staged"
    SUM_PARTS = "softmax_sum_parts"
    MERGE_PARTS = "softmax_merge_parts"
    WRITE_PARTS = "softmax_write_parts"


class Storage(Enum):
    """Where a thread keeps its fragment between the two passes: `Storage` in fragment.cuh."""

    REGISTERS = "softmax::Storage::kRegisters"
    SHARED = "softmax::Storage::kShared"
    GLOBAL = "softmax::Storage::kGlobal"


class Computation(NamedTuple):
    functor: Struct  # from functors.cuh
    state_bytes: int  # at least the size of its State, which the kernels assert


class Tiling(NamedTuple):
    """A `LineGroup` in line_group.cuh, and the block and cluster that it is part of."""

    packing: Packing
    groups: int  # in a block
    lanes: int  # threads in a group
    items: int  # packs that a thread loads at a time
    columns: bool = False
    lane_stride: int = 1
    cluster: int = 1

    @property
    def block(self) -> int:
        return self.groups * self.lanes

    @property
    def tile_lines(self) -> int:
        return self.groups * (self.packing.pack if self.columns else 1)

    def merge_states(self, warp_size: int) -> int:
        """The states in shared memory that `LineGroup::merge` needs, which it asserts."""
        warps = self.lanes // max(1, min(warp_size // self.lane_stride, self.lanes))
        return 0 if warps == self.cluster == 1 else (warps + self.cluster + 1) * self.tile_lines


class Launcher(NamedTuple):
    """Builds the plan for each regime. Returns None if it would need too much shared memory."""

    spec: DeviceSpec
    lines: Lines
    itype: str
    computation: Computation

    def staged(self, tiling: Tiling, rows: int) -> LaunchPlan | None:
        """One launch, in which a block stages `rows` lines at a time."""
        lines = self.lines

        def buffer(array: int) -> int:
            nbytes = rows * lines.length * lines.arrays[array].dtype.itemsize
            return round_up(nbytes, PACK_BYTES) + PACK_BYTES  # room to match the array's alignment

        shared = buffer(X) + (buffer(OUT) if OUT in lines.arrays else 0)
        if shared > shared_budget(self.spec):
            return None
        tasks = ceil_div(lines.count, rows)
        kernel = self._kernel(Function.STAGED, tiling)
        return LaunchPlan([self._launch(kernel, tiling, tasks, shared, rows, buffer(X))])

    def whole(self, tiling: Tiling, storage: Storage, max_threads: int = 0) -> LaunchPlan | None:
        """One launch, in which a cluster owns whole lines.

        With `max_threads`, registers are limited so that as many threads as shared memory allows,
        up to that number, fit a multiprocessor.
        """
        part_packs = round_up(ceil_div(self._packs(tiling), tiling.cluster), tiling.lanes)
        slots = part_packs // tiling.lanes if storage is Storage.SHARED else 0
        shared = slots * tiling.block * tiling.packing.pack * self.lines.input_bytes
        shared += self.merge_bytes(tiling)
        if shared > shared_budget(self.spec):
            return None
        kernel = self._kernel(Function.WHOLE, tiling, storage.value)
        if max_threads:
            resident = resident_blocks(self.spec, tiling.block, shared)
            kernel = kernel._replace(min_blocks=min(resident, max_threads // tiling.block))
        tasks = self._tiles(tiling) * tiling.cluster
        return LaunchPlan([self._launch(kernel, tiling, tasks, shared, part_packs, slots)])

    def parts(self, tiling: Tiling, chunks: int) -> int:
        """How many parts a line has, if a thread takes `chunks` chunks of each."""
        return ceil_div(self._packs(tiling), chunks * tiling.items * tiling.lanes)

    def split(self, tiling: Tiling, chunks: int, merging: Tiling) -> LaunchPlan:
        """Sums parts of `chunks` chunks for each thread, merges their states, then writes."""
        parts, tiles, scratch = self.parts(tiling, chunks), self._tiles(tiling), Scratch()
        states = scratch.take(self.lines.count * parts * self.computation.state_bytes)

        def over_parts(function: Function, chunks: int, shared: int) -> Launch:
            count, part_packs = self.parts(tiling, chunks), chunks * tiling.items * tiling.lanes
            grid = Struct(f"softmax::Parts<{self.itype}>", (count, fast_divmod(self.itype, tiles)))
            kernel = self._kernel(function, tiling)
            return self._launch(kernel, tiling, tiles * count, shared, grid, part_packs, states)

        merge, shared = self._kernel(Function.MERGE_PARTS, merging), self.merge_bytes(merging)
        launches = [
            over_parts(Function.SUM_PARTS, chunks, self.merge_bytes(tiling)),
            self._launch(merge, merging, self._tiles(merging), shared, parts, states),
        ]
        if OUT in self.lines.arrays:
            launches.append(over_parts(Function.WRITE_PARTS, 1, shared=0))
        return LaunchPlan(launches, scratch.nbytes)

    def merge_bytes(self, tiling: Tiling) -> int:
        return tiling.merge_states(self.spec.warp_size) * self.computation.state_bytes

    def _packs(self, tiling: Tiling) -> int:
        return self.lines.packs(tiling.packing.pack)

    def _tiles(self, tiling: Tiling) -> int:
        return self.lines.tiles(tiling.tile_lines, tiling.packing)

    def _kernel(self, function: Function, tiling: Tiling, *parameters: str) -> Kernel:
        pack, peeled = tiling.packing
        arrangement = (tiling.columns, tiling.lanes, pack, tiling.items, peeled, tiling.lane_stride)
        reserved = (self.computation.state_bytes, tiling.merge_states(self.spec.warp_size))
        group = f"softmax::LineGroup<{', '.join(map(str, arrangement + reserved)).lower()}>"
        return Kernel(
            SOURCE_FILE, function.value, (group, *parameters), tiling.block, cluster=tiling.cluster
        )

    def _launch(
        self, kernel: Kernel, tiling: Tiling, tasks: int, shared: int, *arguments: Argument
    ) -> Launch:
        lines = self.lines.argument(self.itype, tiling.packing.pack)
        functor = self.computation.functor
        return launch(self.spec, kernel, tasks, functor, lines, *arguments, shared=shared)
