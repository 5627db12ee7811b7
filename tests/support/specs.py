"""Real cards by their published limits, and small devices that force every fallback."""

from dataclasses import replace

from cupyops._core.device import DeviceSpec
from cupyops._planning.common.small import SmallTuning

KB, MB = 2**10, 2**20


def _nvidia(name, arch, multiprocessors, threads, blocks, shared, l2, cluster=1):
    return DeviceSpec(
        name=name,
        vendor="nvidia",
        arch=arch,
        warp_size=32,
        max_threads_per_block=1024,
        max_threads_per_multiprocessor=threads,
        max_blocks_per_multiprocessor=blocks,
        multiprocessors=multiprocessors,
        max_grid=2**31 - 1,
        max_launch_threads=(2**31 - 1) * 1024,
        shared_per_block=shared - (0 if arch == "sm_75" else KB),
        shared_per_multiprocessor=shared,
        registers_per_multiprocessor=64 * KB,
        l2_bytes=l2,
        max_cluster=cluster,
        max_swap_bytes=16 if int(arch.removeprefix("sm_")) >= 90 else 8,
        has_dependent_launch=int(arch.removeprefix("sm_")) >= 90,
    )


def _amd(name, arch, warp_size, multiprocessors, l2, shared=64 * KB):
    return DeviceSpec(
        name=name,
        vendor="amd",
        arch=arch,
        warp_size=warp_size,
        max_threads_per_block=1024,
        max_threads_per_multiprocessor=2048,
        max_blocks_per_multiprocessor=2048 // warp_size,
        multiprocessors=multiprocessors,
        max_grid=2**31 - 1,
        max_launch_threads=2**32 - 1,
        shared_per_block=shared,
        shared_per_multiprocessor=shared,
        registers_per_multiprocessor=64 * KB,
        l2_bytes=l2,
    )


T4 = _nvidia("T4", "sm_75", 40, 1024, 16, 64 * KB, 4 * MB)
A100 = _nvidia("A100", "sm_80", 108, 2048, 32, 164 * KB, 40 * MB)
RTX3090 = _nvidia("RTX 3090", "sm_86", 82, 1536, 16, 100 * KB, 6 * MB)
RTX4090 = _nvidia("RTX 4090", "sm_89", 128, 1536, 24, 100 * KB, 72 * MB)
H100 = _nvidia("H100", "sm_90", 132, 2048, 32, 228 * KB, 50 * MB, cluster=8)
B200 = _nvidia("B200", "sm_100", 148, 2048, 32, 228 * KB, 126 * MB, cluster=8)
RTX5090 = _nvidia("RTX 5090", "sm_120", 170, 1536, 24, 100 * KB, 96 * MB, cluster=8)
MI250 = _amd("MI250", "gfx90a", 64, 104, 8 * MB)
MI300X = _amd("MI300X", "gfx942", 64, 304, 4 * MB)
MI355X = _amd("MI355X", "gfx950", 64, 256, 4 * MB, shared=160 * KB)
RX7900 = _amd("RX 7900", "gfx1100", 32, 48, 6 * MB)

CARDS = (T4, A100, RTX3090, RTX4090, H100, B200, RTX5090, MI250, MI300X, MI355X, RX7900)


def specialised(spec):
    """No problem counts as small, so that a test's arrays reach the kernels that large ones do."""
    return replace(spec, tunings=(*spec.tunings, SmallTuning(extent=0)))


def cramped(spec):
    """Tiny grids and blocks, little shared memory, no clusters, and 64-bit offsets throughout."""
    return replace(
        specialised(spec),
        name=f"cramped {spec.name}",
        max_threads_per_block=128,
        max_threads_per_multiprocessor=256,
        multiprocessors=2,
        max_grid=3,
        shared_per_block=12 * KB,
        shared_per_multiprocessor=16 * KB,
        max_cluster=1,
        max_swap_bytes=8,
        max_narrow_offset=0,
    )


# An H100 that a small problem can fill, and a 64-lane card that is short of everything.
SIM32 = replace(specialised(H100), name="two H100 multiprocessors", multiprocessors=2)
SIM64 = cramped(MI300X)
