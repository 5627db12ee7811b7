"""Reads a region for the values of one call, with no side effect, to find its work for the GPU."""

import ast
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from cupyops._core.ufuncs import BINARY_OPERATORS, COMPARISONS, UFUNCS, UNARY_OPERATORS
from cupyops._fusion import host_values as host
from cupyops._fusion.steps import METHODS, OPERANDS, SCATTERS, signature_of
from cupyops._fusion.syntax import names
from cupyops._fusion.syntax.sites import gpu
from cupyops._fusion.terms import Step, Term
from cupyops._fusion.values import Device, Group, Host, NotFused, Value, Values, literal, type_name
from cupyops._runtime.cupy_compat import SPECIAL_POWERS

# For each operator: its name in the `operator` module.
_OPERATORS: dict[type, str] = {
    **{ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.Mod: "mod"},
    **{ast.FloorDiv: "floordiv", ast.Pow: "pow", ast.LShift: "lshift", ast.RShift: "rshift"},
    **{ast.BitAnd: "and", ast.BitOr: "or", ast.BitXor: "xor"},
    **{ast.Eq: "eq", ast.NotEq: "ne", ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge"},
    **{ast.USub: "neg", ast.UAdd: "pos", ast.Invert: "invert"},
}
_UFUNCS = BINARY_OPERATORS | COMPARISONS | UNARY_OPERATORS
_METADATA = ("shape", "size", "ndim", "dtype", "itemsize")


class Reader:
    def __init__(self, arguments: Sequence[Any]) -> None:
        self.values = Values(arguments)
        self.unfused: dict[ast.AST, str] = {}  # with the reasons
        self._root: ast.AST | None = None

    def work(self, tree: ast.AST) -> Term | None:
        """Raises what the region would raise on the host."""
        self._root = tree
        value = self.read(tree)
        is_work = isinstance(value, Device) and not value.array and not self.unfused
        return value.term if isinstance(value, Device) and is_work else None

    def is_target(self, tree: ast.expr) -> bool:
        """Whether it is a GPU array, and if it is a subscript, a view of one."""
        value = self.read(tree)
        is_item = isinstance(tree, ast.Subscript) and not isinstance(self.read(tree.value), Device)
        return isinstance(value, Device) and value.array is not None and not is_item

    def read(self, node: ast.AST) -> Value:
        try:
            return self._read(node)
        except NotFused as reason:
            self.unfused[node] = str(reason)
            return None

    def _read(self, node: ast.AST) -> Value:
        match node:
            case ast.Name(id=name):
                return self.values.argument(name)
            case ast.Constant(value=value):
                return Host(value, self.values.named(value), is_literal=True)
            case ast.Tuple(elts=items):
                return Group(tuple, [self.read(each) for each in items])
            case ast.Slice(lower=lower, upper=upper, step=step):
                bounds = [each or ast.Constant(None) for each in (lower, upper, step)]
                return Group(slice, [self.read(each) for each in bounds])
            case ast.Attribute(value=owner, attr=name):
                return self._attribute(self.read(owner), name)
            case ast.Subscript(value=container, slice=key):
                return self._item(self.read(container), self.read(key))
            case ast.UnaryOp(op=op, operand=a):
                return self._operator(op, self.read(a))
            case ast.BinOp(left=a, op=op, right=b) | ast.Compare(a, [op], [b]):
                return self._operator(op, self.read(a), self.read(b))
            case ast.Call():
                return self._call(node)
        assert isinstance(node, ast.Assign | ast.AugAssign)
        return self._assignment(node)

    def _attribute(self, owner: Value, name: str) -> Value:
        if isinstance(owner, Device):
            array = owner.array
            if name == "T":
                view = array and Host(array.value.T, f"{array.code}.T")
                return Device(Step("T", (owner.term,)), view)
            if array and (
                name in _METADATA or (name in ("real", "imag") and self._is_complex(array))
            ):
                return self.values.variable(f"{array.code}.{name}", getattr(array.value, name))
        elif isinstance(owner, Host) and (found := host.attribute(owner.value, name)):
            code = self.values.pinned(owner).code
            if type(owner.value) is type:
                self.values.require(f"{code} is {self.values.named(owner.value)}")
            return self.values.variable(code + found[0], found[1])
        if owner is None:
            return None
        raise NotFused(f"the attribute {name}, which is computed")

    def _is_complex(self, array: Host) -> bool:
        is_complex: bool = array.value.dtype.kind == "c"
        self.values.require(f"({array.code}.dtype.kind == 'c') is {is_complex}")
        return is_complex

    def _item(self, container: Value, key: Value) -> Value:
        if container is None or _is_unknown(key := self.values.spread(key)):
            return None
        plain = self.values.on_host(key)
        if (
            isinstance(container, Host)
            and plain
            and host.has_plain_items(container.value, plain.value)
        ):
            code = f"{self.values.pinned(container).code}[{plain.code}]"
            return self.values.variable(code, container.value[plain.value])
        if not isinstance(container, Device):
            raise NotFused(f"an item of a {type_name(container)}")
        if not _is_key(key):
            raise NotFused("a key that holds a list, a NumPy array or the like")
        view = None
        if plain and (array := container.array):
            view = Host(array.value[plain.value], f"{array.code}[{plain.code}]")
            if not plain.is_literal:  # making the view costs less than binding a new size
                return self.values.variable(view.code, view.value)
        return Device(Step("getitem", (container.term, self.values.setting(key, True))), view)

    def _operator(self, op: ast.AST, *operands: Value) -> Value:
        name = _OPERATORS[type(op)]
        if any(each is None for each in operands):
            return None
        if numbers := _all_numbers(operands):
            function = getattr(operator, f"__{name}__")
            return self.values.computed(
                function, self._call_code(self.values.named(function), numbers), numbers
            )
        exponent = operands[-1]
        if name == "pow" and isinstance(exponent, Host) and self._is_special_power(exponent):
            return Device(Step("raised", (self.values.operand(operands[0]), literal(exponent))))
        return self._ufunc(name, *operands)

    def _ufunc(self, operator_name: str, *operands: Value) -> Device:
        return Device(Step(_UFUNCS[operator_name], tuple(map(self.values.operand, operands))))

    def _is_special_power(self, exponent: Host) -> bool:
        special = (
            SPECIAL_POWERS.get(type(exponent.value), ()) if host.is_number(exponent.value) else ()
        )
        is_special = bool(special) and exponent.value in special
        if not exponent.is_literal:
            code = self.values.pinned(exponent).code
            if special:
                self.values.require(
                    f"{code} == {exponent.value}" if is_special else f"{code} not in {special}"
                )
        return is_special

    def _call_code(self, function: str, arguments: Sequence[Host]) -> str:
        return f"{function}({', '.join(each.code for each in arguments)})"

    def _call(self, node: ast.Call) -> Value:
        method = node.func.attr if isinstance(node.func, ast.Attribute) else ""
        owner = self.read(node.func.value if isinstance(node.func, ast.Attribute) else node.func)
        arguments = [self.read(each) for each in node.args]
        keywords = {str(each.arg): self.read(each.value) for each in node.keywords}
        if owner is None:
            return None
        if isinstance(owner, Device):
            return self._method(node, owner, method, arguments, keywords)
        is_at = method == "at" and isinstance(owner, Host) and callable(owner.value)
        callee = owner if is_at or not method else self._attribute(owner, method)
        if not isinstance(callee, Host):
            raise NotFused("a call of other code")
        function = self._callee(callee)
        if (name := host.served_name(function)) and is_at and name in SCATTERS:
            return self._step(node, "at", [Host(name, "", True), *arguments], keywords)
        if not is_at and not keywords and (value := self._on_the_host(callee, arguments)):
            return value
        if is_at or not name:
            raise NotFused("a call of other code")
        return self._step(node, name, arguments, keywords)

    def _callee(self, callee: Host) -> Any:
        function = callee.value
        if host.is_known(function):
            self.values.require(f"{callee.code} is {self.values.named(function)}")
        elif host.is_among(type(function), host.CALLABLE_TYPES) or _is_cupy_ufunc(function):
            self.values.require(f"not {self.values.named(host.is_known)}({callee.code})")
        return function

    def _on_the_host(self, callee: Host, arguments: Sequence[Value]) -> Value:
        function = callee.value
        match arguments:
            case [Device(array=Host() as sized) | (Host() as sized)] if function is len:
                if host.is_among(type(sized.value), (gpu.array, np.ndarray, list, tuple)):
                    return Host(len(sized.value), f"len({sized.code})")
        numbers = _all_numbers(arguments)
        if not numbers or not host.is_function_of_numbers(function):
            return None
        if any(isinstance(each.value, np.complexfloating) for each in numbers):  # a cast would warn
            return None
        return self.values.computed(function, self._call_code(callee.code, numbers), numbers)

    def _method(
        self, node: ast.Call, owner: Device, name: str, arguments: list[Value], keywords: Any
    ) -> Value:
        if name in METHODS:
            return self._step(node, METHODS[name], [owner, *arguments], keywords)
        settings = self.values.on_host(self.values.spread(Group(tuple, arguments)))
        if name not in names.VIEWS or not owner.array or not settings or keywords:
            raise NotFused(f"the method {name}" if name else "a call of an array")
        view = getattr(owner.array.value, name)(*settings.value)
        return self.values.variable(f"{owner.array.code}.{name}(*{settings.code})", view)

    def _step(self, node: ast.Call, name: str, arguments: list[Value], keywords: Any) -> Value:
        if any(map(_is_unknown, [*arguments, *keywords.values()])):
            return None
        try:
            bound = signature_of(name).bind(*arguments, **keywords)
        except TypeError:
            raise NotFused(f"arguments of {name} that are not fused") from None
        given, terms = bound.arguments, []
        out = given.pop("out", None) if name in UFUNCS else None
        operands = [value for parameter, value in given.items() if parameter in OPERANDS]
        operands += [out] if out else []
        may_lead = operands if name in UFUNCS and name not in ("where", "clip") else operands[:1]
        if not any(isinstance(each, Device) for each in may_lead):
            raise NotFused(f"{name} of no GPU array")
        for parameter in bound.signature.parameters.values():
            default = Host(parameter.default, "", is_literal=True)
            value = given.get(parameter.name, default)
            if parameter.name in OPERANDS and not _is_none(value):
                terms.append(self.values.operand(value))
            elif parameter.name in OPERANDS and name != "clip":
                raise NotFused("an operand of type NoneType")
            elif parameter.name == "out" and value is not default and not _is_none(value):
                raise NotFused(f"{name} with out")
            elif parameter.name != "out":
                terms.append(
                    self.values.setting(self.values.spread(value), parameter.name == "key")
                )
        step = Step(name, tuple(terms))
        if (out is None or _is_none(out)) and name != "at":
            return Device(step)
        if node is not self._root:
            raise NotFused("a write in the middle of an expression")
        return Device(step if name == "at" else Step("update", (self._target(out), step)))

    def _target(self, value: Value) -> Term:
        if not isinstance(value, Device) or not value.array:
            raise NotFused("a target that is not a GPU array or a view of one")
        return value.term

    def _assignment(self, node: ast.Assign | ast.AugAssign) -> Value:
        target = node.targets[0] if isinstance(node, ast.Assign) else node.target
        value = self.read(node.value)
        if isinstance(target, ast.Subscript):
            container = self.read(target.value)
            kind = type(container.value) if isinstance(container, Host) else None
            is_kept = isinstance(node, ast.AugAssign) and (kind is list or kind is dict)
            if not isinstance(container, Device) and not is_kept:
                return None
        written = self.read(target)
        if not isinstance(written, Device) or not written.array or value is None:
            return None
        if isinstance(node, ast.Assign):
            return Device(Step("store", (written.term, self.values.operand(value))))
        result = self._ufunc(_OPERATORS[type(node.op)], written, value)
        return Device(Step("update", (written.term, self.values.operand(result))))


def _all_numbers(values: Sequence[Value]) -> list[Host]:
    numbers = [each for each in values if isinstance(each, Host) and host.is_number(each.value)]
    return numbers if len(numbers) == len(values) else []


def _is_key(value: Value) -> bool:
    if isinstance(value, Group):
        items = [each for each in value.items if value.kind is tuple or isinstance(each, Host)]
        is_flat = not any(isinstance(each, Group) and each.kind is tuple for each in items)
        return is_flat and len(items) == len(value.items) and all(map(_is_key, items))
    if isinstance(value, Host):
        return value.value is None or value.value is ... or host.is_integer(value.value)
    return True


def _is_none(value: Value) -> bool:
    return isinstance(value, Host) and value.value is None


def _is_unknown(value: Value) -> bool:
    return value is None or (isinstance(value, Group) and any(map(_is_unknown, value.items)))


def _is_cupy_ufunc(value: Any) -> bool:
    return type(value).__name__ == "ufunc"
