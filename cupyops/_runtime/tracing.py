"""Builds a `Program` by running an operation on arrays that have a layout but no contents."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import Any, ParamSpec, TypeAlias

import numpy as np

from cupyops._core.checks import Check
from cupyops._core.device import DeviceSpec
from cupyops._core.dtypes import DType
from cupyops._core.layout import BY_VALUE, Layout, Shape, dense_bytes, overlapping_distances
from cupyops._core.views import reshaped, sliced
from cupyops._planning.common.checks import plan_only_checks, values_check
from cupyops._planning.common.plan import LaunchPlan
from cupyops._runtime.program import (
    Allocation,
    Hazard,
    Inspection,
    Operand,
    Program,
    Readback,
    Returned,
    Step,
    Summary,
)

P = ParamSpec("P")

# What an operation works on: a `Traced` array, or on the host path a NumPy array.
Array: TypeAlias = Any


@dataclass(frozen=True, eq=False)
class Traced:
    """Stands for a device array. Basic keys and `reshape` give views, as they do in NumPy."""

    trace: "Trace"
    operand: Operand
    returned: Returned | None  # how the caller gets it, if the caller can

    @property
    def layout(self) -> Layout:
        return self.operand.layout

    @property
    def shape(self) -> Shape:
        return self.layout.shape

    @property
    def dtype(self) -> DType:
        return self.layout.dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_argument(self) -> bool:
        """Or a view of one, rather than something that the operation has made."""
        return 0 <= self.operand.number < self.trace.arguments

    @property
    def is_from_host(self) -> bool:
        """Whether this is a whole argument whose values the host still has."""
        return self in self.trace.from_host

    def __getitem__(self, key: Any) -> "Traced":
        key = key if isinstance(key, tuple) else (key,)
        layout, offset = sliced(self.layout, key)
        view = self.operand._replace(layout=layout, offset=self.operand.offset + offset)
        is_whole = self.returned is not None and self.returned.key is None
        return Traced(self.trace, view, Returned(view.number, key) if is_whole else None)

    def reshape(self, shape: Shape) -> "Traced":
        """Of a dense array."""
        return self.viewed(reshaped(self.layout, shape))

    def viewed(self, layout: Layout) -> "Traced":
        """The same memory from the same first element on. The caller cannot be given this view."""
        return Traced(self.trace, self.operand._replace(layout=layout), None)


class _Unanswered(Exception):
    """Stops an operation at a readback that has not happened yet."""


class Trace:
    """Records what an operation does, from its last answered readback to its next or to its end."""

    def __init__(
        self, spec: DeviceSpec, answers: Sequence[Shape], addresses: Shape | None, no_scratch: bool
    ) -> None:
        """Without the arguments' `addresses`, they are taken not to overlap."""
        self.spec, self.no_scratch = spec, no_scratch
        self._answers: Iterator[Shape] = iter(answers)
        self._addresses = addresses
        self.arguments = self._arrays = 0
        self.from_host: set[Traced] = set()
        self._program = Program(0)
        self._checks: list[tuple[Traced, Check, int]] = []  # that wait for a launch to ride on

    def record(self, operation: Callable[..., Any], arguments: Sequence[Any]) -> Program:
        try:
            result = operation(*arguments)
        except _Unanswered:
            return self._program
        self._launch_waiting_checks()
        if isinstance(result, tuple):
            self._program.outcome = [each.returned for each in result]
        elif result is not None:
            self._program.outcome = result.returned
        return self._program

    # ---- Arrays ----

    def argument(self, layout: Layout, is_from_host: bool = False) -> Traced:
        self.arguments = self._program.inherited = self._arrays + 1
        array = self._numbered(layout)
        if is_from_host:
            self.from_host.add(array)
        return array

    def _numbered(self, layout: Layout) -> Traced:
        number, self._arrays = self._arrays, self._arrays + 1
        return Traced(self, Operand(number, layout), Returned(number))

    def constant(self, value: object, dtype: DType) -> Traced:
        bits = np.asarray(value, dtype).tobytes()
        return Traced(self, Operand(-1, Layout((), (), dtype, BY_VALUE), constant=bits), None)

    def empty(self, shape: Shape, dtype: DType, is_result: bool = True) -> Traced:
        dense_bytes(shape, dtype)
        array = self._numbered(Layout.dense(shape, dtype))
        self._program.allocations.append(Allocation(array.operand, is_result))
        return array

    def temporary(self, shape: Shape, dtype: DType) -> Traced:
        return self.empty(shape, dtype, is_result=False)

    # ---- Work ----

    def run(self, plan: LaunchPlan, *arrays: Traced | None) -> None:
        operands = [None if each is None else each.operand for each in arrays]
        if self._checks and plan.launches:
            checks = [
                values_check(self.spec, check, limit, number, values.layout)
                for number, (values, check, limit) in enumerate(self._checks, len(operands))
            ]
            operands += [values.operand for values, _, _ in self._checks]
            first, *others = plan.launches
            plan = LaunchPlan([first._replace(checks=checks), *others], plan.scratch)
            self._checks = []
        self._program.steps.append(Step(plan, operands))

    def read(self, array: Traced, summary: Summary, *arguments: Any) -> Shape:
        """The summary of a dense array. No step before it may have written to an argument.

        `summary` is kept in the program, so it must depend only on the array and `arguments`.
        """
        self._launch_waiting_checks()
        if (answer := next(self._answers, None)) is None:
            self._program.outcome = Readback(array.operand, summary, arguments)
            self.run_even_if_explained()
            raise _Unanswered
        self._program = Program(self._arrays, follows_readback=True)
        return answer

    def run_even_if_explained(self) -> None:
        self._program.is_needed_later = True

    # ---- Checks of values ----

    def inspect(self, array: Traced, function: Callable[..., object], *arguments: Any) -> None:
        """Before any launch, call `function` on the values of an array that `is_from_host`."""
        self._program.inspections.append(Inspection(array.operand.number, function, arguments))

    def armed(self, check: Check) -> Check:
        """For a planner, whose kernel makes the check as it reads the values."""
        self._program.reports_faults = True
        return check

    def check(self, values: Traced, check: Check, limit: int) -> None:
        """Has the next launch check all the values, as well as doing its own work."""
        self._checks.append((values, self.armed(check), limit))

    def _launch_waiting_checks(self) -> None:
        if self._checks:
            self.run(plan_only_checks(self.spec, sum(each.size for each, _, _ in self._checks)))

    # ---- Aliasing ----

    def _distance(self, a: Operand, b: Operand) -> int | None:
        """From `a`'s first element to `b`'s, where that is known."""
        if a.number == b.number:
            return b.offset - a.offset
        if self._addresses is None:
            return None
        return self._addresses[b.number] + b.offset - self._addresses[a.number] - a.offset

    def _may_alias(self, a: Operand, b: Operand) -> bool:
        if a.layout.by_value or b.layout.by_value:
            return False
        return a.number == b.number or max(a.number, b.number) < self.arguments

    def overlap(self, first: Traced, second: Traced) -> bool:
        """Whether the address ranges of two arrays meet."""
        a, b = first.operand, second.operand
        if not self._may_alias(a, b):
            return False
        low, high = overlapping_distances(a.layout, b.layout)
        if (distance := self._distance(a, b)) is not None:
            return low < distance < high
        shift = a.offset - b.offset
        self._program.hazards.append(Hazard(a.number, b.number, low + shift, high + shift))
        return False

    def coincide(self, first: Traced, second: Traced) -> bool:
        """Whether two arrays are known to be the same elements in the same order."""
        a, b = first.operand, second.operand
        return self._may_alias(a, b) and self._distance(a, b) == 0 and a.layout == b.layout


def host_path(on_host: Callable[..., Any]) -> Callable[[Callable[P, Any]], Callable[P, Any]]:
    """Gives a step that plans kernels its counterpart, with the same arguments, for NumPy."""

    def decorate(on_device: Callable[P, Any]) -> Callable[P, Any]:
        @wraps(on_device)
        def step(*args: P.args, **kwargs: P.kwargs) -> Any:
            is_traced = any(isinstance(each, Traced) for each in args)
            return (on_device if is_traced else on_host)(*args, **kwargs)

        return step

    return decorate
