"""Real `cupy.ndarray`s over host memory, so that hooks can be tested with no GPU.

Our kernels run on the simulator. CuPy's own cannot run, and raise `CUDARuntimeError`.
"""

import ctypes
from contextlib import contextmanager
from types import SimpleNamespace

import cupy as cp
import numpy as np
import pytest

from cupyops._dropin import routing
from cupyops._dropin.hooks import copies
from cupyops._runtime.devices import backends
from cupyops._runtime.gpu import GpuBackend
from tests.support import specs
from tests.support.simulator.backend import SimBackend


class CupyOnHost(SimBackend):
    """A backend and a test device in one."""

    is_gpu = False

    def put(self, array):
        host = np.array(array, order="C")
        memory = cp.cuda.UnownedMemory(host.ctypes.data, host.nbytes, host, 0)
        return cp.ndarray(host.shape, host.dtype, cp.cuda.MemoryPointer(memory, 0))

    def get(self, array):
        if not array.size:
            return np.empty(array.shape, array.dtype)
        host = array.data.mem._owner
        offset = array.data.ptr - host.ctypes.data
        return np.ndarray(array.shape, array.dtype, host, offset, array.strides).copy()

    upload = put
    view, view_as, rows = GpuBackend.view, GpuBackend.view_as, GpuBackend.rows

    def empty(self, shape, dtype):
        return self.put(super().empty(shape, dtype).host)


_ON_HOST = CupyOnHost(specs.SIM32)


def _memcpy(to, source, nbytes):
    assert abs(to.ptr - source.ptr) >= nbytes, "on a GPU, the result would be undefined"
    ctypes.memmove(to.ptr, source.ptr, nbytes)


def _memset(to, byte, nbytes):
    ctypes.memset(to.ptr, byte, nbytes)


@contextmanager
def as_device_zero():
    with pytest.MonkeyPatch.context() as patch:
        for device in (0, -1):  # an empty array has no device
            patch.setitem(backends, device, _ON_HOST)
        patch.setattr(routing, "get_current_stream", lambda device: SimpleNamespace(ptr=0))
        patch.setattr(copies, "current_device", lambda: 0)
        patch.setattr(copies, "memcpy", _memcpy)
        patch.setattr(copies, "memset", _memset)
        yield _ON_HOST
