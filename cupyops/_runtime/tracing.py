"""Builds a `Program` by running an operation on arrays that have a layout but no contents."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, wraps
from typing import Any, NamedTuple, NoReturn, ParamSpec, TypeAlias

import numpy as np

from cupyops._core.checks import Check
from cupyops._core.device import DeviceSpec
from cupyops._core.dtypes import INT64, DType
from cupyops._core.errors import TracingError, is_rejection
from cupyops._core.layout import (
    BY_VALUE,
    Layout,
    Loop,
    Shape,
    coalesce,
    dense_bytes,
    is_laid_out_alike,
    overlapping_distances,
)
from cupyops._core.options import without_options
from cupyops._core.views import reshaped, sliced
from cupyops._planning.common.checks import plan_only_checks, values_check
from cupyops._planning.common.plan import LaunchPlan
from cupyops._runtime.program import (
    NEEDS_OPTIONS,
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


class Number(NamedTuple):
    """What a program knows of one of Python's numbers, whose value is a kernel argument."""

    type: type
    # An integer may be as far from zero as this, and every integer type holds both or neither.
    # So too for a finite float, or the parts of a complex number, and every float type.
    extreme: float = 0


@dataclass(eq=False, slots=True)
class Traced:
    """Stands for a device array. Basic keys and `reshape` give views, as they do in NumPy."""

    trace: "Trace"
    operand: Operand
    key: tuple[Any, ...] | None  # as in `Returned`
    number: Number | None = None  # if it is a 0-d array only for the kernels

    @property
    def layout(self) -> Layout:
        return self.operand.layout

    @property
    def shape(self) -> Shape:
        return self.layout.shape

    @property
    def strides(self) -> Shape:
        return self.layout.strides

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
        return Traced(self.trace, view, key if self.key == () else None)

    def reshape(self, shape: Shape) -> "Traced":
        """Of a dense array."""
        if math.prod(shape) != self.size:
            raise TracingError(f"cannot reshape {self.shape} to {shape}, which must have no -1")
        if self.size and coalesce(self.shape, self.layout.steps)[0] not in [
            (self.size, (1,)),
            _ONE,
        ]:
            raise TracingError("only a dense array can be reshaped; use dense_copy or flattened")
        return self.viewed(reshaped(self.layout, shape))

    def transposed(self, axes: Sequence[int]) -> "Traced":
        shape, strides = (tuple([each[i] for i in axes]) for each in self.layout[:2])
        return self.viewed(self.layout._replace(shape=shape, strides=strides))

    def viewed(self, layout: Layout) -> "Traced":
        """The same memory from the same first element on."""
        return Traced(self.trace, self.operand._replace(layout=layout), None)


_ONE = Loop(1, (0,))


class _Unanswered(Exception):
    """Stops an operation where it needs something that only a run can find."""


class Trace:
    """Records what an operation does, from its last answered readback to its next or to its end."""

    def __init__(
        self,
        spec: DeviceSpec,
        answers: Sequence[Shape],
        addresses: Shape | None,
        no_scratch: bool,
        knows_options: bool,
    ) -> None:
        """Without the arguments' `addresses`, they are taken not to overlap."""
        self.spec, self.no_scratch, self._knows_options = spec, no_scratch, knows_options
        self._answers: Iterator[Shape] = iter(answers)
        self._addresses = addresses
        self.arguments = self._arrays = 0
        self.from_host: set[Traced] = set()
        self._program = Program(0)
        self._checks: list[tuple[Traced, Check, int]] = []  # that wait for a launch to ride on
        self._temporaries: set[int] = set()
        self._targets: set[int] = set()  # the arguments that some step means to write to
        self._has_written = False  # to one of those

    def record(self, operation: Callable[..., Any], arguments: Sequence[Any]) -> Program:
        call = partial(operation, *arguments)
        try:
            result = call() if self._knows_options else without_options(call, self._ask_for_options)
        except _Unanswered:
            return self._program
        except Exception as error:
            if not is_rejection(error):
                raise
            error.__context__ = error.__cause__ = None  # whose frames hold the caller's arrays
            return self._ending(error.with_traceback(None))  # so that it is not traced again
        self._launch_waiting_checks()
        is_tuple = isinstance(result, tuple)
        outcome = [*map(self._returned, result)] if is_tuple else self._returned(result)
        self._program.outcome = outcome
        return self._program

    def _ending(self, outcome: Any) -> Program:
        """A program that does nothing else."""
        return Program(self._program.inherited, outcome=outcome)

    def _ask_for_options(self) -> NoReturn:
        self._program = self._ending(NEEDS_OPTIONS)
        raise _Unanswered

    def _returned(self, result: Any) -> Any:
        if result is None or isinstance(result, str | int):
            return result
        if not isinstance(result, Traced) or result.layout.by_value:
            raise TracingError(
                "an operation returns None, a string, an integer, a device array or a tuple of "
                f"those, not {type(result).__name__}; copy a scalar into trace.empty"
            )
        if (number := result.operand.number) in self._temporaries:
            if number < self._program.inherited:
                raise TracingError(
                    "a temporary from before a readback cannot be returned; use trace.empty"
                )
            self._program.allocations = [
                each._replace(is_result=True) if each.operand.number == number else each
                for each in self._program.allocations
            ]
        return Returned(result.operand, result.key)

    # ---- Arrays ----

    def argument(
        self, layout: Layout, is_from_host: bool = False, number: Number | None = None
    ) -> Traced:
        array = self._numbered(layout)
        self.arguments = self._program.inherited = self._arrays
        array.number = number
        if layout.by_value:
            self._program.scalars |= {array.operand.number}
        elif is_from_host:
            self._program.uploaded |= {array.operand.number}
        if is_from_host:
            self.from_host.add(array)
        return array

    def _numbered(self, layout: Layout) -> Traced:
        number, self._arrays = self._arrays, self._arrays + 1
        return Traced(self, Operand(number, layout), ())

    def constant(self, value: object, dtype: DType) -> Traced:
        bits = np.asarray(value, dtype).tobytes()
        return Traced(self, Operand(-1, Layout((), (), dtype, BY_VALUE), constant=bits), None)

    def empty(self, shape: Shape, dtype: DType, is_result: bool = True) -> Traced:
        dense_bytes(shape, dtype)
        array = self._numbered(Layout.dense(shape, dtype))
        self._program.allocations.append(Allocation(array.operand, is_result))
        if not is_result:
            self._temporaries.add(array.operand.number)
        return array

    def empty_in_order(self, shape: Shape, dtype: DType, order: Sequence[int]) -> Traced:
        """A gapless result whose axes lie in memory in this order, the outermost first."""
        if list(order) == sorted(order):
            return self.empty(shape, dtype)
        stored = self.empty(tuple([shape[axis] for axis in order]), dtype)
        return stored.transposed(sorted(range(len(order)), key=order.__getitem__))

    def temporary(self, shape: Shape, dtype: DType) -> Traced:
        return self.empty(shape, dtype, is_result=False)

    def mailbox(self) -> Traced:
        """An int64 for a kernel to write a small count to, once, and for the next `read`."""
        array = self._numbered(Layout.dense((), INT64))
        self._program.mailbox = array.operand.number
        return array

    # ---- Work ----

    def run(self, plan: LaunchPlan, *arrays: Traced | None) -> None:
        operands = [None if each is None else each.operand for each in arrays]
        if plan.launches and any(each and each.number in self._targets for each in operands):
            self._has_written = True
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
        if self._has_written:
            raise TracingError(
                "an argument was written before a readback, so an error would leave it half "
                "written; read first, or write to a temporary and copy that afterwards"
            )
        self._launch_waiting_checks()
        if (answer := next(self._answers, None)) is None:
            self._program.outcome = Readback(array.operand, summary, arguments)
            self.run_even_if_explained()
            raise _Unanswered
        scalars, uploaded = self._program.scalars, self._program.uploaded
        self._program = Program(self._arrays, scalars, uploaded, follows_readback=True)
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

    def will_write(self, array: Traced) -> None:
        """Every step that writes to an array which it was given says so, here or by `overlap`."""
        if array.is_argument:
            self._targets.add(array.operand.number)

    def overlap(self, written: Traced, other: Traced, but_in_place: bool = False) -> bool:
        """Whether the address ranges of two arrays meet.

        With `but_in_place`, it does not count if they are the same elements in the same order.
        """
        self.will_write(written)
        a, b = written.operand, other.operand
        if not self._may_alias(a, b):
            return False
        low, high = overlapping_distances(a.layout, b.layout)
        spares_zero = but_in_place and is_laid_out_alike(a.layout, b.layout)
        if (distance := self._distance(a, b)) is not None:
            return low < distance < high and not (spares_zero and distance == 0)
        shift = a.offset - b.offset
        harmless = shift if spares_zero else None
        self._program.hazards.append(
            Hazard(a.number, b.number, low + shift, high + shift, harmless)
        )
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
