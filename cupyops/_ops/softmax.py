"""softmax, log_softmax, logsumexp, the backward passes and cross_entropy."""

import operator
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import DTypeLike

from cupyops._core.dtypes import BOOL, FLOAT64, DType, is_inexact, require_supported
from cupyops._core.layout import CACHE_SIZE, Shape, require_broadcast
from cupyops._core.softmax_types import inexact_type, log_type, loss_type, sum_type
from cupyops._host import softmax as host
from cupyops._ops.copying import apart_from, filled
from cupyops._planning.softmax.plans import (
    plan_backward,
    plan_cross_entropy,
    plan_logsumexp,
    plan_softmax,
)
from cupyops._runtime.backend import Array, Backend
from cupyops._runtime.operands import Scalar, layout_of, main_array, operand, output_array
from cupyops._runtime.replay import replayed

Axis: TypeAlias = int | Sequence[int] | None


def softmax(
    x: Any,
    axis: Axis = None,
    *,
    scale: Any = None,
    where: Any = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
) -> Array:
    """`exp(x) / sum(exp(x))` over `axis`: an integer, a tuple, or None for the whole array.

    `x` is first multiplied by the real scalar `scale`. Elements at which the boolean `where`, which
    broadcasts to `x`, is false are left out of the sum and give 0. The result has type `dtype`: by
    default that of `x`, or for integers that of `exp(x)`. `out` must have it too, and may be `x`.

    >>> import cupyops
    >>> cupyops.softmax([[1.0, 1.0, 9.0]], axis=-1, where=[True, True, False])
    array([[0.5, 0.5, 0. ]])
    """
    return _softmax(False, x, axis, scale, where, dtype, out)


def log_softmax(
    x: Any,
    axis: Axis = None,
    *,
    scale: Any = None,
    where: Any = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
) -> Array:
    """The logarithm of `softmax`, without its underflow. An element that is left out gives -inf.

    >>> import cupyops
    >>> cupyops.log_softmax([1000.0, 1.0]).tolist()
    [0.0, -999.0]
    """
    return _softmax(True, x, axis, scale, where, dtype, out)


def logsumexp(
    a: Any, axis: Axis = None, b: Any = None, keepdims: bool = False, return_sign: bool = False
) -> Array:
    """`log(sum(b * exp(a)))` over `axis`, without overflow.

    `a` and `b` broadcast together, and an element whose weight is 0 is left out. A negative sum
    gives NaN, unless `return_sign` asks for the pair (log of the magnitude, sign).

    >>> import cupyops
    >>> cupyops.logsumexp([[1000.0, 1000.0]], axis=1).round(3)
    array([1000.693])
    """
    backend, a = main_array(a, "a")
    shape, dtype = a.shape, sum_type(a.dtype)
    if b is not None:
        weak = type(b) in (bool, int, float)  # a Python number does not widen the result
        b = _in_memory(backend, float(b) if weak else b, "b")
        dtype = dtype if weak else sum_type(a.dtype, b.dtype)
        shape = _broadcast(a.shape, b.shape)
    axes = _axes(axis, len(shape))
    reduced = _reduced(shape, axes, bool(keepdims))
    empty_sum = return_sign and any(shape[each] == 0 for each in axes)  # SciPy's sign for it is -1
    signs: Array
    if backend is None:
        logs, signs = host.logsumexp(a, b, axes, reduced, dtype, return_sign)
        if empty_sum:
            signs[...] = -1
    else:
        logs = backend.empty(reduced, log_type(dtype, return_sign))
        signs = backend.empty(reduced, dtype) if return_sign else None
        weights = None if b is None else layout_of(b)
        plan = plan_logsumexp(
            backend.spec, shape, axes, layout_of(a), weights, dtype, bool(return_sign)
        )
        backend.run(plan, a, b, None, logs, signs)
        if empty_sum:
            filled(backend, signs, -1)
    return (logs, signs) if return_sign else logs


def softmax_backward(y: Any, dy: Any, axis: Axis = -1) -> Array:
    """The gradient with respect to `x`, given `y = softmax(x, axis)` and the gradient `dy` of `y`.

    >>> import cupyops
    >>> cupyops.softmax_backward([0.5, 0.5], [1.0, 0.0])
    array([ 0.25, -0.25])
    """
    return _backward(False, y, dy, axis)


def log_softmax_backward(y: Any, dy: Any, axis: Axis = -1) -> Array:
    """As `softmax_backward`, for `y = log_softmax(x, axis)`.

    >>> import cupyops
    >>> cupyops.log_softmax_backward(cupyops.log_softmax([3.0, 3.0]), [1.0, 0.0])
    array([ 0.5, -0.5])
    """
    return _backward(True, y, dy, axis)


def cross_entropy(
    logits: Any, labels: Any, *, ignore_index: int | None = None, return_grad: bool = False
) -> Array:
    """`-log_softmax(logits, -1)` at each row's label: one loss for each row.

    A row whose label is `ignore_index` gives 0, and any other label outside `[0, classes)` gives
    NaN. Losses of 16-bit logits are float32. With `return_grad` the result is `(losses, grad)`,
    where `grad` is the gradient of the losses' sum, with the shape and dtype of `logits`.

    >>> import cupyops
    >>> cupyops.cross_entropy([[0.0, 0.0], [5.0, 1.0]], [1, -100], ignore_index=-100).round(3)
    array([0.693, 0.   ])
    """
    backend, logits = main_array(logits, "logits")
    labels = _in_memory(backend, labels, "labels")
    _require_real(logits, "logits")
    if not logits.ndim:
        raise ValueError("logits must have at least one axis, the last being the classes")
    if labels.dtype.kind not in "iu":
        if labels.size:
            raise TypeError(f"labels must be integers, not {labels.dtype}")
        labels = _in_memory(backend, np.empty(labels.shape, np.int64), "labels")  # such as []
    if labels.shape != logits.shape[:-1]:
        raise ValueError(
            f"labels has shape {labels.shape}, but logits of shape {logits.shape} need one label "
            f"for each row: shape {logits.shape[:-1]}"
        )
    if ignore_index is not None:
        ignore_index = _integer(ignore_index, "ignore_index must be an integer or None")
    if backend is None:
        losses, grad = host.cross_entropy(logits, labels, ignore_index, return_grad)
    else:
        losses = backend.empty(labels.shape, loss_type(logits.dtype))
        grad = backend.empty(logits.shape, inexact_type(logits.dtype)) if return_grad else None
        layouts = layout_of(logits), layout_of(labels), None if grad is None else layout_of(grad)
        plan = plan_cross_entropy(backend.spec, *layouts, ignore_index)
        backend.run(plan, logits, None, grad, losses, labels)
    return (losses, grad) if return_grad else losses


@replayed
def _softmax(
    log: bool, x: Any, axis: Axis, scale: Any, where: Any, dtype: DTypeLike | None, out: Any
) -> Array:
    backend, x = main_array(x, "x")
    shape = x.shape
    axes = _axes(axis, len(shape))
    if 0 in shape and any(shape[each] == 0 for each in axes):
        raise ValueError(f"x of shape {shape} has a zero-size axis to normalise over")
    result_type = inexact_type(x.dtype) if dtype is None else _result_type(dtype, x.dtype)
    if scale is not None:
        scale = _scale(backend, scale)
    if where is not None:
        where = _in_memory(backend, where, "where")
        if where.dtype != BOOL:
            raise TypeError(f"where must be boolean, not {where.dtype}")
        if where.ndim > len(shape):
            raise ValueError(f"where of shape {where.shape} has more axes than x of shape {shape}")
        require_broadcast(where.shape, shape, "where")
    if out is not None:
        result = output_array(backend, out, shape, result_type)
    else:
        result = (backend or np).empty(shape, result_type)
    if backend is None:
        host.softmax(log, x, axes, scale, where, result)
        return result

    if out is not None:
        # In place is safe: a line is read before it is written, and by the same threads.
        if x.data.ptr != result.data.ptr or layout_of(x) != layout_of(result):
            x = apart_from(backend, result, x)
        where = None if where is None else apart_from(backend, result, where)
        scale = None if scale is None else apart_from(backend, result, scale)
    plan = plan_softmax(
        backend.spec,
        log,
        axes,
        layout_of(x),
        None if where is None else layout_of(where),
        layout_of(result),
        None if scale is None else layout_of(scale),
    )
    backend.run(plan, x, where, result, scale)
    return result


@replayed
def _backward(log: bool, y: Any, dy: Any, axis: Axis) -> Array:
    backend, y = main_array(y, "y")
    dy = _in_memory(backend, dy, "dy")
    _require_real(y, "y")
    _require_real(dy, "dy")
    if dy.shape != y.shape:
        raise ValueError(f"dy has shape {dy.shape}, but y has shape {y.shape}")
    axes, dtype = _axes(axis, y.ndim), inexact_type(y.dtype, dy.dtype)
    if backend is None:
        return host.backward(log, y, dy, axes, dtype)
    result = backend.empty(y.shape, dtype)
    plan = plan_backward(backend.spec, log, axes, layout_of(y), layout_of(dy), layout_of(result))
    backend.run(plan, y, dy, result)
    return result


# ---- Arguments ----


def _integer(value: Any, rule: str) -> int:
    try:
        if not isinstance(value, bool):
            return operator.index(value)
    except TypeError:
        pass
    raise TypeError(f"{rule}, not {value!r}")


def _axes(axis: Axis, ndim: int) -> Shape:
    """The reduced axes, counted from the front and in order."""
    if axis is None or type(axis) is int:
        return _checked_axes(axis, ndim)
    rule = "axis must be None, an integer or a tuple of integers"
    if isinstance(axis, tuple | list):
        return _checked_axes(tuple([_integer(each, rule) for each in axis]), ndim)
    return _checked_axes(_integer(axis, rule), ndim)


@lru_cache(CACHE_SIZE)
def _checked_axes(axis: int | Shape | None, ndim: int) -> Shape:
    if axis is None or (ndim == 0 and axis in (0, -1)):  # NumPy's reductions allow the latter
        return tuple(range(ndim))
    return tuple(sorted(normalize_axis_tuple(axis, ndim, "axis")))


@lru_cache(CACHE_SIZE)
def _reduced(shape: Shape, axes: Shape, keepdims: bool) -> Shape:
    return tuple(1 if i in axes else n for i, n in enumerate(shape) if keepdims or i not in axes)


def _broadcast(a: Shape, b: Shape) -> Shape:
    try:
        return np.broadcast_shapes(a, b)
    except ValueError:
        raise ValueError(f"b of shape {b} could not be broadcast with a of shape {a}") from None


def _in_memory(backend: Backend | None, value: Any, name: str) -> Array:
    """An input that the kernels walk, so even a scalar needs an address."""
    array = operand(backend, value, name)
    return backend.upload(array.data) if backend and type(array) is Scalar else array


def _require_real(array: Array, name: str) -> None:
    if array.dtype.kind == "c":
        raise TypeError(f"{name} must be real, not {array.dtype}")


def _scale(backend: Backend | None, value: Any) -> Array:
    scale = operand(backend, value, "scale", FLOAT64 if type(value) is int else None)
    _require_real(scale, "scale")
    if scale.ndim:
        raise ValueError(f"scale must be a scalar, not an array of shape {scale.shape}")
    return scale


def _result_type(dtype: DTypeLike, x: DType) -> DType:
    result: DType = np.dtype(dtype)
    require_supported(result, "the result")
    if not is_inexact(result) or (x.kind == "c" and result.kind != "c"):
        kind = "complex" if x.kind == "c" else "floating-point"
        raise TypeError(f"dtype must be a {kind} type for x of dtype {x}, not {result}")
    return result
