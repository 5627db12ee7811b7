"""What each reduction along axes means: its checks, and the shape and dtype of its result."""

import math
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from cupyops._core.arguments import Axis, reduced_axes, reduced_shape
from cupyops._core.dtypes import BFLOAT16, BOOL, FLOAT16, FLOAT64, INT64, DType, is_inexact
from cupyops._core.errors import bad_type, bad_value
from cupyops._core.layout import Shape
from cupyops._core.operators import EXTREMES, Op, require_defined
from cupyops._core.statistics import sum_dtype

# An operator stands for its ufunc's `reduce`, so "add" is a sum.
Name: TypeAlias = Op | Literal["mean", "var", "std", "ptp", "any", "all", "count_nonzero"]

VARIANCES = ("var", "std")
COUNTS = ("any", "all", "count_nonzero")
_WITHOUT_IDENTITY = (*EXTREMES, "ptp", "subtract")


class Reduction(NamedTuple):
    """A reduction whose settings have been checked."""

    name: Name
    axes: Shape
    shape: Shape  # of the result ...
    dtype: DType  # ... before any cast to `out`
    skips_nan: bool = False
    ddof: float = 0.0
    keeps_order: bool = False  # the result of a Fortran array is one too


def real_dtype(dtype: DType) -> DType:
    return np.dtype(dtype.char.lower()) if dtype.kind == "c" else dtype


def folded_dtype(op: Op, data: DType, out: DType | None) -> DType:
    """The dtype that a ufunc reduces in by default. As in NumPy, a wider `out` widens it."""
    if out is not None and np.can_cast(data, out):
        return out
    return sum_dtype(data) if op in ("add", "multiply") else data


def _default_dtype(name: Name, data: DType, out: DType | None) -> DType:
    match name:
        case "any" | "all":
            return BOOL
        case "count_nonzero":
            return INT64
        case "ptp":
            return data
        case "mean" | "var" | "std":
            if not is_inexact(data):
                return FLOAT64
            wide = out if out is not None and np.can_cast(data, out) else data
            return wide if name == "mean" else real_dtype(wide)
    return folded_dtype(name, data, out)


def reduction_of(
    name: Name,
    shape: Shape,
    data: DType,
    axis: Axis = None,
    dtype: DType | None = None,
    out: DType | None = None,
    keepdims: bool = False,
    skips_nan: bool = False,
    ddof: float = 0.0,
) -> Reduction:
    """Of an array with this `shape` and the dtype `data`. `out` is the dtype of that argument."""
    axes = reduced_axes(axis, len(shape))
    result = reduced_shape(shape, axes, keepdims)
    dtype = dtype or _default_dtype(name, data, out)
    if name in _WITHOUT_IDENTITY and 0 not in result and math.prod(shape) == 0:
        raise bad_value(f"zero-size array to reduction operation {name} which has no identity")
    if name == "subtract" and len(axes) > 1:
        raise bad_value("subtract is not reorderable, so at most one axis may be specified")
    if name == "ptp" and data == BOOL:
        raise bad_type("ptp is not defined for dtype bool, which has no subtraction")
    if name == "subtract" or name.startswith("bitwise"):
        require_defined(name, dtype)  # type: ignore[arg-type]
    keeps_order = not skips_nan and data == dtype and _keeps_order(name, axes, data)
    return Reduction(name, axes, result, dtype, skips_nan and is_inexact(data), ddof, keeps_order)


def _keeps_order(name: Name, axes: Shape, dtype: DType) -> bool:
    """CuPy does in the reductions that it gives to CUB: over leading axes, and with no cast."""
    if dtype in (BOOL, BFLOAT16) or (name, dtype) == ("mean", FLOAT16):
        return False
    return name in ("add", "multiply", "mean", "ptp", *EXTREMES) and axes == tuple(range(len(axes)))


def working_dtype(reduction: Reduction, data: DType) -> DType:
    """The dtype that elements are converted to. Narrow ones are then combined in 32 bits."""
    name, dtype = reduction.name, reduction.dtype
    if name in COUNTS:
        return data
    if name in ("mean", *VARIANCES) and not is_inexact(dtype):
        dtype = FLOAT64
    if name not in VARIANCES:
        return dtype
    # Values that were rounded to a narrower type would have another variance.
    floats = [each for each in (data, real_dtype(dtype)) if each.itemsize > 2]
    return np.result_type(np.float32, *floats, *([] if is_inexact(data) else [FLOAT64]))
