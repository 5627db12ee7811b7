"""Plans the kernels of distinct.cu, which are `unique` by hashing."""

from dataclasses import dataclass
from typing import NamedTuple

from cupyops._core.device import DeviceSpec
from cupyops._core.dtypes import C_TYPES
from cupyops._core.layout import PACK_BYTES, Layout
from cupyops._core.symbolic import largest, smallest
from cupyops._planning.common.plan import (
    Kernel,
    Launch,
    LaunchPlan,
    Pointer,
    Struct,
    block_size,
    ceil_div,
    launch,
    round_up,
)
from cupyops._planning.sets.occurrences import occurrences
from cupyops._planning.sets.sorting import Sort
from cupyops._planning.sets.tables import Table, elements, key_bytes, most_distinct
from cupyops._planning.sets.tuning import HashingTuning

_FILE = "sets/distinct.cu"
SLOT_BYTES = 4
_MAX_SLOTS = 2**30


class Census(NamedTuple):
    """The words of the struct in distinct.cu."""

    distinct: int
    lost: int
    visited: int
    zero: int
    nan: int


CENSUS_BYTES = round_up(8 * len(Census._fields), PACK_BYTES)


def _max_slots(spec: DeviceSpec, array: Layout) -> int:
    tuning = spec.tuned(HashingTuning)
    for_every_key = 2 * most_distinct(array.dtype, array.size) * 100 // tuning.load_percent
    nbytes = array.size * array.dtype.itemsize * tuning.array_percent // 100
    return smallest(nbytes // key_bytes(array.dtype), for_every_key, _MAX_SLOTS)


@dataclass(frozen=True)
class Attempt:
    """One try at collecting an array's distinct values, in a table of `slots`."""

    spec: DeviceSpec
    array: Layout
    slots: int

    @classmethod
    def first(cls, spec: DeviceSpec, array: Layout) -> "Attempt | None":
        """With a table that stays in the L2. None if the array is better sorted."""
        tuning = spec.tuned(HashingTuning)
        if array.dtype.kind == "c" or array.size < tuning.min_size:
            return None
        cached = spec.l2_bytes * tuning.l2_percent // 100 // key_bytes(array.dtype)
        return cls(spec, array, largest(smallest(cached, _max_slots(spec, array)), 1))

    def next(self, estimate: int) -> "Attempt | None":
        """After an overflow, from an estimate of the number of distinct values."""
        needed = estimate * 100 // self._tuning.load_percent
        most = _max_slots(self.spec, self.array)
        if needed > most or 2 * self.slots > most:
            return None
        slots = largest(2 * self.slots, needed + needed // 4)
        return Attempt(self.spec, self.array, smallest(slots, most))

    @property
    def _tuning(self) -> HashingTuning:
        return self.spec.tuned(HashingTuning)

    @property
    def table(self) -> Table:
        return Table.with_capacity(self.array.dtype, self.slots)

    @property
    def capacity(self) -> int:
        """Of the list of distinct values."""
        return ceil_div(self.slots * self._tuning.load_percent, 100)

    def plan_collect(self) -> LaunchPlan:
        """Operands: the array; zeros for the census and the table; the list's values; and its slots
        and the elements' slots, or None for both."""
        spec, tuning, table = self.spec, self._tuning, self.table
        block = block_size(spec)
        blocks = tuning.blocks_per_multiprocessor
        kernel = Kernel(_FILE, "collect_distinct", (tuning.items,), block, blocks)
        tile, most = block * tuning.items, spec.multiprocessors * blocks
        if self.array.dtype.itemsize > 1:  # or the table has room for every key
            most = smallest(most, ceil_div(self.slots * tuning.in_flight_percent, 100 * tile))
        probes = ceil_div(tuning.max_probes * key_bytes(table.dtype), PACK_BYTES)
        tiles = ceil_div(self.array.size, tile)

        def collect(capacity: int, spacing: int) -> Launch:
            listed = Struct(
                f"DistinctList<{C_TYPES[table.dtype]}>", (Pointer(2), Pointer(3), capacity)
            )
            slots = table.argument(Pointer(1, CENSUS_BYTES), SLOT_BYTES, probes)
            arguments = (Pointer(1), slots, listed, Pointer(4), elements(spec, 0, self.array))
            return launch(spec, kernel, ceil_div(tiles, spacing), *arguments, spacing, most=most)

        launches, (low, high) = [collect(self.capacity, 1)], tuning.sampled_bytes
        if low <= self.array.size * self.array.dtype.itemsize <= high and self._may_overflow:
            spacing = ceil_div(tiles, tuning.sampled_tiles)
            drawn = ceil_div(tiles, spacing) * tile
            repeats = drawn * drawn // (2 * self.capacity)  # among values that just fit the list
            if drawn < self.capacity:
                launches.insert(0, collect(drawn - repeats, spacing))
        return LaunchPlan(launches)

    @property
    def _may_overflow(self) -> bool:
        return self.capacity < most_distinct(self.array.dtype, self.array.size)


def plan_write_distinct(array: Layout, distinct: Sort) -> LaunchPlan:
    """Operands: the array, the census, the list's sorted items and its slots, each slot's rank,
    and then the values, index, inverse and counts."""
    spec = distinct.spec
    kernel = Kernel(_FILE, "write_distinct", (), block_size(spec))
    written = (Pointer(5), occurrences(6), Pointer(4))
    read = (distinct.stored(Pointer(2)), Pointer(3), Pointer(1), elements(spec, 0, array))
    return LaunchPlan(
        [launch(spec, kernel, ceil_div(distinct.size, kernel.block), *written, *read)]
    )
