"""`ufunc.at` of an expression. A scatter reads an array, or weighted rows of a table."""

from typing import Any

from cupyops._core.dtypes import FLOAT32, FLOAT64
from cupyops._core.operators import Op
from cupyops._core.options import Options
from cupyops._fusion.indexing import Indexer
from cupyops._ops.gather_scatter import gather_scatter
from cupyops._ops.scatter.updates import scatter
from cupyops._ops.steps.arithmetic import NotServed
from cupyops._ops.steps.expressions import Expression, Gather, Map, is_positions
from cupyops._runtime.tracing import Traced


def scatter_at(
    op: Op, a: Expression, key: Any, value: Expression, indexer: Indexer, options: Options
) -> None:
    items = key if type(key) is tuple else (key,)
    if not isinstance(a, Traced) or not any(isinstance(each, Expression) for each in items):
        raise NotServed("not a scatter")
    key, is_deterministic = indexer.arrays(key), options.deterministic
    mode = "drop" if options.hook_mode == "fill" else options.hook_mode
    is_plain_sum = op == "add" and mode == "wrap" and a.dtype in (FLOAT32, FLOAT64)
    if is_plain_sum and isinstance(key, Traced) and (edges := _edges(a, key, value)):
        table, sources, weights = indexer.arrays(edges)
        gather_scatter(
            a, key, table, sources, weights=weights, mode=mode, deterministic=is_deterministic
        )
    else:
        scatter("at", op, a, key, indexer.arrays(value), mode, is_deterministic)


def _edges(a: Traced, targets: Traced, value: Expression) -> tuple[Any, ...] | None:
    """If `value` is `table[sources] * weights`, with a source for each target, those three."""
    factors = [value]
    if isinstance(value, Map) and value.functor == "ufunc::Multiply":
        factors = sorted(value.arguments, key=lambda each: not isinstance(each, Gather))
    gather, *weights = factors
    if not isinstance(gather, Gather) or len(gather.indices) > 1 or targets.dtype.kind == "b":
        return None
    per_edge = (*targets.shape, *[1] * (a.ndim - 1))
    columns = [*gather.indices, *weights]
    if (
        not a.ndim
        or (gather.dtype, gather.shape) != (a.dtype, (*targets.shape, *a.shape[1:]))
        or any(
            not isinstance(each, Traced) or is_positions(each) or each.shape != per_edge
            for each in columns
        )
    ):
        return None
    table = gather.table[:, *[0] * targets.ndim]
    sources, *others = [each[..., *[0] * (a.ndim - 1)] for each in columns]  # type: ignore[index]
    return table, sources, others[0] if others else None
