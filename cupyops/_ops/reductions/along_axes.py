"""The one operation behind most reductions, and its intake."""

from typing import Any

from cupyops._core.arguments import Axis, flag, given_axes, optional_dtype, ufunc_out
from cupyops._core.dtypes import DType
from cupyops._core.errors import warn_of_real_cast
from cupyops._core.operators import Op
from cupyops._core.reductions import COUNTS, VARIANCES, Name, Reduction, reduction_of
from cupyops._host import reductions as host
from cupyops._ops.steps import reducing
from cupyops._ops.steps.copying import require_output
from cupyops._runtime.devices import array_types, backends
from cupyops._runtime.dispatch import operation
from cupyops._runtime.intake import main_array, output_array
from cupyops._runtime.tracing import Array, Traced, host_path

reduced = host_path(host.reduced)(reducing.reduced)


def reduce(
    name: Name,
    a: Any,
    axis: Any,
    dtype: Any,
    out: Any,
    keepdims: Any,
    skips_nan: bool = False,
    ddof: float | None = None,
) -> Array:
    """Each argument is tested here for its usual type, since a call would cost more than that."""
    if type(a) not in array_types:
        a = main_array(a, "a")
    if dtype is not None or out is not None:
        dtype, out = optional_dtype(dtype, "dtype"), None if out is None else output_array(out, a)
        if a.dtype.kind == "c" and name not in (*COUNTS, *VARIANCES):
            warn_of_real_cast(dtype, out)
    return _reduce(
        a,
        name,
        axis if axis is None or type(axis) is int else given_axes(axis),
        dtype,
        out,
        keepdims if type(keepdims) is bool else flag(keepdims, "keepdims"),
        skips_nan,
        ddof,
    )


def reduce_with(
    op: Op, array: Any, axis: Any = 0, dtype: Any = None, out: Any = None, keepdims: Any = False
) -> Array:
    """A ufunc's `reduce`."""
    out = ufunc_out(out)
    return reduce(op, array, axis, dtype, out, keepdims)


def checked(
    a: Array,
    name: Name,
    axis: Axis,
    dtype: DType | None,
    out: Array,
    keepdims: bool,
    skips_nan: bool = False,
    ddof: float = 0.0,
) -> Reduction:
    out_dtype = None if out is None else out.dtype
    reduction = reduction_of(
        name, a.shape, a.dtype, axis, dtype, out_dtype, keepdims, skips_nan, ddof
    )
    require_output(out, reduction.shape)
    return reduction


@operation
def _reduce(
    a: Array,
    name: Name,
    axis: Axis,
    dtype: DType | None,
    out: Array,
    keepdims: bool,
    skips_nan: bool,
    ddof: float | None,
) -> Array:
    return reduced(a, checked(a, name, axis, dtype, out, keepdims, skips_nan, ddof or 0.0), out)


def may_wait(a: Array) -> bool:
    """Whether a call can look at its results, which it cannot while a graph is being captured."""
    is_concrete = type(a) in array_types and type(a) is not Traced
    return not (is_concrete and backends[a.data.device_id].is_capturing())
