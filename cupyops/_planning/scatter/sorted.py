"""Plans writes that first group their updates by destination, now or in a scatter plan."""

from copy import copy
from functools import lru_cache
from typing import NamedTuple

from .._device import DeviceSpec
from .._dtypes import C_TYPES, DType
from .._layout import CACHE_SIZE, Layout, Loop, coalesce, reach
from .._operations import Op
from .._options import Bounds
from .._selection import Selection
from .move import MoveTuning, items_in_flight
from .nest import ARRAY, DENSE, INDICES, Nest
from .plan import (
    Kernel,
    Launch,
    Plan,
    Pointer,
    Scratch,
    Struct,
    block_size,
    ceil_div,
    divisor,
    launch,
    offset_type,
    source,
    walk,
)
from .rows import Columns, Reduction, output, plain_rows
from .runs import reduce_runs
from .slots import Slots
from .sort import KeyType, sort
from .transfer import Transfer, reduction

SCRATCH_PER_UPDATE = 24  # bytes; what a scatter may use without being asked for a wide sum


class Sorted(NamedTuple):
    """Updates in order of their slots."""

    keyed: Pointer
    key: KeyType
    updates: int
    mode: Bounds = "wrap"  # says which of a scatter plan's marked updates are passed over

    def runs(self, itype: str) -> Struct:
        skips = (self.mode in ("drop", "strict"), self.mode == "strict")
        return Struct(f"SortedRuns<{self.key.name}, {itype}>", (self.keyed, self.updates, *skips))


def _sorted_in_scratch(
    spec: DeviceSpec, slots: Slots, mode: Bounds
) -> tuple[Sorted, Plan, Scratch]:
    """Also the sort's plan, and the scratch that is still in use when it has run."""
    updates = slots.updates.positions
    key = KeyType.of(spec, updates, slots.size)
    kept = Scratch()
    keyed = kept.take(2 * key.nbytes * updates)
    scratch = copy(kept)
    launches = sort(spec, scratch, slots, mode, key, keyed)
    return Sorted(keyed, key, updates), Plan(launches, scratch.nbytes), kept


def _merge_runs(
    spec: DeviceSpec,
    scratch: Scratch,
    op: Op,
    wide: DType,
    updates: Sorted,
    slots: Slots,
    row: list[Loop],
    target: Layout,
    values: Layout,
    budget: int,
) -> list[Launch]:
    first, target = slots.first(target)
    loops = slots.updates.loops
    row_steps = ([slots.step], slots.updates.steps(DENSE))
    columns = Columns.of(spec, row, target, values, wide, row_steps, updates.updates)
    farthest = max(slots.size * abs(slots.step), reach(loops, DENSE))
    itype = offset_type(spec, updates.updates, slots.size, farthest + columns.magnitude())
    reducer = reduction(op, target.dtype, wide)
    rows = plain_rows(itype, loops, DENSE, source(DENSE, values, spread=columns.spreads))
    out = output(reducer, "kMerge", itype, first, slots.size, slots.step)
    work = Reduction(reducer, itype, columns, rows, out)
    return reduce_runs(spec, scratch, work, updates.runs(itype), updates.updates, budget)


def plan_grouped(
    spec: DeviceSpec,
    op: Op,
    wide: DType,
    mode: Bounds,
    slots: Slots,
    target: Layout,
    values: Layout,
    extra_budget: int,
) -> Plan:
    """Sort, then let one owner combine each slot's rows. Operands as in any scatter."""
    updates, sorting, scratch = _sorted_in_scratch(spec, slots, mode)
    budget = SCRATCH_PER_UPDATE * updates.updates - scratch.nbytes + extra_budget
    launches = _merge_runs(
        spec, scratch, op, wide, updates, slots, [slots.row], target, values, budget
    )
    return Plan([*sorting.launches, *launches], max(sorting.scratch, scratch.nbytes))


@lru_cache(CACHE_SIZE)
def plan_put_last(
    spec: DeviceSpec,
    selection: Selection,
    mode: Bounds,
    array: Layout,
    values: Layout,
    *indices: Layout,
) -> Plan:
    """As `plan_put`, but the last of duplicate indices wins."""
    if 0 in selection.shape:
        return Plan()
    nest = Nest.of(selection, array, values, indices)
    slots = Slots.of(nest)
    updates, sorting, _ = _sorted_in_scratch(spec, slots, mode)
    first, array = slots.first(array)
    # One nest with every step of both sides, the slots' own first and the row's last.
    by_update = [Loop(n, (0, steps[DENSE])) for n, steps in slots.updates.loops]
    whole = Nest(
        [
            Loop(slots.size, (slots.step, 0)),
            *by_update,
            Loop(slots.row.extent, slots.row.steps[:INDICES]),
        ],
        [],
        (),
    )
    transfer = Transfer.of(whole, array, values)
    packs = slots.row.extent // transfer.pack
    (_, (slot_step, _)), *by_update, _ = whole.rescaled(transfer.unit).loops
    steps = [step * transfer.pack // transfer.unit for step in slots.row.steps[:INDICES]]
    itype = offset_type(spec, nest.magnitude(), slots.size)
    count = updates.updates * packs
    locator = Struct(
        f"LastOfEachRun<{updates.key.name}, {itype}, {len(by_update)}>",
        (
            count,
            updates.keyed,
            updates.updates,
            slots.size,
            slot_step,
            walk(itype, by_update, DENSE),
            divisor(itype, packs),
            *steps,
        ),
    )
    items = items_in_flight(spec, transfer.nbytes)
    kernel = Kernel(
        "put_last.cu",
        "put",
        (*transfer.writer, items),
        block_size(spec, spec.tuned(MoveTuning).threads),
    )
    put = launch(
        spec, kernel, ceil_div(count, kernel.block * items), first, transfer.source, locator
    )
    return Plan([*sorting.launches, put], sorting.scratch)


@lru_cache(CACHE_SIZE)
def plan_grouping(spec: DeviceSpec, size: int, key: KeyType, indices: Layout) -> Plan:
    """Make a scatter plan. Operands: its `Keyed` array, nothing, and the dense indices.

    Indices are wrapped, and those that needed it are marked, so the plan serves other modes too.
    """
    nest = Nest([Loop(indices.size, (0, 0, 1))], [[Loop(size, (1,))]], (indices,))
    scratch = Scratch()
    launches = sort(spec, scratch, Slots.of(nest), "wrap", key, Pointer(ARRAY))
    parameters = (key.name, C_TYPES[indices.dtype])
    kernel = Kernel("sort.cu", "mark_strays", parameters, launches[0].kernel.block)
    arguments = (Pointer(ARRAY), indices.size, Pointer(INDICES), size)
    launches.append(launch(spec, kernel, ceil_div(indices.size, kernel.block), *arguments))
    return Plan(launches, scratch.nbytes)


@lru_cache(CACHE_SIZE)
def plan_regrouped(
    spec: DeviceSpec,
    selection: Selection,
    op: Op,
    wide: DType,
    mode: Bounds,
    key: KeyType,
    target: Layout,
    values: Layout,
) -> Plan:
    """Scatter along one axis by a scatter plan. Operands: target, values, the `Keyed` array."""
    if 0 in selection.shape:
        return Plan()
    ((axis, _, end, _),) = selection.lookups
    shape, paired, steps = selection.shape, values.steps_over(selection.shape), target.steps
    updates = Nest(coalesce(shape[axis:end], [0] * (end - axis), paired[axis:end]), [], ())
    row = coalesce(
        shape[:axis] + shape[end:], steps[:axis] + steps[axis + 1 :], paired[:axis] + paired[end:]
    )
    slots = Slots(updates, 0, target.shape[axis], steps[axis], row[-1])
    grouped = Sorted(Pointer(INDICES), key, updates.positions, mode)
    scratch = Scratch()
    budget = SCRATCH_PER_UPDATE * updates.positions
    launches = _merge_runs(spec, scratch, op, wide, grouped, slots, row, target, values, budget)
    return Plan(launches, scratch.nbytes)
