"""`unique` by sorting: each run of equal items is one distinct value."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cupyops._core.dtypes import INT64, UINT8, is_inexact
from cupyops._core.layout import Layout, dense_steps
from cupyops._core.sets import Wanted
from cupyops._core.subscript import on_axis
from cupyops._host import sets as host
from cupyops._ops.sets.unique.results import Results
from cupyops._ops.steps.access import read
from cupyops._ops.steps.copying import copy_into, filled
from cupyops._planning.common.plan import ceil_div
from cupyops._planning.sets.sorting import KeyRange, Sort, plan_key_range, repays_key_range
from cupyops._planning.sets.tuning import SortingTuning
from cupyops._runtime.tracing import Traced, host_path

_WORD = np.dtype(np.uint64)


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

    def write(self, results: Results) -> None:
        array, sort, items = self.sorted
        array.trace.run(sort.plan_write_runs(self.equal_nan), array, items, self.heads, *results)


def _total(counts: NDArray[Any]) -> tuple[int]:
    return (int(counts.sum()),)


def by_sorting(
    ar: Traced, wanted: Wanted, equal_nan: bool, keys: KeyRange | None
) -> tuple[Traced, ...]:
    """`keys` is the array's `key_range`."""
    if not ar.size:
        return Results.of_elements(ar, wanted, 0).returned()
    ordered = sorted_elements(ar, wanted.first or wanted.inverse, keys, is_result=not any(wanted))
    runs = ordered.runs(equal_nan)
    count = runs.read_count()
    if not any(wanted) and count == ar.size:
        return (ordered.items,)
    results = Results.of_elements(ar, wanted, count)
    runs.write(results)
    return results.returned()


@host_path(host.unique_along)
def by_sorting_rows(ar: Traced, axis: int, wanted: Wanted) -> tuple[Traced, ...]:
    trace, rows = ar.trace, axis_first(ar, axis)
    if (size := rows.shape[0]) and not rows.size:  # subarrays without elements are all equal
        rows = filled(trace.temporary((size, 1), UINT8), 0)
    runs = sorted_rows(rows).runs(equal_nan=False) if size else None
    count = runs.read_count() if runs else 0
    results = Results.without_values(ar, wanted, count, (size,))
    first = results.first or trace.temporary((count,), INT64)
    if runs:
        runs.write(results._replace(first=first))
    values = read(ar, on_axis(ar.shape, first.shape, axis), (first,), "wrap")
    return (values, *results.returned())


def _combined(bounds: NDArray[Any]) -> tuple[int, int, int, int]:
    lowest, highest = int(bounds[:, 0].min()), int(bounds[:, 1].max())
    varying = int(np.bitwise_or.reduce(bounds[:, 2]))
    zeros = max((varying & -varying).bit_length() - 1, 0)
    gap = int(np.diff(np.sort(bounds[:, 3])).min(initial=highest - lowest))
    return lowest, zeros, highest - lowest >> zeros, (gap >> zeros).bit_length()


def key_range(array: Traced) -> KeyRange | None:
    """Synchronises, unless the array is complex or too short to repay that, which gives None."""
    if not repays_key_range(array.trace.spec, array.layout):
        return None
    trace, plan = array.trace, plan_key_range(array.trace.spec, array.layout)
    bounds = trace.temporary((plan.launches[0].grid, 4), _WORD)
    trace.run(plan, array, bounds)
    return KeyRange(*trace.read(bounds, _combined))


def _sorted(array: Traced, sort: Sort, keys: KeyRange | None, is_result: bool = False) -> Sorted:
    trace = array.trace
    dtype = np.dtype((np.void, sort.item_bytes)) if sort.is_numbered else array.dtype
    items = trace.empty((sort.size,), dtype, is_result)
    if keys and (skipped := sort.skipped_bits(keys)):
        failed = filled(trace.temporary((1,), _WORD), 0)
        trace.run(sort.plan_sort(keys, skipped), array, items, failed)
        if not trace.read(failed, _total)[0]:
            return Sorted(array, sort, items)
    trace.run(sort.plan_sort(keys), array, items)
    return Sorted(array, sort, items)


def sorted_elements(
    array: Traced, is_numbered: bool, keys: KeyRange | None, is_result: bool = False
) -> Sorted:
    """Of a non-empty array, taken flat. `is_result` lets the call return the items."""
    return _sorted(array, Sort(array.trace.spec, array.layout, is_numbered), keys, is_result)


def sorted_rows(array: Traced) -> Sorted:
    """The subarrays along axis 0 of a non-empty array, numbered, in lexicographic order.

    The items' values are not the array's if the rows are long.
    """
    spec = array.trace.spec
    while math.prod(array.shape[1:]) > spec.tuned(SortingTuning).max_row:
        array = _ranks_of_pieces(array)
    return _sorted(array, Sort(spec, array.layout, is_numbered=True, by_row=True), None)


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
    copy_into(padded.viewed(Layout(array.shape, strides, array.dtype)), array)

    ordered = sorted_rows(padded.reshape((rows * pieces, piece)))
    # NaNs tie while rows are ordered, but keep them apart: a second rank of each piece does that.
    equal_nans = (True, False) if is_inexact(array.dtype) else (True,)
    ranks = trace.temporary((len(equal_nans), rows, pieces), INT64)
    for i, equal_nan in enumerate(equal_nans):
        ordered.runs(equal_nan).write(Results(inverse=ranks[i]))
    return axis_first(ranks, 1)


def axis_first(array: Traced, axis: int) -> Traced:
    shape, strides = (
        (each[axis], *each[:axis], *each[axis + 1 :])
        for each in (array.shape, array.layout.strides)
    )
    return array.viewed(array.layout._replace(shape=shape, strides=strides))
