"""Finds regions: the parts of an expression that one site can take.

A region is made of names, constants, operators, attributes, subscripts, and calls that may be
CuPy's. Any other node is *opaque*: it may run unknown code, and that may write to an array. So it
is evaluated where it stands, as is everything to its left, and their values are the *inputs* of
what remains of the region.
"""

import ast
from collections.abc import Callable, Container, Iterator
from copy import copy
from typing import Any, NamedTuple, TypeVar

from cupyops._fusion.syntax import names

Node = TypeVar("Node", bound=ast.AST)

MAX_OPERANDS = 40  # of a region; a larger expression is split

_COMPARISONS = (ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE)
_NEVER_ARRAYS = (
    *(ast.Tuple, ast.List, ast.Set, ast.Dict, ast.JoinedStr),
    *(ast.ListComp, ast.SetComp, ast.DictComp),
)


def changed(node: Node, **fields: Any) -> Node:
    """Trees are never modified, so they can share their nodes."""
    new = copy(node)
    vars(new).update(fields)
    return new


def with_children(node: Node, new: Callable[[Any], Any]) -> Node:
    """For the nodes of a region, it takes the children in the order that Python evaluates them."""

    def of_field(value: Any) -> Any:
        if isinstance(value, list):
            return [of_field(each) for each in value]
        return new(value) if isinstance(value, ast.AST) else value

    return changed(node, **{name: of_field(value) for name, value in ast.iter_fields(node)})


def _children(node: ast.AST) -> list[Any]:
    return [each for each in ast.iter_child_nodes(node) if isinstance(each, ast.expr | ast.keyword)]


def may_be_operand(node: ast.expr) -> bool:
    if isinstance(node, ast.Constant):
        return isinstance(node.value, int | float | complex)
    return not isinstance(node, _NEVER_ARRAYS)


def key_items(node: ast.Subscript) -> list[ast.expr]:
    return node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]


def has_slice(node: ast.Subscript) -> bool:
    """Or an ellipsis or a new axis, which make it as likely that an array is being indexed."""
    return any(
        isinstance(item, ast.Slice)
        or (isinstance(item, ast.Constant) and item.value in (..., None))
        for item in key_items(node)
    )


def is_constant(node: ast.AST) -> bool:
    return not any(isinstance(each, ast.Name) for each in ast.walk(node))


def may_gather(node: ast.Subscript) -> bool:
    return not all(isinstance(item, ast.Slice) or is_constant(item) for item in key_items(node))


class Facts(NamedTuple):
    """Of a node and all that is below it in its region."""

    is_opaque: bool
    has_inputs: bool  # it is opaque, or has something opaque below it
    work: int  # the most kernels that CuPy would launch
    operands: int


_OPAQUE = Facts(True, True, 0, 1)


class Regions:
    def __init__(
        self,
        variables: Container[str] = (),
        functions: Container[str] = (),
        opaque: Container[ast.AST] = (),
    ) -> None:
        """`variables` may hold CuPy's functions, and `functions` probably do."""
        self._variables, self._functions, self._opaque = variables, functions, opaque
        self._facts: dict[ast.AST, Facts] = {}

    def facts(self, node: ast.AST) -> Facts:
        if node not in self._facts:
            self._facts[node] = self._found(node)
        return self._facts[node]

    def _found(self, node: ast.AST) -> Facts:
        if isinstance(node, ast.Name | ast.Constant):
            return Facts(False, False, 0, 1)
        if node in self._opaque or (work := self.own_work(node)) is None:
            return _OPAQUE
        children = _children(node)
        while sum(self._as_part(each).operands for each in children) > MAX_OPERANDS:
            largest = max(children, key=lambda each: self._as_part(each).operands)
            if self.facts(largest).is_opaque or not self.is_root(largest):
                return _OPAQUE
            self._facts[largest] = self.facts(largest)._replace(is_opaque=True)
        parts = [self._as_part(each) for each in children]
        has_inputs = any(each.has_inputs for each in parts)
        if isinstance(node, ast.Call) and not work and has_inputs:
            return _OPAQUE
        if isinstance(node, ast.Slice):
            return Facts(False, has_inputs, 0, 0)
        operands = sum(each.operands for each in parts)
        return Facts(False, has_inputs, work + sum(each.work for each in parts), operands)

    def _as_part(self, node: ast.AST) -> Facts:
        return _OPAQUE if (facts := self.facts(node)).is_opaque else facts

    def own_work(self, node: ast.AST) -> int | None:
        """1 if the node may launch a kernel, 0 if it only leads to values, None if it is opaque."""
        match node:
            case ast.BinOp(op=ast.MatMult()) | ast.UnaryOp(op=ast.Not()):
                return None
            case ast.Compare(ops=ops) if len(ops) > 1 or not isinstance(ops[0], _COMPARISONS):
                return None
            case ast.BinOp() | ast.UnaryOp() | ast.Compare():
                return int(not is_constant_number(node)) if _has_operands(node) else None
            case ast.Subscript(value=value):  # the compiler may warn of a literal's, but only once
                is_literal = isinstance(value, ast.Tuple) or is_constant(value)
                return None if is_literal else int(may_gather(node))
            case ast.Attribute() | ast.Slice() | ast.keyword(arg=str()):
                return 0
            case ast.Tuple(elts=items):
                return None if any(isinstance(each, ast.Starred) for each in items) else 0
            case ast.Call(func=function, args=arguments, keywords=keywords):
                is_starred = any(isinstance(each, ast.Starred) for each in arguments)
                if not is_starred and all(each.arg for each in keywords):
                    return self._work_of_calling(function)
        return None

    def _work_of_calling(self, function: ast.expr) -> int | None:
        match function:
            case ast.Attribute(attr=name) if name in names.FUSED or name == "at":
                return 1
            case ast.Attribute(attr=name) if name in names.VIEWS or name in names.SCALAR_TYPES:
                return 0
            case ast.Name(id=name) if name in self._functions:
                return 1
            case ast.Name(id=name) if name in names.FUSED:
                return int(name == "abs" or name not in names.BUILTINS or name in self._variables)
            case ast.Name(id=name) if name in names.BUILTINS or name in self._variables:
                return 0
        return None

    def is_root(self, node: ast.AST) -> bool:
        """Whether a region can end in this node. Views and the like are better left outside."""
        if node in self._opaque or not self.own_work(node) or self.facts(node) is _OPAQUE:
            return False
        if isinstance(node, ast.Subscript):
            return isinstance(node.value, ast.Name) and not self.facts(node).has_inputs
        return not is_constant(node)

    def has_inputs(self, node: ast.AST) -> bool:
        return self._as_part(node).has_inputs

    def separated(self, node: Node, as_input: Callable[[ast.expr], ast.expr]) -> Node:
        """A region with each of its inputs replaced, in the order of evaluation."""
        children = _children(node)
        last = max([i for i, each in enumerate(children) if self.has_inputs(each)], default=-1)
        places = iter(range(len(children)))

        def replaced(child: Any) -> Any:
            if not isinstance(child, ast.expr | ast.keyword) or (place := next(places)) > last:
                return child
            if place == last and not self.facts(child).is_opaque:
                return self.separated(child, as_input)
            return evaluated(child)

        def evaluated(child: Any) -> Any:
            if isinstance(child, ast.keyword):
                return with_children(child, evaluated)
            is_literal = is_constant(child) and not self.has_inputs(child)
            return child if is_literal else as_input(child)

        return with_children(node, replaced)

    def tested_names(self, node: ast.AST) -> Iterator[ast.Name | None]:
        """The names that may hold a region's arrays, and None for each that lies deeper."""
        match node:
            case ast.Name():
                yield node
            case ast.Subscript(value=value):
                is_array = has_slice(node) or _is_array_attribute(value)
                yield from self.tested_names(value) if is_array else [None]
            case ast.Attribute(value=value):
                yield from self.tested_names(value) if _is_array_attribute(node) else [None]
            case ast.Call(func=function, args=arguments):
                if isinstance(function, ast.Attribute):
                    yield from self.tested_names(function.value)
                for each in arguments:
                    yield from self.tested_names(each)
            case _:
                for each in _children(node):
                    yield from self.tested_names(each)


def is_constant_number(node: ast.AST) -> bool:
    return isinstance(node, ast.UnaryOp) and isinstance(node.operand, ast.Constant)


def _has_operands(node: ast.AST) -> bool:
    return all(map(may_be_operand, _children(node)))


def _is_array_attribute(node: ast.AST) -> bool:
    return isinstance(node, ast.Attribute) and node.attr in names.ARRAY_ATTRIBUTES


def variables_of(tree: ast.AST) -> frozenset[str]:
    """The parameters, the names that are assigned, and those that are imported from CuPy."""
    found: set[str] = set()
    for node in ast.walk(tree):
        match node:
            case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name):
                found.add(name)
            case ast.ImportFrom(module="cupy" | "numpy", names=aliases):
                found.update(each.asname or each.name for each in aliases)
    return frozenset(found)


def rebound_from_afar(tree: ast.AST) -> frozenset[str]:
    """The names that a call may bind anew in the middle of its caller's statement."""
    declarations = [each for each in ast.walk(tree) if isinstance(each, ast.Global | ast.Nonlocal)]
    return frozenset(name for each in declarations for name in each.names)
