"""Runs cupyops with other tuned numbers, or with a clock on each launch."""

import importlib
import pkgutil
import statistics
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from typing import Any

import cupy

from cupyops import _planning
from cupyops._runtime.backend import Launcher
from cupyops._runtime.devices import backends
from cupyops._runtime.dispatch import observed
from cupyops._runtime.gpu import GpuBackend, current_device
from cupyops._runtime.program import Program
from cupyops._runtime.source import Entry, instantiation, pack

from . import timing
from .cases import Call, Case
from .libraries import bind, hooks
from .workload import OURS

Variant = tuple[str, dict[str, Any]]  # the name of a planner's dataclass, and fields to change

_LAUNCH_ROUNDS = 5


def current() -> GpuBackend:
    return backends[current_device()]


def _tuning(name: str, fields: dict[str, Any]) -> object:
    for found in pkgutil.walk_packages(_planning.__path__, f"{_planning.__name__}."):
        if kind := getattr(importlib.import_module(found.name), name, None):
            return kind(**{k: tuple(v) if isinstance(v, list) else v for k, v in fields.items()})
    raise ValueError(f"no planner has a class named {name}")


def with_variant(variant: Variant) -> GpuBackend:
    return GpuBackend(current().device, replace(current().spec, tunings=(_tuning(*variant),)))


@contextmanager
def using(backend: GpuBackend) -> Iterator[None]:
    before, backends[backend.device] = current(), backend
    try:
        yield
    finally:
        backends[backend.device] = before


def tuned(variant: Variant | None) -> AbstractContextManager[None]:
    return using(current() if variant is None else with_variant(variant))


def compile_only(call: Call) -> None:
    """Compile the kernels of a cupyops call, without running those that write its result."""
    programs: list[Program] = []
    observed(programs.append, call)
    current().launchers([pack(each).entry for program in programs for each in program.launches])


class _Clocked(GpuBackend):
    def __init__(self, like: GpuBackend) -> None:
        super().__init__(like.device, like.spec)
        self.launches: list[tuple[str, cupy.cuda.Event, cupy.cuda.Event]] = []

    def _compile(self, entry: Entry) -> Launcher:
        function, name = super()._compile(entry), instantiation(entry.kernel)

        def clocked(*arguments: Any) -> None:
            start = timing.event()
            function(*arguments)
            self.launches.append((name, start, timing.event()))

        return clocked


def launch_times(case: Case) -> list[tuple[str, float]]:
    """Each launch of a cupyops call, and its seconds. The events add a little to every one."""
    backend = _Clocked(current())
    with using(backend), hooks(OURS, case.work):
        call = bind(OURS, case.work, case.arrays)
        call()
        backend.launches.clear()
        timing.rounds(call, _LAUNCH_ROUNDS, case.reset)
    count = len(backend.launches) // _LAUNCH_ROUNDS
    samples = [timing.seconds(start, end) for _, start, end in backend.launches]
    return [(backend.launches[i][0], statistics.median(samples[i::count])) for i in range(count)]
