"""Plans the kernels of bitmap.cu, which are `unique` of integers in a narrow range."""

from dataclasses import dataclass

from cupyops._core.device import DeviceSpec
from cupyops._core.dtypes import C_TYPES, INT32
from cupyops._core.layout import Layout
from cupyops._planning.common.plan import (
    Argument,
    Kernel,
    Launch,
    LaunchPlan,
    Pointer,
    Scratch,
    Struct,
    block_size,
    ceil_div,
    items_in_flight,
    launch,
)
from cupyops._planning.primitives.prefix_sum import scan
from cupyops._planning.sets.occurrences import RANKS, occurrences, plan_occurrences
from cupyops._planning.sets.sorting import KeyRange
from cupyops._planning.sets.tables import elements
from cupyops._planning.sets.tuning import BitmapTuning

_FILE = "sets/bitmap.cu"
_WORD_BITS = 8 * INT32.itemsize
_MAX_BITS = 2**30


@dataclass(frozen=True)
class Bitmap:
    spec: DeviceSpec
    array: Layout
    keys: KeyRange

    @property
    def suits(self) -> bool:
        if self.array.dtype.kind not in "iu":
            return False
        tuning, nbytes = self.spec.tuned(BitmapTuning), self.array.size * self.array.dtype.itemsize
        cached = min(8 * self.spec.l2_bytes * tuning.l2_percent // 100, _MAX_BITS)
        return self.keys.span < cached and self.keys.span < tuning.bits_per_byte * nbytes

    @property
    def words(self) -> int:
        return self.keys.span // _WORD_BITS + 1

    @property
    def _numbering(self) -> Struct:
        ctype = f"BitNumbering<{C_TYPES[self.array.dtype]}>"
        return Struct(ctype, (self.keys.lowest, self.keys.zeros))

    def _launch(self, function: str, count: int, *arguments: Argument) -> Launch:
        kernel = Kernel(_FILE, function, (items_in_flight(self.spec),), block_size(self.spec))
        return launch(
            self.spec,
            kernel,
            ceil_div(count, kernel.block * items_in_flight(self.spec)),
            *arguments,
        )

    def plan_mark(self) -> LaunchPlan:
        """Operands: the array, zeros for the words, and the set bits before each and in all."""
        scratch, reader = Scratch(), elements(self.spec, 0, self.array)
        launches = [
            self._launch("mark_keys", self.array.size, Pointer(1), self._numbering, reader),
            *scan(self.spec, scratch, Struct("SetBits", (Pointer(1),)), self.words, Pointer(2)),
        ]
        return LaunchPlan(launches, scratch.nbytes)

    def plan_write(self) -> LaunchPlan:
        """Operands: the words, the set bits before each, the `RankedWord`s, and then the values,
        index, inverse and counts."""
        written = (Pointer(3), occurrences(4), Pointer(2))
        read = (Pointer(0), Pointer(1), self.words, self._numbering)
        return LaunchPlan([self._launch("write_keys", self.words * _WORD_BITS, *written, *read)])

    def plan_occurrences(self, tallies: bool) -> LaunchPlan:
        ctype = f"RankInBitmap<{C_TYPES[self.array.dtype]}>"
        rank_of = Struct(ctype, (Pointer(RANKS), self._numbering))
        return plan_occurrences(self.spec, self.array, tallies, _FILE, rank_of)
