"""Chooses the sort for lines of a given length (lines_sort.cuh).

Methods:

  network  Real lines that fit a block: one launch, and no scratch.
  merge    Complex values and rows, which only comparisons order. Also a small problem, if merging
           takes no more launches than a radix sort would.
  radix    The rest: a launch to count, and one for each byte in which the keys differ.
"""

from dataclasses import replace

from cupyops._core.device import DeviceSpec
from cupyops._planning.common.plan import Launch, Scratch
from cupyops._planning.primitives.lines_sort.merge import MergeSort
from cupyops._planning.primitives.lines_sort.network import Network
from cupyops._planning.primitives.lines_sort.problem import Room, Sorting, line_sorting
from cupyops._planning.primitives.lines_sort.radix import RadixSort
from cupyops._planning.primitives.lines_sort.tuning import LineSortTuning
from cupyops._planning.primitives.ranked_lines import Lines, Results


def sort_items(spec: DeviceSpec, scratch: Scratch, sorting: Sorting) -> list[Launch]:
    """By one of the two sorts that take any kind of item."""
    merge = MergeSort(spec, sorting)
    if not sorting.key_bits or sorting.length <= merge.tile:
        return merge.launches(scratch)
    radix = RadixSort(spec, sorting)
    is_small = sorting.size <= spec.tuned(LineSortTuning).max_merged
    if is_small and sorting.length <= merge.tile << radix.passes + 1:
        return merge.launches(scratch)
    return radix.launches(scratch)


def sort_lines(
    spec: DeviceSpec,
    scratch: Scratch,
    lines: Lines,
    results: Results,
    rooms: tuple[Room | None, Room | None] = (None, None),
    is_in_place: bool = False,
) -> list[Launch]:
    """Makes the results a sorted copy of the lines. The last two arguments are as in `Sorting`."""
    sorting = replace(line_sorting(spec, lines, results), rooms=rooms, is_in_place=is_in_place)
    return _by_length(spec, scratch, sorting, lines, results)


def sort_results(
    spec: DeviceSpec, scratch: Scratch, lines: Lines, results: Results, length: int
) -> list[Launch]:
    """Sorts the first `length` results of each line where they are."""
    if length <= 1:
        return []
    sorting = line_sorting(spec, lines, results, length)
    if results.positions and results.are_dense_rows(length):
        sorting = replace(sorting, rooms=(None, Room(results.positions, results.index_bytes)))
    return _by_length(spec, scratch, sorting, None, results)


def _by_length(
    spec: DeviceSpec, scratch: Scratch, sorting: Sorting, lines: Lines | None, results: Results
) -> list[Launch]:
    """Without `lines`, it is the results that are read."""
    read = (lines or results).neighbours
    if network := Network.of(spec, sorting, max(read, results.neighbours) > 1):
        return [network.launch(sorting, read, results.neighbours)]
    return sort_items(spec, scratch, sorting)


def suits_columns(spec: DeviceSpec, lines: Lines, results: Results) -> bool:
    """Whether lines that are columns are sorted as fast where they lie as from a copy in rows."""
    sorting, tuning = line_sorting(spec, lines, results), spec.tuned(LineSortTuning)
    if sorting.size <= tuning.max_strided:
        return True
    network = Network.of(spec, sorting, has_columns=True)
    if network is None:
        return sorting.length <= tuning.column_items  # a tile's threads then span several lines
    return network.lines_in_tile >= tuning.min_columns
