"""Records each call of a watched function: the user's line, who ran it, and what it cost."""

import sys
import threading
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import islice
from types import FrameType
from typing import Any, NamedTuple, Protocol, TypeAlias

from cupyops._dropin.wrapping import Function, package_of
from cupyops._runtime.dispatch import current_observer

NOT_INSTALLED = "cupyops is not installed"
_LIBRARIES = frozenset({"cupyops", "cupy", "cupyx", "numpy"})

# Of an expression in its file: the first and last lines, then the first and last columns.
Span: TypeAlias = tuple[int | None, ...]


class Site(NamedTuple):
    file: str
    line: int
    call: str
    instruction: int  # which tells apart the calls of one line


@dataclass(slots=True)
class Tally:
    """Of the calls at one site. Each is served, passed on, or raises an error of ours."""

    span: Span
    served: int = 0
    passed: Counter[str] = field(default_factory=Counter)
    raised: Counter[str] = field(default_factory=Counter)
    captured: int = 0
    gpu_seconds: float = 0.0
    passed_gpu_seconds: float = 0.0  # a part of `gpu_seconds`
    compile_seconds: float = 0.0
    waits: int = 0
    wait_seconds: float = 0.0

    @property
    def calls(self) -> int:
        """Zero at a site that only waits."""
        return self.served + self.passed.total() + self.raised.total()


class Timer(Protocol):
    """Measures one call on its stream."""

    is_captured: bool

    def pause(self) -> None: ...
    def resume(self) -> None: ...
    def stop(self) -> None: ...


@dataclass(slots=True)
class Call:
    tallies: list[Tally]  # one for each open profile
    reason: str | None  # why our kernels do not run it
    timer: Timer | None = None
    compile_seconds: float = 0.0
    is_compiling: bool = False


class _Thread(threading.local):
    call: Call | None = None  # the outermost, as those inside it are part of it
    is_waiting = False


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
    start_timer: Callable[[str, Call], Timer | None],
    function: Callable[[], Any],
) -> Any:
    """Calls `function`. `reason` is given if it is known beforehand that we do not serve it."""
    call, raised = Call(_tallies(name), reason), None
    try:
        _thread.call = call
        call.timer = start_timer(name, call)
        return function()
    except BaseException as error:
        raised = type(error).__name__
        raise
    finally:
        _thread.call = None
        if call.timer:
            call.timer.stop()
        with lock:
            for tally in call.tallies:
                _count(tally, call, raised)
        call.timer = None  # which refers back to the call


def _count(tally: Tally, call: Call, raised: str | None) -> None:
    if call.reason:
        tally.passed[call.reason] += 1
    elif raised:
        tally.raised[raised] += 1
    else:
        tally.served += 1
    tally.captured += bool(call.timer and call.timer.is_captured)
    tally.compile_seconds += call.compile_seconds


def _tallies(name: str) -> list[Tally]:
    """Those of the innermost line outside the libraries. A function of CuPy's in between is named
    with the call."""
    frame, entered = sys._getframe(2), name
    while (package := package_of(frame)) in _LIBRARIES and frame.f_back:
        if package in ("cupy", "cupyx"):
            entered = frame.f_code.co_name
        frame = frame.f_back
    call = name if entered == name else f"{name} in {entered}"
    site = Site(frame.f_code.co_filename, frame.f_lineno, call, frame.f_lasti)
    with lock:
        return [table.get(site) or table.setdefault(site, Tally(_span(frame))) for table in tables]


def _span(frame: FrameType) -> Span:
    """There is a position for every two bytes of code."""
    return next(islice(frame.f_code.co_positions(), frame.f_lasti // 2, None))


def as_waiting(name: str, function: Function) -> Function:
    """`function`, counted as a wait for the GPU: the current call's, if there is one."""

    def timed(*args: Any, **kwargs: Any) -> Any:
        if _thread.is_waiting:
            return function(*args, **kwargs)
        tallies = _thread.call.tallies if _thread.call else _tallies(name)
        _thread.is_waiting, start = True, time.perf_counter()
        try:
            return function(*args, **kwargs)
        finally:
            _thread.is_waiting, seconds = False, time.perf_counter() - start
            with lock:
                for tally in tallies:
                    tally.waits += 1
                    tally.wait_seconds += seconds

    return timed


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
