"""What a worker process can be asked to do. Arguments and results are plain data."""

import os
import platform
import statistics
import sys
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any
from unittest import mock

import cupy
import numpy as np

import cupyops

from . import backends, timing
from .cases import Case
from .families import case_type
from .libraries import bind, hooks, torch_compile
from .workload import COMPILED, CUPY, OURS, TORCH, Workload

_cases: dict[Workload, Case] = {}  # the last one only


def _release(share: float) -> None:
    """Drop the last case, and empty any pool that holds more than this share of the GPU."""
    _cases.clear()
    limit = share * cupy.cuda.Device().mem_info[1]
    if (pool := cupy.get_default_memory_pool()).total_bytes() > limit:
        pool.free_all_blocks()
    if (torch := sys.modules.get("torch")) and torch.cuda.memory_reserved() > limit:
        torch.cuda.empty_cache()


def case_of(work: Workload) -> Case:
    if work not in _cases:
        _release(1 / 8)
        _cases[work] = case_type(work)(work)
    return _cases[work]


def synchronize() -> None:
    """Raises if a kernel has faulted, after which this process can no longer use the GPU."""
    cupy.cuda.runtime.deviceSynchronize()


def load(libraries: Sequence[str]) -> None:
    """Pay for the context and the slow imports."""
    cupy.zeros(1)
    if TORCH in libraries or COMPILED in libraries:
        import torch

        ones = torch.from_dlpack(cupy.asarray(np.ones(4, np.float32)))
        if COMPILED in libraries:
            torch_compile(lambda x: x + 1)(ones)


def machine() -> dict[str, Any]:
    runtime = cupy.cuda.runtime
    versions = {
        "python": platform.python_version(),
        "cupyops": cupyops.__version__,
        "runtime": runtime.runtimeGetVersion(),
        "driver": runtime.driverGetVersion(),
    }
    for name in ("numpy", "cupy", "torch", "triton", "jax"):
        if name in sys.modules:
            versions[name] = str(sys.modules[name].__version__)
    return {
        "gpu": runtime.getDeviceProperties(runtime.getDevice())["name"].decode(),
        "gpu_bytes": cupy.cuda.Device().mem_info[1],
        "host": f"{platform.platform()}, {os.cpu_count()} cores",
        "versions": versions,
        "date": time.strftime("%Y-%m-%d"),
        "copy_bytes_per_second": timing.copy_bandwidth(),
    }


def rehearse(work: Workload, library: str, variant: backends.Variant | None = None) -> None:
    """Fill the disk caches with what `measure` will need, at little cost in GPU time."""
    if library == CUPY and work.operation.startswith("scatter"):
        work = replace(work, n=min(work.n, 1024))  # the same kernel, and no seconds of contention
    try:
        with backends.tuned(variant):
            call = bind(library, work, case_type(work)(work).arrays)
            if library == CUPY or case_type(work).hooked:
                with hooks(library, work):
                    call()
            elif library == OURS:
                backends.compile_only(call)
            else:
                from torch._inductor.runtime.triton_heuristics import CachingAutotuner

                # Its first run picks a configuration by timing, which must wait for a quiet GPU.
                with mock.patch.object(CachingAutotuner, "run"):
                    call()
            del call
        synchronize()
    finally:
        _release(1 / 32)


def measure(
    work: Workload,
    library: str,
    budget: float,
    variant: backends.Variant | None = None,
    launches: bool = False,
) -> dict[str, Any]:
    case = case_of(work)
    with backends.tuned(variant):
        samples, error, scratch = timing.measure(case, library, budget)
        result = {
            "us": round(1e6 * statistics.median(samples), 2),
            "rounds": len(samples),
            "right": error <= 1,
            "error": f"{error:.3g}",  # text, because JSON has no infinity
        }
        if library == OURS:
            result["scratch"] = scratch
        if launches:
            result["launches"] = [(name, 1e6 * each) for name, each in backends.launch_times(case)]
    return result


def host_arrays(work: Workload) -> list[np.ndarray]:
    case = case_of(work)
    case.reset()
    return [array.get() for array in case.arrays]


def first_call(work: Workload, arrays: Sequence[np.ndarray]) -> dict[str, Any]:
    """Time the first kernel of this process. Uploaded arrays leave the compiler untouched."""
    call = bind(OURS, work, [cupy.asarray(array) for array in arrays])
    synchronize()
    began = time.perf_counter()
    call()
    synchronize()
    return {"ms": round(1e3 * (time.perf_counter() - began), 1)}
