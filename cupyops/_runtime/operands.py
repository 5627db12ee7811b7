"""Takes in whatever callers pass as arrays, and finds the device that a call runs on."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cupyops._core.dtypes import C_TYPES, DType, require_supported
from cupyops._core.layout import BY_VALUE, PACK_BYTES, Layout, Shape, overlapping_distances
from cupyops._runtime.backend import Array, Backend, recording

_DLPACK_GPUS = (2, 10, 13)  # kDLCUDA, kDLROCM, kDLCUDAManaged
_HOST_TYPES = frozenset({np.ndarray, list, tuple, range, bool, int, float, complex})
_IMMUTABLE_PACKAGES = ("jax", "jaxlib")

# For each type of device array, how to find an array's backend. CuPy's is added on first sight.
array_types: dict[type, Callable[[Array], Backend]] = {}


class HostPathTaken(Exception):
    """Ends a call under `explain` that would run on NumPy."""


class Scalar:
    """A 0-d operand that travels as a kernel argument, with no allocation and no copy."""

    __slots__ = ("data", "dtype")
    shape: Shape = ()
    ndim = 0
    size = 1

    def __init__(self, data: NDArray[Any]) -> None:
        self.data = data
        self.dtype = data.dtype


def layout_of(array: Array) -> Layout:
    if type(array) is Scalar:
        return Layout((), (), array.dtype, BY_VALUE)
    fields = (array.shape, array.strides, array.dtype, array.data.ptr % PACK_BYTES)
    return tuple.__new__(Layout, fields)  # half the cost of the generated constructor


def overlaps(a: Array, b: Array) -> bool:
    """Whether the address ranges of two device operands meet."""
    if type(a) is Scalar or type(b) is Scalar:
        return False
    low, high = overlapping_distances(layout_of(a), layout_of(b))
    return bool(low < b.data.ptr - a.data.ptr < high)


def _on_device(value: Any) -> tuple[Backend, Array] | None:
    """`value` as a device array that shares its memory, or None if it lives on the host."""
    if (find := array_types.get(type(value))) is not None:
        return find(value), value
    if type(value) in _HOST_TYPES or isinstance(value, np.ndarray | np.generic):
        return None
    if not isinstance(value, getattr(sys.modules.get("cupy"), "ndarray", ())):
        value = _imported(value)
    if value is None:
        return None
    from cupyops._runtime.gpu import backend_of

    array_types[_cupy().ndarray] = backend_of
    return backend_of(value), value


def _imported(value: Any) -> Array | None:
    if hasattr(value, "__cupy_get_ndarray__"):
        return value.__cupy_get_ndarray__()
    if hasattr(value, "__dlpack_device__") and value.__dlpack_device__()[0] in _DLPACK_GPUS:
        array = _cupy().from_dlpack(value)  # orders the producer's stream before ours
    elif hasattr(value, "__cuda_array_interface__"):
        array = _cupy().asarray(value)
    else:
        return None
    from cupyops._runtime.borrowed import borrow

    borrow(array)
    return array


def _cupy() -> Any:
    try:
        import cupy
    except ImportError as error:
        raise ImportError(
            "GPU arrays need CuPy; install cupyops with the cuda12, cuda13 or rocm extra"
        ) from error
    return cupy


def _require_mutable(value: Any, name: str) -> None:
    try:
        read_only = value.__cuda_array_interface__["data"][1]
    except (AttributeError, TypeError, KeyError, RuntimeError):  # absent, or not for this dtype
        read_only = False
    if read_only or type(value).__module__.partition(".")[0] in _IMMUTABLE_PACKAGES:
        raise ValueError(f"{name} is a read-only {type(value).__name__}; it cannot be written to")


def _on_host(value: Any, name: str, dtype: DType | None = None) -> NDArray[Any]:
    array = np.asarray(value, dtype)
    require_supported(array.dtype, name)
    return array


def main_array(value: Any, name: str) -> tuple[Backend | None, Array]:
    """The array that decides where a call runs. The backend is None for the host path."""
    if (found := _on_device(value)) is not None:
        if found[1].dtype not in C_TYPES:
            require_supported(found[1].dtype, name)
        return found
    if recording.get() is not None:
        raise HostPathTaken
    return None, _on_host(value, name)


def target_array(value: Any, name: str) -> tuple[Backend | None, Array]:
    """As `main_array`, for an array that the call writes to."""
    backend, array = main_array(value, name)
    if backend is not None:
        if array is not value:
            _require_mutable(value, name)
    elif not isinstance(value, np.ndarray):
        raise TypeError(f"{name} is written in place and must be an array, not {type(value)}")
    elif not array.flags.writeable:
        raise ValueError(f"{name} is read-only")
    return backend, array


def output_array(
    backend: Backend | None, out: Any, shape: Shape, dtype: DType | None = None
) -> Array:
    """Check an `out=` argument against the result's place, shape and, if given, dtype."""
    if is_device_array(out) != (backend is not None):
        raise TypeError(f"out must be a {'GPU' if backend else 'NumPy'} array, as the input is")
    found, array = target_array(out, "out")
    if found is not backend:
        raise ValueError("out is on another device than the input")
    if array.shape != shape:
        raise ValueError(f"out has shape {array.shape}, but the result has shape {shape}")
    if dtype is not None and array.dtype != dtype:
        raise TypeError(f"out has dtype {array.dtype}, but the result has dtype {dtype}")
    return array


def is_device_array(value: Any) -> bool:
    return _on_device(value) is not None


def operand(backend: Backend | None, value: Any, name: str, dtype: DType | None = None) -> Array:
    """A further input, brought to where the call runs.

    Host data is cast to `dtype`, if given, and a host scalar becomes a `Scalar` on a device. A
    device array is never cast or moved.
    """
    find = array_types.get(type(value))
    if find is not None and find(value) is backend and value.dtype in C_TYPES:
        return value
    found = _on_device(value)
    if found is None and backend is not None and _holds_device_arrays(value):
        found = _on_device(backend.stacked(value))
    if found is None:
        array = _on_host(value, name, dtype)
        if backend is None:
            return array
        return Scalar(array) if array.ndim == 0 else backend.upload(array)
    if found[0] is not backend:
        if backend is None:
            raise TypeError(
                f"{name} is on the GPU but the main array is on the host; move one of them"
            )
        raise ValueError(f"{name} is on another device than the main array")
    require_supported(found[1].dtype, name)
    return found[1]


def _holds_device_arrays(value: Any) -> bool:
    if not isinstance(value, list | tuple) or not value:
        return False
    return is_device_array(value[0]) or _holds_device_arrays(value[0])
