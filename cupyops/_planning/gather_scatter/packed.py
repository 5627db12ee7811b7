"""Plans the sort of edges that are packed into one word each (packed.cu)."""

from copy import copy

from cupyops._core.device import DeviceSpec
from cupyops._core.dtypes import C_TYPES
from cupyops._core.symbolic import largest
from cupyops._planning.common.plan import (
    Kernel,
    LaunchPlan,
    Scratch,
    Struct,
    block_size,
    ceil_div,
    items_in_flight,
    launch,
)
from cupyops._planning.gather_scatter.edges import Edges, EdgeTuning
from cupyops._planning.primitives.fill import counters, fill_identity
from cupyops._planning.primitives.lines_sort import sort_items
from cupyops._planning.primitives.lines_sort.problem import Room, Sorting

PACKED_FILE = "gather_scatter/packed.cu"
_WORD_BYTES = 8


def repays_packing(spec: DeviceSpec, edges: Edges) -> bool:
    """Whether an edge fits a word, and its source and weight would otherwise miss the L2."""
    weight_bytes = edges.weights.dtype.itemsize if edges.weights else 0
    if weight_bytes >= _WORD_BYTES:
        return False
    row_bits = 8 * (_WORD_BYTES - weight_bytes) // 2
    least = int(spec.tuned(EdgeTuning).packed_l2_sizes * spec.l2_bytes)
    misses = edges.size * (edges.sources.dtype.itemsize + weight_bytes) >= least
    return misses and largest(edges.target_rows, edges.source_rows) < 2**row_bits


def sorted_words(
    spec: DeviceSpec, edges: Edges, itype: str, values: Struct, step: int
) -> tuple[LaunchPlan, Scratch, Struct, Struct]:
    """The sort, the scratch that is in use after it, and the `Runs` and `Rows` of its result."""
    kept = Scratch()
    words = kept.take(_WORD_BYTES * edges.size)
    scratch = copy(kept)
    descends = scratch.take(4)
    weight = f"{C_TYPES[edges.weights.dtype]}, true" if edges.weights else "int, false"
    packed = Struct(f"PackedEdges<{itype}, {weight}>", (words, descends, 1, edges.size))

    sizes = (1, edges.size, _WORD_BYTES, edges.target_rows.bit_length())
    rooms = (None, Room(words, _WORD_BYTES))
    sorting = Sorting(packed, itype, *sizes, PACKED_FILE, is_in_place=True, rooms=rooms)
    block, items = block_size(spec), items_in_flight(spec)
    pack = Kernel(PACKED_FILE, "pack_edges", (items,), block)
    launches = [
        fill_identity(spec, counters(descends, "u32"), 1),
        launch(spec, pack, ceil_div(edges.size, block * items), edges.as_given(itype), packed),
        *sort_items(spec, scratch, sorting),
    ]
    runs = Struct(f"PackedRuns<{packed.ctype}>", (words, edges.size))
    fields = (values, edges.source_rows, step, words)
    rows = Struct(f"PackedRows<{packed.ctype}, {values.ctype}>", fields)
    return LaunchPlan(launches, scratch.nbytes), kept, runs, rows
