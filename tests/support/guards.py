"""Checks on what a call must not do: write outside its target, pad a result, or wait."""

import math
from contextlib import contextmanager, nullcontext

import numpy as np
import pytest

import cupyops
from tests.support.arrays import assert_same_bits, random_bits

_MARGIN = 16  # elements: a whole number of 16-byte packs in any dtype


def _frame(shape, layout):
    """The shape of a larger array, and how to cut a view of `shape` from it on any device."""
    size = math.prod(shape)
    if layout in ("dense", "offset") or not shape:
        start = _MARGIN + (layout == "offset")
        return (size + 2 * _MARGIN,), lambda frame: frame[start : start + size].reshape(shape)
    *outer, width = shape
    if layout == "padded":
        return (*outer, width + 3), lambda frame: frame[..., 1 : width + 1]
    if layout == "stepped":
        return (*outer, 2 * width + 1), lambda frame: frame[..., 1::2]
    inside = tuple(slice(n, 0, -1) if layout == "reversed" else slice(1, n + 1) for n in shape)
    return tuple(n + 2 for n in shape), lambda frame: frame[inside]


class Guarded:
    """`array` holds `values` on the device, amid guard elements of random bits or of `guard`."""

    def __init__(self, device, values, layout="dense", guard=None):
        values = np.asarray(values)
        shape, self._view = _frame(values.shape, layout)
        frame = random_bits(np.random.default_rng(99), shape, values.dtype)
        self._frame = frame.copy("F" if layout == "fortran" else "C")
        if guard is not None:
            self._frame[...] = guard
        self._view(self._frame)[...] = values
        self._device, self._on_device = device, device.put(self._frame)
        self.array = self._view(self._on_device)

    def get(self):
        """The array's values, after checking that every guard has kept its bits."""
        now = self._device.get(self._on_device)
        expected = self._frame.copy()
        self._view(expected)[...] = self._view(now)
        assert now.tobytes() == expected.tobytes(), "a write outside the array"
        return self._view(now).copy()

    def assert_holds(self, expected):
        assert_same_bits(self.get(), expected)

    def assert_unchanged(self):
        self.assert_holds(self._view(self._frame))


def dense_result(device, result):
    """The values of a new result, after checking that it is C-contiguous and unpadded."""
    values = device.get(result)
    for axis, length in enumerate(values.shape):
        if length > 1 and values.size:
            assert result.strides[axis] == values.itemsize * math.prod(values.shape[axis + 1 :])
    return values


def assert_result(device, result, expected):
    assert_same_bits(dense_result(device, result), expected)


def put_key(device, key):
    """`key` with its NumPy arrays moved to the device."""
    if isinstance(key, tuple):
        return tuple(put_key(device, entry) for entry in key)
    return device.put(key) if isinstance(key, np.ndarray) else key


@contextmanager
def late_error(error=IndexError, match="out of bounds"):
    """The block raises nothing, but its kernels leave an error for `synchronize`."""
    yield
    with pytest.raises(error, match=f"in an earlier call of .*(?:{match})"):
        cupyops.synchronize()


def error_on(device, error, match):
    """For a bad value that `device` holds: a late error from a kernel, and at once on the host."""
    return late_error(error, match) if device.runs_kernels else pytest.raises(error, match=match)


def bad_indices_under(mode):
    """For a block in which a kernel meets indices out of range."""
    return late_error() if mode == "check" else nullcontext()


@contextmanager
def synchronisations(sim, count):
    before = sim.backend.downloads
    yield
    waits = sim.backend.downloads - before
    assert waits == count, f"{waits} synchronisations, not {count}"


@contextmanager
def scratch_limit(sim, nbytes):
    sim.backend.scratch_limit = nbytes
    try:
        yield
    finally:
        sim.backend.scratch_limit = None


def kernel_names(func, *args, **kwargs):
    """The kernels that a call would launch, without their template arguments."""
    launches = cupyops.explain(func, *args, **kwargs).launches
    return [launch.kernel.partition("<")[0] for launch in launches]
