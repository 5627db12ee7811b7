"""The sizes and the fitted constants from which costs.py estimates a scatter's time.

An estimate is of the time for uniform indices, or of half that for Zipf indices if that is more.
The estimates only have to put the methods in order: where two are close, either will do. So they
work on rounded sizes, and one evaluation serves all the sizes that round alike.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from cupyops._core.device import DeviceSpec
from cupyops._core.layout import Layout
from cupyops._core.operations import EXTREMES
from cupyops._core.symbolic import lifted
from cupyops._planning.scatter.problem import Problem

_SIGNIFICANT_BITS = 4  # of a rounded size, which is then within 7%
_REMEMBERED = 1000  # choices, for each program


class Atomic(IntEnum):
    """What a global atomic has to do."""

    SEND = 0  # a native add, which nothing waits for
    READ = 1  # an extremum, which mostly ends at a read
    RETURN = 2  # a narrow integer's add, which needs the old value
    SWAP = 3  # a compare-and-swap loop
    EXCHANGE = 4  # a product

    @classmethod
    def of(cls, problem: Problem, layout: Layout) -> "Atomic":
        if problem.retries(layout):
            return cls.SWAP
        if problem.op == "multiply":
            return cls.EXCHANGE
        if problem.updates_words(layout):
            return cls.RETURN
        return cls.READ if problem.op in EXTREMES else cls.SEND


class Shared(IntEnum):
    """What an atomic in shared memory has to do."""

    NATIVE = 0
    RETRY = 1
    WIDE_RETRY = 2

    @classmethod
    def of(cls, problem: Problem) -> "Shared":
        if not problem.shared_retries(problem.acc_dtype):
            return cls.NATIVE
        return cls.WIDE_RETRY if problem.acc_dtype.itemsize > 4 else cls.RETRY


ByAtomic: TypeAlias = tuple[float, ...]
ByShared: TypeAlias = tuple[float, ...]


@dataclass(frozen=True)
class CostTuning:
    """Fitted by `python -m benchmarks costs` on an H100 80GB HBM3. Picoseconds, unless named.

    The fit passes arrays as constants, so an estimate may only do arithmetic on them.
    """

    byte: float = 0.358  # streamed from or to memory
    overlap: float = 2.06  # the norm in which costs that overlap are added

    atomic_us: ByAtomic = (3.72, 4.01, 4.07, 7.19, 6.13)  # for the launch
    pack: ByAtomic = (2.49, 2.6, 4.18, 4.47, 4.99)  # to issue its atomic ...
    unaligned_pack: float = 3.55  # ... and more if it is not aligned
    sector: ByAtomic = (12.0, 14.8, 19.6, 24.2, 33.8)  # that an atomic reaches
    miss: float = 4.91  # a row that has to come from memory

    # Waiting in turn, at the busiest place.
    row_ns: ByAtomic = (0.659, 2.08, 0.423, 10.6, 7.86)  # each sector of a row
    row_pack_ns: float = 0.0301  # and each of its packs
    line_ns: ByAtomic = (1.64, 0.401, 1.57, 0.38, 0.156)  # each warp's request for a line
    retry_ns: float = 12.8  # each compare-and-swap that changes its element
    end_ns: float = 162.0  # likewise, at an unpaired end

    hot_key_us: ByAtomic = (5.09, 6.33, 6.05, 12.2, 10.9)
    hot_pack: ByAtomic = (3.56, 4.2, 4.59, 4.31, 4.1)  # in place of `pack`
    hot_line_ns: ByAtomic = (7.23, 0.192, 4.88, 27.3, 38.8)  # each block, at the busiest line
    hot_retries: float = 2.26  # a block's compare-and-swaps on the busiest element
    admission: float = 11.5  # packs that a block sends to a line before it keeps that line
    kept: ByShared = (0.00609, 0.367, 2.05)  # each element that a block keeps ...
    conflict: ByShared = (0.0282, 20.9, 23.0)  # ... and more, times the busiest row's share

    privatized_us: float = 9.29
    privatized_element: ByShared = (289.0, 288.0, 320.0)  # on one multiprocessor
    privatized_cell: float = 294.0  # likewise, to clear it and write it out

    private_us: float = 8.68
    private_step: float = 74800.0  # a thread's update of its totals
    private_total: float = 115.0  # to clear one and add it up, on one multiprocessor
    private_column: float = 13000.0  # each thread of a column, whose totals one thread adds

    binned_us: ByAtomic = (14.0, 14.2, 15.5, 21.2, 21.5)
    binned_update: ByShared = (3.09, 3.88, 5.73)
    binned_cell: float = 0.302  # of each block's copy of a bin ...
    binned_total: ByAtomic = (6.23, 10.5, 13.2, 27.9, 21.2)  # ... and more if it is updated

    buckets_us: float = 4.07  # for each digit of the bucket sort
    sort_us: float = 6.35  # for each pass of the radix sort
    sort_update: float = 12.8  # likewise
    runs_us: float = 12.3
    runs_update: float = 9.31
    runs_fetch: float = 10.9  # what a row of values costs for being read out of order
    runs_element: float = 0.643
    runs_row: float = 9.49  # of the target
    strided_value: float = 30.0  # more for each element, if those of a row lie apart ...
    strided_cell: float = 14.0  # ... in the values, or in the target


class Sizes(NamedTuple):
    """The rounded sizes of a scatter."""

    updates: int
    rows: int  # of the target
    width: int  # of a row
    collisions: int  # the most updates that could meet at one address
    input_bytes: int  # of the values and the indices
    indexed_span: int  # in elements of the target ...
    indexed_rows: int  # ... and in its rows
    copies: int  # that the privatized method would make

    @classmethod
    def of(cls, problem: Problem, copies: int) -> "Sizes":
        rows, inputs = problem.target_rows, (problem.values, *problem.nest.indices)
        nbytes = sum(each.size * each.dtype.itemsize for each in inputs)
        counts = (rows.updates.positions, rows.size, rows.row.extent, problem.max_collisions)
        spans = (problem.nest.indexed_span, rows.updates.indexed_span)
        return cls(*map(_rounded, (*counts, nbytes, *spans, copies)))

    @property
    def touched_rows(self) -> float:
        return -self.rows * math.expm1(-self.updates / self.rows)


# The functions of costs.py settle all else about a method as it is planned, and return this.
Estimate: TypeAlias = Callable[[Sizes, CostTuning], float]


@lifted
def _rounded(size: int) -> int:
    if (dropped := size.bit_length() - _SIGNIFICANT_BITS) <= 0:
        return size
    return (size + (1 << dropped - 1)) >> dropped << dropped


def cheapest(spec: DeviceSpec, estimates: Sequence[Estimate], sizes: Sizes) -> int:
    """The position of the lowest estimate. For symbolic sizes it is the only guard."""

    @lru_cache(_REMEMBERED)
    def choose(*numbers: int) -> int:
        times = [estimate(Sizes(*numbers), spec.tuned(CostTuning)) for estimate in estimates]
        return times.index(min(times))

    return int(lifted(choose)(*sizes))
