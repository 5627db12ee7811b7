"""One call as a value: what to allocate, what to launch, and what to return or read back.

Any number in it may be a `Symbol`. It then describes the call at every size that its guards accept.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from cupyops._core.dtypes import UINT8
from cupyops._core.layout import Layout, dense_bytes
from cupyops._core.symbolic import largest
from cupyops._planning.common.plan import Launch, LaunchPlan

# From a small array on the host, and any further arguments, to the few integers that the rest of a
# call depends on.
Summary: TypeAlias = Callable[..., tuple[int, ...]]


class Operand(NamedTuple):
    """An array, or a view of one. A call's arrays are numbered: arguments, then allocations."""

    number: int
    layout: Layout
    offset: int = 0  # in bytes, from the numbered array's first element
    constant: bytes | None = None  # a scalar that is part of the program, and has no number


class Allocation(NamedTuple):
    operand: Operand
    is_result: bool  # or a temporary, which the caller never sees

    @property
    def nbytes(self) -> int:
        return dense_bytes(self.operand.layout.shape, self.operand.layout.dtype)


class Step(NamedTuple):
    plan: LaunchPlan
    operands: Sequence[Operand | None]


class Hazard(NamedTuple):
    """Two arguments that are taken not to overlap: `low < second - first < high` must be false."""

    first: int
    second: int
    low: int
    high: int
    harmless: int | None  # a distance at which they may overlap all the same


class Returned(NamedTuple):
    """One of the call's arrays, or a view of one."""

    operand: Operand
    key: tuple[Any, ...] | None  # that makes the view, if one does; it is empty for the whole array


NEEDS_OPTIONS = object()  # ends a program whose operation reads `options`, like a `Readback`


class Readback(NamedTuple):
    """Ends a program. The call goes on with another, whose sizes include the summary."""

    operand: Operand  # dense
    summary: Summary
    arguments: tuple[Any, ...]


class Inspection(NamedTuple):
    """A call of `function` on an argument that came from the host, which may raise."""

    number: int
    function: Callable[..., object]
    arguments: tuple[Any, ...]


@dataclass
class Program:
    inherited: int  # arrays that exist already: arguments, and allocations before a readback
    scalars: frozenset[int] = frozenset()  # those of them that have no address
    uploaded: frozenset[int] = frozenset()  # those of them that a run gets as `Uploaded`
    hazards: list[Hazard] = field(default_factory=list)
    inspections: list[Inspection] = field(default_factory=list)
    allocations: list[Allocation] = field(default_factory=list)
    mailbox: int | None = None  # the number of the array that is one, which the outcome reads
    steps: list[Step] = field(default_factory=list)
    # A `Readback`, NEEDS_OPTIONS, an error to raise, or what to return: a `Returned`, a constant,
    # or a list of those for a tuple.
    outcome: Any = None
    is_needed_later: bool = False  # by this call or another, so that even `explain` must run it
    reports_faults: bool = False  # some kernel of it has a `Check`
    follows_readback: bool = False

    @property
    def launches(self) -> list[Launch]:
        return [launch for step in self.steps for launch in step.plan.launches]

    @property
    def shared_scratch(self) -> int:
        """The bytes of the one allocation that the steps use in turn."""
        return dense_bytes((largest(0, *[step.plan.scratch for step in self.steps]),), UINT8)

    @property
    def temporary_bytes(self) -> int:
        return sum(each.nbytes for each in self.allocations if not each.is_result)
