"""Divides lines among blocks and threads, for lines_reduce.cuh.

Few threads to a line need little merging, and more are taken if the device would be left idle. If
that is not enough, long lines are split into parts, and a second launch reduces the parts' states.
"""

from typing import NamedTuple

from cupyops._core.layout import Loop, dense_steps
from cupyops._core.symbolic import largest, smallest
from cupyops._planning.common.plan import (
    NULL,
    SECTOR_BYTES,
    Kernel,
    Launch,
    LaunchPlan,
    Pointer,
    Scratch,
    Struct,
    bits_above,
    ceil_div,
    fast_divmod,
    launch,
    resident_blocks,
    round_up,
)
from cupyops._planning.primitives.expression import Access, expression, leaf
from cupyops._planning.primitives.lines import LineLoops
from cupyops._planning.primitives.lines_reduce.problem import Problem
from cupyops._planning.primitives.lines_reduce.reading import (
    Packing,
    Reading,
    choose_reading,
    items_in_batch,
    wrapped,
)


class _Tiling(NamedTuple):
    lane_bits: int
    tiles: int
    parts: int
    part_units: int


def plan_tiles(problem: Problem) -> LaunchPlan:
    lines, itype, reducer = problem.lines, problem.itype, problem.reducer
    reading = choose_reading(problem)
    read = wrapped(lines, reading.rows)
    source = problem.source.argument(itype, read.outer + read.inner, reading.accesses)
    tiling = _tiling(problem, read, reading, may_split=True)
    if tiling.parts == 1 and reading.packing is not Packing.WRAPPED_COLUMNS:
        whole = _launch(problem, reducer, source, lines, reading, tiling, Pointer(NULL, 0))
        return LaunchPlan([whole])

    scratch = Scratch()
    states = scratch.take(read.count * tiling.parts * problem.state_bytes)
    first = _launch(problem, reducer, source, read, reading, tiling, states)
    second = _merge(problem, states, reading, tiling.parts)
    return LaunchPlan([first, second], scratch.nbytes)


def _merge(problem: Problem, states: Pointer, first: Reading, parts: int) -> Launch:
    """The second launch, whose lines are those of the results."""
    reducer = problem.reducer
    *leading, width = [loop.extent for loop in problem.lines.outer]
    extents = (*leading, first.rows, width, parts)
    *outer, over_rows, over_width, over_parts = [
        Loop(n, (step,) * (problem.positions + 1))
        for n, step in zip(extents, dense_steps(extents), strict=True)
    ]
    inner = [over_rows] if first.packing is Packing.WRAPPED_COLUMNS else []
    lines = LineLoops([*outer, over_width], [*inner, over_parts])
    stored = f"StoredState<{reducer.ctype}, {problem.state_bytes}>"
    each = leaf(states, stored, Access.STRIDED, problem.itype, lines.outer + lines.inner, 0)
    items = items_in_batch(problem, problem.state_bytes)
    reading = Reading(Packing.ROWS, 1, [], problem.state_bytes, items)
    return _launch(
        problem,
        Struct(f"OfParts<{reducer.ctype}>", (reducer,)),
        expression(stored, "Input<0>", [each]),
        *(lines, reading, _tiling(problem, lines, reading, may_split=False), Pointer(NULL, 0)),
    )


def _tiling(problem: Problem, lines: LineLoops, reading: Reading, may_split: bool) -> _Tiling:
    spec, tuning, block_bits = problem.spec, problem.tuning, bits_above(problem.block)
    is_column = reading.is_column
    units = lines.length if is_column else ceil_div(lines.length, reading.pack)
    groups = ceil_div(lines.count, reading.repeat * (reading.pack if is_column else 1))
    batches = ceil_div(largest(units, 1), reading.items)
    to_fill = spec.multiprocessors * spec.max_threads_per_multiprocessor // groups
    blocks = tuning.packed_column_blocks if is_column and reading.pack > 1 else tuning.blocks
    blocks, most_parts = blocks * spec.multiprocessors, problem.most_states(lines.length)
    fewest, most_bits, each = tuning.row_lanes, block_bits, tuning.row_batches
    if is_column:
        width, across = lines.outer[-1].extent // reading.pack, tuning.column_groups
        if problem.is_small:  # which is seldom split, so its columns spread over many blocks
            across = ceil_div(SECTOR_BYTES, reading.unit_bytes)
        elif ceil_div(groups, across) * largest(most_parts, 1) < blocks:
            across = min(across, ceil_div(tuning.narrow_tile_bytes, reading.unit_bytes))
        across_bits = bits_above(smallest(width, across, problem.block))
        each = tuning.column_batches
        fewest, most_bits = ceil_div(spec.warp_size, 1 << across_bits), block_bits - across_bits
    lanes = smallest(batches, largest(fewest, batches // each, to_fill))
    lane_bits = smallest(bits_above(lanes), most_bits)
    tiles = ceil_div(groups, 1 << block_bits - lane_bits)
    parts = smallest(blocks // tiles, batches // (tuning.part_batches << lane_bits), most_parts)
    if not may_split or batches <= tuning.unsplit_batches << lane_bits or parts <= 1:
        return _Tiling(lane_bits, tiles, 1, units)
    part_units = round_up(ceil_div(units, parts), reading.items << lane_bits)
    return _Tiling(lane_bits, tiles, ceil_div(units, part_units), part_units)


def _launch(
    problem: Problem,
    reducer: Struct,
    source: Struct,
    lines: LineLoops,
    reading: Reading,
    tiling: _Tiling,
    states: Pointer,
) -> Launch:
    spec, tuning = problem.spec, problem.tuning
    itype, (lane_bits, tiles, parts, part_units) = problem.itype, tiling
    first_bit = bits_above(problem.block) - lane_bits if reading.is_column else 0
    group = Struct("DynamicGroup", (first_bit, lane_bits))
    shape = (reading.packing, reading.pack, reading.items, reading.repeat, problem.state_bytes)
    states_bytes = problem.state_bytes * (reading.pack if reading.is_column else 1)
    # Many small states take so many registers that the blocks of a split would not run at once.
    is_crowded = states_bytes > tuning.column_state_bytes and problem.state_bytes <= 8
    resident = min(tuning.packed_column_blocks, resident_blocks(spec, problem.block))
    return launch(
        spec,
        Kernel(problem.file, "reduce_lines", shape, problem.block, resident * is_crowded),
        tiles * parts,
        reducer,
        source,
        lines.argument(itype, problem.positions),
        Struct(f"LineTiling<{itype}>", (group, fast_divmod(itype, tiles), parts, part_units)),
        states,
        problem.results(reading.pack if reading.packing is Packing.COLUMNS else 1),
        problem.lines.length % reading.rows * problem.lines.outer[-1].extent,
        shared=problem.block * states_bytes,
    )
