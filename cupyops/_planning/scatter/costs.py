"""Estimates what each scatter method would take, in microseconds, from sizes alone.

Indices are taken to be spread evenly, except where skew would be ruinous. The estimates only have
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
    l2_share: float = 0.37  # that holds a target's lines
    byte: float = 0.35  # streamed from or to memory
    launch_us: float = 5.1

    cache_us: float = 0.7  # to clear and drain the hot keys
    pack: float = 3.4  # to issue its atomic ...
    slow_pack: float = 4.2  # ... and more if it is ragged or goes by compare-and-swap
    kept: float = 2.1  # each element that a block keeps ...
    clash: float = 0.5  # ... and more for each byte of each lane that retries on its cell
    sector: float = 14.0  # that an atomic reaches
    miss: float = 34.0  # a row that has to come from memory
    turn_ns: float = 2.2  # each sector's atomic on a busy line
    retry_ns: float = 220.0  # each atomic on a busy address, if it has to retry
    contended: float = 200.0  # each update: a tenth of what Zipf indices cost a narrow integer
    hot_share: float = 0.1  # of the updates, that skewed indices send to one address

    private_us: float = 12.0
    private_element: float = 260.0  # on one multiprocessor ...
    private_byte: float = 6.6  # ... and more for each byte of its accumulator
    partial_cell: float = 3.2  # of a wide copy: to clear it, write it out and merge it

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
    """Limits that apply side by side, though never quite for free."""
    return math.hypot(*times)


def _stream(problem: Problem) -> float:
    """Reading the values and the indices once."""
    inputs = (problem.values, *problem.nest.indices)
    nbytes = sum(each.size * each.dtype.itemsize for each in inputs)
    return nbytes * problem.spec.tuned(CostTuning).byte * _PS


def _missing(spec: DeviceSpec, nbytes: int) -> float:
    """The share of reads that miss the L2, among so many bytes."""
    return max(0.0, 1 - spec.tuned(CostTuning).l2_share * spec.l2_bytes / nbytes)


def _touched(problem: Problem) -> float:
    """How many slots get an update."""
    slots = problem.slots
    return -slots.size * math.expm1(-slots.updates.positions / slots.size)


def _queue(problem: Problem, to: Destination, packs: int, sectors: float, cached: bool) -> float:
    """The wait at the busiest place in the target. `packs` and `sectors` are a row's."""
    spec, slots, tuning = problem.spec, problem.slots, problem.spec.tuned(CostTuning)
    count, cache = slots.updates.positions, problem.tuning
    turns = count / slots.size
    hot = max(turns, tuning.hot_share * problem.rivals)
    if cached:
        blocks = min(spec.multiprocessors * cache.cache_blocks, count * packs / cache.cache_threads)
        sent = 2 * blocks  # for a key with an entry: the update that claimed it, and the total
        covered = min(1.0, cache.cache_entries / (packs * slots.size))
        turns, hot = turns - covered * max(0.0, turns - sent), min(hot, sent * packs)
    else:
        turns = hot
    retries = problem.retries(to.layout)
    if not problem.settles and (retries or to.has_lone_end):
        return (hot if retries else turns) * tuning.retry_ns * _NS
    row_bytes = slots.row.extent * to.layout.dtype.itemsize
    sharers = max(1.0, min(slots.size, tuning.line_bytes / row_bytes)) if cached else 1
    per_line = sharers * min(sectors, tuning.line_bytes / tuning.sector_bytes)
    return turns * per_line * tuning.turn_ns * _NS


def atomics(problem: Problem, to: Destination, cached: bool) -> float:
    spec, slots, tuning = problem.spec, problem.slots, problem.spec.tuned(CostTuning)
    itemsize, count, width = to.layout.dtype.itemsize, slots.updates.positions, slots.row.extent

    # One row, as the atomics see it.
    pack, ragged = problem.atomic_packing(to)
    packs = ceil_div(width + ragged * (pack - 1), pack)
    gap = abs(to.nest.loops[-1].steps[ARRAY]) * itemsize / tuning.sector_bytes
    pieces = width if gap >= 1 else 1  # that lie apart in the target
    sectors = 1 + (width - 1) * min(gap, 1)

    # The elements within reach at one time, and the share of updates that then leave a block.
    cells = to.nest.indexed_span * pieces + width
    stretch = problem.tuning.cache_threads * problem.tuning.cache_stretch * pack
    sent = min(1.0, cells / stretch) if cached else 1

    slow = ragged or problem.retries(to.layout)
    clashes = problem.shared_retries(problem.wide) * problem.wide.itemsize * spec.warp_size / cells
    issue = count * packs * (tuning.pack + slow * tuning.slow_pack)
    issue += count * width * (1 - sent) * (tuning.kept + clashes * tuning.clash)
    requests = count * sectors * sent * tuning.sector
    fetched = max(_missing(spec, cells * itemsize) * count, _touched(problem) * (pieces < width))
    memory = fetched * (pieces * tuning.miss + 2 * sectors * tuning.sector_bytes * tuning.byte)

    busy = (issue * _PS, requests * _PS, _stream(problem) + memory * _PS)
    queue = _queue(problem, to, packs, sectors, cached)
    return tuning.launch_us + cached * tuning.cache_us + _overlapped(*busy, queue)


def contention(problem: Problem) -> float:
    """What atomics on the target itself risk: skew has more busy keys than a block can keep."""
    tuning = problem.spec.tuned(CostTuning)
    return problem.contends_for_words * problem.rivals * tuning.contended * _PS


def widening(problem: Problem) -> float:
    """What a stand-in for the target adds to a method."""
    tuning = problem.spec.tuned(CostTuning)
    return tuning.launch_us + 2 * problem.slots.cells * tuning.partial_cell * _PS


def private(problem: Problem, parts: int, rows: int) -> float:
    """With `rows` copies of the target, each divided among `parts` blocks."""
    tuning = problem.spec.tuned(CostTuning)
    each = tuning.private_element + tuning.private_byte * problem.wide.itemsize
    summing = problem.nest.positions * each / min(rows, problem.spec.multiprocessors / parts)
    copies = rows * problem.slots.cells * tuning.partial_cell
    return tuning.private_us + _overlapped(summing * _PS, _stream(problem)) + copies * _PS


def binned(problem: Problem) -> float:
    tuning = problem.spec.tuned(CostTuning)
    each = tuning.binned_update + tuning.binned_byte * problem.wide.itemsize
    work = problem.nest.positions * each + problem.slots.cells * tuning.binned_cell
    return tuning.binned_us + _stream(problem) + work * _PS


def grouped(problem: Problem) -> float:
    spec, slots, tuning = problem.spec, problem.slots, problem.spec.tuned(CostTuning)
    count, (width, steps) = slots.updates.positions, slots.row
    each = tuning.sort_update + tuning.sort_miss * _missing(spec, count * _SORTED_BYTES)
    sorting = sort_passes(spec, slots) * (tuning.sort_us + count * each * _PS)
    cell = 2 * problem.target.dtype.itemsize * tuning.byte
    cell += tuning.strided_cell * (abs(steps[ARRAY]) > 1)
    memory = _stream(problem) + _touched(problem) * width * cell * _PS
    issue = count * width * (tuning.runs_element + tuning.strided_value * (abs(steps[DENSE]) > 1))
    return sorting + tuning.runs_us + _overlapped(memory, issue * _PS)
