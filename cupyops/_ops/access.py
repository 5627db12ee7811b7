"""Reads and writes through a `Selection` or a mask, on a device or on the host.

The public indexing functions differ only in how they arrive at a selection.
"""

import sys
import traceback
import warnings
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

import numpy as np

from cupyops._core.dtypes import DType
from cupyops._core.layout import Layout, require_broadcast
from cupyops._core.operations import Update
from cupyops._core.options import Mode
from cupyops._core.selection import Selection, on_axis
from cupyops._host import indexing as host
from cupyops._ops.copying import delivered, destination, unshared
from cupyops._ops.indices import count_true, require_in_range
from cupyops._ops.keys import Key
from cupyops._planning.indexing.gather import plan_gather
from cupyops._planning.indexing.put import plan_put
from cupyops._planning.indexing.put_last import plan_put_last
from cupyops._planning.masks.compaction import plan_masked_write, plan_select
from cupyops._runtime.backend import Array, Backend, ScratchError
from cupyops._runtime.operands import layout_of, operand, output_array
from cupyops._runtime.replay import forbid_replay


def values_for(
    backend: Backend | None, dtype: DType, value: Any, name: str, cast: bool = True
) -> Array:
    """Values on their way into an array of `dtype`. Only those on the host are `cast` here."""
    values = operand(backend, value, name, dtype if cast else None)
    if values.dtype.kind == "c" and dtype.kind not in "cb":
        _warn_of_imaginary_part()
    return values


def _warn_of_imaginary_part() -> None:
    """Points at the caller's line, as Python shows a warning only once for each line."""
    forbid_replay()
    ours = takewhile(
        lambda entry: entry[0].f_globals.get("__name__", "").partition(".")[0] == "cupyops",
        traceback.walk_stack(sys._getframe()),
    )
    message = "Casting complex values to real discards the imaginary part"
    warnings.warn(message, np.exceptions.ComplexWarning, stacklevel=len(list(ours)) + 1)


def read(
    backend: Backend | None,
    array: Array,
    selection: Selection,
    indices: Sequence[Array],
    mode: Mode,
    fill_value: Any = None,
    out: Any = None,
) -> Array:
    if out is not None:
        out = output_array(backend, out, selection.shape, array.dtype)
    fill = bytes(array.dtype.itemsize)
    if mode == "fill" and fill_value is not None:
        if np.ndim(fill_value):
            raise ValueError(f"fill_value must be a scalar, not of shape {np.shape(fill_value)}")
        fill = np.asarray(fill_value, array.dtype).tobytes()
    require_in_range(backend, array, selection, indices, mode)
    if backend is None:
        result = host.gather(array, selection, indices, mode, np.frombuffer(fill, array.dtype)[0])
        if out is None:
            return result[()] if result.ndim == 0 else result
        out[...] = result
        return out
    result = destination(backend, out, selection.shape, array.dtype, array, *indices)
    operands = (array, result, *indices)
    backend.run(
        plan_gather(backend.spec, selection, mode, fill, *map(layout_of, operands)), *operands
    )
    return delivered(backend, result, out)


def write(
    backend: Backend | None,
    array: Array,
    selection: Selection,
    indices: Sequence[Array],
    values: Array,
    mode: Mode,
    deterministic: bool,
) -> None:
    require_broadcast(values.shape, selection.shape, "values")
    require_in_range(backend, array, selection, indices, mode)
    if not array.size:
        return
    if backend is None:
        host.put(array, selection, indices, values, mode)
        return
    operands, layouts = unshared(backend, array, values, *indices)
    if deterministic and indices and values.size > 1:
        backend.run(plan_put_last(backend.spec, selection, mode, *layouts), *operands)
        return
    try:
        backend.run(plan_put(backend.spec, selection, mode, *layouts), *operands)
    except ScratchError:  # nothing has been launched
        backend.run(plan_put(backend.spec, selection, mode, *layouts, no_scratch=True), *operands)


def _for_any_count(key: Key, dense: Layout) -> tuple[Selection, Layout]:
    """A one-mask key's selection and dense side, stretched as if the whole mask were true.

    The kernels learn the true count from the mask, so one plan can serve every count.
    """
    size = key.arrays[0].size
    selection, shape = key.selection((size,)), list(dense.shape)
    shape[key.position - len(selection.shape)] = size
    return selection, dense._replace(shape=tuple(shape))


def read_masked(backend: Backend, key: Key, out: Any = None) -> Array:
    """`view[mask]` for a key with one mask, whose elements may be of any dtype."""
    array, (mask,) = key.view, key.arrays
    count, ranks = count_true(backend, mask)
    selection = key.selection((count,))
    if out is not None:
        out = output_array(backend, out, selection.shape, array.dtype)
    result = destination(backend, out, selection.shape, array.dtype, array, mask)
    dense = layout_of(result)
    if count > 1:
        selection, dense = _for_any_count(key, dense)
    plan = plan_select(backend.spec, selection, layout_of(array), dense, layout_of(mask))
    backend.run(plan, array, result, mask, ranks)
    return delivered(backend, result, out)


def write_masked(backend: Backend, key: Key, values: Array, op: Update | None = None) -> None:
    """`view[mask] = values` for a key with one mask, or `op` of the two.

    Only values that vary along the mask make it wait for the number of true elements.
    """
    (mask,) = key.arrays
    selection, count, ranks = key.selection((mask.size,)), 0, None
    axis = key.position - len(selection.shape)  # the mask's, counted from the end
    if values.ndim >= -axis and values.shape[axis] != 1:
        count, ranks = count_true(backend, mask)
        selection = key.selection((count,))
    require_broadcast(values.shape, selection.shape, "values")
    operands, layouts = unshared(backend, key.view, values, mask)
    if count > 1:
        selection, layouts[1] = _for_any_count(key, layouts[1])
    plan = plan_masked_write(backend.spec, selection, op, False, ranks is not None, *layouts)
    backend.run(plan, *operands, ranks)


def write_cyclic(
    backend: Backend, array: Array, values: Array, mask: Array, ranks: Array | None
) -> None:
    """Write repeating values where a flat mask is true: by rank if given, else by position."""
    selection = on_axis(array.shape, (array.size,), None)
    operands, layouts = unshared(backend, array, values, mask)
    plan = plan_masked_write(backend.spec, selection, None, True, ranks is not None, *layouts)
    backend.run(plan, *operands, ranks)
