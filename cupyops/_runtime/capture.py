"""Keeps scratch memory alive for as long as a captured graph can write to it.

A pool hands freed memory to the next caller, but a graph replays with the addresses that it
recorded. So what is allocated during capture is held here until the driver says that the graph is
gone. Where the driver cannot be asked, it is held until the process ends.
"""

import ctypes
import threading
from collections import deque
from functools import cache
from typing import Any

import cupy

_NO_DESTRUCTOR_SYNC = 1  # CU_USER_OBJECT_NO_DESTRUCTOR_SYNC
_MOVE_REFERENCE = 1  # CU_GRAPH_USER_OBJECT_MOVE
_SEMAPHORE_BYTES = 64  # room for any platform's sem_t

_lock = threading.Lock()
_held: deque[tuple[object, ctypes.c_void_p | None]] = deque()  # memory, and what frees it


def is_capturing(stream: int) -> bool:
    return bool(stream and cupy.cuda.runtime.streamIsCapturing(stream))  # the default never is


def protect(memory: Any, stream: int) -> None:
    """Tie a fresh allocation to the graph that the stream is capturing, if it is."""
    if not is_capturing(stream):
        if _held:
            _release_unused()
    elif not isinstance(memory.mem, cupy.cuda.MemoryAsync):  # which the graph itself owns
        semaphore = _signal_when_destroyed(stream)
        with _lock:
            _held.append((memory, semaphore))


@cache
def _libraries() -> tuple[ctypes.CDLL, ctypes.CDLL] | None:
    if cupy.cuda.runtime.is_hip:
        return None
    try:
        driver, libc = ctypes.CDLL("libcuda.so.1"), ctypes.CDLL(None)
        libc.malloc.restype = ctypes.c_void_p
        return (driver, libc) if hasattr(libc, "sem_post") else None
    except OSError:
        return None


def _signal_when_destroyed(stream: int) -> ctypes.c_void_p | None:
    """A semaphore that is posted once the stream's graph and all its instances are destroyed.

    The driver calls the destructor on its own thread, perhaps after Python has shut down, so the
    destructor is `sem_post` itself and the semaphore is not Python's memory.
    """
    if (libraries := _libraries()) is None:
        return None
    driver, libc = libraries
    status, graph, owner = ctypes.c_int(), ctypes.c_void_p(), ctypes.c_void_p()
    if driver.cuStreamGetCaptureInfo_v2(
        ctypes.c_void_p(stream), ctypes.byref(status), None, ctypes.byref(graph), None, None
    ):
        return None
    semaphore = ctypes.c_void_p(libc.malloc(_SEMAPHORE_BYTES))
    failed = (
        libc.sem_init(semaphore, 0, 0)
        or driver.cuUserObjectCreate(
            ctypes.byref(owner), semaphore, libc.sem_post, 1, _NO_DESTRUCTOR_SYNC
        )
        or driver.cuGraphRetainUserObject(graph, owner, 1, _MOVE_REFERENCE)
    )
    return None if failed else semaphore


def _release_unused() -> None:
    """Check the entry that has waited longest, and the next ones while they prove free."""
    if (libraries := _libraries()) is None:
        return
    libc = libraries[1]
    with _lock:
        while _held:
            _, semaphore = _held[0]  # left in place, as an interrupt must not free it
            if semaphore is None or libc.sem_trywait(semaphore):
                _held.rotate(-1)
                break
            _held.popleft()
            libc.free(semaphore)
