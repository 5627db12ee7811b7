"""`unique` by hashing: collects the distinct values, and sorts only those."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cupyops._core.sets import Wanted
from cupyops._ops.sets.unique.results import Results
from cupyops._ops.sets.unique.sorting import key_range, sorted_elements
from cupyops._ops.steps.copying import filled
from cupyops._planning.sets.hashing import CENSUS_BYTES, Attempt, Census, plan_write_distinct
from cupyops._planning.sets.occurrences import plan_occurrences_of_slots
from cupyops._runtime.tracing import Traced

_SLOT, _WORD = np.dtype(np.uint32), np.dtype(np.uint64)


def _findings(words: NDArray[Any]) -> tuple[int, int, int]:
    """Whether the table overflowed, whether there is a NaN, and the number of distinct values.

    After an overflow that is an estimate: `v` draws from `d` values repeat about v²/2d times.
    """
    distinct, lost, visited, _, nan = words.tolist()
    if lost:
        distinct = visited**2 // (2 * max(visited - distinct, 1))
    return lost, int(nan > 0), max(distinct, 1)


def by_hashing(
    ar: Traced, wanted: Wanted, equal_nan: bool, attempt: Attempt | None
) -> tuple[Traced, ...] | None:
    """None if there are too many distinct values, or NaNs that must stay apart."""
    trace, needs_ranks = ar.trace, any(wanted)
    element_slots = trace.temporary((ar.size,), _SLOT) if needs_ranks else None
    while attempt:
        words = (CENSUS_BYTES + attempt.table.nbytes) // _WORD.itemsize
        memory = filled(trace.temporary((words,), _WORD), 0)
        listed = trace.temporary((attempt.capacity,), ar.dtype)
        listed_slots = trace.temporary((attempt.capacity,), _SLOT) if needs_ranks else None
        trace.run(attempt.plan_collect(), ar, memory, listed, listed_slots, element_slots)
        lost, has_nan, count = trace.read(memory[: len(Census._fields)], _findings)
        if not lost:
            break
        attempt = attempt.next(count)
    if not attempt or (not equal_nan and has_nan):
        return None

    distinct = listed[:count]
    _, sort, items = sorted_elements(distinct, needs_ranks, key_range(distinct))
    results = Results.of_elements(ar, wanted, count)
    ranks = trace.temporary((attempt.table.slots,), _SLOT) if needs_ranks else None
    trace.run(
        plan_write_distinct(ar.layout, sort), ar, memory, items, listed_slots, ranks, *results
    )
    if element_slots:
        plan = plan_occurrences_of_slots(trace.spec, element_slots.layout, wanted.tallies)
        trace.run(plan, element_slots, ranks, *results[1:])
    return results.returned()
