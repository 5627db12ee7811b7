"""Times calls with events on their streams, and marks them with NVTX ranges. Nothing here waits
for the GPU, until a profile is read or very many intervals are unfinished."""

from collections import defaultdict, deque
from contextlib import suppress
from typing import Any, NamedTuple

from cupy import ndarray
from cupy.cuda import Device, Event, get_current_stream, get_elapsed_time, nvtx, runtime

from cupyops._dropin.calls import Call, lock
from cupyops._runtime.capture import is_capturing

_MAX_UNREAD = 4096  # intervals; a driver queues fewer launches, so the oldest has seldom to wait


class _Interval(NamedTuple):
    device: int
    start: Any
    end: Any
    call: Call


_unread: deque[_Interval] = deque()
_idle: defaultdict[int, list[Any]] = defaultdict(list)  # events, by device


class StreamTimer:
    """A call that is captured is not timed: its work runs when the graph does."""

    def __init__(self, array: Any, label: str, call: Call) -> None:
        has_device = isinstance(array, ndarray) and array.data.device_id >= 0
        self._device: int = array.data.device_id if has_device else runtime.getDevice()
        self._stream, self._call = get_current_stream(self._device), call
        self.is_captured = is_capturing(self._stream.ptr)
        if len(_unread) > _MAX_UNREAD and not self.is_captured:
            read_intervals(keep=_MAX_UNREAD)
        if nvtx.available:
            nvtx.RangePush(label)
        self.resume()

    def resume(self) -> None:
        self._start = None if self.is_captured else self._recorded_event()

    def pause(self) -> None:
        start, self._start = self._start, None
        if start and (end := self._recorded_event()):
            _unread.append(_Interval(self._device, start, end, self._call))

    def stop(self) -> None:
        self.pause()
        if nvtx.available:
            nvtx.RangePop()

    def _recorded_event(self) -> Any:
        """None after a fault on the device, which is for the program's own calls to report."""
        with lock:
            event = idle.pop() if (idle := _idle[self._device]) else None
        try:
            if event and runtime.getDevice() == self._device:
                return self._stream.record(event)
            with Device(self._device):
                return self._stream.record(event or Event())
        except runtime.CUDARuntimeError:
            return None


def read_intervals(keep: int = 0) -> None:
    """Adds all but the newest `keep` intervals to their tallies, waiting for them to end."""
    with lock:
        while len(_unread) > keep:
            device, start, end, call = _unread.popleft()
            with suppress(runtime.CUDARuntimeError):
                runtime.eventSynchronize(end.ptr)  # `end.synchronize` would count as a wait
                seconds = get_elapsed_time(start, end) / 1000
                for tally in call.tallies:
                    tally.gpu_seconds += seconds
                    tally.passed_gpu_seconds += seconds if call.reason else 0
                _idle[device] += start, end
        if not keep:
            _idle.clear()
