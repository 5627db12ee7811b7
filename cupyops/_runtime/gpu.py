"""The backend for real GPUs, and the only user of CuPy's RawKernel. Imported on first need."""

from collections.abc import Sequence
from typing import Any

import cupy
import numpy as np
from cupy.cuda import runtime
from numpy.typing import NDArray

from cupyops._core.device import DeviceSpec
from cupyops._core.dtypes import UINT8, DType
from cupyops._core.layout import Shape
from cupyops._planning.common.plan import LaunchPlan
from cupyops._planning.common.upload import UPLOAD_BYTES, plan_upload
from cupyops._runtime import borrowed, capture
from cupyops._runtime.backend import Array, Backend, Function
from cupyops._runtime.discovery import read_spec
from cupyops._runtime.operands import Scalar
from cupyops._runtime.source import COMPILER_OPTIONS, Entry, translation_unit

_NdarrayBase = cupy.ndarray.__mro__[1]
_HAS_INIT = hasattr(_NdarrayBase, "_init")
# Taken from the base class, so that `install` patching `cupy.ndarray` does not reach it.
basic_getitem = _NdarrayBase.__getitem__
# CuPy wraps a by-value argument at every launch, unless it comes wrapped.
_wrap_argument = getattr(cupy.cuda.function, "CNumpyArray", lambda words: words)


class GpuBackend(Backend):
    """Works on the current stream of its own device, whichever device is current."""

    def __init__(self, device: int, spec: DeviceSpec | None = None) -> None:
        self.device = device
        self.spec = spec or read_spec(device)

    def empty(self, shape: Shape, dtype: DType) -> Array:
        if _HAS_INIT and runtime.getDevice() == self.device:
            array = _NdarrayBase.__new__(cupy.ndarray)  # as its constructor does, a quarter faster
            array._init(shape, dtype)
            return array
        with cupy.cuda.Device(self.device):
            return cupy.ndarray(shape, dtype)

    def _protect(self, data: Any) -> None:
        capture.protect(data, self.device)

    def upload(self, array: NDArray[Any]) -> Array:
        if not capture.is_capturing(self.device):
            with cupy.cuda.Device(self.device):
                return cupy.array(array, order="C")
        # A graph cannot copy from pageable host memory, but it does keep its kernels' arguments.
        result = self.temporary(array.shape, array.dtype)
        data = np.frombuffer(array.tobytes(), UINT8)
        for start in range(0, data.size, UPLOAD_BYTES):
            piece = data[start : start + UPLOAD_BYTES]
            padded = Scalar(np.resize(piece, UPLOAD_BYTES).view(f"V{UPLOAD_BYTES}"))
            self.prepare(plan_upload(self.spec, start, piece.size), result, padded)
        return result

    def stacked(self, arrays: Sequence[Any]) -> Array:
        with cupy.cuda.Device(self.device):
            array = cupy.array(arrays)
        self._protect(array.data)
        return array

    def download(self, array: Array) -> NDArray[Any]:
        if capture.is_capturing(self.device):
            raise RuntimeError(
                "this call must wait for the GPU (a shape depends on data, or mode is 'raise'), "
                "so it cannot be captured in a graph"
            )
        with cupy.cuda.Device(self.device):
            result: NDArray[Any] = array.get()
        return result

    def view(self, array: Array, key: tuple[Any, ...]) -> Array:
        return basic_getitem(array, key)

    def _compile(self, entry: Entry) -> Function:
        kernel = cupy.RawKernel(translation_unit(entry, self.spec), entry.name, COMPILER_OPTIONS)
        with cupy.cuda.Device(self.device):  # this may be a new thread
            if self.spec.vendor == "nvidia":  # which gives a block over 48 KB only on request
                dynamic = self.spec.shared_per_block - kernel.shared_size_bytes
                kernel.max_dynamic_shared_size_bytes = dynamic
            function: Function = kernel.kernel.linear_launch  # the cheapest way in
        return function

    def _allocate(self, nbytes: int) -> object:
        return cupy.cuda.alloc(nbytes)

    def _by_value(self, words: NDArray[np.void]) -> object:
        return _wrap_argument(words)

    def _execute(self, plan: LaunchPlan, operands: Sequence[Array]) -> None:
        if borrowed.parked:
            borrowed.release_finished(self.device)
        if runtime.getDevice() == self.device:
            Backend._execute(self, plan, operands)
        else:
            with cupy.cuda.Device(self.device):
                Backend._execute(self, plan, operands)


backends: dict[int, GpuBackend] = {}


def backend_of(array: Array) -> GpuBackend:
    device = array.data.device_id
    if device < 0:  # an empty array has no memory, and so no device
        device = runtime.getDevice()
    return backends.get(device) or backends.setdefault(device, GpuBackend(device))
