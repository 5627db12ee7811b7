"""The statistics that `segment_reduce` computes, with their dtypes and their empty values."""

import math
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

import ml_dtypes
import numpy as np

from cupyops._core.dtypes import (
    BOOL,
    COMPLEX64,
    COMPLEX128,
    FLOAT32,
    FLOAT64,
    INT64,
    DType,
    is_inexact,
)
from cupyops._core.errors import bad_type, bad_value
from cupyops._core.operators import Op

Name: TypeAlias = Literal[
    "sum",
    "mean",
    "max",
    "min",
    "prod",
    "count",
    "var",
    "std",
    "argmax",
    "argmin",
    "logsumexp",
    "first",
    "last",
    "any",
    "all",
    "median",
]
NAMES: tuple[Name, ...] = get_args(Name)

# The statistics that are the total of one operator, or that total over the count.
TOTALS: dict[str, Op] = {
    "sum": "add",
    "mean": "add",
    "max": "maximum",
    "min": "minimum",
    "prod": "multiply",
}
# Those whose dtype does not follow the data's.
FIXED_DTYPES = {"count": INT64, "argmax": INT64, "argmin": INT64, "any": BOOL, "all": BOOL}
# Those that outgrow their values, so that integers are widened.
GROWING = ("sum", "prod")

_FRACTIONAL = ("mean", "var", "std", "logsumexp", "median")
_SPREADS = ("var", "std")
_POSITIONS = ("argmax", "argmin")
_REAL_DATA = ("logsumexp", "median")
_EMPTY = {"prod": 1, "all": True, "argmax": -1, "argmin": -1, "logsumexp": -math.inf}
_PARTS = {COMPLEX64: FLOAT32, COMPLEX128: FLOAT64}


class Statistic(NamedTuple):
    """One result of a reduction over segments."""

    name: Name
    dtype: DType  # of the result, and of the sums behind it
    fill: Any = None  # for empty segments, in place of the default: a number or a 0-d array
    ddof: int = 0
    coordinate: int | None = None  # a sum weights each row by its index on this axis of the ids
    out: Any = None
    is_result: bool = True  # or a temporary, if there is no `out`
    nan_is_last: bool = False  # "min", "argmin" and "median" of floats order NaN as a sort does

    @property
    def empty(self) -> Any:
        """What a segment with no values gives."""
        return _EMPTY.get(self.name, 0) if self.fill is None else self.fill


def sum_dtype(data: DType) -> DType:
    """That of NumPy's `sum` and `prod`, which take booleans and integers to 64 bits."""
    return data if is_inexact(data) else np.dtype(np.uint64) if data.kind == "u" else INT64


def result_dtype(name: Name, data: DType, asked_for: DType | None = None) -> DType:
    """The dtype of a statistic of `data`, once it is known to be defined."""
    if data.kind == "c" and name in _REAL_DATA:
        raise bad_type(f"{name} needs real data, not dtype {data}")
    if name in FIXED_DTYPES:
        default = FIXED_DTYPES[name]
    elif name in GROWING:
        default = sum_dtype(data)
    elif name in _SPREADS and data in _PARTS:
        default = _PARTS[data]
    else:
        default = FLOAT64 if name in _FRACTIONAL and not is_inexact(data) else data
    if asked_for is None:
        return default
    if name in _FRACTIONAL and not is_inexact(asked_for):
        raise bad_type(f"the dtype of {name} must be floating-point, not {asked_for}")
    if default.kind == "c" and asked_for.kind != "c":
        raise bad_type(f"the {name} of {data} data does not fit dtype {asked_for}")
    if name in _POSITIONS and asked_for.kind != "i":
        raise bad_type(f"the dtype of {name} must be a signed integer, not {asked_for}")
    return asked_for


def require_exact(statistic: Statistic, rows: int) -> None:
    """Check that the dtype of a count or a position holds any that so many rows can give."""
    name, dtype = statistic.name, statistic.dtype
    if FIXED_DTYPES.get(name) != INT64 or dtype == INT64:
        return
    if is_inexact(dtype):
        limit = 2 ** (int(ml_dtypes.finfo(dtype).nmant) + 1)
    else:
        limit = 1 if dtype == BOOL else int(np.iinfo(dtype).max)
    if rows - (name in _POSITIONS) > limit:
        raise bad_value(f"dtype {dtype} cannot hold every {name} of {rows:,} rows")
