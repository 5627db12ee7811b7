"""Reads a GPU's limits and features from the driver."""

from functools import cache
from typing import Any

import cupy
from cupy.cuda import nvrtc, runtime
from cupy.cuda.compiler import CompileException

from cupyops._core.device import DeviceSpec
from cupyops._core.errors import UnsupportedDeviceError
from cupyops._runtime.launching import largest_cluster

_PORTABLE_CLUSTER = 8  # a larger one would need each kernel to opt in
_EMPTY_KERNEL = 'extern "C" __global__ void cupyops_empty() {}'
_CLUSTER_LAUNCH = 120  # cudaDevAttrClusterLaunch, which CuPy does not name
_DRIVER_CAPTURES_DEPENDENT_LAUNCH = 12030  # in a graph, from this version on
_LEAST_CAPABILITY = 70
_LEAST_CAPABILITY_OF_CUDA_13 = 75


def read_spec(device: int) -> DeviceSpec:
    # Not `Device.attributes`: on ROCm it lacks some keys and has wrong values under others.
    properties = runtime.getDeviceProperties(device)
    return DeviceSpec(
        name=properties["name"].decode(),
        warp_size=properties["warpSize"],
        max_threads_per_block=properties["maxThreadsPerBlock"],
        max_threads_per_multiprocessor=properties["maxThreadsPerMultiProcessor"],
        multiprocessors=properties["multiProcessorCount"],
        max_grid=properties["maxGridSize"][0],
        l2_bytes=properties["l2CacheSize"],
        **(_amd_fields(properties) if runtime.is_hip else _nvidia_fields(properties, device)),
    )


def _amd_fields(properties: dict[str, Any]) -> dict[str, Any]:
    """CuPy gives no count of blocks or registers for each multiprocessor on ROCm."""
    return {
        "vendor": "amd",
        "arch": properties["gcnArchName"].decode().partition(":")[0],
        "max_blocks_per_multiprocessor": (
            properties["maxThreadsPerMultiProcessor"] // properties["warpSize"]
        ),
        "max_launch_threads": 2**32 - 1,  # the dispatch packet counts threads in 32 bits
        "shared_per_block": properties["sharedMemPerBlock"],
        "shared_per_multiprocessor": properties["maxSharedMemoryPerMultiProcessor"],
        "registers_per_multiprocessor": properties["regsPerBlock"],
    }


def _nvidia_fields(properties: dict[str, Any], device: int) -> dict[str, Any]:
    capability = 10 * properties["major"] + properties["minor"]
    _require_supported(properties["name"].decode(), capability)
    has_clusters = runtime.deviceGetAttribute(_CLUSTER_LAUNCH, device)
    block = properties["maxThreadsPerBlock"]
    shared = max(properties["sharedMemPerBlock"], properties["sharedMemPerBlockOptin"])
    return {
        "vendor": "nvidia",
        "arch": f"sm_{capability}",
        "max_blocks_per_multiprocessor": properties["maxBlocksPerMultiProcessor"],
        "max_launch_threads": properties["maxGridSize"][0] * block,
        "shared_per_block": shared,
        "shared_per_multiprocessor": properties["sharedMemPerMultiprocessor"],
        "registers_per_multiprocessor": properties["regsPerMultiprocessor"],
        "max_cluster": _max_cluster(device, block, shared) if has_clusters else 1,
        "max_swap_bytes": 16 if capability >= 90 and _compiles_wide_swaps() else 8,
        "has_dependent_launch": (
            capability >= 90 and runtime.driverGetVersion() >= _DRIVER_CAPTURES_DEPENDENT_LAUNCH
        ),
    }


def _max_cluster(device: int, block: int, shared: int) -> int:
    """A power of two. A MIG slice or a small GPU may have room for only a few blocks."""
    try:
        blocks = _ask_for_cluster(device, block, shared)
    except (ImportError, OSError, RuntimeError, CompileException):
        return 1  # always safe, and `device_info` must work without a compiler
    return 1 << (max(1, min(blocks, _PORTABLE_CLUSTER)).bit_length() - 1)


def _ask_for_cluster(device: int, block: int, shared: int) -> int:
    """The driver answers for a kernel, so it is shown one whose block fills a multiprocessor."""
    with cupy.cuda.Device(device):
        runtime.memGetInfo()  # binds the device's context to this thread
        kernel = _empty_kernel()
        kernel.max_dynamic_shared_size_bytes = shared
        return largest_cluster(kernel, block, shared)


@cache
def _empty_kernel() -> Any:
    """Kept, as unloading it would wait for the device, perhaps during a capture."""
    return cupy.RawKernel(_EMPTY_KERNEL, "cupyops_empty")


def _compiles_wide_swaps() -> bool:
    try:
        return bool(nvrtc.getVersion() >= (12, 3))
    except (ImportError, OSError, RuntimeError):  # no compiler, which `device_info` reports
        return False


def _require_supported(name: str, capability: int) -> None:
    if capability < _LEAST_CAPABILITY:
        raise UnsupportedDeviceError(
            f"{name} is sm_{capability}, and cupyops needs sm_{_LEAST_CAPABILITY} (Volta) or later"
        )
    if capability < _LEAST_CAPABILITY_OF_CUDA_13 and runtime.runtimeGetVersion() >= 13000:
        raise UnsupportedDeviceError(
            f"{name} is sm_{capability}, which CUDA 13 cannot compile for; "
            "install cupyops with the cuda12 extra instead"
        )
