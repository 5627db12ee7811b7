"""Decides which process runs a whole program, and when.

CuPy alone and `install()` each have their own process. In a shared one, the second to run a
variation would find its shapes in the caches of cuBLAS and of the memory pool.
"""

import os
import shutil
import statistics
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from .agreement import mismatch
from .report import INSTALLED
from .workers import Worker
from .workload import CUPY

SIDES = (CUPY, INSTALLED)


def _prepare(worker: Worker, name: str, side: str) -> dict[str, Any]:
    return worker.call("program_jobs.prepare", name, side == INSTALLED)


def _first_run(name: str, side: str, **environment: str) -> dict[str, Any]:
    with Worker(**environment) as worker:
        if "failure" in (reply := _prepare(worker, name, side)):
            return reply
        reply = worker.call("program_jobs.run", name, 0)
    return reply if "failure" in reply else {"ms": reply["ms"]}


def _cold_run(name: str, side: str, cache: str) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as empty:
        result = _first_run(name, side, CUPY_CACHE_DIR=empty, CUDA_CACHE_DISABLE="1")
        shutil.copytree(empty, cache, dirs_exist_ok=True)
    return result


def first_runs(names: Sequence[str], cache: str | None) -> dict[str, dict[str, Any]]:
    """Run each program once on each side, in fresh processes, several at a time.

    Given a `cache` folder, each starts with an empty disk cache, and its kernels are then copied
    there. Given none, they use and fill the usual one.
    """
    with ThreadPoolExecutor(max((os.cpu_count() or 1) // 2, 1)) as threads:
        started = {
            (name, side): threads.submit(_cold_run, name, side, cache)
            if cache
            else threads.submit(_first_run, name, side)
            for side in reversed(SIDES)
            for name in names
        }
    return {name: {side: started[name, side].result() for side in SIDES} for name in names}


def timed_runs(workers: dict[str, Worker], name: str, repeats: int) -> dict[str, Any]:
    """A warm-up, then `repeats` variations. The sides take turns to go first."""
    with ThreadPoolExecutor(len(SIDES)) as threads:
        ready = list(threads.map(lambda side: _prepare(workers[side], name, side), SIDES))
    for side, reply in zip(SIDES, ready, strict=True):
        if "failure" in reply:
            return {"failure": f"{side}: {reply['failure']}"}

    samples: dict[str, list[float]] = {side: [] for side in SIDES}
    wrong = None
    for variation in range(repeats + 1):
        replies = {}
        for side in reversed(SIDES) if variation % 2 else SIDES:
            replies[side] = reply = workers[side].call("program_jobs.run", name, variation)
            if "failure" in reply:
                return {"failure": f"{side}: {reply['failure']}"}
            if variation:
                samples[side].append(reply["ms"])
        arrays = [replies[side]["arrays"] for side in SIDES]
        wrong = wrong or mismatch(*arrays, ready[0]["tolerance"])
    return {
        "ms": {side: statistics.median(samples[side]) for side in SIDES},
        "samples": samples,
        "hooks": replies[INSTALLED]["hooks"],
        "failure": wrong,
    }
