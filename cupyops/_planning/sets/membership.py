"""Plans the hash join of membership.cu. Operands: the table's memory, an array, the result.

Methods:

  hash join  Always, behind a Bloom filter. The table holds the test elements, or the elements if
             they are far fewer.
"""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from cupyops._core.device import DeviceSpec
from cupyops._core.dtypes import C_TYPES, DType, bits_type
from cupyops._core.layout import PACK_BYTES, Layout
from cupyops._core.symbolic import largest, smallest
from cupyops._planning.common.plan import (
    Argument,
    Kernel,
    LaunchPlan,
    Pointer,
    Struct,
    block_size,
    ceil_div,
    launch,
    resident_blocks,
    round_up,
)
from cupyops._planning.sets.tables import Table, elements, key_bytes, most_distinct, unsigned_bytes
from cupyops._planning.sets.tuning import MembershipTuning

MEMORY, ARRAY, RESULT = range(3)
_WORD_BYTES = 4  # of the filter
_MAX_FILTER_WORDS = 2**22  # the hash has that many bits to choose a word with

# What the table holds for each slot beside its key.
Payload: TypeAlias = Literal["marks", "positions"] | None


def builds_on_elements(spec: DeviceSpec, size: int, tests: int) -> bool:
    """Whether `isin` makes its table of the elements. An insertion costs several lookups."""
    tuning = spec.tuned(MembershipTuning)
    return tests >= tuning.min_swapped and tests >= tuning.swap_ratio * size


@dataclass(frozen=True)
class Join:
    """A table of one array's values. Its memory holds the keys, the filter, then the payload."""

    spec: DeviceSpec
    table: Table
    slot_bytes: int
    filter_words: int
    payload: Payload

    @classmethod
    def of(cls, spec: DeviceSpec, dtype: DType, size: int, payload: Payload) -> "Join":
        """For `size` elements, compared as `dtype`."""
        tuning, keys = spec.tuned(MembershipTuning), most_distinct(dtype, size)
        roomy, tight = (keys * each for each in tuning.slots_per_key)
        table = Table.with_capacity(
            dtype, roomy if 2 * roomy * key_bytes(dtype) <= spec.l2_bytes else tight
        )
        words = largest(keys * tuning.filter_bits // (8 * _WORD_BYTES), tuning.min_filter_words)
        # Those who ask for positions expect to find most keys.
        words = 0 if payload == "positions" else smallest(words, _MAX_FILTER_WORDS)
        words = round_up(words, PACK_BYTES // _WORD_BYTES)
        return cls(spec, table, unsigned_bytes(spec, table.slots, size), words, payload)

    @property
    def _payload(self) -> Pointer:
        return Pointer(MEMORY, self.table.nbytes + _WORD_BYTES * self.filter_words)

    @property
    def packs(self) -> int:
        """The size of the memory, which must start as zeros, in units of PACK_BYTES."""
        each = {None: 0, "marks": 1, "positions": self.slot_bytes}[self.payload]
        nbytes = self.table.nbytes + _WORD_BYTES * self.filter_words + each * self.table.slots
        return ceil_div(nbytes, PACK_BYTES)

    def _plan(self, function: str, items: int, size: int, *arguments: Argument) -> LaunchPlan:
        spec, tuning = self.spec, self.spec.tuned(MembershipTuning)
        kernel = Kernel("sets/membership.cu", function, (items,), block_size(spec))
        table = self.table.argument(Pointer(MEMORY), self.slot_bytes, self.table.buckets)
        bloom = Struct("BloomFilter", (Pointer(MEMORY, self.table.nbytes), self.filter_words))
        tiles = ceil_div(size, kernel.block * items)
        most = tuning.waves * spec.multiprocessors * resident_blocks(spec, kernel.block)
        return LaunchPlan([launch(spec, kernel, tiles, table, bloom, *arguments, most=most)])

    def plan_build(self, array: Layout, signs_differ: bool) -> LaunchPlan:
        firsts = self._payload if self.payload == "positions" else None
        reader = elements(self.spec, ARRAY, array, self.table.dtype)
        items = self.spec.tuned(MembershipTuning).build_items
        return self._plan("build_table", items, array.size, firsts, reader, signs_differ)

    def _plan_probe(self, array: Layout, sink: Struct) -> LaunchPlan:
        reader = elements(self.spec, ARRAY, array, self.table.dtype)
        items = self.spec.tuned(MembershipTuning).probe_items
        return self._plan("probe_table", items, array.size, reader, sink)

    def plan_marks(self, array: Layout) -> LaunchPlan:
        """Mark the keys that the array has."""
        return self._plan_probe(array, Struct("MarkSlot", (self._payload,)))

    def plan_membership(self, array: Layout, invert: bool) -> LaunchPlan:
        """Whether each element is in the table, and is marked if the table has marks."""
        marks = self._payload if self.payload == "marks" else None
        return self._plan_probe(array, Struct("StoreMembership", (Pointer(RESULT), marks, invert)))

    def plan_positions(self, array: Layout, dtype: DType) -> LaunchPlan:
        """Where each element first occurs in the table's array, or -1."""
        ctype = f"StorePosition<{bits_type(self.slot_bytes)}, {C_TYPES[dtype]}>"
        return self._plan_probe(array, Struct(ctype, (Pointer(RESULT), self._payload)))
