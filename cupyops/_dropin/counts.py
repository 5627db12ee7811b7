"""Counts the calls that the hooks serve and pass on, from any thread."""

import itertools
import threading
from collections import Counter


class Counts:
    """Of one hooked function."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._passed: Counter[str] = Counter()
        self._readings = 0
        self.count_served = itertools.count().__next__  # atomic, and far cheaper than a lock

    def count_passed(self, reason: str) -> None:
        with self._lock:
            self._passed[reason] += 1

    def read(self) -> tuple[int, dict[str, int]]:
        """The calls served, and those passed on by reason."""
        with self._lock:
            served = self.count_served() - self._readings  # each reading counts one too
            self._readings += 1
            return served, dict(self._passed)
