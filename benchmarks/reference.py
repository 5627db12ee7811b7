"""Launches the kernels of reference.cu."""

import math
from functools import cache
from pathlib import Path
from typing import Any

import cupy
import numpy as np

from .workload import DTYPES, INTEGERS

# In the order of the enums in reference.cu.
TYPES = [*DTYPES.values(), *INTEGERS.values()]
DISTRIBUTIONS = ["uniform", "zipf", "adjacent", "equal", "perm"]

_GRID, _BLOCK = 4096, 256


@cache
def _module() -> cupy.RawModule:
    code = Path(__file__).with_suffix(".cu").read_text(encoding="utf-8")
    return cupy.RawModule(code=code, options=("--std=c++17",))


def _argument(value: Any) -> Any:
    if isinstance(value, int):
        return np.int64(value)
    if isinstance(value, float):
        return np.float64(value)
    fields = (0, 0, 0) if value is None else (value.data.ptr, TYPES.index(value.dtype), value.size)
    return np.array(fields, np.uint64).view("V24")  # an `Array`, by value


def launch(kernel: str, *arguments: Any) -> None:
    packed = tuple(_argument(value) for value in arguments)
    _module().get_function(kernel)((_GRID,), (_BLOCK,), packed)


def check(kernel: str, *arguments: Any) -> float:
    """The largest error that a checking kernel finds, as a multiple of its bound."""
    verdict = cupy.zeros(1, np.float64)
    launch(kernel, verdict, *arguments)
    error = float(verdict.get()[0])
    return math.inf if math.isnan(error) else error
