"""Plans two small passes: prefix sums (prefix_sum.cu) and extremes (extremes.cu)."""

import numpy as np

from cupyops._core.device import DeviceSpec
from cupyops._core.dtypes import C_TYPES, FLOATS, INT64, DType
from cupyops._core.layout import Layout, coalesce, reach, trips
from cupyops._core.operations import accumulator
from cupyops._planning.common.plan import (
    Kernel,
    Launch,
    LaunchPlan,
    Pointer,
    Scratch,
    Struct,
    block_size,
    ceil_div,
    items_in_flight,
    launch,
    offset_calculator,
    offset_type,
    resident_blocks,
    round_up,
    source,
)


def clamped(data: Pointer, dtype: DType, step: int, limit: int) -> Struct:
    """A one-dimensional array of integers, read as values in [0, limit]."""
    return Struct(f"Clamped<{C_TYPES[dtype]}>", (data, step, limit))


def scan(
    spec: DeviceSpec, scratch: Scratch, lengths: Struct, count: int, offsets: Pointer
) -> list[Launch]:
    """Write the `count + 1` int64 offsets that start at 0 and are `lengths` apart."""
    block, items = block_size(spec), items_in_flight(spec)
    max_blocks = spec.multiprocessors * resident_blocks(spec, block)
    chunk = round_up(ceil_div(max(count, 1), max_blocks), block * items)
    chunks = ceil_div(count, chunk)
    sums = scratch.take(8 * chunks)
    first = Kernel("primitives/prefix_sum.cu", "sum_chunks", (), block)
    second = Kernel("primitives/prefix_sum.cu", "scan_chunks", (items,), block)
    return [
        *([launch(spec, first, chunks, sums, lengths, count, chunk)] if chunks > 1 else []),
        launch(spec, second, chunks, offsets, sums, lengths, count, chunk),
    ]


def plan_offsets(spec: DeviceSpec, lengths: Layout, limit: int) -> LaunchPlan:
    """Operands: int64 offsets from 0, and the lengths, each of which counts as `limit` at most."""
    scratch, given = Scratch(), clamped(Pointer(1), lengths.dtype, lengths.steps[0], limit)
    return LaunchPlan(scan(spec, scratch, given, lengths.size, Pointer(0)), scratch.nbytes)


def extremes_dtype(values: DType) -> DType:
    """The type in which the extremes of real values are found."""
    if values in FLOATS:
        return accumulator(values)
    return np.dtype(np.uint64) if values.kind == "u" else INT64


def plan_extremes(spec: DeviceSpec, values: Layout) -> LaunchPlan:
    """Operands: the values, and a (min, max) pair of `extremes_dtype` for each block."""
    items = items_in_flight(spec)
    distinct = [n if step else 1 for n, step in zip(values.shape, values.steps, strict=True)]
    loops = coalesce(distinct, values.steps)
    count = trips(loops)
    ctype = C_TYPES[extremes_dtype(values.dtype)]
    kernel = Kernel("primitives/extremes.cu", "extremes", (ctype, items), block_size(spec))
    max_blocks = spec.multiprocessors * resident_blocks(spec, kernel.block)
    blocks = min(max_blocks, ceil_div(count, kernel.block * items))
    offsets = offset_calculator(offset_type(spec, count, reach(loops, 0)), loops)
    return LaunchPlan([launch(spec, kernel, blocks, Pointer(1), source(0, values), offsets, count)])
