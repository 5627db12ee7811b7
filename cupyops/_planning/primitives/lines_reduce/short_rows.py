"""Plans lines_reduce_short.cuh, which is compiled for one length of row."""

from cupyops._core.layout import PACK_BYTES, Loop
from cupyops._planning.common.plan import Kernel, Launch, ceil_div, launch, power_of_two_below
from cupyops._planning.primitives.expression import Access
from cupyops._planning.primitives.lines_reduce.problem import Problem
from cupyops._planning.primitives.lines_reduce.reading import Packing, widest

_WORD = 4  # bytes


def plan_short_rows(problem: Problem) -> Launch | None:
    """None unless the rows are many, and narrow loads would leave them waiting on memory."""
    lines, tuning, source = problem.lines, problem.tuning, problem.source
    itemsize = problem.itemsize
    if len(lines.inner) > 1 or not 0 < lines.length <= tuning.unrolled_length:
        return None
    if lines.count * lines.length * itemsize < tuning.unrolled_input_bytes:
        return None
    loops = lines.outer + lines.inner
    if lines.are_columns(source.main) or loops[-1].steps[source.main] != 1:
        return None
    if widest(problem, Packing.ROWS, len(loops) - 1, source.widest_pack).unit_bytes > _WORD:
        return None
    length = int(lines.length)
    fits = power_of_two_below(tuning.bytes_in_flight // (length * itemsize))
    rows = min(max(fits, _WORD // itemsize), source.widest_pack, tuning.column_pack)
    if (
        rows == 1
        and length * itemsize > tuning.bytes_in_flight
        and problem.state_bytes < PACK_BYTES
    ):
        return None  # sharing a row pays, unless states are costly to merge
    if rows > 1:
        if len(lines.outer) > 1 or not problem.lie_end_to_end(*loops):
            return None
        loops = [Loop(1, tuple([step * rows for step in loops[0].steps])), loops[1]]
    accesses = source.accesses(loops, len(loops) - 1, rows)
    if rows > 1 and accesses[source.main] is not Access.ALIGNED:
        return None
    return launch(
        problem.spec,
        Kernel(problem.file, "reduce_short_rows", (rows, length), problem.block),
        ceil_div(lines.count, rows * problem.block),
        problem.reducer,
        source.argument(problem.itype, lines.outer + lines.inner, accesses),
        lines.argument(problem.itype, problem.positions),
        problem.results(rows),
    )
