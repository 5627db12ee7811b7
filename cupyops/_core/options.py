"""Defaults for the arguments that callers leave at None."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, Literal, NamedTuple, TypeAlias, cast

from cupyops._core.arguments import flag, one_of
from cupyops._core.scope import Setting, applies, run_with, setting

Mode: TypeAlias = Literal["wrap", "clip", "raise", "fill", "drop"]
# Segment ids and bins are dropped outside [0, n): a negative one does not count from the end.
Bounds: TypeAlias = Mode | Literal["strict"]

_READ_MODES = ("wrap", "clip", "raise", "fill")
_WRITE_MODES = ("wrap", "clip", "raise", "drop")
_ALL_MODES = (*_READ_MODES, "drop")
_SWITCH = {
    **dict.fromkeys(("", "0", "false", "no", "off"), False),
    **dict.fromkeys(("1", "true", "yes", "on"), True),
}


class Options(NamedTuple):
    mode: Mode
    deterministic: bool


_active: ContextVar[Setting[Options] | None] = ContextVar("cupyops.options", default=None)


@cache
def _process_defaults() -> Options:
    mode = os.environ.get("CUPYOPS_MODE") or "wrap"
    if mode not in _ALL_MODES:
        raise ValueError(f"CUPYOPS_MODE must be one of {', '.join(_ALL_MODES)}, not {mode!r}")
    switch = os.environ.get("CUPYOPS_DETERMINISTIC", "")
    if switch.lower() not in _SWITCH:
        raise ValueError(f"CUPYOPS_DETERMINISTIC must be 0 or 1, not {switch!r}")
    return Options(cast(Mode, mode), _SWITCH[switch.lower()])


def current() -> Options:
    if (active := _active.get()) is not None and applies(active):
        return active.value
    return _process_defaults()


@contextmanager
def options(*, mode: Mode | None = None, deterministic: bool | None = None) -> Iterator[None]:
    """Set this thread's defaults for `mode` and `deterministic` inside a `with` block.

    As defaults, "fill" and "drop" mean the same: reads fill and writes drop.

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


def _chosen(mode: Mode | None, deterministic: bool | None) -> Setting[Options]:
    mode = current().mode if mode is None else one_of(mode, _ALL_MODES, "mode")
    return setting(Options(mode, is_deterministic(deterministic)))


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


def is_deterministic(deterministic: bool | None) -> bool:
    if deterministic is None:
        return current().deterministic
    return flag(deterministic, "deterministic")
