"""Plans the sort of a scatter's updates by target row (sort_updates.cu, bucket_sort.cu)."""

from copy import copy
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
    items_in_flight,
    launch,
    offset_type,
    resident_blocks,
)
from cupyops._planning.common.target_rows import TargetRows
from cupyops._planning.primitives.bucket_sort import BucketSort
from cupyops._planning.primitives.fill import counters, fill_identity
from cupyops._planning.primitives.lines_sort import sort_items
from cupyops._planning.primitives.lines_sort.problem import Room, Sorting
from cupyops._planning.primitives.lines_sort.radix import digit_bits

_FILE = "primitives/sort_updates.cu"


class KeyType(NamedTuple):
    """The `K` of keyed.cuh."""

    name: str
    nbytes: int

    @classmethod
    def of(cls, spec: DeviceSpec, updates: int, target_rows: int) -> "KeyType":
        narrow = offset_type(spec, 2 * updates, target_rows) == "i32"  # an order has 30 bits
        return cls("u32", 4) if narrow else cls("u64", 8)


def bucket_sort(spec: DeviceSpec, target_rows: TargetRows) -> BucketSort | None:
    """The faster sort, where it serves."""
    size = target_rows.updates.positions
    is_narrow = KeyType.of(spec, size, target_rows.size).name == "u32"
    return BucketSort.of(spec, size, target_rows.size) if is_narrow else None


def sort_passes(spec: DeviceSpec, target_rows: TargetRows) -> int:
    # The key `target_rows.size` is for dropped updates.
    return ceil_div(target_rows.size.bit_length(), digit_bits(spec))


def sort(
    spec: DeviceSpec,
    scratch: Scratch,
    target_rows: TargetRows,
    mode: Bounds,
    key: KeyType,
    result: Pointer,
) -> list[Launch]:
    """Write a `Keyed` for every update to `result`, by target row and then by position."""
    size = target_rows.updates.positions
    itype = offset_type(spec, target_rows.updates.magnitude(), target_rows.size)
    updates = target_rows.updates._replace(general=False)  # has no row loop to pad for
    keys = (updates.locator(itype, mode), target_rows.origin, target_rows.size)

    if buckets := bucket_sort(spec, target_rows):
        return buckets.launches(scratch, keys, result)
    offsets, descends = offset_type(spec, 2 * size), scratch.take(4)
    is_wide = key.name == "u64"
    fields = (result if is_wide else scratch.take(key.nbytes * size), result, descends, 1, size)
    argument = Struct(f"UpdateSorting<{key.name}, {offsets}>", fields)
    sizes = (1, size, 2 * key.nbytes, target_rows.size.bit_length())
    rooms = (None, Room(result, 2 * key.nbytes))
    sorting = Sorting(argument, offsets, *sizes, _FILE, is_in_place=is_wide, rooms=rooms)
    block, items = block_size(spec), items_in_flight(spec)
    kernel = Kernel(_FILE, "key_updates", (items,), block)
    resident = spec.multiprocessors * resident_blocks(spec, block)
    return [
        fill_identity(spec, counters(descends, "u32"), 1),
        launch(spec, kernel, ceil_div(size, block * items), argument, *keys, most=resident),
        *sort_items(spec, scratch, sorting),
    ]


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
