"""Reads any NumPy key: the basic part becomes a view, which the remaining arrays index."""

import operator
from dataclasses import dataclass
from types import EllipsisType
from typing import Any

import numpy as np

from cupyops._core.dtypes import BOOL, INT64
from cupyops._core.layout import Shape
from cupyops._core.selection import Selection, advanced
from cupyops._runtime.backend import Array, Backend
from cupyops._runtime.operands import array_types, is_device_array, operand

_ALL = slice(None)
_FIRST_AXIS = ((0, 1, 0),)
_VALID = (
    "only integers, slices (`:`), ellipsis (`...`), numpy.newaxis (`None`) and integer or boolean "
    "arrays are valid indices"
)


@dataclass(slots=True)
class Key:
    view: Array
    arrays: list[Array]  # integer arrays and masks
    spans: tuple[tuple[int, int, int], ...]  # as `advanced` takes them
    position: int

    @property
    def is_one_mask(self) -> bool:
        return len(self.arrays) == 1 and self.arrays[0].dtype.kind == "b"

    def selection(self, *index_shapes: Shape) -> Selection:
        """Given the shape of each index array; a mask counts as the list of its true positions."""
        return advanced(self.view.shape, self.spans, index_shapes, self.position)


def _is_basic(item: Any) -> bool:
    return item is None or isinstance(item, int | slice | EllipsisType)


def _item(backend: Backend | None, item: Any) -> Any:
    """One entry of a key as an integer, a slice, None, Ellipsis or an array."""
    if not is_device_array(item):
        if isinstance(item, slice):
            item.indices(0)  # raises for bounds that are not integers, which CuPy would truncate
        if item is None or isinstance(item, slice | EllipsisType):
            return item
        if not isinstance(item, bool | np.bool_ | np.ndarray) and hasattr(item, "__index__"):
            try:
                return operator.index(item)
            except TypeError:  # a tensor of several elements
                pass
    try:
        array = operand(backend, item, "an index")
    except TypeError as error:
        if is_device_array(item):
            raise
        raise IndexError(_VALID) from error
    if array.dtype.kind in "biu":
        return array
    if isinstance(item, list | tuple | range) and array.size == 0:
        return operand(backend, np.empty(array.shape, INT64), "an index")
    raise IndexError(f"an index has dtype {array.dtype}; {_VALID}")


def _axes_taken(item: Any) -> int:
    if item is None or item is ...:
        return 0
    return 1 if _is_basic(item) or item.dtype != BOOL else int(item.ndim)


def parse(backend: Backend | None, array: Array, key: Any) -> Key:
    if type(key) in array_types and key.dtype.kind in "iu" and array.ndim:  # the commonest key
        return Key(array, [operand(backend, key, "an index")], _FIRST_AXIS, 0)

    items = [_item(backend, item) for item in (key if isinstance(key, tuple) else (key,))]
    ellipses = sum(item is ... for item in items)
    if ellipses > 1:
        raise IndexError("an index can only have a single ellipsis ('...')")
    spare = array.ndim - sum(map(_axes_taken, items))
    if spare < 0:
        raise IndexError(
            f"too many indices for array: array is {array.ndim}-dimensional, but "
            f"{array.ndim - spare} were indexed"
        )

    basic: list[Any] = []
    arrays, spans = [], []
    axis = view_axis = 0
    for item in items:
        taken = spare if item is ... else _axes_taken(item)
        if _is_basic(item):
            if isinstance(item, int) and not -array.shape[axis] <= item < array.shape[axis]:
                raise out_of_bounds(item, axis, array.shape[axis])
            basic.append(item)
        else:
            if item.dtype == BOOL:
                _require_mask_fits(item.shape, array.shape, axis)
            basic += [_ALL] * taken
            arrays.append(item)
            spans.append((view_axis, view_axis + taken, axis))
        axis += taken
        view_axis += 1 if item is None else 0 if isinstance(item, int) else taken

    if arrays and all(item is ... or item == _ALL for item in basic):
        view = array
    else:
        whole_key = tuple(basic) if ellipses else (*basic, ...)
        view = array[whole_key] if backend is None else backend.view(array, whole_key)
    # Arrays and integers that stand together keep their place; apart, their axes come first.
    joined = [i for i, item in enumerate(items) if isinstance(item, int) or not _is_basic(item)]
    together = arrays and joined[-1] - joined[0] == len(joined) - 1
    return Key(view, arrays, tuple(spans), spans[0][0] if together else 0)


def out_of_bounds(index: int, axis: int, size: int) -> IndexError:
    return IndexError(f"index {index} is out of bounds for axis {axis} with size {size}")


def _require_mask_fits(mask: Shape, shape: Shape, start: int) -> None:
    for axis, size in enumerate(mask, start):
        if size != shape[axis] and size != 0:  # NumPy lets an empty mask select nothing
            raise IndexError(
                f"boolean index did not match indexed array along axis {axis}; size of axis is "
                f"{shape[axis]} but size of corresponding boolean axis is {size}"
            )
