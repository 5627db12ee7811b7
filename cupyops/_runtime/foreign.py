"""Other libraries' arrays: a CuPy view of the same memory, and the state that a view leaves out."""

import ctypes
import sys
import weakref
from collections.abc import Callable, Iterable
from typing import Any

from cupyops._core.errors import bad_value

_DLPACK_GPUS = (2, 10, 13)  # kDLCUDA, kDLROCM, kDLCUDAManaged
_DLPACK_FLAGS_OFFSET = 24  # in DLManagedTensorVersioned, after the version and two pointers
_DLPACK_READ_ONLY, _DLPACK_COPIED = 1, 2
_IMMUTABLE_PACKAGES = ("jax", "jaxlib")

# For the memory of each live `cupy_view`, by its `id`: what makes its producer wait for our stream.
lenders: dict[int, Callable[[], None]] = {}

_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def is_tensor(value: object) -> bool:
    """Whether it is PyTorch's, without importing PyTorch."""
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def resolved(value: Any) -> Any:
    """PyTorch negates and conjugates lazily, with flags that no export carries."""
    return value.resolve_conj().resolve_neg() if is_tensor(value) else value


def is_on_gpu(value: Any) -> bool:
    return (
        hasattr(value, "__cupy_get_ndarray__")
        or _exports_dlpack(value)
        or hasattr(value, "__cuda_array_interface__")
    )


def _exports_dlpack(value: Any) -> bool:
    return hasattr(value, "__dlpack_device__") and value.__dlpack_device__()[0] in _DLPACK_GPUS


def _import_cupy() -> Any:
    try:
        import cupy
    except ImportError as error:
        raise ImportError(
            "GPU arrays need CuPy; install cupyops with the cuda12, cuda13 or rocm extra"
        ) from error
    return cupy


def cupy_view(value: Any) -> Any:
    """Of an array that `is_on_gpu`. Its producer's stream is ordered before the current one."""
    if hasattr(value, "__cupy_get_ndarray__"):
        return value.__cupy_get_ndarray__()
    cupy = _import_cupy()
    from cupyops._runtime import borrowed, ordering

    if is_tensor(value):
        value = resolved(value)
        with cupy.cuda.Device(value.device.index):
            # PyTorch would order the streams itself, but it refuses the per-thread one.
            array = cupy.from_dlpack(value.__dlpack__(stream=-1))
            ordering.wait_for_producer(_stream_of(value))
    elif _exports_dlpack(value):
        array = cupy.from_dlpack(value)
    else:
        address = value.__cuda_array_interface__["data"][0]
        owner = cupy.cuda.runtime.pointerGetAttributes(address).device if address else -1
        with cupy.cuda.Device(owner if owner >= 0 else None):  # from another, CuPy would copy
            array = cupy.asarray(value)
    if array.size:
        borrowed.borrow(array)
        if not _is_immutable(value):
            device, key = array.data.device_id, id(array.data.mem)
            lenders[key] = lambda: ordering.make_producer_wait(_stream_of(value), device)
            weakref.finalize(array, lenders.pop, key, None).atexit = False
    return array


def hand_back(arrays: Iterable[Any]) -> None:
    """Order the producer of each `cupy_view` in `arrays` after the work that has been launched.

    It could otherwise read a target too early, or overwrite an input that has yet to be read.
    """
    ndarray: Any = sys.modules["cupy"].ndarray if lenders else ()
    for array in arrays:
        if isinstance(array, ndarray) and (make_wait := lenders.get(id(array.data.mem))):
            make_wait()


def _stream_of(value: Any) -> Any:
    """The stream on which its producer will next use it, or None if it does not say."""
    if is_tensor(value):
        return sys.modules["torch"].cuda.current_stream(value.device.index).cuda_stream
    return _interface(value).get("stream")


def _is_immutable(value: Any) -> bool:
    return type(value).__module__.partition(".")[0] in _IMMUTABLE_PACKAGES


def require_writable(value: Any, name: str) -> None:
    """Check that writing to a `cupy_view` is allowed, and changes the values that `value` shows."""
    if is_tensor(value):
        if value.is_neg() or value.is_conj():
            raise bad_value(
                f"{name} is a lazily negated or conjugated tensor, so it cannot be written to; "
                "call resolve_neg() and resolve_conj() first"
            )
        return
    is_read_only = _is_immutable(value) or _interface(value).get("data", (0, False))[1]
    flags = _dlpack_flags(value) if not is_read_only and _exports_dlpack(value) else 0
    if is_read_only or flags & _DLPACK_READ_ONLY:
        raise bad_value(f"{name} is a read-only {type(value).__name__}; it cannot be written to")
    if flags & _DLPACK_COPIED:
        raise bad_value(f"{name} exports only a copy of itself, so it cannot be written to")


def _dlpack_flags(value: Any) -> int:
    """CuPy does not look at them. Not every producer takes -1 for a stream, so it gets CuPy's."""
    cuda = _import_cupy().cuda
    try:
        with cuda.Device(value.__dlpack_device__()[1]):
            default = 0 if cuda.runtime.is_hip else 1  # as DLPack numbers it
            stream = cuda.get_current_stream().ptr or default
            capsule = value.__dlpack__(stream=stream, max_version=(1, 0))
        address = _capsule_pointer(capsule, b"dltensor_versioned")
    except (TypeError, ValueError, RuntimeError):  # a producer from before DLPack had flags
        return 0
    return ctypes.c_uint64.from_address(address + _DLPACK_FLAGS_OFFSET).value


def _interface(value: Any) -> dict[str, Any]:
    try:
        return dict(value.__cuda_array_interface__)
    except (AttributeError, TypeError, KeyError, RuntimeError):  # absent, or not for this dtype
        return {}


def note_write(tensor: Any) -> None:
    """Autograd then refuses a backward pass through values that it saved before the write."""
    sys.modules["torch"].autograd.graph.increment_version(tensor)
