"""Plans prefix sums (prefix_sum.cu)."""

from cupyops._core.device import DeviceSpec
from cupyops._core.dtypes import C_TYPES, DType
from cupyops._core.layout import Layout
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
    resident_blocks,
    round_up,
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
