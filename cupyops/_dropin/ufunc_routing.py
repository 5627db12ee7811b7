"""Routes operators and ufuncs, which are most of a program's calls, by their arguments' types.

A hook looks those up, and calls the front of an operation with no frame in between. What it gets
back is the result, or the reason why the call is CuPy's. Both look-ups are cached.

While `cupy.fuse` traces a function, a call that would write to a real array is CuPy's to refuse.
"""

from typing import Any

import numpy as np
from cupy import ndarray

from cupyops._core.errors import UnsupportedDeviceError, is_rejection
from cupyops._core.ufuncs import UFUNCS
from cupyops._dropin.calls import note_passed
from cupyops._dropin.counts import Counts
from cupyops._dropin.routing import UNUSUAL, Hook, is_passed_on, pass_on
from cupyops._dropin.wrapping import Function
from cupyops._ops import arithmetic
from cupyops._runtime.cupy_compat import SPECIAL_POWERS, is_fusing
from cupyops._runtime.devices import array_types
from cupyops._runtime.faults import is_late
from cupyops._runtime.signature import NUMPY_SCALARS

Types = tuple[type, ...]

_OPERANDS = NUMPY_SCALARS | {ndarray, bool, int, float, complex}

array_types.add(ndarray)


def _refusal(types: Types) -> str | None:
    """Other types may override the call, or decide the type of its result."""
    if ndarray in types and _OPERANDS.issuperset(types):
        return None
    is_subclass = any(each is not ndarray and issubclass(each, ndarray) for each in types)
    return "ndarray subclass" if is_subclass else "not a CuPy array"


class Fronts(dict[Types, Function]):
    """For the types of some operands, the function that takes them and then a ufunc's name."""

    def __init__(self, operation: Any, arity: int, with_out: Any = None) -> None:
        """`with_out` is the operation that takes one more operand, to write to."""
        self.operation, self.arity, self.with_out = operation, arity, with_out

    def __missing__(self, types: Types) -> Function:
        if reason := _refusal(types):  # not kept, as a program may make types without end
            return lambda *arguments: reason
        operation = self.operation
        if len(types) == self.arity + 1 and types[0] is types[-1] is ndarray:
            operation = self.with_out
        elif len(types) != self.arity:
            return lambda *arguments: general(arguments[-1], arguments[:-1], {})
        if types[0] is not ndarray:
            self[types] = lambda a, b, name: REFLECTED[types[::-1]](b, a, name)
        elif front := operation.fronts.get((*types, str)):  # which the first call has made
            self[types] = front
        return self.get(types, operation)


UNARY = Fronts(arithmetic.unary, 1, arithmetic.unary_into)
BINARY = Fronts(arithmetic.binary, 2, arithmetic.binary_into)
TERNARY = Fronts(arithmetic.ternary, 3)
REFLECTED, IN_PLACE = Fronts(arithmetic.reflected, 2), Fronts(arithmetic.in_place, 2)


class _Powers(Fronts):
    def __missing__(self, types: Types) -> Function:
        if types[0] is not ndarray or not (special := SPECIAL_POWERS.get(types[1])):
            return BINARY[types]

        def power(a: Any, exponent: Any, name: str) -> Any:
            if exponent in special:
                return arithmetic.raised(a, exponent)
            return BINARY[types](a, exponent, name)

        return self.setdefault(types, power)


POWERS = _Powers(arithmetic.binary, 2)  # for `a ** b`, but not for `**=` or `power`


def general(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """A call that may have `out`, by position or by name, and `dtype`."""
    arity = UFUNCS[name].arity
    out, dtype = kwargs.get("out"), kwargs.get("dtype")
    keywords = ("out" in kwargs) + ("dtype" in kwargs)
    if len(args) == arity + 1 and out is None:
        args, out = args[:arity], args[arity]
    elif type(out) is tuple and len(out) == 1:
        (out,) = out
    if len(args) != arity or len(kwargs) != keywords:
        return UNUSUAL
    if reason := _refusal(tuple(map(type, args if out is None else (*args, out)))):
        return reason
    if out is not None and type(out) is not ndarray:
        return UNUSUAL
    try:
        dtype = None if dtype is None else np.dtype(dtype)
    except (TypeError, ValueError):
        return UNUSUAL
    return arithmetic.general(args, out, dtype, name)


def _reason_to_pass(error: Exception) -> str | None:
    """None if the caller should see `error`."""
    if isinstance(error, UnsupportedDeviceError):
        return "unsupported GPU"
    if is_rejection(error) and not is_late(error):
        return f"input that cupyops rejects ({type(error).__name__})"
    return None


def routed_operator(fronts: Fronts, hook: Hook, counts: Counts, original: Function) -> Function:
    """What replaces a method such as `__add__`. Like CuPy's, `__pow__` ignores a modulus."""
    name, count_served, writes = hook.name, counts.count_served, fronts is IN_PLACE

    def operator(a: Any, b: Any, modulus: Any = None, /) -> Any:
        if is_passed_on() or (writes and is_fusing()):
            return original(a, b)
        try:
            result = fronts[type(a), type(b)](a, b, name)
        except Exception as error:
            if (result := _reason_to_pass(error)) is None:
                raise
        if type(result) is str:
            return pass_on(result, counts, original, (a, b), {})
        count_served()
        return result

    return operator


def routed_ufunc(hook: Hook, counts: Counts, original: Function) -> Function:
    """What replaces a ufunc's call, or a unary operator. Neither of CuPy's calls another hook."""
    name, count_served, arity = hook.name, counts.count_served, UFUNCS[hook.name].arity
    fronts = UNARY if arity == 1 else BINARY

    def ufunc(*args: Any, **kwargs: Any) -> Any:
        if is_passed_on() or ((kwargs or len(args) > arity) and is_fusing()):
            return original(*args, **kwargs)
        try:
            match args:  # spelled out, as starred arguments cost more
                case (a,) if not kwargs:
                    result = fronts[type(a),](a, name)
                case (a, b) if not kwargs:
                    result = fronts[type(a), type(b)](a, b, name)
                case _ if not kwargs:
                    result = fronts[tuple(map(type, args))](*args, name)
                case _ if (
                    len(args) == arity and len(kwargs) == 1 and type(kwargs.get("out")) is ndarray
                ):
                    result = fronts[*map(type, args), ndarray](*args, kwargs["out"], name)
                case _:
                    result = general(name, args, kwargs)
        except Exception as error:
            if (result := _reason_to_pass(error)) is None:
                raise
        if type(result) is str:
            counts.count_passed(result)
            note_passed(result)
            return original(*args, **kwargs)
        count_served()
        return result

    return ufunc
