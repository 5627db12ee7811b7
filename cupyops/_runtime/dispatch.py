"""Runs an operation: on NumPy if its first argument is on the host, or else as a program.

The short path of a call is generated, as a *front* for each `Signature`. That of `take` is about:

    def front(x0, x1, x2, x3, x4, x5):
        x0_data = x0.data; x0_address = x0_data.ptr; ...
        key = (backends[x0_data.device_id], x0.dtype, ..., x3, x0.shape, x0.strides, ..., x2)
        run = runs.get(key) or find(key, ...)
        result = run(x0, x0_address, x1, x1_address)
        return resume(result, key, ...) if type(result) is Finding else result
"""

import inspect
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from functools import partial, update_wrapper
from itertools import cycle
from typing import Any, ParamSpec, TypeAlias, TypeVar, cast

import numpy as np

from cupyops._core.errors import ScratchError, TracingError, bad_type
from cupyops._core.scope import Setting, applies, run_with, setting
from cupyops._runtime.backend import Backend
from cupyops._runtime.codegen import OTHER_DEVICE, Finding, Reason, Run, defined, relative
from cupyops._runtime.devices import array_types, backends
from cupyops._runtime.foreign import hand_back, lenders
from cupyops._runtime.intake import Borrowed
from cupyops._runtime.program import Program
from cupyops._runtime.programs import Call, by_kinds, explained, new_variants
from cupyops._runtime.signature import NUMPY_SCALARS, Signature, Uploaded, constant_number
from cupyops._runtime.tracing import Trace, Traced

P = ParamSpec("P")
R = TypeVar("R")

Observer: TypeAlias = Callable[[Program], None]
Key: TypeAlias = tuple[Any, ...]

_NO_SCRATCH = Finding(Reason.NO_SCRATCH)
_MAX_RUNS = 2048  # for the most recent sizes of all operations
_MAX_FRONTS = 64  # of one operation, that differ only inside tuples and slices
_ndarray = np.ndarray

_explaining: ContextVar[Setting[Observer] | None] = ContextVar("cupyops.explain", default=None)
# Whether a full cache takes a new run. Taking all would add a fifth to calls that never recur.
_is_admitted = cycle([True, *[False] * 7]).__next__
_newest_runs: deque[tuple[dict[Key, Run], Key]] = deque()

array_types.add(Traced)  # so that an operation can call a public function


class HostPathTaken(Exception):
    """Ends a call under `observed` that would run on NumPy."""


def observed(observer: Observer, function: Callable[[], R]) -> R:
    """Calls `function`, showing each program to `observer`. None writes to an argument."""
    return run_with(_explaining, setting(observer), function)


def current_observer() -> Observer | None:
    explaining = _explaining.get()
    return explaining.value if explaining and applies(explaining) else None


def operation(function: Callable[P, Any], numbers: Sequence[str] = ()) -> Callable[P, Any]:
    """Decorates the part of a public function that comes after its arguments are taken in.

    `function` runs only when no program serves a call; docs/architecture.md has its rules. Its
    arguments are positional: arrays from intake.py, integers, hashable constants, and tuples or
    slices of these. Errors name its parameters.
    """
    known = _Operation(function, numbers)
    arguments = [f"x{i}" for i in range(len(known.names))]
    types = _listed([f"type({each})" for each in arguments])
    source = f" def call({_listed(arguments)}): return get(({types}), learn)({_listed(arguments)})"
    call = defined("call", source, {"get": known.fronts.get, "learn": known.learn})
    call.fronts = known.fronts  # for a caller that has already looked at the types
    return cast(Callable[P, Any], update_wrapper(call, function))


def operation_on_numbers(*numbers: str) -> Callable[[Callable[P, Any]], Callable[P, Any]]:
    """As `operation`, but in the named parameters Python's numbers are kernel arguments.

    Each arrives as a 0-d `Traced` array with a `number`, and its value is no part of the program.
    One of NumPy's scalars arrives in the same way, without a `number`.
    """
    return partial(operation, numbers=numbers)


def _listed(items: Sequence[str]) -> str:
    return "".join([f"{each}, " for each in items])


class _Operation:
    def __init__(self, function: Callable[..., Any], numbers: Sequence[str]) -> None:
        self.function, self.numbers = function, numbers
        self.names = inspect.getargs(function.__code__).args
        # By the arguments' types. A front passes a call of another signature to the one before it.
        self.fronts: dict[tuple[type, ...], Callable[..., Any]] = {}
        self._count = 0

    def call(self, *arguments: Any) -> Any:
        front: Callable[..., Any] = self.fronts.get(tuple(map(type, arguments)), self.learn)
        return front(*arguments)

    def learn(self, *arguments: Any) -> Any:
        """Takes a call that no front has taken."""
        leaves = list(_leaves(arguments))
        if traced := next((each for each in leaves if type(each) is Traced), None):
            return self._inlined(traced.trace, arguments)
        if type(arguments[0]) is _ndarray:
            return self._on_host(arguments)
        if any(type(x) is Borrowed or (type(x) is _ndarray and x.ndim) for x in leaves):
            return _prepared(self.call, arguments)
        if (types := tuple(map(type, arguments))) in self.fronts:
            self._count += 1
            if self._count % _MAX_FRONTS == 0:
                self.fronts.clear()
        signature = Signature(arguments, self.names, self.numbers)
        front = _Front(self.function, signature).generated(self.fronts.get(types, self.learn))
        self.fronts[types] = front
        return front(*arguments)

    def _on_host(self, arguments: tuple[Any, ...]) -> Any:
        if current_observer():
            raise HostPathTaken
        for name, argument in zip(self.names, arguments, strict=True):
            for leaf in _leaves(argument):
                if type(leaf) is Borrowed:
                    return _prepared(self.call, arguments)
                if type(leaf) in array_types:
                    raise bad_type(
                        f"{name} is on the GPU but the main array is on the host; move one of them"
                    )
        return self.function(*arguments)

    def _inlined(self, trace: Trace, arguments: tuple[Any, ...]) -> Any:
        """A call from inside another operation becomes a part of that one's program."""

        def traced(value: Any, name: str) -> Any:
            if type(value) is tuple:
                return tuple([traced(each, name) for each in value])
            if name in self.numbers and type(value) in (bool, int, float, complex):
                return constant_number(trace, value, name)
            is_scalar = name in self.numbers and type(value) in NUMPY_SCALARS
            if is_scalar or (type(value) is _ndarray and not value.ndim):
                return trace.constant(value, value.dtype)
            if type(value) is _ndarray or type(value) in array_types - {Traced}:
                raise TracingError(f"{name} must be an argument of the outer operation")
            return value

        return self.function(*map(traced, arguments, self.names))


class _Front:
    """Runs the calls of one operation that have one signature."""

    def __init__(self, function: Callable[..., Any], signature: Signature) -> None:
        self.function, self.signature = function, signature
        self.runs: dict[Key, Run] = {}
        self._kinds = len(signature.kinds)  # which come first in a key

    def generated(self, otherwise: Callable[..., Any]) -> Callable[..., Any]:
        signature = self.signature
        arguments = _listed([f"x{i}" for i in range(self.function.__code__.co_argcount)])
        operands, rest = _listed(signature.operands), f"({_listed(signature.ranks)}), ({arguments})"
        constants = signature.constants | {
            "otherwise": otherwise,
            "cached": self.runs.get,
            "find": self.find,
            "resume": self.resume,
            "explaining": _explaining.get,
            "lenders": lenders,
            "Finding": Finding,
            "ScratchError": ScratchError,
            "NO_SCRATCH": _NO_SCRATCH,
        }
        source = f"""\
 def front({arguments}):
    if not ({" and ".join(signature.conditions) or True}):
        return otherwise({arguments})
    {"; ".join(signature.statements)}
    key = ({_listed(signature.kinds + signature.sizes)})
    if explaining() or lenders:
        return resume(None, key, {rest}, ({operands}))
    try:
        result = (cached(key) or find(key, {rest}))({operands})
    except ScratchError:
        result = NO_SCRATCH
    if type(result) is Finding:
        return resume(result, key, {rest}, ({operands}))
    return result"""
        front: Callable[..., Any] = defined("front", source, constants)
        return front

    def _call(self, key: Key, arguments: Key, findings: Sequence[Finding]) -> Call:
        sizes = (*key[self._kinds :], *[each.sizes for each in findings])
        backend = self.signature.backend(key)
        return Call(sizes, self.function, self.signature, arguments, backend, findings)

    def find(self, key: Key, ranks: Key, arguments: Key, findings: tuple[Finding, ...] = ()) -> Run:
        """The run for a call that `runs` lacks. It is kept, sooner or later if the call recurs."""
        kinds, sizes, whole_key = (self, ranks, key[: self._kinds]), key[self._kinds :], key
        for reason, found, _ in findings:
            kinds += reason, len(found)  # type: ignore[assignment]
            sizes += (found,)
            whole_key += reason, found
        variants = by_kinds.get(kinds) or new_variants(kinds, sizes)
        for bind in variants.recent:
            if run := bind(sizes):
                break
        else:
            run = variants.search(self._call(key, arguments, findings))
        if len(_newest_runs) >= _MAX_RUNS and not _is_admitted():
            return run
        _newest_runs.append((self.runs, whole_key))
        self.runs[whole_key] = run
        if len(_newest_runs) > _MAX_RUNS:
            runs, oldest = _newest_runs.popleft()
            runs.pop(oldest, None)
        return run

    def resume(
        self, finding: Finding | None, key: Key, ranks: Key, arguments: Key, operands: Key
    ) -> Any:
        """Runs a call from its first finding, or else from its start, to its end."""
        findings: tuple[Finding, ...] = ()
        whole_key, observer, backend = key, current_observer(), self.signature.backend(key)
        if finding is OTHER_DEVICE or (finding is None and backend.stream() is None):
            with backend.made_current():
                return self.resume(None, key, ranks, arguments, operands)
        if observer:
            pairs = zip(operands[1::2], self.signature.pointers, strict=True)
            finding = relative(*[each if is_pointer else None for each, is_pointer in pairs])
        while True:
            if finding is not None:
                findings += (finding,)
                whole_key += finding[:2]
                operands += finding.operands
            try:
                if observer:
                    program, run = explained(self._call(key, arguments, findings))
                    observer(program)
                else:
                    run = self.runs.get(whole_key) or self.find(key, ranks, arguments, findings)
                result = run(*operands)
            except ScratchError:
                if _NO_SCRATCH in findings:
                    raise
                result = _NO_SCRATCH
            if type(result) is not Finding:
                if lenders:
                    hand_back(operands[::2])
                return result
            finding = result


def _leaves(argument: Any) -> Iterator[Any]:
    if type(argument) is tuple:
        for each in argument:
            yield from _leaves(each)
    else:
        yield argument


def _prepared(call: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    """The call with host arrays uploaded, if it runs on a device, and borrowed ones unwrapped."""
    borrowed = [each for each in _leaves(arguments) if type(each) is Borrowed]
    if borrowed:
        arguments = _unwrapped(arguments)
    if type(arguments[0]) is not _ndarray:
        arguments = _uploaded(arguments, backends[arguments[0].data.device_id])
    result = call(*arguments)
    for each in borrowed if not current_observer() else ():
        each.after_write()
        result = _given_back(result, each)
    return result


def _unwrapped(argument: Any) -> Any:
    if type(argument) is tuple:
        return tuple(map(_unwrapped, argument))
    return argument.array if type(argument) is Borrowed else argument


def _given_back(result: Any, borrowed: Borrowed) -> Any:
    if type(result) is tuple:
        return tuple([_given_back(each, borrowed) for each in result])
    return borrowed.returned if result is borrowed.array else result


def _uploaded(argument: Any, backend: Backend) -> Any:
    if type(argument) is tuple:
        return tuple([_uploaded(each, backend) for each in argument])
    if type(argument) is _ndarray and argument.ndim:
        return Uploaded(argument, backend.upload(argument))
    return argument
