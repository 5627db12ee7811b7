"""Plans `sample`: short rows in registers, and long ones by tiles.

Methods:

  in registers   A row fits one warp. The filters' edges are found by bisection on keys.
  by tiles       One pass keeps each tile's maximum and sum. A block then finds the edges by a radix
                 select on counts and masses, which skips tiles below the edges and lists the
                 candidates once they are few. It draws from one tile.
  by candidates  A small `top_k`. The tiles' maxima give a bound, and the few logits that reach it
                 are listed and ranked by counting.
  split          A few very long rows, with a launch for each pass of the radix select.
"""

from dataclasses import dataclass

from cupyops._core.device import DeviceSpec
from cupyops._core.layout import PACK_BYTES
from cupyops._core.symbolic import largest, smallest
from cupyops._planning.common.plan import (
    Argument,
    Kernel,
    Launch,
    LaunchPlan,
    Scratch,
    Struct,
    bits_above,
    ceil_div,
    fast_divmod,
    launch,
    power_of_two_below,
    power_of_two_block,
    resident_blocks,
    shared_budget,
)
from cupyops._planning.sampling.problem import Problem

_SHORT_ROWS, _LONG_ROWS = "sampling/short_rows.cu", "sampling/long_rows.cu"
_BUCKETS = 256  # kBuckets in histogram.cuh: a pass settles one byte of a key
_COPY_BYTES = 8 * _BUCKETS  # of one copy of a histogram
_TOTALS_BYTES = _COPY_BYTES + 16
_PASS_BYTES = _TOTALS_BYTES + 128


@dataclass(frozen=True)
class SampleTuning:
    """The numbers were chosen on an H100 80GB HBM3. Thread counts are powers of two."""

    short_items: int = 16  # logits for a thread, in a row that fits one warp
    tile_bytes: int = 64  # for a thread, of a tile
    warp_tiles: int = 8  # a row's block grows if its warps would each pass over more tiles
    draw_warp_tiles: int = 64  # the same without top_k or top_p, where it reads only summaries
    busy_factor: int = 3  # times as many tiles, if the rows fill the device without it growing
    row_threads: tuple[int, ...] = (256, 1024)  # the blocks that a row may get, beyond one warp
    copy_threads: int = 16  # for each copy of the histogram
    copies: int = 32  # max; one for each bank of shared memory
    resident_threads: int = 1024  # registers are limited so that a multiprocessor holds this many
    split_length: int = 3 * 2**16  # longer rows are split, if they are few
    split_share: int = 4  # few means at most one for this many multiprocessors
    split_threads: int = 512
    split_summaries: int = 8  # that a thread loads at a time


def plan_sample(spec: DeviceSpec, problem: Problem) -> LaunchPlan:
    planner = _Planner(spec, problem)
    if not problem.rows:
        return LaunchPlan(planner.advance_seed())
    if problem.covered <= spec.warp_size * planner.tuning.short_items:
        return LaunchPlan([*planner.advance_seed(), planner.short_rows()])
    return planner.long_rows()


class _Planner:
    def __init__(self, spec: DeviceSpec, problem: Problem) -> None:
        self.spec, self.problem, self.tuning = spec, problem, spec.tuned(SampleTuning)

    def advance_seed(self) -> list[Launch]:
        seed = self.problem.device_seed
        kernel = Kernel(_SHORT_ROWS, "advance_seed", (), self.spec.warp_size)
        return [launch(self.spec, kernel, 1, seed)] if seed else []

    def short_rows(self) -> Launch:
        problem, items = self.problem, self.tuning.short_items
        lane_bits = bits_above(ceil_div(problem.covered, items))
        kernel = Kernel(_SHORT_ROWS, "sample_short_rows", (items,), self._block())
        tasks = ceil_div(problem.rows * (1 << lane_bits), kernel.block)
        return launch(self.spec, kernel, tasks, problem.argument, lane_bits)

    def long_rows(self) -> LaunchPlan:
        spec, problem, tuning, scratch = self.spec, self.problem, self.tuning, Scratch()
        items = tuning.tile_bytes // problem.itemsize
        tiles = ceil_div(problem.covered, items * spec.warp_size)
        summary_bytes = 3 * max(problem.itemsize, 4)
        summaries = scratch.take(problem.rows * tiles * summary_bytes)
        is_few = tuning.split_share * problem.rows <= spec.multiprocessors
        is_split = is_few and problem.covered > tuning.split_length
        unroll = tuning.split_summaries if is_split else 1
        tiled = Struct(
            f"sampling::Tiled<{problem.argument.ctype}, {items}, {unroll}, {summary_bytes}>",
            (problem.argument, summaries, fast_divmod(problem.itype, tiles)),
        )
        kernel = Kernel(_LONG_ROWS, "sample_summarise", (), self._block())
        tasks = ceil_div(problem.rows * tiles * spec.warp_size, kernel.block)
        rest = self._split(tiled, tiles, scratch) if is_split else [self._whole(tiled, tiles)]
        return LaunchPlan([launch(spec, kernel, tasks, tiled), *rest], scratch.nbytes)

    def _whole(self, tiled: Struct, tiles: int) -> Launch:
        spec, tuning = self.spec, self.tuning
        most = tuning.warp_tiles if self.problem.selections else tuning.draw_warp_tiles
        for block in map(self._block, (spec.warp_size, *tuning.row_threads)):
            is_busy = self.problem.rows * block >= spec.multiprocessors * tuning.resident_threads
            if tiles <= most * (tuning.busy_factor if is_busy else 1) * (block // spec.warp_size):
                break
        return self._selecting("sample_whole_rows", block, self.problem.rows, tiled)

    def _split(self, tiled: Struct, tiles: int, scratch: Scratch) -> list[Launch]:
        spec, problem, tuning, rows = self.spec, self.problem, self.tuning, self.problem.rows
        count = problem.selections * problem.itemsize + 1  # the last pass weighs the tiles
        passes = (tiled, scratch.take(rows * count * _PASS_BYTES), count)
        block, widest = self._block(tuning.split_threads), self._block(tuning.row_threads[-1])
        resident = self._resident(block)
        wanted = largest(spec.multiprocessors * resident // rows, 1)
        part_tiles = ceil_div(tiles, smallest(ceil_div(tiles * spec.warp_size, block), wanted))
        parts = ceil_div(tiles, part_tiles)
        division = (fast_divmod(problem.itype, parts), part_tiles)
        begin = Kernel(_LONG_ROWS, "sample_begin", (_PASS_BYTES,), widest)
        steps = [
            self._selecting("sample_pass", block, rows * parts, *passes, number, *division)
            for number in range(count)
        ]
        finish = Kernel(_LONG_ROWS, "sample_finish", (), widest)
        return [launch(spec, begin, rows, *passes), *steps, launch(spec, finish, rows, *passes)]

    def _block(self, threads: int | None = None) -> int:
        return power_of_two_block(self.spec, threads)

    def _histogram(self, block: int) -> tuple[int, int]:
        """The copies and the bytes of a `Histogram`, or zeros for a call without top_k or top_p."""
        if not self.problem.selections:
            return 0, 0
        others = _TOTALS_BYTES + 2 * block * self.problem.itemsize + PACK_BYTES  # and the list
        room = (shared_budget(self.spec) - others) // _COPY_BYTES
        copies = power_of_two_below(
            min(block // self.tuning.copy_threads, room, self.tuning.copies)
        )
        return copies, copies * _COPY_BYTES + others

    def _resident(self, block: int) -> int:
        _, shared = self._histogram(block)
        wanted = ceil_div(self.tuning.resident_threads, block)
        return min(resident_blocks(self.spec, block, shared), wanted)

    def _selecting(self, function: str, block: int, tasks: int, *arguments: Argument) -> Launch:
        copies, shared = self._histogram(block)
        kernel = Kernel(_LONG_ROWS, function, (copies, shared), block, self._resident(block))
        return launch(self.spec, kernel, tasks, *arguments, shared=shared)
