"""Ufunc objects whose `at` and `reduceat` run our kernels."""

import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import DTypeLike

from cupyops._core.dtypes import DType, require_supported
from cupyops._core.operations import EXTREMES, Op, accumulator, require_defined
from cupyops._core.options import Mode, current
from cupyops._host import scatter as host
from cupyops._ops.copying import delivered, dense_copy, destination
from cupyops._ops.indices import cast_indices, extremes
from cupyops._ops.keys import out_of_bounds
from cupyops._ops.scatter import scatter
from cupyops._planning.segments.merge_path import SegmentBounds
from cupyops._planning.segments.plans import plan_segments
from cupyops._runtime.operands import is_device_array, layout_of, main_array, output_array


class Ufunc:
    """Calling it calls the plain ufunc: CuPy's for GPU arrays, otherwise NumPy's.

    >>> a = np.ones(2)
    >>> multiply.at(a, [0, 0, 1], [2, 3, 4])
    >>> a
    array([6., 4.])
    >>> maximum.reduceat([1, 5, 2, 4], [0, 2])
    array([5, 4])
    """

    def __init__(self, op: Op) -> None:
        self._op: Op = op
        self.__name__ = op

    def __repr__(self) -> str:
        return f"<cupyops ufunc {self._op!r}>"

    def __reduce__(self) -> str:
        return self._op

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if not any(map(is_device_array, args)):
            return getattr(np, self._op)(*args, **kwargs)
        import cupy

        arrays = [main_array(arg, "an operand")[1] if is_device_array(arg) else arg for arg in args]
        return getattr(cupy, self._op)(*arrays, **kwargs)

    def at(
        self,
        a: Any,
        indices: Any,
        b: Any = None,
        *,
        mode: Mode | None = None,
        deterministic: bool | None = None,
        accumulate: DTypeLike | None = None,
    ) -> None:
        """Apply the operation to `a[indices]` and `b` in place, once for every index.

        The keywords are those of `scatter_add`.
        """
        if b is None:
            raise ValueError(f"{self._op}.at needs a second operand, b")
        scatter(self._op, a, indices, b, mode, deterministic, accumulate)

    def _reduced_dtype(self, dtype: DType) -> DType:
        """NumPy sums and multiplies narrow integers in 64 bits."""
        if self._op in ("add", "multiply") and dtype.kind in "biu":
            return np.dtype(np.uint64 if dtype.kind == "u" else np.int64)
        return dtype

    def reduceat(
        self,
        array: Any,
        indices: Any,
        axis: int = 0,
        dtype: DTypeLike | None = None,
        out: Any = None,
    ) -> Any:
        """Reduce `array[indices[i]:indices[i + 1]]` along `axis`, for every `i`, as NumPy does.

        Indices are clipped to the axis; under `options(mode="raise")` they raise instead.
        """
        backend, data = main_array(array, "array")
        starts = cast_indices(backend, indices, "indices")
        if not data.ndim:
            raise TypeError("cannot reduceat on a 0-d array")
        if starts.ndim != 1:
            raise ValueError(f"indices must be one-dimensional, not of shape {starts.shape}")
        axis = normalize_axis_index(operator.index(axis), data.ndim)
        rows, shape = data.shape[axis], (*data.shape[:axis], starts.size, *data.shape[axis + 1 :])
        if isinstance(out, tuple) and len(out) == 1:
            (out,) = out
        if out is not None:
            out = output_array(backend, out, shape)
        if dtype is not None:
            reduced = np.dtype(dtype)
            require_supported(reduced, "the result")
        else:
            reduced = self._reduced_dtype(data.dtype)
            if out is not None and np.can_cast(data.dtype, out.dtype):
                reduced = out.dtype
        require_defined(self._op, reduced)
        if starts.size and (not rows or current().mode == "raise"):
            for value in extremes(backend, starts):
                if not 0 <= value < rows:
                    raise out_of_bounds(value, axis, rows)

        if backend is None:
            clipped = host.clamped(starts, max(rows - 1, 0))
            totals = host.reduceat(self._op, data, clipped, axis, reduced, accumulator(reduced))
            result = host.rounded(totals, reduced)
            if out is not None:
                out[...] = result
            return result if out is None else out
        if self._op in EXTREMES and not np.can_cast(data.dtype, reduced):
            data = dense_copy(backend, data, reduced)  # which wraps; the kernel's cast would not
        result = destination(backend, out, shape, reduced, data, starts)
        layouts = (layout_of(result), layout_of(data), SegmentBounds("starts", layout_of(starts)))
        backend.run(
            plan_segments(backend.spec, self._op, False, axis, *layouts), result, data, starts
        )
        return delivered(backend, result, out)


add = Ufunc("add")
subtract = Ufunc("subtract")
multiply = Ufunc("multiply")
maximum = Ufunc("maximum")
minimum = Ufunc("minimum")
bitwise_and = Ufunc("bitwise_and")
bitwise_or = Ufunc("bitwise_or")
bitwise_xor = Ufunc("bitwise_xor")
