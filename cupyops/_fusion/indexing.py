"""Views and gathers of expressions."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from cupyops._core.checks import Check
from cupyops._core.layout import Shape
from cupyops._core.options import Mode, bounds_for
from cupyops._fusion.kernels import Kernels, Reduced, holds
from cupyops._ops import indexing
from cupyops._ops.steps.expressions import Expression, Gather, Map, mapped, positions
from cupyops._ops.steps.keys import given_key, parse
from cupyops._runtime.tracing import Trace, Traced

View = Callable[[Traced, int], Traced]  # of an array, leaving alone so many of its leading axes

_ALL = slice(None)


def _broadcast(array: Traced, shape: Shape, kept: int = 0) -> Traced:
    """Its first `kept` axes stay in front."""
    own = array.layout._replace(shape=array.shape[kept:], strides=array.strides[kept:])
    strides = [step * array.dtype.itemsize for step in own.steps_over(shape)]
    whole = (*array.shape[:kept], *shape), (*array.strides[:kept], *strides)
    return array.viewed(array.layout._replace(shape=whole[0], strides=whole[1]))


def _stand_in(trace: Trace, expression: Expression) -> Traced:
    """An array of the same shape and dtype, for the checks and the shapes of a key."""
    if isinstance(expression, Traced):
        return expression
    return _broadcast(trace.constant(0, expression.dtype), expression.shape)


def _collapsed(array: Traced) -> Traced:
    """With a length of 1 where it is broadcast."""
    pairs = zip(array.shape, array.strides, strict=True)
    shape = [n if stride or not n else 1 for n, stride in pairs]
    return array.viewed(array.layout._replace(shape=tuple(shape)))


class Indexer:
    def __init__(self, trace: Trace, kernels: Kernels, mode: Mode) -> None:
        self._trace, self._kernels, self._mode = trace, kernels, mode
        self._rolls: dict[Expression, tuple[Traced, dict[int, int]]] = {}  # the shifts, by axis

    def rolled(self, expression: Expression, shifts: Sequence[tuple[int, int]]) -> Expression:
        """A gather at positions that wrap. `shifts` are pairs of an axis and a shift."""
        table, earlier = self._rolls.get(expression) or (self._kernels.array(expression), {})
        if not table.size or not shifts:
            return expression
        total = dict(earlier)
        for axis, shift in shifts:
            total[axis] = total.get(axis, 0) + shift
        indices = []
        for axis, shift in total.items():
            length = table.shape[axis]
            # The least shift either way, as an index that wraps is slower than one that does not.
            first = length // 2 - (shift + length // 2) % length
            indices.append(
                positions(self._trace, first, length)[:, *[None] * (table.ndim - 1 - axis)]
            )
        shape = (*[table.shape[axis] for axis in total], *table.shape)
        others = [0 if axis in total else stride for axis, stride in enumerate(table.strides)]
        strides = (*[table.strides[axis] for axis in total], *others)
        spread = table.viewed(table.layout._replace(shape=shape, strides=strides))
        self._rolls[gather := Gather(spread, indices, ["wrap"] * len(total))] = table, total
        return gather

    def transposed(self, expression: Expression) -> Expression:
        def view(array: Traced, kept: int) -> Traced:
            return array.transposed([*range(kept), *range(array.ndim - 1, kept - 1, -1)])

        return self._viewed(expression, view)

    def item(self, expression: Expression, key: Any) -> Expression:
        items = key if type(key) is tuple else (key,)
        indices = [each for each in items if isinstance(each, Expression)]
        stand_ins = [_stand_in(self._trace, x) if isinstance(x, Expression) else x for x in items]
        if not indices:
            parse(_stand_in(self._trace, expression), given_key(key))
            return self._viewed(expression, lambda array, kept: array[(_ALL,) * kept + items])
        table = self._kernels.array(expression)
        may_fuse = all(each.dtype.kind in "iu" for each in indices) and self._mode != "raise"
        if may_fuse and (gather := self._gather(table, tuple(stand_ins), indices)):
            return gather
        return self.gathered(table, key)

    def gathered(self, table: Expression, key: Any) -> Traced:
        """By the kernels of `getitem`, which have more ways to move an array as it is."""
        mode = "fill" if self._mode == "drop" else self._mode
        result: Traced = indexing.getitem(self._kernels.array(table), self.arrays(key), mode=mode)
        return result

    def arrays(self, key: Any) -> Any:
        if type(key) is tuple:
            return tuple(map(self.arrays, key))
        return self._kernels.array(key) if isinstance(key, Expression) else key

    def _viewed(self, expression: Expression, view: View) -> Expression:
        """A view of arithmetic is the arithmetic of views, unless that would skip a check."""
        if holds(expression, Reduced) or (self._mode != "wrap" and holds(expression, Gather)):
            expression = self._kernels.array(expression)
        if isinstance(expression, Traced):
            return view(expression, 0)
        shape = expression.shape
        result_shape = view(_stand_in(self._trace, expression), 0).shape

        @cache
        def pushed(node: Expression, is_root: bool = False) -> Expression:
            if isinstance(node, Gather):
                kept = len(node.indices)
                table = view(_broadcast(node.table, shape, kept), kept)
                return Gather(table, [pushed(each) for each in node.indices], node.bounds)
            if isinstance(node, Map):
                arguments = [pushed(each) for each in node.arguments]
                own = mapped(node.functor, node.dtype, *arguments)
                return replace(own, shape=result_shape) if is_root else own
            assert isinstance(node, Traced)
            return _collapsed(view(_broadcast(node, shape), 0)) if node.shape else node

        return pushed(expression, is_root=True)

    def _gather(self, table: Traced, key: Any, indices: list[Expression]) -> Gather | None:
        parsed = parse(table, given_key(key))
        view, subscript = parsed.view, parsed.subscript(*[each.shape for each in indices])
        if not view.size or not all(subscript.shape):
            return None
        axes = [*[each.start for each in subscript.lookups], *subscript.axes]
        shape = (*[view.shape[each.start] for each in subscript.lookups], *subscript.shape)
        strides = tuple([0 if axis is None else view.strides[axis] for axis in axes])
        new_axes = (..., *[None] * (len(subscript.shape) - subscript.lookups[0].end))
        indices = [self._kernels.array(x) if holds(x, Gather) else x for x in indices]
        bounds = bounds_for(self._mode, "getitem", "key")
        if isinstance(bounds, Check):
            self._trace.armed(bounds)
        return Gather(
            view.viewed(view.layout._replace(shape=shape, strides=strides)),
            [self.item(each, new_axes) if len(new_axes) > 1 else each for each in indices],
            [bounds] * len(indices),
        )
