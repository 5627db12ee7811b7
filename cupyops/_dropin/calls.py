"""Records each call of a watched function: the user's line, who ran it, and what it cost."""

import sys
import threading
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from cupyops._dropin.wrapping import Function, package_of
from cupyops._runtime.dispatch import current_observer

_LIBRARIES = frozenset({"cupyops", "cupy", "cupyx", "numpy"})


class Site(NamedTuple):
    file: str
    line: int
    call: str


@dataclass
class Tally:
    """Of the calls at one site. Each is served, passed on, or raises an error of ours."""

    served: int = 0
    passed: Counter[str] = field(default_factory=Counter)
    raised: Counter[str] = field(default_factory=Counter)
    captured: int = 0
    gpu_seconds: float = 0.0
    compile_seconds: float = 0.0


class Timer(Protocol):
    """Measures one call on its stream."""

    is_captured: bool

    def pause(self) -> None: ...
    def resume(self) -> None: ...
    def stop(self) -> None: ...


@dataclass
class Call:
    reason: str | None  # why our kernels do not run it
    timer: Timer | None = None
    compile_seconds: float = 0.0
    is_compiling: bool = False


class _Thread(threading.local):
    call: Call | None = None  # the outermost, as those inside it are part of it


_thread = _Thread()
lock = threading.RLock()  # for the tallies
tables: list[dict[Site, Tally]] = []  # of the profiles that are open


def note_passed(reason: str) -> None:
    """Tells the profiles, if there are any, that this thread's call goes to CuPy."""
    if (call := _thread.call) is not None:
        call.reason = call.reason or reason


def is_recordable() -> bool:
    return _thread.call is None and current_observer() is None


def recorded(
    name: str,
    reason: str | None,
    start_timer: Callable[[str, list[Tally]], Timer | None],
    function: Callable[[], Any],
) -> Any:
    """Calls `function`. `reason` is given if it is known beforehand that we do not serve it."""
    site, call, raised = _site(name), Call(reason), None
    with lock:
        tallies = [table.setdefault(site, Tally()) for table in tables]
    try:
        _thread.call = call
        call.timer = start_timer(name, tallies)
        return function()
    except BaseException as error:
        raised = type(error).__name__
        raise
    finally:
        _thread.call = None
        if call.timer:
            call.timer.stop()
        with lock:
            for tally in tallies:
                _count(tally, call, raised)


def _count(tally: Tally, call: Call, raised: str | None) -> None:
    if call.reason:
        tally.passed[call.reason] += 1
    elif raised:
        tally.raised[raised] += 1
    else:
        tally.served += 1
    tally.captured += bool(call.timer and call.timer.is_captured)
    tally.compile_seconds += call.compile_seconds


def _site(name: str) -> Site:
    """The innermost line outside the libraries. A function of CuPy's in between is named too."""
    frame, entered = sys._getframe(), name
    while (package := package_of(frame)) in _LIBRARIES and frame.f_back:
        if package in ("cupy", "cupyx"):
            entered = frame.f_code.co_name
        frame = frame.f_back
    call = name if entered == name else f"{name} in {entered}"
    return Site(frame.f_code.co_filename, frame.f_lineno, call)


def as_compiling(compiler: Function) -> Function:
    """`compiler`, with its time counted as the call's compiling and not as its GPU time."""

    def timed(*args: Any, **kwargs: Any) -> Any:
        if (call := _thread.call) is None or call.is_compiling:
            return compiler(*args, **kwargs)
        if call.timer:
            call.timer.pause()
        call.is_compiling, start = True, time.perf_counter()
        try:
            return compiler(*args, **kwargs)
        finally:
            call.is_compiling = False
            call.compile_seconds += time.perf_counter() - start
            if call.timer:
                call.timer.resume()

    return timed
