"""Estimates what each scatter method would take, in microseconds, as cost_model.py defines it."""

import math
from typing import NamedTuple

from cupyops._core.device import DeviceSpec
from cupyops._core.operators import EXTREMES
from cupyops._core.symbolic import smallest
from cupyops._planning.common.loop_nest import ARRAY, DENSE
from cupyops._planning.common.plan import LINE_BYTES, SECTOR_BYTES, ceil_div, shared_budget
from cupyops._planning.primitives.sort import bucket_sort, sort_passes
from cupyops._planning.scatter.binned import BinnedTuning, entry_bytes
from cupyops._planning.scatter.cost_model import Atomic, CostTuning, Estimate, Shared, Sizes
from cupyops._planning.scatter.private_rows import PrivateRows
from cupyops._planning.scatter.problem import Destination, Problem
from cupyops._planning.scatter.sorted import SCRATCH_PER_UPDATE

_PS, _NS = 1e-6, 1e-3  # in microseconds
_DIGIT_BYTES = 16  # that a pass of the bucket sort moves for each update
_L2_FRACTION = 0.37  # that holds a target's lines
# Picoseconds for each update that may go by compare-and-swap, as skew has more warm keys than a
# table holds. An H100 has too few such adds and xors to fit the first to. For a 16-bit product,
# it is what skew costs the bins there, over bins into a float32 buffer.
_CONTENDED_SUM, _CONTENDED_PRODUCT = 200, 0.8
_SKEW_SHARE = 0.5  # of the time under skew


def _overlapped(tuning: CostTuning, *picoseconds: float) -> float:
    """The microseconds of costs that overlap, but not perfectly."""
    total: float = sum((each * _PS) ** tuning.overlap for each in picoseconds)
    norm: float = total ** (1 / tuning.overlap)
    return norm


def _risk(problem: Problem, to: Destination) -> float:
    each = _CONTENDED_PRODUCT if problem.op == "multiply" else _CONTENDED_SUM
    return each * problem.contends(to.layout.dtype)


def _values_differ(problem: Problem) -> bool:
    """Whether each update has values of its own, which are not broadcast."""
    return any(problem.target_rows.updates.steps(DENSE))


def _busiest(group: float, keys: float) -> float:
    """The share of the updates that the busiest `group` of neighbouring keys is charged for."""
    group = min(keys, max(1.0, group))
    return max(group / keys, _SKEW_SHARE * math.log1p(group) / math.log1p(keys))


def _reached(places: float, updates: float) -> float:
    """How many of the places uniform updates are expected to reach."""
    return -places * math.expm1(-updates / places)


class _Queues(NamedTuple):
    """What waits its turn at the busiest place."""

    nanoseconds: float  # of atomics that never fail
    retries: float  # compare-and-swaps
    at_end: float  # likewise, at an unpaired end


class Atomics:
    """The estimate for global atomics, with or without a table of hot lines."""

    def __init__(self, problem: Problem, to: Destination, hot_key: bool) -> None:
        self.spec: DeviceSpec = problem.spec
        self.scatter, self.itemsize = problem.tuning, to.layout.dtype.itemsize
        self.kind, self.shared = Atomic.of(problem, to.layout), Shared.of(problem)
        pack, self.unaligned = problem.atomic_packing(to)
        self.pack, step = int(pack), abs(to.nest.loops[-1].steps[ARRAY])
        self.gap = int(smallest(step * self.itemsize, SECTOR_BYTES)) / SECTOR_BYTES
        self.is_buffer, self.is_idempotent = to.pointer.operand != ARRAY, problem.is_idempotent
        self.has_unpaired_end, self.is_one_wave = to.has_unpaired_end, problem.hot_totals_wait(to)
        # With broadcast values, the first compare-and-swap leaves the others nothing to change.
        self.may_retry_extremum = problem.op in EXTREMES and _values_differ(problem)
        self.risk = _risk(problem, to)
        self.entries = problem.hot_lines(to)[0] if hot_key else 0
        self.resident = self.spec.multiprocessors * self.spec.max_threads_per_multiprocessor

    def __call__(self, sizes: Sizes, tuning: CostTuning) -> float:
        count, width, kind = sizes.updates, sizes.width, self.kind

        # One row, as the atomics see it.
        packs = ceil_div(width + self.unaligned * (self.pack - 1), self.pack)
        pieces = width if self.gap >= 1 else 1  # that lie apart in the target
        sectors = 1 + (width - 1) * self.gap

        # What is within reach at one time, and the updates that go there.
        span = sizes.indexed_rows * width if self.is_buffer else sizes.indexed_span
        nbytes = (span * pieces + width) * self.itemsize
        keys = min(sizes.rows, sizes.indexed_rows + 1)
        at_once = max(sizes.collisions, min(count, sizes.collisions * count / self.resident))
        queues = self._queues(tuning, at_once, keys, nbytes, packs, sectors)

        fixed, issue, kept = tuning.atomic_us[kind], packs * tuning.pack[kind], 0.0
        if self.entries:
            blocks, lines = self._blocks(count * packs), 1 + nbytes / LINE_BYTES
            visits = count * packs / blocks / lines
            kept = visits / (visits + tuning.admission) / math.hypot(1, lines / self.entries)
            waves = max(1.0, blocks * self.scatter.hot_key_threads / self.resident)
            fixed = tuning.hot_key_us[kind] + waves * kept * lines * tuning.flush_ns[kind] * _NS
            conflicts = _busiest(1, keys) / packs * tuning.conflict[self.shared]
            idle = max(1.0, self.spec.multiprocessors / blocks)  # few blocks use few of them
            issue = packs * tuning.hot_pack[kind] + idle * width * conflicts
            limits = (at_once / count * tuning.hot_line_ns[kind], *[tuning.hot_retries] * 2)
            queues = _Queues(
                *[
                    each / (1 + each / blocks / limit)
                    for each, limit in zip(queues, limits, strict=True)
                ]
            )
        waiting = (
            queues.nanoseconds + queues.retries * tuning.retry_ns + queues.at_end * tuning.end_ns
        )

        # A target of few lines keeps few of the L2's slices busy.
        target_sectors = sizes.rows * width * self.itemsize / SECTOR_BYTES
        crowding = 1 + tuning.crowded_lines / (1 + target_sectors * SECTOR_BYTES / LINE_BYTES)
        missed = max(0.0, 1 - _L2_FRACTION * self.spec.l2_bytes / nbytes) * count
        fetched = max(missed, _reached(min(sizes.rows, target_sectors / pieces), count))
        memory = fetched * (pieces * tuning.miss + 2 * sectors * SECTOR_BYTES * tuning.byte)
        fixed = fixed + self.risk * sizes.collisions * _PS
        return fixed + _overlapped(
            tuning,
            count * (issue + packs * self.unaligned * tuning.unaligned_pack),
            count * sectors * (1 - kept) * tuning.sector[kind] * crowding,
            sizes.input_bytes * tuning.byte + memory,
            waiting * _NS / _PS,
        )

    def _queues(
        self, tuning: CostTuning, count: float, keys: int, nbytes: int, packs: int, sectors: float
    ) -> _Queues:
        """With no table, for `count` updates of `keys` rows that lie within `nbytes`."""
        # Only the first wave of an idempotent operator finds much to change.
        writers = 1 / (1 / count + packs / self.resident) if self.is_idempotent else count
        on_row = writers * _busiest(1, keys)
        in_warp = max(1.0, self.spec.warp_size / packs)
        on_line = _busiest(LINE_BYTES * keys / nbytes, keys)
        requests = count / in_warp * -math.expm1(-on_line * in_warp)
        row_ns = min(sectors, LINE_BYTES / SECTOR_BYTES) * tuning.row_ns[self.kind]
        row_ns = row_ns + min(packs, LINE_BYTES / self.pack / self.itemsize) * tuning.row_pack_ns
        changes = not self.is_idempotent
        swaps = packs * tuning.extremum_retries if self.may_retry_extremum else changes
        return _Queues(
            on_row * row_ns + requests * tuning.line_ns[self.kind],
            on_row * swaps * (self.kind is Atomic.SWAP),
            count / keys * (changes and self.has_unpaired_end),
        )

    def _blocks(self, packs: int) -> float:
        threads = self.scatter.hot_key_threads
        tiles = packs / (threads * self.scatter.hot_key_items)
        wave = min(tiles, self.resident / threads)
        return wave if self.is_one_wave else max(wave, tiles / self.scatter.hot_key_tiles)


def buffered(problem: Problem, inner: Estimate) -> Estimate:
    """A method that updates an accumulation buffer."""
    cell_bytes = 2 * problem.acc_dtype.itemsize  # to clear it, and to merge it

    def estimate(sizes: Sizes, tuning: CostTuning) -> float:
        passes = sizes.rows * sizes.width * cell_bytes * tuning.byte * _PS
        return inner(sizes, tuning) + tuning.atomic_us[Atomic.SEND] + passes

    return estimate


def privatized(problem: Problem, parts: int) -> Estimate:
    """With each copy of the target divided among `parts` blocks."""
    spec, shared = problem.spec, Shared.of(problem)

    def estimate(sizes: Sizes, tuning: CostTuning) -> float:
        busy_copies = min(max(sizes.copies, 1), spec.multiprocessors / parts)
        summing = sizes.updates * sizes.width / busy_copies * tuning.privatized_element[shared]
        merging = sizes.rows * sizes.width / parts * tuning.privatized_cell
        busy = _overlapped(tuning, summing, sizes.input_bytes * tuning.byte)
        return tuning.privatized_us + busy + merging * _PS

    return estimate


def private_rows(rows: PrivateRows) -> Estimate:
    multiprocessors, block = rows.problem.spec.multiprocessors, rows.block
    lanes, columns = int(rows.columns.lanes), int(rows.columns.pack * rows.columns.repeat)
    itemsize = rows.problem.acc_dtype.itemsize

    def estimate(sizes: Sizes, tuning: CostTuning) -> float:
        tiles = ceil_div(sizes.width, lanes * columns)
        affordable = SCRATCH_PER_UPDATE * sizes.updates // (sizes.rows * sizes.width * itemsize)
        copies = max(1, min(affordable, multiprocessors // tiles))
        waves = ceil_div(tiles, multiprocessors)
        summing = waves * sizes.updates * lanes / copies / block * tuning.private_step
        ending = waves * block * (sizes.rows * tuning.private_total + tuning.private_column / lanes)
        busy = _overlapped(tuning, summing, sizes.input_bytes * tuning.byte)
        return tuning.private_us + busy + ending * _PS

    return estimate


def binned(problem: Problem, to: Destination) -> Estimate:
    kind, shared = Atomic.of(problem, to.layout), Shared.of(problem)
    spec, binning, risk = problem.spec, problem.spec.tuned(BinnedTuning), _risk(problem, to)
    blocks = binning.bin_blocks * spec.multiprocessors  # that share the bins in `sum_bins`
    capacity = shared_budget(spec) // problem.acc_dtype.itemsize
    entry, itemsize = entry_bytes(problem), to.layout.dtype.itemsize

    def estimate(sizes: Sizes, tuning: CostTuning) -> float:
        count, cells = sizes.updates * sizes.width, sizes.rows * sizes.width
        bins = max(binning.bins, ceil_div(sizes.rows, capacity))
        splits = max(1, blocks // bins)
        # The other updates end in the table of hot keys.
        binned = count * cells / (cells + tuning.binned_keys)
        moving = binned * entry * tuning.byte
        pushing = count * (tuning.binned_update[shared] + bins * tuning.binned_bin)
        filling = _overlapped(tuning, sizes.input_bytes * tuning.byte + moving, pushing)
        summing = _overlapped(tuning, moving, binned * tuning.binned_entry[shared])
        totals = _reached(cells, count / splits)  # in each copy of the bins
        ending = splits * (cells * tuning.binned_cell + totals * tuning.binned_total[kind])
        ending += _reached(cells * itemsize / SECTOR_BYTES, count) * tuning.binned_sector[kind]
        return tuning.binned_us[kind] + filling + summing + (ending + count * risk) * _PS

    return estimate


def sorted_runs(problem: Problem, is_presorted: bool) -> Estimate:
    spec, itemsize, rows = problem.spec, problem.target.dtype.itemsize, problem.target_rows
    strided_cells, strided_values = (abs(rows.row.steps[each]) > 1 for each in (ARRAY, DENSE))
    is_in_memory = _values_differ(problem)
    pack = int(problem.nest.widest_pack(problem.target, problem.values))
    digits = passes = 0
    if not is_presorted:
        buckets = bucket_sort(spec, rows)
        digits = 1 + bool(buckets.low_bits) if buckets else 0
        passes = 0 if buckets else int(sort_passes(spec, rows))

    def estimate(sizes: Sizes, tuning: CostTuning) -> float:
        count, width = sizes.updates, sizes.width
        sorting = passes * (tuning.sort_us + count * tuning.sort_update * _PS)
        sorting += digits * (tuning.buckets_us + count * _DIGIT_BYTES * tuning.byte * _PS)
        cell = 2 * itemsize * tuning.byte + strided_cells * tuning.strided_cell
        memory = sizes.input_bytes * tuning.byte + count * is_in_memory * tuning.runs_fetch
        memory += _reached(sizes.rows, count) * (width * cell + tuning.runs_row)
        element = tuning.runs_element + strided_values * tuning.strided_value
        packs = ceil_div(width, pack)
        issue = count * (
            tuning.runs_update + width * element + packs * tuning.runs_pack[is_in_memory]
        )
        return sorting + tuning.runs_us + _overlapped(tuning, memory, issue)

    return estimate
