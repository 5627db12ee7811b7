"""Waits for the GPU, and so for the errors that only it can see."""

import sys

from cupyops._runtime import faults


def synchronize() -> None:
    """Wait for the current stream, then raise the error for any bad value that a kernel has met.

    A kernel cannot raise, so without this the error comes from a later cupyops call. With no GPU,
    it does nothing.

    >>> import cupyops
    >>> cupyops.synchronize()
    """
    if sys.modules.get("cupy"):
        from cupyops._runtime.gpu import wait_for_current_stream

        wait_for_current_stream()
    faults.raise_any()
