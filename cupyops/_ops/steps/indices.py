"""Index arrays: taking them in, checking their range, and making them from masks."""

from collections.abc import Callable
from typing import Any

import numpy as np

from cupyops._core.dtypes import INT32, INT64
from cupyops._core.errors import bad_type
from cupyops._core.subscript import Subscript, whole
from cupyops._host.checks import min_and_max
from cupyops._ops.steps.keys import Key
from cupyops._planning.common.plan import ceil_div
from cupyops._planning.common.small import is_small
from cupyops._planning.masks.compaction import (
    Kept,
    kept_flags,
    plan_positions,
    plan_ranks,
    tile_count,
)
from cupyops._planning.primitives.extremes import extremes_dtype, plan_extremes
from cupyops._runtime.devices import array_types
from cupyops._runtime.intake import operand
from cupyops._runtime.program import Summary
from cupyops._runtime.tracing import Array, Traced, host_path


def integers(value: Any, name: str, error: Callable[[str], Exception] = bad_type) -> Array:
    """An argument that must hold integers. Booleans count as 0 and 1, as `numpy.take` has it."""
    array = operand(value, name)
    if array.dtype.kind in "biu":
        return array
    if isinstance(value, list | tuple | range) and array.size == 0:
        return operand(value, name, INT64)
    raise error(f"{name} must be integers, not dtype {array.dtype}")


def cast_indices(value: Any, name: str) -> Array:
    """As `integers`, for `take`, `put` and `reduceat`: NumPy casts their lists, but no array."""
    array = value if type(value) in array_types else operand(value, name)
    if array.dtype.kind in "biu":
        return array
    if isinstance(value, list | tuple | range | float):
        array = operand(value, name, INT64)
    return array if array.dtype == INT64 else integers(value, name)


@host_path(lambda values, summary=min_and_max, *arguments: summary(values, *arguments))
def extremes(values: Traced, summary: Summary = min_and_max, *arguments: Any) -> tuple[int, ...]:
    """The minimum and maximum of a non-empty integer array. Synchronises.

    The values may be any reals if there is a `summary`, which gets an array with the same extremes.
    """
    trace = values.trace
    plan = plan_extremes(trace.spec, values.layout)
    pairs = trace.temporary((plan.launches[0].grid, 2), extremes_dtype(values.dtype))
    trace.run(plan, values, pairs)
    return trace.read(pairs, summary, *arguments)


def ranks(mask: Traced, kept: Kept | None = None, mailbox: Traced | None = None) -> Traced:
    """What the mask kernels need to number the true elements."""
    trace = mask.trace
    kept = kept or kept_flags(trace.spec, mask.layout)
    result = trace.temporary((ceil_div(kept.nbytes, INT64.itemsize),), INT64)
    trace.run(plan_ranks(trace.spec, mask.layout, kept), None, mailbox, mask, result)
    return result[: tile_count(trace.spec, mask.size) + 1]


def count_true(mask: Traced, kept: Kept | None = None) -> tuple[int, Traced | None]:
    """The number of true elements, and their `ranks`. Synchronises."""
    if not mask.size:
        return 0, None
    if mask.operand.constant is not None:
        return int(any(mask.operand.constant)), ranks(mask, kept)
    mailbox = mask.trace.mailbox() if is_small(mask.trace.spec, mask.size) else None
    found = ranks(mask, kept, mailbox)
    (count,) = mask.trace.read(mailbox or found[-1], lambda total: (int(total),))
    return count, found


@host_path(np.flatnonzero)
def true_positions(mask: Traced) -> Traced:
    trace, (count, found) = mask.trace, count_true(mask)
    dtype = INT32 if mask.size <= trace.spec.max_narrow_offset else INT64
    positions = trace.temporary((count,), dtype)
    if count:
        trace.run(plan_positions(trace.spec, dtype, mask.layout), None, positions, mask, found)
    return positions


def without_masks(key: Key) -> tuple[Subscript, list[Array]]:
    """A key's subscript and index arrays, with each mask replaced by its true positions."""
    if not key.arrays:
        return whole(key.view.shape), []
    indices = [true_positions(each) if each.dtype.kind == "b" else each for each in key.arrays]
    return key.subscript(*[each.shape for each in indices]), indices
