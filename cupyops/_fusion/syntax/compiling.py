"""Compiles syntax trees that have any objects as constants."""

import ast
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from types import CodeType
from typing import Any

_MORE_FRAMES = 20_000  # a sum of n terms is a tree of depth n, and each level takes a few frames
_lock = threading.RLock()


@contextmanager
def deep_recursion() -> Iterator[None]:
    with _lock:
        limit = sys.getrecursionlimit()
        sys.setrecursionlimit(limit + _MORE_FRAMES)
        try:
            yield
        finally:
            sys.setrecursionlimit(limit)


def compiled_again(source: Any, filename: str, flags: int = 0) -> Any:
    """Python has compiled this source before, and has given its warnings."""
    with warnings.catch_warnings(action="ignore"):
        return compile(source, filename, "exec", flags, dont_inherit=True)


def nested_codes(code: CodeType) -> Iterator[CodeType]:
    """Itself and all within it, the outer ones first."""
    yield code
    for each in code.co_consts:
        if isinstance(each, CodeType):
            yield from nested_codes(each)


def counterpart(code: CodeType, module: CodeType) -> CodeType | None:
    """The same function in a module that was compiled from its source, rewritten or not."""

    def identity(each: CodeType) -> tuple[Any, ...]:
        return each.co_qualname, each.co_firstlineno, each.co_freevars

    found = [each for each in nested_codes(module) if identity(each) == identity(code)]
    if len(found) > 1:  # lambdas on one line
        found = [each for each in found if _end(each) == _end(code) is not None]
    return found[0] if found else None


def _end(code: CodeType) -> tuple[int, int] | None:
    """The line and column at which its last expression ends, which rewriting keeps."""
    ends = [(line, column) for _, line, _, column in code.co_positions() if line and column]
    return max(ends, default=None)


class Constants:
    """The compiler takes only literals, so a string holds each object's place until it is done."""

    def __init__(self) -> None:
        self._objects: dict[str, Any] = {}

    def node(self, value: Any) -> ast.expr:
        self._objects[placeholder := f"\0cupyops {id(value)}"] = value
        return ast.Constant(placeholder)

    def put_into(self, code: CodeType) -> CodeType:
        def replaced(constant: Any) -> Any:
            if isinstance(constant, CodeType):
                return self.put_into(constant)
            return self._objects.get(constant, constant) if type(constant) is str else constant

        return code.replace(co_consts=tuple(map(replaced, code.co_consts)))
