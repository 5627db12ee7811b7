"""Launches a compiled kernel through the driver.

Where the device has programmatic dependent launch, a kernel's blocks start while the GPU is still
retiring the kernel before it, which saves a microsecond or two. Every entry point begins by waiting
for that kernel's writes (entry.cuh), so the stream's order holds.
"""

import ctypes
import struct
from collections.abc import Callable
from ctypes import c_uint, c_void_p
from functools import cache
from typing import Any, TypeAlias

from cupyops._runtime.backend import Launcher
from cupyops._runtime.cupy_compat import DriverError, function_handle, launch_kernel
from cupyops._runtime.parameters import ParameterBuffer

# Launches one kernel with one table of parameters. Called as (grid, dynamic shared bytes, stream).
_Start: TypeAlias = Callable[[int, int, int], None]

# A CUlaunchAttribute that sets CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION.
_DEPENDENT = ctypes.create_string_buffer(struct.pack("=I4xi60x", 6, 1))


class _Config(ctypes.Structure):
    """CUlaunchConfig."""

    _fields_ = (
        *[(f"{size}_{axis}", c_uint) for size in ("grid", "block") for axis in "xyz"],
        ("shared", c_uint),
        ("stream", c_void_p),
        ("attributes", c_void_p),
        ("attribute_count", c_uint),
    )


def _plain(handle: int, block: int, table: int) -> _Start:
    def start(grid: int, shared: int, stream: int) -> None:
        launch_kernel(handle, grid, 1, 1, block, 1, 1, shared, stream, table, 0)

    return start


@cache
def _launch_kernel_ex() -> Any:
    """CuPy does not wrap it."""
    return ctypes.CDLL("libcuda.so.1").cuLaunchKernelEx


def _dependent(handle: int, block: int, table: int) -> _Start:
    config = _Config(1, 1, 1, block, 1, 1, 0, 0, ctypes.addressof(_DEPENDENT), 1)
    call = _launch_kernel_ex()
    arguments = (ctypes.byref(config), *map(c_void_p.from_param, (handle, table)), None)

    def start(grid: int, shared: int, stream: int) -> None:
        config.grid_x, config.shared, config.stream = grid, shared, stream
        if status := call(*arguments):
            raise DriverError(status)

    return start


def launcher(kernel: Any, block: int, is_dependent: bool) -> Launcher:
    """For a `RawKernel` on the current device."""
    handle, starter = function_handle(kernel), _dependent if is_dependent else _plain
    idle: list[
        tuple[Callable[..., None], bytearray, _Start]
    ] = []  # one for each thread in `launch`

    def launch(grid: int, shared: int, stream: int, *parameters: int | bytes) -> None:
        try:
            fill, memory, start = slot = idle.pop()
        except IndexError:
            fill, memory, table = ParameterBuffer.like(parameters)
            slot = fill, memory, (start := starter(handle, block, table))
        fill(memory, 0, *parameters)
        start(grid, shared, stream)
        idle.append(slot)

    launch.__dict__["kernel"] = kernel  # which owns the handle
    return launch
