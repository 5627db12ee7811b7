"""Decides, for each call that a hook catches, whether it is ours or CuPy's."""

import sys
from collections.abc import Callable
from contextvars import ContextVar
from types import EllipsisType, FrameType, NoneType
from typing import Any, NamedTuple

import cupy
import numpy as np

from cupyops._core.options import Options, current, options
from cupyops._dropin.patching import Function
from cupyops._runtime.backend import ScratchError, recording
from cupyops._runtime.capture import is_capturing

# Calls that touch fewer elements go to CuPy, unless they need us. Down there both sides cost
# about one launch, so ours would never earn back planning a new shape or compiling a kernel.
MIN_ELEMENTS = 2**18

BASIC_INDICES = frozenset(
    {int, slice, NoneType, EllipsisType, *[np.dtype(c).type for c in np.typecodes["AllInteger"]]}
)

_DEFAULTS = Options(mode="wrap", deterministic=False)
_REJECTIONS = (TypeError, ValueError, IndexError, OverflowError)  # all raised before any write
# These pass their caller's indices on unchanged, so the call is still the caller's own.
_FORWARDERS = frozenset({"take", "scatter_add", "scatter_max", "scatter_min"})

# CuPy builds some hooked calls from others. Only the outermost is routed.
_inside: ContextVar[bool] = ContextVar("cupyops.inside_hook", default=False)


class Call(NamedTuple):
    """A CuPy call in our terms."""

    function: Function
    arguments: tuple[Any, ...]  # the main array first
    elements: int = 0  # about how many it reads or writes
    needs_us: bool = False  # CuPy would refuse it, get it wrong, or be slower at any size


class Declined(Exception):
    """A call that is CuPy's whatever its size and the options. The argument is the reason."""


def is_basic(key: Any) -> bool:
    kind = type(key)
    return kind in BASIC_INDICES or (kind is tuple and BASIC_INDICES.issuperset(map(type, key)))


def routed(
    original: Function,
    describe: Callable[..., Call],
    count: Callable[[str | None], None],
    cupy_has_it: bool,
) -> Function:
    """A hook that runs either the `Call` or `original`, and counts the reason for the latter."""

    def hook(*args: Any, **kwargs: Any) -> Any:
        if _inside.get():
            return original(*args, **kwargs)
        token = _inside.set(True)
        try:
            needed = False
            try:
                call = describe(*args, **kwargs)
                needed = call.needs_us or _context_needs_us(call.arguments[0])
                reason = None if needed else _reason_to_pass(call)
                if reason is None:
                    result = _serve(call)
                    count(None)
                    return result
            except Declined as declined:
                reason = declined.args[0]
            except ScratchError:
                if needed:
                    raise
                reason = "no memory for scratch"
            except _REJECTIONS as error:
                # CuPy either accepts the input or raises what its callers expect to catch.
                if not cupy_has_it or (needed and _was_asked_for(error, call)):
                    raise
                reason = f"input that cupyops rejects ({type(error).__name__})"
            count(reason)
            return original(*args, **kwargs)
        finally:
            _inside.reset(token)

    return hook


def _context_needs_us(array: Any) -> bool:
    """CuPy ignores our options, writes under `explain`, and often synchronises in a graph."""
    return (
        current() != _DEFAULTS or recording.get() is not None or is_capturing(array.data.device_id)
    )


def _reason_to_pass(call: Call) -> str | None:
    if type(call.arguments[0]) is not cupy.ndarray:
        return "ndarray subclass"
    return "small" if call.elements < MIN_ELEMENTS else None


def _serve(call: Call) -> Any:
    if current().mode == "wrap" or not _called_by_cupy():
        return call.function(*call.arguments)
    with options(mode="wrap"):  # which CuPy's own algorithms were written for
        return call.function(*call.arguments)


def _called_by_cupy() -> bool:
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        package = frame.f_globals.get("__name__", "").partition(".")[0]
        in_cupy = package in ("cupy", "cupyx")
        # A redirected function runs our code among CuPy's globals.
        ours = package == "cupyops" or "_cupyops_hook" in frame.f_code.co_varnames
        if not ours and not (in_cupy and frame.f_code.co_name in _FORWARDERS):
            return in_cupy
        frame = frame.f_back
    return False


def _was_asked_for(error: Exception, call: Call) -> bool:
    """Whether this is the error of mode="raise", after which CuPy would go on to write."""
    last = call.arguments[-1]
    raising = current().mode == "raise" or (isinstance(last, str) and last == "raise")
    return raising and isinstance(error, IndexError)
