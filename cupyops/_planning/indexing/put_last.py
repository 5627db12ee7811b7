"""Plans assignments in which the last of duplicate indices wins."""

from cupyops._core.device import DeviceSpec
from cupyops._core.layout import Layout, Loop
from cupyops._core.options import Bounds
from cupyops._core.subscript import Subscript
from cupyops._planning.common.loop_nest import DENSE, INDICES, LoopNest
from cupyops._planning.common.plan import (
    Kernel,
    LaunchPlan,
    Struct,
    block_size,
    ceil_div,
    fast_divmod,
    launch,
    offset_calculator,
    offset_type,
)
from cupyops._planning.common.target_rows import TargetRows
from cupyops._planning.common.transfer import Transfer
from cupyops._planning.indexing.move import packs_in_flight
from cupyops._planning.primitives.sort import sorted_in_scratch


def plan_put_last(
    spec: DeviceSpec,
    subscript: Subscript,
    mode: Bounds,
    array: Layout,
    values: Layout,
    *indices: Layout,
) -> LaunchPlan:
    """As `plan_put`, but the last of duplicate indices wins."""
    if 0 in subscript.shape:
        return LaunchPlan()
    nest = LoopNest.of(spec, subscript, array, values, indices)
    target_rows = TargetRows.of(nest)
    updates, sorting, _ = sorted_in_scratch(spec, target_rows, mode)
    first, array = target_rows.first(array)
    # One nest with every step of both sides, from row to row first and along a row last.
    by_update = [Loop(n, (0, steps[DENSE])) for n, steps in target_rows.updates.loops]
    whole = LoopNest(
        [
            Loop(target_rows.size, (target_rows.step, 0)),
            *by_update,
            Loop(target_rows.row.extent, target_rows.row.steps[:INDICES]),
        ],
        [],
        (),
        nest.general,
    )
    transfer = Transfer.of(whole, array, values)
    packs = target_rows.row.extent // transfer.pack
    (_, (row_step, _)), *by_update, _ = whole.rescaled(transfer.unit).loops
    steps = [step * transfer.pack // transfer.unit for step in target_rows.row.steps[:INDICES]]
    itype = offset_type(spec, nest.magnitude(), target_rows.size)
    count = updates.updates * packs
    locator = Struct(
        f"LastOfEachRun<{updates.key.name}, {itype}, {len(by_update)}>",
        (
            count,
            updates.keyed,
            updates.updates,
            target_rows.size,
            row_step,
            offset_calculator(itype, by_update, DENSE),
            fast_divmod(itype, packs),
            *steps,
        ),
    )
    items = packs_in_flight(spec, transfer.nbytes)
    kernel = Kernel(
        "indexing/put_last.cu",
        "put",
        (*transfer.writer, items),
        block_size(spec),
    )
    put = launch(
        spec, kernel, ceil_div(count, kernel.block * items), first, transfer.source, locator
    )
    return LaunchPlan([*sorting.launches, put], sorting.scratch)
