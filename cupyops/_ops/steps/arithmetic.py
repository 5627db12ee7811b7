"""Gives a call of a ufunc the types that CuPy gives it, as a node of an expression.

`_core/ufuncs.py` has the names. A call that CuPy would refuse or warn about is left to CuPy, so
that the error or the warning is its own.
"""

import numpy as np

from cupyops._core.dtypes import BFLOAT16, BOOL, C_TYPES, FLOAT32, FLOAT64, INT64, DType, is_inexact
from cupyops._core.layout import broadcast_shapes
from cupyops._core.ufuncs import UFUNCS, ArgumentType, Loop, loop_for, takes
from cupyops._ops.steps.expressions import Expression, Map, assign, cast, mapped
from cupyops._runtime.tracing import Number, Trace, Traced


class NotServed(TypeError):
    """The call is CuPy's, for the reason in the argument. As a rejection, it is cached."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.cupyops_rejection = True


def applied(name: str, *arguments: Expression, dtype: DType | None = None) -> Expression:
    """`cupy.<name>(*arguments, dtype=dtype)`. Raises `NotServed`."""
    ufunc = UFUNCS[name]
    if name == "where" and arguments[0].dtype != BOOL:
        arguments = (mapped("ufunc::Truth", BOOL, arguments[0]), *arguments[1:])
    if broadcast_shapes(*[each.shape for each in arguments]) is None:
        raise NotServed("shapes that do not broadcast")
    loop = _promoted(name, arguments) if dtype is None else _requested(name, dtype)
    if loop is None:
        raise NotServed("dtypes that cupyops has no loop for")
    inputs = [as_input(*pair) for pair in zip(arguments, loop.inputs, strict=True)]
    return mapped(ufunc.functor, loop.output, *inputs)


def special_power(trace: Trace, base: Expression, exponent: float) -> Expression:
    """`base ** exponent`, for one of CuPy's `SPECIAL_POWERS`. Raises `NotServed`."""
    dtype = base.dtype if is_inexact(base.dtype) else np.result_type(base.dtype, exponent)
    if exponent != -1:
        return applied("square" if exponent == 2 else "sqrt", base, dtype=dtype)
    if dtype.kind == "c":
        raise NotServed("dtypes that cupyops has no loop for")
    return applied("divide", trace.constant(1, dtype), base, dtype=dtype)


def as_output(expression: Expression, out: Traced) -> Expression:
    """What a ufunc writes to `out`, as does an in-place operator. Raises `NotServed`."""
    if broadcast_shapes(expression.shape, out.shape) != out.shape:
        raise NotServed("shapes that do not broadcast")
    return _loop_cast(expression, out.dtype)


def evaluated(trace: Trace, expression: Expression) -> Traced:
    """As a new array. CuPy's ufuncs give C order, whatever the order of their arguments."""
    return assign(trace.empty(expression.shape, expression.dtype), expression)


def _number(argument: Expression) -> Number | None:
    """Of one of Python's numbers. A bool is not among them, as it promotes as NumPy's does."""
    number = argument.number if isinstance(argument, Traced) else None
    return number if number and number.type is not bool else None


def _type_of(argument: Expression) -> ArgumentType:
    number = _number(argument)
    return argument.dtype, number.type if number else None


def _promoted(name: str, arguments: tuple[Expression, ...]) -> Loop | None:
    loop = loop_for(name, tuple(map(_type_of, arguments)))
    if loop and UFUNCS[name].takes_any_integer and loop.inputs[0].kind in "iu":
        pairs = zip(map(_number, arguments), loop.inputs, strict=True)
        if not all(number is None or _holds(dtype, number) for number, dtype in pairs):
            return loop_for(name, tuple([(each.dtype, None) for each in arguments]))
    return loop


def _requested(name: str, dtype: DType) -> Loop | None:
    loop = Loop((dtype,) * UFUNCS[name].arity, dtype)
    return loop if loop in UFUNCS[name].loops else None


def _holds(dtype: DType, number: Number) -> bool:
    if dtype.kind in "iu":
        return np.iinfo(dtype).min <= number.extreme <= np.iinfo(dtype).max
    if dtype == BFLOAT16 and number.type is int:  # which reads an integer as an int64
        return _holds(INT64, number)
    return abs(number.extreme) <= float(np.finfo(FLOAT32 if dtype == BFLOAT16 else dtype).max)


def as_input(argument: Expression, dtype: DType) -> Expression:
    if not (isinstance(argument, Traced) and argument.layout.by_value):
        return _loop_cast(argument, dtype)
    # CuPy casts a scalar on the host, where NumPy checks its range.
    number = _number(argument)
    if not takes(dtype, *_type_of(argument)) or (number and not _holds(dtype, number)):
        raise NotServed("a scalar that the dtype may not hold")
    if number and number.type is int and dtype.kind in "fc":
        argument = cast(argument, FLOAT64)  # as Python's float() does
    return cast(argument, dtype)


def _loop_cast(expression: Expression, dtype: DType) -> Expression:
    if (source := expression.dtype) == dtype:
        return expression
    rounds_twice = dtype == BFLOAT16 and not np.can_cast(source, FLOAT32)
    drops_a_part = source.kind == "c" and dtype.kind != "c"
    if rounds_twice or drops_a_part or not np.can_cast(source, dtype, "same_kind"):
        raise NotServed("a cast that cupyops leaves to CuPy")
    return Map(f"ufunc::LoopCast<{C_TYPES[dtype]}>", (expression,), dtype, expression.shape)
