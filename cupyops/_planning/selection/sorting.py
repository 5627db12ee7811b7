"""Plans the sort of results in place (selection/sorting.cu)."""

from cupyops._core.device import DeviceSpec
from cupyops._core.layout import PACK_BYTES
from cupyops._core.symbolic import largest
from cupyops._planning.common.plan import (
    Kernel,
    Launch,
    ceil_div,
    fast_divmod,
    launch,
    offset_size,
    power_of_two_block,
    round_up,
    shared_budget,
)
from cupyops._planning.selection.lines import Lines, Results
from cupyops._planning.selection.radix import Goal
from cupyops._planning.selection.tuning import SelectTuning

_FILE = "selection/sorting.cu"


def sort_lines(spec: DeviceSpec, lines: Lines, results: Results) -> list[Launch]:
    """Make the results a sorted copy of the lines."""
    block = power_of_two_block(spec, spec.tuned(SelectTuning).threads)
    kernel = Kernel(_FILE, "copy_lines", (), block)
    arguments = (lines.argument(), results.argument(lines), fast_divmod(lines.itype, lines.length))
    copy = launch(spec, kernel, ceil_div(lines.count * lines.length, block), *arguments)
    return [copy, *sort_results(spec, lines, results, lines.length)]


def sorted_quantiles(spec: DeviceSpec, lines: Lines, goal: Goal) -> Launch:
    block = power_of_two_block(spec, spec.tuned(SelectTuning).threads)
    kernel = Kernel(_FILE, "sorted_quantiles", (), block)
    tasks = ceil_div(lines.count * goal.ranks, block)
    return launch(spec, kernel, tasks, lines.argument(), goal.argument)


def sort_results(spec: DeviceSpec, lines: Lines, results: Results, length: int) -> list[Launch]:
    """Sort the first `length` results of each line."""
    if length <= 1:
        return []
    tuning = spec.tuned(SelectTuning)
    block = power_of_two_block(spec, tuning.threads)
    if length > min(tuning.counted_length, block):
        return _bitonic(spec, lines, results, length, block)
    shared = block * _entry_bytes(lines)
    kernel = Kernel(_FILE, "sort_by_counting", (shared,), block)
    arguments = (lines.argument(), results.argument(lines), fast_divmod(lines.itype, length))
    return [launch(spec, kernel, ceil_div(lines.count, block // length), *arguments, shared=shared)]


def _entry_bytes(lines: Lines) -> int:
    """Of a value and its position."""
    return 2 * max(lines.dtype.itemsize, offset_size(lines.itype))


def _bitonic(
    spec: DeviceSpec, lines: Lines, results: Results, length: int, block: int
) -> list[Launch]:
    itype = lines.itype
    step_bits = 2 if lines.dtype.itemsize == PACK_BYTES else 3  # steps in registers at a time
    step_items = 1 << step_bits
    thread_bytes = (step_items + 1) * _entry_bytes(lines)
    while block > spec.warp_size and block * thread_bytes > shared_budget(spec):
        block //= 2
    shared, tile = block * thread_bytes, block * step_items
    tile_bits = tile.bit_length() - 1
    arguments = (lines.argument(), results.argument(lines), length)

    def in_tiles(piece_bits: int, first_stage: int, last_stage: int) -> Launch:
        line_pieces = ceil_div(length, 1 << piece_bits)
        pieces = lines.count * line_pieces
        kernel = Kernel(_FILE, "bitonic_tiles", (step_bits, shared), block)
        stages = (fast_divmod(itype, line_pieces), pieces, piece_bits, first_stage, last_stage)
        tasks = ceil_div(pieces * (1 << piece_bits), tile)
        return launch(spec, kernel, tasks, *arguments, *stages, shared=shared)

    def across_tiles(stage: int, low: int) -> Launch:
        line_tasks = round_up(length, 1 << low + step_bits) // step_items
        tasks = lines.count * line_tasks
        kernel = Kernel(_FILE, "bitonic_lines", (step_bits,), block)
        steps = (fast_divmod(itype, line_tasks), tasks, stage, low)
        return launch(spec, kernel, ceil_div(tasks, block), *arguments, *steps)

    if length <= tile:
        bits = largest((length - 1).bit_length(), step_bits)
        return [in_tiles(bits, step_bits, bits)]
    launches, stage = [in_tiles(tile_bits, step_bits, tile_bits)], tile_bits
    while length > 1 << stage:
        stage += 1
        tops = range(stage, tile_bits, -step_bits)
        launches += [across_tiles(stage, top - step_bits) for top in tops]
        launches.append(in_tiles(tile_bits, stage, stage))
    return launches
