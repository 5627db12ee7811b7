"""The host's side of faults.cuh: raises the errors for the bad values that kernels have met.

Each call that may meet one takes a *ticket*, which its kernels write beside the value. A kernel may
go on reporting after its error has been raised, and so may the call's later kernels, but a ticket
that has been seen is not raised again. A graph replays one ticket for ever, so its entry is erased
instead, once the current stream has finished.
"""

import atexit
import sys
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from traceback import format_exception_only
from typing import Any

import numpy as np

from cupyops._core.checks import MAX_SITES, by_site

_ENTRY = np.dtype([("value", "u8"), ("limit", "i8"), ("ticket", "u8"), ("padding", "u8")])

IN_GRAPH = 1  # the ticket of every captured call; 0 is that of an empty entry
LOG_BYTES = MAX_SITES * _ENTRY.itemsize


def is_late(error: BaseException) -> bool:
    """Whether an error is about an earlier call than the one that raised it."""
    return "cupyops_late" in vars(error)


class FaultLog:
    """One device's. As it stands it serves a device that finishes each launch before it returns."""

    def __init__(self, memory: Any) -> None:
        """`memory` is a buffer of LOG_BYTES that the device sees at the same address."""
        self._entries = np.frombuffer(memory, _ENTRY, MAX_SITES)
        self._entries[:] = 0
        self.address: int = self._entries.ctypes.data
        # `changed[0]` is the ticket of entry 0. Every call reads it, and a memoryview is quickest.
        self.changed = self._entries.view(np.uint64)[2:3].data
        self.is_used = False  # by any program
        self.new_ticket: Callable[[], int] = count(IN_GRAPH + 1).__next__
        self._claims: dict[int, object] = {}  # the tickets that have been raised, and by whom
        _logs.append(self)

    def ticket(self, stream: int) -> int:
        return self.new_ticket()

    def wait_for_stream(self) -> None:
        """For the current one, unless that is being captured."""

    def wait_for_device(self) -> None:
        pass

    def wait_and_raise(self) -> None:
        self.wait_for_stream()
        if self.changed[0]:
            self.raise_new()

    def raise_new(self) -> None:
        """Raises the earliest new error, with any others as its notes.

        Threads share no lock, which an interrupt could leave held. Each claims the tickets that it
        will raise, and gives them back if it is interrupted.
        """
        claim = object()
        try:
            self.changed[0] = 0
            if error := self._claimed_error(claim):
                raise error
        except KeyboardInterrupt:
            self.changed[0] = 1
            self._give_back(claim)
            raise

    def _give_back(self, claim: object) -> None:
        for ticket, owner in self._claims.copy().items():
            if owner is claim:
                del self._claims[ticket]

    def _claimed_error(self, claim: object) -> Exception | None:
        earlier, tickets = list(self._claims), self._entries["ticket"]
        if IN_GRAPH in tickets[1:]:
            self.wait_for_stream()
        found = {site: ticket for site in by_site.copy() if (ticket := int(tickets[site]))}
        for overwritten in {*earlier} - {*found.values(), IN_GRAPH}:
            self._claims.pop(overwritten, None)
        sites = [site for site in found if self._claims.setdefault(found[site], claim) is claim]
        errors = [
            _error(site, self._entries[site]) for site in sorted(sites, key=found.__getitem__)
        ]
        for other in errors[1:]:
            errors[0].add_note(f"Also, {other}")
        if self._claims.get(IN_GRAPH) is claim:
            tickets[[site for site in sites if found[site] == IN_GRAPH]] = 0
            del self._claims[IN_GRAPH]
        return errors[0] if errors else None

    def print_left_over(self) -> None:
        if self.is_used:
            with suppress(RuntimeError):  # the context may be lost, and the log is still readable
                self.wait_for_device()
        try:
            self.raise_new()
        except (IndexError, ValueError) as error:
            print("cupyops:", "".join(format_exception_only(error)), end="", file=sys.stderr)


def _error(site: int, entry: Any) -> Exception:
    check, bits, limit = by_site[site], entry["value"], int(entry["limit"])
    kind = np.float64 if check.rule.is_real else np.int64 if limit < 0 else np.uint64
    error = check.late_error(bits.view(kind).item(), ~limit if limit < 0 else limit)
    vars(error)["cupyops_late"] = True
    return error


_logs: list[FaultLog] = []


def raise_any() -> None:
    for log in _logs:
        if log.changed[0]:
            log.raise_new()


@atexit.register
def _print_left_over() -> None:
    for log in _logs:
        log.print_left_over()
