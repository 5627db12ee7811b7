"""Keeps scratch memory alive for as long as a captured graph can write to it.

A pool hands freed memory to the next caller, but a graph replays with the addresses that it
recorded. So what is allocated during capture is held here until the driver says that the graph is
gone. CUDA and HIP have the same functions and constants for this.
"""

import ctypes
import threading
import weakref
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import cupy

_NO_DESTRUCTOR_SYNC = 1  # CU_USER_OBJECT_NO_DESTRUCTOR_SYNC
_MOVE_REFERENCE = 1  # CU_GRAPH_USER_OBJECT_MOVE
_RELAXED = 2  # CU_STREAM_CAPTURE_MODE_RELAXED
_SEMAPHORE_BYTES = 64  # room for any platform's sem_t

_libc = ctypes.CDLL(None)
_libc.malloc.restype = ctypes.c_void_p


class _Graph:
    """The memory of one capture."""

    def __init__(self, handle: ctypes.c_void_p | None) -> None:
        self.memory: list[object] = []
        self._semaphore = _signal_when_destroyed(handle)

    def has_ended(self) -> bool:
        """True once, when the graph and all its instances have been destroyed."""
        if self._semaphore is None or _libc.sem_trywait(self._semaphore):
            return False
        weakref.finalize(self, _libc.free, self._semaphore)
        return True


_lock = threading.RLock()  # a finaliser can run wherever an allocation does
_graphs: deque[_Graph] = deque()
_by_capture = weakref.WeakValueDictionary[int, _Graph]()


def is_capturing(stream: int) -> bool:
    return bool(stream and cupy.cuda.runtime.streamIsCapturing(stream))  # the default never is


def protect(memory: Any, stream: int) -> None:
    """Tie a fresh allocation to the graph that the stream is capturing, if it is."""
    if not is_capturing(stream):
        if _graphs:
            _release_oldest()
    elif not isinstance(memory.mem, cupy.cuda.MemoryAsync):  # which the graph itself owns
        number, handle = _capture_of(stream)
        with _lock:
            if (graph := _by_capture.get(number)) is None:
                with relaxed():
                    _release_all()
                _graphs.append(graph := _Graph(handle))
                _by_capture[number] = graph
            graph.memory.append(memory)


@contextmanager
def relaxed() -> Iterator[None]:
    """Lets this thread free memory and ask about events, which would end a strict capture."""
    exchange, mode = _driver("ThreadExchangeStreamCaptureMode"), ctypes.c_int(_RELAXED)
    exchange(ctypes.byref(mode))
    try:
        yield
    finally:
        exchange(ctypes.byref(mode))


@cache
def _driver(name: str) -> Any:
    """A function that CuPy does not wrap, by its name without the vendor's prefix."""
    if cupy.cuda.runtime.is_hip:
        return ctypes.CDLL("libamdhip64.so.7")[f"hip{name}"]
    return ctypes.CDLL("libcuda.so.1")[f"cu{name}"]


def _capture_of(stream: int) -> tuple[int, ctypes.c_void_p | None]:
    """The driver's number for a stream's capture, and its graph; or -1 and None."""
    status, number, graph = ctypes.c_int(), ctypes.c_uint64(), ctypes.c_void_p()
    outputs = map(ctypes.byref, (status, number, graph))
    if _driver("StreamGetCaptureInfo_v2")(ctypes.c_void_p(stream), *outputs, None, None):
        return -1, None
    return number.value, graph


def _signal_when_destroyed(graph: ctypes.c_void_p | None) -> ctypes.c_void_p | None:
    """A semaphore that is posted once the graph and all its instances are destroyed.

    The driver calls the destructor on its own thread, perhaps after Python has shut down, so the
    destructor is `sem_post` itself and the semaphore is not Python's memory.
    """
    if graph is None:
        return None
    semaphore, owner = ctypes.c_void_p(_libc.malloc(_SEMAPHORE_BYTES)), ctypes.c_void_p()
    failed = (
        _libc.sem_init(semaphore, 0, 0)
        or _driver("UserObjectCreate")(
            ctypes.byref(owner), semaphore, _libc.sem_post, 1, _NO_DESTRUCTOR_SYNC
        )
        or _driver("GraphRetainUserObject")(graph, owner, 1, _MOVE_REFERENCE)
    )
    return None if failed else semaphore


def _release_all() -> None:
    for graph in list(_graphs):
        if graph.has_ended():
            _graphs.remove(graph)


def _release_oldest() -> None:
    """Check the graph that has waited longest, and the next ones while they prove to have ended."""
    with _lock:
        # Each is left in place while it is checked, as an interrupt must not free its memory.
        while _graphs and (graph := _graphs[0]).has_ended():
            _graphs.remove(graph)
        _graphs.rotate(-1)
