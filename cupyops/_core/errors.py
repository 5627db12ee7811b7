"""The errors that cupyops raises on purpose."""

from collections.abc import Callable

import numpy as np


def _rejecting(kind: type[Exception]) -> Callable[..., Exception]:
    def make(*arguments: object) -> Exception:
        error = kind(*arguments)
        vars(error)["cupyops_rejection"] = True
        return error

    return make


# Each makes the very exception that NumPy would raise, marked as a rejection.
bad_type = _rejecting(TypeError)
bad_value = _rejecting(ValueError)
bad_index = _rejecting(IndexError)
bad_axis = _rejecting(np.exceptions.AxisError)
bad_magnitude = _rejecting(OverflowError)


def is_rejection(error: Exception) -> bool:
    """Whether an argument was refused, with nothing written. A hook then lets CuPy try."""
    return "cupyops_rejection" in vars(error)


class TooLarge(ValueError, MemoryError):
    """A size does not fit in 64 bits. This is no rejection, as CuPy would wrap the size round."""


class ScratchError(MemoryError):
    """Scratch could not be allocated. Nothing of the caller's has been written."""


class UnsupportedDeviceError(RuntimeError):
    """The kernels cannot be compiled for this GPU."""


class TracingError(RuntimeError):
    """An operation broke a rule of the tracer. This is a fault in cupyops, not in the call."""
