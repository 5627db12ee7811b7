"""Plans occurrences.cu: the index, inverse and counts of `unique`, from its elements' ranks."""

from cupyops._core.device import DeviceSpec
from cupyops._core.layout import Layout, coalesce, reach
from cupyops._planning.common.plan import (
    Kernel,
    LaunchPlan,
    Pointer,
    Struct,
    block_size,
    ceil_div,
    items_in_flight,
    launch,
    power_of_two_below,
    resident_blocks,
    shared_budget,
)
from cupyops._planning.sets.tables import elements, unsigned_bytes
from cupyops._planning.sets.tuning import OccurrenceTuning

ARRAY, RANKS, INDEX = range(3)
_RANK_BYTES = 4


def occurrences(index: int) -> Struct:
    """The operand `index` and the two after it, which are the inverse and the counts."""
    return Struct("Occurrences", [Pointer(index + i) for i in range(3)])


def plan_occurrences(
    spec: DeviceSpec, array: Layout, tallies: bool, file: str, rank_of: Struct
) -> LaunchPlan:
    """Operands: the array, what `rank_of` reads, and the index, inverse and counts.

    The index and the counts are written only if it `tallies`. `file` defines `rank_of`.
    """
    tuning = spec.tuned(OccurrenceTuning)
    block = block_size(spec)
    entry_bytes = _RANK_BYTES + 2 * unsigned_bytes(
        spec, array.size, reach(coalesce(array.shape, array.steps), 0)
    )
    entries = power_of_two_below(min(tuning.tally_entries, shared_budget(spec) // entry_bytes))
    entries *= tallies
    shared = entries * entry_bytes
    kernel = Kernel(file, "rank_elements", (items_in_flight(spec), entries, shared), block)
    most = spec.multiprocessors * resident_blocks(spec, block, shared) if tallies else None
    arguments = (occurrences(INDEX), rank_of, elements(spec, ARRAY, array))
    tiles = ceil_div(array.size, block * items_in_flight(spec))
    return LaunchPlan([launch(spec, kernel, tiles, *arguments, shared=shared, most=most)])


def plan_occurrences_of_slots(spec: DeviceSpec, slots: Layout, tallies: bool) -> LaunchPlan:
    rank_of = Struct("RankOfSlot", (Pointer(RANKS),))
    return plan_occurrences(spec, slots, tallies, "sets/occurrences.cu", rank_of)
