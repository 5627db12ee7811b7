"""An element-wise call as one kernel. Each operation returns the result, or why the call is CuPy's.

Each common form of call has an operation of its own, for the shortest key. `a` and `out` are device
arrays, and any other argument may be a number.
"""

from collections.abc import Sequence
from typing import Any

from cupyops._core.arguments import axis_index
from cupyops._core.dtypes import BOOL, DType
from cupyops._core.reductions import real_dtype
from cupyops._ops.copies.casts import new_result
from cupyops._ops.steps.arithmetic import NotServed, applied, as_output, evaluated, special_power
from cupyops._ops.steps.expressions import assign, mapped
from cupyops._runtime.dispatch import operation, operation_on_numbers
from cupyops._runtime.tracing import Array, Traced


def _computed(
    name: str, arguments: Sequence[Traced], out: Traced | None = None, dtype: DType | None = None
) -> Traced | str:
    try:
        expression = applied(name, *arguments, dtype=dtype)
        if out is not None:
            return assign(out, as_output(expression, out))
    except NotServed as refusal:
        return str(refusal)
    trace = arguments[0].trace
    trace.run_even_if_explained()  # the result may be a later call's mask or indices
    return evaluated(trace, expression)


@operation
def unary(a: Any, name: str) -> Any:
    return _computed(name, (a,))


@operation_on_numbers("b")
def binary(a: Any, b: Any, name: str) -> Any:
    return _computed(name, (a, b))


@operation_on_numbers("b")
def reflected(a: Any, b: Any, name: str) -> Any:
    return _computed(name, (b, a))


@operation_on_numbers("b")
def in_place(a: Any, b: Any, name: str) -> Any:
    return _computed(name, (a, b), a)


@operation_on_numbers("b", "c")
def ternary(a: Any, b: Any, c: Any, name: str) -> Any:
    return _computed(name, (a, b, c))


@operation
def unary_into(a: Any, out: Any, name: str) -> Any:
    return _computed(name, (a,), out)


@operation_on_numbers("b")
def binary_into(a: Any, b: Any, out: Any, name: str) -> Any:
    return _computed(name, (a, b), out)


@operation_on_numbers("arguments")
def general(arguments: tuple[Any, ...], out: Any, dtype: DType | None, name: str) -> Any:
    """Any of the arguments, or `out`, is a device array."""
    return _computed(name, arguments, out, dtype)


@operation
def raised(a: Any, exponent: float) -> Any:
    """For one of CuPy's `SPECIAL_POWERS`."""
    try:
        expression = special_power(a.trace, a, exponent)
    except NotServed as refusal:
        return str(refusal)
    a.trace.run_even_if_explained()
    return evaluated(a.trace, expression)


@operation
def difference(a: Traced, axis: int) -> Traced | str:
    """`diff`: between each element and the one before it."""
    before = (slice(None),) * axis_index(axis, a.ndim)
    name = "not_equal" if a.dtype == BOOL else "subtract"
    return _computed(name, (a[*before, 1:], a[*before, :-1]))


@operation
def angle(z: Traced) -> Traced | str:
    if z.dtype.kind != "c":
        return "dtypes that cupyops has no loop for"
    dtype = real_dtype(z.dtype)
    return assign(new_result(z, z.shape, dtype), mapped("ufunc::Angle", dtype, z))


@operation
def made_finite(x: Traced, nan: Array, posinf: Array, neginf: Array, copies: bool) -> Traced:
    """`nan_to_num` of real floats. The replacements have the dtype of `x`."""
    result = new_result(x, x.shape, x.dtype, "K") if copies else x
    return assign(result, mapped("ufunc::NanToNum", x.dtype, x, nan, posinf, neginf))
