"""Plans the kernels of compaction.cu. Operands: the array, the dense side, the mask, its ranks."""

from dataclasses import dataclass
from typing import NamedTuple

from cupyops._core.device import DeviceSpec
from cupyops._core.dtypes import BOOL, C_TYPES, INT32, DType
from cupyops._core.layout import PACK_BYTES, Layout, Loop, coalesce, reach, trips
from cupyops._core.operations import Update
from cupyops._core.selection import Selection
from cupyops._planning.common.loop_nest import ARRAY, DENSE, LoopNest
from cupyops._planning.common.plan import (
    Argument,
    Kernel,
    LaunchPlan,
    Pointer,
    Scratch,
    Struct,
    block_size,
    ceil_div,
    fast_divmod,
    launch,
    offset_calculator,
    offset_type,
    shape,
    source,
    strides,
)
from cupyops._planning.common.scan import clamped, scan
from cupyops._planning.common.small import is_small
from cupyops._planning.common.transfer import Transfer
from cupyops._planning.indexing.move import items_in_flight

MASK, RANKS = 2, 3
_LISTED_BYTES = 2  # for a true position in a tile's list


@dataclass(frozen=True)
class MaskTuning:
    """Chosen on an H100 80GB HBM3."""

    threads: int = 256
    tiles_counted: int = 4  # by one block, with their loads in flight together
    packs_per_block: int = 16384  # the most packs that one block moves for a tile


def _block(spec: DeviceSpec) -> int:
    return block_size(spec, spec.tuned(MaskTuning).threads)


def tile_count(spec: DeviceSpec, size: int) -> int:
    return ceil_div(size, _block(spec) * PACK_BYTES)


def _mask(itype: str, mask: Layout, general: bool) -> Struct:
    loops = coalesce(mask.shape, mask.steps)
    aligned = mask.dtype == BOOL and mask.address == 0 and loops == [Loop(mask.size, (1,))]
    packed = aligned and not general
    reader = source(MASK, mask, "u8" if mask.dtype == BOOL else "")
    ctype = f"Mask<{str(packed).lower()}, {reader.ctype}, {itype}, {len(loops)}>"
    return Struct(ctype, (reader, offset_calculator(itype, loops), mask.size))


def _magnitude(mask: Layout) -> int:
    return max(mask.size, reach(coalesce(mask.shape, mask.steps), 0))


def plan_ranks(spec: DeviceSpec, mask: Layout) -> LaunchPlan:
    """Count the true elements before each tile; one more entry holds the total."""
    tiles, together = tile_count(spec, mask.size), spec.tuned(MaskTuning).tiles_counted
    scratch = Scratch()
    counts = scratch.take(INT32.itemsize * tiles)
    kernel = Kernel("masks/compaction.cu", "count_mask", (together,), _block(spec))
    reader = _mask(offset_type(spec, _magnitude(mask)), mask, is_small(spec, mask.size))
    launches = [
        launch(spec, kernel, ceil_div(tiles, together), counts, reader),
        *scan(spec, scratch, clamped(counts, INT32, 1, mask.size), tiles, Pointer(RANKS)),
    ]
    return LaunchPlan(launches, scratch.nbytes)


class _Sides(NamedTuple):
    """The array and the dense side, as loops before, along and after the mask."""

    outer: list[Loop]
    along: tuple[list[Loop], list[Loop]]  # of the array and of the dense side
    inner: list[Loop]
    general: bool  # as in `LoopNest`

    @classmethod
    def of(
        cls, spec: DeviceSpec, selection: Selection, array: Layout, dense: Layout, cyclic: bool
    ) -> "_Sides":
        ((start, stop, end, _),) = selection.lookups
        result, steps = selection.shape, array.steps
        walked = [0 if axis is None else steps[axis] for axis in selection.axes]
        if not cyclic:
            paired = dense.steps_over(result)
            along = [Loop(result[end - 1], (paired[end - 1],))]
        else:
            paired = (0,) * len(result)
            along = coalesce((ceil_div(array.size, dense.size), *dense.shape), (0, *dense.steps))
        outer = coalesce(result[: end - 1], walked[: end - 1], paired[: end - 1])
        inner = coalesce(result[end:], walked[end:], paired[end:])
        masked = coalesce(array.shape[start:stop], steps[start:stop])
        general = is_small(spec, trips(masked), trips(outer) * trips(inner))
        return cls(outer, (masked, along), inner, general)

    def as_nest(self) -> LoopNest:
        """Every step of both sides, with the inner loops innermost."""
        array = [Loop(n, (steps[0], 0)) for n, steps in self.along[ARRAY]]
        dense = [Loop(n, (0, steps[0])) for n, steps in self.along[DENSE]]
        return LoopNest([*self.outer, *array, *dense, *self.inner], [], (), self.general)

    def in_packs(self, transfer: Transfer) -> "_Sides":
        def rescaled(loops: list[Loop]) -> list[Loop]:
            return [Loop(n, tuple(step // transfer.unit for step in steps)) for n, steps in loops]

        inner = LoopNest(self.inner, [], ()).packed(transfer.pack).loops
        along = (rescaled(self.along[ARRAY]), rescaled(self.along[DENSE]))
        return _Sides(rescaled(self.outer), along, rescaled(inner), self.general)


def _axes(itype: str, loops: list[Loop], general: bool = False) -> Struct:
    if trips(loops) == 1 and not general:
        return Struct("NoAxes")
    steps = (strides(itype, loops, ARRAY), strides(itype, loops, DENSE))
    fields = (fast_divmod(itype, trips(loops)), shape(itype, loops), *steps)
    return Struct(f"Axes<{itype}, {len(loops)}>", fields)


def _plan(
    spec: DeviceSpec,
    function: str,
    parameters: tuple[str | int, ...],
    pack_bytes: int,
    sides: _Sides,
    mask: Layout,
    ranked: bool,
    *arguments: Argument,
) -> LaunchPlan:
    loops = sides.as_nest().loops
    each = trips(sides.outer) * trips(sides.inner)
    itype = offset_type(
        spec, reach(loops, ARRAY), reach(loops, DENSE), each * mask.size, _magnitude(mask)
    )
    tile = _block(spec) * PACK_BYTES
    shared = tile * _LISTED_BYTES
    kernel = Kernel(
        "masks/compaction.cu",
        function,
        (*parameters, items_in_flight(spec, pack_bytes), shared),
        _block(spec),
    )
    splits = ceil_div(each * min(tile, mask.size), spec.tuned(MaskTuning).packs_per_block)
    parts = (
        _axes(itype, sides.outer),
        *[offset_calculator(itype, side) for side in sides.along],
        _axes(itype, sides.inner, sides.general),
    )
    masked = Struct(
        f"Masked<{itype}, {', '.join(part.ctype for part in parts)}>",
        (*parts, Pointer(RANKS) if ranked else None, splits),
    )
    tasks = tile_count(spec, mask.size) * splits
    return LaunchPlan(
        [
            launch(
                spec,
                kernel,
                tasks,
                *arguments,
                _mask(itype, mask, sides.general),
                masked,
                shared=shared,
            )
        ]
    )


def plan_select(
    spec: DeviceSpec, selection: Selection, array: Layout, out: Layout, mask: Layout
) -> LaunchPlan:
    """`out = array[mask]`. The selection treats the mask as one flat index array."""
    if 0 in selection.shape:
        return LaunchPlan()
    sides = _Sides.of(spec, selection, array, out, cyclic=False)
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
    )


def plan_positions(spec: DeviceSpec, dtype: DType, mask: Layout) -> LaunchPlan:
    """List the flat positions of the true elements on the dense side. There is no array."""
    single, flat = [Loop(1, (0, 0))], [Loop(mask.size, (1,))]
    ctype = C_TYPES[dtype]
    arguments = (Pointer(DENSE), Struct(f"Offsets<{ctype}>"))
    sides = _Sides(single, (flat, flat), single, is_small(spec, mask.size))
    return _plan(spec, "mask_select", (ctype,), dtype.itemsize, sides, mask, True, *arguments)


def plan_masked_write(
    spec: DeviceSpec,
    selection: Selection,
    op: Update | None,
    cyclic: bool,
    ranked: bool,
    array: Layout,
    values: Layout,
    mask: Layout,
) -> LaunchPlan:
    """`array[mask] = values`, or `op` of the two.

    Values go with true positions by rank if `ranked`, else by position. They broadcast to the
    selection, or if `cyclic` are taken flat and repeated.
    """
    if 0 in selection.shape:
        return LaunchPlan()
    sides = _Sides.of(spec, selection, array, values, cyclic)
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
