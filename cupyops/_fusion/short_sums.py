"""Writes out a sum over a few elements, such as a point's coordinates, as plain additions.

The line reducer would locate each element on its own, and so read a gather's index again for each.
"""

from dataclasses import replace
from functools import cache

from cupyops._core.dtypes import FLOAT32, FLOAT64
from cupyops._core.reductions import Reduction
from cupyops._fusion.indexing import Indexer
from cupyops._fusion.kernels import Reduced, holds, nodes_of
from cupyops._ops.steps.expressions import Expression, Gather, Map, mapped
from cupyops._runtime.tracing import Trace, Traced

_MAX_LENGTH = 4
_MAX_LOADS = 24  # for one result


def written_out(
    trace: Trace, indexer: Indexer, terms: Expression, reduction: Reduction
) -> Expression | None:
    """None for other reductions, and where an array is read only once, as memory sets the pace."""
    dtype, shape = reduction.dtype, terms.shape
    is_sum = reduction.name == "add" and not reduction.skips_nan and len(reduction.axes) == 1
    if not is_sum or dtype != terms.dtype or dtype not in (FLOAT32, FLOAT64):
        return None
    (axis,) = reduction.axes
    arrays = {each for each in nodes_of(terms) if isinstance(each, Traced | Gather) and each.shape}
    if (
        not 2 <= shape[axis] <= _MAX_LENGTH
        or shape[axis] * len(arrays) > _MAX_LOADS
        or holds(terms, Reduced)
        or (not holds(terms, Gather) and any(each.shape == shape for each in arrays))
    ):
        return None

    def total(parts: list[Expression]) -> Expression:
        """Pairwise, as the reducer adds them."""
        if len(parts) == 1:
            return parts[0]
        half = (len(parts) + 1) // 2
        return mapped("ufunc::Add", dtype, total(parts[:half]), total(parts[half:]))

    parts = [_part(terms, axis - len(shape), i) for i in range(shape[axis])]
    from_zero = mapped("ufunc::Add", dtype, trace.constant(0, dtype), total(parts))  # never -0.0
    kept = replace(from_zero, shape=(*shape[:axis], 1, *shape[axis + 1 :]))
    has_axis = len(reduction.shape) == len(shape)
    return kept if has_axis else indexer.item(kept, (*[slice(None)] * axis, 0))


def _part(terms: Expression, axis: int, i: int) -> Expression:
    """Position i of an axis, counted from the end, which is kept. What lacks it stays shared."""
    key = (..., slice(i, i + 1), *[slice(None)] * (-1 - axis))

    @cache
    def part(node: Expression) -> Expression:
        if len(node.shape) < -axis or node.shape[axis] == 1:
            return node
        if isinstance(node, Gather):
            return Gather(node.table[key], [part(each) for each in node.indices], node.bounds)
        if isinstance(node, Map):
            return mapped(node.functor, node.dtype, *map(part, node.arguments))
        assert isinstance(node, Traced)
        return node[key]

    return part(terms)
