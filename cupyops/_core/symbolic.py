"""Integers that record what is computed from them, so that one planner run serves many sizes.

A `Symbol` passes for an `int`, and code that is annotated with `int` need not know of it. It has
the value of the call being planned, and a formula in that call's sizes. Comparing it gives a plain
bool and records a guard: the inequality that other sizes must satisfy to take the same branch.
Wherever Python needs a true integer (a hash, an index, a string, a float), the guard demands this
very value. That is always right, but a size that is fixed in this way is planned anew each time it
changes. `lifted` avoids it.
"""

import math
import operator
from collections.abc import Callable, Iterator
from functools import wraps
from itertools import permutations
from typing import Any, NamedTuple, ParamSpec, TypeAlias, cast

P = ParamSpec("P")

Terms: TypeAlias = tuple[tuple[int, int], ...]  # (number of a variable, coefficient), in order


class _Variable(NamedTuple):
    """A size, or a function of sizes that is not linear."""

    expression: str  # in Python, with "{}" for each operand; empty for a size
    operands: tuple[Any, ...]


class Formulas:
    """The variables and guards of one planner run, and their spelling in Python."""

    def __init__(self) -> None:
        self.constants: dict[str, Any] = {}  # the objects that spelled code refers to
        self._variables: list[_Variable] = []
        self._known: dict[str, Symbol] = {}  # by spelling, so that each is computed once
        self._minima: dict[Terms, int] = {}  # the guards, in the order that they were met
        self._assigned: set[int] = set()

    def size(self, value: int) -> "Symbol":
        """A new variable that the generated code receives."""
        self._assigned.add(len(self._variables))
        return self._new(_Variable("", ()), value)

    def computed(self, expression: str, value: int, *operands: Any) -> "Symbol":
        text = expression.format(*map(self.spell, operands))
        if text not in self._known:
            self._known[text] = self._new(_Variable(expression, operands), value)
        return self._known[text]

    def _new(self, variable: _Variable, value: int) -> "Symbol":
        self._variables.append(variable)
        return Symbol(self, ((len(self._variables) - 1, 1),), 0, value)

    def factors(self, symbol: "Symbol") -> tuple["Symbol", ...]:
        """The two symbols that this one is the product of, or none."""
        (number, coefficient), *others = symbol.terms
        expression, operands = self._variables[number]
        is_variable = coefficient == 1 and not others and not symbol.constant
        return operands if is_variable and expression == "{} * {}" else ()

    def require_non_negative(self, symbol: "Symbol | int") -> None:
        """Guards on one linear combination merge, so that few are left to check."""
        if not isinstance(symbol, Symbol):
            return
        common = math.gcd(*[coefficient for _, coefficient in symbol.terms])
        terms = tuple([(number, coefficient // common) for number, coefficient in symbol.terms])
        minimum = -(symbol.constant // common)
        (number, sign), *others = terms
        expression, operands = self._variables[number]
        if not others and expression == "{} // {}" and type(operands[1]) is int:
            dividend, divisor = operands  # a bound on a quotient is one on its dividend
            if sign > 0:
                self.require_non_negative(dividend - minimum * divisor)
            else:
                self.require_non_negative((1 - minimum) * divisor - 1 - dividend)
        elif not others and operands and operands[0] is (min if sign > 0 else max):
            for each in operands[1:]:  # a lower bound on a minimum is one on each of its numbers
                self.require_non_negative(sign * each - minimum)
        else:
            self._minima[terms] = max(minimum, self._minima.get(terms, minimum))

    # ---- Spelling ----

    def spell(self, value: Any) -> str:
        """An expression for a number, a tuple or slice of such, or any constant object."""
        if isinstance(value, Symbol):
            return _spell_sum(value.terms, value.constant)
        if value is None or type(value) in (int, bool):
            return f"({value})"
        if type(value) is tuple:
            return f"({''.join([f'{self.spell(each)}, ' for each in value])})"
        if type(value) is slice:
            return f"slice{self.spell((value.start, value.stop, value.step))}"
        name = f"c{id(value):x}"
        self.constants[name] = value
        return name

    def assignments(self, value: Any) -> Iterator[str]:
        """The statements that must run, after those given so far, before `spell(value)` can."""
        if isinstance(value, Symbol):
            yield from self._assign(value.terms)
        elif type(value) in (tuple, slice):
            for each in value if type(value) is tuple else (value.start, value.stop, value.step):
                yield from self.assignments(each)

    def _assign(self, terms: Terms) -> Iterator[str]:
        for number, _ in terms:
            if number not in self._assigned:
                self._assigned.add(number)
                expression, operands = self._variables[number]
                yield from self.assignments(operands)
                yield f"v{number} = {expression.format(*map(self.spell, operands))}"

    def guards(self, otherwise: str) -> Iterator[str]:
        """Statements that run `otherwise` for sizes on which the planner would branch elsewhere."""
        minima, sizes = dict(self._minima), set(self._assigned)
        # Those on sizes alone are cheapest. The rest keep their order, as one may rule out the
        # division by zero in the next.
        for terms in sorted(minima, key=lambda terms: not sizes.issuperset(dict(terms))):
            if (low := minima.pop(terms, None)) is None:
                continue
            negated = minima.pop(tuple([(number, -each) for number, each in terms]), None)
            yield from self._assign(terms)
            total = _spell_sum(terms, 0)
            if negated is None:
                yield f"if {total} < {low}: {otherwise}"
            elif low == -negated:
                yield f"if {total} != {low}: {otherwise}"
            else:
                yield f"if not {low} <= {total} <= {-negated}: {otherwise}"


def _spell_sum(terms: Terms, constant: int) -> str:
    parts = [f"v{number}" if each == 1 else f"{each} * v{number}" for number, each in terms]
    return f"({' + '.join([*parts, str(constant)] if constant else parts)})"


def _or_fixed(plain: Callable[[Any, Any], Any]) -> Callable[[Callable[..., Any]], Any]:
    """With a float on the other side, an operator applies `plain` to the symbol's fixed value."""

    def decorate(method: Callable[..., Any]) -> Any:
        def checked(self: "Symbol", other: Any) -> Any:
            if isinstance(other, (int, Symbol)):
                return method(self, other)
            return plain(int(self), other)

        return checked

    return decorate


class Symbol:
    """A linear combination of variables, plus a constant."""

    __slots__ = ("constant", "formulas", "terms", "value")
    __array_ufunc__ = None  # NumPy's scalars defer to the operators below

    def __init__(self, formulas: Formulas, terms: Terms, constant: int, value: int) -> None:
        self.formulas, self.terms, self.constant, self.value = formulas, terms, constant, value

    # ---- Arithmetic. A result without variables is an int. ----

    @_or_fixed(operator.add)
    def __add__(self, other: Any) -> Any:
        if not isinstance(other, Symbol):
            return Symbol(self.formulas, self.terms, self.constant + other, self.value + other)
        total = dict(self.terms)
        for number, coefficient in other.terms:
            total[number] = total.get(number, 0) + coefficient
        terms = tuple(sorted([term for term in total.items() if term[1]]))
        constant, value = self.constant + other.constant, self.value + other.value
        return Symbol(self.formulas, terms, constant, value) if terms else value

    @_or_fixed(operator.mul)
    def __mul__(self, other: Any) -> Any:
        if isinstance(other, Symbol):
            factors = sorted((self, other), key=lambda each: (each.terms, each.constant))
            return self.formulas.computed("{} * {}", self.value * other.value, *factors)
        terms = tuple([(number, coefficient * other) for number, coefficient in self.terms])
        return other and Symbol(self.formulas, terms, self.constant * other, self.value * other)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Any:
        return self * -1

    def __sub__(self, other: Any) -> Any:
        return self + -other

    def __rsub__(self, other: Any) -> Any:
        return -self + other

    def __abs__(self) -> Any:
        return -self if self < 0 else self

    def _is_multiple_plus_constant(self, divisor: int) -> bool:
        return not any(coefficient % divisor for _, coefficient in self.terms)

    @_or_fixed(operator.floordiv)
    def __floordiv__(self, other: Any) -> Any:
        if isinstance(other, Symbol):
            return other.__rfloordiv__(self)
        if other < 0:
            return -self // -other
        if not self._is_multiple_plus_constant(other):
            return self.formulas.computed("{} // {}", self.value // other, self, int(other))
        terms = tuple([(number, coefficient // other) for number, coefficient in self.terms])
        return Symbol(self.formulas, terms, self.constant // other, self.value // other)

    def __rfloordiv__(self, other: Any) -> Any:
        if not isinstance(other, int | Symbol):
            return other // int(self)
        quotient = value_of(other) // self.value
        if isinstance(other, int):
            return other and self.formulas.computed("{} // {}", quotient, other, self)
        for divisor, result in [(other, 1), *permutations(self.formulas.factors(other), 2)]:
            if (divisor.terms, divisor.constant) == (self.terms, self.constant):
                return result
        return self.formulas.computed("{} // {}", quotient, other, self)

    @_or_fixed(operator.mod)
    def __mod__(self, other: Any) -> Any:
        if isinstance(other, int) and self._is_multiple_plus_constant(other):
            return self.constant % other
        return self.formulas.computed("{} % {}", self.value % value_of(other), self, other)

    def __rmod__(self, other: int) -> Any:
        return self.formulas.computed("{} % {}", other % self.value, other, self)

    def __divmod__(self, other: Any) -> tuple[Any, Any]:
        return self // other, self % other

    def __rdivmod__(self, other: int) -> tuple[Any, Any]:
        return other // self, other % self

    def __rlshift__(self, other: int) -> Any:
        return self.formulas.computed("{} << {}", other << self.value, other, self)

    def bit_length(self) -> Any:
        return self.formulas.computed("{}.bit_length()", self.value.bit_length(), self)

    # ---- Comparisons, which record guards ----

    def __lt__(self, other: Any) -> bool:
        if isinstance(other, float):
            return self < math.ceil(other) if math.isfinite(other) else other > 0
        is_less: bool = self.value < value_of(other)
        self.formulas.require_non_negative(other - self - 1 if is_less else self - other)
        return is_less

    def __gt__(self, other: Any) -> bool:
        return bool(-self < -other)

    def __ge__(self, other: Any) -> bool:
        return not self < other

    def __le__(self, other: Any) -> bool:
        return not self > other

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, int | float | Symbol):
            return NotImplemented
        if self.value > value_of(other):
            return not self > other
        return not (self < other or self > other)

    def __bool__(self) -> bool:
        return self != 0

    # ---- Uses that need the value itself ----

    def __index__(self) -> int:
        self.formulas.require_non_negative(self - self.value)
        self.formulas.require_non_negative(self.value - self)
        return self.value

    def __hash__(self) -> int:
        return hash(int(self))

    def __repr__(self) -> str:
        return repr(int(self))

    def __format__(self, specification: str) -> str:
        return format(int(self), specification)

    def __truediv__(self, other: Any) -> Any:
        return int(self) / other

    def __rtruediv__(self, other: Any) -> Any:
        return other / int(self)


def value_of(number: Any) -> Any:
    return number.value if isinstance(number, Symbol) else number


def is_integer(value: object) -> bool:
    return isinstance(value, int | Symbol)


def lifted(function: Callable[P, int]) -> Callable[P, int]:
    """Lets a pure function take symbols. It is then called at each new size, and adds no guards."""

    @wraps(function)
    def call(*arguments: Any) -> Any:
        value = function(*map(value_of, arguments))  # type: ignore[call-arg]
        for each in arguments:
            if isinstance(each, Symbol):
                expression = f"{{}}({', '.join(['{}'] * len(arguments))})"
                return each.formulas.computed(expression, value, function, *arguments)
        return value

    return cast(Callable[P, int], call)


_gcd = lifted(math.gcd)
_min, _max = lifted(cast(Callable[..., int], min)), lifted(cast(Callable[..., int], max))


def gcd(*numbers: int) -> int:
    symbols: list[Any] = [each for each in numbers if isinstance(each, Symbol)]
    known = math.gcd(*[each for each in numbers if not isinstance(each, Symbol)])
    if known == 1 or not symbols:
        return known
    return _gcd(known, *symbols) if known or len(symbols) > 1 else abs(symbols[0])


def smallest(*numbers: int) -> int:
    """`min`, where it does not matter which number wins, so that no guard should record it."""
    return _min(*numbers) if len(numbers) > 1 else numbers[0]


def largest(*numbers: int) -> int:
    return _max(*numbers) if len(numbers) > 1 else numbers[0]


@lifted
def scaled(number: int, factor: float) -> int:
    return math.floor(number * factor)
