"""Runs an operation: on NumPy if its first argument is on the host, or else as a program."""

from collections.abc import Callable, Iterator
from contextvars import ContextVar
from functools import wraps
from typing import Any, ParamSpec, TypeAlias, TypeVar, cast

import numpy as np

from cupyops._core.errors import ScratchError, bad_type
from cupyops._core.scope import Setting, applies, run_with, setting
from cupyops._runtime.backend import Backend
from cupyops._runtime.codegen import UNSERVED, Reason, Resume, relative
from cupyops._runtime.devices import array_types, backends
from cupyops._runtime.foreign import hand_back, lenders
from cupyops._runtime.intake import Borrowed
from cupyops._runtime.program import Program
from cupyops._runtime.programs import Call, by_kinds, explained, new_variants, parameter_names
from cupyops._runtime.signature import Uploaded, describe

P = ParamSpec("P")
R = TypeVar("R")

Observer: TypeAlias = Callable[[Program], None]

_NO_SCRATCH = Resume(Reason.NO_SCRATCH)
_ndarray = np.ndarray

_explaining: ContextVar[Setting[Observer] | None] = ContextVar("cupyops.explain", default=None)


class HostPathTaken(Exception):
    """Ends a call under `observed` that would run on NumPy."""


def observed(observer: Observer, function: Callable[[], R]) -> R:
    """Calls `function`, showing each program to `observer`. None writes to an argument."""
    return run_with(_explaining, setting(observer), function)


def current_observer() -> Observer | None:
    explaining = _explaining.get()
    return explaining.value if explaining and applies(explaining) else None


def operation(function: Callable[P, Any]) -> Callable[P, Any]:
    """Decorates the part of a public function that comes after its arguments are taken in.

    `function` must be pure, as it runs only when no program serves a call. Its arguments are
    positional: arrays from intake.py, integers, hashable constants, and tuples or slices of these.
    It returns None, an array or a tuple of arrays. Errors name its parameters.
    """

    @wraps(function)
    def call(*arguments: Any) -> Any:
        if type(arguments[0]) is _ndarray:
            return _on_host(function, call, arguments)
        kinds: list[Any] = [function]
        sizes: list[Any] = []
        arrays: list[Any] = []
        addresses: list[Any] = []
        if not describe(arguments, kinds, sizes, arrays, addresses):
            return _prepared(call, arguments)
        backend = kinds[1]
        if (stream := backend.stream()) is None:
            with backend.made_current():
                return call(*arguments)

        observer = _explaining.get() and current_observer()
        findings: tuple[Resume, ...] = ()
        if observer:
            findings = (relative(addresses),)
            sizes.append(findings[0].sizes)
        while True:
            if backend.faults.changed[0]:  # by an earlier call, or by this one before a readback
                backend.faults.raise_new()
            try:
                if observer:
                    described = Call(sizes, function, arguments, backend, findings)
                    result = _explain(observer, described, arrays, addresses, stream)
                else:
                    variants = by_kinds.get(key := tuple(kinds)) or new_variants(key, sizes)
                    for run in variants.recent:
                        if (result := run(sizes, arrays, addresses, stream)) is not UNSERVED:
                            break
                    else:
                        described = Call(sizes, function, arguments, backend, findings)
                        result = variants.search(described, arrays, addresses, stream)
            except ScratchError:
                if _NO_SCRATCH in findings:
                    raise
                result = _NO_SCRATCH
            if type(result) is not Resume:
                if lenders:
                    hand_back(arrays)
                return result
            findings += (result,)
            kinds += result.reason, len(result.sizes)
            sizes.append(result.sizes)

    return cast(Callable[P, Any], call)


def _explain(observer: Observer, call: Call, *operands: Any) -> Any:
    program, run = explained(call)
    observer(program)
    return run(call.sizes, *operands)


def _leaves(argument: Any) -> Iterator[Any]:
    if type(argument) is tuple:
        for each in argument:
            yield from _leaves(each)
    else:
        yield argument


def _on_host(function: Callable[..., Any], call: Callable[..., Any], arguments: Any) -> Any:
    if current_observer():
        raise HostPathTaken
    for name, argument in zip(parameter_names(function), arguments, strict=True):
        for leaf in _leaves(argument):
            if type(leaf) is Borrowed:
                return _prepared(call, arguments)
            if type(leaf) in array_types:
                raise bad_type(
                    f"{name} is on the GPU but the main array is on the host; move one of them"
                )
    return function(*arguments)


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
