"""Plans the reduction of sorted runs of rows (runs.cu)."""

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
from cupyops._planning.segments.rows import KEY_BYTES, Reduction, RowsTuning


@dataclass(frozen=True)
class RunsTuning:
    """Chosen on an H100 80GB HBM3. Pairs are for wide rows and for narrow ones."""

    # The blocks resident on a multiprocessor, which bound a thread's registers, and those of its
    # registers that it fills with totals and with loads in flight.
    blocks: tuple[int, int] = (4, 8)
    registers: tuple[int, int] = (68, 20)
    most_items: tuple[int, int] = (14, 8)  # rows in flight
    busy: float = 0.9  # the share of resident blocks that a budget should pay for
    least_stretch: int = 8
    narrow_stretch: int = 16  # for each lane; keeps a warp's loads of narrow rows together
    wide_stretch: int = 2**16


def reduce_runs(
    spec: DeviceSpec,
    scratch: Scratch,
    work: Reduction,
    runs: Struct,
    positions: int,
    budget: int | None = None,
    file: str = "segments/runs.cu",
) -> list[Launch]:
    """`budget` bounds the scratch, in bytes."""
    tuning, columns = spec.tuned(RunsTuning), work.columns
    narrow = columns.is_narrow(spec)
    block, each = block_size(spec, spec.tuned(RowsTuning).threads), tuning.blocks[narrow]

    def affordable_tasks() -> int:
        if budget is None:
            return each * spec.multiprocessors
        return max(1, budget // (columns.seam_bytes + KEY_BYTES) // columns.bands) * columns.bands

    # A tight budget pays for few seams. Larger blocks need fewer, and narrower bands smaller ones.
    while affordable_tasks() < tuning.busy * each * spec.multiprocessors:
        fits = columns.shared(spec, 2 * block) <= shared_budget(spec)
        if each > 1 and fits and 2 * block <= spec.max_threads_per_block:
            block, each = 2 * block, each // 2
        elif columns.can_narrow(spec):
            columns = columns._replace(lanes=columns.lanes // 2)
        else:
            break
    by_size = ceil_div(positions, block // columns.lanes * tuning.least_stretch)
    spans = max(
        1, min(by_size, min(affordable_tasks(), each * spec.multiprocessors) // columns.bands)
    )

    merges = "kMerge" in work.output.ctype  # which loads the target's row beside each of values
    spare = tuning.registers[narrow] - columns.total_bytes // 4
    items = max(1, min(tuning.most_items[narrow], spare // (columns.row_registers * (1 + merges))))
    stretch = tuning.narrow_stretch * columns.lanes if narrow else tuning.wide_stretch
    kernel = Kernel(file, "reduce_runs", (work.reducer, items), block, each)
    return work._replace(columns=columns).in_spans(
        spec, scratch, kernel, runs, spans, stretch, shared=columns.shared(spec, block)
    )
