"""Plans the kernel of nonzero.cu. Operands: those of `plan_ranks`, and then the results."""

from collections.abc import Sequence

from cupyops._core.device import DeviceSpec
from cupyops._core.layout import PACK_BYTES, Layout, Loop, Shape
from cupyops._core.symbolic import largest
from cupyops._planning.common.plan import (
    Argument,
    Kernel,
    LaunchPlan,
    Pointer,
    Struct,
    ceil_div,
    launch,
    offset_type,
    shape,
)
from cupyops._planning.common.small import is_small
from cupyops._planning.masks.compaction import (
    GROUP,
    LISTED_BYTES,
    Kept,
    mask_block,
    mask_magnitude,
    mask_reader,
    tile_count,
)
from cupyops._planning.masks.sides import RANKS

_FILE = "masks/nonzero.cu"
_RESULTS = RANKS + 1


def kept_positions(spec: DeviceSpec, mask: Layout) -> Kept:
    """What `plan_coordinates` needs its ranks to have come with."""
    groups = ceil_div(tile_count(spec, mask.size), GROUP)
    return Kept.of(spec, mask, _FILE, "KeptPositions", groups * mask_block(spec))


def plan_coordinates(
    spec: DeviceSpec, mask: Layout, grid: Shape, size: int, fill: Sequence[int], arrays: int
) -> LaunchPlan:
    """The first `size` true elements, as points of `grid`, and `fill` if they are fewer.

    They go to one result with a column for each axis, or to as many `arrays` as there are axes.
    """
    itype, rank = offset_type(spec, mask_magnitude(mask)), len(grid)
    pointers: list[Argument] = [Pointer(_RESULTS + i) for i in range(arrays)]
    padding: list[Argument] = [*fill]
    results = Struct(
        f"Coordinates<{str(arrays < rank).lower()}, {itype}, {rank}>",
        (
            pointers,
            shape(itype, [Loop(extent, ()) for extent in grid]),
            Struct(f"Point<i64, {rank}>", (padding,)),
        ),
    )
    group = GROUP * mask_block(spec) * PACK_BYTES
    shared = group * LISTED_BYTES
    kernel = Kernel(_FILE, "mask_coordinates", (shared,), mask_block(spec))
    tasks = ceil_div(largest(mask.size, size), group)
    reader = mask_reader(itype, mask, is_small(spec, mask.size))
    arguments = (results, size, reader, Pointer(RANKS), kept_positions(spec, mask).argument)
    return LaunchPlan([launch(spec, kernel, tasks, *arguments, shared=shared)])
