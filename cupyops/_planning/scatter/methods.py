"""Takes the scatter method that scatter_costs.py expects most of, and plans those of scatter.cu.

| Method    | What it does                                        | Wins when                    |
|-----------|-----------------------------------------------------|------------------------------|
| atomic    | atomics on the target, in one launch                | there are few updates        |
| cached    | the same, behind a per-block cache of hot addresses | rows are narrow              |
| binned    | files updates by address, then sums each range      | there are many single values |
| private   | per-block copies of the target in shared memory     | the target is small          |
| widened   | "cached" into a wide stand-in for the target        | its own atomics won't do     |
| wide_bins | "binned" into such a stand-in                       | the same, with many values   |
| grouped   | a sort, then one owner for each row                 | rows are wide; always serves |
"""

from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from cupyops._core.device import DeviceSpec
from cupyops._core.dtypes import BOOL, C_TYPES, DType, is_inexact
from cupyops._core.layout import CACHE_SIZE, Layout, coalesce, reach
from cupyops._core.operations import ARITHMETIC, Op, accumulator
from cupyops._core.options import Bounds
from cupyops._core.selection import Selection
from cupyops._planning.common.loop_nest import ARRAY, LoopNest
from cupyops._planning.common.plan import (
    SCRATCH,
    Kernel,
    Launch,
    LaunchPlan,
    Pointer,
    block_size,
    ceil_div,
    launch,
    offset_calculator,
    offset_type,
    power_of_two_below,
    resident_blocks,
    shared_budget,
)
from cupyops._planning.common.target_rows import TargetRows
from cupyops._planning.common.transfer import reduction
from cupyops._planning.scatter import costs
from cupyops._planning.scatter.binned import plan_binned
from cupyops._planning.scatter.problem import Destination, Method, Problem
from cupyops._planning.scatter.sorted import SCRATCH_PER_UPDATE, plan_sorted


def _atomics(problem: Problem, to: Destination, cached: bool) -> Launch:
    spec, tuning = problem.spec, problem.tuning
    updates, target = problem.atomic_updates(to)
    arguments = (updates.struct, target)
    block = block_size(spec, tuning.cache_threads if cached else tuning.threads)
    tiles = ceil_div(updates.positions, block * updates.items)
    if not cached:
        return launch(
            spec, Kernel("scatter/scatter.cu", "scatter_atomic", (), block), tiles, *arguments
        )
    bits, shared = updates.hot_keys(shared_budget(spec), most=tuning.cache_entries)
    each = min(tuning.cache_blocks, resident_blocks(spec, block, shared))
    kernel = Kernel("scatter/scatter.cu", "scatter_hot_key", (bits,), block, each)
    resident = each * spec.multiprocessors
    stretch = min(tuning.cache_stretch, ceil_div(tiles, resident))
    # Where an atomic may retry, as at a 16-bit array's unpaired end, each block's total for a hot
    # key waits for all the others', so blocks had better be few.
    most = resident if to.has_lone_end or problem.retries(to.layout) else None
    turns = ceil_div(tiles, stretch)
    return launch(spec, kernel, turns, *arguments, stretch, shared=shared, most=most)


def _merge(problem: Problem, cell: DType, rows: int) -> Launch:
    """Fold `rows` wide copies of the target, at the start of scratch, into the target."""
    spec, tuning, slots = problem.spec, problem.tuning, problem.slots
    many = rows >= tuning.merge_cells
    block = block_size(spec, tuning.merge_threads if many else tuning.threads)
    split = max(1, block // tuning.merge_cells) if many else 1
    loops = coalesce((slots.size, slots.row.extent), (slots.step, slots.row.steps[ARRAY]))
    offsets = offset_calculator(offset_type(spec, slots.cells, reach(loops, 0)), loops)
    kernel = Kernel(
        "scatter/partials.cu", "merge_partials", (problem.reducer(), C_TYPES[cell], split), block
    )
    arguments = (slots.first(problem.target)[0], offsets, Pointer(SCRATCH, 0), slots.cells, rows)
    shared = block * problem.wide.itemsize if many else 0
    return launch(spec, kernel, ceil_div(slots.cells, block // split), *arguments, shared=shared)


class _Copies(NamedTuple):
    """The private copies of a target."""

    cell: DType
    parts: int  # blocks that divide each
    rows: int  # the most that are worth making, and that scratch can hold

    @classmethod
    def of(cls, problem: Problem) -> "_Copies | None":
        spec, slots, cell = problem.spec, problem.slots, problem.wide
        counts = problem.op == "add" and problem.values.dtype == BOOL and cell.kind in "iu"
        if counts and offset_type(spec, problem.nest.positions) == "i32":
            cell = np.dtype(np.uint32)  # shared memory adds only 32 bits natively
        parts = ceil_div(slots.cells, shared_budget(spec) // cell.itemsize)
        if parts > min(problem.tuning.private_parts, spec.max_grid):
            return None
        rows = min(
            problem.nest.positions * parts // slots.cells,
            SCRATCH_PER_UPDATE * slots.updates.positions // (slots.cells * cell.itemsize),
            ceil_div(problem.nest.positions, problem.tuning.private_threads * problem.tuning.items),
            problem.tuning.private_blocks * spec.multiprocessors // parts,
        )
        return cls(cell, parts, rows)


def _private(problem: Problem, cell: DType, parts: int, rows: int) -> LaunchPlan:
    spec, tuning, slots = problem.spec, problem.tuning, problem.slots
    nest = slots.in_cells()
    nbytes = ceil_div(slots.cells, parts) * cell.itemsize
    room = min(tuning.private_bytes, shared_budget(spec))
    copies = min(spec.warp_size, power_of_two_below(room // nbytes))
    updates, shared = problem.updates(nest, tuning.items, wide=cell), nbytes * copies
    bits, hot = updates.hot_keys(
        min(tuning.hot_bytes, shared_budget(spec) - shared), tuning.hot_copies
    )
    spares = (1, 1)
    crowded = problem.shared_retries(cell) and copies < tuning.enough_copies
    if crowded and shared + hot <= shared_budget(spec):
        spares, shared = (bits, tuning.hot_copies), shared + hot
    each = min(tuning.private_blocks, resident_blocks(spec, spec.warp_size, shared))
    block = block_size(spec, tuning.private_threads * tuning.private_blocks // each)
    tiles = ceil_div(nest.positions, block * updates.items)
    kernel = Kernel("scatter/scatter.cu", "scatter_privatized", (parts, *spares), block, each)
    cells = (Pointer(SCRATCH, 0), slots.cells, copies, slots.origin * slots.row.extent)
    rows = max(1, min(rows, tiles, min(each * spec.multiprocessors, spec.max_grid) // parts))
    first = launch(
        spec, kernel, tiles * parts, updates.struct, *cells, shared=shared, most=rows * parts
    )
    return LaunchPlan([first, _merge(problem, cell, rows)], rows * slots.cells * cell.itemsize)


def _stand_in(problem: Problem) -> Destination:
    """A wide copy of the target, at the start of scratch."""
    slots, wide = problem.slots, problem.wide
    origin = slots.origin * slots.row.extent * wide.itemsize
    layout = Layout.dense((slots.cells,), wide).shifted(origin)
    writer = reduction(problem.op, problem.target.dtype, wide, element=wide)
    return Destination(slots.in_cells(), layout, Pointer(SCRATCH, origin), writer)


class _Candidate(NamedTuple):
    method: Method
    cost: float
    plan: Callable[[], LaunchPlan | None]  # may yet find that it cannot serve


def _by_atomics(problem: Problem, to: Destination, cached: bool) -> _Candidate:
    cost = costs.atomics(problem, to, cached)
    method: Method = "cached" if cached else "atomic"
    return _Candidate(method, cost, lambda: LaunchPlan([_atomics(problem, to, cached)]))


def _by_bins(problem: Problem, to: Destination, forced: bool, reserved: int = 0) -> _Candidate:
    plan = partial(plan_binned, problem, to.nest, to.struct(), forced, reserved)
    return _Candidate("binned", costs.binned(problem), plan)


def _widened(problem: Problem, method: Method, inner: _Candidate) -> _Candidate:
    """`inner`, which is aimed at the stand-in, between filling that and merging it."""

    def plan() -> LaunchPlan | None:
        if (middle := inner.plan()) is None:
            return None
        spec, tuning, cells = problem.spec, problem.tuning, problem.slots.cells
        block = block_size(spec, tuning.threads)
        kernel = Kernel("scatter/partials.cu", "fill_identity", (problem.reducer(),), block)
        fill = launch(
            spec, kernel, ceil_div(cells, block * tuning.items), Pointer(SCRATCH, 0), cells
        )
        launches = [fill, *middle.launches, _merge(problem, problem.wide, 1)]
        return LaunchPlan(launches, max(middle.scratch, cells * problem.wide.itemsize))

    return _Candidate(method, inner.cost + costs.widening(problem), plan)


def _unordered(
    problem: Problem, direct: bool, forced: Method | None, extra_budget: int
) -> Iterator[_Candidate]:
    """The methods that combine in any order. `direct` allows atomics on the target itself."""
    if direct:
        to, risk = problem.direct, costs.contention(problem)
        for each in (
            _by_atomics(problem, to, cached=False),
            _by_atomics(problem, to, cached=True),
            _by_bins(problem, to, forced == "binned"),
        ):
            yield each._replace(cost=each.cost + risk)
    if not problem.accumulator_takes_atomics:
        return
    if (copies := _Copies.of(problem)) and (copies.rows or forced == "private"):
        cost = costs.private(problem, copies.parts, max(copies.rows, 1))
        yield _Candidate("private", cost, partial(_private, problem, *copies))
    budget = SCRATCH_PER_UPDATE * problem.slots.updates.positions + extra_budget
    nbytes = problem.slots.cells * problem.wide.itemsize
    helps = not direct or problem.contends_for_words
    if (helps and nbytes <= budget) or forced in ("widened", "wide_bins"):
        to = _stand_in(problem)
        yield _widened(problem, "widened", _by_atomics(problem, to, cached=True))
        yield _widened(problem, "wide_bins", _by_bins(problem, to, forced == "wide_bins", nbytes))


class Request(NamedTuple):
    """What the caller asked of a scatter."""

    op: Op
    mode: Bounds
    deterministic: bool = False
    accumulate: DType | None = None
    no_scratch: bool = False  # scratch could not be had: use none if any method can do without


@lru_cache(CACHE_SIZE)
def plan_reduction(
    spec: DeviceSpec,
    selection: Selection,
    request: Request,
    target: Layout,
    values: Layout,
    *indices: Layout,
) -> LaunchPlan:
    """`op.at(target, key, values)`. Operands: target, values, the indices."""
    if 0 in selection.shape or not target.size:
        return LaunchPlan()
    op, mode, deterministic, accumulate, no_scratch = request
    nest = LoopNest.of(selection, target, values, indices)
    wide = accumulate or accumulator(target.dtype)
    problem = Problem(spec, op, wide, mode, nest, TargetRows.of(nest), target, values)

    order_matters = op in ARITHMETIC and is_inexact(wide)
    rounds_once = order_matters and accumulate is not None and wide != target.dtype
    extra_budget = target.size * wide.itemsize if rounds_once or deterministic else 0
    direct = problem.target_takes_atomics and not rounds_once
    forced: Method | None = "atomic" if no_scratch else problem.tuning.method
    sort = partial(plan_sorted, spec, op, wide, mode, problem.slots, target, values, extra_budget)
    if deterministic and order_matters:
        return sort()
    candidates = [
        _Candidate("grouped", costs.grouped(problem), sort),
        *_unordered(problem, direct, forced, extra_budget),
    ]
    candidates.sort(key=lambda each: (each.method != forced, each.cost))
    return next(plan for each in candidates if (plan := each.plan()))
