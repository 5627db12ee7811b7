"""`repeat`: each element or slice of an array, a given number of times."""

from typing import Any

import numpy as np

from cupyops._core.arguments import non_negative, optional_integer
from cupyops._core.checks import COUNT, Check, check_of
from cupyops._core.dtypes import INT64
from cupyops._core.errors import TooLarge, bad_value
from cupyops._core.options import current
from cupyops._core.subscript import Subscript, on_axis
from cupyops._host import masks as host
from cupyops._ops.steps.checks import is_on_host, require
from cupyops._ops.steps.copying import copy_into, filled
from cupyops._ops.steps.indices import cast_indices, extremes
from cupyops._planning.masks.repeat import plan_repeat, plan_starts, sum_limit, tile_count
from cupyops._runtime.dispatch import operation
from cupyops._runtime.intake import main_array
from cupyops._runtime.tracing import Array, Traced, host_path


def repeat(a: Any, repeats: Any, axis: int | None = None, *, size: int | None = None) -> Array:
    """Each slice of `a` along `axis`, or each element if that is None, `repeats` times in a row.

    `repeats` is one count, or one for each slice. Counts on the GPU decide the result's length, so
    the call synchronises. With `size` it does not: what is beyond that length is dropped, and what
    is missing is zeros.

    For `axis`, see `help(cupyops)`.

    >>> repeat([7, 8, 9], [2, 0, 1], size=4)
    array([7, 7, 9, 0])
    """
    a, axis = main_array(a, "a"), optional_integer(axis, "axis")
    if type(repeats) is int and repeats >= 0 and size is None:
        return _repeat_evenly(a, repeats, axis)
    counts = cast_indices(repeats, "repeats")
    size = None if size is None else non_negative(size, "size")
    if type(counts) is not np.ndarray:
        return _repeat(a, counts, axis, size, current().mode == "raise")
    if counts.ndim <= 1:  # on the host, they are checked and summed with no wait
        _require_non_negative(int(counts.min(initial=0)))
        if size is None and counts.size == 1:
            return _repeat_evenly(a, int(counts.item()), axis)
        size = host.total(counts) if size is None else size
    return _repeat(a, counts, axis, size, False)


def _require_non_negative(count: int) -> None:
    if count < 0:
        raise bad_value(f"repeats {COUNT.complaint(count, 0)}")


def _length(a: Array, axis: int | None) -> int:
    """The number of slices."""
    return on_axis(a.shape, (0,), axis).lookups[0].size(a.shape)


def _evenly(a: Array, count: int, axis: int | None) -> Array:
    subscript = on_axis(a.shape, (_length(a, axis) * count,), axis)
    return _broadcast(a, count, subscript)


_repeat_evenly = operation(_evenly)


@host_path(host.broadcast)
def _broadcast(a: Traced, count: int, subscript: Subscript) -> Traced:
    """A copy of `a`, broadcast along a new axis that follows the repeated ones."""
    result, stop = a.trace.empty(subscript.shape, a.dtype), subscript.lookups[0].stop
    copies = result.reshape((*a.shape[:stop], count, *a.shape[stop:]))
    copy_into(copies, a[(*[slice(None)] * stop, None)])
    return result


@operation
def _repeat(a: Array, repeats: Array, axis: int | None, size: int | None, waits: bool) -> Array:
    length, starts = _length(a, axis), None
    if repeats.shape not in ((), (1,), (length,)):
        raise bad_value(
            f"repeats has shape {repeats.shape}, but must be a scalar or of shape {(length,)}, "
            "with a count for each slice"
        )
    if size is None and repeats.size == 1:
        count, _ = extremes(repeats)
        _require_non_negative(count)
        return _evenly(a, count, axis)
    if size is None:
        size, starts = _total(repeats) if length else (0, None)
    elif not is_on_host(repeats):
        check = check_of("repeat", "repeats", COUNT)
        if waits or not (a.size and size):
            require(repeats, check, waits=waits)
        else:
            starts = _starts(repeats, length, size, a.trace.armed(check))
    return _expand(a, repeats, on_axis(a.shape, (size,), axis), starts)


def _starts(counts: Traced, length: int, size: int | None, check: Check | None = None) -> Traced:
    trace = counts.trace
    starts = trace.temporary((tile_count(trace.spec, length) + 1,), INT64)
    plan = plan_starts(trace.spec, counts.layout, length, size, check)
    trace.run(plan, None, None, counts, starts)
    return starts


def _total(counts: Traced) -> tuple[int, Traced]:
    """The sum of the counts, and where each tile of them starts. Synchronises."""
    trace, starts = counts.trace, _starts(counts, counts.size, None)
    (total,) = trace.read(starts[-1], lambda total: (int(total),))
    if total >= (limit := sum_limit(trace.spec, counts.size)):
        _require_non_negative(extremes(counts)[0])
        raise TooLarge(f"the array is too big: repeats add up to {limit:,} or more")
    return total, starts


@host_path(host.expand)
def _expand(a: Traced, counts: Traced, subscript: Subscript, starts: Traced | None) -> Array:
    trace, (lookup,) = a.trace, subscript.lookups
    result = trace.empty(subscript.shape, a.dtype)
    if not result.size or not a.size:
        return filled(result, 0)
    starts = starts or _starts(counts, lookup.size(a.shape), subscript.shape[lookup.end - 1])
    plan = plan_repeat(trace.spec, subscript, a.layout, result.layout, counts.layout)
    trace.run(plan, a, result, counts, starts)
    return result
