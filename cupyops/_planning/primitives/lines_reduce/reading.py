"""Chooses how threads read the lines: the packing, and how much each loads at a time."""

from enum import StrEnum
from typing import NamedTuple

from cupyops._core.layout import Loop
from cupyops._core.symbolic import gcd, smallest
from cupyops._planning.common.plan import (
    power_of_two_above,
    power_of_two_below,
)
from cupyops._planning.common.small import is_small
from cupyops._planning.primitives.expression import Access
from cupyops._planning.primitives.lines import LineLoops
from cupyops._planning.primitives.lines_reduce.problem import Problem


class Packing(StrEnum):
    ROWS = "Packing::kRows"
    PEELED_ROWS = "Packing::kPeeledRows"
    COLUMNS = "Packing::kColumns"
    WRAPPED_COLUMNS = "Packing::kWrappedColumns"


_WITH_EDGES = (Packing.PEELED_ROWS, Packing.WRAPPED_COLUMNS)


class Reading(NamedTuple):
    """How threads read the lines."""

    packing: Packing
    pack: int
    accesses: list[Access]
    unit_bytes: int  # that one load of every leaf reads
    items: int = 1
    repeat: int = 1
    rows: int = 1  # that wrapped columns read as one

    @property
    def is_column(self) -> bool:
        return self.packing in (Packing.COLUMNS, Packing.WRAPPED_COLUMNS)


def choose_reading(problem: Problem) -> Reading:
    lines, tuning = problem.lines, problem.tuning
    reading = _columns(problem) if lines.are_columns(problem.source.main) else _rows(problem)
    items = items_in_batch(problem, reading.unit_bytes)
    if is_small(problem.spec, lines.count, lines.length) or reading.packing in _WITH_EDGES:
        return reading._replace(items=items)
    # A thread that would have too few bytes of one short line in flight takes several lines.
    units = lines.length // (1 if reading.packing is Packing.COLUMNS else reading.pack)
    if units * reading.unit_bytes > tuning.short_row_bytes:
        return reading._replace(items=items)
    if reading.packing is Packing.ROWS and units > tuning.row_lanes * tuning.max_items // 2:
        return reading._replace(items=items, repeat=tuning.short_row_repeat)
    wanted = max(1, tuning.short_bytes_in_flight // reading.unit_bytes)
    along = power_of_two_below(min(wanted, tuning.max_items // 2))
    items = int(smallest(power_of_two_above(units), along))
    repeat = power_of_two_below(min(wanted, tuning.max_items) // items)
    return reading._replace(items=items, repeat=min(repeat, tuning.max_items // 2))


def items_in_batch(problem: Problem, unit_bytes: int) -> int:
    tuning = problem.tuning
    return power_of_two_below(min(tuning.bytes_in_flight // unit_bytes, tuning.max_items))


def _rows(problem: Problem) -> Reading:
    (outer, inner), pack, main = problem.lines, problem.source.widest_pack, problem.source.main
    axis, tuning = len(outer) + len(inner) - 1, problem.tuning
    may_peel = pack > 1 and len(inner) == 1 and inner[0].steps[main] == 1
    if problem.is_small and not may_peel:
        return _packed(problem, Packing.ROWS, axis, 1)
    if not problem.is_small:
        whole = widest(problem, Packing.ROWS, axis, pack)
        if whole.pack == pack or not may_peel:
            return whole
        fits = int(smallest(power_of_two_below(problem.lines.length // tuning.peeled_packs), pack))
        if fits < min(pack, 4 * whole.pack):  # too little gain to pay for the edges
            return whole
        pack = fits
    return _packed(problem, Packing.PEELED_ROWS, axis, pack, like=main)


def _columns(problem: Problem) -> Reading:
    tuning = problem.tuning
    fits = power_of_two_below(tuning.column_state_bytes // problem.state_bytes)
    if fits * problem.itemsize < tuning.column_load_bytes:
        fits = power_of_two_below(2 * tuning.column_state_bytes // problem.state_bytes)
    pack = 1 if problem.is_small else min(problem.source.widest_pack, tuning.column_pack, fits)
    whole = widest(problem, Packing.COLUMNS, len(problem.lines.outer) - 1, pack)
    while pack > whole.pack and whole.unit_bytes * tuning.max_items < tuning.bytes_in_flight:
        if wrapped := _wrapped_columns(problem, pack):
            return wrapped
        pack //= 2
    return whole


def _wrapped_columns(problem: Problem, pack: int) -> Reading | None:
    """As few rows as make whole packs are read as one, and so give each line several states."""
    (*outer, across), (*inner, along) = problem.lines
    if inner or problem.reads_positions or not problem.lie_end_to_end(along, across):
        return None
    rows = pack // gcd(pack, across.extent)
    if problem.most_states(along.extent) < rows or (outer and along.extent % rows):
        return None
    read = wrapped(problem.lines, rows)
    accesses = problem.source.accesses(read.outer + read.inner, len(outer), pack)
    if accesses[problem.source.main] is not Access.ALIGNED:
        return None
    unit_bytes = pack * problem.source.loaded_bytes(read.outer, -1)
    return Reading(Packing.WRAPPED_COLUMNS, pack, accesses, unit_bytes, rows=rows)


def wrapped(lines: LineLoops, rows: int) -> LineLoops:
    """The columns of a dense matrix, once each `rows` of its rows are taken for one."""
    (*outer, across), (*inner, along) = lines
    longer_steps = tuple([step * rows for step in along.steps])
    return LineLoops(
        [*outer, Loop(across.extent * rows, across.steps)],
        [*inner, Loop(along.extent // rows, longer_steps)],
    )


def widest(problem: Problem, packing: Packing, axis: int, pack: int) -> Reading:
    """The widest packs, up to `pack`, of which the main leaf has whole aligned ones."""
    extent = (problem.lines.outer + problem.lines.inner)[axis].extent
    while True:
        reading = _packed(problem, packing, axis, pack)
        is_aligned = reading.accesses[problem.source.main] is Access.ALIGNED
        if pack == 1 or (is_aligned and extent % pack == 0):
            return reading
        pack //= 2


def _packed(
    problem: Problem, packing: Packing, axis: int, pack: int, like: int | None = None
) -> Reading:
    loops = problem.lines.outer + problem.lines.inner
    accesses = problem.source.accesses(loops, axis, pack, like)
    return Reading(packing, pack, accesses, pack * max(problem.source.loaded_bytes(loops, axis), 1))
