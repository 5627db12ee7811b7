"""Plans the sorts of `unique`, and the encoding of their runs. Operands: the array, its items."""

from dataclasses import dataclass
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
    block_size,
    ceil_div,
    items_in_flight,
    launch,
    offset_calculator,
    offset_type,
    resident_blocks,
    round_up,
)
from cupyops._planning.primitives.lines_sort import sort_items
from cupyops._planning.primitives.lines_sort.problem import Room, Sorting
from cupyops._planning.primitives.lines_sort.radix import digit_bits
from cupyops._planning.sets.tables import elements, unsigned_bytes
from cupyops._planning.sets.tuning import SortingTuning

ARRAY, ITEMS, PER_BLOCK, *RESULTS = range(7)
FAILED = 2  # a sort's third operand
_FILE = "sets/sorting.cu"


class KeyRange(NamedTuple):
    """Every key is `lowest` plus a number up to `span`, shifted left by `zeros`."""

    lowest: int
    zeros: int
    span: int
    gap_bits: int  # the bit length of the least difference between a sample of those numbers


def _resident(spec: DeviceSpec, block: int) -> int:
    return spec.multiprocessors * resident_blocks(spec, block)


def repays_key_range(spec: DeviceSpec, array: Layout) -> bool:
    return array.dtype.kind != "c" and array.size >= spec.tuned(SortingTuning).min_ranged


def plan_key_range(spec: DeviceSpec, array: Layout) -> LaunchPlan:
    """Operands: a real array, and for each block the words of sorting.cu's `KeyBounds`."""
    block = block_size(spec)
    kernel = Kernel(_FILE, "key_bounds", (items_in_flight(spec),), block)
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
        # A position fills its half, as a padded item is stored in pieces, which is slow.
        ctype, position = C_TYPES[self.array.dtype], bits_type(min(self.item_bytes // 2, 8))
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

    def skipped_bits(self, keys: KeyRange) -> int:
        """How many low bits to leave to `sort_ties`: 0 unless the rest tell most keys apart."""
        total, tuning, bits = keys.span.bit_length(), self._tuning, digit_bits(self.spec)
        passes = int(ceil_div(self.size.bit_length() + tuning.spare_bits, bits))
        if ceil_div(total, bits) - passes < tuning.min_saved_passes:
            return 0
        skipped = total - passes * bits
        return skipped if skipped < keys.gap_bits else 0

    def plan_sort(self, keys: KeyRange | None, skipped: int = 0) -> LaunchPlan:
        """If bits are `skipped`, a failure sets the operand FAILED, a word that starts as 0."""
        spec, size, dtype, scratch = self.spec, self.size, self.array.dtype, Scratch()
        if keys:
            lowest, shift = keys.lowest, keys.zeros + skipped
            bits = largest(keys.span.bit_length() - skipped, 1)
        else:
            lowest, shift, bits = (
                0,
                0,
                0 if self.by_row or dtype.kind == "c" else 8 * dtype.itemsize,
            )
        items = Room(Pointer(ITEMS), self.item_bytes)
        to = Room(scratch.take(size * self.item_bytes), self.item_bytes) if skipped else items
        unsorted, order, itype = self._unsorted(), self._order(), offset_type(spec, 2 * size)
        ctype = f"ItemSorting<{unsorted.ctype}, {order.ctype}, {itype}>"
        argument = Struct(ctype, (unsorted, to.data, order, lowest, shift, 1, size))
        rooms = (items if skipped else None, to)
        sorting = Sorting(argument, itype, 1, size, self.item_bytes, bits, _FILE, rooms=rooms)
        launches = sort_items(spec, scratch, sorting)
        return LaunchPlan(launches + [self._sort_ties(argument)] * bool(skipped), scratch.nbytes)

    def _sort_ties(self, sorting: Struct) -> Launch:
        items, block = items_in_flight(self.spec), block_size(self.spec)
        kernel = Kernel(_FILE, "sort_ties", (items, self._tuning.max_ties), block)
        tiles = ceil_div(self.size, block * items)
        return launch(self.spec, kernel, tiles, Pointer(ITEMS), Pointer(FAILED), sorting)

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
