"""Plans the scatter of matched.cu, for a few wide rows that must each round once."""

from dataclasses import dataclass

from cupyops._planning.common.plan import (
    Kernel,
    LaunchPlan,
    ceil_div,
    launch,
    power_of_two_block,
    shared_budget,
)
from cupyops._planning.scatter.hashed import ByColumns
from cupyops._planning.scatter.problem import Problem

_COUNTS_BYTES = 8  # of a `Peers`


@dataclass(frozen=True)
class MatchedTuning:
    """Chosen on an H100 80GB HBM3."""

    threads: int = 256
    items: int = 4  # indices that a thread has in flight
    part_packs: int = 4  # columns of packs that a thread takes in turn
    min_columns: int = 16  # of packs; narrower rows are hashed
    max_comparisons: int = 2**23  # of indices, by all the blocks


def plan_matched(problem: Problem) -> LaunchPlan | None:
    """None if the rows are too narrow or too many."""
    spec, tuning = problem.spec, problem.spec.tuned(MatchedTuning)
    if problem.target_rows.row.extent < tuning.min_columns:
        return None
    rows, block = ByColumns.of(problem, tuning.items), power_of_two_block(spec, tuning.threads)
    count, part = rows.updates.positions, block * tuning.part_packs
    tasks = count * ceil_div(rows.columns, part)
    if rows.columns < tuning.min_columns or tasks * count > tuning.max_comparisons:
        return None
    exchange = block * rows.pack * problem.acc_dtype.itemsize
    shared = exchange + _COUNTS_BYTES + count * rows.updates.key_bytes
    if shared > shared_budget(spec):
        return None
    kernel = Kernel("scatter/matched.cu", "scatter_matched", (), block)
    return LaunchPlan([launch(spec, kernel, tasks, *rows.arguments, part, shared=shared)])
