"""Plans lines_reduce.cuh: one pass over the lines of an expression.

| Packing | Used when |
|---|---|
| Columns | Neighbouring lines are closer in memory than a line's elements |
| Wrapped columns | Likewise, in a tall dense matrix whose rows are not whole packs |
| Rows | Lines are whole aligned packs, or else too short or too strided for packs |
| Short rows | Very many rows that are short, and too odd in length for wide loads |
| Peeled rows | Other contiguous lines, and all small problems with those |
"""

from cupyops._core.device import DeviceSpec
from cupyops._core.layout import Layout, Shape, dense_steps
from cupyops._planning.common.plan import LaunchPlan
from cupyops._planning.primitives.expression import Source
from cupyops._planning.primitives.lines import split_into_lines
from cupyops._planning.primitives.lines_reduce.problem import RESULT, Problem, Reducer
from cupyops._planning.primitives.lines_reduce.short_rows import plan_short_rows
from cupyops._planning.primitives.lines_reduce.tiles import plan_tiles
from cupyops._planning.primitives.lines_reduce.tuning import ReduceTuning

__all__ = ["RESULT", "ReduceTuning", "Reducer", "plan_line_reduction"]


def plan_line_reduction(
    spec: DeviceSpec,
    reducer: Reducer,
    source: Source,
    extents: Shape,
    axes: Shape,
    result: Layout,
    finish: Source,
) -> LaunchPlan:
    """Reduces `source`, broadcast to `extents`, over `axes`. `result` may keep those axes.

    `finish` makes each result from the reducer's, which is `Given` in it.
    """
    if not result.size:
        return LaunchPlan()

    def spread(steps: Shape) -> Shape:
        """From the result's axes to all of them."""
        kept = iter(
            steps
            if len(steps) < len(extents)
            else [n for i, n in enumerate(steps) if i not in axes]
        )
        return tuple([0 if axis in axes else next(kept) for axis in range(len(extents))])

    numbering = iter(dense_steps(tuple([extents[axis] for axis in axes])))
    positions = tuple([next(numbering) if axis in axes else 0 for axis in range(len(extents))])
    steps = [
        *source.steps_over(extents),
        positions if reducer.reads_positions else (0,) * len(extents),  # as they keep loops apart
        *map(spread, [result.steps, *finish.steps_over(result.shape)]),
    ]
    lines = split_into_lines(extents, axes, *steps, by=source.main)
    problem = Problem(spec, reducer, source, lines, result, finish)
    short_rows = plan_short_rows(problem)
    return LaunchPlan([short_rows]) if short_rows else plan_tiles(problem)
