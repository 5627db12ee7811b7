"""Unbuffered in-place updates: `scatter_add`, its relatives, and `bincount`."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from cupyops._core.dtypes import COMPLEX128, FLOAT64, INT64, DType, is_inexact
from cupyops._core.layout import never_aliases, require_broadcast
from cupyops._core.operations import Op, Update, accumulator, require_defined
from cupyops._core.options import Mode, is_deterministic, write_mode
from cupyops._core.selection import Selection, on_axis
from cupyops._host import scatter as host
from cupyops._ops.access import values_for, write_masked
from cupyops._ops.copying import filled, unshared
from cupyops._ops.indices import extremes, integers, require_in_range, without_masks
from cupyops._ops.keys import parse
from cupyops._ops.scatter_plan import ScatterPlan, SortedPlan
from cupyops._planning.scatter.methods import Request, plan_reduction
from cupyops._planning.scatter.problem import ScatterTuning
from cupyops._planning.scatter.sorted import plan_presorted
from cupyops._runtime.backend import Array, Backend, ScratchError, recording
from cupyops._runtime.operands import layout_of, main_array, operand, target_array
from cupyops._runtime.replay import replayed


def scatter_selected(
    backend: Backend | None,
    target: Array,
    selection: Selection,
    indices: Sequence[Array],
    values: Array,
    request: Request,
    plan: ScatterPlan | None = None,
) -> None:
    """Every scatter ends here. With a `plan`, `indices` are the plan's own."""
    require_broadcast(values.shape, selection.shape, "values")
    require_in_range(backend, target, selection, indices, request.mode)
    acc_dtype = request.accumulate or accumulator(target.dtype)
    if backend is None:
        host.scatter(request.op, target, selection, indices, values, request.mode, acc_dtype)
        return
    spec = backend.spec
    operands, layouts = unshared(backend, target, values, *indices)
    # Clipping sends indices elsewhere than the plan did, and a plan's slots must be distinct.
    if isinstance(plan, SortedPlan) and request.mode != "clip" and never_aliases(layouts[0]):
        how = (request.op, acc_dtype, request.mode, plan._key)
        backend.run(plan_presorted(spec, selection, *how, *layouts[:2]), *operands[:2], plan._keyed)
        return
    try:
        backend.run(plan_reduction(spec, selection, request, *layouts), *operands)
    except ScratchError:  # nothing has been launched
        no_scratch = plan_reduction(spec, selection, request._replace(no_scratch=True), *layouts)
        if no_scratch.scratch:
            raise
        backend.run(no_scratch, *operands)


@replayed
def scatter(
    op: Op,
    a: Any,
    key: Any,
    value: Any,
    mode: Mode | None,
    deterministic: bool | None = None,
    accumulate: DTypeLike | None = None,
) -> None:
    backend, array = target_array(a, "a")
    acc_dtype = None if accumulate is None else accumulator(array.dtype, accumulate)
    # An integer target need not be able to hold a value: -1 counts an unsigned one down.
    values = values_for(backend, acc_dtype or array.dtype, value, "value", is_inexact(array.dtype))
    require_defined(op, array.dtype, values.dtype)
    if op == "multiply" and array.dtype.kind in "iu" and is_inexact(values.dtype):
        acc_dtype = FLOAT64  # it is the product that is truncated, not the factors
    mode, deterministic = write_mode(mode), is_deterministic(deterministic)
    if isinstance(key, ScatterPlan):
        if array.shape[:1] != (key.size,):
            raise ValueError(
                f"the plan is for an axis of length {key.size}, but a has shape {array.shape}"
            )
        index = operand(backend, key._indices, "the plan")
        selection = on_axis(array.shape, index.shape, 0)
        scatter_selected(
            backend, array, selection, (index,), values, Request(op, mode, True, acc_dtype), key
        )
        return
    parsed = parse(backend, array, key)
    if backend is not None and parsed.is_one_mask and never_aliases(layout_of(parsed.view)):
        # No element is reached twice.
        write_masked(backend, parsed, values, Update(op, acc_dtype or accumulator(array.dtype)))
    else:
        request = Request(op, mode, deterministic, acc_dtype)
        scatter_selected(backend, parsed.view, *without_masks(backend, parsed), values, request)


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
    `float64` sums in that type and rounds once. `deterministic=True` gives the same bits on every
    run.

    >>> a = np.zeros(3)
    >>> scatter_add(a, [0, 2, 2], [1, 2, 4])
    >>> a
    array([1., 0., 6.])
    """
    scatter("add", a, slices, value, mode, deterministic, accumulate)


def scatter_max(a: Any, slices: Any, value: Any, *, mode: Mode | None = None) -> None:
    """Raise each element of `a[slices]` to the largest of its values. NaN propagates.

    >>> a = np.zeros(3)
    >>> scatter_max(a, [0, 2, 2], [-1, 2, 4])
    >>> a
    array([0., 0., 4.])
    """
    scatter("maximum", a, slices, value, mode)


def scatter_min(a: Any, slices: Any, value: Any, *, mode: Mode | None = None) -> None:
    """Lower each element of `a[slices]` to the smallest of its values. NaN propagates.

    >>> a = np.zeros(3)
    >>> scatter_min(a, [0, 2, 2], [-1, 2, 4])
    >>> a
    array([-1.,  0.,  0.])
    """
    scatter("minimum", a, slices, value, mode)


def full(backend: Backend | None, shape: tuple[int, ...], value: object, dtype: DType) -> Array:
    """A new result with one value throughout."""
    return (
        np.full(shape, value, dtype)
        if backend is None
        else filled(backend, backend.empty(shape, dtype), value)
    )


def non_negative(value: Any, name: str) -> int:
    count = operator.index(value)
    if count < 0:
        raise ValueError(f"{name} must be non-negative, not {count}")
    return count


def _sum_into_bins(
    backend: Backend | None, bins: Array, values: Array, size: int, dtype: DType
) -> Array:
    result = full(backend, (size,), 0, dtype)
    request = Request("add", "strict", is_deterministic(None))
    scatter_selected(
        backend, result, on_axis(result.shape, bins.shape, 0), (bins,), values, request
    )
    return result


def _count_by_guess(backend: Backend, bins: Array, minlength: int) -> Array | None:
    """Count a long input in one reading of it, into twice the bins that a sample of it needs.

    If that drops nothing, the counts themselves show the largest value. Otherwise None.
    """
    tuning = backend.spec.tuned(ScatterTuning)
    if bins.size * bins.dtype.itemsize < tuning.guess_bytes or recording.get() is not None:
        return None
    sample = backend.view(bins, (slice(None, None, max(bins.size // tuning.guess_sample, 1)),))
    guess = 2 * (extremes(backend, sample)[1] + 1)
    if not max(minlength, 1) <= guess <= tuning.guess_bins:
        return None
    counts = _sum_into_bins(backend, bins, operand(backend, True, "one"), guess, INT64)
    seen = backend.download(counts)
    if seen.sum() != bins.size:
        return None
    return backend.view(counts, (slice(max(minlength, int(np.flatnonzero(seen)[-1]) + 1)),))


def bincount(
    x: Any, weights: Any = None, minlength: int | None = None, *, length: int | None = None
) -> Array:
    """How often each non-negative integer occurs in `x`, or the sum of its `weights`.

    The result's size depends on the largest value, so the call synchronises. With `length` it does
    not: the size is fixed, and values outside `[0, length)` are dropped.

    >>> bincount([1, 1, 3, 9], length=4)
    array([0, 2, 0, 1])
    """
    backend, _ = main_array(x, "x")
    bins = integers(backend, x, "x")
    if bins.ndim != 1:
        raise ValueError(f"x must be one-dimensional, not of shape {bins.shape}")
    values, dtype = operand(backend, True if weights is None else weights, "weights"), INT64
    if weights is not None:
        if values.shape != bins.shape:
            raise ValueError(f"weights has shape {values.shape}, but x has shape {bins.shape}")
        if bins.size or length is not None:  # NumPy gives integers for no input, weights or not
            dtype = COMPLEX128 if values.dtype.kind == "c" else FLOAT64
    size = 0 if minlength is None else non_negative(int(minlength), "minlength")
    if length is not None:
        if size > non_negative(length, "length"):
            raise ValueError(f"minlength {size} exceeds length {length}")
        size = operator.index(length)
    elif bins.size:
        if (
            backend
            and weights is None
            and (counts := _count_by_guess(backend, bins, size)) is not None
        ):
            return counts
        low, high = extremes(backend, bins)
        if low < 0:
            raise ValueError(f"x must be non-negative, but holds {low}")
        size = max(size, high + 1)
    return _sum_into_bins(backend, bins, values, size, dtype)
