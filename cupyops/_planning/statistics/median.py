"""Plans the median of segments (median.cu).

Methods:

  ranking       A segment with no more rows than a warp has lanes. Each lane ranks one key.
  radix select  A warp makes every pass over a short segment. Long segments take a launch for each
                byte of the key.
"""

from typing import NamedTuple

from cupyops._core.dtypes import C_TYPES, INT64, DType
from cupyops._core.layout import Loop
from cupyops._core.symbolic import largest
from cupyops._planning.common.plan import (
    Kernel,
    LaunchPlan,
    Pointer,
    Scratch,
    Struct,
    Value,
    block_size,
    ceil_div,
    items_in_flight,
    launch,
    offset_calculator,
    offset_size,
    shared_budget,
    source,
)
from cupyops._planning.common.small import is_small
from cupyops._planning.primitives.fill import counters, fill_identity
from cupyops._planning.primitives.prefix_sum import clamped
from cupyops._planning.primitives.segmented_path import SegmentBounds, Segments
from cupyops._planning.primitives.segmented_rows import IN
from cupyops._planning.statistics.problem import DATA, RESULTS, Problem
from cupyops._planning.statistics.tuning import StatisticsTuning

_FILE = "statistics/median.cu"
_IN_PLACE = Struct("segment_median::InPlace")
_RADIX = 256
_TALLY_BYTES_PER_ROW = 4  # at most, which leaves room for the sorted keys


class _Grouped(NamedTuple):
    """The data as consecutive segments, once `plan` has run."""

    data: Pointer
    row_loops: list[Loop]
    order: Struct
    offsets: Struct
    plan: LaunchPlan
    scratch: Scratch  # that is then still in use


def _by_bounds(problem: Problem, bounds: SegmentBounds) -> _Grouped:
    scratch = Scratch()
    segments = Segments.of(problem.spec, scratch, bounds, problem.rows)
    plan = LaunchPlan(segments.launches)
    return _Grouped(Pointer(DATA), problem.row_loops, _IN_PLACE, segments.offsets, plan, scratch)


def _by_ids(problem: Problem, itype: str, block: int) -> _Grouped:
    spec, rows, items = (
        problem.spec,
        problem.rows,
        items_in_flight(problem.spec),
    )
    by_id, sorting, scratch = problem.sorted_rows()
    order = Struct(f"segment_median::SortedById<{by_id.key.name}>", (by_id.keyed,))
    offsets, kernel = scratch.take(8 * (problem.size + 1)), Kernel(_FILE, "find_runs", (), block)
    find = launch(spec, kernel, problem.size // block + 1, offsets, problem.size, order, rows)
    data, loops, launches = Pointer(DATA), problem.row_loops, [*sorting.launches, find]

    # A plan's order also says which rows to skip, so it has to be read at every pass.
    if problem.width == 1 and problem.key is None and not is_small(spec, rows):
        data = scratch.take(rows * problem.data.dtype.itemsize)
        column = (source(DATA, problem.data), offset_calculator(itype, loops))
        kernel, blocks = (
            Kernel(_FILE, "gather_by_id", (items,), block),
            ceil_div(rows, block * items),
        )
        launches.append(launch(spec, kernel, blocks, data, *column, order, rows))
        loops, order = [Loop(rows, (1,))], _IN_PLACE
    plan = LaunchPlan(launches, sorting.scratch)
    return _Grouped(data, loops, order, clamped(offsets, INT64, 1, rows), plan, scratch)


def plan_median(problem: Problem, dtype: DType, nan_is_last: bool) -> LaunchPlan:
    """Of at least one row, into a result that is not empty."""
    spec, tuning, itype = problem.spec, problem.spec.tuned(StatisticsTuning), problem.offset_type()
    rows, width, passes = problem.rows, problem.width, problem.data.dtype.itemsize
    tally_bytes = _RADIX * offset_size(itype) + 16  # of shared memory, for each warp
    warps = min(block_size(spec) // spec.warp_size, shared_budget(spec) // tally_bytes)
    block, items = warps * spec.warp_size, items_in_flight(spec)
    data, row_loops, order, offsets, grouping, scratch = (
        _by_ids(problem, itype, block)
        if problem.kind == "ids"
        else _by_bounds(problem, SegmentBounds(problem.kind, problem.segments))
    )

    chunk = largest(tuning.median_chunk, width * (passes * tally_bytes // _TALLY_BYTES_PER_ROW))
    chunks = ceil_div(rows, chunk) if rows > chunk else 0
    words = chunks * width * (passes * tally_bytes // 8)
    tallies = scratch.take(8 * words) if chunks else None
    column_loops = problem.column_loops
    types = (C_TYPES[problem.data.dtype], itype, len(row_loops), len(column_loops))
    places = (offset_calculator(itype, row_loops), offset_calculator(itype, column_loops, IN))
    sizes = (problem.size, rows, width, chunk)
    values = Struct(
        f"segment_median::SegmentValues<{', '.join(map(str, types))}, "
        f"{order.ctype}, {offsets.ctype}>",
        (data, *places, order, offsets, *sizes, problem.skipna, nan_is_last, tallies),
    )

    launches, shared = list(grouping.launches), warps * tally_bytes
    if tallies:
        tally = Kernel(_FILE, "tally_long_segments", (items,), block)
        blocks = ceil_div(chunks * width, warps)
        launches += [
            fill_identity(spec, counters(tallies, "u64"), words),
            *[launch(spec, tally, blocks, values, each, shared=shared) for each in range(passes)],
        ]
    select = Kernel(_FILE, "select_medians", (C_TYPES[dtype], items), block)
    result = (Pointer(RESULTS), Value(RESULTS + 1, C_TYPES[dtype]), problem.segment_step)
    blocks = ceil_div(problem.result.size, warps)
    launches.append(launch(spec, select, blocks, values, *result, shared=shared))
    return LaunchPlan(launches, largest(grouping.scratch, scratch.nbytes))
