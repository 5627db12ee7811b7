"""Plans the sort of each line's results (selection/sorting.cu)."""

from enum import IntEnum

from cupyops._core.device import DeviceSpec
from cupyops._core.layout import PACK_BYTES
from cupyops._planning.common.plan import (
    Kernel,
    Launch,
    Pointer,
    Scratch,
    Struct,
    bits_above,
    ceil_div,
    fast_divmod,
    launch,
    offset_size,
    power_of_two_below,
    power_of_two_block,
    round_up,
    shared_budget,
)
from cupyops._planning.primitives.ranked_lines import Lines, Results
from cupyops._planning.selection.radix import Goal
from cupyops._planning.selection.tuning import SelectTuning

_FILE = "selection/sorting.cu"
_STEP_BITS = 3  # bitonic steps in one launch


class Location(IntEnum):
    """Where a line's entries are."""

    INPUT = 0
    RESULTS = 1
    SCRATCH = 2


def sorted_quantiles(spec: DeviceSpec, lines: Lines, goal: Goal) -> Launch:
    kernel = Kernel(_FILE, "sorted_quantiles", (), power_of_two_block(spec))
    tasks = ceil_div(lines.count * goal.ranks, kernel.block)
    return launch(spec, kernel, tasks, lines.argument(), goal.argument)


def sort_lines(
    spec: DeviceSpec, scratch: Scratch | None, lines: Lines, results: Results
) -> list[Launch]:
    """Make the results a sorted copy of the lines."""
    return _Sort(spec, lines, results, lines.length).launches(scratch, Location.INPUT)


def sort_results(
    spec: DeviceSpec, scratch: Scratch, lines: Lines, results: Results, length: int
) -> list[Launch]:
    """Sort the first `length` results of each line."""
    if length <= 1:
        return []
    return _Sort(spec, lines, results, length).launches(scratch, Location.RESULTS)


class _Sort:
    def __init__(self, spec: DeviceSpec, lines: Lines, results: Results, length: int) -> None:
        self.spec, self.lines, self.results, self.length = spec, lines, results, length
        self.entry_bytes = lines.dtype.itemsize
        if results.positions:
            self.entry_bytes = 2 * max(self.entry_bytes, offset_size(lines.itype))
        tuning = spec.tuned(SelectTuning)
        wanted = tuning.sort_items // (2 if self.entry_bytes > PACK_BYTES else 1)
        block = power_of_two_block(spec)
        if lines.count <= spec.multiprocessors and length <= block * tuning.few_sort_items:
            wanted = min(wanted, tuning.few_sort_items)  # more threads, each with less to do
        while spec.warp_size * (wanted + 1) * self.entry_bytes > shared_budget(spec):
            wanted //= 2
        self.items = wanted + 1  # odd, so that the threads' ranges start in different banks
        fits = power_of_two_below(shared_budget(spec) // (self.items * self.entry_bytes))
        block = max(min(block, fits), spec.warp_size)
        self.block, self.tile = block, block * (self.items - 1)
        self.spare: Pointer | None = None

    def launches(self, scratch: Scratch | None, source: Location) -> list[Launch]:
        lines, length = self.lines, self.length
        counted = self.spec.tuned(SelectTuning).counted_length
        if length <= min(counted, power_of_two_block(self.spec)):
            return [self._by_counting(source)]
        if length <= self.tile:
            lane_bits = bits_above(ceil_div(length, self.items - 1))
            return [self._in_tiles(source, Location.RESULTS, lane_bits)]
        levels = int(bits_above(ceil_div(length, self.tile)))
        lane_bits, nbytes = self.block.bit_length() - 1, lines.count * length * self.entry_bytes
        if scratch is None or nbytes > 2 * lines.count * lines.length * lines.dtype.itemsize:
            launches = [self._in_tiles(source, Location.RESULTS, lane_bits)]
            for level in range(levels):
                launches += self._bitonic(self.tile.bit_length() + level)
                launches.append(self._in_tiles(Location.RESULTS, Location.RESULTS, lane_bits))
            return launches
        self.spare = scratch.take(nbytes)
        places = [
            Location.SCRATCH if left % 2 else Location.RESULTS for left in range(levels, -1, -1)
        ]
        merges = [self._merge(places[i], places[i + 1], i) for i in range(levels)]
        return [self._in_tiles(source, places[0], lane_bits), *merges]

    def _argument(self) -> Struct:
        lines, results = self.lines.argument(), self.results.argument(self.lines)
        name = f"selection::Sorting<{lines.ctype}, {results.ctype}, {self.entry_bytes}>"
        return Struct(name, (lines, results, self.spare, self.length))

    def _by_counting(self, source: Location) -> Launch:
        block = power_of_two_block(self.spec)
        shared = block * self.entry_bytes
        kernel = Kernel(_FILE, "sort_by_counting", (int(source), shared), block)
        tasks = ceil_div(self.lines.count, block // self.length)
        length = fast_divmod(self.lines.itype, self.length)
        return launch(self.spec, kernel, tasks, self._argument(), length, shared=shared)

    def _tiled(self, name: str, source: Location, to: Location, lanes: int, last: int) -> Launch:
        shared = self.block * self.items * self.entry_bytes
        kernel = Kernel(_FILE, name, (int(source), int(to), self.items, shared), self.block)
        line_tiles = ceil_div(self.length, self.tile)
        tiles = self.lines.count * line_tiles
        arguments = (self._argument(), fast_divmod(self.lines.itype, line_tiles), tiles, last)
        return launch(
            self.spec, kernel, ceil_div(tiles * lanes, self.block), *arguments, shared=shared
        )

    def _in_tiles(self, source: Location, to: Location, lane_bits: int) -> Launch:
        return self._tiled("sort_line_tiles", source, to, 1 << lane_bits, lane_bits)

    def _merge(self, source: Location, to: Location, level: int) -> Launch:
        return self._tiled("merge_line_tiles", source, to, self.block, self.tile << level)

    def _bitonic(self, stage: int) -> list[Launch]:
        """The steps across tiles of the merge into ranges of 2**stage."""
        kernel = Kernel(_FILE, "bitonic_steps", (_STEP_BITS,), power_of_two_block(self.spec))
        launches = []
        for top in range(stage, self.tile.bit_length() - 1, -_STEP_BITS):
            line_tasks = round_up(self.length, 1 << top) // (1 << _STEP_BITS)
            tasks = self.lines.count * line_tasks
            steps = (fast_divmod(self.lines.itype, line_tasks), tasks, stage, top - _STEP_BITS)
            blocks = ceil_div(tasks, kernel.block)
            launches.append(launch(self.spec, kernel, blocks, self._argument(), *steps))
        return launches
