"""Plans map_transposing.cu, the map for large problems with leaves across the result's rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from cupyops._core.device import DeviceSpec
from cupyops._core.dtypes import C_TYPES
from cupyops._core.layout import PACK_BYTES, Layout, Loop, coalesce, reach, trips
from cupyops._core.symbolic import smallest
from cupyops._planning.common.plan import (
    Kernel,
    Launch,
    Pointer,
    Struct,
    block_size,
    ceil_div,
    fast_divmod,
    launch,
    offset_type,
    power_of_two_below,
    resident_blocks,
    round_up,
    shape,
    shared_budget,
    strides,
)
from cupyops._planning.common.small import is_small
from cupyops._planning.primitives.expression import Access, Source, expression, leaf, misalignments


@dataclass(frozen=True)
class TransposeTuning:
    """Chosen on an H100 80GB HBM3."""

    threads: int = 256
    resident: int = 6  # blocks that must fit a multiprocessor
    items: int = 2  # packs that a thread has in flight
    tile_bytes: int = 16384  # of all the staged leaves together
    narrow: int = 128  # a tile takes the whole of a loop up to this extent
    side_multiple: int = 32  # of a side that is not a whole extent; every pack must divide it
    deepest: int = 8  # elements in a cell
    least_plane: int = 1024  # cells of the two loops; the cache serves fewer as well
    small_factor: int = 16  # a problem this many times a small one still takes the plain map


def _lies_across(loops: Sequence[Loop], array: int, axis: int) -> bool:
    return 0 < abs(loops[axis].steps[array]) < abs(loops[-1].steps[array])


def _across(loops: Sequence[Loop], leaves: int) -> int | None:
    """The loop with the shortest step in the first leaf that lies across the last loop."""
    for array in range(leaves):
        if axes := [axis for axis in range(len(loops) - 1) if _lies_across(loops, array, axis)]:
            return min(axes, key=lambda axis: abs(loops[axis].steps[array]))
    return None


def _as_one_row(loops: Sequence[Loop], arrays: Sequence[int]) -> list[Loop] | None:
    """With the last two loops as one, if they are one in each of some arrays."""
    *outer, rows, row = loops
    steps = [(rows.steps[array], row.steps[array]) for array in arrays]
    if len(coalesce((rows.extent, row.extent), *steps)) > 1:
        return None
    return [*outer, Loop(rows.extent * row.extent, row.steps)]


def _has_packs(layout: Layout, array: int, loops: Sequence[Loop], pack: int) -> bool:
    *outer, row = loops
    return (
        row.steps[array] == 1
        and row.extent % pack == 0
        and not any(misalignments(layout, array, outer, pack))
    )


def _packed_loops(
    layout: Layout, arrays: Sequence[int], loops: Sequence[Loop], pack: int, side: int
) -> Sequence[Loop] | None:
    """The loops along whose last the first of `arrays` has packs. A tile may join whole rows."""
    if _has_packs(layout, arrays[0], loops, pack):
        return loops
    joined = _as_one_row(loops, arrays) if side == loops[-1].extent else None
    return joined if joined and _has_packs(layout, arrays[0], joined, pack) else None


def _tile(rows: int, columns: int, area: int, tuning: TransposeTuning) -> tuple[int, int]:
    """Its height and width. It is about square, unless it can take the whole of a narrow side."""
    if (least := smallest(rows, columns)) > min(tuning.narrow, area // tuning.side_multiple):
        height = 1 << area.bit_length() // 2
        return height, area // height
    other = area // least // tuning.side_multiple * tuning.side_multiple
    return (rows, other) if rows <= columns else (other, columns)


def _padded_bytes(elements: int, itemsize: int) -> int:
    """As `StagedLeaf::slot` lays a tile out."""
    nbytes = elements * itemsize
    return round_up(nbytes + max(itemsize, 4) * (nbytes // 128 + nbytes // 4096), PACK_BYTES)


class _Plane(NamedTuple):
    """A nest whose last two loops are those of a tile."""

    staged: list[int]  # the leaves
    depth: int
    cells: list[Loop]
    by_rows: list[Loop]  # for the result and the other leaves: the last loop counts elements
    by_columns: list[Loop]  # for the staged leaves: the last two change places, and so likewise


def _plane(loops: Sequence[Loop], leaves: int, cell: Loop | None = None) -> _Plane | None:
    """`cell` is one more loop, inside the others."""
    if (axis := _across(loops, leaves)) is None:
        return None
    staged = [array for array in range(leaves) if _lies_across(loops, array, axis)]
    *outer, across, row = cells = [*loops[:axis], *loops[axis + 1 : -1], loops[axis], loops[-1]]
    if cell is None:
        return _Plane(staged, 1, cells, cells, [*outer, row, across])
    others = [array for array in range(leaves + 1) if array not in staged]
    by_rows = _as_one_row([*cells, cell], others)
    by_columns = _as_one_row([*outer, row, across, cell], staged)
    if by_rows is None or by_columns is None:
        return None
    return _Plane(staged, int(cell.extent), cells, by_rows, by_columns)


def transposing_map(
    spec: DeviceSpec, to: Pointer, result: Layout, source: Source, nest: Sequence[Loop]
) -> Launch | None:
    """None where the plain map does as well. The loops have the result's steps last."""
    tuning, out = spec.tuned(TransposeTuning), len(source.leaves)
    if len(nest) < 2 or source.tables or source.positions:
        return None
    plane = _plane(nest, out)
    if plane is None and len(nest) > 2 and nest[-1].extent <= tuning.deepest:
        plane = _plane(nest[:-1], out, nest[-1])
    if plane is None or is_small(spec, trips(nest) // tuning.small_factor):
        return None
    staged, depth, (*outer, across, row), loops, by_columns = plane
    room = min(tuning.tile_bytes, shared_budget(spec) * 7 // 8)
    cell_bytes = depth * sum(source.leaves[i].dtype.itemsize for i in staged)
    area = power_of_two_below(room // cell_bytes)
    if across.extent * row.extent < tuning.least_plane or area < PACK_BYTES**2:
        return None
    height, width = _tile(across.extent, row.extent, area, tuning)

    itype = offset_type(spec, trips(nest), *[reach(nest, i) for i in range(out + 1)])
    direct = [array for array in range(out) if array not in staged]
    pack = PACK_BYTES // max(
        each.dtype.itemsize for each in [result, *[source.leaves[i] for i in direct]]
    )
    if packed := _packed_loops(result, [out, *direct], loops, pack, width * depth):
        accesses = source.accesses(packed, len(packed) - 1, pack)
    else:
        pack, accesses = 1, [Access.STRIDED] * out

    leaves, shared = source.leaf_arguments(itype, loops, accesses), 0
    for array in staged:
        layout = source.leaves[array]
        load = PACK_BYTES // layout.dtype.itemsize
        if not _packed_loops(layout, [array], by_columns, load, height * depth):
            load = 1
        steps = strides(itype, [*outer, by_columns[-1], row], array)
        leaves[array] = Struct(
            f"StagedLeaf<{C_TYPES[layout.dtype]}, {load}, {itype}, {len(loops)}>",
            (Pointer(source.first_operand + array), steps, shared),
        )
        shared += _padded_bytes(area * depth, layout.dtype.itemsize)

    counts = [Loop(ceil_div(across.extent, height), ()), Loop(ceil_div(row.extent, width), ())]
    grid = [*outer, *counts]
    block = block_size(spec, tuning.threads)
    # Other leaves need registers of their own.
    resident = min(tuning.resident, resident_blocks(spec, block)) if out == 1 else 0
    parameters = (pack, packed is not None and packed is not loops, tuning.items, depth)
    access = Access.ALIGNED if pack > 1 else Access.STRIDED
    return launch(
        spec,
        Kernel("primitives/map_transposing.cu", "map_transposing", parameters, block, resident),
        trips(grid),
        leaf(to, C_TYPES[result.dtype], access, itype, loops, out),
        expression(C_TYPES[source.dtype], source.tree, leaves),
        shape(itype, grid),
        trips(grid),
        Struct("TileShape", [fast_divmod("i32", side * depth) for side in (height, width)]),
        across.extent,
        row.extent,
        shared=shared,
    )
