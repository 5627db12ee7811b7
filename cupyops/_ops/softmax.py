"""softmax, log_softmax, logsumexp, the backward passes and cross_entropy."""

import numbers
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from cupyops._core.arguments import (
    Axis,
    flag,
    given_axes,
    optional_dtype,
    reduced_axes,
    reduced_shape,
    strict_integer,
)
from cupyops._core.dtypes import BOOL, FLOAT64, DType, is_inexact
from cupyops._core.errors import bad_type, bad_value
from cupyops._core.layout import Layout, Shape, broadcast_shapes, require_broadcast
from cupyops._core.softmax import inexact_type, log_type, loss_type, sum_type
from cupyops._host import softmax as host
from cupyops._ops.steps.copying import apart_from, dense_copy, empty, filled, require_output
from cupyops._planning.softmax.plans import (
    plan_backward,
    plan_cross_entropy,
    plan_logsumexp,
    plan_softmax,
)
from cupyops._runtime.dispatch import operation
from cupyops._runtime.intake import main_array, operand, optional_operand, output_array
from cupyops._runtime.tracing import Array, Traced, host_path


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

    `x` is first multiplied by the real `scale`: a scalar, or one value for each line, shaped as a
    sum over `axis` is with or without `keepdims`. Elements at which the boolean `where`, which
    broadcasts to `x`, is false are left out of the sum and give 0. The result has type `dtype`: by
    default that of `x`, or for integers that of `exp(x)`. `out` must have it too, and may be `x`.

    For `axis` and `out`, see `help(cupyops)`.

    >>> import cupyops
    >>> cupyops.softmax([[1.0, 1.0, 9.0]], axis=-1, where=[True, True, False])
    array([[0.5, 0.5, 0. ]])
    """
    return normalised(False, x, axis, scale, where, dtype, out)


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

    `x`, `scale`, `where` and `dtype` are as in `softmax`. For `axis` and `out`, see
    `help(cupyops)`.

    >>> import cupyops
    >>> cupyops.log_softmax([1000.0, 1.0]).tolist()
    [0.0, -999.0]
    """
    return normalised(True, x, axis, scale, where, dtype, out)


def normalised(
    log: bool,
    x: Any,
    axis: Axis,
    scale: Any = None,
    where: Any = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
) -> Array:
    x = main_array(x, "x")
    return _softmax(
        x,
        log,
        axis if type(axis) is int else given_axes(axis),
        None if scale is None else operand(scale, "scale", FLOAT64 if type(scale) is int else None),
        None if where is None else operand(where, "where"),
        None if dtype is None else optional_dtype(dtype, "dtype"),
        None if out is None else output_array(out, x),
    )


@operation
def _softmax(
    x: Array, log: bool, axis: Axis, scale: Array, where: Array, dtype: DType | None, out: Array
) -> Array:
    axes = reduced_axes(axis, x.ndim)
    if any(x.shape[each] == 0 for each in axes):
        raise bad_value(f"x of shape {x.shape} has a zero-size axis to normalise over")
    dtype = dtype or inexact_type(x.dtype)
    if not is_inexact(dtype) or (x.dtype.kind == "c" and dtype.kind != "c"):
        kind = "complex" if x.dtype.kind == "c" else "floating-point"
        raise bad_type(f"dtype must be a {kind} type for x of dtype {x.dtype}, not {dtype}")
    if scale is not None:
        _require_real(scale, "scale")
        scale = _for_each_line(scale, x.shape, axes) if scale.ndim else scale
    if where is not None:
        if where.dtype != BOOL:
            raise bad_type(f"where must be boolean, not {where.dtype}")
        if where.ndim > x.ndim:
            raise bad_value(f"where of shape {where.shape} has more axes than x of shape {x.shape}")
        require_broadcast(where.shape, x.shape, "where")
    require_output(out, x.shape, dtype)
    result = empty(x, x.shape, dtype) if out is None else out
    _run_softmax(log, x, axes, scale, where, result)
    return result


def _for_each_line(scale: Array, shape: Shape, axes: Shape) -> Array:
    """A view of `scale` that broadcasts to `shape` and is constant along `axes`."""
    lines, kept = (reduced_shape(shape, axes, keepdims) for keepdims in (False, True))
    if scale.shape == lines:
        return scale[tuple(None if axis in axes else slice(None) for axis in range(len(shape)))]
    if broadcast_shapes(scale.shape, kept) != kept:
        raise bad_value(
            f"scale must be a scalar or hold one value for each line, with shape {lines} or one "
            f"that broadcasts to {kept}, not {scale.shape}"
        )
    return scale


@host_path(host.softmax)
def _run_softmax(
    log: bool, x: Traced, axes: Shape, scale: Traced | None, where: Traced | None, out: Traced
) -> None:
    trace = x.trace
    # In place is safe: a line is read before it is written, and by the same threads.
    x = x if trace.coincide(x, out) else apart_from(out, x)
    where = where and apart_from(out, _in_memory(where))
    scale = scale and apart_from(out, scale)
    plan = plan_softmax(trace.spec, log, axes, x.layout, _layout(where), out.layout, _layout(scale))
    trace.run(plan, x, where, out, scale)


def logsumexp(
    a: Any, axis: Axis = None, b: Any = None, keepdims: bool = False, return_sign: bool = False
) -> Array:
    """`log(sum(b * exp(a)))` over `axis`, without overflow.

    `a` and `b` broadcast together, and an element whose weight is 0 is left out. A negative sum
    gives NaN, unless `return_sign` asks for the pair (log of the magnitude, sign).

    For `axis` and `keepdims`, see `help(cupyops)`.

    >>> import cupyops
    >>> cupyops.logsumexp([[1000.0, 1000.0]], axis=1).round(3)
    array([1000.693])
    """
    a, is_weak = main_array(a, "a"), type(b) in (bool, int, float)  # which does not widen `a`
    b = None if b is None else operand(b, "b", FLOAT64 if is_weak else None)
    keepdims, return_sign = flag(keepdims, "keepdims"), flag(return_sign, "return_sign")
    return _logsumexp(a, given_axes(axis), b, is_weak, keepdims, return_sign)


@operation
def _logsumexp(a: Array, axis: Axis, b: Array, is_weak: bool, keepdims: bool, signed: bool) -> Any:
    dtype = sum_type(a.dtype) if b is None or is_weak else sum_type(a.dtype, b.dtype)
    shape = _common_shape(a, b)
    axes = reduced_axes(axis, len(shape))
    reduced = reduced_shape(shape, axes, keepdims)
    logs, signs = _run_logsumexp(a, b, axes, reduced, dtype, signed)
    if signed and any(shape[each] == 0 for each in axes):
        filled(signs, -1)  # SciPy's sign for an empty sum
    return (logs, signs) if signed else logs


def _common_shape(a: Array, b: Array) -> Shape:
    if (shape := broadcast_shapes(a.shape, () if b is None else b.shape)) is None:
        raise bad_value(f"b of shape {b.shape} could not be broadcast with a of shape {a.shape}")
    return shape


@host_path(host.logsumexp)
def _run_logsumexp(
    a: Traced, b: Traced | None, axes: Shape, reduced: Shape, dtype: DType, signed: bool
) -> tuple[Traced, Traced | None]:
    trace, b = a.trace, b and _in_memory(b)
    logs = trace.empty(reduced, log_type(dtype, signed))
    signs = trace.empty(reduced, dtype) if signed else None
    shape = _common_shape(a, b)
    plan = plan_logsumexp(trace.spec, shape, axes, a.layout, _layout(b), dtype, signed)
    trace.run(plan, a, b, None, logs, signs)
    return logs, signs


def softmax_backward(y: Any, dy: Any, axis: Axis = -1) -> Array:
    """The gradient with respect to `x`, given `y = softmax(x, axis)` and the gradient `dy` of `y`.

    For `axis`, see `help(cupyops)`.

    >>> import cupyops
    >>> cupyops.softmax_backward([0.5, 0.5], [1.0, 0.0])
    array([ 0.25, -0.25])
    """
    return _backward(main_array(y, "y"), operand(dy, "dy"), given_axes(axis), False)


def log_softmax_backward(y: Any, dy: Any, axis: Axis = -1) -> Array:
    """As `softmax_backward`, for `y = log_softmax(x, axis)`.

    `dy` is the gradient of `y`. For `axis`, see `help(cupyops)`.

    >>> import cupyops
    >>> cupyops.log_softmax_backward(cupyops.log_softmax([3.0, 3.0]), [1.0, 0.0])
    array([ 0.5, -0.5])
    """
    return _backward(main_array(y, "y"), operand(dy, "dy"), given_axes(axis), True)


@operation
def _backward(y: Array, dy: Array, axis: Axis, log: bool) -> Array:
    _require_real(y, "y")
    _require_real(dy, "dy")
    if dy.shape != y.shape:
        raise bad_value(f"dy has shape {dy.shape}, but y has shape {y.shape}")
    return _run_backward(log, y, dy, reduced_axes(axis, y.ndim), inexact_type(y.dtype, dy.dtype))


@host_path(host.backward)
def _run_backward(log: bool, y: Traced, dy: Traced, axes: Shape, dtype: DType) -> Traced:
    trace, dy = y.trace, _in_memory(dy)
    result = trace.empty(y.shape, dtype)
    plan = plan_backward(trace.spec, log, axes, y.layout, dy.layout, result.layout)
    trace.run(plan, y, dy, result)
    return result


def cross_entropy(
    logits: Any,
    labels: Any,
    *,
    ignore_index: int | None = None,
    return_grad: bool = False,
    label_smoothing: float = 0.0,
    weight: Any = None,
) -> Array:
    """`-log_softmax(logits, -1)` at each row's label: one loss for each row.

    A row whose label is `ignore_index` gives 0, and any other label outside `[0, classes)` gives
    NaN. Losses of 16-bit logits are float32. With `return_grad` the result is `(losses, grad)`,
    where `grad` is the gradient of the losses' sum, with the shape and dtype of `logits`.

    As in PyTorch, `label_smoothing` is the share of each target that is spread evenly over all the
    classes, and `weight` holds a factor for each class's term of the loss.

    `logits` has the classes on its last axis, and `labels` has an integer for each row.

    >>> import cupyops
    >>> cupyops.cross_entropy([[0.0, 0.0], [5.0, 1.0]], [1, -100], ignore_index=-100).round(3)
    array([0.693, 0.   ])
    """
    logits, labels = main_array(logits, "logits"), operand(labels, "labels")
    if labels.dtype.kind not in "iu":
        if 0 not in labels.shape:
            raise bad_type(f"labels must be integers, not {labels.dtype}")
        labels = np.empty(labels.shape, np.int64)  # such as []
    if ignore_index is not None:
        ignore_index = strict_integer(ignore_index, "ignore_index must be an integer or None")
    with_grad, weight = flag(return_grad, "return_grad"), optional_operand(weight, "weight")
    return _cross_entropy(
        logits, labels, ignore_index, with_grad, _smoothing(label_smoothing), weight
    )


def _smoothing(share: Any) -> Any:
    """None for no smoothing, which has kernels of its own."""
    if type(share) is not float and not isinstance(share, numbers.Real):
        raise bad_type(f"label_smoothing must be a real number, not {share!r}")
    if not 0 <= float(share) <= 1:
        raise bad_value(f"label_smoothing must be in [0, 1], not {share}")
    return np.asarray(share, FLOAT64) if share else None


@operation
def _cross_entropy(
    logits: Array,
    labels: Array,
    ignore_index: int | None,
    with_grad: bool,
    label_smoothing: Array,
    weight: Array,
) -> Any:
    _require_real(logits, "logits")
    if not logits.ndim:
        raise bad_value("logits must have at least one axis, the last being the classes")
    if labels.shape != logits.shape[:-1]:
        raise bad_value(
            f"labels has shape {labels.shape}, but logits of shape {logits.shape} need one label "
            f"for each row: shape {logits.shape[:-1]}"
        )
    if weight is not None:
        _require_real(weight, "weight")
        if weight.shape != logits.shape[-1:]:
            raise bad_value(
                f"weight has shape {weight.shape}, but logits of shape {logits.shape} need one "
                f"weight for each class: shape {logits.shape[-1:]}"
            )
    losses, grad = _run_cross_entropy(
        logits, labels, ignore_index, with_grad, label_smoothing, weight
    )
    return (losses, grad) if with_grad else losses


@host_path(host.cross_entropy)
def _run_cross_entropy(
    logits: Traced,
    labels: Traced,
    ignore_index: int | None,
    with_grad: bool,
    smoothing: Traced | None,
    weight: Traced | None,
) -> tuple[Traced, Traced | None]:
    trace, labels = logits.trace, _in_memory(labels)
    losses = trace.empty(labels.shape, loss_type(logits.dtype))
    grad = trace.empty(logits.shape, inexact_type(logits.dtype)) if with_grad else None
    layouts = (logits.layout, labels.layout, _layout(grad))
    plan = plan_cross_entropy(trace.spec, *layouts, ignore_index, _layout(weight), bool(smoothing))
    trace.run(plan, logits, weight, grad, losses, labels, smoothing or trace.constant(0, FLOAT64))
    return losses, grad


# ---- Arguments ----


def _require_real(array: Array, name: str) -> None:
    if array.dtype.kind == "c":
        raise bad_type(f"{name} must be real, not {array.dtype}")


def _in_memory(array: Traced) -> Traced:
    """An input that the kernels walk, so even a scalar needs an address."""
    copy: Traced = dense_copy(array) if array.layout.by_value else array
    return copy


def _layout(array: Traced | None) -> Layout | None:
    return None if array is None else array.layout
