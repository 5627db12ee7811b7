"""Lets `explain` and `profile` see what sites do. A site pays for it only while one listens."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple, Protocol

from cupyops._fusion.syntax.sites import Site


class Statement(NamedTuple):
    file: str
    line: int
    operations: tuple[str, ...] = ()  # that CuPy would launch a kernel for, in order


class Listener(Protocol):
    def around(self, statement: Statement, array: Any, call: Callable[[], Any]) -> Any:
        """Returns `call()`, which is a string if it says why the statement was not fused."""


listeners: list[Listener] = []


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    listeners.append(listener)
    try:
        yield
    finally:
        listeners.remove(listener)


def statement_of(site: Site, operations: Sequence[str] = ()) -> Statement:
    return Statement(site.origin.filename, site.region.tree.lineno, tuple(operations))


def observed(statement: Statement, array: Any, call: Callable[[], Any]) -> Any:
    for listener in listeners.copy():
        call = partial(listener.around, statement, array, call)
    return call()
