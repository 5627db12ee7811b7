"""Turns a statement's term into expressions and reductions, as an operation that is traced once."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from cupyops._core.layout import BY_VALUE, Layout
from cupyops._core.options import Options
from cupyops._fusion.kernels import Reduced
from cupyops._fusion.steps import STEPS, Steps
from cupyops._fusion.terms import Argument, Literal, Step, Term, arguments_of, parts_of
from cupyops._ops.copies.casts import memory_order
from cupyops._ops.steps.arithmetic import NotServed, applied
from cupyops._ops.steps.expressions import Expression
from cupyops._ops.steps.reducing import new_result
from cupyops._runtime.dispatch import operation_on_numbers
from cupyops._runtime.signature import constant_number
from cupyops._runtime.tracing import Trace, Traced

_WRITES = ("store", "update", "at")
_KEEP_ORDER = ("astype", "copy", "roll")
_DEFAULTS = Options()


def _steps_of(term: Term) -> list[Step]:
    return [each for each in parts_of(term) if isinstance(each, Step)]


def _has_index_array(step: Step) -> bool:
    if step.name != "getitem":
        return step.name in ("take", "at")
    return any(not isinstance(x, Step) and x.is_operand for x in parts_of(step.arguments[1]))


def reads_options(term: Term) -> bool:
    return any(map(_has_index_array, _steps_of(term)))


def launches(term: Term) -> list[str]:
    """The steps for which CuPy would launch a kernel, the innermost first."""
    if not isinstance(term, Step):
        return []
    is_free = term.name in ("tuple", "slice", "T", "update", "getitem")
    own = [] if is_free and not _has_index_array(term) else [STEPS.get(term.name, term).name]
    return [name for each in term.arguments for name in launches(each)] + own


@lru_cache(maxsize=1024)  # so that sites with equal terms share their programs
def operation_for(term: Term) -> Callable[..., Any]:
    """It takes the values of the term's operands and settings, and the options if it reads them."""
    arguments = [*arguments_of(term, True), *arguments_of(term, False)]

    def fused(operands: Any, settings: Any, options: Options | None) -> Traced | None:
        assert isinstance(term, Step)
        values: dict[Term, Any] = dict(zip(arguments, operands + settings, strict=True))
        return _Lowering(operands[0].trace, values, options or _DEFAULTS).run(term)

    return operation_on_numbers("operands")(fused)


class _Lowering:
    def __init__(self, trace: Trace, values: dict[Term, Any], options: Options) -> None:
        self._trace, self._values, self._steps = trace, values, Steps(trace, options)

    def run(self, term: Step) -> Traced | None:
        if term.name in _WRITES:
            written: Traced | None = self._value(term)
            return written
        self._trace.run_even_if_explained()  # the result may decide what a later call does
        first, *others = map(self._value, term.arguments)
        if term.name == "getitem":
            return self._steps.indexer.gathered(first, *others)
        if term.name == "roll":
            return self._steps.rolled_apart(first, *others)
        value = self._value(term)
        if value is first and (term.name == "conj" or (term.name == "astype" and not others[-1])):
            raise NotServed("a result that is the array itself")
        if isinstance(value, Reduced) and term.name != "norm":
            result = new_result(self._unfused(term.arguments[0]), value.reduction, value.dtype)
        else:
            order = (
                memory_order(self._unfused(term).layout, "K") if term.name in _KEEP_ORDER else ()
            )
            result = self._trace.empty_in_order(value.shape, value.dtype, order)
        return self._steps.kernels.write(result, value)

    def _value(self, term: Term) -> Any:
        if term not in self._values:
            self._values[term] = self._computed(term)
        return self._values[term]

    def _computed(self, term: Term) -> Any:
        if isinstance(term, Literal):
            value = term.value
            return constant_number(self._trace, value, "a number") if term.is_operand else value
        assert not isinstance(term, Argument)
        arguments = [self._value(each) for each in term.arguments]
        if term.name in ("tuple", "slice"):
            return tuple(arguments) if term.name == "tuple" else slice(*arguments)
        if term.name in STEPS:
            return STEPS[term.name].function(self._steps, *arguments)
        return applied(term.name, *arguments)

    def _unfused(self, term: Term) -> Traced:
        """Has the strides of the array that CuPy would make. Some results inherit their order."""
        value: Expression = self._value(term)
        dense = self._trace.constant(0, value.dtype)
        if not isinstance(term, Step):
            assert isinstance(value, Traced)
            return value
        if term.name == "T":
            return (source := self._unfused(term.arguments[0])).transposed(range(source.ndim)[::-1])
        if term.name == "getitem" and not _has_index_array(term):
            return self._unfused(term.arguments[0])[self._value(term.arguments[1])]
        order = list(range(len(value.shape)))
        if term.name in _KEEP_ORDER:
            order = list(memory_order(self._unfused(term.arguments[0]).layout, "K"))
        stored = Layout.dense(tuple([value.shape[axis] for axis in order]), value.dtype)
        return dense.viewed(stored._replace(address=BY_VALUE)).transposed(
            [order.index(axis) for axis in sorted(order)]
        )
