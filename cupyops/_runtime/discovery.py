"""Reads a GPU's limits and features from the driver."""

from typing import Any

from cupy.cuda import nvrtc, runtime

from cupyops._core.device import DeviceSpec
from cupyops._core.errors import UnsupportedDeviceError

_PORTABLE_CLUSTER = 8  # the largest cluster that every device with clusters can launch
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
    return {
        "vendor": "nvidia",
        "arch": f"sm_{capability}",
        "max_blocks_per_multiprocessor": properties["maxBlocksPerMultiProcessor"],
        "max_launch_threads": properties["maxGridSize"][0] * properties["maxThreadsPerBlock"],
        "shared_per_block": max(
            properties["sharedMemPerBlock"], properties["sharedMemPerBlockOptin"]
        ),
        "shared_per_multiprocessor": properties["sharedMemPerMultiprocessor"],
        "registers_per_multiprocessor": properties["regsPerMultiprocessor"],
        "max_cluster": _PORTABLE_CLUSTER if has_clusters else 1,
        "max_swap_bytes": 16 if capability >= 90 and _compiles_wide_swaps() else 8,
        "has_dependent_launch": (
            capability >= 90 and runtime.driverGetVersion() >= _DRIVER_CAPTURES_DEPENDENT_LAUNCH
        ),
    }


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
