"""The one place that asks allocators and the driver about memory.

An allocator is only a callable from bytes to a pointer. Whatever else it offers may be missing or
may raise, so every answer here can be None, and nothing that we compute depends on one.
"""

import logging
from collections.abc import Callable

import cupy

_log = logging.getLogger("cupyops")
_failed: set[str] = set()


def _ask(name: str, question: Callable[[], int]) -> int | None:
    try:
        return int(question())
    except Exception as error:  # other people's code, which may raise anything
        if name not in _failed:
            _failed.add(name)
            _log.debug("memory figure %r is unknown: %r", name, error)
        return None


def allocator_name() -> str:
    allocator = cupy.cuda.get_allocator()
    owner = getattr(allocator, "__self__", None)
    if owner is not None and not isinstance(owner, type(cupy)):
        return type(owner).__name__
    return str(getattr(allocator, "__name__", type(allocator).__name__))


def memory_figures() -> dict[str, int | None]:
    """Bytes on the current device, and in the pool behind the current allocator."""
    allocator = cupy.cuda.get_allocator()
    pool = getattr(allocator, "__self__", allocator)  # not the default pool, which may be unused
    questions: dict[str, Callable[[], int]] = {
        "free": lambda: cupy.cuda.runtime.memGetInfo()[0],
        "total": lambda: cupy.cuda.runtime.memGetInfo()[1],
        "pool_used": lambda: pool.used_bytes(),
        "pool_reserved": lambda: pool.total_bytes(),
        "pool_limit": lambda: pool.get_limit(),  # 0 if there is none
    }
    return {name: _ask(name, question) for name, question in questions.items()}
