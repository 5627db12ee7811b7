"""Plans the two kernels of binned.cu."""

import math
from dataclasses import dataclass

from cupyops._core.dtypes import C_TYPES
from cupyops._core.symbolic import lifted
from cupyops._planning.common.loop_nest import LoopNest
from cupyops._planning.common.plan import (
    Argument,
    Kernel,
    LaunchPlan,
    Scratch,
    Struct,
    block_size,
    ceil_div,
    launch,
    power_of_two_above,
    power_of_two_below,
    resident_blocks,
    round_up,
    shared_budget,
)
from cupyops._planning.scatter.problem import Problem
from cupyops._planning.scatter.sorted import SCRATCH_PER_UPDATE

_CELL_BYTES = 2  # a position in a bin is a u16
_COUNTER_BYTES = 4
_PACK = 4  # entries that a lane moves at a time
_SECTOR_ENTRIES = 16  # entries whose cells fill a memory sector
_DEVIATIONS = 3  # of spare capacity above a bin's mean load, which uniform indices seldom pass


@dataclass(frozen=True)
class BinnedTuning:
    """Chosen on an H100 80GB HBM3. Counts of blocks are for each multiprocessor."""

    bin_parts: int = 4  # blocks that may divide a bin's cells
    bins: int = 64  # to aim for ...
    max_bins: int = 1024  # ... and beyond which a tile brings too little for each
    fill_threads: int = 512
    fill_blocks: int = 2
    fill_bytes: int = 32  # of values in flight in a thread
    fill_hot_bytes: int = 2**14
    fill_lanes: int = 16  # the most that write out one bin
    bin_threads: int = 512  # in `sum_bins`
    bin_blocks: int = 3
    bin_items: int = 2


@lifted
def _with_slack(updates: int, width: int, span: int) -> int:
    """Room for a bin's part of so many updates."""
    mean = updates * min(1.0, width / span)
    return math.ceil(mean + _DEVIATIONS * math.sqrt(mean))


def plan_binned(
    problem: Problem, nest: LoopNest, target: Struct, forced: bool, reserved: int = 0
) -> LaunchPlan | None:
    """None unless single elements are scattered over a target that the bins can cover.

    `nest` gives offsets in `target`. The first `reserved` bytes of scratch are left to the caller.
    """
    spec, tuning, acc_dtype = problem.spec, problem.spec.tuned(BinnedTuning), problem.acc_dtype
    span, count = nest.span + 1, nest.positions
    if not forced and (nest.row or not nest.is_scattered):
        return None
    updates = problem.updates(nest, tuning.fill_bytes // acc_dtype.itemsize)
    block = block_size(spec, tuning.fill_threads)
    tile, entry = block * updates.items, acc_dtype.itemsize + _CELL_BYTES
    bits, hot = updates.hot_keys(min(tuning.fill_hot_bytes, shared_budget(spec) // 4))
    fits = power_of_two_below(shared_budget(spec) // acc_dtype.itemsize)
    widest = min(fits * tuning.bin_parts, 1 << 8 * _CELL_BYTES)
    width = int(min(power_of_two_above(ceil_div(span, tuning.bins)), fits, widest))
    while True:  # fewer, wider bins need less slack
        bins = ceil_div(span, width)
        stage_capacity = round_up(
            min(_with_slack(tile, width, span), tile) + _SECTOR_ENTRIES - 1, _SECTOR_ENTRIES
        )
        shared = hot + bins * (stage_capacity * entry + 2 * _COUNTER_BYTES)
        if bins <= tuning.max_bins and shared <= shared_budget(spec):
            break
        if (width := 2 * width) > widest:
            return None
    each = min(tuning.fill_blocks, resident_blocks(spec, block, shared))
    tiles = ceil_div(count, tile)
    blocks = min(tiles, each * spec.multiprocessors, spec.max_grid)
    capacity = round_up(_with_slack(ceil_div(tiles, blocks) * tile, width, span), _SECTOR_ENTRIES)

    scratch = Scratch(reserved)
    arrays = [
        scratch.take(bins * blocks * size)
        for size in (capacity * _CELL_BYTES, capacity * acc_dtype.itemsize, _COUNTER_BYTES)
    ]
    arrays.append(scratch.take(blocks * _COUNTER_BYTES))
    if (scratch.nbytes > SCRATCH_PER_UPDATE * count and not forced) or capacity >= 2**30:
        return None
    shift = width.bit_length() - 1
    fields: tuple[Argument, ...] = (*arrays, bins, blocks, capacity, shift, -nest.min_offset)
    layout = Struct(f"Bins<{C_TYPES[acc_dtype]}, {_PACK}, {_SECTOR_ENTRIES}, {entry}>", fields)
    per_bin = ceil_div(tile * min(width, span), span)
    lanes = min(
        tuning.fill_lanes,
        power_of_two_above(ceil_div(max(per_bin, _SECTOR_ENTRIES), _PACK)),
    )
    fill = Kernel("scatter/binned.cu", "fill_bins", (bits, hot, lanes), block, each)

    parts = ceil_div(width, fits)
    totals = width // parts * acc_dtype.itemsize
    summing = min(tuning.bin_blocks, resident_blocks(spec, spec.warp_size, totals))
    threads = block_size(spec, tuning.bin_threads * tuning.bin_blocks // summing)
    add = Kernel(
        "scatter/binned.cu",
        "sum_bins",
        (problem.reducer(), tuning.bin_items, parts),
        threads,
        summing,
    )
    splits = max(1, summing * spec.multiprocessors // (bins * parts))
    launches = [
        launch(
            spec,
            fill,
            tiles,
            updates.struct,
            target,
            layout,
            stage_capacity,
            shared=shared,
            most=blocks,
        ),
        launch(spec, add, bins * parts * splits, target, layout, splits, shared=totals),
    ]
    return LaunchPlan(launches, scratch.nbytes)
