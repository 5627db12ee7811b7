"""The objects that rewritten code calls."""

import ast
import builtins
import sys
from collections.abc import Callable, Container, Sequence
from functools import cached_property, partial
from types import CodeType, FunctionType
from typing import Any, NamedTuple

from cupyops._fusion.syntax.compiling import Constants, compiled_again, nested_codes
from cupyops._fusion.syntax.regions import Regions, rebound_from_afar, variables_of
from cupyops._fusion.syntax.rewriting import Region, Rewriter


class _Gpu:
    """`array` is `cupy.ndarray` once fusion has been enabled. Until then no site does anything."""

    __slots__ = ("array",)

    def __init__(self) -> None:
        self.array: Any = None

    def __reduce__(self) -> tuple[Any, ...]:
        return enable, ()


gpu = _Gpu()


def enable() -> _Gpu:
    """Without CuPy, a program that falls back to NumPy should still run."""
    try:
        from cupy import ndarray
    except ImportError:
        return gpu
    gpu.array = ndarray
    return gpu


class Origin(NamedTuple):
    """Where a site's code comes from, for tracebacks and warnings."""

    filename: str
    module: str | None


class Site:
    """One region. Both of its functions take the region's parameters, and are made on first use.

    `attempt` returns the value in a tuple, or else with nothing done None, or False if it has met
    a GPU array. `run` returns the value, and falls back on a copy of the code as written.
    """

    __slots__ = ("__dict__", "attempt", "origin", "region")

    def __init__(self, region: Region, origin: Origin) -> None:
        self.region, self.origin = region, origin
        self.attempt: Callable[..., Any] = self._first_attempt

    def __reduce__(self) -> tuple[Any, ...]:
        """For cloudpickle, which sends a function's code."""
        return _unpickled, (self.region, self.origin, gpu)

    def _first_attempt(self, *arguments: Any) -> Any:
        if gpu.array is None or sys.is_finalizing():
            return None
        from cupyops._fusion.variants import Variants

        Variants(self)  # which takes over `attempt`
        return self.attempt(*arguments)

    @cached_property
    def run(self) -> Callable[..., Any]:
        return self.function(used_once=self.parameters[: self.region.inputs])

    @property
    def parameters(self) -> list[str]:
        return [f"x{i}" for i in range(self.region.parameters)]

    def function(
        self, opaque: Container[ast.AST] = (), used_once: Sequence[str] = ()
    ) -> Callable[..., Any]:
        """The region as a function, itself rewritten, and split at the `opaque` nodes."""
        tree, is_steady = self.region.tree, self.region.has_steady_names
        body: list[ast.stmt] = [ast.Return(tree) if isinstance(tree, ast.expr) else tree]
        if isinstance(tree, ast.AugAssign) and isinstance(tree.target, ast.Name):
            body.append(ast.Return(ast.Name(tree.target.id, ast.Load())))
            used_once = used_once[1:]
        module: Any = ast.parse(f"def fused({', '.join(self.parameters)}): pass")
        for node in ast.walk(module):
            ast.copy_location(node, tree)
        module.body[0].body = body
        regions = Regions(functions=self.parameters, opaque=opaque)
        unsteady = () if is_steady else self.parameters
        constants = Constants()
        rewriter = _rewriter(constants, self.origin, regions, unsteady, used_once)
        module = rewriter.rewritten(ast.fix_missing_locations(module))
        code = constants.put_into(compiled_again(module, self.origin.filename))
        _, function, *_ = nested_codes(code)
        return FunctionType(function, {"__name__": self.origin.module, "__builtins__": builtins})


def _unpickled(region: Region, origin: Origin, _: _Gpu) -> Site:
    return Site(region, origin)


def _rewriter(
    constants: Constants,
    origin: Origin,
    regions: Regions,
    unsteady: Container[str],
    used_once: Container[str] = (),
) -> Rewriter:
    new_site = partial(Site, origin=origin)
    return Rewriter(regions, constants.node, new_site, gpu, unsteady, used_once)


def fused_code(
    module: ast.Module, origin: Origin, flags: int = 0, whole_file: ast.Module | None = None
) -> CodeType:
    """Compiles a module, or a part of `whole_file`, with all its regions as sites."""
    file, constants = whole_file or module, Constants()
    rewriter = _rewriter(constants, origin, Regions(variables_of(file)), rebound_from_afar(file))
    return constants.put_into(compiled_again(rewriter.rewritten(module), origin.filename, flags))


def sites_in(code: CodeType) -> list[Site]:
    constants = [each for inner in nested_codes(code) for each in inner.co_consts]
    return [each for each in constants if isinstance(each, Site)]
