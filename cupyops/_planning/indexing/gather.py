"""Plans gathers: the forms that only reads have, or else a plain `Move`.

Methods:

  unaligned     Odd or misaligned rows. The result is still stored 16 bytes at a time.
  column tiles  Wide or strided rows, if a tile of every row stays in the L2.
  swept         Single elements of an array from one to ten times the size of the L2.
"""

import math

import numpy as np

from cupyops._core.device import DeviceSpec
from cupyops._core.layout import PACK_BYTES, Layout, Loop, byte_span, dense_steps, trips
from cupyops._core.options import Bounds
from cupyops._core.subscript import Subscript
from cupyops._core.symbolic import gcd, scaled, smallest
from cupyops._planning.common.loop_nest import ARRAY, DENSE, LoopNest
from cupyops._planning.common.plan import (
    SECTOR_BYTES,
    Argument,
    Kernel,
    LaunchPlan,
    Pointer,
    Scratch,
    Struct,
    bits_above,
    block_size,
    ceil_div,
    fast_divmod,
    items_in_flight,
    launch,
    power_of_two_below,
    shared_budget,
)
from cupyops._planning.indexing.move import Direction, Move

_SIDES = (Pointer(DENSE), Pointer(ARRAY))
_WORD_VALUES = np.iinfo(np.uint64).max + 1
_SWEEP_BATCH = 4  # loads in flight
_OFFSET_BYTES = 4  # the minimum shared memory for an element, which first holds its offset


def _fills_in_order(nest: LoopNest) -> bool:
    """Whether a position of the nest is also its offset in the result."""
    return tuple(nest.steps(DENSE)) == dense_steps(tuple(loop.extent for loop in nest.loops))


def _swept(move: Move, array: Layout, fill: Struct) -> LaunchPlan | None:
    spec, nest, transfer, tuning = move.spec, move.nest, move.transfer, move.tuning
    low, high = byte_span(array)
    thread_bytes = tuning.sweep_items * max(transfer.nbytes, _OFFSET_BYTES)
    block = block_size(spec, min(tuning.sweep_threads, tuning.sweep_bytes // thread_bytes))
    tiles = ceil_div(nest.positions, block * tuning.sweep_items)
    packs = nest.row.extent if nest.row else 1
    min_bytes, max_bytes = (each * spec.l2_bytes for each in tuning.sweep_l2_sizes)
    if not (
        tiles >= spec.multiprocessors
        and min_bytes <= high - low <= max_bytes
        and packs * thread_bytes <= tuning.sweep_items * tuning.sweep_row_bytes
        and block * thread_bytes <= shared_budget(spec)
        and nest.offset_type(spec) == "i32"
        and nest.is_scattered
        and _fills_in_order(nest)
    ):
        return None
    # A thread holds as many offsets again in registers if the tiles need more than one wave of
    # blocks. With a second index array to locate, the registers would spill.
    holds_more = tiles > spec.multiprocessors and len(nest.indices) == 1
    fitting = ceil_div(high - low, max(1, scaled(spec.l2_bytes, tuning.sweep_window_l2_fraction)))
    bits = max(1, int(bits_above(smallest(fitting, tuning.sweep_windows[packs == 1]))))
    items = (tuning.sweep_items, tuning.sweep_items if holds_more else 0, _SWEEP_BATCH)
    parameters = (transfer.ctype, *items, bits, block * thread_bytes)
    kernel = Kernel("indexing/sweep.cu", "gather_swept", parameters, block, min_blocks=1)
    window = ceil_div(high - low, transfer.nbytes << bits)
    windows = (low // transfer.nbytes, fast_divmod("i32", window))
    scratch = Scratch()
    common, done = (*_SIDES, nest.locator("i32", move.mode), fill), scratch.take(1)
    plain = Kernel(
        "indexing/sweep.cu",
        "gather_unswept",
        (transfer.ctype, items_in_flight(spec)),
        block,  # as large, so that few blocks find that there is nothing to do
    )
    launches = [
        launch(
            spec,
            kernel,
            ceil_div(tiles, 2) if holds_more else tiles,
            *common,
            *windows,
            done,
            shared=block * thread_bytes,
            most=spec.multiprocessors,
        ),
        launch(spec, plain, ceil_div(nest.positions, block * items_in_flight(spec)), *common, done),
    ]
    return LaunchPlan(launches, scratch.nbytes)


def _column_tiled(move: Move, fill: Struct) -> LaunchPlan | None:
    """Reads rows one column tile at a time, if a tile of every row read then stays in the L2."""
    nest, tuning, nbytes = move.nest, move.tuning, move.transfer.nbytes
    if (row := nest.row) is None or not nest.axes or not nest.is_scattered:
        return None
    if row.steps[ARRAY] == 1 and nbytes * tuning.unaligned_run <= PACK_BYTES:
        return None  # narrow stores would cost more than the cache saves
    taken, rows = nest.positions // row.extent, math.prod(map(trips, nest.axes))
    fits = (
        int(move.spec.l2_bytes * tuning.column_tile_l2_fraction)
        // max(smallest(taken, rows), 1)
        // nbytes
    )
    tile = gcd(power_of_two_below(fits), row.extent)
    # A strided row's reads gain nothing from width, but its writes should fill whole sectors.
    narrowest = tuning.column_tile_bytes if row.steps[ARRAY] == 1 else SECTOR_BYTES
    if row.extent <= fits or tile * nbytes < narrowest or rows > taken * tuning.column_tile_rows:
        return None
    tiles = Loop(row.extent // tile, tuple(step * tile for step in row.steps))
    tiled = nest._replace(loops=[tiles, *nest.loops[:-1], Loop(tile, row.steps)])
    return move._replace(nest=tiled).plan(Direction.GATHER, (move.transfer.ctype,), _SIDES, (fill,))


def _unaligned(move: Move, out: Layout, fill: Struct) -> LaunchPlan | None:
    spec, nest, nbytes, tuning = move.spec, move.nest, move.transfer.nbytes, move.tuning
    if (row := nest.row) is None or not nest.axes or out.address or not _fills_in_order(nest):
        return None
    run = min(PACK_BYTES // nbytes, power_of_two_below(row.extent))
    if run < tuning.unaligned_run or row.extent < tuning.unaligned_row or abs(row.steps[ARRAY]) > 1:
        return None
    if nest.general and run * nbytes < PACK_BYTES:
        return None
    if len(nest.loops) == 1:  # the kernel divides by the row's extent, so it cannot be outermost
        nest = nest._replace(loops=[*nest.outside_row().loops, row])
    parameters = (move.transfer.ctype, run, tuning.unaligned_items, True)
    kernel = Kernel("indexing/move.cu", "gather_unaligned", parameters, block_size(spec))
    tiles = ceil_div(nest.positions, kernel.block * run * tuning.unaligned_items)
    return LaunchPlan(
        [
            launch(
                spec, kernel, tiles, *_SIDES, nest.locator(nest.offset_type(spec), move.mode), fill
            )
        ]
    )


def plan_gather(
    spec: DeviceSpec,
    subscript: Subscript,
    mode: Bounds,
    fill: int,
    array: Layout,
    out: Layout,
    *indices: Layout,
) -> LaunchPlan:
    """`out = array[key]`, where `fill` is one element's bits. Operands: array, out, the indices."""
    if 0 in subscript.shape:
        return LaunchPlan()
    move = Move.of(spec, subscript, mode, array, out, indices)
    pattern = fill * sum(1 << 8 * byte for byte in range(0, PACK_BYTES, array.dtype.itemsize))
    high, low = divmod(pattern, _WORD_VALUES)
    words: list[Argument] = [low, high]
    filler = Struct("Pack<u64, 2>", (words,))
    return (
        _swept(move, array, filler)
        or _column_tiled(move, filler)
        or _unaligned(move, out, filler)
        or move.plan(Direction.GATHER, (move.transfer.ctype,), _SIDES, (filler,))
    )
