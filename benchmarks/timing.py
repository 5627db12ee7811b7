"""Checks one library's result for one case, then times it with GPU events and a cold L2."""

import math
import statistics
import time
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import cupy
import numpy as np

import cupyops

from .cases import Call, Case
from .libraries import bind, hooks
from .workload import JAX, OURS

_FLUSH_FACTOR = 8  # times the L2's size; long enough, too, for the host to enqueue what follows
_MAX_ROUNDS = 30
_SLOW = 0.1  # seconds; a call that takes longer is timed once
_COPY_BYTES = 2**30


class Measurement(NamedTuple):
    samples: list[float]  # seconds
    error: float  # as a multiple of the bound
    scratch: int  # the most bytes held from CuPy's allocator, beyond the result


@cache
def _flush_buffer() -> cupy.ndarray:
    return cupy.empty(_FLUSH_FACTOR * cupyops.device_info()["device"]["l2_bytes"], np.uint8)


def event() -> cupy.cuda.Event:
    recorded = cupy.cuda.Event()
    recorded.record()
    return recorded


def seconds(start: cupy.cuda.Event, end: cupy.cuda.Event) -> float:
    end.synchronize()
    return cupy.cuda.get_elapsed_time(start, end) / 1e3


def _start(reset: Callable[[], None]) -> cupy.cuda.Event:
    """Begin a round. The GPU is still flushing when the call arrives, so it never waits for it."""
    reset()
    buffer = _flush_buffer()
    buffer.data.memset_async(0, buffer.nbytes)
    return event()


def rounds(call: Call, count: int, reset: Callable[[], None] = lambda: None) -> list[float]:
    events = []
    for _ in range(count):
        start = _start(reset)
        call()
        events.append((start, event()))
    return [seconds(*pair) for pair in events]


def copy_bandwidth() -> float:
    """Bytes read and written per second by a large copy."""
    source, target = (cupy.empty(_COPY_BYTES, np.uint8) for _ in range(2))
    source.data.memset_async(0x5A, _COPY_BYTES)
    samples = rounds(lambda: target.data.copy_from_device_async(source.data, _COPY_BYTES), 30)
    return 2 * _COPY_BYTES / statistics.median(samples)


class _Watcher:
    """An allocator that finds a call's peak, and poisons memory that may hold an earlier result."""

    def __init__(self) -> None:
        self._pool = cupy.get_default_memory_pool()
        self._before = self._pool.used_bytes()
        self.peak = 0

    def __call__(self, nbytes: int) -> cupy.cuda.MemoryPointer:
        memory = self._pool.malloc(nbytes)
        memory.memset_async(0xFF, nbytes)
        self.peak = max(self.peak, self._pool.used_bytes() - self._before)
        return memory


def _checked_round(case: Case, library: str, call: Call) -> Measurement:
    """A first call. It has a sample only if the GPU was slow enough to hide compiling and such."""
    with hooks(library, case.work):
        start, began, watcher = _start(case.reset), time.perf_counter(), _Watcher()
        with cupy.cuda.using_allocator(watcher):
            result: Any = call()
        end, on_host = event(), time.perf_counter() - began
    on_gpu = seconds(start, end)

    results = case.results(result)
    held = {each.data.mem.ptr: each.data.mem.size for each in results if case.initial is None}
    scratch = watcher.peak - sum(held.values())
    error = math.inf if library == OURS and results[0].dtype != case.dtype else case.error(*results)
    return Measurement([on_gpu] if on_gpu > max(_SLOW, 50 * on_host) else [], error, scratch)


def _queued(call: Call, count: int) -> float:
    began = time.perf_counter()
    for _ in range(count):
        result = call()
    result.block_until_ready()
    return (time.perf_counter() - began) / count


def _measure_jax(case: Case, call: Call, budget: float) -> Measurement:
    """By the wall clock over queued calls, since our events do not see JAX's stream."""
    cupy.cuda.runtime.deviceSynchronize()
    error = case.error(*case.results(call().block_until_ready()))
    count = min(max(int(budget / _queued(call, 1)), 1), _MAX_ROUNDS)
    return Measurement([_queued(call, count) for _ in range(3)], error, 0)


def measure(case: Case, library: str, budget: float) -> Measurement:
    """Check the result, then time as many rounds as fit into `budget` seconds."""
    call = bind(library, case.work, case.arrays)
    if library == JAX:
        return _measure_jax(case, call, budget)
    samples, error, scratch = _checked_round(case, library, call)
    if library == OURS and (probe := case.probe) is not None:
        probed = _checked_round(probe, library, bind(library, probe.work, probe.arrays))
        error = max(error, probed.error)
    with hooks(library, case.work):
        samples = samples or rounds(call, 1, case.reset)
        if samples[0] < _SLOW:
            samples = rounds(call, min(max(int(budget / samples[0]), 3), _MAX_ROUNDS), case.reset)
    return Measurement(samples, error, scratch)
