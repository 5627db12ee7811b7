"""Plans the radix sort of sort.cu, which sorts a scatter's updates by target row."""

from copy import copy
from dataclasses import dataclass
from typing import NamedTuple

from cupyops._core.device import DeviceSpec
from cupyops._core.options import Bounds
from cupyops._planning.common.plan import (
    Kernel,
    Launch,
    LaunchPlan,
    Pointer,
    Scratch,
    Struct,
    block_size,
    ceil_div,
    launch,
    offset_type,
    power_of_two_below,
    round_up,
    shared_budget,
)
from cupyops._planning.common.small import is_small
from cupyops._planning.common.target_rows import TargetRows


@dataclass(frozen=True)
class SortTuning:
    """Chosen on an H100 80GB HBM3."""

    threads: int = 256
    max_items: int = 16  # a thread's fragment of a tile
    min_items: int = 4  # when larger tiles would leave multiprocessors idle
    count_items: int = 8
    sum_items: int = 8
    digit_bits: int = 9
    elements_per_key: int = 128  # of a row, that take as long to reduce as a key takes to sort
    chunks_per_multiprocessor: int = 4


class KeyType(NamedTuple):
    """The `K` of keyed.cuh."""

    name: str
    nbytes: int

    @classmethod
    def of(cls, spec: DeviceSpec, updates: int, target_rows: int) -> "KeyType":
        narrow = offset_type(spec, 2 * updates, target_rows) == "i32"  # an order has 30 bits
        return cls("u32", 4) if narrow else cls("u64", 8)


def _digit_bytes(spec: DeviceSpec, key: KeyType) -> int:
    """The shared memory that a block needs for each value of a digit."""
    return key.nbytes + 2 * block_size(spec, spec.tuned(SortTuning).threads) // spec.warp_size


def _max_digit_bits(spec: DeviceSpec, key: KeyType) -> int:
    widest = power_of_two_below(shared_budget(spec) // 2 // _digit_bytes(spec, key))
    return min(spec.tuned(SortTuning).digit_bits, widest.bit_length() - 1)


def sort_passes(spec: DeviceSpec, target_rows: TargetRows) -> int:
    key = KeyType.of(spec, target_rows.updates.positions, target_rows.size)
    # The key `target_rows.size` is for dropped updates.
    return ceil_div(target_rows.size.bit_length(), _max_digit_bits(spec, key))


def sort(
    spec: DeviceSpec,
    scratch: Scratch,
    target_rows: TargetRows,
    mode: Bounds,
    key: KeyType,
    result: Pointer,
) -> list[Launch]:
    """Write a `Keyed` for every update to `result`, by target row and then by position."""
    tuning = spec.tuned(SortTuning)
    size = target_rows.updates.positions
    block = block_size(spec, tuning.threads)
    warps = block // spec.warp_size

    per_digit, passes = _digit_bytes(spec, key), sort_passes(spec, target_rows)
    if is_small(spec, size, ceil_div(target_rows.row.extent, tuning.elements_per_key)):
        bits = _max_digit_bits(spec, key)
    else:
        bits = ceil_div(target_rows.size.bit_length(), passes)
    radix = 1 << bits

    wanted = min(tuning.max_items, max(tuning.min_items, size // (block * spec.multiprocessors)))
    fits = (shared_budget(spec) - radix * per_digit) // (2 * key.nbytes * block)
    items = power_of_two_below(min(wanted, fits))
    max_chunks = spec.multiprocessors * tuning.chunks_per_multiprocessor
    chunk_size = round_up(ceil_div(size, max_chunks), block * items)
    chunks = ceil_div(size, chunk_size)

    spare = scratch.take(2 * key.nbytes * size)
    counts = scratch.take(key.nbytes * (radix + 1) * chunks)
    totals = scratch.take(key.nbytes * (radix + 1))
    histogram = key.nbytes * (radix + 1)
    storage = round_up(2 * key.nbytes * block * items + radix * per_digit, 2 * key.nbytes)

    def kernel(name: str, *parameters: int) -> Kernel:
        return Kernel("common/sort.cu", name, parameters, block)

    launches = []
    counted = min(items, tuning.count_items)
    source, to = (spare, result) if passes % 2 else (result, spare)
    for number in range(passes):
        state = Struct(
            f"RadixPass<{key.name}, {bits}>",
            (counts, totals, size, chunk_size, chunks, number * bits),
        )
        rows = radix if number else radix + 1
        if number:
            count = launch(
                spec,
                kernel("sort_count", counted, histogram),
                chunks,
                state,
                source,
                shared=histogram,
            )
        else:
            itype = offset_type(spec, target_rows.updates.magnitude(), target_rows.size)
            updates = target_rows.updates._replace(general=False)  # has no row loop to pad for
            keys = (updates.locator(itype, mode), target_rows.origin, target_rows.size)
            count = launch(
                spec,
                kernel("sort_start", counted, histogram),
                chunks,
                state,
                source,
                *keys,
                shared=histogram,
            )
        copy_if_sorted = (
            number == 0 and passes % 2
        )  # keys that came sorted have to reach `result` too
        launches += [
            count,
            launch(spec, kernel("sort_sum", tuning.sum_items), ceil_div(rows, warps), state, rows),
            launch(
                spec,
                kernel("sort_place", items, storage),
                chunks,
                state,
                to,
                source,
                copy_if_sorted,
                shared=storage,
            ),
        ]
        source, to = to, source
    return launches


class Sorted(NamedTuple):
    """Updates in order of their target rows."""

    keyed: Pointer
    key: KeyType
    updates: int
    mode: Bounds = "wrap"  # says which of a scatter plan's flagged updates are skipped

    def runs(self, itype: str) -> Struct:
        skips = (self.mode in ("drop", "strict"), self.mode == "strict")
        return Struct(f"SortedRuns<{self.key.name}, {itype}>", (self.keyed, self.updates, *skips))


def sorted_in_scratch(
    spec: DeviceSpec, target_rows: TargetRows, mode: Bounds
) -> tuple[Sorted, LaunchPlan, Scratch]:
    """Also the sort's plan, and the scratch that is still in use when it has run."""
    updates = target_rows.updates.positions
    key = KeyType.of(spec, updates, target_rows.size)
    kept = Scratch()
    keyed = kept.take(2 * key.nbytes * updates)
    scratch = copy(kept)
    launches = sort(spec, scratch, target_rows, mode, key, keyed)
    return Sorted(keyed, key, updates), LaunchPlan(launches, scratch.nbytes), kept
