"""Rewrites a syntax tree so that each region goes to a site. With `A` for `cupy.ndarray`:

    a * b + c       (site.attempt(a, b, c) or (a * b + c,))[0] if type(a) is A or ... else a * b + c
    p.x * b + c     (site.attempt(p, b, c) or (p.x * b + c,))[0]
    a * b + f(c)    site.run(<a * b>, f(c))
    u[1:] += a * b  if type(u) is A and site.attempt(u, a, b): pass
                    else: u[1:] += <a * b>

Values wait on the interpreter's stack, so the code gains no variable, and keeps nothing alive.
Sites and other objects stand in the tree as constants, which compiling.py puts in place.
"""

import ast
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from typing import Any

from cupyops._fusion.syntax.regions import (
    Node,
    Regions,
    changed,
    has_slice,
    is_constant,
    may_be_operand,
    with_children,
)

_LEFT_ALONE = (
    "annotation",
    "returns",
    "type_params",
    "pattern",
    "targets",
    "target",
    "optional_vars",
)


@dataclass(frozen=True)
class Region:
    """What a site is made from. The names in `tree` are its parameters: x0, x1 and so on."""

    tree: ast.expr | ast.Assign | ast.AugAssign
    parameters: int
    inputs: int = 0  # the first parameters, each of which is used once
    is_probe: bool = False  # it only says whether `tree` is a GPU array that can be assigned to
    has_steady_names: bool = True  # no call can bind one of them anew


class Rewriter:
    def __init__(
        self,
        regions: Regions,
        constant: Callable[[Any], ast.expr],
        new_site: Callable[[Region], Any],
        gpu: Any,
        unsteady: Container[str] = (),
        used_once: Container[str] = (),
    ) -> None:
        """`gpu.array` is the type to test for. Reading a name that is `used_once` unbinds it."""
        self._regions, self._constant, self._new_site, self._gpu = regions, constant, new_site, gpu
        self._unsteady, self._used_once = unsteady, used_once
        self.enclosing_class = ""

    def rewritten(self, node: Any) -> Any:
        match node:
            case ast.expr() if self._regions.is_root(node) and not self._would_read_early(node):
                return self._expression(node)
            case ast.Assign(targets=[ast.Subscript() as target]) | ast.AugAssign(target=target):
                return self._assignment(node, target)
            case ast.ClassDef():
                return self._class(node)
            case ast.Name() | ast.Slice() if not self._regions.has_inputs(node):
                return self._as_written(node)
        return node if type(node).__name__ == "TypeAlias" else self._below(node)

    def _would_read_early(self, region: ast.expr, target: ast.expr | None = None) -> bool:
        """Whether `run` would be passed a name that a call or a property in it may rebind."""
        if not self._regions.facts(region).has_inputs or not self._regions.facts(region).work:
            return False
        remainder = self._regions.separated(region, lambda _: ast.Constant(None))
        nodes = [node for tree in (remainder, target) if tree for node in ast.walk(tree)]
        return any(isinstance(each, ast.Call | ast.Attribute) for each in nodes) and any(
            isinstance(each, ast.Name) and each.id in self._unsteady for each in nodes
        )

    def _below(self, node: Node) -> Node:
        fields = {}
        for name, value in ast.iter_fields(node):
            if name not in _LEFT_ALONE:
                each = self._condition if name in ("test", "ifs") else self.rewritten
                if isinstance(value, list):
                    fields[name] = [each(x) if isinstance(x, ast.AST) else x for x in value]
                elif isinstance(value, ast.AST):
                    fields[name] = each(value)
        return changed(node, **fields) if fields else node

    def _condition(self, node: ast.AST) -> Any:
        """A lone comparison that decides a branch is seldom of arrays, and is left alone."""
        match node:
            case ast.BoolOp(values=values):
                return changed(node, values=[self._condition(each) for each in values])
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return changed(node, operand=self._condition(operand))
            case ast.Compare() | ast.Subscript() if self._regions.facts(node).work <= 1:
                return self._below(node)
        return self.rewritten(node)

    def _class(self, node: ast.ClassDef) -> ast.ClassDef:
        header, outer = self._below(changed(node, body=[])), self.enclosing_class
        self.enclosing_class = node.name
        body = [self.rewritten(each) for each in node.body]
        self.enclosing_class = outer
        return changed(header, body=body)

    def _as_written(self, node: Any) -> Any:
        """An input leaves its variable, so that it is freed, or reused by NumPy, when it was."""
        if not self._used_once:
            return node
        if not isinstance(node, ast.Name):
            return with_children(node, self._as_written)
        if node.id not in self._used_once or not isinstance(node.ctx, ast.Load):
            return node
        unbinding = ast.NamedExpr(ast.Name(node.id, ast.Store()), ast.Constant(None))
        return _placed(_first(ast.Tuple([node, unbinding], ast.Load())), node)

    # ---- Expressions ----

    def _expression(self, node: ast.expr) -> ast.expr:
        if self._regions.facts(node).has_inputs:
            return self._site_call("run", node, self._regions.separated)
        written = self._as_written(node)
        either = [self._site_call("attempt", node), ast.Tuple([written], ast.Load())]
        result: ast.expr = _first(ast.BoolOp(ast.Or(), either))
        root = node.value if isinstance(node, ast.Subscript) else node
        tested = {each and each.id: each for each in self._regions.tested_names(root)}
        if tested and None not in tested:
            tests = [self._is_array(each) for each in tested.values() if each]
            result = ast.IfExp(_joined(ast.Or(), tests), result, written)
        return _placed(result, node)

    def _is_array(self, name: ast.Name) -> ast.expr:
        kind = ast.Call(_callable(self._constant(type)), [name], [])
        array = ast.Attribute(self._constant(self._gpu), "array", ast.Load())
        return ast.Compare(kind, [ast.Is()], [array])

    def _site_call(
        self,
        method: str,
        tree: Any,
        separated: Callable[..., Any] = lambda tree, as_input: tree,
        is_probe: bool = False,
    ) -> ast.expr:
        """A call of a new site, with the inputs that `separated` finds and then the names."""
        arguments: list[ast.expr] = []
        parameters: dict[str | ast.AST, ast.Name] = {}  # by the name, or by the node of an input

        def parameter(argument: ast.expr) -> ast.Name:
            arguments.append(argument)
            return ast.copy_location(ast.Name(f"x{len(arguments) - 1}", ast.Load()), argument)

        def as_input(node: ast.expr, is_final: bool = False) -> ast.Name:
            name = parameter(node if is_final else self.rewritten(node))
            return parameters.setdefault(name, name)

        def renamed(node: Any) -> Any:
            if node in parameters:
                return node
            if isinstance(node, ast.Attribute):
                return changed(node, value=renamed(node.value), attr=self._mangled(node.attr))
            if not isinstance(node, ast.Name):
                return with_children(node, renamed)
            if node.id not in parameters:
                parameters[node.id] = parameter(changed(node, ctx=ast.Load()))
            return changed(node, id=parameters[node.id].id)

        remainder = separated(tree, as_input)
        inputs, remainder = len(arguments), renamed(remainder)
        is_steady = not any(name in self._unsteady for name in parameters if isinstance(name, str))
        site = self._new_site(Region(remainder, len(arguments), inputs, is_probe, is_steady))
        function = ast.Attribute(self._constant(site), method, ast.Load())
        return _placed(ast.Call(_callable(function), arguments, []), tree)

    def _mangled(self, name: str) -> str:
        prefix = self.enclosing_class.lstrip("_")
        is_private = name.startswith("__") and not name.endswith("__")
        return f"_{prefix}{name}" if prefix and is_private else name

    # ---- Assignments ----

    def _assignment(self, node: ast.Assign | ast.AugAssign, target: ast.expr) -> ast.stmt:
        regions, loaded = self._regions, changed(target, ctx=ast.Load())
        plain = self._below(node)
        is_product = isinstance(node, ast.AugAssign) and isinstance(node.op, ast.MatMult)
        if is_product or not may_be_operand(node.value) or regions.has_inputs(loaded):
            return plain
        if self._would_read_early(node.value, target if isinstance(node, ast.Assign) else None):
            return plain
        array = target.value if isinstance(target, ast.Subscript) else target
        tests = [self._is_array(changed(array, ctx=ast.Load()))] if type(array) is ast.Name else []
        is_sliced = isinstance(target, ast.Subscript) and has_slice(target)
        if not (
            tests or is_sliced or isinstance(node, ast.AugAssign) or self._has_work(node.value)
        ):
            return plain

        fused: ast.stmt
        if not regions.has_inputs(node.value):
            attempt = self._site_call("attempt", node)
            is_view = isinstance(target, ast.Subscript)
            fused = ast.Pass() if is_view else ast.Assign([target], self._as_written(loaded))
            if not tests:
                return _placed(
                    self._by_outcome(attempt, self._as_written(node), plain, fused), node
                )
            tests.append(attempt)
        else:
            has_basic_key = is_sliced and is_constant(target.slice)  # type: ignore[attr-defined]
            if not (
                tests and (type(target) is ast.Name or has_basic_key or type(node) is ast.Assign)
            ):
                tests.append(self._site_call("attempt", loaded, is_probe=True))
            fused = self._assignment_after_inputs(node, target, loaded)
        return _placed(ast.If(_joined(ast.And(), tests), [fused], [plain]), node)

    def _by_outcome(
        self, attempt: ast.expr, written: ast.stmt, plain: ast.stmt, fused: ast.stmt
    ) -> ast.stmt:
        """If the site has found no GPU array, the value's own site need not look again."""
        patterns = ast.MatchSingleton(None), ast.MatchSingleton(False), ast.MatchAs()
        cases = zip(patterns, (written, plain, fused), strict=True)
        return ast.Match(attempt, [ast.match_case(each, None, [body]) for each, body in cases])

    def _has_work(self, node: ast.expr) -> bool:
        return self._regions.facts(node).work > 0

    def _assignment_after_inputs(self, node: Any, target: ast.expr, loaded: ast.expr) -> ast.stmt:
        """The target of `+=` is read before the value, so it is the first input."""

        def separated(_: ast.AST, as_input: Callable[..., ast.Name]) -> ast.stmt:
            fields: dict[str, ast.expr] = {}
            if isinstance(node, ast.AugAssign):
                name = as_input(loaded, is_final=True)
                whole = ast.Subscript(name, ast.Constant(...), ast.Store())
                is_view = isinstance(target, ast.Subscript)
                if not is_view:
                    name.ctx = ast.Store()
                fields["target"] = _placed(whole, target) if is_view else name
            is_opaque = self._regions.facts(node.value).is_opaque
            value = (
                as_input(node.value) if is_opaque else self._regions.separated(node.value, as_input)
            )
            statement: ast.stmt = changed(node, value=value, **fields)
            return statement

        call = self._site_call("run", node, separated)
        if isinstance(target, ast.Name):
            return ast.Assign([target], call)
        if isinstance(target, ast.Attribute):
            arguments = [target.value, ast.Constant(self._mangled(target.attr)), call]
            call = ast.Call(_callable(self._constant(setattr)), arguments, [])
        return ast.Expr(call)


def _first(items: ast.expr) -> ast.expr:
    return ast.Subscript(items, ast.Constant(0), ast.Load())


def _joined(operator: ast.boolop, tests: Sequence[ast.expr]) -> ast.expr:
    return ast.BoolOp(operator, list(tests)) if len(tests) > 1 else tests[0]


def _callable(node: ast.expr) -> ast.expr:
    """The compiler folds this away, but then neither warns of a constant nor expects a method."""
    return ast.IfExp(ast.Constant(True), node, ast.Constant(None))


def _placed(new: Node, original: ast.AST) -> Node:
    """Gives the nodes that have no position that of the original."""
    if not hasattr(new, "lineno"):
        ast.copy_location(new, original)
        for child in ast.iter_child_nodes(new):
            _placed(child, original)
    return new
