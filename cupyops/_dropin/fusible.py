"""Finds the statements of a profile in which `fuse` would save kernels.

Recording pays nothing for this. Each site knows the span of its expression, so the source's syntax
tree says afterwards which element-wise results went straight into another call.
"""

import ast
import linecache
import sys
import warnings
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from cupyops._dropin.calls import NOT_INSTALLED, Site, Span, Tally

_OPERATORS = ast.BinOp | ast.UnaryOp | ast.Compare | ast.AugAssign
_ELEMENT_WISE = frozenset({"astype", "clip", "getitem", "where"})  # besides operators and ufuncs
_REDUCTIONS = frozenset(
    {
        "all",
        "amax",
        "amin",
        "any",
        "count_nonzero",
        "max",
        "mean",
        "min",
        "prod",
        "std",
        "sum",
        "var",
    }
)
_WRITES = frozenset({"setitem", "slice assignment", "ufunc.at"})

_Calls = dict[Span, list[tuple[str, Tally]]]  # the name and tally of each site of a file


@dataclass(frozen=True)
class Fusible:
    """A statement whose calls hand temporary arrays to one another."""

    file: str
    line: int  # its first
    calls: int  # that make or read those arrays, over all its executions
    temporaries: int  # each is a kernel and an array that fusion would save
    gpu_seconds: float  # of those calls


def fusible_statements(table: dict[Site, Tally]) -> list[Fusible]:
    files: defaultdict[str, _Calls] = defaultdict(lambda: defaultdict(list))
    for site, tally in table.items():
        is_fused = site.call.startswith("fuse(")
        if _servable(tally) and not is_fused and not tally.waits:  # a wait ends a kernel
            files[site.file][tally.span].append((site.call, tally))
    found = [each for file, calls in files.items() for each in _in_file(file, dict(calls))]
    return sorted(found, key=lambda each: (-each.gpu_seconds, -each.temporaries, each.line))


def _servable(tally: Tally) -> int:
    return tally.served + tally.passed[NOT_INSTALLED]


def _in_file(file: str, calls: _Calls) -> Iterator[Fusible]:
    try:
        with warnings.catch_warnings(action="ignore"):  # Python gave them when it compiled the file
            tree = ast.parse("".join(linecache.getlines(file)))
    except (SyntaxError, ValueError):  # the file has changed since
        return
    parents = {child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)}

    def names(node: ast.AST) -> set[str]:
        return {name for name, _ in calls.get(_span(node), [])}

    def tallies(nodes: set[ast.AST]) -> list[Tally]:
        return [tally for node in nodes for _, tally in calls[_span(node)]]

    links: defaultdict[ast.stmt, dict[ast.AST, ast.AST]] = defaultdict(dict)  # maker to reader
    for node in parents:
        if isinstance(node, ast.expr) and _is_element_wise(node, names(node)):
            reader = _reader(node, parents)
            if _is_element_wise(reader, names(reader)) or _ends_a_kernel(names(reader)):
                statement = parents[node]
                while not isinstance(statement, ast.stmt):
                    statement = parents[statement]
                links[statement][node] = reader
    for statement, readers in links.items():
        linked = tallies({*readers, *readers.values()})
        yield Fusible(
            file,
            statement.lineno,
            sum(map(_servable, linked)),
            sum(map(_servable, tallies({*readers}))),
            sum(tally.gpu_seconds for tally in linked),
        )


def _span(node: ast.AST) -> Span:
    """As the compiler gives it, which starts a method's call at its name if that is on a later line
    than the start of its object."""
    if not isinstance(node, ast.expr | ast.AugAssign):
        return ()
    line, column = node.lineno, node.col_offset
    if isinstance(node, ast.Call) and isinstance(method := node.func, ast.Attribute):
        assert method.end_lineno is not None
        assert method.end_col_offset is not None
        if method.end_lineno != line:
            line, column = method.end_lineno, method.end_col_offset - len(method.attr)
    return line, node.end_lineno, column, node.end_col_offset


def _reader(node: ast.AST, parents: dict[ast.AST, ast.AST]) -> ast.AST:
    """The node that is given the value of `node`."""
    parent = parents[node]
    if isinstance(parent, ast.Assign) and len(parent.targets) == 1:
        return parent.targets[0]
    is_method = isinstance(parent, ast.Attribute) and getattr(parents[parent], "func", 0) is parent
    return parents[parent] if is_method or isinstance(parent, ast.keyword) else parent


def _is_element_wise(node: ast.AST, names: set[str]) -> bool:
    """`names` are those of the calls that were recorded at `node`."""
    if isinstance(node, _OPERATORS):
        return bool(names) and not isinstance(getattr(node, "op", None), ast.MatMult)
    if isinstance(getattr(node, "ctx", None), ast.Store):
        return False
    cupy = sys.modules.get("cupy")
    return any(
        name in _ELEMENT_WISE or (cupy and isinstance(getattr(cupy, name, None), cupy.ufunc))
        for name in names
    )


def _ends_a_kernel(names: set[str]) -> bool:
    return not names.isdisjoint(_REDUCTIONS | _WRITES)
