"""The ufuncs that we serve, and which loop CuPy chooses for the types of a call."""

from functools import cache
from typing import NamedTuple, TypeAlias

import numpy as np

from cupyops._core.dtypes import BFLOAT16, BOOL, FLOAT64, DType

# A dtype, or for one of Python's numbers, which is *weak*, also its type.
ArgumentType: TypeAlias = tuple[DType, type | None]


class Loop(NamedTuple):
    """The arguments are cast to `inputs`."""

    inputs: tuple[DType, ...]
    output: DType


class Ufunc(NamedTuple):
    functor: str  # of functors.cuh
    loops: tuple[Loop, ...]  # in CuPy's order, leaving out those that are CuPy's to run
    refuses_bools: bool = False
    takes_any_integer: bool = False  # even one that the array's dtype cannot hold

    @property
    def arity(self) -> int:
        return len(self.loops[0].inputs)


@cache
def _loops(codes: str, arity: int, output: DType | None = None) -> tuple[Loop, ...]:
    dtypes = [BFLOAT16 if code == "E" else np.dtype(code) for code in codes]
    return tuple([Loop((each,) * arity, each if output is None else output) for each in dtypes])


def _mixed_signs(output: DType) -> tuple[Loop, ...]:
    return tuple([Loop((np.dtype(a), np.dtype(b)), output) for a, b in ("lL", "Ll")])


_INTEGERS, _FLOATS, _COMPLEX = "bBhHiIlL", "eEfd", "FD"
_REALS = _INTEGERS + _FLOATS
_NUMBERS = _REALS + _COMPLEX
_WITHOUT_BFLOAT16 = "?" + _REALS.replace("E", "")
_ORDERED = _loops("?" + _INTEGERS, 2, BOOL) + _mixed_signs(BOOL) + _loops(_FLOATS, 2, BOOL)
_QUOTIENTS = _loops("l", 2, FLOAT64) + _mixed_signs(FLOAT64) + _loops("L", 2, FLOAT64)
_MODULI = tuple([Loop((np.dtype(code),), np.dtype(code.lower())) for code in _COMPLEX])
_CHOICES = tuple(
    [Loop((BOOL, *inputs), output) for inputs, output in _loops(_WITHOUT_BFLOAT16 + _COMPLEX, 2)]
)


def _named(names: str, loops: tuple[Loop, ...], **traits: bool) -> dict[str, Ufunc]:
    """Each has the functor of its own name, or of the one after its colon."""
    pairs = [(each.partition(":")[0], each.rpartition(":")[2]) for each in names.split()]
    return {
        name: Ufunc(f"ufunc::{''.join(map(str.capitalize, functor.split('_')))}", loops, **traits)
        for name, functor in pairs
    }


# By CuPy's names for them.
UFUNCS = {
    **_named("add multiply", _loops("?" + _NUMBERS, 2)),
    **_named("subtract", _loops(_NUMBERS, 2), refuses_bools=True),
    **_named("negative positive", _loops(_NUMBERS, 1), refuses_bools=True),
    **_named("divide", _QUOTIENTS + _loops(_FLOATS + _COMPLEX, 2)),
    **_named("floor_divide remainder power", _loops(_REALS, 2)),
    **_named("square conjugate", _loops(_NUMBERS, 1)),
    **_named("absolute", _loops("?" + _REALS, 1) + _MODULI),
    **_named("sign reciprocal", _loops(_REALS, 1)),
    **_named("exp", _loops(_FLOATS + _COMPLEX, 1)),
    **_named("fabs:absolute sqrt rint exp2 expm1 log log2 log10 log1p", _loops(_FLOATS, 1)),
    **_named("sin cos tan arcsin arccos arctan", _loops(_FLOATS, 1)),
    **_named("sinh cosh tanh arcsinh arccosh arctanh", _loops(_FLOATS, 1)),
    **_named("arctan2 hypot", _loops(_FLOATS, 2)),
    **_named("floor ceil trunc fix:trunc", _loops("?" + _REALS, 1)),
    **_named("maximum minimum fmax fmin", _loops("?" + _REALS, 2)),
    **_named("isnan:is_nan isinf:is_inf isfinite:is_finite", _loops(_FLOATS + _COMPLEX, 1, BOOL)),
    **_named("equal not_equal", _ORDERED + _loops(_COMPLEX, 2, BOOL), takes_any_integer=True),
    **_named("less less_equal greater greater_equal", _ORDERED, takes_any_integer=True),
    **_named("logical_and logical_or", _ORDERED, takes_any_integer=True),
    **_named("logical_xor", _loops(_WITHOUT_BFLOAT16, 2, BOOL)),
    **_named("logical_not", _loops(_WITHOUT_BFLOAT16, 1, BOOL)),
    **_named("bitwise_and bitwise_or bitwise_xor", _loops("?" + _INTEGERS, 2)),
    **_named("invert", _loops("?" + _INTEGERS, 1)),
    **_named("left_shift right_shift", _loops(_INTEGERS, 2)),
    **_named("where", _CHOICES),
    **_named("clip", _loops(_WITHOUT_BFLOAT16, 3)),
}
FUNCTIONS = ("where", "clip")  # which CuPy offers as functions, not as ufuncs

# By the names of Python's methods, as in `__add__`. The first have reflected and in-place forms.
BINARY_OPERATORS = {
    "add": "add",
    "sub": "subtract",
    "mul": "multiply",
    "truediv": "divide",
    "floordiv": "floor_divide",
    "mod": "remainder",
    "pow": "power",
    "lshift": "left_shift",
    "rshift": "right_shift",
    "and": "bitwise_and",
    "or": "bitwise_or",
    "xor": "bitwise_xor",
}
COMPARISONS = {
    "eq": "equal",
    "ne": "not_equal",
    "lt": "less",
    "le": "less_equal",
    "gt": "greater",
    "ge": "greater_equal",
}
UNARY_OPERATORS = {"neg": "negative", "pos": "positive", "abs": "absolute", "invert": "invert"}


def _category(dtype: DType) -> int:
    return {"b": 0, "i": 1, "u": 1}.get(dtype.kind, 2)


def takes(target: DType, dtype: DType, weak: type | None) -> bool:
    """Whether a loop's input of dtype `target` can stand for an argument."""
    if np.can_cast(dtype, target):
        return True
    try:
        return weak is not None and np.result_type(weak(0), target) == target
    except TypeError:
        return False


@cache
def loop_for(name: str, types: tuple[ArgumentType, ...]) -> Loop | None:
    """The first that takes all the arguments. Numbers of a higher category than all the arrays,
    such as a float beside integers, count with their full width."""
    ufunc = UFUNCS[name]
    if ufunc.refuses_bools and all(dtype == BOOL for dtype, _ in types):
        return None
    highest = max([_category(dtype) for dtype, weak in types if not weak], default=-1)
    if any(_category(dtype) > highest for dtype, _ in types):
        types = tuple([(dtype, None) for dtype, _ in types])
    for loop in ufunc.loops:
        if all(takes(target, *each) for target, each in zip(loop.inputs, types, strict=True)):
            return loop
    return None
