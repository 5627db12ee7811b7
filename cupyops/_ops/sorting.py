"""The steps of `unique` that sort, and that find the runs of equal items."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cupyops._core.dtypes import INT64, is_inexact
from cupyops._core.layout import Layout, dense_steps
from cupyops._ops.copying import copy_into, filled
from cupyops._planning.common.plan import ceil_div
from cupyops._planning.sets.sorting import KeyRange, Sort
from cupyops._planning.sets.tuning import SortingTuning
from cupyops._runtime.tracing import Traced


class Sorted(NamedTuple):
    array: Traced
    sort: Sort
    items: Traced

    def runs(self, equal_nan: bool) -> "Runs":
        trace, plan = self.array.trace, self.sort.plan_count_runs(equal_nan)
        heads = trace.temporary((plan.launches[0].tasks,), INT64)
        trace.run(plan, self.array, self.items, heads)
        return Runs(self, equal_nan, heads)


class Runs(NamedTuple):
    sorted: Sorted
    equal_nan: bool
    heads: Traced  # how many runs start in each chunk of the items

    def read_count(self) -> int:
        """Synchronises."""
        return self.heads.trace.read(self.heads, _total)[0]

    def write(self, *results: Traced | None) -> None:
        """The values, index, inverse and counts, as dense arrays or None."""
        array, sort, items = self.sorted
        array.trace.run(sort.plan_write_runs(self.equal_nan), array, items, self.heads, *results)


def _total(heads: NDArray[Any]) -> tuple[int]:
    return (int(heads.sum()),)


def _key_range(ranges: NDArray[Any]) -> KeyRange:
    lowest, highest = int(ranges[:, 0].min()), int(ranges[:, 1].max())
    varying = int(np.bitwise_or.reduce(ranges[:, 2]))
    zeros = max((varying & -varying).bit_length() - 1, 0)
    return KeyRange(lowest, zeros, (highest - lowest >> zeros).bit_length())


def _sorted(array: Traced, sort: Sort) -> Sorted:
    trace = array.trace
    if sort.suits_radix_sort:
        plan = sort.plan_key_range()
        ranges = trace.temporary(
            (plan.launches[0].grid, len(KeyRange._fields)), np.dtype(np.uint64)
        )
        trace.run(plan, array, None, ranges)
        plan = sort.plan_radix_sort(KeyRange(*trace.read(ranges, lambda r: tuple(_key_range(r)))))
    else:
        plan = sort.plan_merge_sort()
    items = trace.temporary((sort.size,), np.dtype((np.void, sort.item_bytes)))
    trace.run(plan, array, items)
    return Sorted(array, sort, items)


def sorted_elements(array: Traced, is_numbered: bool) -> Sorted:
    """Of a non-empty array, taken flat. A large one synchronises."""
    return _sorted(array, Sort(array.trace.spec, array.layout, is_numbered))


def sorted_rows(array: Traced) -> Sorted:
    """The subarrays along axis 0 of a non-empty array, numbered, in lexicographic order.

    The items' values are not the array's if the rows are long.
    """
    spec = array.trace.spec
    while math.prod(array.shape[1:]) > spec.tuned(SortingTuning).max_row:
        array = _ranks_of_pieces(array)
    return _sorted(array, Sort(spec, array.layout, is_numbered=True, by_row=True))


def _ranks_of_pieces(array: Traced) -> Traced:
    """Shorter rows in the same order: each piece of a row is replaced by its rank among all pieces.

    One thread compares two rows, which would take long if they were long and alike.
    """
    trace, (rows, *shape) = array.trace, array.shape
    piece = trace.spec.tuned(SortingTuning).piece
    pieces = ceil_div(width := math.prod(shape), piece)
    padded = trace.temporary((rows, pieces * piece), array.dtype)
    filled(padded[:, width - 1 :], 0)
    steps = (pieces * piece, *dense_steps(tuple(shape)))
    strides = tuple(step * array.dtype.itemsize for step in steps)
    copy_into(viewed(padded, Layout(array.shape, strides, array.dtype)), array)

    ordered = sorted_rows(padded.reshape((rows * pieces, piece)))
    # NaNs tie while rows are ordered, but keep them apart: a second rank of each piece does that.
    equal_nans = (True, False) if is_inexact(array.dtype) else (True,)
    ranks = trace.temporary((len(equal_nans), rows, pieces), INT64)
    for i, equal_nan in enumerate(equal_nans):
        ordered.runs(equal_nan).write(None, None, ranks[i], None)
    return axis_first(ranks, 1)


def viewed(array: Traced, layout: Layout) -> Traced:
    return Traced(array.trace, array.operand._replace(layout=layout), None)


def axis_first(array: Traced, axis: int) -> Traced:
    shape, strides = (
        (each[axis], *each[:axis], *each[axis + 1 :])
        for each in (array.shape, array.layout.strides)
    )
    return viewed(array, array.layout._replace(shape=shape, strides=strides))
