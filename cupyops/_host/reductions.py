"""argmax and argmin over NumPy. Arguments have been checked."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cupyops._core.dtypes import BFLOAT16, FLOAT32, DType
from cupyops._core.layout import Shape
from cupyops._host.arrays import delivered


def argmax(
    a: NDArray[Any], is_max: bool, axes: Shape, shape: Shape, dtype: DType, out: NDArray[Any] | None
) -> NDArray[Any]:
    length = math.prod(a.shape[axis] for axis in axes)
    lines = np.moveaxis(a, axes, range(-len(axes), 0)).reshape(math.prod(shape), length or 1)
    lines = lines.astype(FLOAT32) if a.dtype == BFLOAT16 else lines
    positions = lines.argmax(axis=1) if is_max else lines.argmin(axis=1)
    return delivered(positions.astype(dtype).reshape(shape), out)
