"""`profile`: which lines of a program were served, which were not, and what each cost."""

import sys
import threading
import time
from copy import deepcopy

from cupyops._dropin import calls, profile_text
from cupyops._dropin.calls import Site, Tally
from cupyops._dropin.findings import ProfileRow, Times, Wait, rows_of, times_of, waits_of
from cupyops._dropin.fusible import Fusible, fusible_statements
from cupyops._dropin.switch import set_outer_layer
from cupyops._dropin.watching import watch

_ROWS_SHOWN = 20
_HINTS_SHOWN = 5

_lock = threading.Lock()  # for opening and closing


class Profile:
    """Records while its `with` block lasts. Print it, or read its properties.

    Reading it, and the end of the block, wait for the GPU to finish the calls that were timed.
    """

    def __init__(self) -> None:
        self._table: dict[Site, Tally] = {}
        self._opened_at: float | None = None
        self._earlier_seconds = 0.0  # of the blocks that have ended

    def __enter__(self) -> "Profile":
        with _lock:
            if self._opened_at is not None:
                raise RuntimeError("this profile is already recording")
            if not calls.tables:
                set_outer_layer(watch)
            with calls.lock:
                calls.tables.append(self._table)
            self._opened_at = time.perf_counter()
        return self

    def __exit__(self, *error: object) -> None:
        try:
            _read_timers()
        finally:
            with _lock:
                self._earlier_seconds, self._opened_at = self._wall_seconds(), None
                with calls.lock:
                    calls.tables[:] = [table for table in calls.tables if table is not self._table]
                if not calls.tables:
                    set_outer_layer(None)

    @property
    def times(self) -> Times:
        """The wall time, and where it went."""
        return times_of(self._tallies(), self._wall_seconds())

    @property
    def rows(self) -> list[ProfileRow]:
        """One for each line and call, by file and line."""
        return rows_of(self._tallies())

    @property
    def waits(self) -> list[Wait]:
        """The lines that waited for the GPU, the longest wait first."""
        return waits_of(self._tallies())

    @property
    def fusible(self) -> list[Fusible]:
        """The statements that `fuse` would run in fewer kernels, the costliest first."""
        return fusible_statements(self._tallies())

    def text(self, rows: int | None = None, hints: int | None = None) -> str:
        """What printing shows, but with the costliest `rows` rows, and `hints` lines in each of the
        two lists below them. None means all."""
        return profile_text.text(self.times, self.rows, self.waits, self.fusible, rows, hints)

    def __str__(self) -> str:
        return self.text(_ROWS_SHOWN, _HINTS_SHOWN)

    __repr__ = __str__

    def _tallies(self) -> dict[Site, Tally]:
        """A copy, as other threads may still be recording."""
        _read_timers()
        with calls.lock:
            return deepcopy(self._table)

    def _wall_seconds(self) -> float:
        since = 0.0 if self._opened_at is None else time.perf_counter() - self._opened_at
        return self._earlier_seconds + since


def _read_timers() -> None:
    if timers := sys.modules.get("cupyops._dropin.timers"):
        timers.read_intervals()


def profile() -> Profile:
    """Record the calls of a `with` block, from every thread, by the line that made them.

    It shows direct calls of cupyops, and CuPy's spellings that `install` serves. It sets no hooks.
    Printed, it gives the wall time and the share of the served calls, the costliest lines, those
    that wait for the GPU, and those that `fuse` would speed up.

    >>> import cupyops
    >>> with cupyops.profile() as p:
    ...     _ = cupyops.take([10, 20], [1])
    >>> [(row.call, row.served, row.passed) for row in p.rows]
    [('cupyops.take', 0, {'no GPU array, so NumPy ran it': 1})]
    """
    return Profile()
