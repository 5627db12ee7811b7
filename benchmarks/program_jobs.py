"""Runs whole programs in a worker process, which has `install()` either always or never."""

import gc
import time
from functools import lru_cache
from typing import Any

import cupy as cp
import numpy as np

import cupyops

from . import programs


@lru_cache(maxsize=1)
def _data(name: str) -> tuple[np.ndarray, ...]:
    return programs.load(name).make(np.random.default_rng(0))


def prepare(name: str, installed: bool) -> dict[str, Any]:
    """Make the data on the host, which leaves the compiler untouched."""
    cp.get_default_memory_pool().free_all_blocks()
    _data(name)
    if installed:
        cupyops.uninstall()  # so that the report counts this program alone
        cupyops.install()
    return {"tolerance": programs.load(name).TOLERANCE}


def run(name: str, variation: int) -> dict[str, Any]:
    """One run by the wall clock, from an idle GPU to an idle GPU."""
    program = programs.load(name)
    arguments = [
        cp.array(np.ascontiguousarray(each)) if isinstance(each, np.ndarray) else each
        for each in program.vary(variation, *_data(name))
    ]
    gc.collect()
    cp.cuda.runtime.deviceSynchronize()
    began = time.perf_counter()
    results = program.run(*arguments)
    cp.cuda.runtime.deviceSynchronize()
    ms = round(1e3 * (time.perf_counter() - began), 3)
    return {"ms": ms, "arrays": list(map(cp.asnumpy, results)), "hooks": str(cupyops.report())}
