"""Chooses the scatter method with the lowest estimate in costs.py.

| Method           | What it does                                  | Wins when                    |
|------------------|-----------------------------------------------|------------------------------|
| atomic           | atomics on the target, in one launch          | there are few updates        |
| hot_key          | the same, after a block's table of hot lines  | rows are narrow              |
| binned           | partitions by address, then sums each bin     | there are many single values |
| privatized       | per-block copies in shared memory             | the target is small          |
| private_rows     | per-thread copies in shared memory            | it has only a few rows       |
| buffered_hot_key | hot_key into an accumulation buffer           | direct atomics won't do      |
| buffered_binned  | binned into an accumulation buffer            | the same, with many values   |
| sorted           | a sort, then reduce-by-key                    | rows are wide; always serves |
| hashed           | each block sums a share of the rows, by hash  | few updates must round once  |
| matched          | each block finds its row's peers and sums     | the same, with wide rows     |
| buffered_hashed  | sums in a hash table in scratch               | more single values must      |

The sort is a bucket sort for a few million keys of two digits, and otherwise one of
primitives/lines_sort. All end early if the keys came in order.

A 16-bit float stops growing once its terms fall under half an ulp, and the planner cannot see which
indices repeat. So by default such a target takes atomics only where the shapes rule that out.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from cupyops._core.device import DeviceSpec
from cupyops._core.dtypes import FLOAT64, HALVES, DType, is_inexact
from cupyops._core.layout import Layout
from cupyops._core.operators import ARITHMETIC, Op, accumulator
from cupyops._core.options import Bounds
from cupyops._core.subscript import Subscript
from cupyops._planning.common.loop_nest import LoopNest
from cupyops._planning.common.plan import LaunchPlan
from cupyops._planning.common.small import is_small
from cupyops._planning.common.target_rows import TargetRows
from cupyops._planning.primitives.sort import KeyType
from cupyops._planning.scatter import cost_model, costs
from cupyops._planning.scatter.atomics import launch_atomics, launch_hot_key
from cupyops._planning.scatter.binned import plan_binned
from cupyops._planning.scatter.copies import (
    Copies,
    accumulation_buffer,
    plan_buffered,
    plan_private_rows,
    plan_privatized,
)
from cupyops._planning.scatter.hashed import Hashed, global_table_beats_sort, plan_buffered_hashed
from cupyops._planning.scatter.matched import plan_matched
from cupyops._planning.scatter.private_rows import PrivateRows
from cupyops._planning.scatter.problem import FLOAT32_CHAIN, Destination, Method, Problem
from cupyops._planning.scatter.sorted import SCRATCH_PER_UPDATE, plan_presorted, plan_sorted

# Warps, blocks and replicas divide an element's updates among some thousands of float32 totals.
# With more updates than this, those totals grow too long for a 16-bit result.
_FLOAT32_UPDATES = FLOAT32_CHAIN * 2**12


class Candidate(NamedTuple):
    method: Method
    cost: cost_model.Estimate
    plan: Callable[[], LaunchPlan | None]  # may yet find that it cannot serve


def _by_atomics(problem: Problem, to: Destination, hot_key: bool) -> Candidate:
    cost = costs.Atomics(problem, to, hot_key)
    method, planner = (
        (Method.HOT_KEY, launch_hot_key) if hot_key else (Method.ATOMIC, launch_atomics)
    )
    return Candidate(method, cost, lambda: LaunchPlan([planner(problem, to)]))


def _by_bins(problem: Problem, to: Destination, forced: bool, reserved: int = 0) -> Candidate:
    plan = partial(plan_binned, problem, to.nest, to.struct(), forced, reserved)
    return Candidate(Method.BINNED, costs.binned(problem, to), plan)


def _buffered(problem: Problem, method: Method, inner: Candidate) -> Candidate:
    def plan() -> LaunchPlan | None:
        middle = inner.plan()
        return plan_buffered(problem, middle) if middle else None

    return Candidate(method, costs.buffered(problem, inner.cost), plan)


def _unordered(
    problem: Problem, copies: Copies | None, direct: bool, forced: Method | None, extra_budget: int
) -> Iterator[Candidate]:
    """The methods that combine in any order. `direct` allows atomics on the target itself."""
    if direct:
        to = problem.direct
        yield _by_atomics(problem, to, hot_key=False)
        yield _by_atomics(problem, to, hot_key=True)
        yield _by_bins(problem, to, forced is Method.BINNED)
    if rows := PrivateRows.of(problem, forced is Method.PRIVATE_ROWS):
        yield Candidate(
            Method.PRIVATE_ROWS, costs.private_rows(rows), partial(plan_private_rows, rows)
        )
    if not problem.accumulator_takes_atomics:
        return
    if copies and (copies.rows or forced is Method.PRIVATIZED) and copies.are_accurate(problem):
        cost = costs.privatized(problem, copies.parts)
        yield Candidate(Method.PRIVATIZED, cost, partial(plan_privatized, problem, *copies))
    budget = SCRATCH_PER_UPDATE * problem.target_rows.updates.positions + extra_budget
    nbytes = problem.target_rows.cells * problem.acc_dtype.itemsize
    helps = not direct or (
        problem.contends(problem.target.dtype) and not problem.contends(problem.acc_dtype)
    )
    if (helps and nbytes <= budget) or forced in (Method.BUFFERED_HOT_KEY, Method.BUFFERED_BINNED):
        to = accumulation_buffer(problem)
        yield _buffered(problem, Method.BUFFERED_HOT_KEY, _by_atomics(problem, to, hot_key=True))
        yield _buffered(
            problem,
            Method.BUFFERED_BINNED,
            _by_bins(problem, to, forced is Method.BUFFERED_BINNED, nbytes),
        )


def _is_one_short_launch(problem: Problem) -> bool:
    """Whether there are so few native atomics that estimating would take longer than they do."""
    spec, to = problem.spec, problem.direct
    if problem.hot_totals_wait(to):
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
    rounds_once: bool = False

    def candidates(self) -> tuple[list[Candidate], cost_model.Sizes]:
        """With the sizes that their estimates take."""
        problem, direct, forced, extra_budget, sort, is_presorted, _ = self
        copies = Copies.of(problem)
        candidates = list(_unordered(problem, copies, direct, forced, extra_budget))
        if sort:
            candidates.append(
                Candidate(Method.SORTED, costs.sorted_runs(problem, is_presorted), sort)
            )
        return candidates, cost_model.Sizes.of(problem, copies.rows if copies else 0)

    def _wants(self, method: Method | None) -> bool:
        """Of the methods that round once, which have no estimates and go by thresholds."""
        problem, forced = self.problem, self.forced
        is_wanted = forced is method if forced else self.rounds_once
        return is_wanted and not problem.computed and problem.accumulator_takes_atomics

    def _in_one_launch(self) -> LaunchPlan | None:
        """For few updates, if atomics won't do."""
        if self._wants(None) and (plan := plan_matched(self.problem)):
            return plan
        if not self._wants(Method.HASHED):
            return None
        hashed = Hashed.of(self.problem)
        return hashed.plan() if self.forced or hashed.is_short else None

    def cheapest(self) -> LaunchPlan:
        problem, forced = self.problem, self.forced
        if forced is Method.SORTED and self.sort:
            return self.sort()
        if self.direct and forced is None and _is_one_short_launch(problem):
            return LaunchPlan([launch_atomics(problem, problem.direct)])
        if short := self._in_one_launch():
            return short
        may_hash = self._wants(Method.BUFFERED_HASHED)
        if may_hash and forced:
            return plan_buffered_hashed(problem)
        candidates, sizes = self.candidates()
        while True:  # sorting always serves, and so do direct atomics
            choices = [each for each in candidates if each.method is forced] or candidates
            estimates = [each.cost for each in choices]
            best = choices[cost_model.cheapest(problem.spec, estimates, sizes)]
            if may_hash and best.method is Method.SORTED and global_table_beats_sort(problem):
                return plan_buffered_hashed(problem)
            if plan := best.plan():
                return plan
            candidates = [each for each in candidates if each is not best]


class Request(NamedTuple):
    """What the caller asked of a scatter."""

    op: Op
    mode: Bounds
    deterministic: bool = False
    accumulate: DType | None = None  # the target's own dtype allows atomics on it
    no_scratch: bool = False  # scratch could not be had: use none if any method can do without
    planned: KeyType | None = None  # of a scatter plan, whose `Keyed` array follows the indices


def methods_for(
    spec: DeviceSpec,
    subscript: Subscript,
    request: Request,
    target: Layout,
    values: Layout,
    *indices: Layout,
) -> Choice:
    op, mode, deterministic, accumulate, no_scratch, planned = request
    nest = LoopNest.of(spec, subscript, target, values, indices)
    acc_dtype = accumulator(accumulate or target.dtype)
    problem = Problem(spec, op, acc_dtype, mode, nest, TargetRows.of(nest), target, values)
    is_narrow_sum = accumulate is None and target.dtype in HALVES and op in ARITHMETIC
    if is_narrow_sum and problem.max_collisions > _FLOAT32_UPDATES:
        problem = problem._replace(acc_dtype=(acc_dtype := FLOAT64))

    order_matters = op in ARITHMETIC and is_inexact(acc_dtype)
    widens = order_matters and accumulate is not None and accumulate != target.dtype
    rounds_once = widens or (accumulate is None and problem.atomics_lose_terms)
    extra_budget = target.size * acc_dtype.itemsize if widens or deterministic else 0
    direct = problem.target_takes_atomics and not rounds_once
    forced = problem.tuning.method
    if no_scratch:
        forced = Method.HASHED if rounds_once else Method.ATOMIC
    sort = partial(
        plan_sorted, spec, op, acc_dtype, mode, problem.target_rows, target, values, extra_budget
    )
    if planned:
        sort = partial(
            plan_presorted, spec, subscript, op, acc_dtype, mode, planned, target, values
        )
    if (deterministic or planned) and order_matters:
        forced = Method.SORTED
    return Choice(problem, direct, forced, extra_budget, sort, planned is not None, rounds_once)


def plan_reduction(
    spec: DeviceSpec, subscript: Subscript, request: Request, target: Layout, *inputs: Layout
) -> LaunchPlan:
    """`op.at(target, key, values)`. Operands: target, values, the indices."""
    if 0 in subscript.shape or not target.size:
        return LaunchPlan()
    return methods_for(spec, subscript, request, target, *inputs).cheapest()


def plan_unsorted(problem: Problem, no_scratch: bool) -> LaunchPlan:
    """For a target that takes atomics, by any method that needs no array of indices."""
    return Choice(problem, True, Method.ATOMIC if no_scratch else problem.tuning.method).cheapest()
