"""Plans assignments by index: by way of bins or of the inverse, or else a plain `Move`.

Methods:

  binned          Millions of single elements. They are partitioned by address, so that whole
                  sectors are written. Indices that a sample shows to be in order go by the plain
                  kernel.
  by the inverse  Most rows of a large array, if rows end inside sectors. Each row finds its values,
                  and a gather writes the array in order.
"""

from dataclasses import dataclass

import numpy as np

from cupyops._core.device import DeviceSpec
from cupyops._core.layout import Layout
from cupyops._core.operators import accumulator
from cupyops._core.options import Bounds
from cupyops._core.subscript import Subscript
from cupyops._core.symbolic import scaled
from cupyops._planning.common.loop_nest import ARRAY
from cupyops._planning.common.plan import SCRATCH, LaunchPlan, Pointer, Struct
from cupyops._planning.common.target_rows import TargetRows
from cupyops._planning.indexing.inverse import plan_inverse
from cupyops._planning.indexing.move import Direction, Move
from cupyops._planning.scatter.binned import plan_binned
from cupyops._planning.scatter.problem import Method, Problem, ScatterTuning


@dataclass(frozen=True)
class PutTuning:
    """Chosen on an H100 80GB HBM3."""

    binned_updates: tuple[int, int] = (2**22, 2**21)  # into an array that the L2 holds, or not
    binned_fraction: float = 1 / 8  # of the array, that there must be updates for


def _binned(move: Move, array: Layout, values: Layout) -> LaunchPlan | None:
    """For rows of one word, where direct stores would each write only part of a sector."""
    transfer = move.transfer
    if array.dtype != values.dtype or not transfer.is_one_word:
        return None
    spec, nest = move.spec, move.nest
    tuning, forced = spec.tuned(PutTuning), spec.tuned(ScatterTuning).method == Method.BINNED
    min_updates = tuning.binned_updates[nest.span * transfer.nbytes > spec.l2_bytes // 2]
    if nest.positions < max(min_updates, scaled(nest.span, tuning.binned_fraction)) and not forced:
        return None
    word = np.dtype(f"u{transfer.nbytes}")
    sides = (array._replace(dtype=word), values._replace(dtype=word))
    problem = Problem(
        spec, "replace", accumulator(word), move.mode, nest, TargetRows.of(nest), *sides
    )
    target = Struct(f"AssignedTarget<{transfer.ctype}>", (Pointer(ARRAY),))
    if (plan := plan_binned(problem, nest, target, forced)) is None:
        return None
    before, used = (Pointer(ARRAY), transfer.source), (Pointer(SCRATCH),)
    (plain,) = move.plan(Direction.PUT, transfer.writer, before, used, may_stage=False).launches
    plain = plain._replace(kernel=plain.kernel._replace(function="put_unbinned"))
    return LaunchPlan([*plan.launches, plain], plan.scratch)


def plan_put(
    spec: DeviceSpec,
    subscript: Subscript,
    mode: Bounds,
    array: Layout,
    values: Layout,
    *indices: Layout,
    no_scratch: bool = False,
) -> LaunchPlan:
    """`array[key] = values`, in any order. Operands: array, values, the indices."""
    if 0 in subscript.shape:
        return LaunchPlan()
    move = Move.of(spec, subscript, mode, array, values, indices)
    for planner in () if no_scratch else (_binned, plan_inverse):
        if plan := planner(move, array, values):
            return plan
    transfer = move.transfer
    sides = (Pointer(ARRAY), transfer.source)
    return move.plan(Direction.PUT, transfer.writer, sides, may_stage=transfer.is_one_word)
