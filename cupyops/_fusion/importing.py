"""`run --fuse`: rewrites the modules of one folder as they are imported. None reaches a .pyc file.

It is loaded before the program starts, so like syntax/ it imports only the standard library.
"""

import ast
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

from cupyops._fusion.syntax.compiling import compiled_again, counterpart, deep_recursion
from cupyops._fusion.syntax.sites import Origin, fused_code, sites_in

_OURS = ("cupyops", "cupy", "cupyx", "cupy_backends", "numpy")  # which sites themselves call
_BYTECODE_READERS = ("numba.", "torch._dynamo.")

_as_written: dict[str, CodeType] = {}  # the code of each module that was rewritten, by its file


class FusingLoader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        source = self.get_data(self.path)
        written = _as_written[self.path] = compile(source, self.path, "exec", dont_inherit=True)
        try:
            with deep_recursion():
                tree = compiled_again(source, self.path, ast.PyCF_ONLY_AST)
                return fused_code(tree, Origin(self.path, fullname))
        except RecursionError:
            return written


class _Finder:
    def __init__(self, folder: str) -> None:
        self._folder, self._is_auditing = folder, False

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if f"{name}." in _BYTECODE_READERS and not self._is_auditing:
            self._is_auditing = True
            sys.addaudithook(_unfuse_for_readers)
        stem = os.path.join(self._folder, *name.split("."))
        files = [f"{stem}.py", os.path.join(stem, "__init__.py")]
        if name.partition(".")[0] in _OURS or not any(map(os.path.isfile, files)):
            return None
        spec = PathFinder.find_spec(name, path, target)
        if spec and spec.origin and os.path.realpath(spec.origin) in map(os.path.realpath, files):
            spec.loader = FusingLoader(name, spec.origin)
        return spec


def fuse_imports_from(folder: str) -> None:
    """Its packages too, but not what is only installed below it, as in a virtual environment."""
    finders: list[Any] = sys.meta_path
    finders.insert(finders.index(PathFinder), _Finder(folder))


def _unfuse_for_readers(event: str, arguments: tuple[Any, ...]) -> None:
    """Gives a function its own code back, just as a compiler such as Numba's asks for it.

    Python raises this audit event before it reads `__code__`.
    """
    if event != "object.__getattr__" or arguments[1] != "__code__":
        return
    frame: FrameType | None = sys._getframe().f_back
    while frame and frame.f_globals.get("__name__") == "inspect":
        frame = frame.f_back
    reader = f"{frame.f_globals.get('__name__')}." if frame else ""
    if type(function := arguments[0]) is FunctionType and reader.startswith(_BYTECODE_READERS):
        code = function.__code__
        if (module := _as_written.get(code.co_filename)) and sites_in(code):
            function.__code__ = counterpart(code, module) or code
