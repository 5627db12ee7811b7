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
from .report import INSTALLED, sides_of
from .workers import Worker
from .workload import CUPY


def _prepare(worker: Worker, name: str, side: str) -> dict[str, Any]:
    return worker.call("program_jobs.prepare", name, side)


def first_run(worker: Worker, name: str, side: str) -> dict[str, Any]:
    if "failure" in (reply := _prepare(worker, name, side)):
        return reply
    reply = worker.call("program_jobs.run", name, 0)
    return reply if "failure" in reply else {"ms": reply["ms"]}


def _first_run(name: str, side: str, **environment: str) -> dict[str, Any]:
    with Worker(**environment) as worker:
        return first_run(worker, name, side)


def _cold_run(name: str, side: str, cache: str, **environment: str) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as empty:
        result = _first_run(name, side, CUPY_CACHE_DIR=empty, CUDA_CACHE_DISABLE="1", **environment)
        shutil.copytree(empty, cache, dirs_exist_ok=True)
    return result


def first_runs(
    names: Sequence[str], cache: str | None, **environment: str
) -> dict[str, dict[str, Any]]:
    """Run each program once on each side, in fresh processes, several at a time.

    Given a `cache` folder, each starts with an empty disk cache, and its kernels are then copied
    there. Given none, they use and fill the usual one.
    """
    sides = sides_of(names)
    with ThreadPoolExecutor(os.cpu_count()) as threads:
        started = {
            (name, side): threads.submit(_cold_run, name, side, cache, **environment)
            if cache
            else threads.submit(_first_run, name, side, **environment)
            for side in reversed(sides)
            for name in names
        }
    return {name: {side: started[name, side].result() for side in sides} for name in names}


def timed_runs(workers: dict[str, Worker], name: str, repeats: int) -> dict[str, Any]:
    """A warm-up, then `repeats` variations. The sides take turns to go first."""
    sides = list(workers)
    with ThreadPoolExecutor(len(sides)) as threads:
        ready = list(threads.map(lambda side: _prepare(workers[side], name, side), sides))
    for side, reply in zip(sides, ready, strict=True):
        if "failure" in reply:
            return {"failure": f"{side}: {reply['failure']}"}

    samples: dict[str, list[float]] = {side: [] for side in sides}
    wrong = None
    for variation in range(repeats + 1):
        replies = {}
        for side in reversed(sides) if variation % 2 else sides:
            replies[side] = reply = workers[side].call("program_jobs.run", name, variation)
            if "failure" in reply:
                return {"failure": f"{side}: {reply['failure']}"}
            if variation:
                samples[side].append(reply["ms"])
        for side in sides[1:]:
            arrays = replies[CUPY]["arrays"], replies[side]["arrays"]
            wrong = wrong or mismatch(*arrays, ready[0]["tolerance"])
    return {
        "ms": {side: statistics.median(samples[side]) for side in sides},
        "samples": samples,
        "hooks": replies[INSTALLED]["hooks"],
        "failure": wrong,
    }
