"""Reads a GPU's limits and features from the driver."""

import cupy
from cupy.cuda import runtime

from cupyops._core.device import DeviceSpec

_PORTABLE_CLUSTER = 8  # the largest cluster that every device with clusters can launch
_CLUSTER_LAUNCH = 120  # cudaDevAttrClusterLaunch, which CuPy does not name


def read_spec(device: int) -> DeviceSpec:
    properties = runtime.getDeviceProperties(device)
    attributes = cupy.cuda.Device(device).attributes
    warp_size = attributes["WarpSize"]
    threads = attributes["MaxThreadsPerMultiProcessor"]
    shared = max(
        attributes["MaxSharedMemoryPerBlock"], attributes.get("MaxSharedMemoryPerBlockOptin", 0)
    )
    if runtime.is_hip:
        arch, has_clusters = properties["gcnArchName"].decode().partition(":")[0], False
        max_launch_threads = 2**32 - 1  # the dispatch packet counts threads in 32 bits
    else:
        arch = f"sm_{properties['major']}{properties['minor']}"
        has_clusters = bool(runtime.deviceGetAttribute(_CLUSTER_LAUNCH, device))
        max_launch_threads = attributes["MaxGridDimX"] * attributes["MaxThreadsPerBlock"]
    return DeviceSpec(
        name=properties["name"].decode(),
        vendor="amd" if runtime.is_hip else "nvidia",
        arch=arch,
        warp_size=warp_size,
        max_threads_per_block=attributes["MaxThreadsPerBlock"],
        max_threads_per_multiprocessor=threads,
        max_blocks_per_multiprocessor=(
            attributes.get("MaxBlocksPerMultiprocessor") or threads // warp_size
        ),
        multiprocessors=attributes["MultiProcessorCount"],
        max_grid=attributes["MaxGridDimX"],
        max_launch_threads=max_launch_threads,
        shared_per_block=shared,
        shared_per_multiprocessor=attributes.get("MaxSharedMemoryPerMultiprocessor") or shared,
        registers_per_multiprocessor=(
            attributes.get("MaxRegistersPerMultiprocessor") or attributes["MaxRegistersPerBlock"]
        ),
        l2_bytes=attributes["L2CacheSize"],
        max_cluster=_PORTABLE_CLUSTER if has_clusters else 1,
    )
