"""Plans `sample`: short rows in registers, and long ones by tiles."""

from dataclasses import dataclass
from typing import NamedTuple

from cupyops._core.device import DeviceSpec
from cupyops._core.dtypes import C_TYPES
from cupyops._core.layout import PACK_BYTES, Layout, coalesce, reach, trips, widest_pack
from cupyops._core.symbolic import smallest
from cupyops._planning.common.plan import (
    Argument,
    Kernel,
    Launch,
    LaunchPlan,
    Pointer,
    Scratch,
    Struct,
    Value,
    block_size,
    ceil_div,
    fast_divmod,
    launch,
    offset_calculator,
    offset_type,
    power_of_two_below,
    resident_blocks,
    shared_budget,
)

_LOGITS, _CLASSES, _LOGPROBS, _SEED, _SETTINGS = range(
    5
)  # operands; the settings are the last four

_SHORT_ROWS, _LONG_ROWS = "sampling/short_rows.cu", "sampling/long_rows.cu"
_BUCKETS = 256  # kBuckets in search.cuh: a pass settles one byte of a key
_COPY_BYTES = 8 * _BUCKETS  # of one copy of a histogram, and of its totals
_PASS_BYTES = _COPY_BYTES + 128
_MAX_COPIES = 32  # one for each bank


@dataclass(frozen=True)
class SampleTuning:
    """The numbers were chosen on an H100 80GB HBM3. Thread counts are powers of two."""

    threads: int = 256  # in a block of short rows, or of tiles to summarise
    short_items: int = 16  # logits for a thread, in a row that fits one warp
    tile_bytes: int = 64  # for a thread, of a tile
    warp_tiles: int = 8  # a row's block grows if its warps would each pass over more tiles
    draw_warp_tiles: int = 256  # the same without top_k or top_p, where it reads only summaries
    row_threads: tuple[int, ...] = (256, 1024)  # the blocks that a row may get, beyond one warp
    copy_threads: int = 16  # for each copy of the histogram
    split_length: int = 2**18  # longer rows are split, if they are few
    split_share: int = 2  # few means at most one for this many multiprocessors
    split_threads: int = 512
    split_summaries: int = 8  # that a thread loads at a time


class Filters(NamedTuple):
    """Which filters a call was given. The others' settings are scalars that keep every class."""

    top_k: bool
    top_p: bool


def plan_sample(
    spec: DeviceSpec,
    filters: Filters,
    with_logprobs: bool,
    logits: Layout,
    seed: Layout,
    *settings: Layout,
) -> LaunchPlan:
    """Operands: logits, the dense classes and logprobs, seed, temperature, top_k, top_p, min_p."""
    planner = _Planner(spec, filters, with_logprobs, logits, seed, settings)
    if not planner.rows:
        return LaunchPlan(planner.advance_seed())
    if planner.covered <= spec.warp_size * planner.tuning.short_items:
        return LaunchPlan([*planner.advance_seed(), planner.short_rows()])
    return planner.long_rows()


def _seed(seed: Layout) -> Struct:
    if seed.by_value:
        return Struct("sampling::FixedSeed", (Value(_SEED, "u64"),))
    return Struct("sampling::DeviceSeed", (Pointer(_SEED), Pointer(_SEED, seed.strides[0])))


def _setting(operand: int, layout: Layout, itype: str) -> Struct:
    if layout.by_value:
        return Struct("sampling::Scalar", (Value(operand, "double"),))
    offsets = offset_calculator(itype, coalesce(layout.shape, layout.steps))
    name = f"sampling::PerRow<{C_TYPES[layout.dtype]}, {offsets.ctype}>"
    return Struct(name, (Pointer(operand), offsets))


class _Planner:
    def __init__(
        self,
        spec: DeviceSpec,
        filters: Filters,
        with_logprobs: bool,
        logits: Layout,
        seed: Layout,
        settings: tuple[Layout, ...],
    ) -> None:
        self.spec, self.tuning, self.filters, self.seed = (
            spec,
            spec.tuned(SampleTuning),
            filters,
            seed,
        )
        (*shape, length), (*steps, step) = logits.shape, logits.steps
        loops = coalesce(shape, steps)
        self.rows, self.length, self.itemsize = trips(loops), length, logits.dtype.itemsize
        self.block = power_of_two_below(block_size(spec, self.tuning.threads))

        # Packs are aligned, so an unaligned row is covered from a little before its start.
        pack = PACK_BYTES // self.itemsize
        is_aligned = step != 1 or widest_pack(logits, *[each.steps[0] for each in loops]) == pack
        self.covered = length if is_aligned else length + pack - 1

        reaches = [reach(coalesce(each.shape, each.steps), 0) for each in (logits, *settings)]
        self.itype = itype = offset_type(spec, logits.size, self.rows, *reaches)
        element = C_TYPES[logits.dtype]
        given = [_setting(_SETTINGS + i, each, itype) for i, each in enumerate(settings)]
        types = ", ".join(each.ctype for each in given)
        parts = (
            Struct(
                f"sampling::Logits<{element}, {itype}, {len(loops)}>",
                (Pointer(_LOGITS), offset_calculator(itype, loops), self.rows, length, step),
            ),
            Struct(f"sampling::Settings<{str(any(filters)).lower()}, {types}>", given),
            _seed(seed),
        )
        results = (Pointer(_CLASSES), Pointer(_LOGPROBS) if with_logprobs else None)
        self.problem = Struct(
            f"sampling::Problem<{', '.join(each.ctype for each in parts)}>",
            (*parts, Struct(f"sampling::Results<{element}>", results)),
        )

    def advance_seed(self) -> list[Launch]:
        kernel = Kernel(_SHORT_ROWS, "advance_seed", (), self.spec.warp_size)
        return [] if self.seed.by_value else [launch(self.spec, kernel, 1, _seed(self.seed))]

    def short_rows(self) -> Launch:
        items = self.tuning.short_items
        lane_bits = (ceil_div(self.covered, items) - 1).bit_length() if self.covered else 0
        kernel = Kernel(_SHORT_ROWS, "sample_short_rows", (items,), self.block)
        tasks = ceil_div(self.rows * (1 << lane_bits), self.block)
        return launch(self.spec, kernel, tasks, self.problem, lane_bits)

    def long_rows(self) -> LaunchPlan:
        spec, tuning, scratch = self.spec, self.tuning, Scratch()
        items, summary_bytes = tuning.tile_bytes // self.itemsize, 24 if self.itemsize == 8 else 12
        tiles = ceil_div(self.covered, items * spec.warp_size)
        summaries = scratch.take(self.rows * tiles * summary_bytes)
        is_few = tuning.split_share * self.rows <= spec.multiprocessors
        is_split = is_few and self.length > tuning.split_length
        unroll = tuning.split_summaries if is_split else 1
        problem = Struct(
            f"sampling::Tiled<{self.problem.ctype}, {items}, {unroll}, {summary_bytes}>",
            (self.problem, summaries, fast_divmod(self.itype, tiles)),
        )
        kernel = Kernel(_LONG_ROWS, "sample_summarise", (), self.block)
        tasks = ceil_div(self.rows * tiles * spec.warp_size, self.block)
        launches = [launch(spec, kernel, tasks, problem)]
        if is_split:
            launches += self._split_rows(problem, tiles, scratch)
        else:
            launches.append(
                self._over_tiles("sample_whole_rows", self._row_block(tiles), self.rows, problem)
            )
        return LaunchPlan(launches, scratch.nbytes)

    def _row_block(self, tiles: int) -> int:
        spec, tuning = self.spec, self.tuning
        most = tuning.warp_tiles if any(self.filters) else tuning.draw_warp_tiles
        for threads in (spec.warp_size, *tuning.row_threads):
            block = power_of_two_below(block_size(spec, threads))
            if tiles <= most * (block // spec.warp_size):
                break
        return block

    def _split_rows(self, problem: Struct, tiles: int, scratch: Scratch) -> list[Launch]:
        spec, tuning = self.spec, self.tuning
        count = sum(self.filters) * self.itemsize + 1  # the last weighs the tiles
        passes = (problem, scratch.take(self.rows * count * _PASS_BYTES), count)
        block = power_of_two_below(block_size(spec, tuning.split_threads))
        blocks = spec.multiprocessors * smallest(
            resident_blocks(spec, block, self._shared(block)), 2
        )
        part_tiles = ceil_div(
            tiles, smallest(ceil_div(tiles * spec.warp_size, block), ceil_div(blocks, self.rows))
        )
        parts = ceil_div(tiles, part_tiles)
        division = (fast_divmod(self.itype, parts), part_tiles)
        widest = power_of_two_below(block_size(spec, tuning.row_threads[-1]))
        return [
            launch(
                spec, Kernel(_LONG_ROWS, "sample_begin", (_PASS_BYTES,), widest), self.rows, *passes
            ),
            *[
                self._over_tiles(
                    "sample_pass", block, self.rows * parts, *passes, number, *division
                )
                for number in range(count)
            ],
            launch(spec, Kernel(_LONG_ROWS, "sample_finish", (), widest), self.rows, *passes),
        ]

    def _copies(self, block: int) -> int:
        if not any(self.filters):
            return 0
        room = shared_budget(self.spec) // _COPY_BYTES - 1
        return power_of_two_below(min(block // self.tuning.copy_threads, room, _MAX_COPIES))

    def _shared(self, block: int) -> int:
        return (self._copies(block) + 1) * _COPY_BYTES if any(self.filters) else 0

    def _over_tiles(self, function: str, block: int, tasks: int, *arguments: Argument) -> Launch:
        kernel = Kernel(_LONG_ROWS, function, (self._copies(block),), block)
        return launch(self.spec, kernel, tasks, *arguments, shared=self._shared(block))
