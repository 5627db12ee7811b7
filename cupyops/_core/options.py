"""Defaults for the arguments that callers leave at None."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Literal, NamedTuple, TypeAlias, cast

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


_active: ContextVar[Options | None] = ContextVar("cupyops.options", default=None)


def _checked(mode: object, allowed: tuple[str, ...], name: str = "mode") -> Mode:
    if not isinstance(mode, str) or mode not in allowed:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, allowed))}, not {mode!r}")
    return cast(Mode, mode)


@cache
def _process_defaults() -> Options:
    mode = _checked(os.environ.get("CUPYOPS_MODE") or "wrap", _ALL_MODES, "CUPYOPS_MODE")
    switch = os.environ.get("CUPYOPS_DETERMINISTIC", "")
    if switch.lower() not in _SWITCH:
        raise ValueError(f"CUPYOPS_DETERMINISTIC must be 0 or 1, not {switch!r}")
    return Options(mode, _SWITCH[switch.lower()])


def current() -> Options:
    return _active.get() or _process_defaults()


@contextmanager
def options(*, mode: Mode | None = None, deterministic: bool | None = None) -> Iterator[None]:
    """Set this thread's defaults for `mode` and `deterministic` inside a `with` block.

    As defaults, "fill" and "drop" mean the same: reads fill and writes drop.

    >>> import cupyops
    >>> with cupyops.options(mode="clip"):
    ...     cupyops.take([10, 20, 30], [7])
    array([30])
    """
    chosen = current().mode if mode is None else _checked(mode, _ALL_MODES)
    token = _active.set(Options(chosen, is_deterministic(deterministic)))
    try:
        yield
    finally:
        _active.reset(token)


def read_mode(mode: Mode | None) -> Mode:
    if mode is not None:
        return _checked(mode, _READ_MODES)
    mode = current().mode
    return "fill" if mode == "drop" else mode


def write_mode(mode: Mode | None) -> Mode:
    if mode is not None:
        return _checked(mode, _WRITE_MODES)
    mode = current().mode
    return "drop" if mode == "fill" else mode


def is_deterministic(deterministic: bool | None) -> bool:
    return current().deterministic if deterministic is None else bool(deterministic)
