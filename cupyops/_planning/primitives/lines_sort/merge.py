"""Plans the merge sort of lines_sort_merge.cu."""

from cupyops._core.device import DeviceSpec
from cupyops._core.symbolic import smallest
from cupyops._planning.common.plan import (
    Argument,
    Kernel,
    Launch,
    Scratch,
    bits_above,
    ceil_div,
    fast_divmod,
    launch,
    power_of_two_below,
    power_of_two_block,
    shared_budget,
)
from cupyops._planning.primitives.lines_sort.problem import Sorting
from cupyops._planning.primitives.lines_sort.tuning import LineSortTuning

_MIN_ITEMS = 3


class MergeSort:
    def __init__(self, spec: DeviceSpec, sorting: Sorting) -> None:
        self._spec, self._sorting = spec, sorting
        tuning, fitting = spec.tuned(LineSortTuning), shared_budget(spec) // sorting.item_bytes
        block = min(power_of_two_block(spec), power_of_two_below(fitting // _MIN_ITEMS))
        self._block = block = max(block, spec.warp_size)
        items = min(tuning.merge_items, tuning.merge_bytes // sorting.item_bytes, fitting // block)
        self._items = max((items - 1) | 1, _MIN_ITEMS)  # odd, as group_merge.cuh needs
        self.tile = block * self._items

    def launches(self, scratch: Scratch) -> list[Launch]:
        sorting, block = self._sorting, self._block
        line_tiles = ceil_div(sorting.length, self.tile)
        tiles, levels = sorting.count * line_tiles, int(bits_above(line_tiles))
        shared, buffers = self.tile * sorting.item_bytes, sorting.buffers(scratch, levels + 1)

        def step(function: str, tasks: int, *others: Argument) -> Launch:
            file = sorting.file or "primitives/lines_sort_merge.cu"
            kernel = Kernel(file, function, (self._items, shared), block)
            arguments = (
                sorting.argument,
                fast_divmod(sorting.itype, line_tiles),
                *buffers,
                *others,
            )
            return launch(self._spec, kernel, tasks, *arguments, shared=shared)

        lanes = ceil_div(sorting.length, self._items)
        lane_bits = smallest(bits_above(lanes), block.bit_length() - 1)
        first = step(
            "sort_line_tiles", ceil_div(tiles * (1 << lane_bits), block), lane_bits, levels
        )
        merges = [step("merge_line_tiles", tiles, i, levels - 1 - i) for i in range(levels)]
        return [first, *merges]
