"""The dtypes that the softmax family returns and computes in."""

from functools import cache

import numpy as np

from cupyops._core.dtypes import BFLOAT16, COMPLEX128, FLOAT16, FLOAT32, FLOAT64, DType


@cache
def inexact_type(*dtypes: DType) -> DType:
    """The narrowest float or complex type that holds them all: what `exp` gives for integers."""
    promoted = np.result_type(FLOAT16, *[FLOAT16 if each == BFLOAT16 else each for each in dtypes])
    if promoted == FLOAT16 and BFLOAT16 in dtypes:
        return FLOAT32 if FLOAT16 in dtypes else BFLOAT16
    return promoted


@cache
def arithmetic_type(*dtypes: DType) -> DType:
    """The `V` of exp_sum.cuh."""
    promoted = inexact_type(FLOAT32, *dtypes)
    return COMPLEX128 if promoted.kind == "c" else promoted


def loss_type(logits: DType) -> DType:
    return inexact_type(FLOAT32, logits)


def log_type(total: DType, signed: bool) -> DType:
    """Of the logarithm of a sum. With the sign taken out, that of a complex sum is real."""
    return np.dtype(f"f{total.itemsize // 2}") if signed and total.kind == "c" else total


def sum_type(a: DType, *b: DType) -> DType:
    return inexact_type(FLOAT64 if a.kind in "biu" else a, *b)
