"""Plans an assignment of rows as a gather through the inverse of its indices.

A row that ends inside a memory sector shares it with its neighbour, and a store to part of a sector
makes the L2 read the rest. A gather writes the array in order, and so in whole sectors.
"""

from dataclasses import dataclass

from cupyops._core.dtypes import INT32
from cupyops._core.layout import PACK_BYTES, Layout, Loop, reach
from cupyops._core.symbolic import scaled
from cupyops._planning.common.loop_nest import ARRAY, DENSE, LoopNest
from cupyops._planning.common.plan import (
    SCRATCH,
    SECTOR_BYTES,
    Kernel,
    Launch,
    LaunchPlan,
    Pointer,
    Struct,
    block_size,
    ceil_div,
    launch,
)
from cupyops._planning.common.target_rows import TargetRows
from cupyops._planning.indexing.move import Move

_FILE = "indexing/move.cu"
_NO_ROW = -1


@dataclass(frozen=True)
class InverseTuning:
    """Chosen on an H100 80GB HBM3."""

    row_bytes: tuple[int, int] = (32, 1024)  # between which the inverse repays its making
    covered: float = 0.75  # updates for each of the array's rows, at least
    l2_sizes: float = 0.75  # of the array, at least; the L2 merges a smaller one's partial sectors


def _target_rows(move: Move, array: Layout, values: Layout) -> TargetRows | None:
    """If most of the dense rows of a large array are assigned, and they straddle sectors."""
    spec, nest, tuning = move.spec, move.nest, move.spec.tuned(InverseTuning)
    if array.dtype != values.dtype or (row := nest.row) is None:
        return None
    row_bytes, (shortest, longest) = row.extent * move.transfer.nbytes, tuning.row_bytes
    if not (
        nest.span * move.transfer.nbytes > scaled(spec.l2_bytes, tuning.l2_sizes)
        and shortest <= row_bytes <= longest
        and row_bytes % SECTOR_BYTES
        and row.steps[ARRAY] == 1
        and min(nest.steps(DENSE)) > 0
        and nest.offset_type(spec) == "i32"
        and not array.address
    ):
        return None
    rows = TargetRows.of(nest)
    are_dense = rows.row is row and rows.step == row.extent and not rows.origin
    are_covered = rows.updates.positions >= scaled(rows.size, tuning.covered)
    return rows if are_dense and are_covered else None


def plan_inverse(move: Move, array: Layout, values: Layout) -> LaunchPlan | None:
    """Scratch holds, for each row of the array, the offset of its values."""
    if (rows := _target_rows(move, array, values)) is None:
        return None
    spec, tuning, inverse = move.spec, move.tuning, Pointer(SCRATCH)
    block, items = block_size(spec), tuning.unaligned_items

    def put(source: Struct, nest: LoopNest) -> Launch:
        kernel = Kernel(_FILE, "put", ("Assign<i32>", 1, items), block)
        tiles = ceil_div(nest.positions, block * items)
        return launch(spec, kernel, tiles, inverse, source, nest.locator("i32", move.mode))

    clear = put(Struct("Constant<i32>", (_NO_ROW,)), LoopNest([Loop(rows.size, (1, 0))], [], ()))
    invert = put(Struct("OwnOffsets<i32>"), rows.updates)

    width, run = rows.row.extent, PACK_BYTES // move.transfer.nbytes
    loops = [Loop(rows.size, (0, width, 1)), Loop(width, (rows.row.steps[DENSE], 1, 0))]
    offsets = Loop(reach(rows.updates.loops, DENSE) + 1, (1,))
    nest = LoopNest(loops, [[offsets]], [Layout.dense((rows.size,), INT32)])
    gather = launch(
        spec,
        Kernel(_FILE, "gather_unaligned", (move.transfer.ctype, run, items, False), block),
        ceil_div(nest.positions, block * run * items),
        Pointer(ARRAY),
        Pointer(DENSE),
        nest.locator("i32", "strict", operand=SCRATCH),
        Struct("Pack<u64, 2>", ([0, 0],)),
    )
    return LaunchPlan([clear, invert, gather], rows.size * INT32.itemsize)
