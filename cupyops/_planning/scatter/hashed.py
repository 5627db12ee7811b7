"""Plans the scatters of hashed.cu, which round each element once."""

from dataclasses import dataclass
from typing import NamedTuple

from cupyops._core.dtypes import FLOAT64, HALVES
from cupyops._core.layout import PACK_BYTES, Loop
from cupyops._core.symbolic import largest, smallest
from cupyops._planning.common.loop_nest import ARRAY, DENSE
from cupyops._planning.common.plan import (
    Argument,
    Kernel,
    LaunchPlan,
    Pointer,
    Scratch,
    Struct,
    bits_above,
    block_size,
    ceil_div,
    launch,
    power_of_two_below,
    power_of_two_block,
    shared_budget,
)
from cupyops._planning.primitives.fill import fill_identity
from cupyops._planning.scatter.problem import FLOAT32_CHAIN, Problem, Updates

_FILE = "scatter/hashed.cu"
_SLOTS_PER_KEY = 2


@dataclass(frozen=True)
class HashedTuning:
    """Estimated from an H100's rates, to end about when the host could have launched a sort."""

    threads: int = 512
    table_bytes: int = 3 * 2**14
    min_share: int = 64  # updates, below which more shares would gain nothing
    # The most updates that a multiprocessor should read: single elements, and packs of rows.
    reads: tuple[int, int] = (2**15, 2**13)
    global_updates: int = 2**20  # the most single elements that a table in global memory takes


class ByColumns(NamedTuple):
    """A scatter as the first pack of each row, and the columns of packs that follow it."""

    updates: Updates
    pack: int
    row: Loop

    @classmethod
    def of(cls, problem: Problem, items: int) -> "ByColumns":
        nest, row, pack = problem.nest, problem.target_rows.row, 1
        if row.extent > 1:
            pack, nest = int(nest.widest_pack(problem.target, problem.values)), nest.outside_row()
        if pack > 1:
            nest = nest._replace(loops=[*nest.loops, Loop(pack, row.steps)])
        return cls(problem.updates(nest, items, pack), pack, row)

    @property
    def columns(self) -> int:
        return self.row.extent // self.pack

    @property
    def arguments(self) -> tuple[Argument, ...]:
        steps = [self.row.steps[side] * self.pack for side in (ARRAY, DENSE)]
        return self.updates.struct, Pointer(ARRAY), self.columns, *steps


class Hashed(NamedTuple):
    problem: Problem
    rows: ByColumns
    slots: int
    slot_bytes: int
    share_bits: int

    @classmethod
    def of(cls, problem: Problem) -> "Hashed":
        spec, tuning = problem.spec, problem.spec.tuned(HashedTuning)
        if problem.target.dtype in HALVES and problem.max_collisions > FLOAT32_CHAIN:
            problem = problem._replace(acc_dtype=FLOAT64)  # one total may take all those updates
        rows = ByColumns.of(problem, problem.tuning.items)
        positions = rows.updates.positions

        slot_bytes = rows.updates.key_bytes + rows.pack * problem.acc_dtype.itemsize
        room = min(tuning.table_bytes, shared_budget(spec))
        slots = max(power_of_two_below(room // slot_bytes), PACK_BYTES)
        # Enough shares to leave the tables half empty, and then to occupy the multiprocessors.
        needed = ceil_div(smallest(positions, problem.target_rows.size), slots // _SLOTS_PER_KEY)
        idle = power_of_two_below(spec.multiprocessors // rows.columns)
        shares = largest(needed, smallest(idle, positions // tuning.min_share))
        return cls(problem, rows, slots, slot_bytes, bits_above(shares))

    @property
    def tasks(self) -> int:
        return self.rows.columns * (1 << self.share_bits)

    @property
    def is_short(self) -> bool:
        """Whether it takes less time than the launches of any method that needs several."""
        spec = self.problem.spec
        reads = self.rows.updates.positions * ceil_div(self.tasks, spec.multiprocessors)
        return reads <= spec.tuned(HashedTuning).reads[self.rows.row.extent > 1]

    def plan(self) -> LaunchPlan:
        spec, shared = self.problem.spec, self.slots * self.slot_bytes
        block = block_size(spec, spec.tuned(HashedTuning).threads)
        parameters = (self.slots.bit_length() - 1, shared)
        kernel = Kernel(_FILE, "scatter_hashed", parameters, block, min_blocks=1)
        arguments = (*self.rows.arguments, self.share_bits)
        return LaunchPlan([launch(spec, kernel, self.tasks, *arguments, shared=shared)])


def global_table_beats_sort(problem: Problem) -> bool:
    most = problem.spec.tuned(HashedTuning).global_updates
    return problem.target_rows.row.extent == 1 and problem.nest.positions <= most


def plan_buffered_hashed(problem: Problem) -> LaunchPlan:
    """A hash table in scratch stands for the accumulation buffer of a target that is too large."""
    spec, updates, scratch = problem.spec, problem.updates(problem.nest, 1), Scratch()
    sizes = (updates.key_bytes, problem.acc_dtype.itemsize)
    slots = _SLOTS_PER_KEY * updates.positions
    table = Struct(
        f"GlobalTotals<{problem.reducer()}, {problem.nest.offset_type(spec)}>",
        (*[scratch.take(slots * each) for each in sizes], slots),
    )
    thread_bytes = _SLOTS_PER_KEY * sum(sizes)
    threads = min(spec.tuned(HashedTuning).threads, shared_budget(spec) // thread_bytes)
    block = power_of_two_block(spec, threads)
    shared, bits = block * thread_bytes, bits_above(_SLOTS_PER_KEY * block)
    scatter = Kernel(_FILE, "scatter_to_table", (bits, shared), block)
    merge, tiles = Kernel(_FILE, "merge_table", (), block), ceil_div(updates.positions, block)
    launches = [
        fill_identity(spec, table, slots, _FILE),
        launch(spec, scatter, tiles, updates.struct, table, shared=shared),
        launch(spec, merge, ceil_div(slots, block), table, Pointer(ARRAY)),
    ]
    return LaunchPlan(launches, scratch.nbytes)
