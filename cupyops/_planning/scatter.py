"""Chooses a scatter's method from its sizes, and plans those of scatter.cu.

| Method  | What it does                                        | Wins when                     |
|---------|-----------------------------------------------------|-------------------------------|
| atomic  | atomics on the target, in one launch                | there are few updates         |
| cached  | the same, behind a per-block cache of hot addresses | rows are narrow               |
| binned  | files updates by address, then sums each range      | there are many single values  |
| private | per-block copies of the target in shared memory     | the target is small           |
| widened | "cached" into a wide stand-in for the target        | the target can't take atomics |
| grouped | a sort, then one owner for each row                 | rows are wide; always serves  |
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from .._device import DeviceSpec
from .._dtypes import BOOL, C_TYPES, FLOAT32, HALVES, DType, is_inexact
from .._layout import CACHE_SIZE, Layout, coalesce, reach
from .._operations import ARITHMETIC, Op, accumulator
from .._options import Bounds
from .._selection import Selection
from .binned import plan_binned
from .grouped import SCRATCH_PER_UPDATE, plan_grouped
from .nest import ARRAY, Nest
from .plan import (
    SCRATCH,
    Kernel,
    Launch,
    Plan,
    Pointer,
    block_size,
    ceil_div,
    launch,
    offset_type,
    power_of_two_below,
    resident_blocks,
    shared_budget,
    walk,
)
from .scatter_problem import Destination, Method, Problem, is_whole_words
from .slots import Slots
from .transfer import reduction


def _atomics(problem: Problem, to: Destination, cached: bool) -> Launch:
    spec, tuning = problem.spec, problem.tuning
    updates = problem.updates_for(to, tuning.cache_items if cached else tuning.atomic_items)
    arguments = (updates.struct, to.struct(updates.ragged))
    block = block_size(spec, tuning.cache_threads if cached else tuning.threads)
    tiles = ceil_div(updates.positions, block * updates.items)
    if not cached:
        return launch(spec, Kernel("scatter.cu", "scatter_atomic", (), block), tiles, *arguments)
    bits, shared = updates.hot_keys(shared_budget(spec), most=tuning.cache_entries)
    each = min(tuning.cache_blocks, resident_blocks(spec, block, shared))
    kernel = Kernel("scatter.cu", "scatter_cached", (bits,), block, each)
    resident = each * spec.multiprocessors
    stretch = min(tuning.cache_stretch, ceil_div(tiles, resident))
    # Where an atomic may retry, as at a 16-bit array's unpaired end, each block's total for a hot
    # key waits for all the others', so blocks had better be few.
    lone_end = to.layout.dtype in HALVES and not is_whole_words(to.layout)
    turns, most = (
        ceil_div(tiles, stretch),
        resident if lone_end or problem.retries(to.layout) else None,
    )
    return launch(spec, kernel, turns, *arguments, stretch, shared=shared, most=most)


def _merge(problem: Problem, partial: DType, rows: int) -> Launch:
    """Fold `rows` wide copies of the target, at the start of scratch, into the target."""
    spec, tuning, slots = problem.spec, problem.tuning, problem.slots
    many = rows >= tuning.merge_cells
    block = block_size(spec, tuning.merge_threads if many else tuning.threads)
    split = max(1, block // tuning.merge_cells) if many else 1
    loops = coalesce((slots.size, slots.row.extent), (slots.step, slots.row.steps[ARRAY]))
    offsets = walk(offset_type(spec, slots.cells, reach(loops, 0)), loops)
    kernel = Kernel(
        "partials.cu", "merge_partials", (problem.reducer(), C_TYPES[partial], split), block
    )
    arguments = (slots.first(problem.target)[0], offsets, Pointer(SCRATCH, 0), slots.cells, rows)
    shared = block * problem.wide.itemsize if many else 0
    return launch(spec, kernel, ceil_div(slots.cells, block // split), *arguments, shared=shared)


def _private(problem: Problem, forced: bool) -> Plan | None:
    spec, tuning, slots = problem.spec, problem.tuning, problem.slots
    nest, cell = slots.in_cells(), problem.wide
    counts = problem.op == "add" and problem.values.dtype == BOOL and cell.kind in "iu"
    if counts and nest.offset_type(spec) == "i32":  # shared memory adds only 32 bits natively
        cell = np.dtype(np.uint32)
    parts = ceil_div(slots.cells, shared_budget(spec) // cell.itemsize)
    if parts > min(tuning.private_parts, spec.max_grid) or not problem.accumulator_takes_atomics:
        return None
    nbytes = ceil_div(slots.cells, parts) * cell.itemsize
    room = min(tuning.private_bytes, shared_budget(spec))
    copies = min(spec.warp_size, power_of_two_below(room // nbytes))
    updates, shared = problem.updates(nest, tuning.items, wide=cell), nbytes * copies
    bits, hot = updates.hot_keys(
        min(tuning.hot_bytes, shared_budget(spec) - shared), tuning.hot_copies
    )
    # A 32-bit integer atomic never has to retry, so contention costs it little.
    retries = problem.op == "multiply" or (problem.adds and (cell.itemsize == 8 or cell == FLOAT32))
    spares = (1, 1)
    if retries and copies < tuning.enough_copies and shared + hot <= shared_budget(spec):
        spares, shared = (bits, tuning.hot_copies), shared + hot
    each = min(tuning.private_blocks, resident_blocks(spec, spec.warp_size, shared))
    block = block_size(spec, tuning.private_threads * tuning.private_blocks // each)
    tiles = ceil_div(nest.positions, block * updates.items)
    affordable = min(
        nest.positions * parts // (tuning.private_hits * slots.cells),
        SCRATCH_PER_UPDATE * slots.updates.positions // (parts * nbytes),
    )
    if affordable < min(tiles, spec.multiprocessors // (2 * parts)) and not forced:
        return None
    kernel = Kernel("scatter.cu", "scatter_private", (parts, *spares), block, each)
    cells = (Pointer(SCRATCH, 0), slots.cells, copies, slots.origin * slots.row.extent)
    rows = max(1, min(affordable, tiles, min(each * spec.multiprocessors, spec.max_grid) // parts))
    first = launch(
        spec, kernel, tiles * parts, updates.struct, *cells, shared=shared, most=rows * parts
    )
    return Plan([first, _merge(problem, cell, rows)], rows * slots.cells * cell.itemsize)


def _widened(problem: Problem) -> Plan:
    spec, slots, wide = problem.spec, problem.slots, problem.wide
    kernel = Kernel(
        "partials.cu",
        "fill_identity",
        (problem.reducer(),),
        block_size(spec, problem.tuning.threads),
    )
    tasks = ceil_div(slots.cells, kernel.block * problem.tuning.items)
    origin = slots.origin * slots.row.extent * wide.itemsize
    stand_in = Layout.dense((slots.cells,), wide).shifted(origin)
    writer = reduction(problem.op, problem.target.dtype, wide, element=wide)
    to = Destination(slots.in_cells(), stand_in, Pointer(SCRATCH, origin), writer)
    cached = problem.nest.positions >= problem.tuning.few_elements
    launches = [
        launch(spec, kernel, tasks, Pointer(SCRATCH, 0), slots.cells),
        _atomics(problem, to, cached),
        _merge(problem, wide, 1),
    ]
    return Plan(launches, slots.cells * wide.itemsize)


def _preferences(problem: Problem, extra_budget: int) -> list[Method]:
    """The methods worth trying, best first."""
    tuning, slots, elements = problem.tuning, problem.slots, problem.nest.positions
    itemsize, updates = problem.target.dtype.itemsize, slots.updates.positions
    # Atomics on a target beyond the L2 read and write a row of memory for every update.
    thrashes = slots.cells * itemsize > problem.spec.l2_bytes and updates >= 2 * slots.size
    if (
        slots.row.extent * itemsize >= tuning.grouped_row_bytes[thrashes]
        and elements * itemsize >= tuning.grouped_bytes
        and updates >= tuning.grouped_updates
    ):
        return []
    rivals = math.prod(loop.extent for loop in problem.nest.loops if not loop.steps[ARRAY])
    methods: list[Method] = ["private", "binned", "cached"]
    if elements < tuning.few_elements:
        methods = ["atomic", "private"]
    elif rivals < tuning.few_rivals:
        methods = ["private", "atomic"]
    if (
        slots.cells * problem.wide.itemsize <= SCRATCH_PER_UPDATE * updates + extra_budget
        and slots.cells <= tuning.widened_cells * max(elements, tuning.few_elements)
    ):
        methods.append("widened")
    return methods


class Request(NamedTuple):
    """What the caller asked of a scatter."""

    op: Op
    mode: Bounds
    deterministic: bool = False
    accumulate: DType | None = None
    frugal: bool = False  # scratch could not be had: use none if any method can do without


@lru_cache(CACHE_SIZE)
def plan_reduction(
    spec: DeviceSpec,
    selection: Selection,
    request: Request,
    target: Layout,
    values: Layout,
    *indices: Layout,
) -> Plan:
    """`op.at(target, key, values)`. Operands: target, values, the indices."""
    if 0 in selection.shape or not target.size:
        return Plan()
    op, mode, deterministic, accumulate, frugal = request
    nest = Nest.of(selection, target, values, indices)
    wide = accumulate or accumulator(target.dtype)
    problem = Problem(spec, op, wide, mode, nest, Slots.of(nest), target, values)

    order_matters = op in ARITHMETIC and is_inexact(wide)
    rounds_once = order_matters and accumulate is not None and wide != target.dtype
    extra_budget = target.size * wide.itemsize if rounds_once or deterministic else 0
    direct = problem.target_takes_atomics and not rounds_once
    forced = "atomic" if frugal else problem.tuning.method
    methods = [*([forced] if forced else []), *_preferences(problem, extra_budget)]
    for method in () if deterministic and order_matters else methods:
        if method == "grouped":
            break
        if method in ("atomic", "cached") and direct:
            return Plan([_atomics(problem, problem.direct, cached=method == "cached")])
        if (
            method == "binned"
            and direct
            and (plan := plan_binned(problem, problem.direct.struct(), method == forced))
        ):
            return plan
        if method == "private" and (plan := _private(problem, forced=method == forced)):
            return plan
        if method == "widened" and problem.accumulator_takes_atomics:
            return _widened(problem)
    return plan_grouped(spec, op, wide, mode, problem.slots, target, values, extra_budget)
