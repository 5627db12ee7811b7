"""Chooses the scatter method with the lowest estimate in costs.py, and plans those of scatter.cu.

| Method           | What it does                                  | Wins when                    |
|------------------|-----------------------------------------------|------------------------------|
| atomic           | atomics on the target, in one launch          | there are few updates        |
| hot_key          | the same, after a per-block table of hot keys | rows are narrow              |
| binned           | partitions by address, then sums each bin     | there are many single values |
| privatized       | per-block copies in shared memory             | the target is small          |
| private_rows     | per-thread copies in shared memory            | it has only a few rows       |
| buffered_hot_key | hot_key into an accumulation buffer           | direct atomics won't do      |
| buffered_binned  | binned into an accumulation buffer            | the same, with many values   |
| sorted           | a radix sort, then reduce-by-key              | rows are wide; always serves |
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from cupyops._core.device import DeviceSpec
from cupyops._core.dtypes import BOOL, C_TYPES, DType, is_inexact
from cupyops._core.layout import Layout, coalesce, reach
from cupyops._core.operations import ARITHMETIC, Op, accumulator
from cupyops._core.options import Bounds
from cupyops._core.selection import Selection
from cupyops._core.symbolic import smallest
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
from cupyops._planning.common.small import is_small
from cupyops._planning.common.sort import KeyType
from cupyops._planning.common.target_rows import TargetRows
from cupyops._planning.common.transfer import reduction
from cupyops._planning.scatter import cost_model, costs
from cupyops._planning.scatter.binned import plan_binned
from cupyops._planning.scatter.private_rows import PrivateRows
from cupyops._planning.scatter.problem import Destination, Method, Problem, hot_keys
from cupyops._planning.scatter.sorted import SCRATCH_PER_UPDATE, plan_presorted, plan_sorted

_FILE = "scatter/scatter.cu"


def _atomics(problem: Problem, to: Destination) -> Launch:
    updates, target = problem.atomic_updates(to)
    kernel = Kernel(_FILE, "scatter_atomic", (), block_size(problem.spec))
    tiles = ceil_div(updates.positions, kernel.block * updates.items)
    return launch(problem.spec, kernel, tiles, updates.struct, target)


def _hot_key(problem: Problem, to: Destination) -> Launch:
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
    tiles, resident = (
        ceil_div(updates.positions, block * updates.items),
        each * spec.multiprocessors,
    )
    tiles_per_range = min(most_tiles, ceil_div(tiles, resident))
    most = resident if problem.waits(to) else None  # then the grid is kept to one wave
    arguments = (updates.struct, target, tiles_per_range)
    ranges = ceil_div(tiles, tiles_per_range)
    return launch(spec, kernel, ranges, *arguments, shared=shared, most=most)


def _merge(problem: Problem, cell: DType, rows: int) -> Launch:
    """Fold `rows` accumulation buffers, at the start of scratch, into the target."""
    spec, tuning, target_rows = problem.spec, problem.tuning, problem.target_rows
    many = rows >= tuning.merge_cells
    block = block_size(spec, spec.max_threads_per_block if many else None)
    split = max(1, block // tuning.merge_cells) if many else 1
    loops = coalesce(
        (target_rows.size, target_rows.row.extent), (target_rows.step, target_rows.row.steps[ARRAY])
    )
    offsets = offset_calculator(offset_type(spec, target_rows.cells, reach(loops, 0)), loops)
    kernel = Kernel(
        "scatter/partials.cu", "merge_partials", (problem.reducer(), C_TYPES[cell], split), block
    )
    arguments = (
        target_rows.first(problem.target)[0],
        offsets,
        Pointer(SCRATCH, 0),
        target_rows.cells,
        rows,
    )
    shared = block * problem.acc_dtype.itemsize if many else 0
    return launch(
        spec, kernel, ceil_div(target_rows.cells, block // split), *arguments, shared=shared
    )


class _Copies(NamedTuple):
    """The private copies of a target."""

    cell: DType
    parts: int  # blocks that divide each
    rows: int  # the most that are worth making, and that scratch can hold

    @classmethod
    def of(cls, problem: Problem) -> "_Copies | None":
        spec, target_rows, cell = problem.spec, problem.target_rows, problem.acc_dtype
        counts = problem.op == "add" and problem.values.dtype == BOOL
        counts &= cell.kind in "iu" or problem.computed is not None
        if counts and offset_type(spec, problem.nest.positions) == "i32":
            cell = np.dtype(np.uint32)  # shared memory adds only 32 bits natively
        parts = ceil_div(target_rows.cells, shared_budget(spec) // cell.itemsize)
        if parts > min(problem.tuning.privatized_parts, spec.max_grid):
            return None
        rows = smallest(
            problem.nest.positions * parts // target_rows.cells,
            SCRATCH_PER_UPDATE
            * target_rows.updates.positions
            // (target_rows.cells * cell.itemsize),
            ceil_div(
                problem.nest.positions, problem.tuning.privatized_threads * problem.tuning.items
            ),
            problem.tuning.privatized_blocks * spec.multiprocessors // parts,
        )
        return cls(cell, int(parts), rows)


def _privatized(problem: Problem, cell: DType, parts: int, rows: int) -> LaunchPlan:
    spec, tuning, target_rows = problem.spec, problem.tuning, problem.target_rows
    nest = target_rows.in_cells()
    nbytes = ceil_div(target_rows.cells, parts) * cell.itemsize
    max_bytes = min(tuning.privatized_bytes, shared_budget(spec))
    copies = min(spec.warp_size, power_of_two_below(max_bytes // nbytes))
    updates, shared = problem.updates(nest, tuning.items, acc_dtype=cell), nbytes * copies
    bits, hot = hot_keys(
        cell, min(tuning.hot_bytes, shared_budget(spec) - shared), tuning.hot_copies
    )
    table = (1, 1, 0)
    crowded = problem.shared_retries(cell) and copies < tuning.enough_copies
    if crowded and shared + hot <= shared_budget(spec):
        table, shared = (bits, tuning.hot_copies, hot), shared + hot
    each = min(tuning.privatized_blocks, resident_blocks(spec, spec.warp_size, shared))
    block = block_size(spec, tuning.privatized_threads * tuning.privatized_blocks // each)
    tiles = ceil_div(nest.positions, block * updates.items)
    kernel = Kernel(_FILE, "scatter_privatized", (parts, *table), block, each)
    cells = (
        Pointer(SCRATCH, 0),
        target_rows.cells,
        copies,
        target_rows.origin * target_rows.row.extent,
    )
    resident = min(each * spec.multiprocessors, spec.max_grid)
    rows = max(1, smallest(rows, tiles, resident // parts))
    first = launch(
        spec, kernel, tiles * parts, updates.struct, *cells, shared=shared, most=rows * parts
    )
    return LaunchPlan(
        [first, _merge(problem, cell, rows)], rows * target_rows.cells * cell.itemsize
    )


def _private_rows(rows: PrivateRows) -> LaunchPlan:
    problem = rows.problem
    return LaunchPlan([rows.launch(), _merge(problem, problem.acc_dtype, rows.copies)], rows.nbytes)


def _accumulation_buffer(problem: Problem) -> Destination:
    """A cell of `acc_dtype` for each element of the target, at the start of scratch."""
    target_rows, acc_dtype = problem.target_rows, problem.acc_dtype
    origin = target_rows.origin * target_rows.row.extent * acc_dtype.itemsize
    layout = Layout.dense((target_rows.cells,), acc_dtype).shifted(origin)
    writer = reduction(problem.op, problem.target.dtype, acc_dtype, element=acc_dtype)
    return Destination(target_rows.in_cells(), layout, Pointer(SCRATCH, origin), writer)


class Candidate(NamedTuple):
    method: Method
    cost: cost_model.Estimate
    plan: Callable[[], LaunchPlan | None]  # may yet find that it cannot serve


def _by_atomics(problem: Problem, to: Destination, hot_key: bool) -> Candidate:
    cost = costs.atomics(problem, to, hot_key)
    method, planner = (Method.HOT_KEY, _hot_key) if hot_key else (Method.ATOMIC, _atomics)
    return Candidate(method, cost, lambda: LaunchPlan([planner(problem, to)]))


def _by_bins(problem: Problem, to: Destination, forced: bool, reserved: int = 0) -> Candidate:
    plan = partial(plan_binned, problem, to.nest, to.struct(), forced, reserved)
    return Candidate(Method.BINNED, costs.binned(problem, to), plan)


def _buffered(problem: Problem, method: Method, inner: Candidate) -> Candidate:
    """Fill the accumulation buffer, run `inner` on it, and merge it into the target."""

    def plan() -> LaunchPlan | None:
        if (middle := inner.plan()) is None:
            return None
        spec, tuning, cells = problem.spec, problem.tuning, problem.target_rows.cells
        block = block_size(spec)
        kernel = Kernel("scatter/partials.cu", "fill_identity", (problem.reducer(),), block)
        fill = launch(
            spec, kernel, ceil_div(cells, block * tuning.items), Pointer(SCRATCH, 0), cells
        )
        launches = [fill, *middle.launches, _merge(problem, problem.acc_dtype, 1)]
        return LaunchPlan(launches, max(middle.scratch, cells * problem.acc_dtype.itemsize))

    return Candidate(method, costs.buffered(problem, inner.cost), plan)


def _unordered(
    problem: Problem, copies: _Copies | None, direct: bool, forced: Method | None, extra_budget: int
) -> Iterator[Candidate]:
    """The methods that combine in any order. `direct` allows atomics on the target itself."""
    if direct:
        to = problem.direct
        yield _by_atomics(problem, to, hot_key=False)
        yield _by_atomics(problem, to, hot_key=True)
        yield _by_bins(problem, to, forced is Method.BINNED)
    if rows := PrivateRows.of(problem, forced is Method.PRIVATE_ROWS):
        yield Candidate(Method.PRIVATE_ROWS, costs.private_rows(rows), partial(_private_rows, rows))
    if not problem.accumulator_takes_atomics:
        return
    if copies and (copies.rows or forced is Method.PRIVATIZED):
        cost = costs.privatized(problem, copies.parts)
        yield Candidate(Method.PRIVATIZED, cost, partial(_privatized, problem, *copies))
    budget = SCRATCH_PER_UPDATE * problem.target_rows.updates.positions + extra_budget
    nbytes = problem.target_rows.cells * problem.acc_dtype.itemsize
    helps = not direct or (
        problem.contends(problem.target.dtype) and not problem.contends(problem.acc_dtype)
    )
    if (helps and nbytes <= budget) or forced in (Method.BUFFERED_HOT_KEY, Method.BUFFERED_BINNED):
        to = _accumulation_buffer(problem)
        yield _buffered(problem, Method.BUFFERED_HOT_KEY, _by_atomics(problem, to, hot_key=True))
        yield _buffered(
            problem,
            Method.BUFFERED_BINNED,
            _by_bins(problem, to, forced is Method.BUFFERED_BINNED, nbytes),
        )


def _is_one_short_launch(problem: Problem) -> bool:
    """Whether there are so few native atomics that estimating would take longer than they do."""
    spec, to = problem.spec, problem.direct
    if problem.waits(to):
        return False
    few = problem.target_rows.updates.positions <= problem.tuning.few_updates
    return few and is_small(spec, problem.nest.positions)


class Choice(NamedTuple):
    """The methods that a scatter may take."""

    problem: Problem
    direct: bool  # whether atomics may update the target itself
    forced: Method | None
    extra_budget: int = 0  # bytes of scratch
    sort: Callable[[], LaunchPlan] | None = None
    is_presorted: bool = False

    def candidates(self) -> tuple[list[Candidate], cost_model.Sizes]:
        """With the sizes that their estimates take."""
        problem, direct, forced, extra_budget, sort, is_presorted = self
        copies = _Copies.of(problem)
        candidates = list(_unordered(problem, copies, direct, forced, extra_budget))
        if sort:
            candidates.append(
                Candidate(Method.SORTED, costs.sorted_runs(problem, is_presorted), sort)
            )
        return candidates, cost_model.Sizes.of(problem, copies.rows if copies else 0)

    def cheapest(self) -> LaunchPlan:
        problem, forced = self.problem, self.forced
        if forced is Method.SORTED and self.sort:
            return self.sort()
        if self.direct and forced is None and _is_one_short_launch(problem):
            return LaunchPlan([_atomics(problem, problem.direct)])
        candidates, sizes = self.candidates()
        while True:  # sorting always serves, and so do direct atomics
            choices = [each for each in candidates if each.method is forced] or candidates
            best = choices[
                cost_model.cheapest(problem.spec, [each.cost for each in choices], sizes)
            ]
            if plan := best.plan():
                return plan
            candidates = [each for each in candidates if each is not best]


class Request(NamedTuple):
    """What the caller asked of a scatter."""

    op: Op
    mode: Bounds
    deterministic: bool = False
    accumulate: DType | None = None
    no_scratch: bool = False  # scratch could not be had: use none if any method can do without
    planned: KeyType | None = None  # of a scatter plan, whose `Keyed` array follows the indices


def methods_for(
    spec: DeviceSpec,
    selection: Selection,
    request: Request,
    target: Layout,
    values: Layout,
    *indices: Layout,
) -> Choice:
    op, mode, deterministic, accumulate, no_scratch, planned = request
    nest = LoopNest.of(spec, selection, target, values, indices)
    acc_dtype = accumulate or accumulator(target.dtype)
    problem = Problem(spec, op, acc_dtype, mode, nest, TargetRows.of(nest), target, values)

    order_matters = op in ARITHMETIC and is_inexact(acc_dtype)
    rounds_once = order_matters and accumulate is not None and acc_dtype != target.dtype
    extra_budget = target.size * acc_dtype.itemsize if rounds_once or deterministic else 0
    direct = problem.target_takes_atomics and not rounds_once
    forced = Method.ATOMIC if no_scratch else problem.tuning.method
    sort = partial(
        plan_sorted, spec, op, acc_dtype, mode, problem.target_rows, target, values, extra_budget
    )
    if planned:
        sort = partial(
            plan_presorted, spec, selection, op, acc_dtype, mode, planned, target, values
        )
    if (deterministic or planned) and order_matters:
        forced = Method.SORTED
    return Choice(problem, direct, forced, extra_budget, sort, planned is not None)


def plan_reduction(
    spec: DeviceSpec, selection: Selection, request: Request, target: Layout, *inputs: Layout
) -> LaunchPlan:
    """`op.at(target, key, values)`. Operands: target, values, the indices."""
    if 0 in selection.shape or not target.size:
        return LaunchPlan()
    return methods_for(spec, selection, request, target, *inputs).cheapest()


def plan_unsorted(problem: Problem, no_scratch: bool) -> LaunchPlan:
    """For a target that takes atomics, by any method that needs no array of indices."""
    return Choice(problem, True, Method.ATOMIC if no_scratch else problem.tuning.method).cheapest()
