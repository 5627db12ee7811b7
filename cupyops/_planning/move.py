"""Plans the kernels of move.cu: gathers, plain scatters and copies."""

import math
from dataclasses import dataclass
from functools import lru_cache

from .._device import DeviceSpec
from .._layout import (
    CACHE_SIZE,
    PACK_BYTES,
    Layout,
    Loop,
    byte_span,
    dense_steps,
    never_revisits,
    trips,
)
from .._options import Mode
from .._selection import Selection
from .nest import ARRAY, DENSE, Nest
from .plan import (
    Argument,
    Kernel,
    Plan,
    Pointer,
    Struct,
    block_size,
    ceil_div,
    divisor,
    launch,
    lives_in_l2,
    power_of_two_above,
    power_of_two_below,
    resident_blocks,
    round_up,
    shared_budget,
    walk,
)
from .transfer import Transfer

_BANDS = 16  # as in sweep.cu


@dataclass(frozen=True)
class MoveTuning:
    """Chosen on an H100 80GB HBM3."""

    threads: int = 256
    items: int = 8  # positions that a thread keeps in flight ...
    bytes_in_flight: int = 32  # ... unless they would hold more than this
    index_items: int = 4  # or each has an index of its own
    band_bytes: int = 512  # the narrowest band of columns that still reads and writes at full speed
    band_l2_share: float = 1 / 3
    stage_min_bytes: int = 4096  # shorter rows do as well from L1
    stage_bytes_per_index: int = 16  # with fewer indices, most of a staged row goes unused
    stage_threads: int = 1024  # to aim for on each multiprocessor
    sweep_threads: int = 1024
    sweep_bytes: int = 2**17  # of offsets in a block; misses in flight need the rest, as L1
    sweep_items: int = 32  # for a thread, which keeps a set of them in one word
    sweep_batch: int = 8
    sweep_ordered: int = 8  # positions in flight when the indices turn out to be in order
    sweep_l2_sizes: tuple[float, float] = (1.5, 10)  # between which an array is worth sweeping
    sweep_row_bytes: int = 16  # wider rows use most of a burst as they are


def items_in_flight(spec: DeviceSpec, pack_bytes: int) -> int:
    tuning = spec.tuned(MoveTuning)
    return max(1, min(tuning.items, tuning.bytes_in_flight // pack_bytes))


def _in_packs(nest: Nest, array: Layout, dense: Layout) -> tuple[Nest, Transfer]:
    transfer = Transfer.of(nest, array, dense)
    return nest.packed(transfer.pack).rescaled(transfer.unit), transfer


def _stage(spec: DeviceSpec, nest: Nest, unit_bytes: int) -> tuple[list[Loop], int] | None:
    """The loops over the array's rows and a row's width, if staging rows would pay."""
    tuning = spec.tuned(MoveTuning)
    *rows, inner = nest.loops
    if not rows or inner.steps[ARRAY] or [len(axis) for axis in nest.axes] != [1]:
        return None
    width, (step,) = nest.axes[0][0]
    nbytes = width * unit_bytes
    worthwhile = (
        step == 1
        and tuning.stage_min_bytes <= nbytes <= shared_budget(spec) - 2 * PACK_BYTES
        and nbytes <= inner.extent * tuning.stage_bytes_per_index
        and trips(rows) >= spec.multiprocessors
        and never_revisits([*rows, Loop(width, (1,))], ARRAY)
    )
    return (rows, width) if worthwhile else None


def _plan(
    spec: DeviceSpec,
    function: str,
    parameters: tuple[str | int, ...],
    nest: Nest,
    pack_bytes: int,
    mode: Mode,
    before: tuple[Argument, ...],
    after: tuple[Argument, ...] = (),
    may_stage: bool = True,
) -> Plan:
    """Launch `function` or its staged form, with the locator between `before` and `after`."""
    tuning = spec.tuned(MoveTuning)
    itype = nest.offset_type(spec)
    items = items_in_flight(spec, pack_bytes)
    stage = _stage(spec, nest, pack_bytes) if may_stage else None
    if stage is None:
        if nest.row is None:
            items = min(items, tuning.index_items)
        kernel = Kernel("move.cu", function, (*parameters, items), block_size(spec, tuning.threads))
        tiles = ceil_div(nest.positions, kernel.block * items)
        locator = nest.locator(itype, mode, lives_in_l2(spec, nest.span * pack_bytes))
        return Plan([launch(spec, kernel, tiles, *before, locator, *after)])

    rows, width = stage
    shared = round_up(width * pack_bytes, PACK_BYTES) + PACK_BYTES
    threads = tuning.stage_threads // resident_blocks(spec, spec.warp_size, shared)
    block = block_size(spec, max(tuning.threads, power_of_two_above(threads)))
    kernel = Kernel("move.cu", f"{function}_staged", (*parameters, items), block)
    within_row = nest._replace(loops=[Loop(n, (0, *steps[DENSE:])) for n, steps in nest.loops])
    fields = (trips(rows), walk(itype, rows, ARRAY), width, nest.loops[-1].extent)
    staged = Struct(f"Rows<{itype}, {len(rows)}>", fields)
    arguments = (*before, within_row.locator(itype, mode), *after, staged)
    return Plan([launch(spec, kernel, trips(rows), *arguments, shared=shared)])


def _in_bands(spec: DeviceSpec, nest: Nest, pack_bytes: int) -> Nest:
    """Read wide rows a band of columns at a time, if a repeated index then finds its band in L2."""
    tuning = spec.tuned(MoveTuning)
    row = nest.row
    if row is None or not nest.axes or any(loop.steps[ARRAY] for loop in nest.loops[:-1]):
        return nest
    taken, rows = nest.positions // row.extent, math.prod(map(trips, nest.axes))
    fits = int(spec.l2_bytes * tuning.band_l2_share) // max(min(taken, rows), 1) // pack_bytes
    band = math.gcd(power_of_two_below(fits), row.extent)
    if row.extent <= fits or band * pack_bytes < tuning.band_bytes or 4 * taken < rows:
        return nest
    bands = Loop(row.extent // band, tuple(step * band for step in row.steps))
    return nest._replace(loops=[bands, *nest.loops[:-1], Loop(band, row.steps)])


def _swept(
    spec: DeviceSpec, nest: Nest, array: Layout, transfer: Transfer, mode: Mode, fill: Struct
) -> Plan | None:
    tuning = spec.tuned(MoveTuning)
    low, high = byte_span(array)
    each = tuning.sweep_items * max(transfer.nbytes, 4)
    block = block_size(spec, min(tuning.sweep_threads, tuning.sweep_bytes // each))
    shared = block * each
    tiles, blocks = ceil_div(nest.positions, block * tuning.sweep_items), spec.multiprocessors
    outer, row_bytes = (
        (nest.outside_row(), nest.row.extent * transfer.nbytes)
        if nest.row
        else (nest, transfer.nbytes)
    )
    if not (
        transfer.nbytes <= 8
        and row_bytes <= tuning.sweep_row_bytes
        and tuning.sweep_l2_sizes[0] <= (high - low) / spec.l2_bytes <= tuning.sweep_l2_sizes[1]
        and shared <= shared_budget(spec)
        and tiles >= blocks
        and nest.offset_type(spec) == "i32"
        and not any(loop.steps[ARRAY] for loop in outer.loops)
        and tuple(nest.steps(DENSE)) == dense_steps(tuple(loop.extent for loop in nest.loops))
    ):
        return None
    kernel = Kernel(
        "sweep.cu",
        "gather_swept",
        (transfer.ctype, tuning.sweep_items, tuning.sweep_batch, tuning.sweep_ordered),
        block,
        1,
    )
    band = divisor("i32", ceil_div(high - low, _BANDS * transfer.nbytes))
    arguments = (
        Pointer(DENSE),
        Pointer(ARRAY),
        nest.locator("i32", mode),
        fill,
        low // transfer.nbytes,
        band,
        nest.row is None,  # rows share too few bursts to repay the waiting
    )
    return Plan([launch(spec, kernel, tiles, *arguments, shared=shared, most=blocks)])


@lru_cache(CACHE_SIZE)
def plan_gather(
    spec: DeviceSpec,
    selection: Selection,
    mode: Mode,
    fill: bytes,
    array: Layout,
    out: Layout,
    *indices: Layout,
) -> Plan:
    """`out = array[key]`, where `fill` is one element. Operands: array, out, the indices."""
    if 0 in selection.shape:
        return Plan()
    nest, transfer = _in_packs(Nest.of(selection, array, out, indices), array, out)
    pattern = (fill * PACK_BYTES)[:PACK_BYTES]
    words: list[Argument] = [int.from_bytes(pattern[i : i + 8], "little") for i in (0, 8)]
    sides = (Pointer(DENSE), Pointer(ARRAY))
    filler = Struct("Pack<u64, 2>", (words,))
    return _swept(spec, nest, array, transfer, mode, filler) or _plan(
        spec,
        "gather",
        (transfer.ctype,),
        _in_bands(spec, nest, transfer.nbytes),
        transfer.nbytes,
        mode,
        sides,
        (filler,),
    )


@lru_cache(CACHE_SIZE)
def plan_put(
    spec: DeviceSpec,
    selection: Selection,
    mode: Mode,
    array: Layout,
    values: Layout,
    *indices: Layout,
) -> Plan:
    """`array[key] = values`, in any order. Operands: array, values, the indices."""
    if 0 in selection.shape:
        return Plan()
    nest, transfer = _in_packs(Nest.of(selection, array, values, indices), array, values)
    sides = (Pointer(ARRAY), transfer.source)
    may_stage = transfer.pack == transfer.unit
    return _plan(spec, "put", transfer.writer, nest, transfer.nbytes, mode, sides, (), may_stage)
