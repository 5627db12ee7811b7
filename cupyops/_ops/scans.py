"""Cumulative sums and products, and `ufunc.accumulate`."""

from typing import Any

from numpy.typing import DTypeLike

from cupyops._core.arguments import axis_index, integer, optional_dtype, optional_integer, ufunc_out
from cupyops._core.dtypes import DType, is_inexact
from cupyops._core.errors import bad_type, warn_of_real_cast
from cupyops._core.layout import Layout, never_aliases
from cupyops._core.operators import Op, require_defined
from cupyops._core.statistics import sum_dtype
from cupyops._host import scans as host
from cupyops._ops.steps.copying import require_output
from cupyops._ops.steps.expressions import as_source, assign, cast, mapped
from cupyops._planning.primitives.lines_scan import RESULT, plan_line_scan
from cupyops._runtime.dispatch import operation
from cupyops._runtime.intake import main_array, output_array
from cupyops._runtime.tracing import Array, Traced, host_path


def cumsum(
    a: Any, axis: int | None = None, dtype: DTypeLike | None = None, out: Any = None
) -> Array:
    """The running sums of `a` along `axis`, or along the flattened array if that is None.

    Values are cast to `dtype` first. By default that is the dtype of `out`, or else that of `a`,
    with bool and integers widened to 64 bits. 16-bit floats are summed in float32.

    >>> import cupyops
    >>> cupyops.cumsum([[1, 2], [3, 4]], axis=0)
    array([[1, 2],
           [4, 6]])
    """
    return scan("add", False, a, axis, dtype, out)


def cumprod(
    a: Any, axis: int | None = None, dtype: DTypeLike | None = None, out: Any = None
) -> Array:
    """The running products of `a`. `axis`, `dtype` and `out` are as in `cumsum`.

    >>> import cupyops
    >>> cupyops.cumprod([1, 2, 3])
    array([1, 2, 6])
    """
    return scan("multiply", False, a, axis, dtype, out)


def nancumsum(
    a: Any, axis: int | None = None, dtype: DTypeLike | None = None, out: Any = None
) -> Array:
    """The `cumsum` of `a` with the same `axis`, `dtype` and `out`, in which NaN counts as 0.

    >>> import cupyops
    >>> cupyops.nancumsum([1, float("nan"), 3])
    array([1., 1., 4.])
    """
    return scan("add", True, a, axis, dtype, out)


def nancumprod(
    a: Any, axis: int | None = None, dtype: DTypeLike | None = None, out: Any = None
) -> Array:
    """The `cumprod` of `a` with the same `axis`, `dtype` and `out`, in which NaN counts as 1.

    >>> import cupyops
    >>> cupyops.nancumprod([2, float("nan"), 3])
    array([2., 2., 6.])
    """
    return scan("multiply", True, a, axis, dtype, out)


def accumulate(op: Op, array: Any, axis: Any = 0, dtype: Any = None, out: Any = None) -> Array:
    if not (array := main_array(array, "array")).ndim:
        raise bad_type("cannot accumulate on a 0-d array")
    out = ufunc_out(out)
    axis = 0 if axis is None and array.ndim == 1 else integer(axis, "axis")
    return scan(op, False, array, axis, dtype, out)


def scan(
    op: Op, skips_nan: bool, a: Any, axis: Any = None, dtype: Any = None, out: Any = None
) -> Array:
    a = main_array(a, "a")
    if dtype is not None or out is not None:
        dtype, out = optional_dtype(dtype, "dtype"), None if out is None else output_array(out, a)
        if a.dtype.kind == "c":
            warn_of_real_cast(dtype, out)
    return _scan(a, op, optional_integer(axis, "axis"), skips_nan, dtype, out)


@operation
def _scan(
    a: Array, op: Op, axis: int | None, skips_nan: bool, dtype: DType | None, out: Array
) -> Array:
    axis = None if axis is None else axis_index(axis, a.ndim or 1)
    require_output(out, (a.size,) if axis is None or not a.ndim else a.shape)
    if dtype is None and out is not None:
        dtype = out.dtype
    dtype = dtype or (sum_dtype(a.dtype) if op in ("add", "multiply") else a.dtype)
    require_defined(op, dtype, a.dtype)
    return _run(a, op, axis if a.ndim else None, skips_nan and is_inexact(a.dtype), dtype, out)


@host_path(host.scan)
def _run(
    a: Traced, op: Op, axis: int | None, skips_nan: bool, dtype: DType, out: Traced | None
) -> Traced:
    trace, shape = a.trace, (a.size,) if axis is None else a.shape
    values = mapped(f"ReplaceNan<{int(op == 'multiply')}>", a.dtype, a) if skips_nan else a
    if out is None:
        result = trace.empty(shape, dtype)
    else:
        result = out if _can_write_directly(out, a, dtype) else trace.temporary(shape, dtype)
    written = result if result.ndim == a.ndim else result.viewed(_unflattened(result, a))
    axes = tuple(range(a.ndim)) if axis is None else (axis,)
    source, leaves = as_source(cast(values, dtype), RESULT + 1)
    plan = plan_line_scan(trace.spec, "scans/scan.cu", op, source, axes, written.layout)
    trace.run(plan, written, *leaves)
    return result if out is None or result is out else assign(out, result)


def _can_write_directly(out: Traced, a: Traced, dtype: DType) -> bool:
    """A thread writes only the elements that it has read, so `out` may be `a`."""
    fits = out.dtype == dtype and never_aliases(out.layout)
    return fits and not out.trace.overlap(out, a, but_in_place=True)


def _unflattened(vector: Traced, like: Traced) -> Layout:
    (stride,), dense = vector.strides, Layout.dense(like.shape, vector.dtype)
    strides = tuple([step * stride for step in dense.steps])
    return vector.layout._replace(shape=like.shape, strides=strides)
