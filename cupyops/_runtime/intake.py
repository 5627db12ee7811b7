"""Takes in whatever callers pass as arrays. Each comes out as a device array or a NumPy array."""

import numbers
import sys
from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cupyops._core.dtypes import C_TYPES, DType, require_supported
from cupyops._core.errors import bad_magnitude, bad_type, bad_value
from cupyops._core.layout import MAX_DIMENSIONS, Layout, byte_span
from cupyops._runtime import foreign
from cupyops._runtime.devices import array_types, backends

_REAL_TYPES = frozenset({bool, int, float})
_HOST_TYPES = _REAL_TYPES | {np.ndarray, list, tuple, range, complex}


class Borrowed(NamedTuple):
    """An array that is written in place of the caller's, whose owner must then be told."""

    array: Any
    after_write: Callable[[], None]
    returned: Any  # if the call returns it

    @property
    def dtype(self) -> DType:
        dtype: DType = self.array.dtype
        return dtype


def is_device_array(value: Any) -> bool:
    if type(value) in array_types:
        return True
    if type(value) in _HOST_TYPES or isinstance(value, np.ndarray | np.generic):
        return False
    return _is_cupys(value) or foreign.is_on_gpu(value)


def _is_cupys(value: Any) -> bool:
    if found := isinstance(value, getattr(sys.modules.get("cupy"), "ndarray", ())):
        array_types.add(type(value))
    return found


def _device_array(value: Any) -> Any:
    if type(value) not in array_types and not _is_cupys(value):
        array_types.add(type(value := foreign.cupy_view(value)))
    return value


def main_array(value: Any, name: str) -> Any:
    """The array that decides where a call runs."""
    if type(value) in array_types:
        return value
    return _device_array(value) if is_device_array(value) else host_array(value, name)


def operand(value: Any, name: str, dtype: DType | None = None) -> Any:
    """A further input. Host data is cast to `dtype`, if given; a device array never is."""
    if type(value) in array_types:
        return value
    if type(value) in _REAL_TYPES:
        return host_array(value, name, dtype)
    if is_device_array(value):
        return _device_array(value)
    first = value
    for _ in range(MAX_DIMENSIONS):  # a list may hold itself
        if not (isinstance(first, list | tuple) and first):
            break
        first = first[0]
    if is_device_array(first):
        return _stacked(value)
    return host_array(value, name, dtype)


def _stacked(nested: Sequence[Any]) -> Any:
    """One array from nested sequences whose first item is on a device."""
    arrays: list[Any] = []
    taken_in = _taken_in(nested, arrays, MAX_DIMENSIONS)
    stack = backends[arrays[0].data.device_id].stacked(taken_in)
    foreign.hand_back(arrays)
    return _device_array(stack)


def _taken_in(item: Any, arrays: list[Any], depth: int) -> Any:
    if isinstance(item, list | tuple):
        if not depth:
            raise bad_value(f"a list of arrays is nested more than {MAX_DIMENSIONS} deep")
        return [_taken_in(each, arrays, depth - 1) for each in item]
    if is_device_array(item):
        arrays.append(item := _device_array(item))
    return item


def optional_operand(value: Any, name: str) -> Any:
    return None if value is None else operand(value, name)


def target_array(value: Any, name: str) -> Any:
    """As `main_array`, for an array that the call writes to."""
    if type(value) in array_types or _is_cupys(value):
        return value
    if is_device_array(value):
        foreign.require_writable(value, name)
        array = _device_array(value)
        if foreign.is_tensor(value):
            return Borrowed(array, partial(foreign.note_write, value), array)
        return array
    if not isinstance(value, np.ndarray):
        raise bad_type(f"{name} is written in place and must be an array, not {type(value)}")
    if not value.flags.writeable:
        raise bad_value(f"{name} is read-only")
    array = host_array(value, name)
    if value.dtype.isnative:
        return array
    return _in_native_order(value, array)


def _in_native_order(target: NDArray[Any], values: NDArray[Any]) -> Borrowed:
    """A copy whose elements alias as the target's do. Only those that change are written back."""
    low, high = byte_span(Layout(target.shape, target.strides, values.dtype))
    copy = np.ndarray(target.shape, values.dtype, bytearray(high - low), -low, target.strides)
    copy[...] = values
    bits = np.dtype((np.void, values.itemsize))
    return Borrowed(
        copy, lambda: np.copyto(target, copy, where=copy.view(bits) != values.view(bits)), target
    )


def output_array(out: Any, main: Any) -> Any:
    """An `out=` argument, which must be where the main array is."""
    if is_device_array(out) == (on_host := type(main) is np.ndarray):
        raise bad_type(f"out must be a {'NumPy' if on_host else 'GPU'} array, as the input is")
    return target_array(out, "out")


def host_array(value: Any, name: str, dtype: DType | None = None) -> NDArray[Any]:
    """Numbers in native byte order, with a dtype that the kernels know."""
    if dtype is not None and (type(value) in _REAL_TYPES or _is_list_of_reals(value)):
        return _cast(value, name, dtype)
    value = foreign.resolved(value)
    _require_unmasked(value, name)
    array = np.asarray(_require_unmasked(_cast(value, name, None), name))  # from `__array__`
    if array.dtype == object:  # such as integers beyond 64 bits, and fractions
        _require_numbers(array, name, in_64_bits=dtype is None)
    elif array.dtype.kind not in "biufc" and not np.can_cast(array.dtype, complex):
        require_supported(array.dtype, name)
    if dtype is not None and dtype != array.dtype:
        return _cast(value, name, dtype)  # from the original, as NumPy checks Python's integers
    if not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder("="))
    if array.dtype not in C_TYPES:
        require_supported(array.dtype, name)
    return array


def _cast(value: Any, name: str, dtype: DType | None) -> NDArray[Any]:
    try:
        return np.asanyarray(value) if dtype is None else np.asarray(value, dtype)
    except OverflowError as error:
        raise bad_magnitude(f"{name} holds a number that does not fit {dtype}: {error}") from None
    except (TypeError, ValueError) as error:
        kind = bad_type if isinstance(error, TypeError) else bad_value
        raise kind(f"{name} cannot be made an array of {dtype or 'numbers'}: {error}") from None


def _require_numbers(objects: NDArray[Any], name: str, in_64_bits: bool) -> None:
    for each in objects.ravel():
        if not isinstance(each, numbers.Number | np.bool_):
            raise bad_type(f"{name} must hold numbers, not {each!r}")
        if in_64_bits and isinstance(each, int) and not -(2**63) <= each < 2**64:
            raise bad_magnitude(f"{name} holds {each}, which does not fit in 64 bits")


def _innermost(items: Sequence[Any]) -> tuple[Sequence[Any], set[type]]:
    """The items of nested lists, as far down as all are lists, and their types."""
    for _ in range(MAX_DIMENSIONS):
        if not (types := set(map(type, items))) or not types <= {list, tuple}:
            break
        items = list(chain.from_iterable(items))
    return items, types


def _is_list_of_reals(value: Any) -> bool:
    return isinstance(value, list | tuple) and _innermost(value)[1] <= _REAL_TYPES


def _require_unmasked(value: Any, name: str) -> Any:
    if _has_masked_elements(value):
        raise bad_type(f"{name} is a masked array, and its mask would be lost; fill it first")
    return value


def _has_masked_elements(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return type(value) is not np.ndarray and bool(np.any(getattr(value, "mask", False)))
    if not isinstance(value, Sequence) or isinstance(value, str | bytes | range | memoryview):
        return False
    items, types = _innermost(value)
    if types <= {list, tuple}:  # empty, or nested too deeply for NumPy, which will say so
        return False
    may_hide = any(issubclass(kind, np.ndarray | Sequence) for kind in types - {np.ndarray})
    return may_hide and any(map(_has_masked_elements, items))
