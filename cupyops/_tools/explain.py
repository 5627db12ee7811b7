"""Shows the launches that a call would make."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from cupyops._runtime.dispatch import HostPathTaken, observed
from cupyops._runtime.program import Program
from cupyops._runtime.source import instantiation


@dataclass(frozen=True)
class KernelLaunch:
    kernel: str
    grid: int
    block: int
    shared_memory: int  # dynamic, in bytes


@dataclass(frozen=True)
class Explanation:
    """What `explain` found. Print it, or read its fields."""

    launches: tuple[KernelLaunch, ...]
    scratch: int  # bytes
    on_host: bool

    def __str__(self) -> str:
        if self.on_host:
            return "host path: NumPy, no kernels"
        lines = [
            f"{each.kernel}  grid={each.grid} block={each.block} shared={each.shared_memory}"
            for each in self.launches
        ]
        return "\n".join([*(lines or ["no kernels"]), f"scratch: {self.scratch:,} bytes"])

    __repr__ = __str__


def explain(func: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Explanation:
    """The kernels, grids, blocks, shared memory and scratch that `func(*args, **kwargs)` would use.

    No argument is written to. Steps that later ones depend on, such as counting a mask, do run.

    >>> import cupyops
    >>> cupyops.explain(cupyops.take, [10, 20], [1])
    host path: NumPy, no kernels
    """
    programs: list[Program] = []
    try:
        observed(programs.append, lambda: func(*args, **kwargs))
        on_host = False
    except HostPathTaken:
        on_host = True
    launches = tuple(
        KernelLaunch(instantiation(each.kernel), each.grid, each.kernel.block, each.shared)
        for program in programs
        for each in program.launches
    )
    scratch = sum(each.temporary_bytes + each.shared_scratch for each in programs)
    return Explanation(launches, scratch, on_host)
