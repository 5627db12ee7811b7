"""Chooses how reducers run, and plans them on the merge-path and sorted-run kernels.

| Method     | Serves             | Used when                                                |
|------------|--------------------|----------------------------------------------------------|
| merge-path | offsets            | always                                                   |
| table      | ids                | rows are narrow or few, and the states can take atomics  |
| sorted     | ids and plans      | rows are wide, the order must be fixed, or as a fallback |

In the table method, equal neighbours merge in a thread and in a warp, then in cells in shared
memory, and then in cells in global memory. Medians are planned in median.py.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cupyops._core.operators import EXTREMES
from cupyops._core.statistics import TOTALS, Statistic
from cupyops._planning.common.plan import (
    LINE_BYTES,
    Launch,
    LaunchPlan,
    Scratch,
    Struct,
    block_size,
    shared_budget,
)
from cupyops._planning.primitives.fill import fill_identity
from cupyops._planning.primitives.segmented_path import SegmentBounds, Segments, reduce_segments
from cupyops._planning.primitives.segmented_rows import Columns, Finish, RowReduction, RowsTuning
from cupyops._planning.primitives.segmented_runs import RunsTuning, reduce_runs
from cupyops._planning.statistics.median import plan_median
from cupyops._planning.statistics.problem import SCRATCH_PER_ROW, Problem
from cupyops._planning.statistics.reducers import Fusion
from cupyops._planning.statistics.table import beats_scatters, plan_table, suits_table
from cupyops._planning.statistics.tuning import StatisticsTuning

_FILE = "statistics/in_order.cu"
_SUM_BYTES = 8  # a state up to this size takes the tuning of sums


def passes(problem: Problem, statistics: Sequence[Statistic]) -> Iterator[list[int]]:
    """The positions of the statistics that each plan computes: all in one, if their states fit."""
    spec, itype = problem.spec, problem.offset_type()
    block = block_size(spec, spec.tuned(RowsTuning).threads)
    max_bytes = min(spec.tuned(StatisticsTuning).state_bytes, shared_budget(spec) // (2 * block))
    fused: list[int] = []
    for i, statistic in enumerate(statistics):
        if statistic.name == "median":
            yield [i]
            continue
        if (
            fused
            and Fusion(problem, itype, [statistics[j] for j in (*fused, i)]).nbytes > max_bytes
        ):
            yield fused
            fused = []
        fused.append(i)
    if fused:
        yield fused


def is_plain_total(problem: Problem, statistics: Sequence[Statistic]) -> bool:
    """Whether a scatter or a segment reduction by one operator is the best way to a result."""
    statistic, *others = statistics
    name, dtype = statistic.name, statistic.dtype
    if others or problem.skipna or name not in TOTALS:
        return False
    if statistic.fill is not None or statistic.coordinate is not None or statistic.nan_is_last:
        return False
    if TOTALS[name] in EXTREMES and dtype != problem.data.dtype:
        return False
    if problem.kind != "ids" or name in ("sum", "prod"):  # which need no counts
        return True
    return not beats_scatters(Fusion(problem, problem.offset_type(), statistics))


def plan_statistics(
    problem: Problem, statistics: Sequence[Statistic], deterministic: bool
) -> LaunchPlan:
    """One of the `passes`, over at least one row and into results that are not empty."""
    if statistics[0].name == "median":
        return plan_median(problem, statistics[0].dtype, statistics[0].nan_is_last)
    fusion = Fusion(problem, problem.offset_type(), statistics)
    if problem.kind != "ids":
        return _by_bounds(fusion, SegmentBounds(problem.kind, problem.segments))
    order_matters = deterministic and any(each.rounds for each in fusion.reducers)
    return plan_table(fusion) if not order_matters and suits_table(fusion) else _by_sorting(fusion)


class _Finalized(NamedTuple):
    """The `Finalized` of in_order.cu."""

    fusion: Fusion
    finish: Finish = Finish.STORE

    def struct(self, reducer: str, itype: str) -> Struct:
        results, problem = self.fusion.results(), self.fusion.problem
        fields = (results, problem.size, problem.segment_step)
        return Struct(f"Finalized<{reducer}, {results.ctype}, {itype}>", fields)


def _row_reduction(fusion: Fusion, segments: int = 0) -> RowReduction:
    problem = fusion.problem
    spec, data, tuning = problem.spec, problem.data, problem.spec.tuned(StatisticsTuning)
    is_wide = problem.width * data.dtype.itemsize >= LINE_BYTES
    columns = Columns.of(
        spec,
        problem.column_loops,
        problem.result,
        data,
        np.dtype((np.void, fusion.nbytes)),
        ([problem.segment_step], [loop.steps[0] for loop in problem.row_loops]),
        problem.rows,
        segments,
        tuning.total_bytes if is_wide and fusion.nbytes > _SUM_BYTES else None,
    )
    rows = fusion.rows(columns.broadcasts)
    return RowReduction(fusion.ctype, fusion.itype, columns, rows, _Finalized(fusion))


def _by_bounds(fusion: Fusion, bounds: SegmentBounds) -> LaunchPlan:
    spec, scratch = fusion.problem.spec, Scratch()
    segments = Segments.of(spec, scratch, bounds, fusion.problem.rows)
    work = _row_reduction(fusion, segments.size)
    partition = segments.partition(spec, work.itype, work.columns)
    launches = reduce_segments(spec, scratch, work, partition, _FILE)
    return LaunchPlan([*segments.launches, *launches], scratch.nbytes)


def _runs_tuning(fusion: Fusion) -> RunsTuning:
    spec = fusion.problem.spec
    sums, ours = spec.tuned(RunsTuning), spec.tuned(StatisticsTuning)
    if fusion.nbytes <= _SUM_BYTES:
        return sums
    registers = (ours.run_registers, sums.registers[1])
    return replace(sums, registers=registers)


def _by_sorting(fusion: Fusion) -> LaunchPlan:
    problem, work = fusion.problem, _row_reduction(fusion)
    rows, sorting, scratch = problem.sorted_rows()
    budget = SCRATCH_PER_ROW * problem.rows + problem.result.size * fusion.nbytes - scratch.nbytes
    runs = rows.runs(work.itype)
    tuning = _runs_tuning(fusion)
    launches = reduce_runs(problem.spec, scratch, work, runs, problem.rows, budget, _FILE, tuning)
    return LaunchPlan(
        [_fill(fusion), *sorting.launches, *launches], max(sorting.scratch, scratch.nbytes)
    )


def _fill(fusion: Fusion) -> Launch:
    spec, count = fusion.problem.spec, fusion.problem.result.size
    results = fusion.results()
    cells = Struct(f"EmptyResults<{fusion.ctype}, {results.ctype}>", (results,))
    return fill_identity(spec, cells, count, _FILE)
