"""Estimates what each scatter method would take, in microseconds, from sizes alone.

Indices are taken to be uniform, except where skew would be very slow. The estimates only have
to put the methods in order: where two are close, either will do. So they work on rounded sizes, and
one evaluation serves all the sizes that round alike.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from cupyops._core.device import DeviceSpec
from cupyops._core.symbolic import lifted, smallest
from cupyops._planning.common.loop_nest import ARRAY, DENSE
from cupyops._planning.common.plan import ceil_div
from cupyops._planning.common.sort import sort_passes
from cupyops._planning.scatter.problem import Destination, Problem

_PS, _NS = 1e-6, 1e-3  # in microseconds
_SORTED_BYTES = 16  # a key and a position, before and after a pass
_SIGNIFICANT_BITS = 4  # of a rounded size, which is then within 7%
_REMEMBERED = 1000  # choices, for each program
_LINE_BYTES = 128
_SECTOR_BYTES = _LINE_BYTES // 4
_L2_FRACTION = 0.37  # that holds a target's lines
_HOT_FRACTION = 0.1  # of the updates, that skewed indices send to one address
_CONTENDED = 200 * _PS  # each update: a tenth of what Zipf indices cost a narrow integer


@dataclass(frozen=True)
class CostTuning:
    """Fitted by `python -m benchmarks costs` on an H100 80GB HBM3. Picoseconds, unless named.

    The fit passes arrays as fields, so an estimate may only do arithmetic on them.
    """

    byte: float = 0.35  # streamed from or to memory
    launch_us: float = 5.1

    hot_key_us: float = 0.7  # to clear and flush the hot keys
    pack: float = 3.4  # to issue its atomic ...
    slow_pack: float = 4.2  # ... and more if it is unaligned or a compare-and-swap
    kept: float = 2.1  # each element that a block keeps ...
    conflict: float = 0.5  # ... and more for each byte of each lane that retries on its cell
    sector: float = 14.0  # that an atomic reaches
    miss: float = 34.0  # a row that has to come from memory
    serial_ns: float = 2.2  # each sector's atomic on a contended line
    retry_ns: float = 220.0  # each atomic on a contended address, if it has to retry

    privatized_us: float = 12.0
    privatized_element: float = 260.0  # on one multiprocessor ...
    privatized_byte: float = 6.6  # ... and more for each byte of its accumulator
    partial_cell: float = 3.2  # of an accumulation buffer: to clear it, write it out and merge it

    binned_us: float = 17.0
    binned_update: float = 1.5
    binned_byte: float = 1.1  # more for each byte of its accumulator
    binned_cell: float = 6.0

    sort_us: float = 13.0  # for each pass
    sort_update: float = 18.0  # likewise ...
    sort_miss: float = 10.0  # ... and more if the keys are beyond the L2
    runs_us: float = 14.0
    runs_element: float = 0.42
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


# The functions below settle all else about a method as it is planned, and return one of these.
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


def _overlapped(*times: float) -> float:
    """The time of costs that overlap, but not perfectly."""
    total: float = sum(each**2 for each in times) ** 0.5
    return total


def _stream(sizes: Sizes, tuning: CostTuning) -> float:
    """Reading the values and the indices once."""
    return sizes.input_bytes * tuning.byte * _PS


def _miss_rate(spec: DeviceSpec, nbytes: int) -> float:
    """The fraction of reads that miss the L2, among so many bytes."""
    return max(0.0, 1 - _L2_FRACTION * spec.l2_bytes / nbytes)


def _contention(problem: Problem, to: Destination) -> float:
    """For each collision, what retrying atomics risk: skew has more hot keys than a block keeps."""
    return problem.contends(to.layout.dtype) * _CONTENDED


def atomics(problem: Problem, to: Destination, hot_key: bool) -> Estimate:
    spec, scatter = problem.spec, problem.tuning
    itemsize, risk = to.layout.dtype.itemsize, _contention(problem, to)
    pack, unaligned = problem.atomic_packing(to)
    pack, step = int(pack), abs(to.nest.loops[-1].steps[ARRAY])
    gap = int(smallest(step * itemsize, _SECTOR_BYTES)) / _SECTOR_BYTES
    retries, is_buffer = problem.retries(to.layout), to.pointer.operand != ARRAY
    waits_for_retries = not problem.is_idempotent and (retries or to.has_unpaired_end)
    # On a small problem, any other kernel must save enough to repay its compile.
    is_specialised = hot_key or not to.nest.general
    retried_bytes = problem.shared_retries(problem.acc_dtype) * problem.acc_dtype.itemsize

    def serialised(sizes: Sizes, tuning: CostTuning, packs: int, sectors: float) -> float:
        """The atomics on the hottest cache line. `packs` and `sectors` are a row's."""
        serial = sizes.updates / sizes.rows
        hot = max(serial, _HOT_FRACTION * sizes.collisions)
        if hot_key:
            resident = spec.multiprocessors * scatter.hot_key_blocks
            blocks = min(resident, sizes.updates * packs / scatter.hot_key_threads)
            sent = 2 * blocks  # for a key with an entry: the update that claimed it, and the total
            covered = min(1.0, scatter.hot_key_entries / (packs * sizes.rows))
            serial, hot = serial - covered * max(0.0, serial - sent), min(hot, sent * packs)
        else:
            serial = hot
        if waits_for_retries:
            return (hot if retries else serial) * tuning.retry_ns * _NS
        rows_per_line = min(sizes.rows, _LINE_BYTES / (sizes.width * itemsize))
        per_line = min(sectors, _LINE_BYTES / _SECTOR_BYTES)
        return (
            serial * (max(1.0, rows_per_line) if hot_key else 1) * per_line * tuning.serial_ns * _NS
        )

    def estimate(sizes: Sizes, tuning: CostTuning) -> float:
        count, width = sizes.updates, sizes.width

        # One row, as the atomics see it.
        packs = ceil_div(width + unaligned * (pack - 1), pack)
        pieces = width if gap >= 1 else 1  # that lie apart in the target
        sectors = 1 + (width - 1) * gap

        # The elements within reach at one time, and the fraction of updates that leave a block.
        cells = (sizes.indexed_rows * width if is_buffer else sizes.indexed_span) * pieces + width
        block_range = scatter.hot_key_threads * scatter.hot_key_tiles * pack
        sent = min(1.0, cells / block_range) if hot_key else 1

        conflicts = retried_bytes * spec.warp_size / cells
        issue = count * packs * (tuning.pack + (unaligned or retries) * tuning.slow_pack)
        issue += count * width * (1 - sent) * (tuning.kept + conflicts * tuning.conflict)
        requests = count * sectors * sent * tuning.sector
        missed = _miss_rate(spec, cells * itemsize) * count
        fetched = max(missed, sizes.touched_rows * (pieces < width))
        memory = fetched * (pieces * tuning.miss + 2 * sectors * _SECTOR_BYTES * tuning.byte)

        busy = (issue * _PS, requests * _PS, _stream(sizes, tuning) + memory * _PS)
        fixed = (
            is_specialised * tuning.launch_us
            + hot_key * tuning.hot_key_us
            + risk * sizes.collisions
        )
        return fixed + _overlapped(*busy, serialised(sizes, tuning, packs, sectors))

    return estimate


def buffered(inner: Estimate) -> Estimate:
    """A method that updates an accumulation buffer."""

    def estimate(sizes: Sizes, tuning: CostTuning) -> float:
        cells = sizes.rows * sizes.width
        return inner(sizes, tuning) + tuning.launch_us + 2 * cells * tuning.partial_cell * _PS

    return estimate


def privatized(problem: Problem, parts: int) -> Estimate:
    """With each copy of the target divided among `parts` blocks."""
    spec, itemsize = problem.spec, problem.acc_dtype.itemsize

    def estimate(sizes: Sizes, tuning: CostTuning) -> float:
        copies = max(sizes.copies, 1)
        each = tuning.privatized_element + tuning.privatized_byte * itemsize
        summing = sizes.updates * sizes.width * each / min(copies, spec.multiprocessors / parts)
        merging = copies * sizes.rows * sizes.width * tuning.partial_cell
        busy = _overlapped(summing * _PS, _stream(sizes, tuning))
        return tuning.privatized_us + busy + merging * _PS

    return estimate


def binned(problem: Problem, to: Destination) -> Estimate:
    risk, itemsize = _contention(problem, to), problem.acc_dtype.itemsize

    def estimate(sizes: Sizes, tuning: CostTuning) -> float:
        each = tuning.binned_update + tuning.binned_byte * itemsize
        work = sizes.width * (sizes.updates * each + sizes.rows * tuning.binned_cell)
        return tuning.binned_us + _stream(sizes, tuning) + work * _PS + risk * sizes.collisions

    return estimate


def sorted_runs(problem: Problem) -> Estimate:
    spec, itemsize = problem.spec, problem.target.dtype.itemsize
    passes, steps = int(sort_passes(spec, problem.target_rows)), problem.target_rows.row.steps
    strided_cells, strided_values = abs(steps[ARRAY]) > 1, abs(steps[DENSE]) > 1

    def estimate(sizes: Sizes, tuning: CostTuning) -> float:
        count, width = sizes.updates, sizes.width
        cell = 2 * itemsize * tuning.byte + strided_cells * tuning.strided_cell
        element = tuning.runs_element + strided_values * tuning.strided_value
        each = tuning.sort_update + tuning.sort_miss * _miss_rate(spec, count * _SORTED_BYTES)
        sorting = passes * (tuning.sort_us + count * each * _PS)
        memory = _stream(sizes, tuning) + sizes.touched_rows * width * cell * _PS
        return sorting + tuning.runs_us + _overlapped(memory, count * width * element * _PS)

    return estimate
