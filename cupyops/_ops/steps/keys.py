"""Reads any NumPy key: the basic part becomes a view, which the remaining arrays index."""

import operator
from dataclasses import dataclass
from types import EllipsisType
from typing import Any

import numpy as np

from cupyops._core.arguments import optional_integer
from cupyops._core.dtypes import BOOL, INT64
from cupyops._core.errors import bad_index, bad_value, is_rejection
from cupyops._core.layout import MAX_DIMENSIONS, Shape
from cupyops._core.subscript import Subscript, advanced
from cupyops._runtime.devices import array_types
from cupyops._runtime.intake import operand
from cupyops._runtime.tracing import Array, Traced

_ALL = slice(None)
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
    def suits_mask_kernels(self) -> bool:
        is_one_mask = len(self.arrays) == 1 and self.arrays[0].dtype.kind == "b"
        return is_one_mask and isinstance(self.view, Traced)

    def subscript(self, *index_shapes: Shape) -> Subscript:
        """Given the shape of each index array; a mask counts as the list of its true positions."""
        return advanced(self.view.shape, self.spans, index_shapes, self.position)


def given_key(key: Any) -> Any:
    """Takes a key in: an integer, a slice, None, Ellipsis or an array, or a tuple of such."""
    for item in key if type(key) is tuple else (key,):
        if type(item) is not int and not (type(item) in array_types and item.dtype.kind in "biu"):
            return tuple(map(_item, key)) if isinstance(key, tuple) else _item(key)
    return key


def _item(item: Any) -> Any:
    if type(item) is slice:
        bounds = [
            optional_integer(n, "a slice's bound") for n in (item.start, item.stop, item.step)
        ]
        if bounds[-1] == 0:
            raise bad_value("slice step cannot be zero")
        return slice(*bounds)
    if item is None or item is ... or type(item) is int:
        return item
    try:
        if type(item) not in array_types and _counts_as_integer(item):
            return operator.index(item)
        array = operand(item, "an index")
    except (TypeError, OverflowError) as error:
        if not is_rejection(error):
            raise
        raise bad_index(f"{error}; {_VALID}") from None
    if array.dtype.kind in "biu":
        return array
    if isinstance(item, list | tuple | range) and array.size == 0:
        return np.empty(array.shape, INT64)
    raise bad_index(f"an index has dtype {array.dtype}; {_VALID}")


def _counts_as_integer(item: Any) -> bool:
    """PyTorch gives `__index__` to any tensor of one element, even a boolean one or a vector."""
    is_array = hasattr(item, "ndim") and not isinstance(item, np.integer)
    return hasattr(item, "__index__") and not is_array and not isinstance(item, bool)


def _is_basic(item: Any) -> bool:
    return item is None or isinstance(item, int | slice | EllipsisType)


def _axes_taken(item: Any) -> int:
    if item is None or item is ...:
        return 0
    return 1 if _is_basic(item) or item.dtype != BOOL else int(item.ndim)


def parse(array: Array, key: Any) -> Key:
    """For what `given_key` gave."""
    items = key if isinstance(key, tuple) else (key,)
    ellipses = sum(item is ... for item in items)
    if ellipses > 1:
        raise bad_index("an index can only have a single ellipsis ('...')")
    spare = array.ndim - sum(map(_axes_taken, items))
    if spare < 0:
        raise bad_index(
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
                raise bad_index(out_of_bounds(item, axis, array.shape[axis]))
            basic.append(item)
        else:
            if item.dtype == BOOL:
                _require_mask_fits(item.shape, array.shape, axis)
            basic += [_ALL] * taken
            arrays.append(item)
            spans.append((view_axis, view_axis + taken, axis))
        axis += taken
        view_axis += 1 if item is None else 0 if isinstance(item, int) else taken

    if (ndim := view_axis + (0 if ellipses else spare)) > MAX_DIMENSIONS:
        raise bad_index(f"the selection would have {ndim} dimensions, over {MAX_DIMENSIONS}")
    view = array[tuple(basic) if ellipses else (*basic, ...)]
    # Arrays and integers that stand together keep their place; apart, their axes come first.
    joined = [i for i, item in enumerate(items) if isinstance(item, int) or not _is_basic(item)]
    together = arrays and joined[-1] - joined[0] == len(joined) - 1
    return Key(view, arrays, tuple(spans), spans[0][0] if together else 0)


def out_of_bounds(index: int, axis: int, size: int) -> str:
    return f"index {index} is out of bounds for axis {axis} with size {size}"


def _require_mask_fits(mask: Shape, shape: Shape, start: int) -> None:
    for axis, size in enumerate(mask, start):
        if size != shape[axis] and size != 0:  # NumPy lets an empty mask select nothing
            raise bad_index(
                f"boolean index did not match indexed array along axis {axis}; size of axis is "
                f"{shape[axis]} but size of corresponding boolean axis is {size}"
            )
