"""Orders another library's stream and CuPy's current one, before a call and after it."""

import cupy
from cupy.cuda import get_current_stream, runtime

from cupyops._runtime.capture import is_capturing

_LEGACY = 1  # cudaStreamLegacy, which is another name for stream 0


def wait_for_producer(theirs: int) -> None:
    """On the current device. A graph cannot wait for work outside it, so none tries to."""
    ours, theirs = _plain(get_current_stream().ptr), _plain(theirs)
    if ours == theirs:
        return
    if is_capturing(theirs):
        if not ours:
            raise RuntimeError(
                "an array's library is capturing a graph, which CuPy's default stream cannot join; "
                "make the capturing stream CuPy's current one too"
            )
    elif is_capturing(ours):
        return
    _order(theirs, ours)


def make_producer_wait(theirs: int | None, device: int) -> None:
    """Where the producer's stream is not known, the host waits in its place."""
    ours = _plain(get_current_stream(device).ptr)
    if theirs is not None and (theirs := _plain(theirs)) == ours:
        return
    with cupy.cuda.Device(device):
        if theirs is None:
            if not is_capturing(ours):
                runtime.streamSynchronize(ours)
        elif is_capturing(ours) == is_capturing(theirs):
            _order(ours, theirs)


def _plain(stream: int) -> int:
    return 0 if stream == _LEGACY else stream


def _order(earlier: int, later: int) -> None:
    event = cupy.cuda.Event(disable_timing=True)
    runtime.eventRecord(event.ptr, earlier)
    runtime.streamWaitEvent(later, event.ptr)
