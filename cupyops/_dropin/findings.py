"""What a profile shows, summed from the tallies of its sites."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from cupyops._dropin.calls import Site, Tally


@dataclass(frozen=True)
class Times:
    """Where a profile's wall time went, in seconds."""

    wall: float
    served: float  # the GPU time of the calls that ran our kernels
    passed: float  # the GPU time of the calls that went to CuPy
    compiling: float

    @property
    def rest(self) -> float:
        """What is left of the wall time. The others overlap if there are several streams."""
        return max(0.0, self.wall - self.served - self.passed - self.compiling)


@dataclass(frozen=True)
class ProfileRow:
    """The calls of one function from one line."""

    file: str
    line: int
    call: str
    served: int  # calls that ran our kernels
    passed: dict[str, int]  # calls that CuPy or NumPy ran, by reason
    raised: dict[str, int]  # calls that ended in an error of ours, by its type
    captured: int  # calls, of any of those kinds, that went into a graph and were not timed
    gpu_seconds: float
    compile_seconds: float


@dataclass(frozen=True)
class Wait:
    """The times that one function, called from one line, waited for the GPU."""

    file: str
    line: int
    call: str
    count: int
    seconds: float  # on the host


def times_of(table: dict[Site, Tally], wall: float) -> Times:
    tallies = table.values()
    served = sum(tally.gpu_seconds - tally.passed_gpu_seconds for tally in tallies)
    passed = sum(tally.passed_gpu_seconds for tally in tallies)
    return Times(wall, served, passed, sum(tally.compile_seconds for tally in tallies))


def rows_of(table: dict[Site, Tally]) -> list[ProfileRow]:
    lines = _by_line(table, lambda tally: tally.calls)
    return [summed(*where, tallies) for where, tallies in lines]


def summed(file: str, line: int, call: str, parts: list[Tally] | list[ProfileRow]) -> ProfileRow:
    return ProfileRow(
        file,
        line,
        call,
        sum(part.served for part in parts),
        dict(sum((Counter(part.passed) for part in parts), Counter[str]())),
        dict(sum((Counter(part.raised) for part in parts), Counter[str]())),
        sum(part.captured for part in parts),
        sum(part.gpu_seconds for part in parts),
        sum(part.compile_seconds for part in parts),
    )


def waits_of(table: dict[Site, Tally]) -> list[Wait]:
    waits = [
        Wait(*where, sum(t.waits for t in tallies), sum(t.wait_seconds for t in tallies))
        for where, tallies in _by_line(table, lambda tally: tally.waits)
    ]
    return sorted(waits, key=lambda wait: -wait.seconds)


def _by_line(
    table: dict[Site, Tally], is_wanted: Callable[[Tally], object]
) -> list[tuple[tuple[str, int, str], list[Tally]]]:
    lines = defaultdict(list)
    for site, tally in table.items():
        if is_wanted(tally):
            lines[site.file, site.line, site.call].append(tally)
    return sorted(lines.items())
