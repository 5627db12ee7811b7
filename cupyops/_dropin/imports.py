"""Waits for the program to import a module, so that cupyops need not import it.

`startup/sitecustomize.py` loads this file before cupyops, so it imports only the standard library.
"""

import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


class ImportWatcher:
    """A finder that is on `sys.meta_path` only while something waits. Actions run under `lock`."""

    def __init__(self, lock: AbstractContextManager[Any]) -> None:
        self._lock = lock
        self._waiting: list[tuple[str, Callable[[], None]]] = []
        self._loading: set[str] = set()  # in `sys.modules`, but not yet complete

    def when_imported(self, module: str, action: Callable[[], None], undo: ExitStack) -> None:
        """Runs `action` now or at the end of the module's import, unless `undo` is closed first."""
        if module in sys.modules and module not in self._loading:
            return action()
        self._set_waiting([*self._waiting, entry := (module, action)])
        undo.callback(lambda: self._set_waiting([e for e in self._waiting if e is not entry]))

    def _set_waiting(self, waiting: list[tuple[str, Callable[[], None]]]) -> None:
        self._waiting = waiting
        if bool(waiting) != (self in sys.meta_path):  # a new list, as an import may be reading it
            others = [finder for finder in sys.meta_path if finder is not self]
            sys.meta_path = [self, *others] if waiting else others

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name in dict(self._waiting):
            for finder in sys.meta_path:
                if finder is not self and (spec := finder.find_spec(name, path, target)):
                    loader: Any = spec.loader and _Loader(spec.loader, self._load)
                    spec.loader = loader
                    return spec
        return None

    def _load(self, module: ModuleType, execute: Callable[[ModuleType], None]) -> None:
        self._loading.add(name := module.__name__)
        try:
            execute(module)
            with self._lock:
                self._loading.discard(name)
                actions = [action for wanted, action in self._waiting if wanted == name]
                self._set_waiting([entry for entry in self._waiting if entry[0] != name])
                for action in actions:
                    action()
        finally:
            self._loading.discard(name)


class _Loader:
    """Stands in for a module's own loader until the module starts to run."""

    def __init__(self, loader: Any, load: Callable[..., None]) -> None:
        self._loader, self._load = loader, load

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._load(module, self._loader.exec_module)
