"""Plans the kernels of move.cu: gathers, plain scatters and copies."""

from dataclasses import dataclass
from functools import lru_cache

from .._device import DeviceSpec
from .._layout import CACHE_SIZE, PACK_BYTES, Layout, Loop, never_revisits, trips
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
    launch,
    power_of_two_above,
    resident_blocks,
    round_up,
    shared_budget,
    walk,
)
from .transfer import Transfer


@dataclass(frozen=True)
class MoveTuning:
    """Chosen on an H100 80GB HBM3."""

    threads: int = 256
    items: int = 8  # positions that a thread keeps in flight ...
    bytes_in_flight: int = 64  # ... unless they would hold more than this
    stage_min_bytes: int = 4096  # shorter rows do as well from L1
    stage_bytes_per_index: int = 16  # with fewer indices, most of a staged row goes unused
    stage_threads: int = 1024  # to aim for on each multiprocessor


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
        kernel = Kernel("move.cu", function, (*parameters, items), block_size(spec, tuning.threads))
        tiles = ceil_div(nest.positions, kernel.block * items)
        return Plan([launch(spec, kernel, tiles, *before, nest.locator(itype, mode), *after)])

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
    after = (Struct("Pack<u64, 2>", (words,)),)
    return _plan(spec, "gather", (transfer.ctype,), nest, transfer.nbytes, mode, sides, after)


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
