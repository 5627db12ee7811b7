"""Reroutes CuPy's own spellings to our kernels, and keeps the counts."""

import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, TypeAlias

from cupyops._core.arguments import flag
from cupyops._dropin.counts import Counts
from cupyops._dropin.imports import ImportWatcher
from cupyops._dropin.wrapping import Wrap

if TYPE_CHECKING:
    from cupyops._dropin.routing import Hook

# The arguments that `install` was given as False, or None while nothing is installed.
State: TypeAlias = frozenset[str] | None
# Makes changes on top of the hooks, given the state and the stack that will undo them.
Layer: TypeAlias = Callable[[State, ExitStack], None]

# `import cupy` leaves these out, and they are slow to import.
_SELDOM_IMPORTED = frozenset({"cupyx.scipy.ndimage", "cupyx.scipy.special"})

_lock = threading.RLock()
_imports = ImportWatcher(_lock)
_undo, _outer_undo = ExitStack(), ExitStack()
_outer_layer: Layer | None = None
_state: State = None
_counts: defaultdict[str, Counts] = defaultdict(Counts)  # by the name in the report
_skipped: dict[str, str] = {}


@dataclass(frozen=True)
class Report:
    """What the hooks have seen. Print it, or read its fields."""

    installed: bool
    served: dict[str, int]  # calls that ran our kernels, by function
    passed: dict[str, dict[str, int]]  # calls that went to CuPy, by function and reason
    skipped: dict[str, str]  # hooks that could not be set, and why

    def __str__(self) -> str:
        lines = [f"cupyops is {'installed' if self.installed else 'not installed'}"]
        for name in sorted({*self.served, *self.passed}):
            reasons = self.passed.get(name, {})
            line = f"{name}: {self.served.get(name, 0)} served, {sum(reasons.values())} passed on"
            lines += [line, *[f"  {count} {reason}" for reason, count in reasons.items()]]
        return "\n".join(lines + [f"skipped {path}: {why}" for path, why in self.skipped.items()])

    __repr__ = __str__


class _Installation(AbstractContextManager[None]):
    """Unlike a generator, does nothing when it is dropped without a `with`."""

    def __init__(self, before: State) -> None:
        self._before = before

    def __enter__(self) -> None:
        return None

    def __exit__(self, *error: object) -> None:
        _switch(self._before)


def install(indexing: bool = True, arithmetic: bool = True) -> AbstractContextManager[None]:
    """Make CuPy's indexing, arithmetic and each function that we share use our kernels.

    It holds in every thread. `indexing=False` leaves `ndarray.__getitem__` and `__setitem__` alone,
    and `arithmetic=False` the operators, ufuncs, copies and joins. Calling it again is harmless. In
    a `with` statement, the end of the block restores what was there before.

    >>> import cupyops
    >>> with cupyops.install():
    ...     cupyops.report().installed
    True
    """
    switches = {"indexing": indexing, "arithmetic": arithmetic}
    off = frozenset([name for name, given in switches.items() if not flag(given, name)])
    return _Installation(_switch(off))


def uninstall() -> None:
    """Give CuPy back everything that `install` changed."""
    _switch(None)


def report() -> Report:
    """The calls served and passed on since `install`. The counts outlast `uninstall`."""
    with _lock:
        counts = {name: each.read() for name, each in _counts.items()}
        served = {name: count for name, (count, _) in counts.items() if count}
        passed = {name: reasons for name, (_, reasons) in counts.items() if reasons}
        return Report(_state is not None, served, passed, dict(_skipped))


def _switch(state: State) -> State:
    """Go to the given state, and return the one before."""
    global _state
    with _lock:
        before = _state
        if state != before:
            _outer_undo.close()
            _undo.close()
            _state = None
            if before is None:
                _counts.clear()
            if state is not None:
                _apply(partial(_set_hooks, state), _undo)
                _state = state
            set_outer_layer(_outer_layer)
        return before


def set_outer_layer(layer: Layer | None) -> None:
    """Keeps `layer` around the hooks. It is applied anew whenever they change."""
    global _outer_layer
    with _lock:
        _outer_undo.close()
        _outer_layer = layer
        if layer is not None:
            _apply(partial(layer, _state), _outer_undo)


def _apply(changes: Callable[[ExitStack], None], undo: ExitStack) -> None:
    """Makes all the changes or none."""
    try:
        changes(undo)
    except BaseException:
        undo.close()
        raise


def _set_hooks(switched_off: frozenset[str], undo: ExitStack) -> None:
    _skipped.clear()
    if hooks := available_hooks(_skipped):
        from cupyops._dropin.routing import routed

    for hook in hooks:
        if hook.is_set(switched_off):
            set_when_possible(hook.path, partial(routed, hook, _counts[hook.name]), undo, _skipped)


def available_hooks(skipped: dict[str, str]) -> Sequence["Hook"]:
    """Empty without CuPy, as a program that falls back to NumPy should still run."""
    try:
        import cupy  # noqa: F401
    except ImportError as error:
        skipped["cupy"] = f"it cannot be imported ({type(error).__name__})"
        return ()
    from cupyops._dropin.hooks import HOOKS

    return HOOKS


def set_when_possible(path: str, wrap: Wrap, undo: ExitStack, skipped: dict[str, str]) -> None:
    """Wraps a function of CuPy's, as soon as the program has imported its module."""
    from cupyops._dropin.patching import patch

    def set_now() -> None:
        try:
            patch(path, wrap, undo)
        except (AttributeError, ImportError) as error:
            skipped[path] = str(error)

    if (module := path.rpartition(".")[0]) in _SELDOM_IMPORTED:
        _imports.when_imported(module, set_now, undo)
    else:
        set_now()
