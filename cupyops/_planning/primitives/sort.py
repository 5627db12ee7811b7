"""Plans the radix sort of radix_sort.cu, and its use to sort a scatter's updates by target row."""

from copy import copy
from dataclasses import dataclass
from typing import NamedTuple

from cupyops._core.device import DeviceSpec
from cupyops._core.options import Bounds
from cupyops._planning.common.plan import (
    Argument,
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
    offset_type,
    power_of_two_below,
    round_up,
    shared_budget,
)
from cupyops._planning.common.small import is_small
from cupyops._planning.common.target_rows import TargetRows
from cupyops._planning.primitives.bucket_sort import BucketSort

_FILE = "primitives/radix_sort.cu"


@dataclass(frozen=True)
class SortTuning:
    """Chosen on an H100 80GB HBM3."""

    threads: int = 256
    max_items: int = 16  # a thread's fragment of a tile
    min_items: int = 4  # when larger tiles would leave multiprocessors idle
    count_items: int = 16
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


def _digit_bytes(spec: DeviceSpec, tuning: SortTuning, count: KeyType) -> int:
    """The shared memory that a block needs for each value of a digit."""
    return count.nbytes + 2 * block_size(spec, tuning.threads) // spec.warp_size


def max_digit_bits(spec: DeviceSpec, tuning: SortTuning, count: KeyType) -> int:
    widest = power_of_two_below(shared_budget(spec) // 2 // _digit_bytes(spec, tuning, count))
    return min(tuning.digit_bits, widest.bit_length() - 1)


class RadixSort:
    """The launches of a sort's passes, for `size` items of `item_bytes` and digits of `bits`."""

    def __init__(
        self,
        spec: DeviceSpec,
        tuning: SortTuning,
        scratch: Scratch,
        size: int,
        item_bytes: int,
        count: KeyType,
        bits: int,
        checks_order: bool,
    ) -> None:
        self._spec, self._tuning = spec, tuning
        self._block = block = block_size(spec, tuning.threads)
        self._radix = radix = 1 << bits
        digits_bytes = radix * _digit_bytes(spec, tuning, count)

        per_thread = size // (block * spec.multiprocessors)
        wanted = min(tuning.max_items, max(tuning.min_items, per_thread))
        fits = (shared_budget(spec) - digits_bytes) // (item_bytes * block)
        self._items = items = power_of_two_below(min(wanted, fits))
        max_chunks = spec.multiprocessors * tuning.chunks_per_multiprocessor
        chunk_size = round_up(ceil_div(size, max_chunks), block * items)
        self._chunks = chunks = ceil_div(size, chunk_size)

        self._histogram = count.nbytes * (radix + 1)
        self._storage = round_up(item_bytes * block * items + digits_bytes, item_bytes)
        counts, totals = scratch.take(self._histogram * chunks), scratch.take(self._histogram)
        self._ctype = f"RadixPass<{count.name}, {bits}, {str(checks_order).lower()}>"
        self._fields = (counts, totals, size, chunk_size, chunks)

    def _launch(self, kernel: Kernel, tasks: int, shift: int, *arguments: Argument) -> Launch:
        state = Struct(self._ctype, (*self._fields, shift))
        shared = {"sort_sum": 0, "sort_place": self._storage}.get(kernel.function, self._histogram)
        return launch(self._spec, kernel, tasks, state, *arguments, shared=shared)

    def count(self, file: str, function: str, shift: int, *arguments: Argument) -> Launch:
        """The upsweep of the digit that starts at bit `shift`. `file` includes radix_sort.cu."""
        parameters = (min(self._items, self._tuning.count_items), self._histogram)
        kernel = Kernel(file, function, parameters, self._block)
        return self._launch(kernel, self._chunks, shift, *arguments)

    def sum(self, shift: int, with_descents: bool = False) -> Launch:
        rows = self._radix + with_descents
        kernel = Kernel(_FILE, "sort_sum", (items_in_flight(self._spec),), self._block)
        return self._launch(kernel, ceil_div(rows * self._spec.warp_size, self._block), shift, rows)

    def place(self, file: str, shift: int, to: Pointer, items: Struct, copies: bool) -> Launch:
        """The downsweep. If the keys came sorted, it does nothing unless it `copies`."""
        parameters = (self._items, self._storage)
        kernel = Kernel(file, "sort_place", parameters, self._block)
        return self._launch(kernel, self._chunks, shift, to, items, copies)


def bucket_sort(spec: DeviceSpec, target_rows: TargetRows) -> BucketSort | None:
    """The faster sort, where it serves."""
    size = target_rows.updates.positions
    is_narrow = KeyType.of(spec, size, target_rows.size).name == "u32"
    return BucketSort.of(spec, size, target_rows.size) if is_narrow else None


def sort_passes(spec: DeviceSpec, target_rows: TargetRows) -> int:
    key = KeyType.of(spec, target_rows.updates.positions, target_rows.size)
    # The key `target_rows.size` is for dropped updates.
    return ceil_div(
        target_rows.size.bit_length(), max_digit_bits(spec, spec.tuned(SortTuning), key)
    )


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
    size, passes = target_rows.updates.positions, sort_passes(spec, target_rows)
    itype = offset_type(spec, target_rows.updates.magnitude(), target_rows.size)
    updates = target_rows.updates._replace(general=False)  # has no row loop to pad for
    keys = (updates.locator(itype, mode), target_rows.origin, target_rows.size)

    if buckets := bucket_sort(spec, target_rows):
        return buckets.launches(scratch, keys, result)
    if is_small(spec, size, ceil_div(target_rows.row.extent, tuning.elements_per_key)):
        bits = max_digit_bits(spec, tuning, key)
    else:
        bits = ceil_div(target_rows.size.bit_length(), passes)
    spare = scratch.take(2 * key.nbytes * size)
    radix = RadixSort(spec, tuning, scratch, size, 2 * key.nbytes, key, bits, checks_order=True)

    launches = []
    source, to = (spare, result) if passes % 2 else (result, spare)
    for shift in range(0, passes * bits, bits):
        items, is_first = Struct(f"KeyedUpdates<{key.name}>", (source,)), shift == 0
        launches += [
            radix.count(_FILE, "sort_start", shift, source, *keys)
            if is_first
            else radix.count(_FILE, "sort_count", shift, items),
            radix.sum(shift, with_descents=is_first),
            # Keys that came sorted have to reach `result` too.
            radix.place(_FILE, shift, to, items, copies=is_first and to is result),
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
