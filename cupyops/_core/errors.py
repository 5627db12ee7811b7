"""The errors that cupyops raises on purpose. Each is also the type that NumPy would raise."""

import numpy as np


class Rejection(Exception):
    """An argument was refused, and nothing has been written. A hook then lets CuPy try."""


class BadType(Rejection, TypeError):
    pass


class BadValue(Rejection, ValueError):
    pass


class BadIndex(Rejection, IndexError):
    pass


class BadAxis(Rejection, np.exceptions.AxisError):
    pass


class BadMagnitude(Rejection, OverflowError):
    pass


class TooLarge(ValueError, MemoryError):
    """A size does not fit in 64 bits. This is no `Rejection`, as CuPy would wrap the size round."""


class ScratchError(MemoryError):
    """Scratch could not be allocated. Nothing of the caller's has been written."""


class UnsupportedDeviceError(RuntimeError):
    """The kernels cannot be compiled for this GPU."""
