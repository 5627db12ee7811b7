"""Plans reducers of wide rows by ids of few segments, on tiles that a block sorts (tiles.cu)."""

from cupyops._core.symbolic import scaled, smallest
from cupyops._planning.common.plan import (
    Kernel,
    LaunchPlan,
    Scratch,
    Struct,
    block_size,
    ceil_div,
    launch,
    resident_blocks,
    round_up,
    shared_budget,
)
from cupyops._planning.segments.rows import RowReduction
from cupyops._planning.statistics.problem import SCRATCH_PER_ROW
from cupyops._planning.statistics.reducers import Fusion
from cupyops._planning.statistics.table import LENGTH_UNIT, Cells, finalize_table
from cupyops._planning.statistics.tuning import StatisticsTuning

_ENTRY_BYTES, _SEGMENT_BYTES = 4, 8  # in `Storage`


def plan_tiles(fusion: Fusion, work: RowReduction) -> LaunchPlan | None:
    """None unless a column tile of every segment fits a block, and scratch enough copies."""
    problem, columns, cells = fusion.problem, work.columns, Cells.of(fusion, is_compact=True)
    spec, tuning = problem.spec, problem.spec.tuned(StatisticsTuning)
    block = block_size(spec, tuning.tile_threads)
    blocks = min(tuning.tile_blocks, resident_blocks(spec, block))
    if columns.general or problem.size >= block or not tuning.tile_share:
        return None
    while True:
        tile = min(block // columns.lanes * tuning.tile_share, tuning.max_tile)
        length = round_up(problem.size * columns.lanes * columns.repeat * columns.pack, LENGTH_UNIT)
        shared = _ENTRY_BYTES * tile + _SEGMENT_BYTES * block + length * cells.nbytes
        if shared <= shared_budget(spec, blocks):
            break
        if not columns.can_narrow(spec):
            return None
        columns = columns._replace(lanes=columns.lanes // 2)

    resident, count = blocks * spec.multiprocessors, problem.result.size
    affordable = 1 + SCRATCH_PER_ROW * problem.rows // (count * fusion.nbytes)
    ranges = smallest(resident // columns.column_tiles, affordable)
    if ranges * columns.column_tiles < max(1, scaled(resident, tuning.tile_busy)):
        return None
    range_size = ceil_div(problem.rows, ranges)
    ranges, scratch = ceil_div(problem.rows, range_size), Scratch()
    states = Struct(
        f"StoredStates<{fusion.ctype}>", (scratch.take(ranges * count * fusion.nbytes),)
    )
    partials = Struct(f"GlobalTable<{states.ctype}>", (states, count, ranges))

    spare = tuning.tile_registers - columns.total_bytes // 4
    items = max(1, min(tuning.tile_items, spare // columns.row_registers))
    parameters = (fusion.ctype, cells.ctype, tile, items)
    kernel = Kernel("statistics/tiles.cu", "reduce_by_tiles", parameters, block, blocks)
    inputs = (columns.struct(work.itype), work.rows, problem.labels(work.itype))
    arguments = (*inputs, partials, problem.segment_step, range_size)
    launches = [
        launch(spec, kernel, ranges * columns.column_tiles, *arguments, shared=shared),
        finalize_table(fusion, partials, tuning.tile_split, kernel.file),
    ]
    return LaunchPlan(launches, scratch.nbytes)
