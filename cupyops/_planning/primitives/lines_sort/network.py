"""Plans the bitonic network of lines_sort_network.cu."""

from typing import NamedTuple

from cupyops._core.device import DeviceSpec
from cupyops._core.symbolic import lifted
from cupyops._planning.common.plan import (
    Kernel,
    Launch,
    Struct,
    bits_above,
    ceil_div,
    launch,
    power_of_two_below,
    power_of_two_block,
    resident_blocks,
    shared_budget,
)
from cupyops._planning.primitives.lines_sort.problem import WORD_BYTES, Sorting
from cupyops._planning.primitives.lines_sort.tuning import LineSortTuning

_GAP_BITS = 10  # `Slots::address` leaves a gap after each thread's slots, and after 2^this slots


class Network(NamedTuple):
    spec: DeviceSpec
    word_bytes: int
    items: int
    block: int
    length: int

    @classmethod
    def of(cls, spec: DeviceSpec, sorting: Sorting, has_columns: bool) -> "Network | None":
        """None if the lines are complex or too long."""
        if not sorting.key_bits:
            return None
        tuning, length = spec.tuned(LineSortTuning), sorting.length
        word_bytes = 8 + sorting.parts[1] if sorting.parts else max(sorting.item_bytes, WORD_BYTES)
        if is_small := sorting.size < tuning.min_filled:
            items, threads = tuning.small_items, tuning.small_threads
        else:
            items = min(
                tuning.network_items, power_of_two_below(tuning.network_bytes // word_bytes)
            )
            threads = tuning.network_threads
        network = cls(spec, word_bytes, items, power_of_two_block(spec, threads), length)
        while not network.fits and network.items > 2:
            network = network._replace(items=network.items // 2)
        wanted = length * (tuning.columns if has_columns else 1)
        while not is_small and network.slots < wanted:
            if not (larger := network._replace(block=2 * network.block)).fits:
                break
            network = larger
        return network if length <= network.slots else None

    @property
    def slots(self) -> int:
        return self.block * self.items

    @property
    def lines_in_tile(self) -> int:
        return self.slots // (1 << bits_above(self.length))

    @property
    def shared(self) -> int:
        return (self.slots + self.block + (self.slots >> _GAP_BITS)) * self.word_bytes

    @property
    def most_blocks(self) -> int:
        """That a multiprocessor has the registers for."""
        least = self.spec.tuned(LineSortTuning).network_registers
        registers = max(2 * self.items * self.word_bytes // WORD_BYTES, least)
        return self.spec.registers_per_multiprocessor // (registers * self.block)

    @property
    def fits(self) -> bool:
        has_threads = self.block <= self.spec.max_threads_per_block and self.most_blocks > 0
        return has_threads and self.shared <= shared_budget(self.spec)

    def launch(self, sorting: Sorting, read: int, written: int) -> Launch:
        """So many neighbouring lines interleave in memory, where they are read and written."""
        spec, shared = self.spec, self.shared
        blocks = min(self.most_blocks, resident_blocks(spec, self.block, shared))
        file, parameters = "primitives/lines_sort_network.cu", (self.items, shared)
        kernel = Kernel(file, "sort_by_network", parameters, self.block, blocks)
        tiles, walks = ceil_div(sorting.count, self.lines_in_tile), map(self._walk, (read, written))
        return launch(spec, kernel, tiles, sorting.argument, *walks, shared=shared)

    def _walk(self, neighbours: int) -> Struct:
        sizes = (bits_above(self.length), self.block.bit_length() - 1, self.items.bit_length() - 1)
        across = _across_bits(bits_above(neighbours), *sizes)
        return Struct("network::Walk", (sizes[0], across, _window(across, *sizes)))


@lifted
def _across_bits(wanted: int, bits: int, thread_bits: int, window_bits: int) -> int:
    """A line that is shorter than a window leaves the window its bits across lines."""
    return min(wanted, thread_bits - bits + (window_bits if bits >= window_bits else 0))


@lifted
def _window(across: int, bits: int, thread_bits: int, window_bits: int) -> int:
    """As high as it can be, so that neighbouring threads take neighbouring elements."""
    return thread_bits if across + bits <= thread_bits else across + bits - window_bits
