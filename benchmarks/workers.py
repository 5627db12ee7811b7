"""Runs GPU work in child processes: many to compile, and one to time.

A kernel that faults leaves its process unable to use the GPU, and one that hangs never returns.
Either way the child is replaced and the run goes on.
"""

import importlib
import multiprocessing
import os
import random
import time
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from multiprocessing.connection import Connection
from typing import Any, Self

from .workload import JAX, TORCH

_PATIENCE = 120  # seconds for one job
_MAX_COMPILERS = 15  # each holds a context and one row's arrays
_JOBS_PER_COMPILER = 2  # with fewer, starting it costs more than it saves


def _describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())}"[:400]


def _serve(pipe: Connection, environment: dict[str, str]) -> None:
    os.environ.update(environment)  # before CuPy reads it
    warnings.filterwarnings("ignore", message=".*is in beta")
    while True:
        name, arguments = pipe.recv()
        jobs = None
        try:
            from . import jobs

            module, _, function = name.rpartition(".")
            owner = importlib.import_module(f".{module}", __package__) if module else jobs
            reply, usable = getattr(owner, function)(*arguments), True
        except Exception as error:
            reply, usable = {"failure": _describe(error)}, jobs is not None and _is_usable(jobs)
        pipe.send((reply, usable))


def _is_usable(jobs: Any) -> bool:
    try:
        jobs.synchronize()
    except RuntimeError:
        return False
    return True


class Worker:
    """Calls the functions of jobs.py, or one named "module.function", in a child process."""

    def __init__(self, **environment: str) -> None:
        self._environment = environment
        self._start()

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._child = context.Process(target=_serve, args=(theirs, self._environment), daemon=True)
        self._child.start()
        theirs.close()

    def call(self, job: str, *arguments: Any) -> Any:
        """The job's result, or `{"failure": reason}`."""
        try:
            self._pipe.send((job, arguments))
            silence = {"failure": f"no answer in {_PATIENCE} s"}, False
            reply, usable = self._pipe.recv() if self._pipe.poll(_PATIENCE) else silence
        except (EOFError, OSError):
            reply, usable = {"failure": "the process died"}, False
        if not usable:
            self.stop()
            self._start()
        return reply

    def stop(self) -> None:
        self._child.kill()
        self._child.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


def _rehearse(rehearsal: str, queue: list[tuple[Any, ...]]) -> None:
    # A failure here is met again, and reported, when the job is timed.
    with Worker() as worker:
        worker.call("load", [])
        while True:
            try:
                job = queue.pop()
            except IndexError:
                return
            worker.call(rehearsal, *job)


@contextmanager
def prepared(
    libraries: Sequence[str], jobs: Sequence[tuple[Any, ...]], rehearsal: str = "rehearse"
) -> Iterator[tuple[Worker, dict[str, Any]]]:
    """Compile for `jobs` (workload, library, ...), then give a worker to time on, and its facts."""
    began = time.perf_counter()
    # PyTorch's kernels come compiled, and JAX keeps none on disk.
    queue = [job for job in jobs if job[1] not in (TORCH, JAX)]
    random.Random(0).shuffle(queue)  # neighbours would compile the same kernels at the same time
    queue.sort(key=lambda job: libraries.index(job[1]))  # the slowest compiler is popped first
    count = min((os.cpu_count() or 1) - 1, _MAX_COMPILERS, len(queue) // _JOBS_PER_COMPILER)
    with Worker() as worker:
        with ThreadPoolExecutor(_MAX_COMPILERS) as threads:
            for _ in range(count):
                threads.submit(_rehearse, rehearsal, queue)
            if (failed := worker.call("load", libraries)) is not None:
                queue.clear()
        machine = failed or worker.call("machine")
        if "failure" in machine:
            raise SystemExit(f"cannot run the benchmarks: {machine['failure']}")
        bandwidth, spent = machine["copy_bytes_per_second"] / 1e12, time.perf_counter() - began
        print(f"{machine['gpu']}: copies at {bandwidth:.2f} TB/s; compiled in {spent:.0f} s")
        yield worker, machine
