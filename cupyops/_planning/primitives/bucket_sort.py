"""Plans the two-digit sort of bucket_sort.cu."""

from dataclasses import dataclass
from typing import NamedTuple

from cupyops._core.device import DeviceSpec
from cupyops._core.symbolic import scaled
from cupyops._planning.common.plan import (
    Argument,
    Kernel,
    Launch,
    Pointer,
    Scratch,
    Struct,
    ceil_div,
    launch,
    power_of_two_block,
    resident_blocks,
    shared_budget,
)

_FILE = "primitives/bucket_sort.cu"
_WORD_BYTES, _COUNT_BYTES, _SLICE_BYTES = 4, 2, 16
_MIN_BITS, _MAX_BITS = 8, 10  # of a kernel's digit
_LOAD = 0.9  # of a block's capacity, that uniform indices may put in a bucket


@dataclass(frozen=True)
class BucketTuning:
    """Chosen on an H100 80GB HBM3. Pairs are for `sort_tiles` and `sort_buckets`."""

    threads: int = 512
    blocks: tuple[int, int] = (2, 3)  # on a multiprocessor
    few_items: tuple[int, int] = (4, 4)  # for a thread ...
    items: tuple[int, int] = (16, 12)  # ... and instead, if there are more than `few` updates
    few: int = 2**19


class BucketSort(NamedTuple):
    spec: DeviceSpec
    size: int
    rows: int  # the greatest key
    block: int
    items: tuple[int, int]
    high_bits: int
    low_bits: int

    @classmethod
    def of(cls, spec: DeviceSpec, size: int, rows: int) -> "BucketSort | None":
        """None if the keys have more than two digits, or the updates are too many."""
        tuning = spec.tuned(BucketTuning)
        block = power_of_two_block(spec, tuning.threads)
        items = tuning.items if size > tuning.few else tuning.few_items
        if rows >= 1 << 2 * _MAX_BITS or size > block * block * items[0]:
            return None
        bits, room = int(rows.bit_length()), scaled(rows * block * items[1], _LOAD)
        low = bits // 2 if bits >= _MAX_BITS else 0
        while low and bits - low < _MAX_BITS and size * (1 << low) > room:
            low -= 1
        found = cls(spec, size, rows, block, items, bits - low, low)
        fits = size <= 1 << 8 * _WORD_BYTES - low and max(found.shared) <= shared_budget(spec)
        return found if fits else None

    @property
    def bits(self) -> tuple[int, int]:
        return max(self.high_bits, _MIN_BITS), max(self.low_bits, _MIN_BITS)

    @property
    def shared(self) -> tuple[int, int]:
        warps = self.block // self.spec.warp_size
        first, second = (
            self.block * items * _WORD_BYTES + (warps * _COUNT_BYTES << bits)
            for items, bits in zip(self.items, self.bits, strict=True)
        )
        return first, second + 2 * self.block * _WORD_BYTES

    def launches(
        self, scratch: Scratch, keys: tuple[Argument, ...], result: Pointer
    ) -> list[Launch]:
        spec, size, rows, block, items, _, low = self
        tile, capacity = (block * each for each in items)
        tiles, count, cuts = ceil_div(size, tile), rows // (1 << low) + 1, (size - 1) // capacity
        has_slices = low > 0 and cuts > 0  # without a low digit, a slice goes straight to its place
        slots = 2 * (cuts + 1) if has_slices else 0
        sizes = (
            size * _WORD_BYTES,
            (count + 1) * tiles * _COUNT_BYTES,
            tiles * 2 * _WORD_BYTES,
            size * _WORD_BYTES * has_slices,
            slots * ((1 << low) + 1) * _COUNT_BYTES,
            slots * _SLICE_BYTES,
        )
        numbers = (size, count, tiles, tile, slots, low, cuts)
        buckets = Struct("BucketSort", (*map(scratch.take, sizes), *numbers))

        def step(i: int, function: str, tasks: int, *arguments: Argument) -> Launch:
            shared, blocks = self.shared[i], spec.tuned(BucketTuning).blocks[i]
            blocks = min(blocks, resident_blocks(spec, block))
            kernel = Kernel(_FILE, function, (self.bits[i], items[i], shared), block, blocks)
            return launch(spec, kernel, tasks, buckets, *arguments, shared=shared)

        launches = [
            step(0, "sort_tiles", tiles, result, *keys),
            step(1, "sort_buckets", count + cuts, result),
        ]
        if has_slices:
            merge = Kernel(_FILE, "merge_slices", (items[1],), block)
            launches.append(launch(spec, merge, slots, buckets, result, shared=_WORD_BYTES << low))
        return launches
