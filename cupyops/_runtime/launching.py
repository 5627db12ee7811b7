"""Launches a compiled kernel through the driver.

A *dependent* launch starts while the GPU is still retiring the kernel before it, which saves the
GPU a microsecond or two and costs the host almost one. Every entry point begins by waiting for that
kernel's writes (entry.cuh), so the stream's order holds.
"""

import ctypes
import struct
from collections.abc import Callable
from ctypes import c_uint, c_void_p
from functools import cache
from typing import Any

from cupyops._runtime.backend import Launcher
from cupyops._runtime.cupy_compat import DriverError, function_handle, launch_kernel
from cupyops._runtime.parameters import ParameterBuffer

# A CUlaunchAttribute that sets CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION.
_DEPENDENT = ctypes.create_string_buffer(struct.pack("=I4xi60x", 6, 1))
_ANY_GRID = 1680  # a multiple of 16 and of every cluster size up to 8


class _Config(ctypes.Structure):
    """CUlaunchConfig."""

    _fields_ = (
        *[(f"{size}_{axis}", c_uint) for size in ("grid", "block") for axis in "xyz"],
        ("shared", c_uint),
        ("stream", c_void_p),
        ("attributes", c_void_p),
        ("attribute_count", c_uint),
    )


@cache
def _driver() -> ctypes.CDLL:
    """For the functions that CuPy does not wrap."""
    return ctypes.CDLL("libcuda.so.1")


def largest_cluster(kernel: Any, block: int, shared: int) -> int:
    """The most blocks of a `RawKernel` that the current device can launch as one cluster."""
    config, size = _Config(_ANY_GRID, 1, 1, block, 1, 1, shared), ctypes.c_int()
    if status := _driver().cuOccupancyMaxPotentialClusterSize(
        ctypes.byref(size), c_void_p(function_handle(kernel)), ctypes.byref(config)
    ):
        raise DriverError(status)
    return size.value


def _dependent(handle: int, block: int, table: int) -> Callable[[int, int, int], None]:
    config = _Config(1, 1, 1, block, 1, 1, 0, 0, ctypes.addressof(_DEPENDENT), 1)
    arguments = (ctypes.byref(config), *map(c_void_p.from_param, (handle, table)), None)

    def launch(grid: int, shared: int, stream: int) -> None:
        config.grid_x, config.shared, config.stream = grid, shared, stream
        if status := _driver().cuLaunchKernelEx(*arguments):
            raise DriverError(status)

    return launch


def launcher(kernel: Any, block: int) -> Launcher:
    """For a `RawKernel` on the current device."""
    handle = function_handle(kernel)
    idle: list[tuple[Any, ...]] = []  # each thread takes its own

    def launch(
        grid: int, shared: int, stream: int, is_dependent: bool, *parameters: int | bytes
    ) -> None:
        try:
            slot = idle.pop()
        except IndexError:
            buffer = ParameterBuffer.like(parameters)
            slot = *buffer, _dependent(handle, block, buffer.table)
        fill, memory, table, launch_dependent = slot
        fill(memory, 0, *parameters)
        if is_dependent:
            launch_dependent(grid, shared, stream)
        else:
            launch_kernel(handle, grid, 1, 1, block, 1, 1, shared, stream, table, 0)
        idle.append(slot)

    launch.__dict__["kernel"] = kernel  # which owns the handle
    return launch
