"""What the examples share: the array module, the size flag and the timing.

On a GPU, `cp` is CuPy, and `ndimage` and `special` are those of cupyx.scipy, with nothing changed.
"""

import argparse
import time

import numpy as np

import cupyops

PROBLEM = cupyops.device_info()["problem"]


class HostPath:
    """CuPy's spellings on NumPy arrays: the function in cupyops, or else the one in NumPy."""

    asnumpy = staticmethod(np.asarray)

    def __getattr__(self, name):
        return getattr(cupyops, name, None) or getattr(np, name)


if PROBLEM:
    cp = special = HostPath()
    ndimage = cupyops.ndimage
else:
    import cupy as cp
    from cupyx.scipy import ndimage, special

__all__ = ["compare", "cp", "ndimage", "size_flag", "special"]


def size_flag(description, meaning, default):
    parser = argparse.ArgumentParser(description=description)
    default = default // 50 if PROBLEM else default
    parser.add_argument("--size", type=int, default=default, help=f"{meaning} ({default:,})")
    size = parser.parse_args().size
    if size < 1:
        parser.error("--size must be at least 1")
    return size


def timed(job):
    """The job's result on the host, and its best time in milliseconds. The first run compiles."""
    times = []
    for _ in range(1 if PROBLEM else 4):
        cupyops.synchronize()
        start = time.perf_counter()
        result = job()
        cupyops.synchronize()
        times.append(time.perf_counter() - start)
    return cp.asnumpy(result), 1e3 * min(times)


def compare(job, expected, tolerance, without=None):
    """Time `job` with and without cupyops, and check it, relative to the largest expected value.

    `without` is the job as it must be written when CuPy alone cannot run it.
    """
    if PROBLEM:
        print(f"{PROBLEM}\nRunning on the host path (NumPy); there is no CuPy time to compare.")
        runs = {"host path": timed(job)}
    else:
        runs = {"CuPy alone": timed(without or job)}
        with cupyops.install():
            runs["with cupyops"] = timed(job)
    for name, (result, milliseconds) in runs.items():
        error = np.abs(result - expected).max() / np.abs(expected).max()
        print(f"{name:14}{milliseconds:10.2f} ms   error {error:.1e}")
    cupyops.synchronize()  # raises for any bad value that a kernel has met
    if not error <= tolerance:  # of the last run, which is ours
        raise SystemExit(f"The result differs from NumPy's by more than {tolerance}.")
    print("The result agrees with NumPy.")
