"""Plans map.cu, which writes an expression to an array.

| Method | Used when |
|---|---|
| Tiles in shared memory | A leaf lies across the result's rows: see map_transposing.py |
| Packs | The result and every leaf are aligned along the innermost loop, or broadcast |
| Single elements | Otherwise. A warp still reads neighbours, and keeps more of them in flight |

The choice depends on no size but through alignment, so one kernel serves a changing size.
"""

from dataclasses import dataclass

from cupyops._core.device import DeviceSpec
from cupyops._core.dtypes import C_TYPES, word_dtype
from cupyops._core.layout import Layout, Loop, reach, trips
from cupyops._planning.common.plan import (
    Kernel,
    LaunchPlan,
    Pointer,
    block_size,
    ceil_div,
    items_in_flight,
    launch,
    offset_type,
    power_of_two_below,
    shape,
)
from cupyops._planning.primitives.expression import Access, Source, leaf, misalignments
from cupyops._planning.primitives.lines import in_memory_order, loops_over
from cupyops._planning.primitives.map_transposing import transposing_map

RESULT = 0  # the operand; the source's leaves follow
_TO_RESULT = Pointer(RESULT)


@dataclass(frozen=True)
class MapTuning:
    """Chosen on an H100 80GB HBM3."""

    threads: int = 256
    bytes_in_flight: int = 32  # that a thread loads, or if it loads nothing, stores
    least_elements: int = 4  # for a thread, or the launching of blocks sets the pace
    max_gathered: int = 32  # elements for a thread, as each takes registers and compiling


def plan_map(
    spec: DeviceSpec, result: Layout, source: Source, to: Pointer = _TO_RESULT
) -> LaunchPlan:
    """`result[...] = source`, which has the result's dtype and broadcasts to its shape."""
    if not result.size:
        return LaunchPlan()
    tuning, steps, out = spec.tuned(MapTuning), result.steps, len(source.leaves)
    axes = in_memory_order(range(len(steps)), steps)
    loops = loops_over(axes, result.shape, [*source.steps_over(result.shape), steps])
    *outer, row = loops
    if source.tree == "Input<0>" and not source.tables:
        word = word_dtype(result.dtype)  # so that one kernel copies all dtypes of a size
        result = result._replace(dtype=word)
        source = source._replace(dtype=word, leaves=[source.leaves[0]._replace(dtype=word)])
    if transposing := transposing_map(spec, to, result, source, loops):
        return LaunchPlan([transposing])

    pack = source.widest_pack
    accesses = source.accesses(loops, len(outer), pack)
    if (
        row.steps[out] != 1
        or Access.STRIDED in accesses
        or any(misalignments(result, out, outer, pack))
        or (outer and row.extent % pack)
    ):
        pack, accesses = 1, [Access.STRIDED] * out
    nbytes = pack * (source.loaded_bytes(loops, -1) or result.dtype.itemsize)
    wanted = max(tuning.bytes_in_flight // nbytes, tuning.least_elements // pack)
    if source.tables:
        wanted = min(wanted, tuning.max_gathered // (pack * len(source.tables)))
    items = power_of_two_below(min(wanted, items_in_flight(spec)))

    itype = offset_type(spec, result.size, *[reach(loops, i) for i in range(out + 1)])
    access = Access.ALIGNED if pack > 1 else Access.STRIDED
    in_packs = [*outer, Loop(row.extent // pack, ())]
    kernel = Kernel("primitives/map.cu", "map", (pack, items), block_size(spec, tuning.threads))
    arguments = (
        leaf(to, C_TYPES[result.dtype], access, itype, loops, out),
        source.argument(itype, loops, accesses),
        shape(itype, in_packs),
        packs := trips(in_packs),
        row.extent % pack,
    )
    return LaunchPlan([launch(spec, kernel, ceil_div(packs, kernel.block * items), *arguments)])
