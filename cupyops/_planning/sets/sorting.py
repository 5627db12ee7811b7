"""Plans the sorts of `unique`, and the encoding of their runs. Operands: the array, its items."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from cupyops._core.device import DeviceSpec
from cupyops._core.dtypes import C_TYPES, bits_type
from cupyops._core.layout import Layout, coalesce
from cupyops._core.symbolic import largest
from cupyops._planning.common.plan import (
    Argument,
    Kernel,
    Launch,
    LaunchPlan,
    Pointer,
    Scratch,
    Struct,
    bits_above,
    block_size,
    ceil_div,
    items_in_flight,
    launch,
    offset_calculator,
    resident_blocks,
    round_up,
    shared_budget,
)
from cupyops._planning.primitives.sort import KeyType, RadixSort, max_digit_bits
from cupyops._planning.sets.tables import elements, unsigned_bytes
from cupyops._planning.sets.tuning import SortingTuning

ARRAY, ITEMS, PER_BLOCK, *RESULTS = range(7)
FAILED = 2  # a sort's third operand
_RADIX_FILE = "sets/radix_keys.cu"
_MIN_MERGE_ITEMS = 3


class KeyRange(NamedTuple):
    """Every key is `lowest` plus a number up to `span`, shifted left by `zeros`."""

    lowest: int
    zeros: int
    span: int
    gap_bits: int  # the bit length of the least difference between a sample of those numbers


def _resident(spec: DeviceSpec, block: int) -> int:
    return spec.multiprocessors * resident_blocks(spec, block)


def suits_radix_sort(spec: DeviceSpec, array: Layout) -> bool:
    return array.dtype.kind != "c" and array.size >= spec.tuned(SortingTuning).min_radix_size


def plan_key_range(spec: DeviceSpec, array: Layout) -> LaunchPlan:
    """Operands: a real array, and for each block the words of radix_keys.cu's `KeyBounds`."""
    block = block_size(spec)
    kernel = Kernel(_RADIX_FILE, "key_bounds", (items_in_flight(spec),), block)
    tiles = ceil_div(array.size, block * items_in_flight(spec))
    reader = elements(spec, ARRAY, array)
    return LaunchPlan(
        [launch(spec, kernel, tiles, Pointer(1), reader, most=_resident(spec, block))]
    )


@dataclass(frozen=True)
class Sort:
    """Of an array's elements, taken flat, or of its subarrays along axis 0 if `by_row`."""

    spec: DeviceSpec
    array: Layout
    is_numbered: bool
    by_row: bool = False

    @property
    def _tuning(self) -> SortingTuning:
        return self.spec.tuned(SortingTuning)

    @property
    def size(self) -> int:
        return self.array.shape[0] if self.by_row else self.array.size

    @property
    def item_bytes(self) -> int:
        itemsize = self.array.dtype.itemsize
        return (
            2 * max(itemsize, unsigned_bytes(self.spec, self.size))
            if self.is_numbered
            else itemsize
        )

    @property
    def _item(self) -> str:
        ctype, position = C_TYPES[self.array.dtype], bits_type(unsigned_bytes(self.spec, self.size))
        return f"Numbered<{ctype}, {position}>" if self.is_numbered else ctype

    def stored(self, items: Pointer) -> Struct:
        return Struct(f"Stored<{self._item}>", (items,))

    def _unsorted(self) -> Struct:
        array = self.array
        if self.by_row:  # the first element of each
            array = array._replace(shape=array.shape[:1], strides=array.strides[:1])
        reader = elements(self.spec, ARRAY, array)
        return Struct(f"Unsorted<{self._item}, {reader.ctype}>", (reader,))

    def _order(self, equal_nan: bool = True) -> Struct:
        if not self.by_row:
            return Struct("ByValue", (equal_nan,))
        (_, *shape), (step, *steps) = self.array.shape, self.array.steps
        loops = coalesce(shape, steps)
        columns = (self.array.size // self.size, offset_calculator("i64", loops))
        ctype = f"ByRow<{C_TYPES[self.array.dtype]}, {len(loops)}>"
        return Struct(ctype, (Pointer(ARRAY), step, *columns, equal_nan))

    def _destinations(self, scratch: Scratch, passes: int) -> list[Pointer]:
        """Where each pass writes, so that the last one writes the items."""
        spare = scratch.take(self.size * self.item_bytes) if passes > 1 else Pointer(ITEMS)
        return [spare if left % 2 else Pointer(ITEMS) for left in reversed(range(passes))]

    # ---- Merge sort ----

    def plan_merge_sort(self) -> LaunchPlan:
        spec, tuning, size = self.spec, self._tuning, self.size
        fitting = shared_budget(spec) // self.item_bytes
        warps = fitting // _MIN_MERGE_ITEMS // spec.warp_size
        block = block_size(spec, min(block_size(spec), warps * spec.warp_size))
        items = min(tuning.merge_items, tuning.merge_bytes // self.item_bytes, fitting // block)
        items = max((items - 1) | 1, _MIN_MERGE_ITEMS)
        tiles, shared = ceil_div(size, block * items), block * items * self.item_bytes

        scratch, launches, source = Scratch(), [], self._unsorted()
        for number, to in enumerate(self._destinations(scratch, 1 + int(bits_above(tiles)))):
            function, level = ("merge_tiles", [number - 1]) if number else ("sort_tiles", [])
            kernel = Kernel("sets/merge_sort.cu", function, (items, shared), block)
            arguments: list[Argument] = [to, source, size, self._order(), *level]
            launches.append(launch(spec, kernel, tiles, *arguments, shared=shared))
            source = self.stored(to)
        return LaunchPlan(launches, scratch.nbytes)

    # ---- Radix sort ----

    @property
    def _count(self) -> KeyType:
        nbytes = unsigned_bytes(self.spec, self.size)
        return KeyType(bits_type(nbytes), nbytes)

    def _digits(self, total: int) -> tuple[int, int]:
        """The passes that sort by so many bits, and the bits of each."""
        widest = max_digit_bits(self.spec, self._tuning.radix, self._count)
        passes = int(ceil_div(largest(total, 1), widest))
        narrowest = min(self._tuning.min_digit_bits, widest)
        return passes, int(largest(ceil_div(total, passes), narrowest))

    def skipped_bits(self, keys: KeyRange) -> int:
        """How many low bits to leave to `sort_ties`: 0 unless the rest tell most keys apart."""
        total, tuning = keys.span.bit_length(), self._tuning
        passes, bits = self._digits(self.size.bit_length() + tuning.spare_bits)
        if self._digits(total)[0] - passes < tuning.min_saved_passes:
            return 0
        skipped = total - passes * bits
        return skipped if skipped < keys.gap_bits else 0

    def plan_radix_sort(self, keys: KeyRange, skipped: int = 0) -> LaunchPlan:
        """If bits are `skipped`, a failure sets the operand FAILED, a word that starts as 0."""
        spec, tuning, count = self.spec, self._tuning, self._count
        passes, bits = self._digits(keys.span.bit_length() - skipped)
        lowest_bit = keys.zeros + skipped

        scratch, launches, source = Scratch(), [], self._unsorted()
        items = min(tuning.radix_items, tuning.radix_bytes // self.item_bytes)
        fitted = replace(tuning.radix, max_items=items)
        radix = RadixSort(
            spec, fitted, scratch, self.size, self.item_bytes, count, bits, checks_order=False
        )
        for number, to in enumerate(self._destinations(scratch, passes + bool(skipped))):
            keyed = Struct(f"RadixKeys<{source.ctype}>", (source, keys.lowest))
            if number == passes:
                launches.append(self._sort_ties(to, keyed, lowest_bit))
                break
            shift = lowest_bit + number * bits
            launches += [
                radix.count(_RADIX_FILE, "sort_count", shift, keyed),
                radix.sum(shift),
                radix.place(_RADIX_FILE, shift, to, keyed, copies=False),
            ]
            source = self.stored(to)
        return LaunchPlan(launches, scratch.nbytes)

    def _sort_ties(self, to: Pointer, keyed: Struct, shift: int) -> Launch:
        tuning, block = self._tuning, block_size(self.spec)
        kernel = Kernel(
            _RADIX_FILE, "sort_ties", (items_in_flight(self.spec), tuning.max_ties), block
        )
        tiles = ceil_div(self.size, block * items_in_flight(self.spec))
        return launch(self.spec, kernel, tiles, to, Pointer(FAILED), keyed, self.size, shift)

    # ---- Runs of equal items ----

    def _plan_runs(
        self, function: str, parameters: tuple[str, ...], equal_nan: bool, *arguments: Argument
    ) -> LaunchPlan:
        spec, items, order = self.spec, self._tuning.run_items, self._order(equal_nan)
        block = block_size(spec)
        kernel = Kernel("sets/runs.cu", function, (items, *parameters), block)
        chunk = round_up(ceil_div(self.size, _resident(spec, block)), block * items)
        runs = Struct(
            f"Runs<{self._item}, {order.ctype}>", (Pointer(ITEMS), self.size, chunk, order)
        )
        return LaunchPlan([launch(spec, kernel, ceil_div(self.size, chunk), *arguments, runs)])

    def plan_count_runs(self, equal_nan: bool) -> LaunchPlan:
        """Each task writes how many runs start in its chunk, as an int64, to PER_BLOCK."""
        return self._plan_runs("count_runs", (), equal_nan, Pointer(PER_BLOCK))

    def plan_write_runs(self, equal_nan: bool) -> LaunchPlan:
        """From those counts. RESULTS: the values, index, inverse and counts, any of them None."""
        pointers = [Pointer(operand) for operand in (*RESULTS, PER_BLOCK)]
        return self._plan_runs("write_runs", (C_TYPES[self.array.dtype],), equal_nan, *pointers)
