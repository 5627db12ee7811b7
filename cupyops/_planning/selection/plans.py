"""Chooses the method for top_k, a partition or quantiles, by the sizes alone.

Methods:

  sorting network  A line fits one thread's registers. For a small k of a line that fits a warp's
                   registers, each thread sorts a list, and the warp takes the least head k times.
  radix select     The default. A warp or a block owns a line, or a few long lines are split. A
                   stream compaction then moves the elements. Long columns are first copied to rows.
  best of groups   A small k of a long line. One pass finds the best of each group, one select the k
                   best groups, and another the k best elements within those.
  sort             By the sorts of primitives/lines_sort: top-k's results, and whole lines if they
                   are complex, or if more than 32 ranks are wanted.
"""

from dataclasses import replace

import numpy as np

from cupyops._core.device import DeviceSpec
from cupyops._core.dtypes import C_TYPES
from cupyops._core.layout import PACK_BYTES, Layout, Shape, byte_span
from cupyops._core.selection import Method
from cupyops._core.symbolic import largest, lifted
from cupyops._planning.common.loop_nest import Reuse
from cupyops._planning.common.plan import (
    SCRATCH,
    Argument,
    Kernel,
    Launch,
    LaunchPlan,
    Pointer,
    Scratch,
    Struct,
    block_size,
    ceil_div,
    fast_divmod,
    launch,
    offset_calculator,
    offset_size,
    power_of_two_below,
    power_of_two_block,
    round_up,
    shared_budget,
    source,
)
from cupyops._planning.common.small import is_small
from cupyops._planning.primitives.lines_sort import sort_lines, sort_results
from cupyops._planning.primitives.lines_sort.problem import Room
from cupyops._planning.primitives.ranked_lines import RESULT, Chosen, Lines, Results, lines_of
from cupyops._planning.selection.radix import Goal, radix_select
from cupyops._planning.selection.tuning import SelectTuning

_VALUES, _POSITIONS, _RANKS = 1, 2, 3  # operands
_WORD_BYTES = 4  # of a register
_TAKEN = 2  # results for each thread of `warp_top_k`


def _described(
    spec: DeviceSpec, a: Layout, axes: Shape, values: Layout | None, positions: Layout | None
) -> tuple[Lines, Results]:
    """The results are dense, with one axis in place of `axes`."""
    result = values or positions
    assert result is not None
    steps = list(result.steps)
    step = steps.pop(axes[0] if axes else 0)
    lines = lines_of(spec, a, axes, tuple(steps), result.size)
    pointers = (values and Pointer(_VALUES), positions and Pointer(_POSITIONS))
    return lines, Results(*pointers, lines.outer, step)


def _by_threads(
    spec: DeviceSpec, name: str, items: int, lines: Lines, *arguments: Argument
) -> Launch:
    block = power_of_two_block(spec)
    kernel = Kernel("selection/short_lines.cu", name, (items,), block)
    return launch(spec, kernel, ceil_div(lines.count, block), lines.argument(), *arguments)


def _thread_items(spec: DeviceSpec, lines: Lines, item_bytes: int) -> int | None:
    """The fewest items of this size with which a thread holds a line, if that repays a kernel."""
    tuning = spec.tuned(SelectTuning)
    lengths = [n for n in tuning.thread_lengths if n * item_bytes <= tuning.thread_bytes]
    if lines.slots > lengths[-1] or is_small(spec, lines.count, lines.length):
        return None
    return next(items for items in lengths if lines.slots <= items)


def _tagged_bytes(lines: Lines) -> int:
    return max(2 * lines.dtype.itemsize, _WORD_BYTES)


def _by_warps(
    spec: DeviceSpec, lines: Lines, results: Results, k: int, sorts: bool
) -> list[Launch]:
    tuning, item_bytes = spec.tuned(SelectTuning), _tagged_bytes(lines)
    most = tuning.list_bytes // item_bytes
    if lines.slots > spec.warp_size * most or k > _TAKEN * spec.warp_size:
        return []
    if is_small(spec, lines.count, lines.length):
        return []
    lanes, items, wanted = 4, 2, min(most, tuning.list_items)
    while k > lanes * _TAKEN or (lanes < spec.warp_size and lines.slots > lanes * wanted):
        lanes *= 2
    while lines.slots > lanes * items:
        items *= 2
    thread_bytes = (items + _TAKEN) * item_bytes
    block = min(power_of_two_block(spec), power_of_two_below(shared_budget(spec) // thread_bytes))
    shared = block * thread_bytes
    kernel = Kernel("selection/short_lines.cu", "warp_top_k", (lanes, items, _TAKEN, shared), block)
    arguments = (lines.argument(), results.argument(lines), k, int(sorts))
    tasks = ceil_div(lines.count, block // lanes)
    return [launch(spec, kernel, tasks, *arguments, shared=shared)]


def _first_sorted(spec: DeviceSpec, lines: Lines, results: Results, k: int) -> list[Launch]:
    """One launch that writes the k smallest in order, if the lines are short enough."""
    items = _thread_items(spec, lines, _tagged_bytes(lines))
    suits_warps = lines.length > spec.warp_size and k <= spec.tuned(SelectTuning).thread_k
    if (suits_warps or not items) and (launches := _by_warps(spec, lines, results, k, sorts=True)):
        return launches
    if items:
        return [_by_threads(spec, "thread_top_k", items, lines, results.argument(lines), k)]
    return []


def _whole_lines(spec: DeviceSpec, lines: Lines, results: Results) -> LaunchPlan:
    """Sorts them into dense results."""
    scratch = Scratch()
    room = Room(Pointer(_VALUES), lines.dtype.itemsize)
    if results.positions:
        room = Room(results.positions, results.index_bytes)
    return LaunchPlan(sort_lines(spec, scratch, lines, results, (None, room)), scratch.nbytes)


# ---- top_k ----


def plan_top_k(
    spec: DeviceSpec,
    a: Layout,
    axes: Shape,
    values: Layout,
    positions: Layout,
    descending: bool,
    sorts: bool,
) -> LaunchPlan:
    """Operands: a, and the dense results. Those of a complex array are as long as its lines."""
    if not values.size:
        return LaunchPlan()
    lines, results = _described(spec, a, axes, values, positions)
    lines, k = replace(lines, descending=descending), values.size // lines.count
    if a.dtype.kind != "c" and (launches := _first_sorted(spec, lines, results, k)):
        return LaunchPlan(launches)
    if a.dtype.kind == "c" or (sorts and k == lines.length):
        return _whole_lines(spec, lines, results)
    selecting, sorting = Scratch(), Scratch()  # one after the other, in the same memory
    launches, is_sorted = _smallest(spec, selecting, lines, results, k, sorts)
    if sorts and not is_sorted:
        launches += sort_results(spec, sorting, lines, results, k)
    return LaunchPlan(launches, largest(selecting.nbytes, sorting.nbytes))


def _smallest(
    spec: DeviceSpec, scratch: Scratch, lines: Lines, results: Results, k: int, may_sort: bool
) -> tuple[list[Launch], bool]:
    """Writes the k smallest of each line, and tells whether sorted or in the order of positions."""
    launches = []
    if _repays_groups(spec, lines, k):
        first, best, bits = _best_of_groups(spec, scratch, lines, k)
        groups = scratch.take(lines.count * k * offset_size(lines.itype))
        listed = Results.dense(lines, k, None, groups)
        launches = [first, *_smallest(spec, scratch, best, listed, k, may_sort=False)[0]]
        lines = replace(lines, chosen=Chosen(groups, k, bits))
    if by_warps := _by_warps(spec, lines, results, k, may_sort):
        return launches + by_warps, may_sort
    written = results.argument(lines)
    goal = Struct(f"selection::TopK<{written.ctype}, {lines.itype}>", (written, k))
    return launches + radix_select(spec, scratch, lines, Goal(goal, keeps_candidates=False)), False


def _repays_groups(spec: DeviceSpec, lines: Lines, k: int) -> bool:
    tuning, length = spec.tuned(SelectTuning), lines.length
    # The groups' keys take a sixteenth of the input, and the list of the chosen at most half that.
    list_share = 2 * tuning.min_group * offset_size(lines.itype) // lines.dtype.itemsize
    return (
        len(lines.inner) == 1
        and length >= tuning.grouped_length
        and length >= k * max(tuning.group_share * tuning.min_group, list_share)
        and not is_small(spec, length, lines.count)
    )


@lifted
def _group_bits(length: int, k: int, least: int, most: int, chosen_slots: int) -> int:
    """Groups of about sqrt(length / k) leave as many keys to the first select as to the second."""
    bits = min((length // k).bit_length() // 2, (chosen_slots // k).bit_length() - 1, most)
    return max(bits, least)


def _best_of_groups(
    spec: DeviceSpec, scratch: Scratch, lines: Lines, k: int
) -> tuple[Launch, Lines, int]:
    """The launch, the lines of keys that it writes, and the logarithm of a group's size."""
    tuning, itemsize = spec.tuned(SelectTuning), lines.dtype.itemsize
    is_column = lines.are_columns
    least = tuning.min_group.bit_length() - 1
    items = tuning.min_group if is_column else min(tuning.min_group, tuning.group_bytes // itemsize)
    item_bits = items.bit_length() - 1
    most = least if is_column else item_bits + spec.warp_size.bit_length() - 1
    bits = _group_bits(lines.length, k, least, most, tuning.chosen_slots)

    pack = PACK_BYTES // itemsize
    overhang = 0 if lines.is_aligned or is_column else pack - 1  # of a line's first group
    groups = round_up(ceil_div(lines.length + overhang, 1 << bits), 1 if is_column else pack)
    total = groups * lines.count
    data, dtype = scratch.take(total * itemsize), np.dtype(f"u{itemsize}")
    step, along = (1, lines.count) if is_column else (groups, 1)

    block = power_of_two_block(spec)
    reuse = Reuse.KEEP if lines.data.operand == SCRATCH else Reuse.ONCE
    kernel = Kernel("selection/groups.cu", "best_of_groups", (items, reuse), block)
    inner = fast_divmod(lines.itype, largest(step, along))
    arguments = (lines.argument(), data, inner, int(is_column), total, bits - item_bits)
    first = launch(spec, kernel, ceil_div(total * (1 << bits - item_bits), block), *arguments)
    return first, lines.stored(data, dtype, step, groups, along), bits


# ---- Partitions ----


def plan_partition(
    spec: DeviceSpec,
    a: Layout,
    axes: Shape,
    values: Layout | None,
    positions: Layout | None,
    first: int,
    last: int,
    ranks: Layout | None,
) -> LaunchPlan:
    """Operands: a, the dense results, and the ranks from `first` to `last` if there are several.

    The list of ranks rises, and ends with that of the line's last element.
    """
    if not a.size:
        return LaunchPlan()
    tuning = spec.tuned(SelectTuning)
    lines, results = _described(spec, a, axes, values, positions)
    is_real = a.dtype.kind != "c"
    if is_real and (launches := _first_sorted(spec, lines, results, lines.length)):
        return LaunchPlan(launches)
    if not is_real or lines.length <= 2 * tuning.sorted_side + 1:
        return _whole_lines(spec, lines, results)
    scratch, sorting = Scratch(), Scratch()  # one after the other, in the same memory
    written = results.argument(lines)

    def around(listed: Pointer | None, count: int, only: int = 0) -> list[Launch]:
        name = f"selection::Partition<{written.ctype}, {lines.itype}>"
        goal = Goal(Struct(name, (written, listed, count, only)), count)
        return radix_select(spec, scratch, lines, goal)

    # One rank and a sort of one side put every rank of that side in place.
    is_front = last < lines.length - first
    rank, start, side = (
        (last, 0, last) if is_front else (first, first + 1, lines.length - first - 1)
    )
    has_many = ranks is not None and ranks.size > tuning.max_ranks
    if has_many and 2 * side > lines.length:
        return _whole_lines(spec, lines, results)
    if side <= tuning.sorted_side or has_many:
        launches = around(None, 1, rank)
        launches += sort_results(
            spec, sorting, lines, results.starting_at(start, a.dtype.itemsize), side
        )
    else:
        launches = around(None, 1, rank) if ranks is None else around(Pointer(_RANKS), ranks.size)
    return LaunchPlan(launches, largest(scratch.nbytes, sorting.nbytes))


# ---- Quantiles ----


def plan_quantiles(
    spec: DeviceSpec,
    a: Layout,
    axes: Shape,
    result: Layout,
    fractions: Layout,
    whole: float,
    method: Method,
    skips_nan: bool,
) -> LaunchPlan:
    """Operands: a, the result, and the dense float64 `fractions` of `whole`.

    Leaving aside those of length 1, the result has the axes of `fractions`, evenly spaced, and then
    those that `a` keeps.
    """
    tuning, ranks = spec.tuned(SelectTuning), fractions.size
    low, high = byte_span(result)
    span = largest((high - low) // result.dtype.itemsize, result.size)
    steps = [step for n, step in zip(result.shape, result.steps, strict=True) if n > 1]
    kept = [n for axis, n in enumerate(a.shape) if axis not in axes]
    kept_steps = [steps.pop() if n > 1 else 0 for n in reversed(kept)]
    lines = lines_of(spec, a, axes, tuple(reversed(kept_steps)), span, in_order=False)
    listed, itype = source(2, fractions), lines.itype
    name = f"{C_TYPES[result.dtype]}, {listed.ctype}, {itype}, {len(lines.outer)}"
    rounding = Struct(
        "selection::Method", (int(method.rounding), *method[1:-1], int(method.is_single))
    )
    written = (Pointer(1), offset_calculator(itype, lines.outer, RESULT), steps[-1] if steps else 0)
    fields = (*written, listed, whole, ranks, rounding, int(skips_nan))
    goal = Goal(Struct(f"selection::Quantiles<{name}>", fields), ranks, needs_keys=True)

    scratch, is_real = Scratch(), a.dtype.kind != "c"
    if is_real and (items := _thread_items(spec, lines, max(a.dtype.itemsize, _WORD_BYTES))):
        launches = [_by_threads(spec, "thread_quantiles", items, lines, goal.argument)]
    elif is_real and ranks <= tuning.max_ranks:
        launches = radix_select(spec, scratch, lines, goal)
    else:
        copy = scratch.take(a.size * a.dtype.itemsize)
        rows, room = Results.dense(lines, lines.length, copy), Room(copy, a.dtype.itemsize)
        launches = sort_lines(spec, scratch, lines, rows, (None, room))
        in_order = lines.stored(copy, lines.dtype, lines.length, lines.length, 1)
        kernel = Kernel("selection/sorted_quantiles.cu", "sorted_quantiles", (), block_size(spec))
        tasks = ceil_div(lines.count * ranks, kernel.block)
        launches.append(launch(spec, kernel, tasks, in_order.argument(), goal.argument))
    return LaunchPlan(launches, scratch.nbytes)
