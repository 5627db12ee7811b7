"""Reads and writes through a `Subscript` or a mask, on a device or on the host.

The public indexing functions differ only in how they arrive at a subscript.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from cupyops._core.dtypes import DType, is_inexact
from cupyops._core.errors import bad_value, warn_of_real_cast
from cupyops._core.layout import require_broadcast
from cupyops._core.operators import Update
from cupyops._core.options import Bounds, Mode
from cupyops._core.subscript import Subscript, on_axis
from cupyops._host import indexing as host
from cupyops._ops.steps.checks import checked_bounds
from cupyops._ops.steps.copying import (
    copy_into,
    delivered,
    destination,
    empty,
    require_output,
    unshared,
)
from cupyops._ops.steps.indices import count_true, ranks
from cupyops._ops.steps.keys import Key
from cupyops._planning.indexing.gather import plan_gather
from cupyops._planning.indexing.put import plan_put
from cupyops._planning.indexing.put_last import plan_put_last
from cupyops._planning.masks.compaction import kept_flags, plan_masked_write, plan_select
from cupyops._runtime.devices import array_types
from cupyops._runtime.dispatch import current_observer, operation
from cupyops._runtime.intake import Borrowed, host_array, operand
from cupyops._runtime.tracing import Array, Traced, host_path


def values_for(
    target: Any, value: Any, name: str, update_dtype: DType | None = None
) -> tuple[Any, Array]:
    """The array to write to, and the values. Those on the host are cast here.

    If the cast's warning is raised as an error, the call's own errors must still come first. So
    the call goes on, with a copy of `target`, and raises the warning once it has written that.
    """
    dtype = target.dtype if update_dtype is None else update_dtype
    try:
        if type(value) not in array_types:
            is_update = update_dtype is not None
            value = _updates_for(dtype, value, name) if is_update else operand(value, name, dtype)
        if value.dtype.kind == "c":
            warn_of_real_cast(dtype)
    except Warning as warning:
        if current_observer():
            raise
        copy = _copy(target.array if type(target) is Borrowed else target)
        target = Borrowed(copy, partial(_raise, warning), copy)
        value = np.broadcast_to(np.zeros((), dtype), np.shape(value))
    return target, value


@operation
def _copy(array: Array) -> Array:
    return copy_into(empty(array, array.shape, array.dtype), array)


def _raise(error: Exception) -> None:
    raise error


def _updates_for(dtype: DType, value: Any, name: str) -> Array:
    """An integer target need not be able to hold them: -1 counts an unsigned one down."""
    if dtype.kind == "f" or is_inexact(dtype):
        with suppress(TypeError):  # Python's complex numbers, which `ufunc.at` takes with a warning
            return operand(value, name, dtype)
    return operand(value, name)


def fill_bits(fill_value: Any, dtype: DType, mode: Mode) -> int:
    """Takes in a `fill_value`, as the bits of one element."""
    if fill_value is None or mode != "fill":
        return 0
    fill = host_array(fill_value, "fill_value", dtype)
    if fill.ndim:
        raise bad_value(f"fill_value must be a scalar, not of shape {fill.shape}")
    return int.from_bytes(fill.tobytes(), "little")


def read(
    array: Array,
    subscript: Subscript,
    indices: Sequence[Array],
    mode: Bounds,
    fill: int = 0,
    out: Array | None = None,
) -> Array:
    require_output(out, subscript.shape, array.dtype)
    mode = checked_bounds(array, subscript, indices, mode)
    return _gather(array, subscript, indices, mode, fill, out)


@host_path(host.read)
def _gather(
    array: Traced,
    subscript: Subscript,
    indices: Sequence[Traced],
    mode: Bounds,
    fill: int,
    out: Traced | None,
) -> Traced:
    result = destination(out, subscript.shape, array.dtype, array, *indices)
    operands = (array, result, *indices)
    layouts = [each.layout for each in operands]
    array.trace.run(plan_gather(array.trace.spec, subscript, mode, fill, *layouts), *operands)
    return delivered(result, out)


def write(
    array: Array,
    subscript: Subscript,
    indices: Sequence[Array],
    values: Array,
    mode: Bounds,
    deterministic: bool,
) -> None:
    require_broadcast(values.shape, subscript.shape, "values")
    mode = checked_bounds(array, subscript, indices, mode)
    if array.size:
        _put(array, subscript, indices, values, mode, deterministic)


@host_path(host.put)
def _put(
    array: Traced,
    subscript: Subscript,
    indices: Sequence[Traced],
    values: Traced,
    mode: Bounds,
    deterministic: bool,
) -> None:
    if not indices:
        copy_into(array, values)
        return
    trace, (operands, layouts) = array.trace, unshared(array, values, *indices)
    if deterministic and values.size > 1:
        plan = plan_put_last(trace.spec, subscript, mode, *layouts)
    else:
        plan = plan_put(trace.spec, subscript, mode, *layouts, no_scratch=trace.no_scratch)
    trace.run(plan, *operands)


def read_masked(key: Key, out: Traced | None = None) -> Traced:
    """`view[mask]` for a key that `suits_mask_kernels`. The mask may be of any dtype."""
    array, (mask,) = key.view, key.arrays
    count, found = count_true(mask, kept_flags(mask.trace.spec, mask.layout, array.layout))
    subscript = key.subscript((count,))
    require_output(out, subscript.shape, array.dtype)
    result = destination(out, subscript.shape, array.dtype, array, mask)
    plan = plan_select(array.trace.spec, subscript, array.layout, result.layout, mask.layout)
    array.trace.run(plan, array, result, mask, found)
    return delivered(result, out)


def write_masked(key: Key, values: Traced, op: Update | None = None) -> None:
    """`view[mask] = values` for a key that `suits_mask_kernels`, or `op` of the two.

    Only values that vary along the mask make it wait for the number of true elements.
    """
    trace, (mask,) = values.trace, key.arrays
    subscript, found = key.subscript((mask.size,)), None
    axis = key.position - len(subscript.shape)  # the mask's, counted from the end
    if values.ndim >= -axis and values.shape[axis] != 1:
        count, found = count_true(mask)
        subscript = key.subscript((count,))
    require_broadcast(values.shape, subscript.shape, "values")
    operands, layouts = unshared(key.view, values, mask)
    plan = plan_masked_write(trace.spec, subscript, op, False, found is not None, *layouts)
    trace.run(plan, *operands, found)


@host_path(host.write_cyclic)
def write_cyclic(array: Traced, values: Traced, mask: Traced, by_rank: bool) -> None:
    """Write repeating values where a flat mask is true, in order of rank or of position."""
    found = ranks(mask) if by_rank and values.size > 1 else None
    subscript = on_axis(array.shape, (array.size,), None)
    operands, layouts = unshared(array, values, mask)
    plan = plan_masked_write(array.trace.spec, subscript, None, True, found is not None, *layouts)
    array.trace.run(plan, *operands, found)
