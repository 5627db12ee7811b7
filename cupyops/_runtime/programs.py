"""Finds the program for a call among those of its kind, or traces a new one.

Tracing takes milliseconds, so a first program is *general*: any size that is likely to change is a
symbol in it. Its formulas cost microseconds at each change of size. Once that adds up to about the
cost of a trace, a *specialised* program takes over, whose symbols are the sizes that did change.
"""

import inspect
from collections import deque
from collections.abc import Callable, Container, Sequence
from dataclasses import replace
from itertools import chain, count
from typing import Any, NamedTuple

from cupyops._core.symbolic import Formulas
from cupyops._runtime.backend import Backend
from cupyops._runtime.codegen import UNSERVED, Reason, Resume, Run, generate
from cupyops._runtime.program import Program
from cupyops._runtime.signature import traced
from cupyops._runtime.tracing import Trace

_SELDOM_CHANGING = 16  # sizes up to this are mostly axes, alignments and strides of one element
_CHANGES_BEFORE_SPECIALISING = 400
_SAMPLES = 32  # of those changes, which show the sizes that take part

_RECENT = 4  # programs that are tried before a search
_MAX_KINDS = 1024
_MAX_VARIANTS = 256  # general programs of one kind, and as many specialised ones
_MAX_OCTAVES = 4096


class Call(NamedTuple):
    sizes: list[Any]  # of the arguments, then one tuple for each finding
    operation: Callable[..., Any]
    arguments: Sequence[Any]
    backend: Backend
    findings: Sequence[Resume]


def _flat(sizes: Sequence[Any]) -> list[int]:
    return [n for each in sizes for n in (each if type(each) is tuple else (each,))]


def _differing(*rows: Sequence[int]) -> set[int]:
    return {i for i, column in enumerate(zip(*rows, strict=True)) if len(set(column)) > 1}


def _remember(cache: dict[Any, Any], key: Any, value: Any, limit: int) -> None:
    if len(cache) >= limit:
        cache.clear()
    cache[key] = value


class Variants:
    """The programs for one kind of call. Its tuples are replaced whole, as threads share them."""

    def __init__(self, sizes: Sequence[Any]) -> None:
        self.recent: tuple[Run, ...] = ()
        self._general: tuple[Run, ...] = ()
        self._specialised: tuple[Run, ...] = ()
        self._by_octaves: dict[tuple[int, ...], tuple[Run, ...]] = {}  # of the sizes served
        self._first_sizes = _flat(sizes)
        self._changed: set[int] = set()  # positions in the flattened sizes
        self._changes = 0
        self._samples: deque[Sequence[Any]] = deque(maxlen=_SAMPLES)

    def search(self, call: Call, *operands: Any) -> Any:
        """Runs a call that no `recent` program serves. `operands` are the rest of a `Run`'s."""
        sizes = _flat(call.sizes)
        octaves = tuple(map(int.bit_length, sizes))
        nearby = self._by_octaves.get(octaves, ())
        if specialises := self._changes >= _CHANGES_BEFORE_SPECIALISING:
            self._changes = 0
        everything = chain(nearby, self._specialised, self._general)
        for run in self._specialised if specialises else everything:
            if (result := run(call.sizes, *operands)) is not UNSERVED:
                self._prefer(run, octaves, nearby)
                return result
        run = self._new_specialised(call, sizes) if specialises else self._new_general(call, sizes)
        self._prefer(run, octaves, nearby)
        return run(call.sizes, *operands)

    def _prefer(self, run: Run, octaves: tuple[int, ...], nearby: tuple[Run, ...]) -> None:
        if self._changes < _CHANGES_BEFORE_SPECIALISING:
            self.recent = (run, *[each for each in self.recent if each is not run])[:_RECENT]
        if run not in nearby:
            _remember(self._by_octaves, octaves, (run, *nearby)[:_MAX_VARIANTS], _MAX_OCTAVES)

    def _new_specialised(self, call: Call, sizes: list[int]) -> Run:
        run = _compiled(call, _differing(sizes, *map(_flat, self._samples.copy())))
        self._specialised = (run, *self._specialised)[:_MAX_VARIANTS]
        return run

    def _new_general(self, call: Call, sizes: list[int]) -> Run:
        self._changed = self._changed | _differing(sizes, self._first_sizes)
        likely = {i for i, n in enumerate(sizes) if abs(n) > _SELDOM_CHANGING}
        run = _compiled(call, self._changed | likely, self._note_change)
        self._general = (run, *self._general)[:_MAX_VARIANTS]
        return run

    def _note_change(self, sizes: list[Any]) -> None:
        self._samples.append(sizes)
        self._changes += 1
        if self._changes >= _CHANGES_BEFORE_SPECIALISING:
            self.recent = ()  # so that the next call searches


by_kinds: dict[tuple[Any, ...], Variants] = {}


def new_variants(kinds: tuple[Any, ...], sizes: Sequence[Any]) -> Variants:
    _remember(by_kinds, kinds, variants := Variants(sizes), _MAX_KINDS)
    return variants


def explained(call: Call) -> tuple[Program, Run]:
    """The program for these very sizes, and a run of it that skips what nothing depends on."""
    program, formulas, symbols = _trace(call, ())
    kept = program if program.is_needed_later else replace(program, steps=[], reports_faults=False)
    return program, generate(kept, call.backend, formulas, symbols)


def _compiled(
    call: Call, symbolic: Container[int], on_change: Callable[..., None] | None = None
) -> Run:
    program, formulas, symbols = _trace(call, symbolic)
    return generate(program, call.backend, formulas, symbols, on_change)


def _trace(call: Call, symbolic: Container[int]) -> tuple[Program, Formulas, list[Any]]:
    formulas = Formulas()
    positions = count()

    def nested(function: Callable[[Any], Any], sizes: Sequence[Any]) -> list[Any]:
        return [tuple(map(function, s)) if isinstance(s, tuple) else function(s) for s in sizes]

    symbols = nested(formulas.size, call.sizes)
    sizes = nested(lambda symbol: symbol if next(positions) in symbolic else int(symbol), symbols)
    found = list(zip(call.findings, sizes[len(sizes) - len(call.findings) :], strict=True))

    def all_found(reason: Reason) -> list[Any]:
        return [values for finding, values in found if finding.reason is reason]

    trace = Trace(
        call.backend.spec,
        answers=all_found(Reason.READBACK),
        addresses=next(iter(all_found(Reason.ADDRESSES)), None),
        no_scratch=bool(all_found(Reason.NO_SCRATCH)),
    )
    remaining = iter(sizes)
    arguments = [
        traced(argument, name, call.backend, trace, remaining)
        for argument, name in zip(call.arguments, parameter_names(call.operation), strict=True)
    ]
    return trace.record(call.operation, arguments), formulas, symbols


def parameter_names(operation: Callable[..., Any]) -> list[str]:
    return inspect.getargs(operation.__code__).args
