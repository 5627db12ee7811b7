"""Plans writes that first sort their updates by destination, now or in a scatter plan."""

from cupyops._core.device import DeviceSpec
from cupyops._core.dtypes import C_TYPES, DType
from cupyops._core.layout import Layout, Loop, coalesce, reach
from cupyops._core.operators import Op
from cupyops._core.options import Bounds
from cupyops._core.subscript import Subscript
from cupyops._planning.common.loop_nest import ARRAY, DENSE, INDICES, LoopNest
from cupyops._planning.common.plan import (
    Kernel,
    Launch,
    LaunchPlan,
    Pointer,
    Scratch,
    ceil_div,
    launch,
    offset_type,
    source,
)
from cupyops._planning.common.target_rows import TargetRows
from cupyops._planning.common.transfer import reduction
from cupyops._planning.primitives.segmented_rows import (
    Columns,
    Finish,
    Output,
    RowReduction,
    plain_rows,
)
from cupyops._planning.primitives.segmented_runs import reduce_runs
from cupyops._planning.primitives.sort import KeyType, Sorted, sort, sorted_in_scratch

SCRATCH_PER_UPDATE = 24  # bytes that a scatter may use unless asked for an accumulation buffer


def _merge_runs(
    spec: DeviceSpec,
    scratch: Scratch,
    op: Op,
    acc_dtype: DType,
    updates: Sorted,
    target_rows: TargetRows,
    row: list[Loop],
    target: Layout,
    values: Layout,
    budget: int,
) -> list[Launch]:
    first, target = target_rows.first(target)
    loops = target_rows.updates.loops
    row_steps = ([target_rows.step], target_rows.updates.steps(DENSE))
    columns = Columns.of(spec, row, target, values, acc_dtype, row_steps, updates.updates)
    farthest = max(target_rows.size * abs(target_rows.step), reach(loops, DENSE))
    itype = offset_type(spec, updates.updates, target_rows.size, farthest + columns.magnitude())
    reducer = reduction(op, target.dtype, acc_dtype)
    rows = plain_rows(itype, loops, DENSE, source(DENSE, values, broadcast=columns.broadcasts))
    out = Output(Finish.MERGE, first, target_rows.size, target_rows.step)
    work = RowReduction(reducer, itype, columns, rows, out)
    return reduce_runs(spec, scratch, work, updates.runs(itype), updates.updates, budget)


def plan_sorted(
    spec: DeviceSpec,
    op: Op,
    acc_dtype: DType,
    mode: Bounds,
    target_rows: TargetRows,
    target: Layout,
    values: Layout,
    extra_budget: int,
) -> LaunchPlan:
    """Sort, then let one owner combine each target row's updates. Operands as in any scatter."""
    updates, sorting, scratch = sorted_in_scratch(spec, target_rows, mode)
    budget = SCRATCH_PER_UPDATE * updates.updates - scratch.nbytes + extra_budget
    launches = _merge_runs(
        spec,
        scratch,
        op,
        acc_dtype,
        updates,
        target_rows,
        [target_rows.row],
        target,
        values,
        budget,
    )
    return LaunchPlan([*sorting.launches, *launches], max(sorting.scratch, scratch.nbytes))


def plan_index_sort(spec: DeviceSpec, size: int, key: KeyType, indices: Layout) -> LaunchPlan:
    """Make a scatter plan. Operands: its `Keyed` array, its outlier, and the dense indices.

    Indices are wrapped, and those that needed it are flagged, so the plan serves other modes too.
    """
    nest = LoopNest([Loop(indices.size, (0, 0, 1))], [[Loop(size, (1,))]], (indices,))
    scratch = Scratch()
    launches = sort(spec, scratch, TargetRows.of(nest), "wrap", key, Pointer(ARRAY))
    parameters = (key.name, C_TYPES[indices.dtype])
    kernel = Kernel(
        "primitives/sort_updates.cu", "flag_out_of_range", parameters, launches[0].kernel.block
    )
    arguments = (Pointer(ARRAY), Pointer(DENSE), indices.size, Pointer(INDICES), size)
    launches.append(launch(spec, kernel, ceil_div(indices.size, kernel.block), *arguments))
    return LaunchPlan(launches, scratch.nbytes)


def plan_presorted(
    spec: DeviceSpec,
    subscript: Subscript,
    op: Op,
    acc_dtype: DType,
    mode: Bounds,
    key: KeyType,
    target: Layout,
    values: Layout,
) -> LaunchPlan:
    """Scatter along one axis by a scatter plan. Operands: target, values, indices, `Keyed`s."""
    ((axis, _, end, _),) = subscript.lookups
    shape, paired, steps = subscript.shape, values.steps_over(subscript.shape), target.steps
    updates = LoopNest(coalesce(shape[axis:end], [0] * (end - axis), paired[axis:end]), [], ())
    row = coalesce(
        shape[:axis] + shape[end:], steps[:axis] + steps[axis + 1 :], paired[:axis] + paired[end:]
    )
    target_rows = TargetRows(updates, 0, target.shape[axis], steps[axis], row[-1])
    presorted = Sorted(Pointer(INDICES + 1), key, updates.positions, mode)
    scratch = Scratch()
    budget = SCRATCH_PER_UPDATE * updates.positions
    launches = _merge_runs(
        spec, scratch, op, acc_dtype, presorted, target_rows, row, target, values, budget
    )
    return LaunchPlan(launches, scratch.nbytes)
