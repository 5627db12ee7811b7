"""Keeps another library's array alive until the kernels that use it have run.

That library reuses freed memory in the order of its own stream, which knows nothing of ours. So
when a call lets go of an imported array, its memory is parked here behind an event.
"""

import threading
import weakref
from collections import deque
from typing import Any

import cupy

from cupyops._runtime import capture

_lock = threading.RLock()  # a finaliser can run wherever an allocation does
parked: deque[tuple[Any, object]] = deque()  # an event, and the memory that waits for it


def borrow(array: Any) -> None:
    weakref.finalize(array, _park, array.data).atexit = False


def _park(memory: Any) -> None:
    if capture.is_capturing(stream := cupy.cuda.get_current_stream(memory.device_id).ptr):
        capture.protect(memory, stream)
        return
    if parked:  # a program that only captures graphs would release nothing otherwise
        with capture.relaxed():
            release_finished(stream)
    with cupy.cuda.Device(memory.device_id):
        event = cupy.cuda.Event(disable_timing=True)
        event.record()
    parked.append((event, memory))


def release_finished(stream: int) -> None:
    if capture.is_capturing(stream):  # which forbids asking about an event
        return
    with _lock:
        while parked and parked[0][0].done:
            parked.popleft()
