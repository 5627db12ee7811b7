"""Chooses among the reducers of raw_kernels/reductions/."""

from cupyops._core.dtypes import BOOL, C_TYPES, FLOAT16, FLOAT32, FLOAT64, INT64, DType, is_inexact
from cupyops._core.reductions import COUNTS, VARIANCES, Reduction, real_dtype
from cupyops._planning.primitives.lines_reduce import Reducer

FILE = "reductions/reduce.cu"

_COUNTERS = {"any": "AnyNonzero", "all": "AllNonzero", "count_nonzero": "NonzeroCount"}
_OPERATORS = {
    "multiply": "Multiply",
    "maximum": "Maximum",
    "minimum": "Minimum",
    "bitwise_and": "BitwiseAnd",
    "bitwise_or": "BitwiseOr",
    "bitwise_xor": "BitwiseXor",
}


def reducer_for(reduction: Reduction, data: DType, acc_dtype: DType) -> tuple[Reducer, DType]:
    """For elements of `data`, combined in `acc_dtype`. Also the dtype of the reducer's result."""
    name, ctype, size = reduction.name, C_TYPES[acc_dtype], acc_dtype.itemsize
    if name in COUNTS:
        counted = INT64 if name == "count_nonzero" else BOOL
        return Reducer(FILE, f"{_COUNTERS[name]}<{{I}}>", 4, offsets=1), counted
    if name in VARIANCES:
        return _variance(reduction, data, acc_dtype), real_dtype(acc_dtype)
    if name == "add":
        return _sum(acc_dtype), acc_dtype
    if name == "mean":
        return _mean(reduction, data, acc_dtype), acc_dtype
    if name == "ptp":
        return Reducer(FILE, f"PeakToPeak<{ctype}>", 2 * size), acc_dtype
    operator = f"SkippingNan<{_OPERATORS[name]}>" if reduction.skips_nan else _OPERATORS[name]
    return Reducer(FILE, f"Folded<{operator}, {ctype}>", size), acc_dtype


def _sum(acc_dtype: DType) -> Reducer:
    ctype, size = C_TYPES[acc_dtype], acc_dtype.itemsize
    if is_inexact(acc_dtype):
        return Reducer(FILE, f"FloatSum<{ctype}>", 2 * size)
    return Reducer(FILE, f"IntegerSum<{ctype}>", size)


def _mean(reduction: Reduction, data: DType, acc_dtype: DType) -> Reducer:
    ctype, size = C_TYPES[acc_dtype], acc_dtype.itemsize
    if reduction.skips_nan:  # the count is padded to the alignment of the sum
        return Reducer(FILE, f"NanMean<{ctype}, {{I}}>", 3 * size, offsets=int(size == 4))
    is_exact = not is_inexact(data) and data.itemsize < 4  # as no sum of these leaves 64 bits
    total = _sum(INT64 if is_exact else acc_dtype)
    return total._replace(ctype=f"MeanFromSum<{total.ctype}, {ctype}>")


def _variance(reduction: Reduction, data: DType, acc_dtype: DType) -> Reducer:
    real = real_dtype(acc_dtype)
    in_range = data == FLOAT16 or (real == FLOAT64 and real_dtype(data) != FLOAT64)
    flags = (in_range, reduction.skips_nan, reduction.name == "std")
    ctype = f"LineVariance<{C_TYPES[acc_dtype]}, {{I}}, {', '.join(map(str, flags)).lower()}>"
    # With float32, a 64-bit count also brings four bytes of padding.
    offsets = acc_dtype.itemsize // 2 if real == FLOAT32 else 0
    return Reducer(FILE, ctype, 4 * acc_dtype.itemsize, offsets, (reduction.ddof,))
