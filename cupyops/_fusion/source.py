"""Finds a function's source, checks that it compiles to the function's code, and rewrites it."""

import __future__

import ast
import inspect
from functools import lru_cache
from types import CodeType, FunctionType

from cupyops._fusion.syntax.compiling import (
    compiled_again,
    counterpart,
    deep_recursion,
    nested_codes,
)
from cupyops._fusion.syntax.sites import Origin, fused_code


class NoSource(Exception):
    """Says why a function cannot be rewritten."""


def rewritten_code(function: FunctionType) -> CodeType:
    try:
        lines, _ = inspect.findsource(function)  # of the whole file
    except OSError:
        raise NoSource("its source cannot be found") from None
    code = function.__code__
    origin = Origin(code.co_filename, function.__globals__.get("__name__"))
    return _rewritten(code, origin, "".join(lines))


@lru_cache(maxsize=256)  # as a closure is decorated each time that it is made
def _rewritten(code: CodeType, origin: Origin, text: str) -> CodeType:
    flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT | code.co_flags & __future__.annotations.compiler_flag
    try:
        with deep_recursion():
            file, whole = _parsed(text, code.co_filename, flags)
            part = ast.Module([each for each in file.body if _holds(each, code)], [])
            # A notebook compiles each statement on its own, which changes how methods are called.
            for original in (whole, compiled_again(part, code.co_filename, flags)):
                if code in nested_codes(original):
                    if found := counterpart(code, fused_code(part, origin, flags, file)):
                        return found
                    raise NoSource("it cannot be told from the other lambdas on its line")
    except SyntaxError:
        pass
    except RecursionError:
        raise NoSource("its source is nested too deeply") from None
    raise NoSource("its source no longer matches it")


@lru_cache(maxsize=4)
def _parsed(text: str, filename: str, flags: int) -> tuple[ast.Module, CodeType]:
    tree = compiled_again(text, filename, flags | ast.PyCF_ONLY_AST)
    return tree, compiled_again(text, filename, flags)


def _holds(statement: ast.stmt, code: CodeType) -> bool:
    first = min(each.lineno for each in [statement, *getattr(statement, "decorator_list", ())])
    return first <= code.co_firstlineno <= (statement.end_lineno or first)
