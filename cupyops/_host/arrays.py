"""Allocations and copies on the host."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cupyops._core.dtypes import DType
from cupyops._core.layout import Shape, dense_bytes


def empty(like: NDArray[Any], shape: Shape, dtype: DType, is_result: bool = True) -> NDArray[Any]:
    dense_bytes(shape, dtype)
    return np.empty(shape, dtype)


def scalar(like: NDArray[Any], value: object, dtype: DType) -> NDArray[Any]:
    return np.asarray(value, dtype)


def copy_into(result: NDArray[Any], source: NDArray[Any]) -> NDArray[Any]:
    result[...] = source
    return result


def delivered(result: NDArray[Any], out: NDArray[Any] | None) -> NDArray[Any]:
    return result if out is None else copy_into(out, result)
