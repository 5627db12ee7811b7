"""The values that one call gives a region, and the *conditions* under which another call is alike.

They are Python code, which also reads that call's values into variables:

    type(x0) is c0, type(v1 := x0.speed) is c1, type(v2 := v1[x1]) is c2, ...
"""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from cupyops._fusion import host_values as host
from cupyops._fusion.syntax.sites import gpu
from cupyops._fusion.terms import Argument, Literal, Step, Term

_SETTING_TYPES = (bool, int, float, str, type, type(None), type(...))


@dataclass(frozen=True)
class Host:
    """A value on the host, and code that gives it. A tuple or a slice may be taken apart."""

    value: Any
    code: str
    is_literal: bool = False
    is_pinned: bool = True  # the conditions decide its type
    may_warn: bool = False  # as NumPy's arithmetic does


@dataclass(frozen=True)
class Device:
    """A value on the GPU. If it takes no kernel, `array` is the array or its view."""

    term: Term
    array: Host | None = None


@dataclass(frozen=True)
class Group:
    """A tuple or a slice."""

    kind: type
    items: Sequence["Value"]


Value: TypeAlias = Host | Device | Group | None  # None is what only unknown code could give


class NotFused(Exception):
    """A node has to run as written, for the reason in the argument."""


class Values:
    def __init__(self, arguments: Sequence[Any]) -> None:
        self.conditions: list[str] = []
        self.constants: dict[str, Any] = {"strictly": host.strictly, "asarray": np.asarray}
        self.has_gpu_array = self.has_numpy_array = False
        self._arguments = {f"x{i}": each for i, each in enumerate(arguments)}
        self._variables: dict[str, Host | Device] = {}  # by the code that they were read by

    def argument(self, name: str) -> Host | Device:
        return self.variable(name, self._arguments[name])

    def named(self, constant: Any) -> str:
        self.constants[name := f"c{len(self.constants)}"] = constant
        return name

    def require(self, condition: str) -> None:
        if condition not in self.conditions:
            self.conditions.append(condition)

    def variable(self, code: str, value: Any) -> Host | Device:
        """Reads a value at each call, and requires its type."""
        if code not in self._variables:
            name = code if code in self._arguments else f"v{len(self._variables)}"
            reading = name if name == code else f"{name} := {code}"
            self.require(f"type({reading}) is {self.named(type(value))}")
            is_array, variable = type(value) is gpu.array, Host(value, name)
            self._variables[code] = Device(Argument(name, True), variable) if is_array else variable
            self.has_gpu_array |= is_array
            self.has_numpy_array |= type(value) is np.ndarray
        return self._variables[code]

    def pinned(self, value: Host) -> Host:
        """Arithmetic on the host is left out of the conditions until something needs its result."""
        if value.is_pinned:
            return value
        code = f"strictly(lambda: {value.code})" if value.may_warn else value.code
        variable = self.variable(code, value.value)
        assert isinstance(variable, Host)
        return variable

    def computed(self, function: Callable[..., Any], code: str, parts: Sequence[Host]) -> Host:
        """A function of numbers, which `code` calls."""
        values = [each.value for each in parts]
        result = host.strictly(lambda: function(*values))
        if all(each.is_literal for each in parts) and function in vars(operator).values():
            return Host(result, self.named(result), is_literal=True)
        may_warn = any(map(host.is_numpy_number, [result, *values]))
        return Host(result, code, False, False, may_warn or any(each.may_warn for each in parts))

    def spread(self, value: Value) -> Value:
        """With tuples and slices taken apart, so that the types of their items are required."""
        if isinstance(value, Group):
            return replace(value, items=[self.spread(each) for each in value.items])
        if not isinstance(value, Host):
            return value
        whole, code = value.value, (value := self.pinned(value)).code
        if type(whole) is tuple:
            self.require(f"len({code}) == {len(whole)}")
            items = [self.variable(f"{code}[{i}]", each) for i, each in enumerate(whole)]
        elif type(whole) is slice:
            bounds = ("start", "stop", "step")
            items = [self.variable(f"{code}.{each}", getattr(whole, each)) for each in bounds]
        else:
            return value
        return self.spread(Group(type(whole), items))

    def on_host(self, value: Value) -> Host | None:
        """A spread value put together again, if it is made only of settings."""
        if not isinstance(value, Group):
            return value if isinstance(value, Host) and _is_setting(value.value) else None
        items = [each for each in map(self.on_host, value.items) if each]
        if len(items) < len(value.items):
            return None
        values, code = [each.value for each in items], "".join(f"{each.code}, " for each in items)
        is_literal = all(each.is_literal for each in items)
        if value.kind is slice:
            return Host(slice(*values), f"slice({code})", is_literal)
        return Host(tuple(values), f"({code})", is_literal)

    # ---- Terms ----

    def operand(self, value: Value) -> Term:
        if isinstance(value, Device):
            return value.term
        if not isinstance(value, Host) or not host.is_number(value.value):
            raise NotFused(f"an operand of type {type_name(value)}")
        if value.is_literal:
            return literal(value, is_operand=True)
        code = self.pinned(value).code
        return Argument(f"asarray({code})" if host.is_numpy_number(value.value) else code, True)

    def setting(self, value: Value, takes_arrays: bool = False) -> Term:
        """Of a spread value."""
        if isinstance(value, Group):
            items = [self.setting(each, takes_arrays) for each in value.items]
            return Step(value.kind.__name__, tuple(items))
        if isinstance(value, Device) and takes_arrays:
            return value.term
        if not isinstance(value, Host) or not _is_setting(value.value):
            raise NotFused(f"a key or a setting of type {type_name(value)}")
        if value.is_literal:
            return literal(value)
        return Argument(
            f"int({value.code})" if host.is_numpy_number(value.value) else value.code, False
        )


def literal(value: Host, is_operand: bool = False) -> Literal:
    return Literal(value.value, repr(value.value), is_operand)


def _is_setting(value: Any) -> bool:
    is_dtype = issubclass(type(value), np.dtype)
    return is_dtype or host.is_integer(value) or host.is_among(type(value), _SETTING_TYPES)


def type_name(value: Value) -> str:
    if isinstance(value, Host):
        return f"{type(value.value).__module__}.{type(value.value).__name__}".removeprefix(
            "builtins."
        )
    return value.kind.__name__ if isinstance(value, Group) else "cupy.ndarray"
