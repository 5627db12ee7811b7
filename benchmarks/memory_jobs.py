"""Makes calls of ever new sizes under `install()`, in a worker process, and reads its memory."""

import gc
import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

import cupy as cp
import numpy as np
from cupyx.scipy import special

import cupyops

_TARGETS, _WIDTH = 5_000, 8
_SMALLEST, _SIZES = 2**15, 2**18
_STRIDE = 162_013  # odd, so that `_SIZES` calls in a row all differ in size


@cache
def _operations() -> list[Callable[[int], Any]]:
    rng, most = np.random.default_rng(0), _SMALLEST + _SIZES
    table = cp.array(rng.standard_normal((_TARGETS, _WIDTH), np.float32))
    sums = cp.zeros((_TARGETS, _WIDTH), cp.float32)
    i = cp.array(rng.integers(_TARGETS, size=most))
    x = cp.array(rng.standard_normal((most, _WIDTH), np.float32))
    mask = cp.array(rng.random(most) < 0.5)
    return [
        lambda n: cp.take(table, i[:n], axis=0),
        lambda n: cp.add.at(sums, i[:n], x[:n]),
        lambda n: special.softmax(x[:n], -1),
        lambda n: x[:n][mask[:n]],
        lambda n: cp.bincount(i[:n]),
    ]


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    """The threads outlive a stage, so that what they keep is counted."""
    return ThreadPoolExecutor(threads)


def _resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def stage(numbers: range, threads: int) -> dict[str, Any]:
    """Make the calls with these numbers, then read the memory. The hooks stay set."""
    cupyops.install()
    operations = _operations()

    def work(share: range) -> None:
        for number in share:
            operations[number % len(operations)](_SMALLEST + number * _STRIDE % _SIZES)

    list(_pool(threads).map(work, [numbers[first::threads] for first in range(threads)]))
    cp.cuda.runtime.deviceSynchronize()
    gc.collect()
    pool = cp.get_default_memory_pool()
    return {
        "calls": numbers.stop,
        "resident_bytes": _resident_bytes(),
        "python_objects": len(gc.get_objects()),
        "python_blocks": sys.getallocatedblocks(),  # which include what the collector doesn't track
        "pool_used_bytes": pool.used_bytes(),
        "pool_total_bytes": pool.total_bytes(),
        "hooks": str(cupyops.report()),
    }
