"""The errors and warnings that cupyops raises on purpose."""

import sys
import traceback
import warnings
from collections.abc import Callable
from itertools import takewhile
from typing import Any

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


def warn_of_real_cast(dtype: np.dtype[Any] | None, out: Any = None) -> None:
    """For complex values that are cast to `dtype` and written to `out`, if either is given.

    It points at the caller's line, as Python shows a warning only once for each line.
    """
    dtypes = (dtype, None if out is None else out.dtype)
    if all(each is None or each.kind in "cb" for each in dtypes):
        return
    ours = takewhile(
        lambda entry: entry[0].f_globals.get("__name__", "").partition(".")[0] == "cupyops",
        traceback.walk_stack(sys._getframe()),
    )
    message = "Casting complex values to real discards the imaginary part"
    warnings.warn(message, np.exceptions.ComplexWarning, stacklevel=len(list(ours)) + 1)


class TooLarge(ValueError, MemoryError):
    """A size does not fit in 64 bits. This is no rejection, as CuPy would wrap the size round."""


class ScratchError(MemoryError):
    """Scratch could not be allocated. Nothing of the caller's has been written."""


class UnsupportedDeviceError(RuntimeError):
    """The kernels cannot be compiled for this GPU."""


class TracingError(RuntimeError):
    """An operation broke a rule of the tracer. This is a fault in cupyops, not in the call."""
