"""Settings that hold for a block of code, and that a thread started there does not inherit."""

import sys
from collections.abc import Callable
from contextvars import ContextVar, copy_context
from threading import Thread, current_thread
from typing import Generic, NamedTuple, TypeVar

T = TypeVar("T")
R = TypeVar("R")

# As on free-threaded Python 3.14. Elsewhere a context reaches another thread only if it is handed
# over on purpose, as Dask and `asyncio.to_thread` do, and its settings should then go with it.
THREADS_INHERIT = bool(getattr(sys.flags, "thread_inherit_context", False))


class Setting(NamedTuple, Generic[T]):
    value: T
    thread: Thread


def setting(value: T) -> Setting[T]:
    return Setting(value, current_thread())


def applies(found: Setting[T]) -> bool:
    return not THREADS_INHERIT or found.thread is current_thread()


def run_with(variable: ContextVar[T], value: T, function: Callable[[], R]) -> R:
    """Sets `variable` in a copy of the context, so that no interrupt can leave it set."""
    context = copy_context()
    context.run(variable.set, value)
    return context.run(function)
