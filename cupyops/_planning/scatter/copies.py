"""Plans scatters through copies of the target: private ones, and accumulation buffers."""

from typing import NamedTuple

import numpy as np

from cupyops._core.dtypes import BOOL, C_TYPES, FLOAT32, DType
from cupyops._core.layout import Layout, coalesce, reach
from cupyops._core.symbolic import largest, smallest
from cupyops._planning.common.loop_nest import ARRAY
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
from cupyops._planning.common.transfer import reduction
from cupyops._planning.primitives.fill import accumulators, fill_identity
from cupyops._planning.scatter.private_rows import PrivateRows
from cupyops._planning.scatter.problem import FLOAT32_CHAIN, Destination, Problem, hot_keys
from cupyops._planning.scatter.sorted import SCRATCH_PER_UPDATE

# Equal neighbours merge in registers, so however often an index is drawn, about one in this many
# of all the updates reaches its cell.
_MERGED = 4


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
        "primitives/scatter_buffers.cu",
        "merge_partials",
        (problem.reducer(), C_TYPES[cell], split),
        block,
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


class Copies(NamedTuple):
    """The private copies of a target."""

    cell: DType
    parts: int  # blocks that divide each
    rows: int  # the most that are worth making, and that scratch can hold

    @classmethod
    def of(cls, problem: Problem) -> "Copies | None":
        spec, target_rows, cell = problem.spec, problem.target_rows, problem.acc_dtype
        counts = problem.op == "add" and problem.values.dtype == BOOL
        counts &= cell.kind in "iu" or problem.computed is not None
        if counts and offset_type(spec, problem.nest.positions) == "i32":
            cell = np.dtype(np.uint32)  # the cheapest to hold and add in shared memory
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

    def are_accurate(self, problem: Problem) -> bool:
        """Whether each total of a 16-bit sum gets few enough terms, even if one cell gets all."""
        if self.cell != FLOAT32 or not problem.atomics_lose_terms:
            return True
        totals = largest(self.rows, 1) * _replicas(problem, self.cell, self.parts)
        return problem.max_collisions <= totals * FLOAT32_CHAIN * _MERGED


def _replicas(problem: Problem, cell: DType, parts: int) -> int:
    """How many times a block holds its cells."""
    nbytes = ceil_div(problem.target_rows.cells, parts) * cell.itemsize
    max_bytes = min(problem.tuning.privatized_bytes, shared_budget(problem.spec))
    return min(problem.spec.warp_size, power_of_two_below(max_bytes // nbytes))


def plan_privatized(problem: Problem, cell: DType, parts: int, rows: int) -> LaunchPlan:
    spec, tuning, target_rows = problem.spec, problem.tuning, problem.target_rows
    nest = target_rows.in_cells()
    nbytes = ceil_div(target_rows.cells, parts) * cell.itemsize
    copies = _replicas(problem, cell, parts)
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
    kernel = Kernel(
        "primitives/scatter_atomic.cu", "scatter_privatized", (parts, *table), block, each
    )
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


def plan_private_rows(rows: PrivateRows) -> LaunchPlan:
    problem = rows.problem
    return LaunchPlan([rows.launch(), _merge(problem, problem.acc_dtype, rows.copies)], rows.nbytes)


def accumulation_buffer(problem: Problem) -> Destination:
    """A cell of `acc_dtype` for each element of the target, at the start of scratch."""
    target_rows, acc_dtype = problem.target_rows, problem.acc_dtype
    origin = target_rows.origin * target_rows.row.extent * acc_dtype.itemsize
    layout = Layout.dense((target_rows.cells,), acc_dtype).shifted(origin)
    writer = reduction(problem.op, problem.target.dtype, acc_dtype, element=acc_dtype)
    return Destination(target_rows.in_cells(), layout, Pointer(SCRATCH, origin), writer)


def plan_buffered(problem: Problem, middle: LaunchPlan) -> LaunchPlan:
    """Fill the accumulation buffer, run `middle` on it, and merge it into the target."""
    spec, cells = problem.spec, problem.target_rows.cells
    fill = fill_identity(spec, accumulators(Pointer(SCRATCH, 0), problem.reducer()), cells)
    launches = [fill, *middle.launches, _merge(problem, problem.acc_dtype, 1)]
    return LaunchPlan(launches, max(middle.scratch, cells * problem.acc_dtype.itemsize))
