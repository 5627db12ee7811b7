"""Shows the launches that a call would make."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from cupyops._fusion import notes
from cupyops._runtime.dispatch import HostPathTaken, current_observer, observed
from cupyops._runtime.program import Program
from cupyops._runtime.source import instantiation


@dataclass(frozen=True)
class KernelLaunch:
    kernel: str
    grid: int
    block: int
    shared_memory: int  # dynamic, in bytes


@dataclass(frozen=True)
class FusedLine:
    """A statement, or a part of one, that `fuse` took or left."""

    file: str
    line: int
    operations: tuple[str, ...]  # each of which would take CuPy a kernel or more
    kernels: int
    reason: str | None  # why it was not fused

    def __str__(self) -> str:
        kernels = "1 kernel" if self.kernels == 1 else f"{self.kernels} kernels"
        fused = f"{kernels} for {', '.join(self.operations)}"
        outcome = f"not fused: {self.reason}" if self.reason else fused
        return f"{os.path.basename(self.file)}:{self.line}: {outcome}"


@dataclass(frozen=True)
class Explanation:
    """What `explain` found. Print it, or read its fields."""

    launches: tuple[KernelLaunch, ...]
    scratch: int  # bytes
    on_host: bool
    lines: tuple[FusedLine, ...] = ()  # of a fused function, each outcome once

    def __str__(self) -> str:
        if self.on_host:
            return "host path: NumPy, no kernels"
        lines = [
            f"{each.kernel}  grid={each.grid} block={each.block} shared={each.shared_memory}"
            for each in self.launches
        ]
        scratch = f"scratch: {self.scratch:,} bytes"
        return "\n".join([*map(str, self.lines), *(lines or ["no kernels"]), scratch])

    __repr__ = __str__


@dataclass(eq=False)
class _Observer:
    programs: list[Program] = field(default_factory=list)
    lines: list[FusedLine] = field(default_factory=list)

    def __call__(self, program: Program) -> None:
        self.programs.append(program)

    def around(self, statement: notes.Statement, array: Any, call: Callable[[], Any]) -> Any:
        first, result = len(self.programs), call()
        if current_observer() is self:  # and not in another thread
            kernels = sum(len(each.launches) for each in self.programs[first:])
            self.lines.append(
                FusedLine(*statement, kernels, result if type(result) is str else None)
            )
        return result


def explain(func: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Explanation:
    """The kernels, grids, blocks, shared memory and scratch that `func(*args, **kwargs)` would use.

    No argument is written to. Steps that later ones depend on, such as counting a mask, do run.
    For a function under `fuse`, it also says what each line fused, or why it did not.

    >>> import cupyops
    >>> cupyops.explain(cupyops.take, [10, 20], [1])
    host path: NumPy, no kernels
    """
    observer = _Observer()
    programs = observer.programs
    try:
        with notes.listening(observer):
            observed(observer, lambda: func(*args, **kwargs))
        on_host = False
    except HostPathTaken:
        on_host = True
    launches = tuple(
        KernelLaunch(instantiation(each.kernel), each.grid, each.kernel.block, each.shared)
        for program in programs
        for each in program.launches
    )
    scratch = sum(each.temporary_bytes + each.shared_scratch for each in programs)
    return Explanation(launches, scratch, on_host, tuple(dict.fromkeys(observer.lines)))
