"""What serves `cupy.delete`. It is not public."""

from typing import Any

from cupyops._core.arguments import axis_index, optional_integer
from cupyops._core.dtypes import BOOL
from cupyops._core.errors import bad_index, bad_value
from cupyops._core.options import Mode, bounds_for, hook_mode, write_mode
from cupyops._core.subscript import on_axis
from cupyops._core.views import slice_range
from cupyops._ops.steps.access import read_masked, write, write_masked
from cupyops._ops.steps.copying import copy_into, filled, scalar
from cupyops._ops.steps.indices import without_masks
from cupyops._ops.steps.keys import Key, given_key, parse
from cupyops._runtime.dispatch import operation
from cupyops._runtime.intake import main_array
from cupyops._runtime.tracing import Array, Traced


def delete(arr: Any, indices: Any, axis: int | None = None) -> Array:
    """A copy of a device array, without the slices along `axis` that `indices` selects."""
    (key,), mode = given_key((indices,)), write_mode(hook_mode())
    return _delete(main_array(arr, "arr"), key, optional_integer(axis, "axis"), mode)


@operation
def _delete(arr: Traced, key: Any, axis: int | None, mode: Mode) -> Array:
    if key is None or key is ...:
        raise bad_index("indices must be an integer, a slice or an array")
    axis = None if axis is None else axis_index(axis, arr.ndim)
    (lookup,) = on_axis(arr.shape, (0,), axis).lookups
    start, stop, end, label = lookup
    length = lookup.size(arr.shape)
    if isinstance(key, Traced) and key.dtype == BOOL and key.shape != (length,):
        raise bad_value(f"a mask to delete by must have shape {(length,)}, not {key.shape}")
    if stop - start == 1 and (run := _run(key, length)):
        return _without_run(arr, start, *run)

    kept = filled(arr.trace.temporary((length,), BOOL), True)
    deleted, false = parse(kept, key), scalar(arr, False, BOOL)
    if deleted.suits_mask_kernels:
        write_masked(deleted, false)
    else:
        write(
            deleted.view,
            *without_masks(deleted),
            false,
            bounds_for(mode, "delete", "indices"),
            False,
        )
    return read_masked(Key(arr, [kept], ((start, stop, label),), end - 1))


def _run(key: Any, length: int) -> tuple[int, int] | None:
    """The start and length of what the key selects, if that is plainly consecutive."""
    if isinstance(key, int) and -length <= key < length:
        return key + length if key < 0 else key, 1
    if isinstance(key, slice) and key.step in (None, 1):
        return slice_range(key, length)[:2]
    return None


def _without_run(arr: Traced, axis: int, first: int, count: int) -> Traced:
    """Two copies, and no wait."""
    shape, before = list(arr.shape), [slice(None)] * axis
    shape[axis] -= count
    result = arr.trace.empty(tuple(shape), arr.dtype)
    copy_into(result[*before, :first], arr[*before, :first])
    copy_into(result[*before, first:], arr[*before, first + count :])
    return result
