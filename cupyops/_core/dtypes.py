"""The element types that the kernels know."""

from typing import Any, TypeAlias

import ml_dtypes
import numpy as np

from cupyops._core.errors import bad_type

DType: TypeAlias = np.dtype[Any]

BOOL: DType = np.dtype(np.bool_)
UINT8: DType = np.dtype(np.uint8)
INT32: DType = np.dtype(np.int32)
INT64: DType = np.dtype(np.int64)
FLOAT16: DType = np.dtype(np.float16)
BFLOAT16: DType = np.dtype(ml_dtypes.bfloat16)
FLOAT32: DType = np.dtype(np.float32)
FLOAT64: DType = np.dtype(np.float64)
COMPLEX64: DType = np.dtype(np.complex64)
COMPLEX128: DType = np.dtype(np.complex128)

HALVES = (FLOAT16, BFLOAT16)
FLOATS = (*HALVES, FLOAT32, FLOAT64)

C_TYPES: dict[DType, str] = {
    BOOL: "bool",
    **{np.dtype(f"{kind}{size}"): f"{kind}{8 * size}" for kind in "iu" for size in (1, 2, 4, 8)},
    FLOAT16: "float16",
    BFLOAT16: "bfloat16",
    FLOAT32: "float",
    FLOAT64: "double",
    COMPLEX64: "complex64",
    COMPLEX128: "complex128",
}


def bits_type(nbytes: int) -> str:
    """The C++ type that moves `nbytes` without looking at them."""
    return f"u{8 * nbytes}"


def word_dtype(dtype: DType) -> DType:
    """The one dtype that stands for all of this size, where elements are only moved."""
    return dtype if dtype == COMPLEX128 else np.dtype(f"u{dtype.itemsize}")


def is_inexact(dtype: DType) -> bool:
    """Whether `dtype` is floating-point or complex. NumPy's own test leaves out bfloat16."""
    return dtype.kind == "c" or dtype in FLOATS


def require_supported(dtype: DType, name: str) -> None:
    if dtype not in C_TYPES:
        raise bad_type(
            f"{name} has the unsupported dtype {dtype}; cupyops takes bool, integers, float16, "
            "bfloat16, float32, float64, complex64 and complex128"
        )
