"""The arguments by which kernels report bad values (faults.cuh), and the checks of checks.cuh."""

from cupyops._core.checks import Check
from cupyops._core.device import DeviceSpec
from cupyops._core.dtypes import C_TYPES
from cupyops._core.layout import Layout, coalesce, reach
from cupyops._core.options import Bounds
from cupyops._planning.common.plan import (
    FAULT_LOG,
    TICKET,
    Kernel,
    LaunchPlan,
    Pointer,
    Struct,
    Value,
    block_size,
    ceil_div,
    items_in_flight,
    launch,
    offset_calculator,
    offset_type,
)

CHECKS_FILE = "common/checks.cuh"

# `Outside` in locate.cuh. Under "raise" the indices have been checked by the time a kernel runs.
_OUTSIDE = {"wrap": 0, "clip": 1, "raise": 2, "fill": 2, "drop": 2, "strict": 3}


def check_argument(check: Check | None) -> Struct:
    """Its type is the same with no check, so that one kernel serves every mode."""
    return Struct("Check", (Pointer(FAULT_LOG), Value(TICKET, "u64"), check.site if check else 0))


def bounds_argument(bounds: Bounds) -> Struct:
    if isinstance(bounds, Check):
        return Struct("Bounds", (_OUTSIDE["drop"], check_argument(bounds)))
    return Struct("Bounds", (_OUTSIDE[bounds], check_argument(None)))


def values_check(
    spec: DeviceSpec, check: Check, limit: int, operand: int, values: Layout
) -> Struct:
    """For a `Launch`'s `checks`."""
    loops, rule = coalesce(values.shape, values.steps), check.rule
    offsets = offset_calculator(offset_type(spec, values.size, reach(loops, 0)), loops)
    test = Struct(rule.test, () if rule.test == "Monotonic" else (*rule.span(limit), limit))
    return Struct(
        f"ValuesCheck<{rule.test}, {C_TYPES[values.dtype]}, {offsets.ctype}>",
        (test, Pointer(operand), offsets, values.size, check_argument(check)),
    )


def plan_only_checks(spec: DeviceSpec, values: int) -> LaunchPlan:
    """A launch for checks to ride on, where a call has no other."""
    kernel = Kernel(CHECKS_FILE, "only_check", (), block_size(spec))
    return LaunchPlan(
        [launch(spec, kernel, ceil_div(values, kernel.block * items_in_flight(spec)))]
    )
