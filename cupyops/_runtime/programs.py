"""Finds the program for a call: one that has served these sizes, one that can, or a new one."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, count
from typing import Any, NamedTuple

from cupyops._core.symbolic import Formulas
from cupyops._runtime.backend import Backend
from cupyops._runtime.codegen import Bind, Reason, Resume, Run, generate
from cupyops._runtime.program import Program
from cupyops._runtime.signature import traced
from cupyops._runtime.tracing import Trace

_MAX_BOUND = 4096  # programs bound to their sizes
_MAX_KINDS = 1024
_MAX_VARIANTS = 256  # programs for one kind of call
_MAX_OCTAVES = 4096


class Call(NamedTuple):
    sizes: Sequence[Any]  # of the arguments, then one tuple for each finding
    operation: Callable[..., Any]
    arguments: Sequence[Any]
    backend: Backend
    findings: Sequence[Resume]


def _flat(sizes: Sequence[Any]) -> list[int]:
    return [n for each in sizes for n in (each if type(each) is tuple else (each,))]


def _remember(cache: dict[Any, Any], key: Any, value: Any, limit: int) -> None:
    if len(cache) >= limit:
        cache.clear()
    cache[key] = value


@dataclass
class _Variants:
    """The programs for one kind of call. A size becomes a symbol once it is seen to change."""

    first_sizes: list[int]
    varying: frozenset[int] = frozenset()  # positions in the flattened sizes
    latest: Bind = lambda sizes: None
    # These are replaced and never changed, as other threads read them.
    binds: tuple[Bind, ...] = ()
    by_octaves: dict[tuple[int, ...], tuple[Bind, ...]] = field(default_factory=dict)

    def search(self, call: Call) -> Run:
        """Tries first the programs that have served sizes of the same magnitudes."""
        flat = _flat(call.sizes)
        octaves = tuple(map(int.bit_length, flat))
        nearby = self.by_octaves.get(octaves, ())
        for bind in chain(nearby, self.binds):
            if run := bind(call.sizes):
                break
        else:
            bind = self._traced(call, flat)
            run = _bound_to_own_sizes(bind, call)
        if bind not in nearby:
            _remember(self.by_octaves, octaves, (bind, *nearby)[:_MAX_VARIANTS], _MAX_OCTAVES)
        self.latest = bind
        return run

    def _traced(self, call: Call, flat: list[int]) -> Bind:
        varying = self.varying | {i for i, n in enumerate(flat) if n != self.first_sizes[i]}
        program, formulas, symbols = _trace(call, varying)
        bind = generate(program, call.backend, formulas, symbols)
        self.varying, self.binds = varying, (bind, *self.binds)[:_MAX_VARIANTS]
        return bind


bound: dict[tuple[Any, ...], Run] = {}  # by kinds and sizes
_variants: dict[tuple[Any, ...], _Variants] = {}  # by kinds


def find(kinds: tuple[Any, ...], key: tuple[Any, ...], sizes: Sequence[Any], *call: Any) -> Run:
    """For the fields of a `Call` whose `key` is not in `bound`."""
    if (variants := _variants.get(kinds)) is None:
        _remember(_variants, kinds, variants := _Variants(_flat(sizes)), _MAX_KINDS)
    run = variants.latest(sizes) or variants.search(Call(sizes, *call))
    _remember(bound, key, run, _MAX_BOUND)
    return run


def explained(call: Call) -> tuple[Program, Run]:
    """The program for these very sizes, and a run of it that skips what nothing depends on."""
    program, formulas, symbols = _trace(call, frozenset())
    kept = program if program.is_needed_later else replace(program, steps=[])
    return program, _bound_to_own_sizes(generate(kept, call.backend, formulas, symbols), call)


def _bound_to_own_sizes(bind: Bind, call: Call) -> Run:
    run = bind(call.sizes)
    assert run is not None, "a program's guards hold for the sizes that it was traced with"
    return run


def _trace(call: Call, varying: frozenset[int]) -> tuple[Program, Formulas, list[Any]]:
    formulas = Formulas()
    positions = count()

    def nested(function: Callable[[Any], Any], sizes: Sequence[Any]) -> list[Any]:
        return [tuple(map(function, s)) if isinstance(s, tuple) else function(s) for s in sizes]

    symbols = nested(formulas.size, call.sizes)
    sizes = nested(lambda symbol: symbol if next(positions) in varying else int(symbol), symbols)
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
