"""Plans prefix sums (prefix_sum.cu)."""

from cupyops._core.device import DeviceSpec
from cupyops._core.dtypes import C_TYPES, INT64, DType
from cupyops._core.layout import Layout, Loop
from cupyops._planning.common.plan import (
    Launch,
    LaunchPlan,
    Pointer,
    Scratch,
    Struct,
    offset_type,
)
from cupyops._planning.primitives.expression import Access, expression, leaf
from cupyops._planning.primitives.lines import LineLoops
from cupyops._planning.primitives.lines_scan import LineScan


def clamped(data: Pointer, dtype: DType, step: int, limit: int) -> Struct:
    """A one-dimensional array of integers, read as values in [0, limit]."""
    return Struct(f"Clamped<{C_TYPES[dtype]}>", (data, step, limit))


def scan(
    spec: DeviceSpec, scratch: Scratch, lengths: Struct, count: int, offsets: Pointer
) -> list[Launch]:
    """Write the `count + 1` int64 offsets that start at 0 and are `lengths` apart."""
    lines, itype = LineLoops([Loop(1, (0,))], [Loop(count + 1, (1,))]), offset_type(spec, count + 1)
    result = leaf(offsets, "i64", Access.STRIDED, itype, lines.outer + lines.inner, 0)
    source = expression("i64", "Input<0>", [Struct(f"AfterZero<{lengths.ctype}>", (lengths,))])
    work = LineScan("primitives/prefix_sum.cu", "add", INT64, itype, lines, is_general=True)
    return work.launches(spec, scratch, result, source)


def plan_offsets(spec: DeviceSpec, lengths: Layout, limit: int) -> LaunchPlan:
    """Operands: int64 offsets from 0, and the lengths, each of which counts as `limit` at most."""
    scratch, given = Scratch(), clamped(Pointer(1), lengths.dtype, lengths.steps[0], limit)
    return LaunchPlan(scan(spec, scratch, given, lengths.size, Pointer(0)), scratch.nbytes)
