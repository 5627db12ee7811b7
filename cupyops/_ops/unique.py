"""`unique`: by hashing where values repeat, and else by sorting."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cupyops._core.arguments import axis_index, flag, optional_integer
from cupyops._core.dtypes import INT64, UINT8
from cupyops._core.layout import Shape
from cupyops._core.selection import on_axis
from cupyops._core.sets import Wanted
from cupyops._host import sets as host
from cupyops._ops.access import read
from cupyops._ops.copying import filled
from cupyops._ops.sorting import axis_first, sorted_elements, sorted_rows
from cupyops._planning.sets.hashing import (
    CENSUS_BYTES,
    Attempt,
    Census,
    plan_ranks,
    plan_write_distinct,
)
from cupyops._runtime.dispatch import operation
from cupyops._runtime.intake import main_array
from cupyops._runtime.tracing import Array, Traced, host_path

_SLOT = np.dtype(np.uint32)


def unique(
    ar: Any,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    *,
    equal_nan: bool = True,
) -> Any:
    """The distinct elements of `ar` in ascending order, or its distinct subarrays along `axis`.

    A tuple adds what is asked for: where each first occurs, the indices that rebuild `ar` from
    them, and how often each occurs. Synchronises.

    >>> unique([3, 1, 3, 3], return_inverse=True, return_counts=True)
    (array([1, 3]), array([1, 0, 1, 1]), array([1, 3]))
    """
    ar, axis = main_array(ar, "ar"), optional_integer(axis, "axis")
    wanted = Wanted(
        _flag(return_index, "return_index"),
        _flag(return_inverse, "return_inverse"),
        _flag(return_counts, "return_counts"),
    )
    equal_nan = _flag(equal_nan, "equal_nan")
    if axis is not None:
        axis = axis_index(axis, ar.ndim)
    if axis is not None and ar.ndim > 1:
        results = _unique_along(ar, axis, wanted)
    elif (results := _unique(ar, wanted, equal_nan, True)) is None:
        results = _unique(ar, wanted, equal_nan, False)  # the tables have been freed by now
    return results[0] if type(results) is tuple and len(results) == 1 else results


def _flag(value: Any, name: str) -> bool:
    return value if type(value) is bool else flag(value, name)


@operation
def _unique(ar: Array, wanted: Wanted, equal_nan: bool, may_hash: bool) -> Any:
    """None if hashing was tried and did not serve."""
    if isinstance(ar, Traced) and may_hash and (attempt := Attempt.first(ar.trace.spec, ar.layout)):
        return _by_hashing(ar, wanted, equal_nan, attempt)
    return _by_sorting(ar, wanted, equal_nan)


@operation
def _unique_along(ar: Array, axis: int, wanted: Wanted) -> Any:
    return _by_sorting_rows(ar, int(axis), wanted)


def _optional_results(ar: Traced, wanted: Wanted, count: int, inverse: Shape) -> list[Any]:
    """The index, inverse and counts, each None unless it is wanted."""
    shapes = zip(((count,), inverse, (count,)), wanted, strict=True)
    return [ar.trace.empty(shape, INT64) if is_wanted else None for shape, is_wanted in shapes]


@host_path(host.unique)
def _by_sorting(ar: Traced, wanted: Wanted, equal_nan: bool) -> tuple[Traced, ...]:
    runs = sorted_elements(ar, wanted.first or wanted.inverse).runs(equal_nan) if ar.size else None
    count = runs.read_count() if runs else 0
    results = [ar.trace.empty((count,), ar.dtype), *_optional_results(ar, wanted, count, ar.shape)]
    if runs:
        runs.write(*results)
    return wanted.of(*results)


@host_path(host.unique_along)
def _by_sorting_rows(ar: Traced, axis: int, wanted: Wanted) -> tuple[Traced, ...]:
    trace, rows = ar.trace, axis_first(ar, axis)
    if (size := rows.shape[0]) and not rows.size:  # subarrays without elements are all equal
        rows = filled(trace.temporary((size, 1), UINT8), 0)
    runs = sorted_rows(rows).runs(equal_nan=False) if size else None
    count = runs.read_count() if runs else 0
    index, *others = _optional_results(ar, wanted, count, (size,))
    index = index or trace.temporary((count,), INT64)
    if runs:
        runs.write(None, index, *others)
    values = read(ar, on_axis(ar.shape, index.shape, axis), (index,), "wrap")
    return wanted.of(values, index, *others)


def _findings(words: NDArray[Any]) -> tuple[int, int, int]:
    """Whether the table overflowed, whether there is a NaN, and the number of distinct values.

    After an overflow that is an estimate: `v` draws from `d` values repeat about v²/2d times.
    """
    distinct, lost, visited, _, nan = words.tolist()
    if lost:
        distinct = visited**2 // (2 * max(visited - distinct, 1))
    return lost, int(nan > 0), max(distinct, 1)


def _by_hashing(
    ar: Traced, wanted: Wanted, equal_nan: bool, attempt: Attempt | None
) -> tuple[Traced, ...] | None:
    trace, needs_ranks = ar.trace, any(wanted)
    element_slots = trace.temporary((ar.size,), _SLOT) if needs_ranks else None
    while attempt:
        words = (CENSUS_BYTES + attempt.table.nbytes) // INT64.itemsize
        memory = filled(trace.temporary((words,), np.dtype(np.uint64)), 0)
        listed = trace.temporary((attempt.capacity,), ar.dtype)
        listed_slots = trace.temporary((attempt.capacity,), _SLOT) if needs_ranks else None
        trace.run(attempt.plan_collect(), ar, memory, listed, listed_slots, element_slots)
        lost, has_nan, count = trace.read(memory[: len(Census._fields)], _findings)
        if not lost:
            break
        attempt = attempt.next(count)
    if not attempt or (not equal_nan and has_nan):
        return None

    _, sort, items = sorted_elements(listed[:count], needs_ranks)
    values, optional = (
        trace.empty((count,), ar.dtype),
        _optional_results(ar, wanted, count, ar.shape),
    )
    ranks = trace.temporary((attempt.table.slots,), _SLOT) if needs_ranks else None
    operands = (ar, memory, items, listed_slots, ranks, values, *optional)
    trace.run(plan_write_distinct(ar.layout, sort), *operands)
    if element_slots:
        plan = plan_ranks(trace.spec, element_slots.layout, wanted.first or wanted.counts)
        trace.run(plan, element_slots, ranks, *optional)
    return wanted.of(values, *optional)
