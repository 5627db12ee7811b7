"""Plans the kernels of compaction.cu. Operands: the array, the dense side, the mask, its ranks.

Methods:

  tiled compaction  Always. A block lists one tile's true positions in shared memory. The counting
                    pass keeps flags or sparse positions for the next pass, as far as scratch
                    allows.
"""

from dataclasses import dataclass
from typing import NamedTuple

from cupyops._core.device import DeviceSpec
from cupyops._core.dtypes import BOOL, C_TYPES, INT32, INT64, DType
from cupyops._core.layout import PACK_BYTES, Layout, Loop, coalesce, reach
from cupyops._core.operators import Update
from cupyops._core.subscript import Subscript
from cupyops._core.symbolic import largest, smallest
from cupyops._planning.common.loop_nest import ARRAY, DENSE
from cupyops._planning.common.plan import (
    Argument,
    Kernel,
    LaunchPlan,
    Pointer,
    Scratch,
    Struct,
    block_size,
    ceil_div,
    launch,
    offset_calculator,
    offset_type,
    power_of_two_below,
    shared_budget,
    source,
)
from cupyops._planning.common.small import is_small
from cupyops._planning.common.transfer import Transfer
from cupyops._planning.indexing.move import packs_in_flight
from cupyops._planning.masks.sides import RANKS, Sides
from cupyops._planning.primitives.prefix_sum import clamped, scan

MASK = 2
LISTED_BYTES = 2  # for a true position in a tile's list
GROUP = 4  # tiles, as in mask.cuh
_FILE = "masks/compaction.cu"
_FLAG_BYTES = 2  # a bit for each of a thread's elements
_SCRATCH_RATIO = 53  # min bytes of an array for each byte that is kept about its mask


@dataclass(frozen=True)
class MaskTuning:
    """Chosen on an H100 80GB HBM3."""

    packs_per_block: int = 16384  # the most packs that one block moves for a tile


def mask_block(spec: DeviceSpec) -> int:
    """Small enough for the list of a group to fit shared memory."""
    fits = power_of_two_below(shared_budget(spec) // (GROUP * PACK_BYTES * LISTED_BYTES))
    return min(block_size(spec), fits)


def tile_count(spec: DeviceSpec, size: int) -> int:
    return ceil_div(size, mask_block(spec) * PACK_BYTES)


def mask_reader(itype: str, mask: Layout, general: bool) -> Struct:
    loops = coalesce(mask.shape, mask.steps)
    aligned = mask.address == 0 and loops == [Loop(mask.size, (1,))]
    packed = aligned and not general
    reader = source(MASK, mask, "u8" if mask.dtype == BOOL else "")
    ctype = f"Mask<{str(packed).lower()}, {reader.ctype}, {itype}, {len(loops)}>"
    return Struct(ctype, (reader, offset_calculator(itype, loops), mask.size))


def mask_magnitude(mask: Layout) -> int:
    return max(mask.size, reach(coalesce(mask.shape, mask.steps), 0))


def _ranks_bytes(spec: DeviceSpec, mask: Layout) -> int:
    return INT64.itemsize * (tile_count(spec, mask.size) + 1)


class Kept(NamedTuple):
    """What the pass that counts a mask keeps for the next, after the ranks."""

    file: str
    argument: Struct
    nbytes: int  # with the ranks

    @classmethod
    def of(
        cls, spec: DeviceSpec, mask: Layout, file: str, ctype: str, nbytes: int, *fields: int
    ) -> "Kept":
        ranks = _ranks_bytes(spec, mask)
        return cls(file, Struct(ctype, (Pointer(RANKS, ranks), *fields)), ranks + nbytes)


def kept_flags(spec: DeviceSpec, mask: Layout, array: Layout | None = None) -> Kept:
    """A bit for each element, of as many groups as the size of the masked `array` allows."""
    tiles, group_bytes = tile_count(spec, mask.size), GROUP * mask_block(spec) * _FLAG_BYTES
    if array is None or is_small(spec, mask.size):
        return Kept(_FILE, Struct("KeptFlags", (None, 0)), _ranks_bytes(spec, mask))
    room = array.size * array.dtype.itemsize // _SCRATCH_RATIO
    room -= tiles * (INT64.itemsize + INT32.itemsize)  # the ranks, and the counts
    groups = smallest(largest(room, 0) // group_bytes, ceil_div(tiles, GROUP))
    return Kept.of(spec, mask, _FILE, "KeptFlags", groups * group_bytes, groups * GROUP)


def plan_ranks(spec: DeviceSpec, mask: Layout, kept: Kept) -> LaunchPlan:
    """Count the true elements before each tile; one more entry holds the total.

    If the mask `is_small`, the total also goes to the mailbox that may stand for the dense side.
    """
    reader = mask_reader(offset_type(spec, mask_magnitude(mask)), mask, general=False)
    if is_small(spec, mask.size):
        kernel = Kernel(kept.file, "rank_mask", (), mask_block(spec))
        arguments = (Pointer(RANKS), Pointer(DENSE), reader, kept.argument)
        return LaunchPlan([launch(spec, kernel, 1, *arguments)])
    tiles, scratch = tile_count(spec, mask.size), Scratch()
    counts = scratch.take(INT32.itemsize * tiles)
    kernel = Kernel(kept.file, "count_mask", (), mask_block(spec))
    launches = [
        launch(spec, kernel, ceil_div(tiles, GROUP), counts, reader, kept.argument),
        *scan(spec, scratch, clamped(counts, INT32, 1, mask.size), tiles, Pointer(RANKS)),
    ]
    return LaunchPlan(launches, scratch.nbytes)


def _plan(
    spec: DeviceSpec,
    function: str,
    parameters: tuple[str | int, ...],
    pack_bytes: int,
    sides: Sides,
    mask: Layout,
    ranked: bool,
    *arguments: Argument,
    array: Layout | None = None,
) -> LaunchPlan:
    each = sides.width
    itype = offset_type(spec, sides.magnitude(), each * mask.size, mask_magnitude(mask))
    tile = mask_block(spec) * PACK_BYTES
    shared = tile * LISTED_BYTES
    kernel = Kernel(
        _FILE,
        function,
        (*parameters, packs_in_flight(spec, pack_bytes), shared),
        mask_block(spec),
    )
    splits = ceil_div(each * min(tile, mask.size), spec.tuned(MaskTuning).packs_per_block)
    masked = sides.masked(itype, ranked, splits)
    tasks = tile_count(spec, mask.size) * splits
    return LaunchPlan(
        [
            launch(
                spec,
                kernel,
                tasks,
                *arguments,
                mask_reader(itype, mask, sides.general),
                kept_flags(spec, mask, array).argument,
                masked,
                shared=shared,
            )
        ]
    )


def plan_select(
    spec: DeviceSpec, subscript: Subscript, array: Layout, out: Layout, mask: Layout
) -> LaunchPlan:
    """`out = array[mask]`. The subscript treats the mask as one flat index array.

    The ranks must have come with the `kept_flags` of this array.
    """
    if 0 in subscript.shape:
        return LaunchPlan()
    sides = Sides.of(spec, subscript, array, out, cyclic=False)
    transfer = Transfer.of(sides.as_nest(), array, out)
    arguments = (Pointer(DENSE), source(ARRAY, array, transfer.ctype))
    return _plan(
        spec,
        "mask_select",
        (transfer.ctype,),
        transfer.nbytes,
        sides.in_packs(transfer),
        mask,
        True,
        *arguments,
        array=array,
    )


def plan_positions(spec: DeviceSpec, dtype: DType, mask: Layout) -> LaunchPlan:
    """List the flat positions of the true elements on the dense side. There is no array."""
    single, flat = [Loop(1, (0, 0))], [Loop(mask.size, (1,))]
    ctype = C_TYPES[dtype]
    arguments = (Pointer(DENSE), Struct(f"Offsets<{ctype}>"))
    sides = Sides(single, (flat, flat), single, is_small(spec, mask.size))
    return _plan(spec, "mask_select", (ctype,), dtype.itemsize, sides, mask, True, *arguments)


def plan_masked_write(
    spec: DeviceSpec,
    subscript: Subscript,
    op: Update | None,
    cyclic: bool,
    ranked: bool,
    array: Layout,
    values: Layout,
    mask: Layout,
) -> LaunchPlan:
    """`array[mask] = values`, or `op` of the two.

    Values go with true positions by rank if `ranked`, else by position. They broadcast to the
    subscript, or if `cyclic` are taken flat and repeated.
    """
    if 0 in subscript.shape:
        return LaunchPlan()
    sides = Sides.of(spec, subscript, array, values, cyclic)
    transfer = Transfer.of(sides.as_nest(), array, values, op)
    arguments = (Pointer(ARRAY), transfer.source)
    return _plan(
        spec,
        "mask_write",
        transfer.writer,
        transfer.nbytes,
        sides.in_packs(transfer),
        mask,
        ranked,
        *arguments,
    )
