"""Unbuffered in-place updates: `scatter_add` and its relatives."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import DTypeLike

from cupyops._core.arguments import optional_dtype
from cupyops._core.dtypes import FLOAT64, DType, is_inexact
from cupyops._core.errors import bad_value
from cupyops._core.layout import never_aliases, require_broadcast
from cupyops._core.operators import Op, Update, accumulator, require_defined
from cupyops._core.options import Bounds, Mode, bounds_for, is_deterministic, write_mode
from cupyops._core.subscript import Subscript, on_axis
from cupyops._host import scatter as host
from cupyops._ops.scatter.scatter_plan import ScatterPlan, key_type
from cupyops._ops.steps.access import values_for, write_masked
from cupyops._ops.steps.checks import checked_bounds
from cupyops._ops.steps.copying import unshared
from cupyops._ops.steps.indices import without_masks
from cupyops._ops.steps.keys import given_key, parse
from cupyops._planning.scatter.methods import Request, plan_reduction
from cupyops._runtime.dispatch import operation
from cupyops._runtime.intake import target_array
from cupyops._runtime.tracing import Array, Traced


def scatter_add(
    a: Any,
    slices: Any,
    value: Any,
    *,
    mode: Mode | None = None,
    deterministic: bool | None = None,
    accumulate: DTypeLike | None = None,
) -> None:
    """`a[slices] += value` in place, with every duplicate index counted.

    `slices` is any key that `getitem` takes, or a `plan_scatter` plan. `accumulate=np.float32` or
    `float64` sums in that type and rounds once, as 16-bit floats do by default.
    `accumulate=a.dtype` lets them round at every update, which can be faster if indices seldom
    repeat. `deterministic=True` gives the same bits on every run.

    For `mode` and `deterministic`, see `help(cupyops)`.

    >>> import numpy as np
    >>> a = np.zeros(3)
    >>> scatter_add(a, [0, 2, 2], [1, 2, 4])
    >>> a
    array([1., 0., 6.])
    """
    scatter("scatter_add", "add", a, slices, value, mode, deterministic, accumulate)


def scatter_max(a: Any, slices: Any, value: Any, *, mode: Mode | None = None) -> None:
    """Raise each element of `a[slices]` to the largest of its values. NaN propagates.

    `slices` and `value` are as in `scatter_add`. For `mode`, see `help(cupyops)`.

    >>> import numpy as np
    >>> a = np.zeros(3)
    >>> scatter_max(a, [0, 2, 2], [-1, 2, 4])
    >>> a
    array([0., 0., 4.])
    """
    scatter("scatter_max", "maximum", a, slices, value, mode)


def scatter_min(a: Any, slices: Any, value: Any, *, mode: Mode | None = None) -> None:
    """Lower each element of `a[slices]` to the smallest of its values. NaN propagates.

    `slices` and `value` are as in `scatter_add`. For `mode`, see `help(cupyops)`.

    >>> import numpy as np
    >>> a = np.zeros(3)
    >>> scatter_min(a, [0, 2, 2], [-1, 2, 4])
    >>> a
    array([-1.,  0.,  0.])
    """
    scatter("scatter_min", "minimum", a, slices, value, mode)


def scatter(
    function: str,
    op: Op,
    a: Any,
    key: Any,
    value: Any,
    mode: Mode | None = None,
    deterministic: bool | None = None,
    accumulate: DTypeLike | None = None,
) -> None:
    a, acc_dtype = target_array(a, "a"), None
    if accumulate is not None:
        acc_dtype = accumulator(a.dtype, optional_dtype(accumulate, "accumulate"))
    a, value = values_for(a, value, "value", acc_dtype or a.dtype)
    mode, deterministic = write_mode(mode), is_deterministic(deterministic)
    if isinstance(key, ScatterPlan):
        plan = (key._indices, key._size, key._keyed, key._outlier)
        _scatter_by_plan(a, plan, value, op, mode, acc_dtype, function)
    else:
        _scatter(a, given_key(key), value, op, mode, deterministic, acc_dtype, function)


def _bounds(mode: Mode, op: Op, function: str) -> Bounds:
    if function == "at":
        return bounds_for(mode, f"{op}.at", "indices")
    return bounds_for(mode, function, "slices")


def _acc_dtype(op: Op, target: DType, values: DType, asked_for: DType | None) -> DType | None:
    require_defined(op, target, values)
    if op == "multiply" and target.kind in "iu" and is_inexact(values):
        return FLOAT64  # it is the product that is truncated, not the factors
    return asked_for


@operation
def _scatter(
    a: Array,
    key: Any,
    value: Array,
    op: Op,
    mode: Mode,
    deterministic: bool,
    acc_dtype: DType | None,
    function: str,
) -> None:
    acc_dtype, parsed = _acc_dtype(op, a.dtype, value.dtype, acc_dtype), parse(a, key)
    if parsed.suits_mask_kernels and never_aliases(parsed.view.layout):
        # No element is reached twice.
        write_masked(parsed, value, Update(op, accumulator(acc_dtype or a.dtype)))
    else:
        request = Request(op, _bounds(mode, op, function), deterministic, acc_dtype)
        scatter_selected(parsed.view, *without_masks(parsed), value, request)


@operation
def _scatter_by_plan(
    a: Array,
    plan: tuple[Any, ...],
    value: Array,
    op: Op,
    mode: Mode,
    acc_dtype: DType | None,
    function: str,
) -> None:
    indices, size, *sorted_plan = plan
    request = Request(
        op, _bounds(mode, op, function), True, _acc_dtype(op, a.dtype, value.dtype, acc_dtype)
    )
    if a.shape[:1] != (size,):
        raise bad_value(f"the plan is for an axis of length {size}, but a has shape {a.shape}")
    scatter_selected(
        a, on_axis(a.shape, indices.shape, 0), (indices,), value, request, *sorted_plan
    )


def scatter_selected(
    target: Array,
    subscript: Subscript,
    indices: Sequence[Array],
    values: Array,
    request: Request,
    keyed: Traced | None = None,
    outlier: Traced | None = None,
) -> None:
    """Every scatter ends here. `keyed` and `outlier` are from a `ScatterPlan` of these indices."""
    require_broadcast(values.shape, subscript.shape, "values")
    op, mode = request.op, checked_bounds(target, subscript, indices, request.mode, outlier)
    if not isinstance(target, Traced):
        asked_for = request.accumulate
        acc_dtype = accumulator(asked_for) if asked_for else host.serial_accumulator(target.dtype)
        host.scatter(op, target, subscript, indices, values, mode, acc_dtype)
        return
    trace, (operands, layouts) = target.trace, unshared(target, values, *indices)
    request = request._replace(mode=mode, no_scratch=trace.no_scratch)
    # Clipping sends indices elsewhere than the plan did, and a plan's rows must be distinct.
    if keyed is not None and mode != "clip" and never_aliases(target.layout):
        request, operands = request._replace(planned=key_type(keyed)), [*operands, keyed]
    trace.run(plan_reduction(trace.spec, subscript, request, *layouts), *operands)
