"""The operators that scatters and segment reductions combine values with."""

from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from cupyops._core.dtypes import BOOL, COMPLEX128, FLOAT32, FLOAT64, HALVES, DType, is_inexact
from cupyops._core.errors import bad_type

# Named as NumPy's ufuncs are.
Op: TypeAlias = Literal[
    "add", "subtract", "multiply", "maximum", "minimum", "bitwise_and", "bitwise_or", "bitwise_xor"
]

Write: TypeAlias = Op | Literal["replace"]  # which is plain assignment

ARITHMETIC = ("add", "subtract", "multiply")  # in floating point, their order matters
EXTREMES = ("maximum", "minimum")


class Update(NamedTuple):
    """An operator, and the type that it is carried out in."""

    name: Op
    acc_dtype: DType


def require_defined(op: Op, *dtypes: DType) -> None:
    """Check that NumPy would apply `op` to these dtypes, the target's first."""
    for dtype in dtypes if op.startswith("bitwise") else ():
        if is_inexact(dtype):
            raise bad_type(f"{op} needs integers or booleans, not dtype {dtype}")
    if op == "subtract" and dtypes[0] == BOOL:
        raise bad_type("subtract is not defined for dtype bool; use bitwise_xor")


def identity(op: Op, dtype: DType) -> complex:
    """The value that a segment reduction starts from."""
    if op not in EXTREMES:
        return int(op == "multiply")
    if is_inexact(dtype):
        end = -np.inf if op == "maximum" else np.inf
        return complex(end, end) if dtype.kind == "c" else end
    if dtype == BOOL:
        return op == "minimum"
    return np.iinfo(dtype).min if op == "maximum" else np.iinfo(dtype).max


def accumulator(dtype: DType, accumulate: DType | None = None) -> DType:
    """The type that elements of `dtype` are combined in: as asked, else at least 32 bits wide."""
    if accumulate is None:
        if dtype in HALVES:
            return FLOAT32
        return dtype if dtype.itemsize >= 4 else np.dtype("i4" if dtype.kind == "i" else "u4")
    acc_dtype = accumulate
    if not is_inexact(dtype):
        raise bad_type(f"accumulate= is for floating-point targets, not dtype {dtype}")
    if dtype.kind == "c" and acc_dtype in (FLOAT32, FLOAT64):
        acc_dtype = np.result_type(acc_dtype, np.complex64)
    allowed = (dtype, COMPLEX128) if dtype.kind == "c" else (dtype, accumulator(dtype), FLOAT64)
    if acc_dtype not in allowed:
        raise bad_type(
            f"accumulate must be the target's {dtype}, or a wider float32 or float64, "
            f"not {accumulate}"
        )
    return acc_dtype
