"""`profile`: which lines of a program were served, which were not, and what each cost."""

import linecache
import os
import sys
import textwrap
import threading
from dataclasses import dataclass

from cupyops._dropin import calls
from cupyops._dropin.calls import Site, Tally
from cupyops._dropin.switch import set_outer_layer
from cupyops._dropin.watching import watch

_HEADINGS = ("Line", "Call", "Served", "Passed on", "GPU ms", "Compiling ms", "Source")
_NUMBERS = range(2, 6)  # the columns that are aligned to the right
_SOURCE_WIDTH = 60

_lock = threading.Lock()  # for opening and closing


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


class Profile:
    """Records while its `with` block lasts. Print it, or read `rows`."""

    def __init__(self) -> None:
        self._table: dict[Site, Tally] = {}

    def __enter__(self) -> "Profile":
        with _lock:
            if any(table is self._table for table in calls.tables):
                raise RuntimeError("this profile is already recording")
            if not calls.tables:
                set_outer_layer(watch)
            with calls.lock:
                calls.tables.append(self._table)
        return self

    def __exit__(self, *error: object) -> None:
        with _lock:
            with calls.lock:
                calls.tables[:] = [table for table in calls.tables if table is not self._table]
            if not calls.tables:
                set_outer_layer(None)

    @property
    def rows(self) -> list[ProfileRow]:
        """By file and line. Waits for the GPU to finish the calls that were timed."""
        if timers := sys.modules.get("cupyops._dropin.timers"):
            timers.read_intervals()
        with calls.lock:
            return [
                ProfileRow(
                    *site,
                    tally.served,
                    dict(tally.passed),
                    dict(tally.raised),
                    tally.captured,
                    tally.gpu_seconds,
                    tally.compile_seconds,
                )
                for site, tally in sorted(self._table.items())
            ]

    def __str__(self) -> str:
        if not (rows := self.rows):
            return "cupyops profile: no call of cupyops, or of a function that it serves"
        table = [_HEADINGS, *map(_cells, rows), ("Total", "", *_figures(rows), "")]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = []
        for cells, notes in zip(table, [[], *map(_notes, rows), []], strict=True):
            aligned = [
                cell.rjust(width) if column in _NUMBERS else cell.ljust(width)
                for column, (cell, width) in enumerate(zip(cells, widths, strict=True))
            ]
            lines += ["  ".join(aligned).rstrip(), *[" " * (widths[0] + 4) + n for n in notes]]
        return "\n".join(lines)

    __repr__ = __str__


def profile() -> Profile:
    """Record the calls of a `with` block, from every thread, by the line that made them.

    It shows direct calls of cupyops, and CuPy's spellings that `install` serves. It sets no hooks.

    >>> import cupyops
    >>> with cupyops.profile() as p:
    ...     _ = cupyops.take([10, 20], [1])
    >>> [(row.call, row.served, row.passed) for row in p.rows]
    [('cupyops.take', 0, {'no GPU array, so NumPy ran it': 1})]
    """
    return Profile()


def _cells(row: ProfileRow) -> tuple[str, ...]:
    source = textwrap.shorten(linecache.getline(row.file, row.line), 2 * _SOURCE_WIDTH)
    source = source if len(source) <= _SOURCE_WIDTH else source[: _SOURCE_WIDTH - 3] + "..."
    return f"{_shortened(row.file)}:{row.line}", row.call, *_figures([row]), source


def _figures(rows: list[ProfileRow]) -> tuple[str, ...]:
    return (
        f"{sum(row.served for row in rows):,}",
        f"{sum(sum(row.passed.values()) for row in rows):,}",
        f"{1000 * sum(row.gpu_seconds for row in rows):,.3f}",
        f"{1000 * sum(row.compile_seconds for row in rows):,.1f}",
    )


def _notes(row: ProfileRow) -> list[str]:
    return [
        *[f"{count:,} passed on: {reason}" for reason, count in row.passed.items()],
        *[f"{count:,} raised {error}" for error, count in row.raised.items()],
        *([f"{row.captured:,} captured in a graph, and not timed"] if row.captured else []),
    ]


def _shortened(file: str) -> str:
    """Relative to the innermost folder on the module search path that holds it."""
    folders = [os.path.join(folder, "") for folder in sys.path if os.path.isabs(folder)]
    return min([file, *[file.removeprefix(folder) for folder in folders]], key=len)
