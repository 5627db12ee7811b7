"""Decides, for each call that a hook catches, whether it is ours or CuPy's."""

import inspect
import sys
from collections.abc import Callable
from contextvars import ContextVar, copy_context
from functools import cache, partial
from types import EllipsisType, FrameType, NoneType
from typing import Any, NamedTuple

import numpy as np
from cupy import ndarray
from cupy.cuda import get_current_stream

from cupyops._core.dtypes import C_TYPES
from cupyops._core.errors import ScratchError, UnsupportedDeviceError, is_rejection
from cupyops._core.options import Options, current, in_mode
from cupyops._dropin.calls import note_passed
from cupyops._dropin.counts import Counts
from cupyops._dropin.wrapping import Function, package_of
from cupyops._runtime.capture import is_capturing
from cupyops._runtime.dispatch import current_observer
from cupyops._runtime.faults import is_late

BASIC_INDICES = frozenset(
    {int, slice, NoneType, EllipsisType, *[np.dtype(c).type for c in np.typecodes["AllInteger"]]}
)
UNUSUAL = "arguments that cupyops does not take"  # a reason to pass a call on
_DEFAULTS = (Options(), Options(mode="wrap"))  # under which a hook does what CuPy does
# These pass their caller's indices on unchanged, so the call is still the caller's own.
_FORWARDERS = frozenset({"take", "scatter_add", "scatter_max", "scatter_min"})

# CuPy builds some hooked calls from others. Once it has a call, it keeps those too.
_passed_on: ContextVar[bool] = ContextVar("cupyops.passed_on", default=False)
is_passed_on = _passed_on.get
_signature = cache(inspect.signature)


class Hook(NamedTuple):
    """`serve` has the signature of the CuPy function that it stands for.

    To leave a call to CuPy it raises `Declined`, or returns the reason, which costs far less.
    """

    name: str  # in the report
    path: str  # of what is patched
    serve: Function
    # Of the arguments, in order: whether CuPy would refuse the call or get it wrong.
    needs_us: Callable[..., bool] = lambda *arguments: True
    is_subscript: bool = False
    cupy_has_it: bool = True
    keeps_subclass: bool = False  # CuPy's result has the type of the main array
    main: int = 0  # the main array's position among the arguments
    takes_sequence: bool = False  # in that position; its first item is then the main array
    # Of the arguments as given: whether the call is of a form that is neither routed nor counted.
    is_other_form: Callable[..., bool] | None = None
    switch: str | None = None  # the argument of `install` that can leave this hook out
    router: Callable[["Hook", Counts, Function], Function] | None = None  # in place of `routed`
    # From the routed function and the original, one that keeps the calls of another form unrouted.
    shortcut: Callable[[Function, Function], Function] | None = None

    def is_set(self, switched_off: frozenset[str]) -> bool:
        return not {self.switch, self.is_subscript and "indexing"} & switched_off

    def main_array(self, arguments: tuple[Any, ...]) -> Any:
        given = arguments[self.main]
        is_sequence = self.takes_sequence and isinstance(given, list | tuple) and given
        return given[0] if is_sequence else given

    def ignores(self, /, *args: Any, **kwargs: Any) -> bool:
        if self.is_other_form is not None:
            return self.is_other_form(*args, **kwargs)
        return self.is_subscript and is_basic(args[1])


class Declined(Exception):
    """A call that is CuPy's whatever the options. The argument is the reason."""


def is_basic(key: Any) -> bool:
    kind = type(key)
    return kind in BASIC_INDICES or (kind is tuple and BASIC_INDICES.issuperset(map(type, key)))


def pass_on(
    reason: str, counts: Counts, original: Function, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    """Gives a call to CuPy, in a copy of the context so that no interrupt can leave it marked."""
    counts.count_passed(reason)
    note_passed(reason)
    context = copy_context()
    context.run(_passed_on.set, True)
    return context.run(original, *args, **kwargs)


def routed(hook: Hook, counts: Counts, original: Function) -> Function:
    """What replaces `original`."""
    if hook.router:
        return hook.router(hook, counts, original)
    serve, main, count_served = hook.serve, hook.main, counts.count_served
    ignores_mode = hook.switch == "arithmetic"  # which takes no indices

    def route(*args: Any, **kwargs: Any) -> Any:
        if is_passed_on():
            return original(*args, **kwargs)
        try:
            if (
                len(args) > main
                and (type(args[main]) is ndarray or type(hook.main_array(args)) is ndarray)
                and (ignores_mode or current().hook_mode == "wrap")
            ):
                result = serve(*args, **kwargs)
            else:
                result = _serve_unusual(hook, args, kwargs)
        except Exception as error:
            if (result := _reason_to_pass(hook, error, args, kwargs)) is None:
                raise
        if type(result) is str:
            return pass_on(result, counts, original, args, kwargs)
        count_served()
        return result

    if hook.shortcut:
        return hook.shortcut(route, original)
    if is_other_form := hook.is_other_form:
        return lambda *a, **k: original(*a, **k) if is_other_form(*a, **k) else route(*a, **k)

    # Keys that only make a view are far the most common, and are neither routed nor counted. These
    # two spell out `is_basic`, since a call or a starred argument would double what they cost.

    def getitem(a: Any, key: Any) -> Any:
        for item in key if type(key) is tuple else (key,):
            if type(item) not in BASIC_INDICES:
                return route(a, key)
        return original(a, key)

    def setitem(a: Any, key: Any, value: Any) -> Any:
        for item in key if type(key) is tuple else (key,):
            if type(item) not in BASIC_INDICES:
                return route(a, key, value)
        return original(a, key, value)

    subscripts: dict[str, Function] = {"getitem": getitem, "setitem": setitem}
    return subscripts[hook.name] if hook.is_subscript else route


def _in_order(hook: Hook, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
    """All the arguments by position, for a main array that is one that we serve."""
    try:
        given = _signature(hook.serve).bind(*args, **kwargs)
    except TypeError:
        raise Declined(UNUSUAL) from None
    given.apply_defaults()
    if not isinstance(main := hook.main_array(given.args), ndarray):
        raise Declined("not a CuPy array")
    if main.dtype not in C_TYPES:
        raise Declined("unsupported dtype")
    return given.args


def _serve_unusual(hook: Hook, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    arguments = _in_order(hook, args, kwargs)
    is_subclass = type(hook.main_array(arguments)) is not ndarray
    if is_subclass and (hook.keeps_subclass or not _must_serve(hook, arguments)):
        raise Declined("ndarray subclass")
    if current().hook_mode != "wrap" and _called_by_cupy():  # whose algorithms count on wrapping
        return in_mode("wrap", partial(hook.serve, *args, **kwargs))
    return hook.serve(*args, **kwargs)


def _reason_to_pass(
    hook: Hook, error: Exception, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> str | None:
    """None if the caller should see `error`, as with any that was not raised on purpose."""
    if is_late(error):
        return None
    try:
        arguments = _in_order(hook, args, kwargs)
    except Declined as declined:
        return str(declined)
    if isinstance(error, Declined):
        return str(error)
    if current_observer() is not None:  # CuPy would write
        return None
    if is_rejection(error) and hook.cupy_has_it:
        # CuPy either accepts the input or raises what its callers expect to catch.
        return f"input that cupyops rejects ({type(error).__name__})"
    if isinstance(error, UnsupportedDeviceError) and current() in _DEFAULTS:
        return "unsupported GPU"
    if isinstance(error, ScratchError) and not _must_serve(hook, arguments):
        return "no memory for scratch"
    return None


def _must_serve(hook: Hook, arguments: tuple[Any, ...]) -> bool:
    """CuPy also ignores our options, writes under `explain`, and often synchronises in a graph."""
    return (
        hook.needs_us(*arguments)
        or current() not in _DEFAULTS
        or current_observer() is not None
        or is_capturing(get_current_stream(hook.main_array(arguments).data.device_id).ptr)
    )


def _called_by_cupy() -> bool:
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        in_cupy = (package := package_of(frame)) in ("cupy", "cupyx")
        if package != "cupyops" and not (in_cupy and frame.f_code.co_name in _FORWARDERS):
            return in_cupy
        frame = frame.f_back
    return False
