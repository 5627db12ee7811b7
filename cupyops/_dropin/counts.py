"""Counts the calls that the hooks serve and pass on, from any thread."""

import itertools


class _Counter:
    """`add` is atomic, and far cheaper than a lock. Only one thread at a time may `read`."""

    def __init__(self) -> None:
        self.add, self._readings = itertools.count().__next__, 0

    def read(self) -> int:
        self._readings += 1  # as each adds one too
        return self.add() - self._readings + 1


class Counts:
    """Of one hooked function."""

    def __init__(self) -> None:
        self._served = _Counter()
        self._passed: dict[str, _Counter] = {}
        self.count_served = self._served.add

    def count_passed(self, reason: str) -> None:
        (self._passed.get(reason) or self._passed.setdefault(reason, _Counter())).add()

    def read(self) -> tuple[int, dict[str, int]]:
        """The calls served, and those passed on by reason."""
        passed = {reason: counter.read() for reason, counter in self._passed.copy().items()}
        return self._served.read(), passed
