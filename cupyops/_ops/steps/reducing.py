"""Any reduction of any expression, with the arithmetic that follows it, in one pass."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from cupyops._core.dtypes import BOOL, UINT8, DType, is_inexact
from cupyops._core.layout import is_dense
from cupyops._core.operators import accumulator
from cupyops._core.reductions import COUNTS, Name, Reduction, working_dtype
from cupyops._ops.steps.expressions import (
    Expression,
    Given,
    as_source,
    assign,
    cast,
    mapped,
    reduce_into,
)
from cupyops._planning.reductions.reducers import reducer_for
from cupyops._runtime.tracing import Traced

Finish: TypeAlias = Callable[[Expression], Expression]

_ON_BOOLEANS: dict[Name, Name] = {
    "add": "any",
    "maximum": "any",
    "bitwise_or": "any",
    "multiply": "all",
    "minimum": "all",
    "bitwise_and": "all",
}


def reduced(
    expression: Expression,
    reduction: Reduction,
    out: Traced | None = None,
    finish: Finish = lambda results: results,
) -> Traced:
    """`finish` of the results of a reduction, which `reduction_of` has checked for `expression`.

    `finish` may bring in arrays that broadcast to the results' shape. It gets results that are
    already rounded to their dtype, so it gives the bits that a kernel of its own would.
    """
    if out is None:
        dtype = finish(Given(reduction.dtype, reduction.shape)).dtype
        out = new_result(expression, reduction, dtype)
    if reduction.name == "subtract":
        assert isinstance(expression, Traced)
        return _difference(expression, reduction, out, finish)
    dtype, working = reduction.dtype, working_dtype(reduction, expression.dtype)
    terms, reduction = _terms(expression, reduction, working)
    reducer, given = reducer_for(reduction, terms.dtype, accumulator(working))
    return reduce_into(out, reducer, given, terms, reduction.axes, lambda x: finish(cast(x, dtype)))


def _terms(
    expression: Expression, reduction: Reduction, working: DType
) -> tuple[Expression, Reduction]:
    """What the reducer reads, and the reduction that is left to it."""
    name, data = reduction.name, expression.dtype
    if reduction.skips_nan and name in ("add", "multiply"):
        expression = mapped(f"ReplaceNan<{int(name == 'multiply')}>", data, expression)
        reduction = reduction._replace(skips_nan=False)
    if working == BOOL and name in _ON_BOOLEANS:
        reduction = reduction._replace(name=_ON_BOOLEANS[name])
    elif data == BOOL and name == "add" and not is_inexact(working):
        reduction = reduction._replace(name="count_nonzero")
    if reduction.name in COUNTS:
        if data == BOOL and isinstance(expression, Traced):  # as bytes, they are read in words
            expression = expression.viewed(expression.layout._replace(dtype=UINT8))
    elif not is_inexact(working) and not np.can_cast(data, working):
        expression = cast(expression, working)  # the reducer's own conversion would not truncate
    return expression, reduction


def _difference(array: Traced, reduction: Reduction, out: Traced, finish: Finish) -> Traced:
    """The first element of each line, less the sum of the others."""
    dtype, acc_dtype = reduction.dtype, accumulator(reduction.dtype)
    if not reduction.axes or not out.size:
        return assign(out, finish(cast(array, dtype))) if out.size else out
    before = (slice(None),) * reduction.axes[0]
    first = array[*before, slice(1) if out.ndim == array.ndim else 0]

    def from_first(total: Expression) -> Expression:
        minuend = cast(first, acc_dtype)
        return finish(cast(mapped("Difference", acc_dtype, minuend, total), dtype))

    total = reduction._replace(name="add", dtype=acc_dtype)
    return reduced(array[*before, 1:], total, out, from_first)


def new_result(expression: Expression, reduction: Reduction, dtype: DType) -> Traced:
    """In C order, or in that of a Fortran array if the reduction `keeps_order`."""
    source, leaves = as_source(expression, 0)
    main, order = leaves[source.main], range(len(reduction.shape))
    may_differ = reduction.keeps_order and len(main.shape) - len(reduction.axes) > 1
    if may_differ and is_dense(main.shape[::-1], main.layout.steps[::-1]):
        order = order if is_dense(main.shape, main.layout.steps) else order[::-1]
    return main.trace.empty_in_order(reduction.shape, dtype, order)


def is_true(flag: Traced) -> int:
    """The value of a 0-d boolean array. Synchronises."""
    return flag.trace.read(flag, lambda value: (int(value),))[0]
