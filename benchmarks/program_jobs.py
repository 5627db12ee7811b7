"""Runs whole programs in a worker process, which has `install()` either always or never."""

import gc
import inspect
import json
import tempfile
import time
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any

import cupy as cp
import numpy as np

import cupyops

from . import kernel_kinds, programs
from .report import FUSED
from .workload import CUPY


@lru_cache(maxsize=3)  # enough for the calls of one library
def _data(make: Callable[..., tuple[np.ndarray, ...]]) -> tuple[np.ndarray, ...]:
    return make(np.random.default_rng(0))


def prepare(name: str, side: str) -> dict[str, Any]:
    """Set up one of `report.sides_of`, and make the data on the host, which compiles nothing.

    This is the only place that tells the sides apart.
    """
    cp.get_default_memory_pool().free_all_blocks()
    if side != CUPY:
        cupyops.uninstall()  # so that the report counts this program alone
        cupyops.install()
    program = programs.load(name)
    if side == FUSED:
        for attribute, function in inspect.getmembers(program, inspect.isfunction):
            setattr(program, attribute, cupyops.fuse(function))
    _data(program.make)
    gc.freeze()  # so that collecting before a run need not walk the libraries
    return {"tolerance": program.TOLERANCE}


def _arguments(name: str, variation: int) -> list[Any]:
    program = programs.load(name)
    arguments = [
        cp.array(np.ascontiguousarray(each)) if isinstance(each, np.ndarray) else each
        for each in program.vary(variation, *_data(program.make))
    ]
    gc.collect()
    cp.cuda.runtime.deviceSynchronize()
    return arguments


def run(name: str, variation: int) -> dict[str, Any]:
    """One run by the wall clock, from an idle GPU to an idle GPU."""
    program, arguments = programs.load(name), _arguments(name, variation)
    began = time.perf_counter()
    results = program.run(*arguments)
    cp.cuda.runtime.deviceSynchronize()
    ms = round(1e3 * (time.perf_counter() - began), 3)
    return {"ms": ms, "arrays": list(map(cp.asnumpy, results)), "hooks": str(cupyops.report())}


def _trace(call: Callable[[], Any]) -> list[dict[str, Any]]:
    from torch import profiler  # whose CUPTI sees every kernel of the process

    with profiler.profile(activities=[profiler.ProfilerActivity.CUDA]) as recording:
        call()
        cp.cuda.runtime.deviceSynchronize()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "trace.json")
        recording.export_chrome_trace(str(path))
        return json.loads(path.read_bytes())["traceEvents"]


def start_profiler() -> None:
    """Pay for its imports and its start. Launches may be slower from here on."""
    _trace(lambda: cp.zeros(1))
    gc.freeze()


def profile(name: str) -> dict[str, Any]:
    """The GPU's time in one run, by kind of kernel."""
    program, arguments = programs.load(name), _arguments(name, 0)
    return kernel_kinds.summarize(_trace(lambda: program.run(*arguments)))
