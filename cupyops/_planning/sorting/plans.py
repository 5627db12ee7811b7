"""Plans `sort` and `argsort`. Every array has the sorted axis last."""

from dataclasses import dataclass, replace

from cupyops._core.device import DeviceSpec
from cupyops._core.layout import Layout, Shape, coalesce, reach
from cupyops._core.symbolic import smallest
from cupyops._planning.common.plan import LaunchPlan, Pointer, Scratch, ceil_div
from cupyops._planning.primitives.lines_sort import sort_lines, suits_columns
from cupyops._planning.primitives.lines_sort.problem import Room
from cupyops._planning.primitives.ranked_lines import Results, lines_of

_RESULT, _FREE = Pointer(1), Pointer(2)


@dataclass(frozen=True)
class BatchTuning:
    scratch: int = 72 * 2**20  # bytes that a `sort` of many lines aims for, about as CuPy's does
    max_batches: int = 32


class LineSort:
    """Of the lines over the last `rank` axes of `a`. In the result they are one axis."""

    def __init__(
        self, spec: DeviceSpec, a: Layout, rank: int, result: Layout, gives_positions: bool
    ) -> None:
        self._spec, self._result = spec, result
        *kept_steps, step = result.steps
        axes: Shape = tuple(range(len(a.shape) - rank, len(a.shape)))
        span = reach(coalesce(result.shape, result.steps), 0)
        self._lines = lines = lines_of(spec, a, axes, tuple(kept_steps), span)
        values, positions = (None, _RESULT) if gives_positions else (_RESULT, None)
        self._results = Results(values, positions, lines.outer, step)

    def sides_to_transpose(self) -> tuple[bool, bool]:
        """Whether the input, and whether the result, should go through a copy in rows."""
        reads, writes = self._lines.neighbours > 1, self._results.neighbours > 1
        if (reads or writes) and not suits_columns(self._spec, self._lines, self._results):
            return reads, writes
        return False, False

    def plan(self, descending: bool, is_in_place: bool, has_free: bool) -> LaunchPlan:
        """Operands: a, the result, and if `has_free`, a dense array like it to use as scratch.

        Unless it `is_in_place`, the result must be a dense array, with its axes in any order.
        """
        lines, results = replace(self._lines, descending=descending), self._results
        itemsize, scratch = self._result.dtype.itemsize, Scratch()
        is_usable = not is_in_place or results.are_dense_rows(lines.length)
        rooms = (
            Room(_FREE, itemsize) if has_free else None,
            Room(_RESULT, itemsize) if is_usable else None,
        )
        launches = sort_lines(self._spec, scratch, lines, results, rooms, is_in_place)
        return LaunchPlan(launches, scratch.nbytes)


def in_batches(spec: DeviceSpec, plan: LaunchPlan, rows: int) -> list[slice]:
    """The parts of axis 0 to sort one after the other, so that they can share their scratch."""
    tuning = spec.tuned(BatchTuning)
    if plan.scratch <= tuning.scratch:
        return [slice(0, rows)]
    count = int(smallest(ceil_div(plan.scratch, tuning.scratch), tuning.max_batches, rows))
    return [slice(rows * i // count, rows * (i + 1) // count) for i in range(count)]
