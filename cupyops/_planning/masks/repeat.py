"""Plans the kernels of repeat.cu. Operands: the array, the result, the counts, the tiles' rows.

Methods:

  merge-path      A count for each slice. A block marks in a bitmap where each count begins, and
                  finds a row's source by its rank in that bitmap.
  broadcast copy  One count for all slices, which needs no kernel of this file.
"""

from dataclasses import dataclass

from cupyops._core.checks import Check
from cupyops._core.device import DeviceSpec
from cupyops._core.dtypes import INT64
from cupyops._core.layout import PACK_BYTES, Layout, require_addressable, trips
from cupyops._core.subscript import Subscript
from cupyops._core.symbolic import largest, smallest
from cupyops._planning.common.checks import check_argument
from cupyops._planning.common.loop_nest import ARRAY, DENSE
from cupyops._planning.common.plan import (
    Kernel,
    LaunchPlan,
    Pointer,
    Scratch,
    Struct,
    block_size,
    ceil_div,
    launch,
    offset_calculator,
    offset_type,
    shared_budget,
    source,
)
from cupyops._planning.common.transfer import Transfer
from cupyops._planning.indexing.move import packs_in_flight
from cupyops._planning.masks.sides import RANKS, Sides
from cupyops._planning.primitives.prefix_sum import clamped, scan

COUNTS = 2
_FILE = "masks/repeat.cu"
_WORD_BYTES, _POSITION_BYTES = 8, 2  # of `Owners`
_WORD_ROWS = 8 * _WORD_BYTES // 2  # half of a word is a bit for each row


@dataclass(frozen=True)
class RepeatTuning:
    """Chosen on an H100 80GB HBM3."""

    counts: int = 8  # for a thread
    words: int = 2  # of the bitmap, for a thread
    packs_per_block: int = 16384  # the most that one block moves for a run of rows ...
    consecutive: int = 1024  # ... which has at least this many that are consecutive in the result


def tile_count(spec: DeviceSpec, length: int) -> int:
    return ceil_div(length, block_size(spec) * spec.tuned(RepeatTuning).counts)


def sum_limit(spec: DeviceSpec, length: int) -> int:
    """The most that each tile may sum to, if the sum of all is not to overflow."""
    return 2**62 // tile_count(spec, length)


def _counts(spec: DeviceSpec, counts: Layout, length: int, limit: int, if_negative: int) -> Struct:
    reader = source(COUNTS, counts)
    return Struct(
        f"Counts<{spec.tuned(RepeatTuning).counts}, {reader.ctype}>",
        (reader, *counts.steps_over((length,)), length, limit, if_negative),
    )


def plan_starts(
    spec: DeviceSpec, counts: Layout, length: int, size: int | None, check: Check | None
) -> LaunchPlan:
    """The first row of each tile of `counts`, broadcast to `length`; one more entry is the total.

    With a `size`, rows beyond it are not exact, and a negative count is 0 and fails `check`.
    Without, the total reaches `sum_limit` if it is not exact or a count is negative.
    """
    tiles, scratch = tile_count(spec, length), Scratch()
    limit = sum_limit(spec, length) if size is None else size
    require_addressable(tiles * (size or 0), "rows and tiles")
    sums = scratch.take(INT64.itemsize * tiles)
    reader = _counts(spec, counts, length, limit, limit if size is None else 0)
    kernel = Kernel(_FILE, "sum_counts", (), block_size(spec))
    launches = [
        launch(spec, kernel, tiles, sums, reader, check_argument(check)),
        *scan(spec, scratch, clamped(sums, INT64, 1, limit), tiles, Pointer(RANKS)),
    ]
    return LaunchPlan(launches, scratch.nbytes)


def _owners_bytes(spec: DeviceSpec, entry_bytes: int) -> int:
    tuning = spec.tuned(RepeatTuning)
    return (
        block_size(spec) * (tuning.words * _WORD_BYTES + tuning.counts * entry_bytes) + PACK_BYTES
    )


def plan_repeat(
    spec: DeviceSpec, subscript: Subscript, array: Layout, out: Layout, counts: Layout
) -> LaunchPlan:
    """`out = array[rows]`, where the subscript's one index array would list each slice's copies."""
    tuning, block = spec.tuned(RepeatTuning), block_size(spec)
    sides = Sides.of(spec, subscript, array, out, cyclic=False)
    transfer = Transfer.of(sides.as_nest(), array, out)
    sides = sides.in_packs(transfer)
    length, size = map(trips, sides.along)

    wanted = largest(
        tuning.packs_per_block // sides.width, ceil_div(tuning.consecutive, trips(sides.inner))
    )
    shift = smallest(wanted, block * tuning.words * _WORD_ROWS).bit_length() - 1
    splits = ceil_div(sides.width * smallest(1 << shift, size), tuning.packs_per_block)
    tiles = tile_count(spec, length)
    tasks = (tiles + 1 + size // (1 << shift)) * splits
    itype = offset_type(spec, sides.magnitude(), length, sides.width * size, tasks)

    shared = _owners_bytes(spec, transfer.nbytes)
    if sides.width == 1 and transfer.nbytes < PACK_BYTES and shared <= shared_budget(spec):
        parameters: tuple[str | int, ...] = (transfer.ctype, tuning.words, shared)
        function, rows = "repeat_elements", offset_calculator(itype, sides.along[ARRAY])
    else:
        shared = _owners_bytes(spec, _POSITION_BYTES)
        parameters = (transfer.ctype, tuning.words, shared, packs_in_flight(spec, transfer.nbytes))
        function, rows = "repeat_rows", sides.masked(itype, True, splits)
    runs = Struct("RowRuns", (Pointer(RANKS), tiles, size, shift))
    arguments = (Pointer(DENSE), Pointer(ARRAY), _counts(spec, counts, length, size, 0), runs, rows)
    kernel = Kernel(_FILE, function, parameters, block)
    return LaunchPlan([launch(spec, kernel, tasks, *arguments, shared=shared)])
