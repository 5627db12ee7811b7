"""Plans a scatter into so few rows that each thread keeps its own totals (private_rows.cu)."""

from dataclasses import dataclass
from typing import NamedTuple

from cupyops._core.layout import Layout, Loop
from cupyops._core.symbolic import largest, smallest
from cupyops._planning.common.loop_nest import DENSE
from cupyops._planning.common.plan import (
    SCRATCH,
    Kernel,
    Launch,
    Pointer,
    block_size,
    items_in_flight,
    launch,
    offset_type,
    shared_budget,
    source,
)
from cupyops._planning.primitives.segmented_rows import Columns, plain_rows
from cupyops._planning.scatter.problem import Problem
from cupyops._planning.scatter.sorted import SCRATCH_PER_UPDATE


@dataclass(frozen=True)
class PrivateRowsTuning:
    """Chosen on an H100 80GB HBM3."""

    total_bytes: int = 8  # of one row's accumulators, in a thread
    registers: int = 64  # of values in flight in a thread
    blocks: tuple[int, ...] = (512, 384, 256, 128)  # the first whose totals fit is taken


class PrivateRows(NamedTuple):
    problem: Problem
    columns: Columns
    block: int
    copies: int  # of the target, in scratch

    @classmethod
    def of(cls, problem: Problem, forced: bool) -> "PrivateRows | None":
        spec, rows, acc_dtype = problem.spec, problem.target_rows, problem.acc_dtype
        tuning, width, updates = spec.tuned(PrivateRowsTuning), rows.row.extent, rows.updates
        room = shared_budget(spec) // max(tuning.total_bytes, acc_dtype.itemsize)
        if problem.computed or rows.size * block_size(spec, tuning.blocks[-1]) > room:
            return None
        affordable = SCRATCH_PER_UPDATE * updates.positions // (rows.cells * acc_dtype.itemsize)
        if not forced and (problem.nest.general or not affordable):
            return None
        columns = Columns.of(
            spec,
            [Loop(width, (1, rows.row.steps[DENSE]))],
            Layout.dense((rows.cells,), acc_dtype),
            problem.values,
            acc_dtype,
            ([width], updates.steps(DENSE)),
            updates.positions,
            total_bytes=tuning.total_bytes,
        )
        blocks = [block_size(spec, threads) for threads in tuning.blocks]
        block = next(each for each in blocks if rows.size * each <= room)
        copies = largest(1, smallest(affordable, spec.multiprocessors // columns.column_tiles))
        return cls(problem, columns, block, copies)

    @property
    def nbytes(self) -> int:
        return self.copies * self.problem.target_rows.cells * self.problem.acc_dtype.itemsize

    def launch(self) -> Launch:
        problem, columns, block, copies = self
        spec, rows = problem.spec, problem.target_rows
        updates = rows.updates._replace(general=False)
        itype = offset_type(spec, updates.magnitude() + columns.magnitude())
        values = source(DENSE, problem.values, broadcast=columns.broadcasts)
        fit = spec.tuned(PrivateRowsTuning).registers // max(columns.row_registers, 2)
        parameters = (problem.reducer(), min(fit, items_in_flight(spec) * columns.lanes))
        return launch(
            spec,
            Kernel("scatter/private_rows.cu", "scatter_private_rows", parameters, block, 1),
            copies * columns.column_tiles,
            columns.struct(itype),
            updates.locator(itype, problem.mode),
            plain_rows(itype, updates.loops, DENSE, values),
            Pointer(SCRATCH, 0),
            copies,
            rows.size,
            rows.row.extent,
            rows.origin,
            shared=rows.size * block * columns.total_bytes,
        )
