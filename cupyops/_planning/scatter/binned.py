"""Plans the two kernels of binned.cu."""

import math

from cupyops._core.dtypes import C_TYPES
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
_PACK, _SECTOR_ENTRIES = 4, 16  # as in binned.cu
_DEVIATIONS = 3  # of room above a bin's mean load, which evenly spread indices seldom pass


def _with_slack(mean: float) -> int:
    return math.ceil(mean + _DEVIATIONS * math.sqrt(mean))


def plan_binned(
    problem: Problem, nest: LoopNest, target: Struct, forced: bool, reserved: int = 0
) -> LaunchPlan | None:
    """None unless single elements go all over a target that a tile's bins can cover.

    `nest` is aimed at `target`. The first `reserved` bytes of scratch are left to the caller.
    """
    spec, tuning, wide = problem.spec, problem.tuning, problem.wide
    span, count = nest.span + 1, nest.positions
    if not forced and (nest.row or not nest.is_scattered):
        return None
    updates = problem.updates(nest, tuning.fill_bytes // wide.itemsize)
    block = block_size(spec, tuning.fill_threads)
    tile, entry = block * updates.items, wide.itemsize + _CELL_BYTES
    bits, hot = updates.hot_keys(min(tuning.fill_hot_bytes, shared_budget(spec) // 4))
    fits = power_of_two_below(shared_budget(spec) // wide.itemsize)
    widest = min(fits * tuning.bin_parts, 1 << 8 * _CELL_BYTES)
    width = min(power_of_two_above(ceil_div(span, tuning.bins)), fits, widest)
    while True:  # fewer, wider bins need less slack
        bins, share = ceil_div(span, width), min(1.0, width / span)
        slots = round_up(
            min(_with_slack(tile * share), tile) + _SECTOR_ENTRIES - 1, _SECTOR_ENTRIES
        )
        shared = hot + bins * (slots * entry + 2 * _COUNTER_BYTES)
        if bins <= tuning.most_bins and shared <= shared_budget(spec):
            break
        if (width := 2 * width) > widest:
            return None
    each = min(tuning.fill_blocks, resident_blocks(spec, block, shared))
    tiles = ceil_div(count, tile)
    blocks = min(tiles, each * spec.multiprocessors, spec.max_grid)
    room = round_up(_with_slack(ceil_div(tiles, blocks) * tile * share), _SECTOR_ENTRIES)

    scratch = Scratch(reserved)
    arrays = [
        scratch.take(bins * blocks * size)
        for size in (room * _CELL_BYTES, room * wide.itemsize, _COUNTER_BYTES)
    ]
    arrays.append(scratch.take(blocks * _COUNTER_BYTES))
    if (scratch.nbytes > SCRATCH_PER_UPDATE * count and not forced) or room >= 2**30:
        return None
    shift = width.bit_length() - 1
    fields: tuple[Argument, ...] = (*arrays, bins, blocks, room, shift, -nest.lowest)
    layout = Struct(f"Bins<{C_TYPES[wide]}>", fields)
    lanes = min(
        tuning.fill_lanes, power_of_two_above(math.ceil(max(tile * share, _SECTOR_ENTRIES) / _PACK))
    )
    fill = Kernel("scatter/binned.cu", "fill_bins", (bits, lanes), block, each)

    parts = ceil_div(width, fits)
    totals = width // parts * wide.itemsize
    summing = min(tuning.bin_blocks, resident_blocks(spec, spec.warp_size, totals))
    threads = block_size(spec, tuning.bin_threads * tuning.bin_blocks // summing)
    add = Kernel(
        "scatter/binned.cu",
        "sum_bins",
        (problem.reducer(), tuning.bin_items, parts),
        threads,
        summing,
    )
    shares = max(1, summing * spec.multiprocessors // (bins * parts))
    launches = [
        launch(
            spec, fill, tiles, updates.struct, target, layout, slots, shared=shared, most=blocks
        ),
        launch(spec, add, bins * parts * shares, target, layout, shares, shared=totals),
    ]
    return LaunchPlan(launches, scratch.nbytes)
