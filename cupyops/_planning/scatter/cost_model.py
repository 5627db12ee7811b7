"""The sizes and the fitted constants from which costs.py estimates a scatter's time.

An estimate is of the time for uniform indices, or of half that for Zipf indices if that is more.
The estimates only have to put the methods in order: where two are close, either will do. So they
work on rounded sizes, and one evaluation serves all the sizes that round alike.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from cupyops._core.device import DeviceSpec
from cupyops._core.layout import Layout
from cupyops._core.operators import EXTREMES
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

    byte: float = 0.314  # streamed from or to memory
    overlap: float = 2.07  # the norm in which costs that overlap are added

    atomic_us: ByAtomic = (4.1, 4.39, 4.75, 7.36, 6.71)  # for the launch
    pack: ByAtomic = (2.51, 2.51, 3.51, 4.04, 2.95)  # to issue its atomic ...
    unaligned_pack: float = 3.66  # ... and more if it is not aligned
    sector: ByAtomic = (11.6, 13.1, 16.8, 40.0, 32.2)  # that an atomic reaches
    crowded_lines: float = 36.8  # so small a target doubles that: it uses few slices of the L2
    miss: float = 21.2  # a row that has to come from memory

    # Waiting in turn, at the busiest place.
    row_ns: ByAtomic = (0.414, 2.13, 0.0603, 10.7, 7.2)  # each sector of a row
    row_pack_ns: float = 0.0417  # and each of its packs
    line_ns: ByAtomic = (2.12, 0.397, 2.28, 0.524, 1.22)  # each warp's request for a line
    retry_ns: float = 16.0  # each compare-and-swap that changes its element
    end_ns: float = 158.0  # likewise, at an unpaired end
    # The compare-and-swaps of a maximum or minimum, for each pack of its row. Set by hand: the fit
    # gives a lower value, with which the planner takes plain atomics that are slow under skew.
    extremum_retries: float = 0.1

    hot_key_us: ByAtomic = (5.33, 6.64, 6.46, 10.2, 8.99)
    hot_pack: ByAtomic = (3.21, 3.77, 3.62, 4.7, 4.54)  # in place of `pack`
    hot_line_ns: ByAtomic = (7.95, 0.219, 6.91, 27.1, 36.3)  # each block, at the busiest line
    hot_retries: float = 4.0  # a block's compare-and-swaps on the busiest element
    admission: float = 3.78  # packs that a block sends to a line before it keeps that line
    flush_ns: ByAtomic = (18.7, 17.1, 58.8, 136.0, 119.0)  # each line that a block keeps
    conflict: ByShared = (0.0175, 22.3, 48.3)  # each element, times the busiest row's share

    privatized_us: float = 9.26
    privatized_element: ByShared = (288.0, 284.0, 303.0)  # on one multiprocessor
    privatized_cell: float = 346.0  # likewise, to clear it and write it out

    private_us: float = 8.76
    private_step: float = 74300.0  # a thread's update of its totals
    private_total: float = 135.0  # to clear one and add it up, on one multiprocessor
    private_column: float = 12000.0  # each thread of a column, whose totals one thread adds

    binned_us: ByAtomic = (14.4, 14.5, 16.0, 21.9, 22.6)
    binned_update: ByShared = (1.16, 3.49, 2.53)  # in `fill_bins` ...
    binned_bin: float = 0.0023  # ... and more for each bin
    binned_keys: float = 2260.0  # cells of a target, half of whose updates reach the bins
    binned_entry: ByShared = (4.13, 3.22, 4.66)  # in `sum_bins`
    binned_sector: ByAtomic = (22.0, 33.6, 85.4, 95.6, 39.8)  # of the target, if it is updated
    binned_cell: float = 0.451  # of each block's copy of a bin ...
    binned_total: ByAtomic = (0.116, 0.298, 0.32, 12.2, 13.1)  # ... and more if it is updated

    buckets_us: float = 3.5  # for each digit of the bucket sort
    sort_us: float = 6.34  # for each pass of the radix sort
    sort_update: float = 12.2  # likewise
    runs_us: float = 12.1
    runs_update: float = 7.43
    runs_fetch: float = 12.3  # what a row of values costs for being read out of order
    runs_element: float = 0.327
    runs_pack: tuple[float, float] = (1.13, 0.507)  # of values that are broadcast, and of others
    runs_row: float = 26.3  # of the target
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
