"""Element-wise arithmetic on traced arrays, which runs in whichever kernel consumes it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from cupyops._core.dtypes import C_TYPES, UINT8, DType
from cupyops._core.errors import bad_value
from cupyops._core.layout import Layout, Shape, broadcast_shapes, never_aliases
from cupyops._core.options import Bounds
from cupyops._planning.primitives import lines_reduce
from cupyops._planning.primitives.expression import IndexedAxis, Source
from cupyops._planning.primitives.lines_reduce import Reducer, plan_line_reduction
from cupyops._planning.primitives.map import RESULT, plan_map
from cupyops._runtime.tracing import Trace, Traced


@dataclass(frozen=True, eq=False)
class Map:
    """A functor of functors.cuh, applied to arguments that broadcast to `shape`."""

    functor: str
    arguments: Sequence["Expression"]
    dtype: DType
    shape: Shape


@dataclass(frozen=True, eq=False)
class Given:
    """Stands for the results of a reduction, in the arithmetic that follows it."""

    dtype: DType
    shape: Shape


@dataclass(frozen=True, eq=False)
class Gather:
    """Elements of `table`, which has an axis for each of `indices` and then the result's axes.

    Along each of those, either the table or all the indices are broadcast. No index holds a gather.
    """

    table: Traced
    indices: Sequence["Expression"]
    bounds: Sequence[Bounds]

    @property
    def dtype(self) -> DType:
        return self.table.dtype

    @property
    def shape(self) -> Shape:
        return self.table.shape[len(self.indices) :]


Expression: TypeAlias = Traced | Map | Given | Gather


def mapped(functor: str, dtype: DType, *arguments: Expression) -> Map:
    """`dtype` is that of the functor's result."""
    if (shape := broadcast_shapes(*[each.shape for each in arguments])) is None:
        shapes = " ".join([str(each.shape) for each in arguments])
        raise bad_value(f"operands could not be broadcast together with shapes {shapes}")
    return Map(functor, arguments, dtype, shape)


def cast(expression: Expression, dtype: DType) -> Expression:
    if expression.dtype == dtype:
        return expression
    return Map(f"Cast<{C_TYPES[dtype]}>", (expression,), dtype, expression.shape)


def positions(trace: Trace, first: int, length: int) -> Traced:
    """`arange(first, first + length)`, as a leaf that takes no memory. It may only be an index.

    Each element is its own offset, so its views are right too. Its dtype is one byte wide only for
    that reason: kernels give it 64 bits.
    """
    constant = trace.constant(0, UINT8)
    operand = constant.operand._replace(layout=Layout.dense((length,), UINT8), offset=first)
    return Traced(trace, operand, None)


def is_positions(node: Expression) -> bool:
    return isinstance(node, Traced) and node.operand.number < 0 and not node.layout.by_value


def as_source(expression: Expression, first_operand: int) -> tuple[Source, list[Traced]]:
    """For a planner, and the arrays that its plan takes from `first_operand` on."""
    numbers: dict[Traced | Gather, int] = {}
    tables: dict[int, list[IndexedAxis]] = {}

    def spelled(node: Expression) -> str:
        if isinstance(node, Map):
            return f"Map<{', '.join([node.functor, *map(spelled, node.arguments)])}>"
        if isinstance(node, Given):
            return "Given"
        number = numbers.setdefault(node, len(numbers))
        if isinstance(node, Gather):
            axes = (
                map(spelled, node.indices),
                node.table.shape,
                node.table.layout.steps,
                node.bounds,
            )
            tables[number] = [IndexedAxis(*each) for each in zip(*axes, strict=False)]
        return f"Input<{number}>"

    tree = spelled(expression)
    arrays = [each.table if isinstance(each, Gather) else each for each in numbers]
    layouts = [
        each[(0,) * len(tables[i])].layout if i in tables else each.layout
        for i, each in enumerate(arrays)
    ]
    firsts = {i: each.operand.offset for i, each in enumerate(arrays) if is_positions(each)}
    for i in firsts:  # which the launch does not take
        arrays[i] = arrays[i].trace.constant(0, UINT8)
    return Source(tree, expression.dtype, layouts, first_operand, tables, firsts), arrays


def assign(result: Traced, expression: Expression) -> Traced:
    """`result[...] = expression`, cast and broadcast, as if all its leaves were read first."""
    source, leaves = as_source(cast(expression, result.dtype), RESULT + 1)
    trace = result.trace
    trace.will_write(result)
    in_place = result.is_argument and never_aliases(result.layout)
    if any(trace.overlap(result, each, but_in_place=in_place) for each in leaves):
        return assign(result, assign(trace.temporary(expression.shape, result.dtype), expression))
    trace.run(plan_map(trace.spec, result.layout, source), result, *leaves)
    return result


def reduce_into(
    result: Traced,
    reducer: Reducer,
    reduced_dtype: DType,
    expression: Expression,
    axes: Shape,
    finish: Callable[[Given], Expression] = lambda reduced: reduced,
) -> Traced:
    """Reduces over `axes`, which `result` may keep. The reducer's own result has `reduced_dtype`.

    `finish` gives the arithmetic from that to `result`, and may bring in other arrays.
    """
    trace, first = result.trace, lines_reduce.RESULT + 1
    source, leaves = as_source(expression, first)
    finished = cast(finish(Given(reduced_dtype, result.shape)), result.dtype)
    after, others = as_source(finished, first + len(leaves))
    trace.will_write(result)
    overlaps = any(trace.overlap(result, each) for each in (*leaves, *others))
    written = trace.temporary(result.shape, result.dtype) if overlaps else result
    plan = plan_line_reduction(
        trace.spec, reducer, source, expression.shape, axes, written.layout, after
    )
    trace.run(plan, written, *leaves, *others)
    return assign(result, written) if overlaps else result
