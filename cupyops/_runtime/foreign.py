"""Other libraries' arrays: a CuPy view of the same memory, and the state that a view leaves out."""

import ctypes
import sys
from typing import Any

from cupyops._core.errors import bad_value

_DLPACK_GPUS = (2, 10, 13)  # kDLCUDA, kDLROCM, kDLCUDAManaged
_DLPACK_FLAGS_OFFSET = 24  # in DLManagedTensorVersioned, after the version and two pointers
_DLPACK_READ_ONLY, _DLPACK_COPIED = 1, 2
_IMMUTABLE_PACKAGES = ("jax", "jaxlib")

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


def cupy_view(value: Any) -> Any:
    """Of an array that `is_on_gpu`. Its producer's stream is ordered before the current one."""
    if hasattr(value, "__cupy_get_ndarray__"):
        return value.__cupy_get_ndarray__()
    try:
        import cupy
    except ImportError as error:
        raise ImportError(
            "GPU arrays need CuPy; install cupyops with the cuda12, cuda13 or rocm extra"
        ) from error
    from cupyops._runtime.borrowed import borrow

    if _exports_dlpack(value):
        array = cupy.from_dlpack(resolved(value))
    else:
        address = value.__cuda_array_interface__["data"][0]
        owner = cupy.cuda.runtime.pointerGetAttributes(address).device if address else -1
        with cupy.cuda.Device(owner if owner >= 0 else None):  # from another, CuPy would copy
            array = cupy.asarray(value)
    borrow(array)
    return array


def require_writable(value: Any, name: str) -> None:
    """Check that writing to a `cupy_view` is allowed, and changes the values that `value` shows."""
    if is_tensor(value):
        if value.is_neg() or value.is_conj():
            raise bad_value(
                f"{name} is a lazily negated or conjugated tensor, so it cannot be written to; "
                "call resolve_neg() and resolve_conj() first"
            )
        return
    flags = _dlpack_flags(value) if _exports_dlpack(value) else 0
    package = type(value).__module__.partition(".")[0]
    if flags & _DLPACK_READ_ONLY or _says_read_only(value) or package in _IMMUTABLE_PACKAGES:
        raise bad_value(f"{name} is a read-only {type(value).__name__}; it cannot be written to")
    if flags & _DLPACK_COPIED:
        raise bad_value(f"{name} exports only a copy of itself, so it cannot be written to")


def _dlpack_flags(value: Any) -> int:
    """CuPy does not look at them. A stream of -1 asks for no synchronisation."""
    try:
        capsule = value.__dlpack__(stream=-1, max_version=(1, 0))
        address = _capsule_pointer(capsule, b"dltensor_versioned")
    except (TypeError, ValueError, RuntimeError):  # a producer from before DLPack had flags
        return 0
    return ctypes.c_uint64.from_address(address + _DLPACK_FLAGS_OFFSET).value


def _says_read_only(value: Any) -> bool:
    try:
        return bool(value.__cuda_array_interface__["data"][1])
    except (AttributeError, TypeError, KeyError, RuntimeError):  # absent, or not for this dtype
        return False


def note_write(tensor: Any) -> None:
    """Autograd then refuses a backward pass through values that it saved before the write."""
    sys.modules["torch"].autograd.graph.increment_version(tensor)
