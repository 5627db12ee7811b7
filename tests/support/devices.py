"""The places where the contract suite runs: the host path, the simulator and the GPU."""

import os
from contextlib import contextmanager
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from cupyops._runtime.devices import backends
from tests.support import specs
from tests.support.simulator import SimArray, SimBackend, build


class Host:
    """Also the interface of the others. Tests build arrays in NumPy, `put` them, and `get` back."""

    runs_kernels = False
    is_gpu = False

    def put(self, array):
        """A copy with the same strides, offset and surrounding bytes as `array`."""
        array = np.asarray(array)
        root = array
        while isinstance(getattr(root, "base", None), np.ndarray) or _is_strided_holder(root):
            root = root.base if isinstance(root.base, np.ndarray) else root.base.base
        if not array.size or not (root.flags.c_contiguous or root.flags.f_contiguous):
            root = array = array.copy()
        memory = np.frombuffer(root.tobytes("A"), np.uint8).copy()
        return self._wrap(memory, array.ctypes.data - root.ctypes.data, array)

    def _wrap(self, memory, offset, like):
        return np.ndarray(like.shape, like.dtype, memory, offset, like.strides)

    def get(self, array):
        assert isinstance(array, np.ndarray | np.generic), type(array)
        return np.array(array)

    def address(self, array):
        return array.ctypes.data

    @contextmanager
    def changed(self, **fields):
        """This device with other `DeviceSpec` fields. Make the arrays inside the block."""
        yield self

    def tuned(self, *tunings):
        """This device with other tuned numbers, such as thresholds that force one method.

        Unless a `SmallTuning` is among them, no problem counts as small.
        """
        return self.changed(tunings=tunings)


def _is_strided_holder(array):
    """Whether `as_strided` made this array; it keeps its source one object further away."""
    return isinstance(getattr(array.base, "base", None), np.ndarray)


@cache
def _variant(spec, **fields):
    changed = replace(spec, **fields)
    return specs.specialised(changed) if "tunings" in fields else changed


_sim_backend = cache(SimBackend)


class Simulator(Host):
    runs_kernels = True

    def __init__(self, spec):
        self.backend = _sim_backend(spec)

    def _wrap(self, memory, offset, like):
        return SimArray(self.backend, super()._wrap(memory, offset, like))

    def get(self, array):
        assert isinstance(array, SimArray), type(array)
        return array.host.copy()

    def address(self, array):
        return array.data.ptr

    @contextmanager
    def changed(self, **fields):
        before, self.backend = self.backend, _sim_backend(_variant(self.backend.spec, **fields))
        try:
            yield self
        finally:
            self.backend = before


@cache
def _gpu_backend(spec):
    from cupyops._runtime.gpu import GpuBackend

    return GpuBackend(0, spec)


class Gpu(Host):
    runs_kernels = True
    is_gpu = True

    def _wrap(self, memory, offset, like):
        import cupy

        if not like.size:
            return cupy.empty(like.shape, like.dtype)
        return cupy.ndarray(
            like.shape, like.dtype, cupy.asarray(memory).data + offset, like.strides
        )

    def get(self, array):
        import cupy

        assert isinstance(array, cupy.ndarray), type(array)
        return array.get()

    def address(self, array):
        return array.data.ptr

    @property
    def backend(self):
        return backends[0]

    @contextmanager
    def using(self, spec):
        before, backends[0] = self.backend, _gpu_backend(spec)
        try:
            yield self
        finally:
            backends[0] = before

    def changed(self, **fields):
        return self.using(_variant(self.backend.spec, **fields))


@cache
def why_no_gpu():
    try:
        import cupy

        cupy.cuda.runtime.getDeviceCount()
    except (ImportError, RuntimeError) as error:
        return f"no usable GPU: {str(error).strip().splitlines()[0]}"
    return None


_GPU_IS_REQUIRED = os.environ.get("CUPYOPS_REQUIRE_GPU") == "1"


def wants_gpu():
    """Whether GPU cases would run or fail, and not just be skipped."""
    return not build.under_asan() and (_GPU_IS_REQUIRED or not why_no_gpu())


def require_gpu():
    if reason := why_no_gpu():
        if _GPU_IS_REQUIRED:
            pytest.fail(reason)
        pytest.skip(reason)


_GPU_VARIANTS = {
    "gpu": lambda spec: spec,
    "gpu-specialised": cache(specs.specialised),
    "gpu-cramped": cache(specs.cramped),
}


@contextmanager
def open_device(name):
    if name == "host":
        yield Host()
    elif name.startswith("sim"):
        yield Simulator({"sim32": specs.SIM32, "sim64": specs.SIM64}[name])
    else:
        require_gpu()
        gpu = Gpu()
        with gpu.using(_GPU_VARIANTS[name](gpu.backend.spec)):
            yield gpu
