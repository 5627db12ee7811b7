"""Plans assignments and copies: by way of bins, or else a plain `Move`."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from .._device import DeviceSpec
from .._layout import CACHE_SIZE, Layout
from .._operations import accumulator
from .._options import Mode
from .._selection import Selection
from .binned import plan_binned
from .move import Move
from .nest import ARRAY
from .plan import Plan, Pointer, Struct
from .scatter_problem import Problem, ScatterTuning
from .slots import Slots


@dataclass(frozen=True)
class PutTuning:
    """Chosen on an H100 80GB HBM3. Bins cost sorted indices some time, and must gain much more."""

    binned_updates: tuple[int, int] = (2**22, 2**21)  # into an array that the L2 holds, or not
    binned_share: float = 1 / 8  # of the array, that there must be updates for


def _binned(move: Move, array: Layout, values: Layout) -> Plan | None:
    """For rows that are one word, which a store of its own would leave as part of a sector."""
    transfer = move.transfer
    if not move.nest.axes or array.dtype != values.dtype or not transfer.is_one_word:
        return None
    spec, nest = move.spec, move.nest
    tuning, forced = spec.tuned(PutTuning), spec.tuned(ScatterTuning).method == "binned"
    least = tuning.binned_updates[nest.span * transfer.nbytes > spec.l2_bytes // 2]
    if nest.positions < max(least, tuning.binned_share * nest.span) and not forced:
        return None
    word = np.dtype(f"u{transfer.nbytes}")
    sides = (array._replace(dtype=word), values._replace(dtype=word))
    problem = Problem(spec, "replace", accumulator(word), move.mode, nest, Slots.of(nest), *sides)
    target = Struct(f"Overwritten<{transfer.ctype}>", (Pointer(ARRAY),))
    return plan_binned(problem, nest, target, forced)


@lru_cache(CACHE_SIZE)
def plan_put(
    spec: DeviceSpec,
    selection: Selection,
    mode: Mode,
    array: Layout,
    values: Layout,
    *indices: Layout,
    frugal: bool = False,
) -> Plan:
    """`array[key] = values`, in any order. Operands: array, values, the indices."""
    if 0 in selection.shape:
        return Plan()
    move = Move.of(spec, selection, mode, array, values, indices)
    if not frugal and (plan := _binned(move, array, values)):
        return plan
    transfer = move.transfer
    sides = (Pointer(ARRAY), transfer.source)
    return move.plan("put", transfer.writer, sides, may_stage=transfer.is_one_word)
