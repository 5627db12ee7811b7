"""The rules that an argument's values must obey, and the errors for breaking them.

Values on the host are checked at once. Those on the GPU are checked by a kernel, which names the
`Check` that failed by its site number (faults.cuh).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from typing import Any, Literal

MAX_SITES = 512  # each function has a few arguments to check, and each of them one site


@dataclass(frozen=True, eq=False)
class Rule:
    """A rule may depend on one integer, its *limit*, such as the length of an axis."""

    test: Literal["IntegerRange", "RealRange", "RisingOffsets", "Monotonic"]  # in checks.cuh
    complaint: Callable[[Any, int], str]  # follows the argument's name, given a value and the limit
    # The ends of the range that is allowed. As in `range`, one of integers leaves out the upper.
    span: Callable[[int], tuple[Any, ...]] = lambda limit: ()
    error_type: type[Exception] = ValueError

    @property
    def is_real(self) -> bool:
        return self.test in ("RealRange", "Monotonic")

    def error(self, argument: str, value: Any, limit: int = 0) -> Exception:
        """It is no rejection: a hook must not pass the call on to CuPy, which would not look."""
        return self.error_type(f"{argument} {self.complaint(value, limit)}")


def _outside_axis(value: int, size: int) -> str:
    return f"holds {value}, which is out of bounds for an axis of size {size}"


def _outside_rows(value: int, rows: int) -> str:
    return f"holds {value}, which is outside [0, {rows}]"


def real_range(low: float, high: float, words: str) -> Rule:
    return Rule(
        "RealRange", lambda value, _: f"must be {words}, not {value}", lambda _: (low, high)
    )


INDEX = Rule("IntegerRange", _outside_axis, lambda size: (-size, size), IndexError)
START = Rule("IntegerRange", _outside_axis, lambda size: (0, size), IndexError)
SORTER = Rule(
    "IntegerRange",
    lambda value, size: f"holds {value}, out of range for a of size {size}",
    INDEX.span,
)
COUNT = Rule(
    "IntegerRange",
    lambda value, _: f"must be non-negative, but holds {value}",
    lambda _: (0, 2**64 - 1),
)
LENGTH = Rule("IntegerRange", _outside_rows, lambda rows: (0, rows + 1))
TOTAL_LENGTH = Rule(
    "IntegerRange", lambda total, rows: f"add up to {total}, but the axis has {rows}", LENGTH.span
)
OFFSETS = Rule(
    "RisingOffsets",
    lambda value, rows: (
        f"must not decrease, but fall to {value}"
        if 0 <= value <= rows
        else _outside_rows(value, rows)
    ),
)
MONOTONIC = Rule(
    "Monotonic",
    lambda value, _: f"must be monotonically increasing or decreasing, but turn at {value}",
)
NON_NEGATIVE = real_range(0.0, math.inf, "at least 0")
FRACTION = real_range(0.0, 1.0, "in the range [0, 1]")
POSITIVE_FRACTION = real_range(math.ulp(0.0), 1.0, "in the range (0, 1]")
PERCENTAGE = real_range(0.0, 100.0, "in the range [0, 100]")


@dataclass(frozen=True, eq=False)
class Check:
    """A rule for one argument of one public function. `check_of` makes them."""

    function: str
    argument: str
    rule: Rule
    site: int

    def late_error(self, value: Any, limit: int) -> Exception:
        return self.rule.error_type(
            f"in an earlier call of {self.function}, "
            f"{self.rule.error(self.argument, value, limit)}. The GPU found this as it ran. "
            'To find the line, use mode="raise" or CUPYOPS_MODE=raise; '
            'for indices, mode="wrap" is CuPy\'s behaviour'
        )


by_site: dict[int, Check] = {}
_by_argument: dict[tuple[str, str, Rule], Check] = {}
_sites = count(1)  # 0 stands for no check


def check_of(function: str, argument: str, rule: Rule) -> Check:
    if (check := _by_argument.get(key := (function, argument, rule))) is None:
        site = next(_sites)
        assert site < MAX_SITES
        by_site[site] = Check(*key, site)
        check = _by_argument.setdefault(key, by_site[site])
    return check
