"""Plans a radix select for any goal of selection/radix.cuh."""

from typing import NamedTuple

from cupyops._core.device import DeviceSpec
from cupyops._core.layout import Layout
from cupyops._core.symbolic import largest, smallest
from cupyops._planning.common.plan import (
    Kernel,
    Launch,
    Scratch,
    Struct,
    ceil_div,
    launch,
    offset_size,
    power_of_two_block,
    round_up,
)
from cupyops._planning.common.small import is_small
from cupyops._planning.primitives.expression import Source
from cupyops._planning.primitives.map import plan_map
from cupyops._planning.primitives.ranked_lines import Lines
from cupyops._planning.selection.tuning import SelectTuning

_COUNTER_BYTES = 4  # of a histogram in shared memory
_STATE_BYTES = 80  # enough for a `Cut`, or for a `Part` of split.cu
_MAX_PART = 2**30  # slots, so that a part's counts fit those counters


class Goal(NamedTuple):
    argument: Struct
    ranks: int = 1  # for each line
    needs_keys: bool = False
    keeps_candidates: bool = True  # whether it can afford the scratch


def radix_select(spec: DeviceSpec, scratch: Scratch, lines: Lines, goal: Goal) -> list[Launch]:
    tuning = spec.tuned(SelectTuning)
    launches = []
    if (
        goal.keeps_candidates
        and lines.length > tuning.transposed_length
        and lines.are_columns
        and not is_small(spec, lines.count, lines.length)
    ):
        copy, lines = _transposed(spec, scratch, lines)
        launches.append(copy)
    is_long = lines.slots > tuning.split_length
    is_few = is_long and lines.count * tuning.line_multiprocessors < spec.multiprocessors
    if is_few or (is_long and lines.slots > tuning.always_split):
        return launches + _split(spec, scratch, lines, goal)
    return [*launches, _whole_lines(spec, lines, goal)]


def _transposed(spec: DeviceSpec, scratch: Scratch, lines: Lines) -> tuple[Launch, Lines]:
    """The launch that copies the columns of an operand, and the rows that it writes."""
    rows = scratch.take(lines.count * lines.length * lines.dtype.itemsize)
    columns = lines.layout
    source = Source("Input<0>", lines.dtype, [columns], lines.data.operand)
    (copy,) = plan_map(spec, Layout.dense(columns.shape, lines.dtype), source, rows).launches
    return copy, lines.stored(rows, lines.dtype, lines.length, lines.length, 1)


def _digits(lines: Lines, max_bits: int) -> tuple[int, int]:
    """The most passes that a select can take, and the fewest bits in a digit that allow them."""
    passes = ceil_div(8 * lines.dtype.itemsize, max_bits)
    return passes, ceil_div(8 * lines.dtype.itemsize, passes)


def _min_blocks(spec: DeviceSpec, block: int, threads: int) -> int:
    return max(1, min(threads, spec.max_threads_per_multiprocessor) // block)


def _owners(spec: DeviceSpec, lines: Lines) -> tuple[bool, int, int]:
    """Whether a block owns a line, the threads of a block, and the items of a thread.

    Each thread of a group repeats the work between passes, so groups are small where the lines are
    enough to fill the device.
    """
    tuning, slots = spec.tuned(SelectTuning), lines.slots
    threads, items = power_of_two_block(spec), tuning.items

    def is_within(size: int, tiles: int) -> bool:
        """Whether groups of `size` fill the device, with at most so many tiles in a line."""
        fills = tuning.resident_threads * spec.multiprocessors
        return slots <= tiles * size * items and lines.count * size >= fills

    is_general, (few_tiles, more_tiles) = is_small(spec, lines.count, slots), tuning.warp_tiles
    if slots <= few_tiles * spec.warp_size * items or is_within(spec.warp_size, more_tiles):
        fewer = (n for n in tuning.few_items if not is_general and slots <= n * spec.warp_size)
        return False, threads, next(fewer, items)
    *sizes, most = tuning.block_threads
    holding = (n for n in ([threads] if is_general else sizes) if slots <= n * items)
    if size := next(holding, None):
        return True, size, items
    return True, threads if is_within(threads, tuning.block_tiles) else most, items


def _whole_lines(spec: DeviceSpec, lines: Lines, goal: Goal) -> Launch:
    tuning = spec.tuned(SelectTuning)
    is_block, threads, items = _owners(spec, lines)
    block = power_of_two_block(spec, threads)
    in_block = 1 if is_block else block // spec.warp_size
    _, bits = _digits(lines, tuning.block_bits if is_block else tuning.warp_bits)
    shared = in_block * _COUNTER_BYTES << bits
    parameters = (is_block, items, bits, shared)
    limit = _min_blocks(spec, block, tuning.resident_threads)
    kernel = Kernel("selection/select.cu", "select_lines", parameters, block, limit)
    tasks = ceil_div(lines.count, in_block)
    return launch(spec, kernel, tasks, lines.argument(), goal.argument, shared=shared)


def _split(spec: DeviceSpec, scratch: Scratch, lines: Lines, goal: Goal) -> list[Launch]:
    tuning = spec.tuned(SelectTuning)
    block = power_of_two_block(spec, tuning.split_threads)
    passes, bits = _digits(lines, tuning.block_bits)
    searches, slots = lines.count * goal.ranks, lines.slots

    # One wave of blocks if the searches are few, and otherwise enough to end together.
    resident = spec.multiprocessors * tuning.split_blocks
    wanted = largest(resident // searches, smallest(searches, ceil_div(8 * resident, searches)))
    part_slots = round_up(smallest(ceil_div(slots, wanted), _MAX_PART), block * tuning.items)
    parts = ceil_div(slots, part_slots)
    tasks = searches * parts
    keeps = goal.keeps_candidates and passes > 2
    capacity = part_slots // (tuning.kept_share * goal.ranks) if keeps else 0

    search_bytes = (offset_size(lines.itype) << bits) + _STATE_BYTES
    split = Struct(
        f"selection::Split<{lines.ctype}, {lines.itype}, {bits}, {search_bytes}, {_STATE_BYTES}>",
        (
            scratch.take(searches * search_bytes),
            scratch.take(tasks * _STATE_BYTES),
            scratch.take(tasks * capacity * lines.dtype.itemsize),
            *(searches, parts, part_slots, capacity),
        ),
    )
    source, shared = lines.argument(), _COUNTER_BYTES << bits
    limit = _min_blocks(spec, block, block * tuning.split_blocks)

    def over_parts(name: str, *parameters: int) -> Kernel:
        return Kernel("selection/split.cu", name, (tuning.items, *parameters), block, limit)

    def narrow(starts: bool) -> Launch:
        kernel = Kernel("selection/split.cu", "split_narrow", (), block)
        return launch(spec, kernel, searches, split, goal.argument, lines.length, int(starts))

    counting = over_parts("split_count", goal.needs_keys, shared)
    count = launch(spec, counting, tasks, split, source, goal.ranks, shared=shared)
    launches = [narrow(starts=True), *[count, narrow(starts=False)] * passes]
    if goal.needs_keys:
        return launches
    return [
        *launches,
        launch(spec, over_parts("split_tally"), tasks, split, source, goal.ranks),
        launch(spec, over_parts("split_distribute"), tasks, split, source, goal.argument),
    ]
