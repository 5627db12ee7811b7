"""The backend for real GPUs, and the only user of CuPy's RawKernel. Imported on first need."""

import struct
import threading
from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import cached_property, partial
from typing import Any, cast

import cupy
import numpy as np
from cupy import ndarray
from cupy.cuda import PinnedMemory, PinnedMemoryPointer, alloc, get_current_stream, runtime
from numpy.typing import NDArray

from cupyops._core.device import DeviceSpec
from cupyops._core.dtypes import DType
from cupyops._core.layout import PACK_BYTES, Shape, dense_bytes
from cupyops._planning.common.host_copies import (
    DOWNLOAD_BYTES,
    UPLOAD_BYTES,
    plan_download,
    plan_upload,
)
from cupyops._runtime import borrowed, capture, cupy_compat
from cupyops._runtime.backend import Backend, DeviceArray, Launcher, Memory
from cupyops._runtime.cupy_compat import init_array, new_array
from cupyops._runtime.discovery import read_spec
from cupyops._runtime.faults import IN_GRAPH, LOG_BYTES, FaultLog
from cupyops._runtime.launching import launcher
from cupyops._runtime.source import COMPILER_OPTIONS, Entry, pack, translation_unit, word_bytes

current_device = runtime.getDevice

_MAILBOX = struct.Struct("<II")  # a count, and a flag that the kernel clears by writing 64 bits
_POLLS = 128  # which take some 15 microseconds
_READS_BACK = "this call must wait for the GPU (a shape depends on data, or mode is 'raise')"


class _Thread(threading.local):
    has_context = False  # which a launch through the driver needs, and does not make


def _realigned(nbytes: int) -> Any:
    """For an allocator that does not align to PACK_BYTES by itself."""
    memory = alloc(nbytes + PACK_BYTES)
    return memory + -memory.ptr % PACK_BYTES


def _mapped(nbytes: int) -> Any:
    """Pinned host memory that kernels can write to."""
    flags = runtime.hostAllocMapped | runtime.hostAllocPortable
    return PinnedMemoryPointer(PinnedMemory(nbytes, flags), 0)


def _require_waitable(stream: int, reason: str) -> None:
    if capture.is_capturing(stream):
        raise RuntimeError(f"{reason}, so it cannot be captured in a graph")
    cupy_compat.declare_synchronize()


def wait_for_current_stream() -> None:
    try:
        runtime.getDeviceCount()
    except runtime.CUDARuntimeError:  # there is no GPU, or no driver
        return
    _require_waitable(stream := get_current_stream().ptr, "synchronize waits for the GPU")
    runtime.streamSynchronize(stream)


class _GpuFaultLog(FaultLog):
    def __init__(self, device: int) -> None:
        self._device = device
        with cupy.cuda.Device(device):
            super().__init__(_mapped(LOG_BYTES))

    def ticket(self, stream: int) -> int:
        return IN_GRAPH if stream and runtime.streamIsCapturing(stream) else self.new_ticket()

    def wait_for_stream(self) -> None:
        with cupy.cuda.Device(self._device):
            if not capture.is_capturing(stream := get_current_stream().ptr):
                runtime.streamSynchronize(stream)

    def wait_for_device(self) -> None:
        cupy.cuda.Device(self._device).synchronize()


class GpuBackend(Backend):
    def __init__(self, device: int, spec: DeviceSpec | None = None) -> None:
        super().__init__(spec or read_spec(device), _GpuFaultLog(device))
        self.device, self._thread = device, _Thread()
        self._idle_pinned: list[Any] = []  # threads that read back at once each take their own

    def stream(self) -> int | None:
        if current_device() != self.device:
            return None
        if not self._thread.has_context:
            runtime.memGetInfo()  # as CuPy does: it binds the device's context to this thread
            self._thread.has_context = True
        stream: int = get_current_stream(self.device).ptr
        if borrowed.parked:
            borrowed.release_finished(stream)
        return stream

    def is_capturing(self) -> bool:
        return capture.is_capturing(get_current_stream(self.device).ptr)

    def made_current(self) -> AbstractContextManager[object]:
        device: AbstractContextManager[object] = cupy.cuda.Device(self.device)
        return device

    def empty(self, shape: Shape, dtype: DType) -> DeviceArray:
        array: DeviceArray = new_array(ndarray)
        init_array(array, shape, dtype)
        if array.data.ptr % PACK_BYTES:
            array = ndarray(shape, dtype, _realigned(dense_bytes(shape, dtype)))
        return array

    def _allocate(self, nbytes: int, stream: int) -> Memory:
        memory: Memory = alloc(nbytes)
        if memory.ptr % PACK_BYTES:
            memory = _realigned(nbytes)
        capture.protect(memory, stream)
        return memory

    def protect(self, array: DeviceArray, stream: int) -> None:
        capture.protect(array.data, stream)

    def view(self, array: DeviceArray, key: tuple[Any, ...]) -> DeviceArray:
        view: DeviceArray = cupy_compat.basic_getitem(array, key)
        return view

    def view_as(
        self, array: Any, shape: Shape, strides: Shape, dtype: DType, offset: int
    ) -> DeviceArray:
        view: DeviceArray = new_array(ndarray)
        init_array(view, shape, dtype, array.data + offset if offset else array.data, strides)
        return view

    def rows(self, array: Any) -> list[DeviceArray]:
        """Twice as fast as indexing."""
        shape, dtype, data, stride = array.shape[1:], array.dtype, array.data, array.strides[0]
        rows = [new_array(ndarray) for _ in range(array.shape[0])]
        for number, row in enumerate(rows):
            init_array(row, shape, dtype, data + number * stride)
        return rows

    def upload(self, array: NDArray[Any]) -> DeviceArray:
        nbytes = dense_bytes(array.shape, array.dtype)
        with self.made_current():
            if capture.is_capturing(stream := self.stream() or 0):
                return self._upload_by_kernel(array, nbytes, stream)
            if nbytes and cupy_compat.is_pinned(array.ctypes.data):
                array = array.copy()  # or the GPU would read it after the call has returned
            result: DeviceArray = cupy.array(array, order="C")
        return result

    def _upload_by_kernel(self, array: NDArray[Any], nbytes: int, stream: int) -> DeviceArray:
        """A graph cannot copy from pageable host memory, but it does keep kernels' arguments."""
        memory, data = self.scratch(nbytes, stream), array.tobytes()
        for start in range(0, nbytes, UPLOAD_BYTES):
            piece = data[start : start + UPLOAD_BYTES]
            (launch,) = plan_upload(self.spec, start, len(piece)).launches
            entry, _, words = pack(launch)
            parameters = (memory.ptr, piece.ljust(UPLOAD_BYTES), word_bytes(words))
            self._launcher(entry)(launch.grid, launch.shared, stream, False, *parameters)
        result: DeviceArray = ndarray(array.shape, array.dtype, memory)
        return result

    def stacked(self, arrays: Sequence[Any]) -> DeviceArray:
        with self.made_current():
            array: DeviceArray = cupy.array(arrays)
            capture.protect(array.data, get_current_stream().ptr)
        return array

    def download(self, address: int, shape: Shape, dtype: DType, stream: int) -> NDArray[Any]:
        _require_waitable(stream, _READS_BACK)
        result = np.empty(shape, dtype)
        if result.nbytes > DOWNLOAD_BYTES:
            to = result.ctypes.data
            runtime.memcpyAsync(to, address, result.nbytes, runtime.memcpyDefault, stream)
            runtime.streamSynchronize(stream)
        elif result.size:
            self._download_by_kernel(result, address, stream)
        return result

    def _pinned(self) -> Any:
        try:
            return self._idle_pinned.pop()
        except IndexError:
            return _mapped(DOWNLOAD_BYTES)

    def mailbox(self, stream: int) -> Memory:
        _require_waitable(stream, _READS_BACK)
        pinned: Any = self._pinned()
        _MAILBOX.pack_into(pinned, 0, 0, 1)
        return cast(Memory, pinned)

    def collect(self, mailbox: Any, stream: int) -> int:
        """A kernel's write arrives before the driver reports its end, so this polls at first."""
        for _ in range(_POLLS):
            if not _MAILBOX.unpack_from(mailbox)[1]:
                break
        else:
            runtime.streamSynchronize(stream)
        count: int = _MAILBOX.unpack_from(mailbox)[0]
        self._idle_pinned.append(mailbox)
        return count

    def _download_by_kernel(self, result: NDArray[Any], address: int, stream: int) -> None:
        pinned = self._pinned()
        copy, words = self._download_kernel
        copy(stream, self.spec.has_dependent_launch, pinned.ptr, address, result.nbytes, words)
        written = np.ndarray(result.shape, result.dtype, pinned)
        runtime.streamSynchronize(stream)
        result[...] = written
        self._idle_pinned.append(pinned)

    @cached_property
    def _download_kernel(self) -> tuple[Launcher, bytes]:
        (launch,) = plan_download(self.spec).launches
        entry, _, words = pack(launch)
        return partial(self._launcher(entry), launch.grid, launch.shared), word_bytes(words)

    def _compile(self, entry: Entry) -> Launcher:
        options = COMPILER_OPTIONS[self.spec.vendor]
        kernel = cupy.RawKernel(translation_unit(entry, self.spec), entry.name, options)
        with self.made_current():  # this may be a new thread
            if self.spec.vendor == "nvidia":  # which gives a block over 48 KB only on request
                dynamic = self.spec.shared_per_block - kernel.shared_size_bytes
                kernel.max_dynamic_shared_size_bytes = dynamic
            return launcher(kernel, entry.kernel.block)
