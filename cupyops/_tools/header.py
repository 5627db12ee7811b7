"""The package's atomics, for users' own kernels."""

from cupyops._runtime.source import inlined


def kernel_header() -> str:
    """Source text to put before a RawKernel's own, for NVRTC or hiprtc.

    It defines `cupyops::atomic_add`, `atomic_max` and `atomic_min`, each taking
    `(address, value)`, and `atomic_add(array, size, index, value)`, which is faster for 16-bit
    floats.

    >>> "atomic_add" in kernel_header()
    True
    """
    return f'{inlined("common/public.cuh")}#line 1 "kernel"\n'
