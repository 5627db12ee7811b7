"""Defaults for the arguments that callers leave at None."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from threading import current_thread
from typing import Any, Literal, NamedTuple, TypeAlias, cast

from cupyops._core.arguments import flag, one_of
from cupyops._core.checks import INDEX, Check, Rule, check_of
from cupyops._core.scope import Setting, applies, run_with, setting

Mode: TypeAlias = Literal["check", "wrap", "clip", "raise", "fill", "drop"]
# What a planner makes of an index out of range. A `Check` stands for "check", and says whose index
# it is. Segment ids and bins are "strict": outside [0, n), even just below 0, they are dropped.
Bounds: TypeAlias = Literal["wrap", "clip", "raise", "fill", "drop", "strict"] | Check

_READ_MODES = ("check", "wrap", "clip", "raise", "fill")
_WRITE_MODES = ("check", "wrap", "clip", "raise", "drop")
_ALL_MODES = (*_READ_MODES, "drop")
_SWITCH = {
    **dict.fromkeys(("", "0", "false", "no", "off"), False),
    **dict.fromkeys(("1", "true", "yes", "on"), True),
}


class Options(NamedTuple):
    mode: Mode = "check"
    hook_mode: Mode = "wrap"  # for CuPy's spellings; a mode that the user sets is both of these
    deterministic: bool = False

    def in_mode(self, mode: Mode) -> "Options":
        return Options(mode, mode, self.deterministic)


_active: ContextVar[Setting[Options] | None] = ContextVar("cupyops.options", default=None)


@cache
def _process_defaults() -> Options:
    mode = os.environ.get("CUPYOPS_MODE")
    if mode and mode not in _ALL_MODES:
        raise ValueError(f"CUPYOPS_MODE must be one of {', '.join(_ALL_MODES)}, not {mode!r}")
    switch = os.environ.get("CUPYOPS_DETERMINISTIC", "")
    if switch.lower() not in _SWITCH:
        raise ValueError(f"CUPYOPS_DETERMINISTIC must be 0 or 1, not {switch!r}")
    defaults = Options(deterministic=_SWITCH[switch.lower()])
    return defaults.in_mode(cast(Mode, mode)) if mode else defaults


def current() -> Options:
    if (active := _active.get()) is not None and applies(active):
        return active.value
    return _process_defaults()


@contextmanager
def options(*, mode: Mode | None = None, deterministic: bool | None = None) -> Iterator[None]:
    """Set this thread's defaults for `mode` and `deterministic` inside a `with` block.

    Until `mode` is set, it is "check" for our functions and "wrap" for CuPy's own spellings. As
    defaults, "fill" and "drop" mean the same: reads fill and writes drop.

    For `mode` and `deterministic`, see `help(cupyops)`.

    >>> import cupyops
    >>> with cupyops.options(mode="clip"):
    ...     cupyops.take([10, 20, 30], [7])
    array([30])
    """
    before, chosen = _active.get(), _chosen(mode, deterministic)
    try:
        _active.set(chosen)
        yield
    finally:
        _active.set(before)


def in_mode(mode: Mode, function: Callable[[], Any]) -> Any:
    return run_with(_active, _chosen(mode, None), function)


class _Unknown(NamedTuple):
    """Stands in for a `Setting`, and calls `ask` when its value is read."""

    ask: Callable[[], Any]
    thread: Any

    @property
    def value(self) -> Any:
        return self.ask()


def without_options(function: Callable[[], Any], ask: Callable[[], Any]) -> Any:
    """Calls `function`, and `ask` if that reads the options. A program must not outlive those."""
    return run_with(_active, cast(Any, _Unknown(ask, current_thread())), function)


def _chosen(mode: Mode | None, deterministic: bool | None) -> Setting[Options]:
    chosen = current()._replace(deterministic=is_deterministic(deterministic))
    return setting(chosen if mode is None else chosen.in_mode(one_of(mode, _ALL_MODES, "mode")))


def read_mode(mode: Mode | None) -> Mode:
    if mode is not None:
        return cast(Mode, one_of(mode, _READ_MODES, "mode"))
    mode = current().mode
    return "fill" if mode == "drop" else mode


def write_mode(mode: Mode | None) -> Mode:
    if mode is not None:
        return cast(Mode, one_of(mode, _WRITE_MODES, "mode"))
    mode = current().mode
    return "drop" if mode == "fill" else mode


def hook_mode() -> Mode | None:
    """The `mode` that a hook passes. None leaves it to the function, which takes the user's."""
    return "wrap" if current().hook_mode == "wrap" else None


def bounds_for(mode: Mode, function: str, argument: str, rule: Rule = INDEX) -> Bounds:
    return check_of(function, argument, rule) if mode == "check" else mode


def is_deterministic(deterministic: bool | None) -> bool:
    if deterministic is None:
        return current().deterministic
    return flag(deterministic, "deterministic")
