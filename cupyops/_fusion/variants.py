"""Generates a site's `attempt`: a chain of functions, each for the types of some earlier call.

def attempt(x0, x1):
    try:
        fits = type(x0) is c0 and type(v1 := x0.speed) is c1 and ...
    except Exception:
        return None
    if not fits:
        return otherwise(x0, x1)
    result = operation((v1, x1), (), None)
    return False if type(result) is str else (result,)
"""

import ast
from collections.abc import Callable
from functools import partial
from itertools import cycle
from typing import Any

from cupyops._core.errors import ScratchError, UnsupportedDeviceError, is_rejection
from cupyops._core.options import current
from cupyops._fusion import notes
from cupyops._fusion.lowering import launches, operation_for, reads_options
from cupyops._fusion.reading import Reader
from cupyops._fusion.syntax.regions import Regions
from cupyops._fusion.syntax.sites import Site, gpu
from cupyops._fusion.terms import Term, arguments_of
from cupyops._runtime.codegen import defined
from cupyops._runtime.devices import array_types

_MAX_VARIANTS = 32  # in a chain
_CALLS_BEFORE_CODE = 2  # with no GPU array; most such sites are never reached again
# After this many calls in a row that found no array of any kind, a site *rests*: it looks only at
# its arguments themselves, and reads the rest once in every `_REST` calls.
_CALLS_BEFORE_REST, _REST = 500, 32

_WITH_NO_ARRAY = """\
    variants.idle_calls += 1
    if variants.idle_calls > {limit}:
        variants.rest()"""

_FUSED = """\
    variants.idle_calls = 0
    try:
        result = (observed if listeners else operation)({arguments})
    except Exception as error:
        if reason_to_decline(error):
            return False
        raise
    return False if type(result) is str else (result,)"""


def _reason_to_decline(error: Exception) -> str | None:
    """If nothing has been done, and CuPy will either do it or raise an error of its own."""
    is_declined = is_rejection(error) or isinstance(error, ScratchError | UnsupportedDeviceError)
    return str(error) if is_declined else None


def _observed(
    statement: notes.Statement, operation: Callable[..., Any], operands: Any, *others: Any
) -> Any:
    def call() -> Any:
        try:
            return operation(operands, *others)
        except Exception as error:
            if reason := _reason_to_decline(error):
                return reason
            raise

    array = next(each for each in operands if type(each) is gpu.array)
    return notes.observed(statement, array, call)


class Variants:
    def __init__(self, site: Site) -> None:
        self._site, self._parameters = site, ", ".join(site.parameters)
        self._chain: Callable[..., Any] = self._learn
        self._resting: Callable[..., Any] | None = None
        self._length = self._host_calls = self.idle_calls = 0
        site.attempt = self._chain
        array_types.add(gpu.array)

    def _learn(self, *arguments: Any) -> Any:
        """Takes a call that no variant has taken."""
        reader, region = Reader(arguments), self._site.region
        try:
            if region.is_probe:
                assert isinstance(region.tree, ast.expr)
                is_target, term = reader.is_target(region.tree), None
            else:
                is_target, term = False, reader.work(region.tree)
        except Exception:  # which the code as written will raise, if it gets so far
            return None
        if not reader.values.has_gpu_array:
            self._host_calls += 1
            if self._length >= _MAX_VARIANTS:
                self.rest()
            if self._host_calls <= _CALLS_BEFORE_CODE or self._length >= _MAX_VARIANTS:
                return None
        if self._length >= _MAX_VARIANTS:
            self._chain, self._length = self._learn, 0
        if is_target:
            body = "    variants.idle_calls = 0; return True"
        else:
            body = self._fused(term, reader) if term else self._unfused(reader)
        self._site.attempt = self._chain = self._function(reader, body, self._chain)
        self._length += 1
        # If another thread has changed a value meanwhile, it is not learnt again at once.
        return self._function(reader, body, None)(*arguments)

    def _fused(self, term: Term, reader: Reader) -> str:
        operation, statement = operation_for(term), notes.statement_of(self._site, launches(term))
        reader.values.constants |= {
            "operation": operation,
            "observed": partial(_observed, statement, operation),
        }
        operands, settings = (
            "".join(f"{each.code}, " for each in arguments_of(term, kind)) for kind in (True, False)
        )
        options = "current()" if reads_options(term) else None
        return _FUSED.format(arguments=f"({operands}), ({settings}), {options}")

    def _unfused(self, reader: Reader) -> str:
        if not reader.values.has_gpu_array:
            limit = _CALLS_BEFORE_REST
            return (
                "    return"
                if reader.values.has_numpy_array
                else _WITH_NO_ARRAY.format(limit=limit)
            )
        lines = ["variants.idle_calls = 0"]
        if reader.unfused and not self._site.region.is_probe:
            reason = "; ".join(dict.fromkeys(reader.unfused.values()))
            statement = notes.statement_of(self._site)
            reader.values.constants["note"] = partial(
                notes.observed, statement, None, lambda: reason
            )
            lines.append("if listeners: note()")
            if self._gains_by_splitting(reader):
                reader.values.constants["split"] = self._site.function(opaque=reader.unfused)
                lines.append(f"return (split({self._parameters}),)")
        return "\n".join(f"    {each}" for each in [*lines, "return False"])

    def _gains_by_splitting(self, reader: Reader) -> bool:
        """An assignment is not split, since its value has a site of its own."""
        site, region = self._site, self._site.region
        if not isinstance(region.tree, ast.expr) or not region.has_steady_names:
            return False
        regions = Regions(functions=site.parameters)
        left_out = sum(regions.own_work(each) or 0 for each in reader.unfused)
        return regions.facts(region.tree).work > left_out

    def _function(
        self, reader: Reader, body: str, otherwise: Callable[..., Any] | None
    ) -> Callable[..., Any]:
        source = f"""\
 def attempt({self._parameters}):
    try:
        fits = {" and ".join(reader.values.conditions) or True}
    except Exception:
        return None
    if not fits:
        return otherwise and otherwise({self._parameters})
{body}"""
        constants = reader.values.constants | {
            "otherwise": otherwise,
            "variants": self,
            "current": current,
            "reason_to_decline": _reason_to_decline,
            "listeners": notes.listeners,
        }
        attempt: Callable[..., Any] = defined("attempt", source, constants)
        return attempt

    def rest(self) -> None:
        if self._resting is None:
            tests = [f"type({each}) is array" for each in self._site.parameters]
            source = f"""\
 def resting({self._parameters}):
    if {" or ".join(["not next(calls)", *tests])}:
        return wake({self._parameters})"""
            constants = {"calls": cycle(range(_REST)), "array": gpu.array, "wake": self._wake}
            self._resting = defined("resting", source, constants)
        self._site.attempt = self._resting

    def _wake(self, *arguments: Any) -> Any:
        self._site.attempt = self._chain
        return self._chain(*arguments)
