"""What a program needs from a device: memory, a compiler, a stream and a way to read back."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from concurrent import futures
from contextlib import AbstractContextManager, suppress
from typing import Any, Protocol, TypeAlias

from numpy.typing import NDArray

from cupyops._core.device import DeviceSpec
from cupyops._core.dtypes import INT64, DType
from cupyops._core.errors import ScratchError
from cupyops._core.layout import Shape
from cupyops._runtime.faults import LOG_BYTES, FaultLog
from cupyops._runtime.source import Entry

# Called as (grid, dynamic shared bytes, stream, whether the launch is dependent, *parameters).
# A parameter is an address or bytes.
Launcher: TypeAlias = Callable[..., None]

_MAX_KERNELS = 4096  # kept for each device


class Memory(Protocol):
    """Keeps an allocation alive, as CuPy's `MemoryPointer` does."""

    @property
    def ptr(self) -> int: ...
    @property
    def device_id(self) -> int: ...


class DeviceArray(Protocol):
    """All that cupyops asks of an array on a device."""

    @property
    def shape(self) -> Shape: ...
    @property
    def strides(self) -> Shape: ...
    @property
    def ndim(self) -> int: ...
    @property
    def dtype(self) -> DType: ...
    @property
    def data(self) -> Memory: ...


class Backend(ABC):
    """One device. What it allocates starts at a multiple of PACK_BYTES, as programs assume."""

    def __init__(self, spec: DeviceSpec, faults: FaultLog | None = None) -> None:
        self.spec, self.faults = spec, faults or FaultLog(bytearray(LOG_BYTES))
        self._launchers: dict[Entry, Launcher] = {}

    @abstractmethod
    def stream(self) -> int | None:
        """The stream to launch on, or None while another device is current."""

    @abstractmethod
    def made_current(self) -> AbstractContextManager[object]:
        """Makes this the current device. `empty`, `scratch` and `download` need it to be."""

    @abstractmethod
    def empty(self, shape: Shape, dtype: DType) -> DeviceArray:
        """A dense array to return to the caller. `dense_bytes` has allowed its size."""

    @abstractmethod
    def view(self, array: DeviceArray, key: tuple[Any, ...]) -> DeviceArray:
        """`array[key]` for a key of integers, slices, None and Ellipsis."""

    @abstractmethod
    def view_as(
        self, array: DeviceArray, shape: Shape, strides: Shape, dtype: DType, offset: int
    ) -> DeviceArray:
        """Any view of an array's memory, from `offset` bytes after its first element."""

    @abstractmethod
    def upload(self, array: NDArray[Any]) -> DeviceArray:
        """A temporary with the values that a host array has now."""

    @abstractmethod
    def stacked(self, arrays: Sequence[Any]) -> DeviceArray:
        """A temporary made of nested sequences of this backend's arrays."""

    @abstractmethod
    def download(self, address: int, shape: Shape, dtype: DType, stream: int) -> NDArray[Any]:
        """Wait for the stream and read a dense array. Only this and `collect` synchronise."""

    @abstractmethod
    def _allocate(self, nbytes: int, stream: int) -> Memory:
        """Memory that work on the stream may use, even if a graph replays that work later."""

    @abstractmethod
    def _compile(self, entry: Entry) -> Launcher:
        """Compile and load a kernel, allowed all the shared memory that the device has."""

    def is_capturing(self) -> bool:
        """Whether the device's current stream is recording a graph."""
        return False

    def protect(self, array: DeviceArray, stream: int) -> None:  # noqa: B027
        """Keep an array's memory for as long as any graph that the stream is recording."""

    def rows(self, array: DeviceArray) -> list[DeviceArray]:
        """`list(array)`, for a dense array."""
        return [self.view(array, (row,)) for row in range(array.shape[0])]

    def mailbox(self, stream: int) -> Memory:
        """Room for an int64 count below 2**32, which a kernel writes for the host."""
        return self.scratch(INT64.itemsize, stream)

    def collect(self, mailbox: Any, stream: int) -> int:
        """Wait for that kernel and read its mailbox, which may then go to another call."""
        return int(self.download(mailbox.ptr, (), INT64, stream))

    def scratch(self, nbytes: int, stream: int) -> Memory:
        """Memory that the caller never sees."""
        try:
            return self._allocate(nbytes, stream)
        except (MemoryError, RuntimeError) as error:  # PyTorch's allocator raises the latter
            message = f"could not allocate {nbytes:,} bytes of scratch on the GPU: {error}"
            raise ScratchError(message) from error

    def launchers(self, entries: Sequence[Entry]) -> list[Launcher]:
        """New kernels compile side by side, as compilers release the GIL."""
        if len(new := set(entries) - self._launchers.keys()) > 1:
            # What fails here is repeated below. While Python shuts down, no thread can start,
            # and the executor cannot even be imported.
            with suppress(RuntimeError), futures.ThreadPoolExecutor(len(new)) as threads:
                for entry in new:
                    threads.submit(self._launcher, entry)
        return [self._launcher(entry) for entry in entries]

    def _launcher(self, entry: Entry) -> Launcher:
        if (launcher := self._launchers.get(entry)) is None:
            if len(self._launchers) >= _MAX_KERNELS:
                self._launchers.clear()
            launcher = self._launchers[entry] = self._compile(entry)
        return launcher
