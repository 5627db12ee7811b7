"""Plans the scatter of hashed.cu: one launch and no scratch, with each element rounded once."""

from dataclasses import dataclass
from typing import NamedTuple

from cupyops._core.dtypes import FLOAT64, HALVES
from cupyops._core.layout import PACK_BYTES, Loop
from cupyops._core.symbolic import largest, smallest
from cupyops._planning.common.loop_nest import ARRAY, DENSE
from cupyops._planning.common.plan import (
    Kernel,
    LaunchPlan,
    Pointer,
    bits_above,
    block_size,
    ceil_div,
    launch,
    power_of_two_below,
    shared_budget,
)
from cupyops._planning.scatter.problem import FLOAT32_CHAIN, Problem, Updates


@dataclass(frozen=True)
class HashedTuning:
    """Estimated from an H100's rates, to end about when the host could have launched a sort."""

    threads: int = 512
    table_bytes: int = 3 * 2**14
    min_share: int = 64  # updates, below which more shares would gain nothing
    # The most updates that a multiprocessor should read: single elements, and packs of rows.
    reads: tuple[int, int] = (2**16, 2**13)


class Hashed(NamedTuple):
    problem: Problem
    updates: Updates  # of the first pack of each row
    pack: int
    slots: int
    slot_bytes: int
    share_bits: int

    @classmethod
    def of(cls, problem: Problem) -> "Hashed":
        spec, nest, row = problem.spec, problem.nest, problem.target_rows.row
        tuning, pack = spec.tuned(HashedTuning), 1
        if problem.target.dtype in HALVES and problem.max_collisions > FLOAT32_CHAIN:
            problem = problem._replace(acc_dtype=FLOAT64)  # one total may take all those updates
        if row.extent > 1:
            pack, nest = int(nest.widest_pack(problem.target, problem.values)), nest.outside_row()
        if pack > 1:
            nest = nest._replace(loops=[*nest.loops, Loop(pack, row.steps)])
        updates = problem.updates(nest, problem.tuning.items, pack)

        slot_bytes = updates.key_bytes + pack * problem.acc_dtype.itemsize
        room = min(tuning.table_bytes, shared_budget(spec))
        slots = max(power_of_two_below(room // slot_bytes), PACK_BYTES)
        # Enough shares to leave the tables half empty, and then to occupy the multiprocessors.
        needed = ceil_div(smallest(updates.positions, problem.target_rows.size), slots // 2)
        idle = power_of_two_below(spec.multiprocessors // (row.extent // pack))
        shares = largest(needed, smallest(idle, updates.positions // tuning.min_share))
        return cls(problem, updates, pack, slots, slot_bytes, bits_above(shares))

    @property
    def columns(self) -> int:
        return self.problem.target_rows.row.extent // self.pack

    @property
    def tasks(self) -> int:
        return self.columns * (1 << self.share_bits)

    @property
    def is_short(self) -> bool:
        """Whether it takes less time than the launches of any method that needs several."""
        spec = self.problem.spec
        reads = self.updates.positions * ceil_div(self.tasks, spec.multiprocessors)
        return reads <= spec.tuned(HashedTuning).reads[self.problem.target_rows.row.extent > 1]

    def plan(self) -> LaunchPlan:
        spec, row = self.problem.spec, self.problem.target_rows.row
        shared = self.slots * self.slot_bytes
        block = block_size(spec, spec.tuned(HashedTuning).threads)
        parameters = (self.slots.bit_length() - 1, shared)
        kernel = Kernel("scatter/hashed.cu", "scatter_hashed", parameters, block, min_blocks=1)
        steps = (row.steps[ARRAY] * self.pack, row.steps[DENSE] * self.pack)
        arguments = (self.updates.struct, Pointer(ARRAY), self.columns, *steps, self.share_bits)
        return LaunchPlan([launch(spec, kernel, self.tasks, *arguments, shared=shared)])
