"""Finds the program for a call among those of its kind, or traces a new one.

Symbols make a trace several times slower, and most calls never change their sizes, so a first
program has none. The next is *general*: any size that is likely to change is a symbol in it. Its
formulas cost microseconds at each change of size. Once that adds up to about the cost of a trace, a
*specialised* program takes over, whose symbols are the sizes that did change.
"""

import logging
from collections import deque
from collections.abc import Callable, Container, Sequence
from dataclasses import replace
from itertools import chain, count
from typing import Any, NamedTuple

from cupyops._core.options import Options
from cupyops._core.symbolic import Formulas
from cupyops._runtime.backend import Backend
from cupyops._runtime.codegen import Bind, Finding, Reason, Run, generate, refusal, source_of
from cupyops._runtime.program import Program
from cupyops._runtime.signature import Signature
from cupyops._runtime.tracing import Trace

_SELDOM_CHANGING = 16  # sizes up to this are mostly axes, alignments and strides of one element
_CHANGES_BEFORE_SPECIALISING = 400
_SAMPLES = 32  # of those changes, which show the sizes that take part

_RECENT = 4  # programs that are tried before a search
_MAX_KINDS = 4096
_MAX_VARIANTS = 256  # general programs of one kind, and as many specialised ones
_MAX_OCTAVES = 4096

_log = logging.getLogger("cupyops.programs")


class Call(NamedTuple):
    sizes: tuple[Any, ...]  # of the arguments, then one tuple for each finding
    operation: Callable[..., Any]
    signature: Signature
    arguments: Sequence[Any]
    backend: Backend
    findings: Sequence[Finding]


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
        self.recent: tuple[Bind, ...] = ()
        self._general: tuple[Bind, ...] = ()
        self._specialised: tuple[Bind, ...] = ()
        self._by_octaves: dict[tuple[int, ...], tuple[Bind, ...]] = {}  # of the sizes served
        self._first_sizes = _flat(sizes)
        self._changed: set[int] = set()  # positions in the flattened sizes
        self._changes = 0
        self._samples: deque[Sequence[Any]] = deque(maxlen=_SAMPLES)

    def search(self, call: Call) -> Run:
        """For a call that no `recent` program serves."""
        sizes = _flat(call.sizes)
        octaves = tuple(map(int.bit_length, sizes))
        nearby = self._by_octaves.get(octaves, ())
        if specialises := self._changes >= _CHANGES_BEFORE_SPECIALISING:
            self._changes = 0
        everything = chain(nearby, self._specialised, self._general)
        for bind in self._specialised if specialises else everything:
            if run := bind(call.sizes):
                break
        else:
            if _log.isEnabledFor(logging.DEBUG):
                _log.debug("tracing %s: %s", call.operation.__name__, self._why(call, specialises))
            new = self._new_specialised if specialises else self._new_general
            run = (bind := new(call, sizes))(call.sizes)
        self._prefer(bind, octaves, nearby)
        assert run is not None, "a program must serve the sizes that it was traced at"
        return run

    def _why(self, call: Call, specialises: bool) -> str:
        names = [*call.signature.size_names, *[str(each.reason) for each in call.findings]]
        sizes = ", ".join([f"{name} = {n}" for name, n in zip(names, call.sizes, strict=True)])
        if specialises:
            return f"its sizes have changed often enough to specialise for; {sizes}"
        if not self._general:
            return f"the first call of its dtypes, ranks and constants; {sizes}"
        return (
            f"the newest program refuses it at `{refusal(self._general[0], call.sizes)}`; {sizes}"
        )

    def _prefer(self, bind: Bind, octaves: tuple[int, ...], nearby: tuple[Bind, ...]) -> None:
        if self._changes < _CHANGES_BEFORE_SPECIALISING:
            self.recent = (bind, *[each for each in self.recent if each is not bind])[:_RECENT]
        if bind not in nearby:
            _remember(self._by_octaves, octaves, (bind, *nearby)[:_MAX_VARIANTS], _MAX_OCTAVES)

    def _new_specialised(self, call: Call, sizes: list[int]) -> Bind:
        bind = _compiled(call, _differing(sizes, *map(_flat, self._samples.copy())))
        self._specialised = (bind, *self._specialised)[:_MAX_VARIANTS]
        return bind

    def _new_general(self, call: Call, sizes: list[int]) -> Bind:
        if sizes == self._first_sizes:
            bind = _compiled(call, ())
        else:
            self._changed = self._changed | _differing(sizes, self._first_sizes)
            likely = {i for i, n in enumerate(sizes) if abs(n) > _SELDOM_CHANGING}
            bind = _compiled(call, self._changed | likely, self._note_change)
        self._general = (bind, *self._general)[:_MAX_VARIANTS]
        return bind

    def _note_change(self, sizes: Sequence[Any]) -> None:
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
    run = generate(kept, call.backend, formulas, symbols)(call.sizes)
    assert run is not None
    return program, run


def _compiled(
    call: Call, symbolic: Container[int], on_change: Callable[..., None] | None = None
) -> Bind:
    program, formulas, symbols = _trace(call, symbolic)
    bind = generate(program, call.backend, formulas, symbols, on_change)
    if _log.isEnabledFor(logging.DEBUG):
        _log.debug("the program for %s:\n%s", call.operation.__name__, source_of(bind))
    return bind


def _trace(call: Call, symbolic: Container[int]) -> tuple[Program, Formulas, tuple[Any, ...]]:
    """Also the call's sizes, with a symbol at each of the `symbolic` positions."""
    formulas, positions, sizes = Formulas(), count(), call.sizes

    def size(value: int) -> Any:
        return formulas.size(value) if next(positions) in symbolic else value

    if symbolic:
        sizes = tuple([tuple(map(size, s)) if type(s) is tuple else size(s) for s in sizes])
    reasons = [finding.reason for finding in call.findings]
    found = list(zip(reasons, sizes[len(sizes) - len(reasons) :], strict=True))
    trace = Trace(
        call.backend.spec,
        answers=[values for reason, values in found if reason is Reason.READBACK],
        addresses=next((values for reason, values in found if reason is Reason.ADDRESSES), None),
        no_scratch=Reason.NO_SCRATCH in reasons,
        knows_options=any(isinstance(reason, Options) for reason in reasons),
    )
    arguments = call.signature.traced(call.arguments, call.backend, trace, iter(sizes))
    return trace.record(call.operation, arguments), formulas, sizes
