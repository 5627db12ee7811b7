"""Ufunc objects whose `at`, `reduce` and `reduceat` run our kernels."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from cupyops._core.arguments import Axis, axis_index, integer, optional_dtype, ufunc_out
from cupyops._core.checks import START, check_of
from cupyops._core.dtypes import DType
from cupyops._core.errors import bad_index, bad_type, bad_value, warn_of_real_cast
from cupyops._core.layout import Shape
from cupyops._core.operators import EXTREMES, Op, require_defined
from cupyops._core.options import Mode, current
from cupyops._core.reductions import folded_dtype
from cupyops._host import segments as host
from cupyops._ops.reductions.along_axes import reduce_with
from cupyops._ops.scans import accumulate
from cupyops._ops.scatter.updates import scatter
from cupyops._ops.steps.checks import require
from cupyops._ops.steps.copying import delivered, dense_copy, destination, require_output
from cupyops._ops.steps.indices import cast_indices
from cupyops._planning.primitives.segmented_path import SegmentBounds
from cupyops._planning.segments.plans import plan_segments
from cupyops._runtime.dispatch import operation
from cupyops._runtime.foreign import hand_back
from cupyops._runtime.intake import (
    Borrowed,
    is_device_array,
    main_array,
    output_array,
    target_array,
)
from cupyops._runtime.tracing import Array, Traced, host_path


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

        inputs = [main_array(x, "an operand") if is_device_array(x) else x for x in args[:2]]
        ufunc, outs = getattr(cupy, self._op), args[2:] or kwargs.pop("out", None)
        out, *extra = outs if isinstance(outs, tuple) and outs else (outs,)
        if out is None:
            result = ufunc(*inputs, *args[2:], **kwargs)
        elif type(out := target_array(out, "out")) is Borrowed:
            result = ufunc(*inputs, out.array, *extra, **kwargs)
            out.after_write()
        else:
            result = ufunc(*inputs, out, *extra, **kwargs)
        hand_back([*inputs, result])
        return result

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
        """Apply the operator to `a[indices]` and `b` in place, once for every index.

        `indices` is any key that `getitem` takes. `accumulate` is as in `scatter_add`.

        For `mode` and `deterministic`, see `help(cupyops)`.
        """
        if b is None:
            raise bad_value(f"{self._op}.at needs a second operand, b")
        scatter("at", self._op, a, indices, b, mode, deterministic, accumulate)

    def accumulate(
        self, array: Any, axis: int = 0, dtype: DTypeLike | None = None, out: Any = None
    ) -> Any:
        """The running results of the operator along `axis` of `array`, as NumPy gives them.

        `dtype` and `out` are as in `cumsum`.
        """
        return accumulate(self._op, array, axis, dtype, out)

    def reduce(
        self,
        array: Any,
        axis: Axis = 0,
        dtype: DTypeLike | None = None,
        out: Any = None,
        keepdims: bool = False,
    ) -> Any:
        """Apply the operator between all the elements of `array` along `axis`.

        `dtype`, `out` and `keepdims` are as in `sum`, which is `add.reduce` over all axes.
        """
        return reduce_with(self._op, array, axis, dtype, out, keepdims)

    def reduceat(
        self,
        array: Any,
        indices: Any,
        axis: int = 0,
        dtype: DTypeLike | None = None,
        out: Any = None,
    ) -> Any:
        """Reduce `array[indices[i]:indices[i + 1]]` along `axis`, for every `i`, as NumPy does.

        An index outside the axis is an `IndexError`, unless `options` has a mode that allows it.
        It is then clipped.

        `dtype` is that of the sums and of the result. For `axis` and `out`, see `help(cupyops)`.
        """
        return reduceat(self._op, array, indices, axis, dtype, out, current().mode)


def reduceat(op: Op, array: Any, indices: Any, axis: Any, dtype: Any, out: Any, mode: Mode) -> Any:
    array, indices = main_array(array, "array"), cast_indices(indices, "indices")
    out = ufunc_out(out)
    out = None if out is None else output_array(out, array)
    axis, dtype = integer(axis, "axis"), optional_dtype(dtype, "dtype")
    if array.dtype.kind == "c":
        warn_of_real_cast(dtype, out)
    return _reduceat(array, indices, op, axis, dtype, out, mode)


@operation
def _reduceat(
    array: Array, indices: Array, op: Op, axis: int, dtype: DType | None, out: Array, mode: Mode
) -> Array:
    if not array.ndim:
        raise bad_type("cannot reduceat on a 0-d array")
    if indices.ndim != 1:
        raise bad_value(f"indices must be one-dimensional, not of shape {indices.shape}")
    axis = axis_index(axis, array.ndim)
    rows, shape = array.shape[axis], (*array.shape[:axis], indices.size, *array.shape[axis + 1 :])
    require_output(out, shape)
    dtype = dtype or folded_dtype(op, array.dtype, None if out is None else out.dtype)
    require_defined(op, dtype)
    if indices.size and not rows:
        raise bad_index(f"indices cannot point into axis {axis}, which is empty")
    if mode in ("check", "raise"):
        require(indices, check_of(f"{op}.reduceat", "indices", START), rows, mode == "raise")
    return _reduce_from_starts(array, indices, op, axis, shape, dtype, out)


@host_path(host.reduce_from_starts)
def _reduce_from_starts(
    data: Traced, starts: Traced, op: Op, axis: int, shape: Shape, dtype: DType, out: Traced | None
) -> Traced:
    if op in EXTREMES and not np.can_cast(data.dtype, dtype):
        data = dense_copy(data, dtype)  # which wraps; the kernel's cast would not
    trace, result = data.trace, destination(out, shape, dtype, data, starts)
    layouts = (result.layout, data.layout, SegmentBounds("starts", starts.layout))
    trace.run(plan_segments(trace.spec, op, False, axis, *layouts), result, data, starts)
    return delivered(result, out)


add = Ufunc("add")
subtract = Ufunc("subtract")
multiply = Ufunc("multiply")
maximum = Ufunc("maximum")
minimum = Ufunc("minimum")
bitwise_and = Ufunc("bitwise_and")
bitwise_or = Ufunc("bitwise_or")
bitwise_xor = Ufunc("bitwise_xor")
