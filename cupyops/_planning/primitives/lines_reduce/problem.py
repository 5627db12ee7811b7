"""A reduction of lines, as each way of planning it sees it."""

from typing import NamedTuple

from cupyops._core.device import DeviceSpec
from cupyops._core.dtypes import C_TYPES
from cupyops._core.layout import PACK_BYTES, Layout, Loop, reach
from cupyops._core.symbolic import largest
from cupyops._planning.common.plan import (
    Argument,
    Pointer,
    Struct,
    offset_type,
    power_of_two_above,
    power_of_two_block,
    round_up,
    shared_budget,
)
from cupyops._planning.common.small import is_small
from cupyops._planning.primitives.expression import Access, Source, leaf, misalignments
from cupyops._planning.primitives.lines import LineLoops
from cupyops._planning.primitives.lines_reduce.tuning import ReduceTuning

RESULT = 0  # the operand; the leaves of the source and of the finish follow


class Reducer(NamedTuple):
    """An object with the methods that lines_reduce.cuh lists."""

    file: str  # that defines it, and includes lines_reduce_short.cuh and functors.cuh
    ctype: str  # in which "{I}" stands for the offset type
    state_bytes: int  # with 4-byte offsets ...
    offsets: int = 0  # ... of which the state holds this many
    fields: tuple[Argument, ...] = ()
    reads_positions: bool = False


class Problem:
    """The loops' arrays are the source's leaves, positions, the result, and the finish's leaves."""

    def __init__(
        self,
        spec: DeviceSpec,
        reducer: Reducer,
        source: Source,
        lines: LineLoops,
        result: Layout,
        finish: Source,
    ) -> None:
        self.spec, self.source, self.lines = spec, source, lines
        self.result, self.finish, self.positions = result, finish, len(source.leaves)
        self.file, self.reads_positions = reducer.file, reducer.reads_positions
        self.tuning = tuning = spec.tuned(ReduceTuning)
        loops, elements = lines.outer + lines.inner, lines.count * largest(lines.length, 1)
        arrays = range(len(loops[0].steps))
        self.itype = itype = offset_type(spec, elements, *[reach(loops, i) for i in arrays])
        nbytes = reducer.state_bytes + (4 * reducer.offsets if itype == "i64" else 0)
        self.state_bytes = min(power_of_two_above(max(nbytes, 4)), round_up(nbytes, PACK_BYTES))
        self.is_small = is_small(spec, elements)
        most_bytes = max(self.state_bytes, 2 * tuning.column_state_bytes)  # of a thread's states
        self.block = power_of_two_block(
            spec, min(tuning.threads, shared_budget(spec) // most_bytes)
        )
        self.itemsize = source.leaves[source.main].dtype.itemsize
        self.reducer = Struct(reducer.ctype.replace("{I}", itype), reducer.fields)

    def lie_end_to_end(self, rows: Loop, along: Loop) -> bool:
        """Whether in every leaf each row starts where the one before it ends."""
        leaves = range(len(self.source.leaves))
        return all(rows.steps[i] == along.steps[i] * along.extent for i in leaves)

    def most_states(self, length: int) -> int:
        """That a line of this length may keep in scratch."""
        return length * self.itemsize // (self.tuning.bytes_per_scratch_byte * self.state_bytes)

    def results(self, pack: int) -> Struct:
        """Those of a thread's `pack` neighbouring lines are written as one, if they lie as one."""
        (*others, last), out = self.lines.outer, self.positions + 1
        is_packed = (
            pack > 1
            and last.steps[out] == 1
            and not any(misalignments(self.result, out, others, pack))
        )
        access, loops = Access.ALIGNED if is_packed else Access.STRIDED, self.lines.outer
        written = leaf(Pointer(RESULT), C_TYPES[self.result.dtype], access, self.itype, loops, out)
        strided = [Access.STRIDED] * len(self.finish.leaves)
        finished = self.finish.argument(self.itype, loops, strided, out + 1)
        fields = (written, finished, self.lines.length)
        return Struct(f"LineResults<{written.ctype}, {finished.ctype}>", fields)
