"""A scatter as its planners see it, and the numbers that they are tuned by."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from cupyops._core.device import DeviceSpec
from cupyops._core.dtypes import (
    BOOL,
    C_TYPES,
    COMPLEX64,
    COMPLEX128,
    FLOAT32,
    FLOAT64,
    HALVES,
    DType,
)
from cupyops._core.layout import PACK_BYTES, Layout, Loop, byte_span, is_gapless, never_aliases
from cupyops._core.operators import ARITHMETIC, Write
from cupyops._core.options import Bounds
from cupyops._planning.common.loop_nest import ARRAY, DENSE, LoopNest
from cupyops._planning.common.plan import (
    LINE_BYTES,
    Argument,
    Pointer,
    Struct,
    ceil_div,
    fast_divmod,
    lives_in_l2,
    offset_size,
    power_of_two_above,
    power_of_two_below,
    shared_budget,
    source,
)
from cupyops._planning.common.target_rows import TargetRows
from cupyops._planning.common.transfer import reduction

_WORD = 4  # bytes in the narrowest true atomic
# The terms of one sign that a float32 total can take one by one, and still err by under one ulp of
# a float16, which has 13 bits fewer.
FLOAT32_CHAIN = 2**14


class Method(StrEnum):
    """The ways to scatter. methods.py says what each does, and when it wins."""

    ATOMIC = "atomic"
    HOT_KEY = "hot_key"
    BINNED = "binned"
    PRIVATIZED = "privatized"
    PRIVATE_ROWS = "private_rows"
    BUFFERED_HOT_KEY = "buffered_hot_key"
    BUFFERED_BINNED = "buffered_binned"
    SORTED = "sorted"
    HASHED = "hashed"
    BUFFERED_HASHED = "buffered_hashed"


@dataclass(frozen=True)
class ScatterTuning:
    """Chosen on an H100 80GB HBM3. Counts of blocks are for each multiprocessor."""

    method: Method | None = None  # taken wherever it can serve
    few_updates: int = 1024  # small rows that go by native atomics, with no estimate
    items: int = 8  # packs that a thread keeps in flight on their way to shared memory ...
    elements_in_flight: int = 16  # ... unless they would hold more than this
    streamed_l2_sizes: int = 4  # smaller input is read so as not to evict anything

    hot_key_threads: int = 512
    hot_key_items: int = 2
    hot_key_tiles: int = 4  # neighbouring tiles that share one table
    hot_key_bytes: int = 2**14  # of totals
    thin_l2_sizes: int = 2  # of a target with few updates, from which a block takes one short tile

    privatized_threads: int = 512
    privatized_blocks: int = 2
    privatized_bytes: int = 2**15  # a small target is copied until it fills this much
    privatized_parts: int = 3  # blocks that may divide one copy
    enough_copies: int = 4  # with fewer, hot cells get extra ones
    hot_copies: int = 8
    hot_bytes: int = 20 * 2**10

    merge_cells: int = 32  # in a block of `merge_partials`, when it sums many rows

    def __post_init__(self) -> None:
        if self.method is not None:  # a benchmark gives its name, from JSON
            object.__setattr__(self, "method", Method(self.method))


class Updates(NamedTuple):
    """The `Updates` of scatter_updates.cuh."""

    struct: Struct
    positions: int
    items: int
    key_bytes: int


def hot_keys(cell: DType, max_bytes: int, copies: int = 1) -> tuple[int, int]:
    """The bits and the size of the largest `HotKeys` that fits."""
    entry = copies * cell.itemsize + _WORD
    entries = max(power_of_two_below(max_bytes // entry), PACK_BYTES // _WORD)
    return entries.bit_length() - 1, entries * entry


def is_whole_words(layout: Layout) -> bool:
    return is_gapless(layout) and all(
        (layout.address + end) % _WORD == 0 for end in byte_span(layout)
    )


class Destination(NamedTuple):
    """What atomics update: the target, or an accumulation buffer."""

    nest: LoopNest
    layout: Layout
    pointer: Pointer
    writer: str

    @property
    def has_unpaired_end(self) -> bool:
        """Whether a narrow element has no neighbours to fill its word, so its atomic may retry."""
        return self.layout.dtype.itemsize < _WORD and not is_whole_words(self.layout)

    def struct(self, unaligned: bool = False) -> Struct:
        ends: list[Argument] = [None, None]
        if self.layout.dtype.itemsize < _WORD and is_gapless(self.layout):
            ends = [Pointer(ARRAY, end) for end in byte_span(self.layout)]
        gapless = Struct(f"Gapless<{C_TYPES[self.layout.dtype]}>", ends)
        return Struct(f"Target<{self.writer}, {str(unaligned).lower()}>", (self.pointer, gapless))


class Problem(NamedTuple):
    spec: DeviceSpec
    op: Write
    acc_dtype: DType
    mode: Bounds
    nest: LoopNest
    target_rows: TargetRows
    target: Layout
    values: Layout
    # Makes updates of single elements whose keys are computed, in place of those of the nest. It
    # takes the reducer, the accumulator and the items in flight. The target is dense and all zero.
    computed: Callable[[str, DType, int], Updates] | None = None

    @property
    def tuning(self) -> ScatterTuning:
        return self.spec.tuned(ScatterTuning)

    def reducer(self, acc_dtype: DType | None = None) -> str:
        return reduction(self.op, self.target.dtype, acc_dtype or self.acc_dtype)

    @property
    def adds(self) -> bool:
        return self.op in ("add", "subtract")

    @property
    def accumulator_takes_atomics(self) -> bool:
        """No compare-and-swap is 16 bytes wide, but a sum can go part by part."""
        return self.acc_dtype != COMPLEX128 or self.adds

    @property
    def target_takes_atomics(self) -> bool:
        """Whether no atomic could reach a byte that is not the target's."""
        itemsize = self.target.dtype.itemsize
        if itemsize >= _WORD or (itemsize == 2 and self.spec.vendor == "nvidia"):
            return self.accumulator_takes_atomics
        return is_whole_words(self.target)

    def updates_words(self, layout: Layout) -> bool:
        """Whether narrow integers are updated by native atomics on their words."""
        is_narrow = layout.dtype.kind in "biu" and layout.dtype.itemsize < _WORD
        is_linear = self.op == "bitwise_xor" or (self.adds and layout.dtype != BOOL)
        return is_narrow and is_linear and is_gapless(layout)

    def retries(self, layout: Layout) -> bool:
        """Whether an atomic on an array of this layout is a compare-and-swap loop."""
        if self.updates_words(layout) or (self.op == "multiply" and layout.dtype not in HALVES):
            return False
        if self.adds and not self.spec.adds_natively(layout.dtype):
            return True
        if layout.dtype in HALVES:
            return not self.adds or not is_gapless(layout)
        if layout.dtype.kind == "c":
            return not self.adds
        return layout.dtype.itemsize < _WORD

    def shared_retries(self, cell: DType) -> bool:
        """Likewise in shared memory, where only integers are added natively."""
        return self.op == "multiply" or (self.adds and cell in (FLOAT32, FLOAT64, COMPLEX64))

    @property
    def max_collisions(self) -> int:
        """The most updates that could meet at one address."""
        return math.prod(loop.extent for loop in self.nest.loops if not loop.steps[ARRAY])

    @property
    def atomics_lose_terms(self) -> bool:
        """Whether 16-bit atomics, which round at each update, could leave a result 2 ulp out.

        Rounding the terms of a sum costs up to 1 ulp in all, and each addition half of one.
        """
        if self.target.dtype not in HALVES or self.op not in ARITHMETIC:
            return False
        return self.max_collisions > (2 if self.adds else 1) or not never_aliases(self.target)

    @property
    def is_idempotent(self) -> bool:
        """Whether repeating an update changes nothing, so that most need no atomic under skew."""
        if self.target.dtype == BOOL:
            return self.op != "bitwise_xor"
        return self.op in ("maximum", "minimum", "bitwise_and", "bitwise_or")

    def contends(self, dtype: DType) -> bool:
        """Whether an update of `dtype` retries under skew, for want of a native atomic."""
        if self.op == "multiply" and not self.is_idempotent:
            return dtype in HALVES
        if self.is_idempotent or self.updates_words(self.target):
            return False
        return not self.spec.adds_natively(dtype)

    @property
    def direct(self) -> Destination:
        return Destination(self.nest, self.target, Pointer(ARRAY), self.reducer())

    def _atomic_pack(self, dtype: DType) -> int:
        """The most elements of `dtype` that one atomic instruction updates."""
        if self.adds and dtype in (*HALVES, FLOAT32, COMPLEX64) and self.spec.has_vector_atomics:
            return PACK_BYTES // dtype.itemsize
        if self.adds and dtype in HALVES:
            return 2
        return 4 if dtype.itemsize < _WORD else 1  # by compare-and-swap

    def atomic_packing(self, to: Destination) -> tuple[int, bool]:
        """The widest pack that the destination's atomics take, and whether rows are unaligned."""
        nest, layout = to.nest, to.layout
        max_pack = self._atomic_pack(layout.dtype)
        pack = min(max_pack, nest.widest_pack(layout, self.values))
        if nest.general and pack < max_pack:
            pack = 1
        # Adding -0.0 leaves a 16-bit neighbour as it was. A float32 atomic would flush a subnormal.
        if self.adds and layout.dtype in HALVES and is_gapless(layout) and (row := nest.row):
            padded = min(max_pack, power_of_two_above(row.extent))
            if nest.general and padded < max_pack:
                padded = 1
            if row.steps[ARRAY] == 1 and (padded > 2 * pack or padded > pack == 1):
                return padded, True
        return pack, False

    def hot_totals_wait(self, to: Destination) -> bool:
        """Whether each block's total for a hot key may have to wait for all the others'."""
        return to.has_unpaired_end or self.retries(to.layout) or self.op == "multiply"

    def is_thin(self, to: Destination) -> bool:
        """Whether native atomics are spread so thinly that nearly each misses the L2."""
        span = to.nest.span
        is_large = span * to.layout.dtype.itemsize > self.tuning.thin_l2_sizes * self.spec.l2_bytes
        is_thin = is_large and 4 * to.nest.positions <= span
        return is_thin and not to.nest.general and not self.hot_totals_wait(to)

    def hot_lines(self, to: Destination) -> tuple[int, int]:
        """The entries of a `HotLines`, and the bytes of the totals in each."""
        nbytes = LINE_BYTES // to.layout.dtype.itemsize * self.acc_dtype.itemsize
        room = min(self.tuning.hot_key_bytes, shared_budget(self.spec) // 2)
        return max(power_of_two_below(room // nbytes), PACK_BYTES // _WORD), nbytes

    def atomic_updates(self, to: Destination, items: int = 1) -> tuple[Updates, Struct]:
        """The updates as the destination's atomics take them, and its `Target`."""
        pack, unaligned = self.atomic_packing(to)
        return self.updates(to.nest, items, pack, unaligned=unaligned), to.struct(unaligned)

    def updates(
        self,
        nest: LoopNest,
        items: int,
        pack: int = 1,
        acc_dtype: DType | None = None,
        unaligned: bool = False,
    ) -> Updates:
        if self.computed:
            return self.computed(self.reducer(acc_dtype), acc_dtype or self.acc_dtype, items)
        row = nest.row or Loop(1, (0, 0))
        packs, itype = row.extent // pack, nest.offset_type(self.spec)
        rows, values = Struct("AlignedRows"), source(DENSE, self.values, broadcast=nest.broadcasts)
        if unaligned:
            packs = ceil_div(row.extent + pack - 1, pack)
            nest = nest._replace(loops=[*nest.loops[:-1], Loop(packs * pack, row.steps)])
            itype = nest.offset_type(self.spec)
            misalignment = self.target.address // self.target.dtype.itemsize
            fields = (fast_divmod(itype, packs), row.extent, row.steps[DENSE], misalignment)
            rows = Struct(f"UnalignedRows<{itype}>", fields)
        streams = lives_in_l2(self.spec, nest.span * self.target.dtype.itemsize)
        nbytes = nest.positions * self.values.dtype.itemsize
        streams |= nbytes < self.tuning.streamed_l2_sizes * self.spec.l2_bytes
        nest = nest.packed(pack)
        items = max(1, min(items, self.tuning.elements_in_flight // pack))
        locator = nest.locator(itype, self.mode, streams)
        parts = f"{values.ctype}, {locator.ctype}, {rows.ctype}"
        struct = Struct(
            f"Updates<{self.reducer(acc_dtype)}, {pack}, {items}, {parts}>",
            (values, locator, rows, min(packs, self.spec.warp_size)),
        )
        return Updates(struct, nest.positions, items, offset_size(itype))
