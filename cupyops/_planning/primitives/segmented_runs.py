"""Plans the reduction of sorted runs of rows (segmented_runs.cu)."""

from dataclasses import dataclass

from cupyops._core.device import DeviceSpec
from cupyops._planning.common.plan import (
    Kernel,
    Launch,
    Scratch,
    Struct,
    block_size,
    ceil_div,
    shared_budget,
)
from cupyops._planning.primitives.segmented_rows import KEY_BYTES, Finish, RowReduction, RowsTuning

RUNS_FILE = "primitives/segmented_runs.cu"


@dataclass(frozen=True)
class RunsTuning:
    """Chosen on an H100 80GB HBM3. Pairs are for wide rows and for narrow ones."""

    # The blocks resident on a multiprocessor, which bound a thread's registers, and those of its
    # registers that it fills with totals and with loads in flight.
    blocks: int = 4
    registers: tuple[int, int] = (68, 40)
    max_items: tuple[int, int] = (14, 8)  # rows in flight
    busy: float = 0.9  # the fraction of resident blocks that a budget should pay for
    narrow_group_range: int = 16  # for each lane; keeps a warp's loads of narrow rows together
    wide_group_range: int = 2**16


def reduce_runs(
    spec: DeviceSpec,
    scratch: Scratch,
    work: RowReduction,
    runs: Struct,
    positions: int,
    budget: int | None = None,
    file: str = RUNS_FILE,
    tuning: RunsTuning | None = None,
) -> list[Launch]:
    """`budget` bounds the scratch, in bytes."""
    tuning, columns = tuning or spec.tuned(RunsTuning), work.columns
    narrow = columns.is_narrow
    block, resident = block_size(spec, spec.tuned(RowsTuning).threads), tuning.blocks

    def affordable_tasks() -> int:
        if budget is None:
            return resident * spec.multiprocessors
        return (
            max(1, budget // (columns.carry_bytes + KEY_BYTES) // columns.column_tiles)
            * columns.column_tiles
        )

    # A tight budget holds few carries. Larger blocks need fewer; narrower tiles, smaller ones.
    # A small problem's budget is nearly always tight, so its general variant takes every step.
    always = columns.general and budget is not None
    while always or affordable_tasks() < tuning.busy * resident * spec.multiprocessors:
        fits = columns.shared(spec, 2 * block) <= shared_budget(spec)
        if resident > 1 and fits and 2 * block <= spec.max_threads_per_block:
            block, resident = 2 * block, resident // 2
        elif columns.can_narrow:
            columns = columns.narrowed()
        else:
            break
    by_size = ceil_div(positions, block // columns.lanes)
    block_ranges = max(
        1,
        min(
            by_size,
            min(affordable_tasks(), resident * spec.multiprocessors) // columns.column_tiles,
        ),
    )

    merges = work.output.finish is Finish.MERGE  # each row of values also loads a target row
    spare = tuning.registers[narrow] - columns.total_bytes // 4
    items = max(1, min(tuning.max_items[narrow], spare // (columns.row_registers * (1 + merges))))
    group_range = tuning.narrow_group_range * columns.lanes if narrow else tuning.wide_group_range
    shared = columns.shared(spec, block)
    kernel = Kernel(file, "reduce_runs", (work.reducer, items, shared), block, resident)
    return work._replace(columns=columns).launches(
        spec, scratch, kernel, runs, block_ranges, group_range, shared=shared
    )
