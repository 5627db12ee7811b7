"""Plans extend.cu, for `pad` and `roll`. Operands: the result, the source and the constant."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from cupyops._core.device import DeviceSpec
from cupyops._core.dtypes import bits_type
from cupyops._core.layout import PACK_BYTES, Layout, Loop, reach
from cupyops._planning.common.plan import (
    Argument,
    Kernel,
    LaunchPlan,
    Pointer,
    Struct,
    Value,
    block_size,
    ceil_div,
    fast_divmod,
    launch,
    offset_type,
    shape,
    strides,
)
from cupyops._planning.primitives.lines import in_memory_order

RESULT, SOURCE, CONSTANT = range(3)

Extension: TypeAlias = Literal["constant", "edge", "reflect", "symmetric", "wrap"]


@dataclass(frozen=True)
class ExtendTuning:
    """Chosen on an H100 80GB HBM3."""

    threads: int = 256
    longest_pack: int = 8  # elements, each of which may have to be located


class _Axis(NamedTuple):
    extent: int  # in the result
    length: int  # in the source
    step: int  # in the source
    before: int | None  # where the source starts in the result, or None if the axis is only copied


def _merged(axes: Sequence[_Axis], mode: Extension) -> list[_Axis]:
    """An axis that is only copied joins the one outside it, if that moves whole rows in order."""
    merged: list[_Axis] = []
    for axis in axes:
        if axis.extent == 1:
            continue
        if merged and axis.before is None and merged[-1].step == axis.step * axis.length:
            extent, length, _, before = merged[-1]
            if before is None or mode in ("constant", "wrap"):
                n = axis.length
                before = None if before is None else before * n
                merged[-1] = _Axis(extent * n, length * n, axis.step, before)
                continue
        merged.append(axis)
    return merged or [_Axis(1, 1, 0, None)]


def _rule(itype: str, axis: _Axis, mode: Extension) -> Struct:
    length, before = axis.length, 0 if axis.before is None else axis.before
    if mode in ("constant", "edge"):
        return Struct(f"Bounded<{str(mode == 'constant').lower()}, {itype}>", (length, before))
    mirror = 2 * length - 2 if mode == "reflect" else 2 * length - 1
    period = length if mode == "wrap" else max(mirror, 1) if mode == "reflect" else 2 * length
    fields = (length, -before % period, mirror, fast_divmod(itype, period))
    return Struct(f"Periodic<{itype}>", fields)


def plan_extend(
    spec: DeviceSpec, result: Layout, source: Layout, before: Sequence[int | None], mode: Extension
) -> LaunchPlan:
    """`result` is new and gapless, and `source` is not empty. `before` is as in `_Axis`."""
    tuning, itemsize, steps = spec.tuned(ExtendTuning), source.dtype.itemsize, source.steps
    order = in_memory_order(range(len(steps)), result.steps)
    axes = _merged(
        [_Axis(result.shape[i], source.shape[i], steps[i], before[i]) for i in order], mode
    )
    loops = [Loop(axis.extent, (axis.step,)) for axis in axes]
    span = reach([Loop(axis.length, (axis.step,)) for axis in axes], 0)
    itype = offset_type(spec, result.size + 2 * source.size, span)  # with a shift of one period
    rules = [_rule(itype, axis, mode) for axis in axes]
    word, pack = bits_type(itemsize), min(PACK_BYTES // itemsize, tuning.longest_pack)
    listed: list[Argument] = [*rules]
    extended = Struct(
        f"Extended<{word}, {rules[0].ctype}, {itype}, {len(axes)}>",
        (Pointer(SOURCE), strides(itype, loops), listed, Value(CONSTANT, word)),
    )
    block = block_size(spec, tuning.threads)
    kernel = Kernel("copies/extend.cu", "extend", (pack,), block)
    tasks = ceil_div(result.size, block * pack)
    arguments = (Pointer(RESULT), extended, shape(itype, loops), result.size)
    return LaunchPlan([launch(spec, kernel, tasks, *arguments)])
