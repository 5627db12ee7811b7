"""A call's arguments in two forms: as a key for caches, and as the inputs of a trace.

A `Signature` is the types of a call's arguments, as far down as tuples and slices go. It spells the
code that reads the key of any call with those types, so that no call has to walk its arguments.

A key has two parts. The *kinds* are what a program is always specific to: devices, dtypes, numbers
of dimensions, and arguments that are not numbers. The *sizes* are the integers: shapes, strides,
alignments and integer arguments.
"""

import math
import struct
from bisect import bisect_left
from collections.abc import Callable, Container, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from cupyops._core.dtypes import BOOL, C_TYPES, COMPLEX128, FLOAT64, INT64, DType, require_supported
from cupyops._core.errors import bad_magnitude, bad_value
from cupyops._core.layout import BY_VALUE, PACK_BYTES, Layout
from cupyops._runtime.backend import Backend
from cupyops._runtime.devices import array_types, backends
from cupyops._runtime.source import WORD_MASK
from cupyops._runtime.tracing import Number, Trace, Traced


class Uploaded(NamedTuple):
    """A host array, with its copy on the device."""

    host: Any
    array: Any


# For each bit length, the most bits of an integer type that has no room for one more.
_INTEGER_WIDTHS = [next(n for n in (7, 8, 15, 16, 31, 32, 63, 64) if n >= i) for i in range(65)]


def _width(value: int) -> int | None:
    """All that decides which integer types hold a value. It is complemented for a negative one."""
    if (bits := (~value if value < 0 else value).bit_length()) > 64 - (value < 0):
        return None
    return ~_INTEGER_WIDTHS[bits] if value < 0 else _INTEGER_WIDTHS[bits]


_FLOAT_LIMITS = [float(np.finfo(each).max) for each in (np.float16, np.float32, np.float64)]


def _limit(value: complex) -> float:
    """The greatest value of the narrowest float type that holds a number's finite parts."""
    parts = [abs(each) for each in (value.real, value.imag) if math.isfinite(each)]
    return _FLOAT_LIMITS[bisect_left(_FLOAT_LIMITS, max(parts, default=0))]


# Code for what a program may know of a number's magnitude. The common case needs no call.
_SMALL = _FLOAT_LIMITS[0]
_MAGNITUDES: dict[type, str] = {
    int: "width({0})",
    float: f"{_SMALL} if {-_SMALL} <= {{0}} <= {_SMALL} else limit({{0}})",
    complex: "limit({0})",
}
# How each of Python's numbers travels as a kernel argument: its dtype, and code for its bits.
_NUMBERS: dict[type, tuple[DType, str]] = {
    bool: (BOOL, "pack('?', {})"),
    int: (INT64, f"pack('Q', {{}} & {WORD_MASK})"),
    float: (FLOAT64, "pack('d', {})"),
    complex: (COMPLEX128, "pack('dd', {0}.real, {0}.imag)"),
}
NUMPY_SCALARS = frozenset({np.longlong, np.ulonglong, *[dtype.type for dtype in C_TYPES]})
_HELPERS = {"backends": backends, "pack": struct.pack, "width": _width, "limit": _limit}


class Signature:
    """The code is in terms of x0, x1 and so on for the arguments, and of `constants`."""

    def __init__(
        self, arguments: Sequence[Any], names: Sequence[str], numbers: Container[str]
    ) -> None:
        """In the parameters that are named in `numbers`, Python's and NumPy's travel by value."""
        self.constants: dict[str, Any] = dict(_HELPERS)
        self.conditions: list[str] = []  # on the items of tuples and slices, and on host arrays
        self.statements: list[str] = []  # that the rest needs
        self.kinds: list[str] = []
        self.ranks: list[str] = []  # more kinds, which the sizes imply
        self.sizes: list[str] = []
        self.size_names: list[str] = []  # for a contributor
        self.operands: list[str] = []  # for each array: the array, then its address or its bits
        self.pointers: list[bool] = []  # for each array: whether it has an address
        self._backend = -1  # among the kinds: that of the first array
        self._inputs = [
            self._read(argument, f"x{i}", name, name in numbers)
            for i, (argument, name) in enumerate(zip(arguments, names, strict=True))
        ]

    def backend(self, key: Sequence[Any]) -> Backend:
        backend: Backend = key[self._backend]
        return backend

    def traced(
        self, arguments: Sequence[Any], backend: Backend, trace: Trace, sizes: Iterator[Any]
    ) -> list[Any]:
        """`arguments`, with `Traced` arrays, and with `sizes` in place of their own."""
        context = _Context(backend, trace, sizes)
        return [each(value, context) for each, value in zip(self._inputs, arguments, strict=True)]

    def _read(self, value: Any, x: str, name: str, has_numbers: bool) -> "_Input":
        kind = type(value)
        if kind is Uploaded:
            self._read_array(f"{x}.array", x, name)
            self.operands[-2] = x  # so that the program can both inspect it and return it
            return lambda value, context: context.array(value.array, name, is_from_host=True)
        if kind in array_types:
            self._read_array(x, x, name)
            return lambda value, context: context.array(value, name)
        if kind is tuple or kind is slice:
            return self._read_items(value, x, name, has_numbers)
        if kind is np.ndarray:  # a bool's value counts, since as an index it decides a shape
            self.conditions.append(f"not {x}.ndim")
            self.kinds += f"{x}.dtype", f"{x}.dtype.kind == 'b' and bool({x})"
            self._by_value(x, f"{x}.tobytes()")
            return lambda value, context: context.scalar(value)
        if has_numbers and kind in _NUMBERS:
            self.kinds += [_MAGNITUDES[kind].format(x)] if kind in _MAGNITUDES else []
            self._by_value(x, _NUMBERS[kind][1].format(x))
            return lambda value, context: context.number(value, name)
        if has_numbers and kind in NUMPY_SCALARS:
            code = value.dtype.char  # which for a real type is also `struct`'s, and that is quicker
            self._by_value(x, f"{x}.tobytes()" if code in "EFD" else f"pack('{code}', {x})")
            return lambda value, context: context.trace.argument(
                Layout((), (), value.dtype, BY_VALUE), is_from_host=True
            )
        if kind is int:
            self._size(x, name)
            return lambda value, context: next(context.sizes)
        if isinstance(value, float | complex | np.inexact):  # as 0.0 equals -0.0, and NaN nothing
            self.kinds.append(f"{x}.hex()" if kind is float else f"repr({x})")
        elif value is not None:
            self.kinds.append(x)
        return lambda value, context: value

    def _size(self, code: str, name: str) -> None:
        self.sizes.append(code)
        self.size_names.append(name)

    def _by_value(self, x: str, bits: str) -> None:
        self.operands += x, bits
        self.pointers.append(False)

    def _read_array(self, array: str, x: str, name: str) -> None:
        self._backend = len(self.kinds) if self._backend < 0 else self._backend
        self.statements.append(f"{x}_data = {array}.data; {x}_address = {x}_data.ptr")
        self.kinds += f"backends[{x}_data.device_id]", f"{array}.dtype"
        self.ranks.append(f"{array}.ndim")
        self._size(f"{array}.shape", f"{name}.shape")
        self._size(f"{array}.strides", f"{name}.strides")
        self._size(f"{x}_address % {PACK_BYTES}", f"{name}'s address % {PACK_BYTES}")
        self.operands += array, f"{x}_address"
        self.pointers.append(True)

    def _read_items(self, value: Any, x: str, name: str, has_numbers: bool) -> "_Input":
        if is_tuple := type(value) is tuple:
            self.conditions.append(f"len({x}) == {len(value)}")
        getters = [f"[{i}]" for i in range(len(value))] if is_tuple else _SLICE_GETTERS
        inputs = []
        for i, (item, getter) in enumerate(zip(items_of(value), getters, strict=True)):
            self.constants[type_name := f"t{len(self.constants)}"] = type(item)
            self.conditions.append(f"type({x}_{i} := {x}{getter}) is {type_name}")
            inputs.append(self._read(item, f"{x}_{i}", name, has_numbers and is_tuple))

        def traced(value: Any, context: _Context) -> Any:
            items = [each(x, context) for each, x in zip(inputs, items_of(value), strict=True)]
            return tuple(items) if is_tuple else slice(*items)

        return traced


_SLICE_GETTERS = [".start", ".stop", ".step"]


def items_of(value: tuple[Any, ...] | slice) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) else (value.start, value.stop, value.step)


class _Context(NamedTuple):
    """Makes the inputs of one trace."""

    backend: Backend
    trace: Trace
    sizes: Iterator[Any]

    def array(self, array: Any, name: str, is_from_host: bool = False) -> Traced:
        require_supported(array.dtype, name)
        if backends[array.data.device_id] is not self.backend:
            raise bad_value(f"{name} is on another device than the main array")
        layout = Layout(next(self.sizes), next(self.sizes), array.dtype, next(self.sizes))
        return self.trace.argument(layout, is_from_host)

    def scalar(self, array: Any) -> Traced:
        argument = self.trace.argument(Layout((), (), array.dtype, BY_VALUE), is_from_host=True)
        return self.trace.constant(array, BOOL) if array.dtype == BOOL else argument

    def number(self, value: Any, name: str) -> Traced:
        dtype, number = number_of(value, name)
        return self.trace.argument(Layout((), (), dtype, BY_VALUE), True, number)


_Input = Callable[[Any, _Context], Any]


def number_of(value: Any, name: str) -> tuple[DType, Number]:
    """The dtype that one of Python's numbers travels in, and what a program may know of it."""
    kind = type(value)
    if kind is not int:
        return _NUMBERS[kind][0], Number(kind, _limit(value))
    if (width := _width(value)) is None:
        raise bad_magnitude(f"{name} is an integer that does not fit in 64 bits")
    dtype = np.dtype(np.uint64) if width == 64 else INT64
    return dtype, Number(int, -(1 << ~width) if width < 0 else (1 << width) - 1)


def constant_number(trace: Trace, value: Any, name: str) -> Traced:
    """One of Python's numbers that is a part of the program, and promotes as an argument would."""
    dtype, number = number_of(value, name)
    return Traced(trace, trace.constant(value, dtype).operand, None, number)
