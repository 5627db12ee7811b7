"""Plans the copy of columns to rows (lines_transpose.cu)."""

from dataclasses import dataclass

from cupyops._core.device import DeviceSpec
from cupyops._core.symbolic import largest, smallest
from cupyops._planning.common.plan import (
    Kernel,
    Launch,
    Pointer,
    bits_above,
    ceil_div,
    fast_divmod,
    launch,
    power_of_two_below,
    power_of_two_block,
    shared_budget,
)
from cupyops._planning.primitives.ranked_lines import Lines


@dataclass(frozen=True)
class TransposeTuning:
    """Chosen on an H100 80GB HBM3."""

    items: int = 16  # for a thread
    width_bits: int = 6  # a tile is at most 2**bits lines wide


def copy_to_rows(spec: DeviceSpec, lines: Lines, rows: Pointer) -> Launch:
    """Writes the lines one after the other."""
    tuning, block = spec.tuned(TransposeTuning), power_of_two_block(spec)
    itemsize = lines.dtype.itemsize
    items = min(tuning.items, power_of_two_below(shared_budget(spec) // (block * itemsize) - 1))
    # A tile of short lines is wider, so that it is still full.
    widest = largest(tuning.width_bits, (block * items).bit_length() - 1 - bits_above(lines.length))
    width_bits = smallest(bits_above(lines.count), widest, block.bit_length() - 1)
    across = ceil_div(lines.count, 1 << width_bits)
    tiles = across * ceil_div(lines.length, block * items // (1 << width_bits))
    shared = block * (items + 1) * itemsize
    kernel = Kernel("primitives/lines_transpose.cu", "transpose_lines", (items, shared), block)
    arguments = (lines.argument(), rows, fast_divmod(lines.itype, across), tiles, width_bits)
    return launch(spec, kernel, tiles, *arguments, shared=shared)
