"""Plans the softmax family. Every plan's operands start with x, a second input and the output.

Methods:

  small             A problem too small to repay a specialised kernel (small.py).
  staged            The shortest rows, which a block copies through shared memory.
  in registers      A line fits its thread group's registers.
  in shared memory  Longer lines, over a cluster of blocks where the device has clusters.
  streamed, split   The longest lines, which are read twice. A few such lines are split among
                    blocks.
  column tiles      Other axes than the last. Tiles are peeled where rows are odd.
"""

import numpy as np

from cupyops._core.arguments import reduced_shape
from cupyops._core.device import DeviceSpec
from cupyops._core.dtypes import C_TYPES, DType
from cupyops._core.layout import Layout, Shape, coalesce, reach
from cupyops._core.softmax import arithmetic_type, log_type, loss_type
from cupyops._planning.common.plan import (
    LaunchPlan,
    Pointer,
    Struct,
    Value,
    offset_calculator,
    offset_type,
    source,
)
from cupyops._planning.softmax.launches import Computation
from cupyops._planning.softmax.lines import OUT, Lines, Y
from cupyops._planning.softmax.regimes import Planner
from cupyops._planning.softmax.small import is_small, plan_small

_EXTRA = OUT + 1  # the first operand that belongs to the functor


def _lines(spec: DeviceSpec, extents: Shape, axes: Shape, *layouts: Layout | None) -> Lines:
    describe = Lines.general if is_small(spec, extents, axes) else Lines.of
    return describe(extents, axes, *layouts)


def _plan(
    spec: DeviceSpec, lines: Lines, functor: Struct, state_bytes: int, itype: str = ""
) -> LaunchPlan:
    if not lines.count:
        return LaunchPlan()
    computation, itype = Computation(functor, state_bytes), itype or lines.offset_type(spec)
    if lines.is_general:
        return plan_small(spec, lines, itype, computation)
    return Planner(spec, lines, itype, computation).plan()


def plan_softmax(
    spec: DeviceSpec,
    log: bool,
    axes: Shape,
    x: Layout,
    where: Layout | None,
    out: Layout,
    scale: Layout | None,
) -> LaunchPlan:
    """Operands: x, where, out, and a scale that is 0-d or broadcasts to one value a line."""
    value = arithmetic_type(x.dtype, out.dtype)
    lines = _lines(spec, x.shape, axes, x, where, out)
    scaling, itype = Struct("softmax::Unscaled"), ""
    if scale is not None and scale.shape:
        kept = reduced_shape(x.shape, axes, keepdims=True)
        loops = coalesce(kept, scale.steps_over(kept))
        itype = max(lines.offset_type(spec), offset_type(spec, reach(loops, 0)))
        offsets = offset_calculator(itype, loops)
        name = f"softmax::LineScales<{C_TYPES[scale.dtype]}, {offsets.ctype}>"
        scaling = Struct(name, (Pointer(_EXTRA), offsets))
    elif scale is not None:
        scaling = Struct(f"softmax::Scaled<{C_TYPES[value]}>", (source(_EXTRA, scale),))
    functor = Struct(f"softmax::Softmax<{C_TYPES[value]}, {int(log)}, {scaling.ctype}>", (scaling,))
    return _plan(spec, lines, functor, (3 if log else 2) * value.itemsize, itype)


def plan_logsumexp(
    spec: DeviceSpec,
    shape: Shape,
    axes: Shape,
    a: Layout,
    b: Layout | None,
    total: DType,
    signed: bool,
) -> LaunchPlan:
    """Over `a` and `b` broadcast to `shape`. Operands: a, b, None, the dense logs and signs."""
    value = arithmetic_type(total)
    types = ", ".join(C_TYPES[each] for each in (value, log_type(total, signed), total))
    functor = Struct(
        f"softmax::LogSumExp<{types}, {int(b is not None)}>",
        (Pointer(_EXTRA), Pointer(_EXTRA + 1) if signed else None),
    )
    return _plan(spec, _lines(spec, shape, axes, a, b, None), functor, 3 * value.itemsize)


def plan_backward(
    spec: DeviceSpec, log: bool, axes: Shape, y: Layout, dy: Layout, out: Layout
) -> LaunchPlan:
    """Operands: y, dy, out."""
    if not y.size:
        return LaunchPlan()
    value = arithmetic_type(out.dtype)
    functor = Struct(f"softmax::Backward<{C_TYPES[value]}, {int(log)}>")
    return _plan(spec, _lines(spec, y.shape, axes, y, dy, out), functor, value.itemsize)


def plan_cross_entropy(
    spec: DeviceSpec,
    logits: Layout,
    labels: Layout,
    grad: Layout | None,
    ignore_index: int | None,
    weight: Layout | None,
    is_smoothed: bool,
) -> LaunchPlan:
    """Operands: logits, weight, grad, the dense losses, labels, the smoothing in float64."""
    walked = weight if is_smoothed else None  # otherwise only the label's weight is read
    lines = _lines(spec, logits.shape, (len(labels.shape),), logits, walked, grad)
    weight_step = weight.steps[0] if weight else 0
    loops = coalesce(labels.shape, labels.steps)
    itype = max(
        lines.offset_type(spec), offset_type(spec, reach(loops, 0), lines.length * abs(weight_step))
    )
    offsets, value = offset_calculator(itype, loops), loss_type(logits.dtype)
    limits = np.iinfo(labels.dtype)
    ignores = ignore_index is not None and limits.min <= ignore_index <= limits.max
    arrays = (Pointer(_EXTRA), Pointer(_EXTRA + 1))
    types = ", ".join([C_TYPES[value], C_TYPES[labels.dtype], offsets.ctype, itype])
    functor = Struct(
        f"softmax::CrossEntropy<{types}>",
        (*arrays, offsets, lines.length, ignores, ignore_index or 0),
    )
    if weight or is_smoothed:
        weights = source(Y, weight) if weight else Struct("Constant<float>", (1,))
        functor = Struct(
            f"softmax::WeightedCrossEntropy<{functor.ctype}, {int(is_smoothed)}, {weights.ctype}>",
            (functor, weights, weight_step, Value(_EXTRA + 2, "double")),
        )
    return _plan(spec, lines, functor, (5 if is_smoothed else 3) * value.itemsize, itype)
