"""Plans the radix sort of lines_sort_radix.cu."""

from cupyops._core.device import DeviceSpec
from cupyops._core.dtypes import bits_type
from cupyops._core.symbolic import largest, smallest
from cupyops._planning.common.plan import (
    SCRATCH,
    Kernel,
    Launch,
    Pointer,
    Scratch,
    Struct,
    block_size,
    ceil_div,
    fast_divmod,
    launch,
    offset_size,
    offset_type,
    resident_blocks,
    round_up,
    shared_budget,
)
from cupyops._planning.primitives.fill import counters, fill_identity
from cupyops._planning.primitives.lines_sort.problem import WORD_BYTES, Sorting
from cupyops._planning.primitives.lines_sort.tuning import LineSortTuning

_MAX_CHUNK = 2**30  # items that a block counts in 32 bits


def digit_bits(spec: DeviceSpec) -> int:
    tuning = spec.tuned(LineSortTuning)
    return min(tuning.digit_bits, block_size(spec, tuning.radix_threads).bit_length() - 1)


class RadixSort:
    def __init__(self, spec: DeviceSpec, sorting: Sorting) -> None:
        self._spec, self._sorting = spec, sorting
        self._tuning = tuning = spec.tuned(LineSortTuning)
        self._file = sorting.file or "primitives/lines_sort_radix.cu"
        self._block, self._bits = block_size(spec, tuning.radix_threads), digit_bits(spec)
        self._count_bytes = offset_size(offset_type(spec, 2 * sorting.length))  # two bits are flags
        # Where shared memory keeps tiles small, shorter digits keep the statuses to a byte an item.
        while self._count_bytes << self._bits > self._block * self._fitting_items():
            self._bits -= 1
        digits = int(ceil_div(sorting.key_bits, self._bits))
        self.passes = round_up(digits, 2) if sorting.is_in_place else digits

    def _digits_bytes(self) -> int:
        """The shared memory beside a tile's items."""
        warps = self._block // self._spec.warp_size
        return (warps * WORD_BYTES + offset_size(self._sorting.itype)) << self._bits

    def _fitting_items(self) -> int:
        room = shared_budget(self._spec) - self._digits_bytes()
        return room // (self._block * self._sorting.item_bytes)

    def launches(self, scratch: Scratch) -> list[Launch]:
        spec, sorting, tuning, block = self._spec, self._sorting, self._tuning, self._block
        radix, passes = 1 << self._bits, self.passes
        count_bytes, fitting = self._count_bytes, self._fitting_items()
        items = min(tuning.radix_items, tuning.radix_bytes // sorting.item_bytes, fitting)
        if sorting.size < spec.multiprocessors * block * items:
            items = min(items, tuning.few_radix_items)
        line_tiles = ceil_div(sorting.length, block * items)
        tiles = sorting.count * line_tiles

        totals_at = 8 * (1 + passes)
        status_at = totals_at + sorting.count * passes * radix * count_bytes
        nbytes = status_at + tiles * radix * count_bytes
        start = scratch.take(nbytes).offset or 0
        pointers = [Pointer(SCRATCH, start + at) for at in (0, 8, totals_at, status_at)]
        ctype = f"RadixState<{bits_type(count_bytes)}, {self._bits}>"
        state = Struct(ctype, (*pointers, passes, int(sorting.is_in_place)))

        shared = block * items * sorting.item_bytes + self._digits_bytes()
        blocks = min(tuning.radix_blocks, resident_blocks(spec, block, shared))
        parameters = (items, tuning.look_back, shared)
        kernel = Kernel(self._file, "place_by_digit", parameters, block, blocks)
        tiling = fast_divmod(sorting.itype, line_tiles)
        arguments = (sorting.argument, state, tiling, *sorting.buffers(scratch, passes))
        most = blocks * spec.multiprocessors
        return [
            fill_identity(spec, counters(pointers[0], "u64"), nbytes // 8),
            self._count(state),
            *[
                launch(spec, kernel, tiles, *arguments, number, shared=shared, most=most)
                for number in range(passes)
            ],
        ]

    def _count(self, state: Struct) -> Launch:
        spec, sorting, tuning, block = self._spec, self._sorting, self._tuning, self._block
        items = max(tuning.count_items * WORD_BYTES // max(sorting.item_bytes, WORD_BYTES), 1)
        wanted = largest(spec.multiprocessors * tuning.count_blocks // sorting.count, 1)
        size = round_up(smallest(ceil_div(sorting.length, wanted), _MAX_CHUNK), block * items)
        chunks, shared = ceil_div(sorting.length, size), self.passes * WORD_BYTES << self._bits
        kernel = Kernel(self._file, "count_digits", (self.passes, items, shared), block)
        arguments = (sorting.argument, state, fast_divmod(sorting.itype, chunks), size)
        return launch(spec, kernel, sorting.count * chunks, *arguments, shared=shared)
