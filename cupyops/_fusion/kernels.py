"""Decides which parts of an expression take kernels of their own.

An expression is one kernel, and may hold one reduction whose results have its shape. Any other
reduction is computed first, with as much of the arithmetic after it as has that reduction's shape.
So is an expensive part that is broadcast, which would otherwise be computed many times over.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from cupyops._core.dtypes import BOOL
from cupyops._core.layout import Shape
from cupyops._core.reductions import Reduction
from cupyops._core.ufuncs import UFUNCS
from cupyops._ops.steps.expressions import Expression, Gather, Given, Map, assign, is_positions
from cupyops._ops.steps.reducing import reduced
from cupyops._runtime.tracing import Trace, Traced

# An expensive part is worth a kernel and an array if it is repeated so often, in so many elements.
_MIN_REPEATS, _MIN_ELEMENTS = 4, 2**21
_MIN_PAIRWISE_REPEATS, _MIN_PAIRWISE_ELEMENTS = 32, 2**25  # likewise, for `_in_columns`
_CHEAP = (
    "add subtract multiply negative positive square conjugate absolute sign maximum minimum where "
    "fmax fmin clip floor ceil trunc rint left_shift right_shift bitwise_and bitwise_or "
    "bitwise_xor invert"
)
# The functors of the other ufuncs that give numbers: quotients, roots and transcendentals.
_EXPENSIVE = {each.functor for each in UFUNCS.values() if each.loops[-1].output != BOOL} - {
    UFUNCS[name].functor for name in _CHEAP.split()
}


@dataclass(frozen=True, eq=False)
class Reduced(Given):
    """The results of a reduction that no kernel has been given yet."""

    terms: Expression
    reduction: Reduction


def _arguments(node: Expression) -> list[Expression]:
    if isinstance(node, Gather):
        return list(node.indices)
    return list(node.arguments) if isinstance(node, Map) else []


def nodes_of(expression: Expression) -> Iterator[Expression]:
    """Leaving out the terms of its reductions."""
    yield expression
    for each in _arguments(expression):
        yield from nodes_of(each)


def holds(expression: Expression, kind: type) -> bool:
    return any(isinstance(each, kind) for each in nodes_of(expression))


def _stored(expression: Expression) -> list[Expression]:
    return [each for each in nodes_of(expression) if not is_positions(each)]


def _is_roll(node: Expression) -> bool:
    return isinstance(node, Gather) and is_positions(node.indices[0])


def substituted(root: Expression, new: Callable[[Expression], Expression | None]) -> Expression:
    """With each outermost node for which `new` gives one replaced. Shared nodes stay shared."""
    done: dict[Expression, Expression] = {}

    def visit(node: Expression) -> Expression:
        if node not in done:
            done[node] = new(node) or rebuilt(node)
        return done[node]

    def rebuilt(node: Expression) -> Expression:
        if isinstance(node, Gather):
            return replace(node, indices=[visit(each) for each in node.indices])
        if isinstance(node, Map):
            return replace(node, arguments=[visit(each) for each in node.arguments])
        return node

    return visit(root)


class Kernels:
    """Those of one statement."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._arrays: dict[Expression, Traced] = {}

    def array(self, expression: Expression) -> Traced:
        """An array that holds the expression for the rest of the statement."""
        if isinstance(expression, Traced):
            return expression
        if expression not in self._arrays:
            temporary = self._trace.temporary(expression.shape, expression.dtype)
            self._arrays[expression] = self.write(temporary, expression)
        return self._arrays[expression]

    def write(self, target: Traced, expression: Expression) -> Traced:
        """The expression has the target's dtype, and broadcasts to its shape."""
        expression = self._without_repeats(expression, target.shape)
        reductions = [each for each in nodes_of(expression) if isinstance(each, Reduced)]
        if not reductions:
            return assign(target, expression)
        last = reductions[-1]
        finish = substituted(expression, lambda node: self._unless(node, last))

        def finished(results: Expression) -> Expression:
            return substituted(finish, lambda node: results if node is last else None)

        terms = self._without_repeats(last.terms, last.terms.shape)
        terms = substituted(terms, lambda node: self._unless(node, None))
        # The reducer takes its order from an array's strides, and a roll's table has too few.
        if not any(type(each) is Traced and each.shape == terms.shape for each in _stored(terms)):
            terms = substituted(terms, lambda node: self.array(node) if _is_roll(node) else None)
        return reduced(
            self._in_columns(terms, last.reduction.axes), last.reduction, target, finished
        )

    def _in_columns(self, terms: Expression, axes: Shape) -> Expression:
        """Where all the arrays are broadcast, as in pairwise distances, loads from the L1 set the
        pace. Those that differ between neighbouring results are then transposed, so that a thread
        takes a pack of results, and a warp's loads are contiguous."""
        shape, size = terms.shape, math.prod(terms.shape)
        kept = [axis - len(shape) for axis in range(len(shape)) if axis not in axes]
        arrays = [each for each in nodes_of(terms) if isinstance(each, Traced)]
        if (
            not kept
            or holds(terms, Gather)
            or size < _MIN_PAIRWISE_ELEMENTS
            or shape[last := kept[-1]] < _MIN_PAIRWISE_REPEATS
            or any(size < _MIN_PAIRWISE_REPEATS * each.size for each in arrays)
        ):
            return terms

        def transposed(node: Expression) -> Traced | None:
            if (
                not isinstance(node, Traced)
                or node.ndim < -last
                or node.layout.steps[last] in (0, 1)
            ):
                return None
            order = sorted(range(node.ndim), key=lambda axis: axis == node.ndim + last)
            stored = self._trace.temporary(tuple([node.shape[axis] for axis in order]), node.dtype)
            return assign(stored.transposed([order.index(axis) for axis in sorted(order)]), node)

        return substituted(terms, transposed)

    def _unless(self, node: Expression, kept: Reduced | None) -> Traced | None:
        return self.array(node) if isinstance(node, Reduced) and node is not kept else None

    def _without_repeats(self, expression: Expression, shape: Shape) -> Expression:
        """For a kernel over `shape`. Any reduction that is left has that shape."""

        def computed_first(node: Expression) -> Traced | None:
            if node in self._arrays:
                return self._arrays[node]
            if isinstance(node, Traced) or node.shape == shape:
                return None
            is_first = holds(node, Reduced) or self._is_costly(node, shape)
            return self.array(node) if is_first else None

        return substituted(expression, computed_first)

    def _is_costly(self, node: Expression, shape: Shape) -> bool:
        functors = [each.functor for each in nodes_of(node) if isinstance(each, Map)]
        return (
            not _EXPENSIVE.isdisjoint(functors)
            and (size := math.prod(shape)) >= _MIN_ELEMENTS
            and size >= _MIN_REPEATS * math.prod(node.shape)
        )
