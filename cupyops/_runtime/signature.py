"""A call's arguments in two forms: as a key for caches, and as the inputs of a trace.

The key has two parts. `kinds` is what a program is always specific to: devices, dtypes, numbers of
dimensions, and arguments that are not numbers. `sizes` are the integers: shapes, strides,
alignments and integer arguments. The two functions here must go through them in the same order.
"""

from collections.abc import Iterable, Iterator
from types import NoneType
from typing import Any, NamedTuple

import numpy as np

from cupyops._core.dtypes import BOOL, require_supported
from cupyops._core.errors import bad_value
from cupyops._core.layout import BY_VALUE, PACK_BYTES, Layout
from cupyops._runtime.backend import Backend
from cupyops._runtime.devices import array_types, backends
from cupyops._runtime.intake import Borrowed
from cupyops._runtime.tracing import Trace


class Uploaded(NamedTuple):
    """A host array, with its copy on the device."""

    host: Any
    array: Any


_ndarray = np.ndarray
_PLAIN_TYPES = frozenset({NoneType, bool, str})  # no other entry of `kinds` starts with one


def describe(
    arguments: Iterable[Any],
    kinds: list[Any],
    sizes: list[Any],
    arrays: list[Any],
    addresses: list[int | bytes],
) -> bool:
    """Extends the lists. False if an argument must first be uploaded or unwrapped."""
    for argument in arguments:
        kind = type(argument)
        if kind in _PLAIN_TYPES:
            kinds.append(argument)
        elif kind in array_types:
            data = argument.data
            arrays.append(argument)
            addresses.append(address := data.ptr)
            kinds.append(backends[data.device_id])  # `append` is faster than `+=`
            kinds.append(argument.dtype)
            kinds.append(argument.ndim)
            sizes.append(argument.shape)
            sizes.append(argument.strides)
            sizes.append(address % PACK_BYTES)
        elif kind is int:
            kinds.append(int)
            sizes.append(argument)
        elif kind is tuple or kind is slice:
            items = argument if kind is tuple else (argument.start, argument.stop, argument.step)
            kinds += kind, len(items)
            if not describe(items, kinds, sizes, arrays, addresses):
                return False
        elif kind is Uploaded:
            kinds.append(kind)
            describe((argument.array,), kinds, sizes, arrays, addresses)
            arrays[-1] = argument.host  # for the program's inspections
        elif kind is not _ndarray and kind is not Borrowed:
            kinds += kind, argument
        elif kind is Borrowed or argument.ndim:
            return False
        elif argument.dtype == BOOL:  # as an index, its value decides the result's shape
            kinds += kind, bool(argument)
        else:  # a scalar travels as a kernel argument
            kinds += kind, argument.dtype
            arrays.append(argument)
            addresses.append(argument.tobytes())
    return True


def traced(argument: Any, name: str, backend: Backend, trace: Trace, sizes: Iterator[Any]) -> Any:
    """`argument`, with `Traced` arrays, and with the next of `sizes` in place of its own."""
    kind = type(argument)
    if is_uploaded := kind is Uploaded:
        argument = argument.array
    if is_uploaded or kind in array_types:
        require_supported(argument.dtype, name)
        if backends[argument.data.device_id] is not backend:
            raise bad_value(f"{name} is on another device than the main array")
        layout = Layout(next(sizes), next(sizes), argument.dtype, next(sizes))
        return trace.argument(layout, is_from_host=is_uploaded)
    if kind is int:
        return next(sizes)
    if kind is tuple:
        return tuple([traced(each, name, backend, trace, sizes) for each in argument])
    if kind is slice:
        bounds = (argument.start, argument.stop, argument.step)
        return slice(*traced(bounds, name, backend, trace, sizes))
    if kind is not _ndarray:
        return argument
    if argument.dtype == BOOL:
        return trace.constant(argument, BOOL)
    return trace.argument(Layout((), (), argument.dtype, BY_VALUE), is_from_host=True)
