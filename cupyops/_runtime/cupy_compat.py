"""Every name of CuPy's that cupyops uses and CuPy does not document."""

from typing import Any

import cupy
from cupy._core.fusion import _is_fusing
from cupy._core.syncdetect import _declare_synchronize
from cupy.cuda.pinned_memory import is_memory_pinned
from cupy_backends.cuda.api.driver import CUDADriverError, launchKernel

# The methods of `cupy.ndarray` that `ufunc.at` and `add.reduceat` call.
SCATTER_METHOD = "cupy.ndarray._scatter_op"
REDUCEAT_METHOD = "cupy.ndarray._add_reduceat"
# Every kernel of CuPy's is compiled, or loaded from its disk cache, by this.
ARRAY_FUNCTION = "cupy._core.array"  # which `array`, `asarray` and `asanyarray` call
COMPILE_FUNCTION = "cupy.cuda.compiler._compile_module_with_cache"
# The exponents for which `a ** n` calls `square`, `sqrt` or `reciprocal`, and so has their bits.
SPECIAL_POWERS: dict[type, tuple[float, ...]] = (
    {} if cupy.__version__.startswith(("14.0.", "14.1.")) else {int: (2,), float: (2.0, 0.5, -1.0)}
)

_base = cupy.ndarray.__mro__[1]

# What `cupy.ndarray(shape, dtype)` calls, by way of two methods that are written in Python.
new_array, init_array = _base.__new__, _base._init
basic_getitem = _base.__getitem__  # which `install` does not reach, as it patches the subclass
declare_synchronize = _declare_synchronize  # raises inside `cupyx.allow_synchronize(False)`
DriverError = CUDADriverError  # made from a status
is_fusing = _is_fusing  # whether `cupy.fuse` is tracing a function in this thread
is_pinned = is_memory_pinned
launch_kernel = launchKernel  # `cuLaunchKernel` or `hipModuleLaunchKernel`, with integer arguments


def function_handle(kernel: Any) -> int:
    """Of a `RawKernel` on the current device. It is valid for as long as `kernel` lives."""
    return int(kernel.kernel.ptr)


def ufunc_of_type(subclass: type, ufunc: Any) -> Any:
    """A ufunc with the same fields, which kernel fusion and `cupyx.jit` read."""
    return subclass(
        ufunc.name,
        ufunc.nin,
        ufunc.nout,
        ufunc._ops,
        ufunc._preamble,
        ufunc._loop_prep,
        ufunc.__doc__,
        ufunc._default_casting,
        out_ops=ufunc._out_ops,
        scatter_op=ufunc._scatter_op,
    )
