"""Plans join.cu. Operands: the result, and the table of its pieces."""

import struct
from dataclasses import dataclass

from cupyops._core.device import DeviceSpec
from cupyops._core.dtypes import bits_type
from cupyops._core.layout import PACK_BYTES, Layout
from cupyops._planning.common.plan import (
    Kernel,
    LaunchPlan,
    Pointer,
    Struct,
    Value,
    block_size,
    ceil_div,
    fast_divmod,
    items_in_flight,
    launch,
    offset_type,
)

RESULT, TABLE = range(2)
PIECE_FORMAT = "qQqq"  # of a `JoinedPiece`
PIECE_BYTES = struct.calcsize(PIECE_FORMAT)
# The pieces in a table that travels by value. Every device allows a kernel 4 KB of arguments.
TABLE_SIZES = (8, 120)
# `join` falls short of the memory's speed in words this narrow, so a few columns are interleaved.
NARROW_WORD_BYTES, MOST_INTERLEAVED = 2, 4

_FILE = "copies/join.cu"


@dataclass(frozen=True)
class JoinTuning:
    """Chosen on an H100 80GB HBM3."""

    threads: int = 256
    bytes_in_flight: int = 32  # for a thread
    blocks: int = 64  # for each multiprocessor, at most, if each must first copy a long table


def plan_join(
    spec: DeviceSpec, table: Layout, count: int, rows: int, row_bytes: int, word_bytes: int
) -> LaunchPlan:
    """Of `count` pieces, in words that divide all their addresses, widths and strides."""
    tuning, itype = spec.tuned(JoinTuning), offset_type(spec, rows * row_bytes)
    items = min(tuning.bytes_in_flight // word_bytes, items_in_flight(spec))
    block, row_words = block_size(spec, tuning.threads), row_bytes // word_bytes
    shared = table.dtype.itemsize if table.by_value else 0
    is_long = shared > TABLE_SIZES[0] * PIECE_BYTES
    join = launch(
        spec,
        Kernel(_FILE, "join", (bits_type(word_bytes), items), block),
        ceil_div(rows * row_words, block * items),
        Pointer(RESULT),
        Value(TABLE, f"PiecesByValue<{shared // PIECE_BYTES}>")
        if table.by_value
        else Struct("Memory<JoinedPiece>", (Pointer(TABLE),)),
        count,
        fast_divmod(itype, row_words),
        rows * row_words,
        shared=shared,
        most=spec.multiprocessors * tuning.blocks if is_long else None,
    )
    return LaunchPlan([join])


def plan_interleave(spec: DeviceSpec, count: int, rows: int, word_bytes: int) -> LaunchPlan:
    """Of pieces that are aligned, contiguous columns of one word. The table is a short one."""
    kernel = Kernel(_FILE, "interleave", (bits_type(word_bytes), count), block_size(spec))
    tasks = ceil_div(rows * word_bytes, kernel.block * PACK_BYTES)
    table = Value(TABLE, f"PiecesByValue<{TABLE_SIZES[0]}>")
    return LaunchPlan([launch(spec, kernel, tasks, Pointer(RESULT), table, rows)])
