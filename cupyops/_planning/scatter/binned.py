"""Plans the two kernels of scatter_binned.cu."""

import math
from dataclasses import dataclass

from cupyops._core.dtypes import C_TYPES, HALVES, DType
from cupyops._core.symbolic import lifted, smallest
from cupyops._planning.common.loop_nest import LoopNest
from cupyops._planning.common.plan import (
    SECTOR_BYTES,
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
from cupyops._planning.scatter.problem import Problem, hot_keys
from cupyops._planning.scatter.sorted import SCRATCH_PER_UPDATE

_CELL_BYTES = 2  # a position in a bin is a u16
_COUNTER_BYTES = 4
_PACK = 4  # entries that a lane moves at a time
_PACKS_IN_FLIGHT = 2  # in `sum_bins`
_SECTOR_ENTRIES = 16  # entries whose cells fill a memory sector
_GRANULE = SECTOR_BYTES  # neighbouring elements that share a bin: whole sectors of any dtype
_DEVIATIONS = 3  # of spare capacity above a bin's mean load, which uniform indices seldom pass


@dataclass(frozen=True)
class BinnedTuning:
    """Chosen on an H100 80GB HBM3. Counts of blocks are for each multiprocessor."""

    bin_parts: int = 4  # blocks that may divide a bin's cells
    bins: int = 64  # to aim for ...
    max_bins: int = 1024  # ... and beyond which a tile brings too little for each
    fill_threads: int = 512
    fill_blocks: int = 2
    open_bins: int = 512  # fewer blocks if they would write to more: the L2 merges their sectors
    fill_bytes: int = 32  # of values in flight in a thread
    fill_hot_bytes: int = 10 * 2**10  # for each replica of the table of hot keys ...
    fill_hot_copies: int = 4  # ... which has this many if atomics on it retry
    bin_threads: int = 512  # in `sum_bins`
    bin_blocks: int = 3


@lifted
def _with_slack(updates: int, bins: int) -> int:
    """Room for a bin's part of so many updates."""
    mean = updates / bins
    return math.ceil(mean + _DEVIATIONS * math.sqrt(mean))


def _entry_dtype(problem: Problem) -> DType:
    """Of a value in a bin."""
    values = problem.values.dtype
    return values if values in HALVES and problem.acc_dtype.kind == "f" else problem.acc_dtype


def entry_bytes(problem: Problem) -> int:
    return _entry_dtype(problem).itemsize + _CELL_BYTES


def plan_binned(
    problem: Problem, nest: LoopNest, target: Struct, forced: bool, reserved: int = 0
) -> LaunchPlan | None:
    """None unless single elements are scattered over a target that the bins can cover.

    `nest` gives offsets in `target`. The first `reserved` bytes of scratch are left to the caller.
    If none are, the first byte tells whether the bins were used.
    """
    spec, tuning, acc_dtype = problem.spec, problem.spec.tuned(BinnedTuning), problem.acc_dtype
    span, count = nest.span + 1, nest.positions
    if not forced and (nest.row or not nest.is_scattered):
        return None
    updates = problem.updates(nest, tuning.fill_bytes // acc_dtype.itemsize)
    block = block_size(spec, tuning.fill_threads)
    stored = _entry_dtype(problem)
    tile, entry = block * updates.items, entry_bytes(problem)
    copies = tuning.fill_hot_copies if problem.shared_retries(acc_dtype) else 1
    hot_bytes = min(tuning.fill_hot_bytes * copies, shared_budget(spec) // 4)
    bits, hot = hot_keys(acc_dtype, hot_bytes, copies)
    fits = shared_budget(spec) // acc_dtype.itemsize // _GRANULE * _GRANULE
    widest = min(fits * tuning.bin_parts, 1 << 8 * _CELL_BYTES)
    bins = int(power_of_two_above(ceil_div(span, min(fits, widest))))
    bins = max(bins, int(smallest(tuning.bins, power_of_two_below(span // _GRANULE))))
    while True:  # fewer, wider bins need less slack
        if not bins or (width := ceil_div(span, bins * _GRANULE) * _GRANULE) > widest:
            return None
        stage_capacity = round_up(
            min(_with_slack(tile, bins), tile) + _SECTOR_ENTRIES - 1, _SECTOR_ENTRIES
        )
        shared = hot + bins * (stage_capacity * entry + 2 * _COUNTER_BYTES)
        if bins <= tuning.max_bins and shared <= shared_budget(spec):
            break
        bins //= 2
    each = min(
        tuning.fill_blocks, resident_blocks(spec, block, shared), ceil_div(tuning.open_bins, bins)
    )
    tiles = ceil_div(count, tile)
    blocks = min(tiles, each * spec.multiprocessors, spec.max_grid)
    capacity = round_up(_with_slack(ceil_div(tiles, blocks) * tile, bins), _SECTOR_ENTRIES)

    scratch = Scratch(reserved)
    sizes = (capacity * _CELL_BYTES, capacity * stored.itemsize, _COUNTER_BYTES)
    arrays = [scratch.take(1), *[scratch.take(bins * blocks * size) for size in sizes]]
    if (scratch.nbytes > SCRATCH_PER_UPDATE * count and not forced) or capacity >= 2**30:
        return None
    parts = int(ceil_div(width, fits))
    width = round_up(width, parts)
    numbers = (bins, blocks, capacity, bins.bit_length() - 1, width, -nest.min_offset)
    parameters = f"{C_TYPES[stored]}, {_PACK}, {_SECTOR_ENTRIES}, {_GRANULE}, {entry}"
    layout = Struct(f"Bins<{parameters}>", (*arrays, *numbers))
    lanes = min(
        spec.warp_size // 2, power_of_two_above(max(tile // bins, _SECTOR_ENTRIES) // _PACK)
    )
    fill = Kernel(
        "primitives/scatter_binned.cu", "fill_bins", (bits, copies, hot, lanes), block, each
    )

    totals = width // parts * acc_dtype.itemsize
    narrowest = block_size(spec, tuning.bin_threads)
    summing = min(tuning.bin_blocks, resident_blocks(spec, narrowest, totals))
    resident = min(tuning.bin_threads * tuning.bin_blocks, spec.max_threads_per_multiprocessor)
    threads = block_size(spec, resident // summing)
    add = Kernel(
        "primitives/scatter_binned.cu",
        "sum_bins",
        (problem.reducer(), _PACKS_IN_FLIGHT, parts),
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
