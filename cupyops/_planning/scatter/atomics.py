"""Plans the scatters of scatter_atomic.cu that update their destination by global atomics."""

from cupyops._core.symbolic import largest
from cupyops._planning.common.plan import (
    Kernel,
    Launch,
    block_size,
    ceil_div,
    launch,
    resident_blocks,
)
from cupyops._planning.scatter.problem import Destination, Problem

_FILE = "primitives/scatter_atomic.cu"


def launch_atomics(problem: Problem, to: Destination) -> Launch:
    updates, target = problem.atomic_updates(to)
    kernel = Kernel(_FILE, "scatter_atomic", (), block_size(problem.spec))
    tiles = ceil_div(updates.positions, kernel.block * updates.items)
    return launch(problem.spec, kernel, tiles, updates.struct, target)


def launch_hot_key(problem: Problem, to: Destination) -> Launch:
    spec, tuning = problem.spec, problem.tuning
    threads, items, most_tiles = tuning.hot_key_threads, tuning.hot_key_items, tuning.hot_key_tiles
    if problem.is_thin(to):  # memory sets the pace, and does best with updates in their own order
        threads, items, most_tiles = threads * items, 1, 1
    elif problem.atomic_packing(to)[1]:  # unaligned packs would not fit in registers
        items, most_tiles = 1, items * most_tiles
    updates, target = problem.atomic_updates(to, items)
    block, (lines, line_bytes) = block_size(spec, threads), problem.hot_lines(to)
    shared = lines * (line_bytes + updates.key_bytes)
    each = resident_blocks(spec, block, shared)
    kernel = Kernel(_FILE, "scatter_hot_key", (lines.bit_length() - 1, shared), block, each)
    tiles = ceil_div(updates.positions, block * updates.items)
    resident = each * spec.multiprocessors
    tiles_per_range = min(most_tiles, ceil_div(tiles, resident))
    if problem.hot_totals_wait(to):
        # Only one wave of blocks may then meet at an address. Each reads one long range: its table
        # keeps the first hot lines that it meets, and a later part of the updates may have others.
        tiles_per_range = largest(tiles_per_range, ceil_div(tiles, to.nest.slices * resident))
    arguments = (updates.struct, target, tiles_per_range)
    return launch(spec, kernel, ceil_div(tiles, tiles_per_range), *arguments, shared=shared)
