"""Estimates what each scatter method would take, in microseconds, from sizes alone.

Indices are taken to be uniform, except where skew would be very slow. The estimates only have
to put the methods in order: where two are close, either will do.
"""

import math
from dataclasses import dataclass

from cupyops._core.device import DeviceSpec
from cupyops._planning.common.loop_nest import ARRAY, DENSE
from cupyops._planning.common.plan import ceil_div
from cupyops._planning.common.sort import sort_passes
from cupyops._planning.scatter.problem import Destination, Problem

_PS, _NS = 1e-6, 1e-3  # in microseconds
_SORTED_BYTES = 16  # a key and a position, before and after a pass


@dataclass(frozen=True)
class CostTuning:
    """Fitted to timings of random shapes on an H100 80GB HBM3. Picoseconds, unless named."""

    sector_bytes: int = 32
    line_bytes: int = 128
    l2_fraction: float = 0.37  # that holds a target's lines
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
    contended: float = 200.0  # each update: a tenth of what Zipf indices cost a narrow integer
    hot_fraction: float = 0.1  # of the updates, that skewed indices send to one address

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


def _overlapped(*times: float) -> float:
    """The time of costs that overlap, but not perfectly."""
    return math.hypot(*times)


def _stream(problem: Problem) -> float:
    """Reading the values and the indices once."""
    inputs = (problem.values, *problem.nest.indices)
    nbytes = sum(each.size * each.dtype.itemsize for each in inputs)
    return nbytes * problem.spec.tuned(CostTuning).byte * _PS


def _miss_rate(spec: DeviceSpec, nbytes: int) -> float:
    """The fraction of reads that miss the L2, among so many bytes."""
    return max(0.0, 1 - spec.tuned(CostTuning).l2_fraction * spec.l2_bytes / nbytes)


def _touched(problem: Problem) -> float:
    """How many target rows get an update."""
    target_rows = problem.target_rows
    return -target_rows.size * math.expm1(-target_rows.updates.positions / target_rows.size)


def _serialisation(
    problem: Problem, to: Destination, packs: int, sectors: float, hot_key: bool
) -> float:
    """Serialised atomics on the hottest cache line. `packs` and `sectors` are a row's."""
    spec, target_rows, tuning = problem.spec, problem.target_rows, problem.spec.tuned(CostTuning)
    count, scatter = target_rows.updates.positions, problem.tuning
    serial = count / target_rows.size
    hot = max(serial, tuning.hot_fraction * problem.max_collisions)
    if hot_key:
        blocks = min(
            spec.multiprocessors * scatter.hot_key_blocks, count * packs / scatter.hot_key_threads
        )
        sent = 2 * blocks  # for a key with an entry: the update that claimed it, and the total
        covered = min(1.0, scatter.hot_key_entries / (packs * target_rows.size))
        serial, hot = serial - covered * max(0.0, serial - sent), min(hot, sent * packs)
    else:
        serial = hot
    retries = problem.retries(to.layout)
    if not problem.is_idempotent and (retries or to.has_unpaired_end):
        return (hot if retries else serial) * tuning.retry_ns * _NS
    row_bytes = target_rows.row.extent * to.layout.dtype.itemsize
    rows_per_line = max(1.0, min(target_rows.size, tuning.line_bytes / row_bytes)) if hot_key else 1
    per_line = rows_per_line * min(sectors, tuning.line_bytes / tuning.sector_bytes)
    return serial * per_line * tuning.serial_ns * _NS


def atomics(problem: Problem, to: Destination, hot_key: bool) -> float:
    spec, target_rows, tuning = problem.spec, problem.target_rows, problem.spec.tuned(CostTuning)
    itemsize, count, width = (
        to.layout.dtype.itemsize,
        target_rows.updates.positions,
        target_rows.row.extent,
    )

    # One row, as the atomics see it.
    pack, unaligned = problem.atomic_packing(to)
    packs = ceil_div(width + unaligned * (pack - 1), pack)
    gap = abs(to.nest.loops[-1].steps[ARRAY]) * itemsize / tuning.sector_bytes
    pieces = width if gap >= 1 else 1  # that lie apart in the target
    sectors = 1 + (width - 1) * min(gap, 1)

    # The elements within reach at one time, and the fraction of updates that then leave a block.
    cells = to.nest.indexed_span * pieces + width
    block_range = problem.tuning.hot_key_threads * problem.tuning.hot_key_tiles * pack
    sent = min(1.0, cells / block_range) if hot_key else 1

    slow = unaligned or problem.retries(to.layout)
    conflicts = (
        problem.shared_retries(problem.acc_dtype)
        * problem.acc_dtype.itemsize
        * spec.warp_size
        / cells
    )
    issue = count * packs * (tuning.pack + slow * tuning.slow_pack)
    issue += count * width * (1 - sent) * (tuning.kept + conflicts * tuning.conflict)
    requests = count * sectors * sent * tuning.sector
    fetched = max(_miss_rate(spec, cells * itemsize) * count, _touched(problem) * (pieces < width))
    memory = fetched * (pieces * tuning.miss + 2 * sectors * tuning.sector_bytes * tuning.byte)

    busy = (issue * _PS, requests * _PS, _stream(problem) + memory * _PS)
    serialised = _serialisation(problem, to, packs, sectors, hot_key)
    return tuning.launch_us + hot_key * tuning.hot_key_us + _overlapped(*busy, serialised)


def contention(problem: Problem) -> float:
    """What atomics on the target itself risk: skew has more hot keys than a block can keep."""
    tuning = problem.spec.tuned(CostTuning)
    return problem.contends_for_words * problem.max_collisions * tuning.contended * _PS


def buffering(problem: Problem) -> float:
    """What an accumulation buffer adds to a method."""
    tuning = problem.spec.tuned(CostTuning)
    return tuning.launch_us + 2 * problem.target_rows.cells * tuning.partial_cell * _PS


def privatized(problem: Problem, parts: int, rows: int) -> float:
    """With `rows` copies of the target, each divided among `parts` blocks."""
    tuning = problem.spec.tuned(CostTuning)
    each = tuning.privatized_element + tuning.privatized_byte * problem.acc_dtype.itemsize
    summing = problem.nest.positions * each / min(rows, problem.spec.multiprocessors / parts)
    copies = rows * problem.target_rows.cells * tuning.partial_cell
    return tuning.privatized_us + _overlapped(summing * _PS, _stream(problem)) + copies * _PS


def binned(problem: Problem) -> float:
    tuning = problem.spec.tuned(CostTuning)
    each = tuning.binned_update + tuning.binned_byte * problem.acc_dtype.itemsize
    work = problem.nest.positions * each + problem.target_rows.cells * tuning.binned_cell
    return tuning.binned_us + _stream(problem) + work * _PS


def sorted_runs(problem: Problem) -> float:
    spec, target_rows, tuning = problem.spec, problem.target_rows, problem.spec.tuned(CostTuning)
    count, (width, steps) = target_rows.updates.positions, target_rows.row
    each = tuning.sort_update + tuning.sort_miss * _miss_rate(spec, count * _SORTED_BYTES)
    sorting = sort_passes(spec, target_rows) * (tuning.sort_us + count * each * _PS)
    cell = 2 * problem.target.dtype.itemsize * tuning.byte
    cell += tuning.strided_cell * (abs(steps[ARRAY]) > 1)
    memory = _stream(problem) + _touched(problem) * width * cell * _PS
    issue = count * width * (tuning.runs_element + tuning.strided_value * (abs(steps[DENSE]) > 1))
    return sorting + tuning.runs_us + _overlapped(memory, issue * _PS)
