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
from collections.abc import Callable
from functools import wraps
from itertools import permutations
from typing import Any, ParamSpec, TypeAlias, cast

import numpy as np

from cupyops._core.errors import TracingError

P = ParamSpec("P")

Terms: TypeAlias = tuple[tuple[int, int], ...]  # (number of a variable, coefficient), in order

_FACTORS = {1: "", -1: "-"}
_QUOTIENT, _PRODUCT = "{} // {}", "{} * {}"


class Formulas:
    """The variables and guards of one planner run, and their spelling in Python."""

    def __init__(self) -> None:
        self.constants: dict[str, Any] = {}  # the objects that spelled code refers to
        self._constant_names: dict[int, str] = {}  # by `id`
        # A variable is a size, or the result of an operation that is not linear. It has an
        # expression, with "{}" for each of its operands, which is empty for a size.
        self._variables: list[tuple[str, tuple[Any, ...]]] = []
        self._known: dict[tuple[Any, ...], Symbol] = {}  # so that each is computed once
        self._minima: dict[Terms, int] = {}  # the guards, in the order that they were met
        self._assigned: set[int] = set()
        self._is_open = True

    def size(self, value: int) -> "Symbol":
        """A new variable that the generated code receives."""
        self._assigned.add(len(self._variables))
        return self._new("", (), value)

    def computed(self, expression: str, value: int, *operands: Any) -> "Symbol":
        key = (expression, *[(x.terms, x.constant) if type(x) is Symbol else x for x in operands])
        if (known := self._known.get(key)) is None:
            known = self._known[key] = self._new(expression, operands, value)
        return known

    def _new(self, expression: str, operands: tuple[Any, ...], value: int) -> "Symbol":
        self._variables.append((expression, operands))
        return Symbol(self, ((len(self._variables) - 1, 1),), 0, value)

    def factors(self, symbol: "Symbol") -> tuple["Symbol", ...]:
        """The two symbols that this one is the product of, or none."""
        (number, coefficient), *others = symbol.terms
        expression, operands = self._variables[number]
        is_variable = coefficient == 1 and not others and not symbol.constant
        return operands if is_variable and expression == _PRODUCT else ()

    def require(self, symbol: Any, sign: int, minimum: int) -> None:
        """Records the guard `sign * symbol >= minimum`, where `sign` is 1 or -1.

        Guards on one linear combination merge, so that few are left to check.
        """
        if type(symbol) is not Symbol:
            return
        if not self._is_open:
            raise TracingError(
                "a size was used after its trace had ended, so its value may be stale; pass it as "
                "an argument of trace.read or trace.inspect instead of closing over it"
            )
        terms, minimum = symbol.terms, minimum - sign * symbol.constant
        if len(terms) > 1:
            common = math.gcd(*[coefficient for _, coefficient in terms])
            terms = tuple([(number, sign * each // common) for number, each in terms])
            minimum = -(-minimum // common)
        else:
            ((number, coefficient),) = terms
            minimum = -(-minimum // abs(coefficient))
            sign = sign if coefficient > 0 else -sign
            expression, operands = self._variables[number]
            if expression == _QUOTIENT and type(divisor := operands[1]) is int:
                # A bound on a quotient is one on its dividend.
                least = minimum * divisor if sign > 0 else (minimum - 1) * divisor + 1
                return self.require(operands[0], sign, least)
            if operands and operands[0] is (min if sign > 0 else max):
                for each in operands[1:]:  # a lower bound on a minimum is one on all its numbers
                    self.require(each, sign, minimum)
                return
            terms = ((number, sign),)
        if self._minima.get(terms, minimum) <= minimum:
            self._minima[terms] = minimum

    # ---- Spelling ----

    def spell(self, value: Any) -> str:
        """An expression for a number, a tuple or slice of such, or any constant object."""
        kind = type(value)
        if kind is Symbol:
            return _spell_sum(value.terms, value.constant)
        if kind is int:
            return f"({value})" if value < 0 else str(value)
        if kind is tuple:
            return f"({''.join([f'{self.spell(each)}, ' for each in value])})"
        if kind is slice:
            return f"slice{self.spell((value.start, value.stop, value.step))}"
        return self.constant(value)

    def constant(self, value: Any) -> str:
        """A name for an object that holds no symbol. Like code gets like names."""
        if (name := self._constant_names.get(id(value))) is None:
            name = self._constant_names[id(value)] = f"c{len(self.constants)}"
            self.constants[name] = value
        return name

    def assignments(self, value: Any) -> list[str]:
        """The statements that must run, after those given so far, before `spell(value)` can."""
        statements: list[str] = []
        for symbol in symbols_in(value):
            self._assign(symbol.terms, statements)
        return statements

    def _assign(self, terms: Terms, statements: list[str]) -> None:
        for number, _ in terms:
            if number not in self._assigned:
                self._assigned.add(number)
                expression, operands = self._variables[number]
                for each in operands:
                    if type(each) is Symbol:
                        self._assign(each.terms, statements)
                statements.append(f"v{number} = {expression.format(*map(self.spell, operands))}")

    def guards(self, otherwise: str) -> list[str]:
        """Statements that run `otherwise` for sizes on which the planner would branch elsewhere.

        This ends the trace: no symbol may be compared after it.
        """
        self._is_open = False
        minima, sizes, statements = dict(self._minima), set(self._assigned), list[str]()
        # Those on sizes alone are cheapest. The rest keep their order, as one may rule out the
        # division by zero in the next.
        for terms in sorted(minima, key=lambda terms: not sizes.issuperset(dict(terms))):
            if (low := minima.pop(terms, None)) is None:
                continue
            opposite = tuple([(number, -each) for number, each in terms])
            negated = minima.pop(opposite, None)
            self._assign(terms, statements)
            if negated is None and terms[0][1] < 0:
                condition = f"{_spell_sum(opposite, 0)} > {-low}"
            elif negated is None:
                condition = f"{_spell_sum(terms, 0)} < {low}"
            else:
                if terms[0][1] < 0:
                    terms, low, negated = opposite, negated, low
                total = _spell_sum(terms, 0)
                condition = (
                    f"{total} != {low}"
                    if low == -negated
                    else f"not {low} <= {total} <= {-negated}"
                )
            statements.append(f"if {condition}: {otherwise}")
        return statements


def symbols_in(value: Any) -> list["Symbol"]:
    """Of a number, or of tuples and slices of numbers."""
    kind = type(value)
    if kind is not tuple and kind is not slice:
        return [value] if kind is Symbol else []
    items = value if kind is tuple else (value.start, value.stop, value.step)
    return [symbol for each in items if type(each) is not int for symbol in symbols_in(each)]


def _spell_sum(terms: Terms, constant: int) -> str:
    if len(terms) == 1 and terms[0][1] == 1 and not constant:
        return f"v{terms[0][0]}"
    parts = [f"{_FACTORS.get(each, f'{each} * ')}v{number}" for number, each in terms]
    return f"({' + '.join([*parts, str(constant)] if constant else parts)})"


def _is_whole(value: Any) -> bool:
    return isinstance(value, int | np.integer | np.bool_)


def _plainly(function: Callable[[Any, Any], Any], a: Any, b: Any) -> Any:
    """An operator, where one side is a symbol and the other no `int`. A float fixes the symbol."""
    if _is_whole(a) and _is_whole(b):
        return function(*[x if type(x) is Symbol else int(x) for x in (a, b)])
    return function(*[int(x) if type(x) is Symbol else x for x in (a, b)])


def _not_linear(function: Callable[[Any, Any], Any], sign: str) -> tuple[Any, Any]:
    """The method for an operator whose result is a new variable, and its reflection."""
    expression = f"{{}} {sign} {{}}"

    def apply(a: Any, b: Any) -> Any:
        if type(a) not in _INTEGERS or type(b) not in _INTEGERS:
            return _plainly(function, a, b)
        if function is operator.pow and b < 0:  # which gives a float
            return function(int(a), int(b))
        formulas = (a if type(a) is Symbol else b).formulas
        return formulas.computed(expression, function(value_of(a), value_of(b)), a, b)

    return apply, lambda a, b: apply(b, a)


class Symbol:
    """A linear combination of variables, plus a constant."""

    __slots__ = ("constant", "formulas", "terms", "value")
    __array_ufunc__ = None  # NumPy's scalars defer to the operators below
    __class__ = property(lambda self: int)  # for `isinstance`

    def __init__(self, formulas: Formulas, terms: Terms, constant: int, value: int) -> None:
        self.formulas, self.terms, self.constant, self.value = formulas, terms, constant, value

    # ---- Arithmetic. A result without variables is an int. ----

    def __add__(self, other: Any) -> Any:
        if type(other) is int:
            if not other:
                return self
            return Symbol(self.formulas, self.terms, self.constant + other, self.value + other)
        return (
            self._plus(other, 1) if type(other) is Symbol else _plainly(operator.add, self, other)
        )

    def __sub__(self, other: Any) -> Any:
        if type(other) is int:
            return Symbol(self.formulas, self.terms, self.constant - other, self.value - other)
        return (
            self._plus(other, -1) if type(other) is Symbol else _plainly(operator.sub, self, other)
        )

    def _plus(self, other: "Symbol", sign: int) -> Any:
        value = self.value + sign * other.value
        if sign < 0 and self.terms == other.terms:
            return value
        total = dict(self.terms)
        for number, coefficient in other.terms:
            total[number] = total.get(number, 0) + sign * coefficient
        terms = tuple(sorted([term for term in total.items() if term[1]]))
        constant = self.constant + sign * other.constant
        return Symbol(self.formulas, terms, constant, value) if terms else value

    def __mul__(self, other: Any) -> Any:
        if type(other) is int:
            if 0 <= other <= 1:
                return other and self
            terms = tuple([(number, coefficient * other) for number, coefficient in self.terms])
            return Symbol(self.formulas, terms, self.constant * other, self.value * other)
        if type(other) is not Symbol:
            return _plainly(operator.mul, self, other)
        is_ordered = (self.terms, self.constant) < (other.terms, other.constant)
        factors = (self, other) if is_ordered else (other, self)
        return self.formulas.computed(_PRODUCT, self.value * other.value, *factors)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Any:
        return self * -1

    def __pos__(self) -> Any:
        return self

    def __invert__(self) -> Any:
        return -self - 1

    def __rsub__(self, other: Any) -> Any:
        return -self + other

    def __abs__(self) -> Any:
        return -self if self < 0 else self

    def _is_multiple_plus_constant(self, divisor: int) -> bool:
        return not any([coefficient % divisor for _, coefficient in self.terms])  # noqa: C419

    def __floordiv__(self, other: Any) -> Any:
        if type(other) is not int:
            is_symbol = type(other) is Symbol
            return (
                other.__rfloordiv__(self) if is_symbol else _plainly(operator.floordiv, self, other)
            )
        if other == 1:
            return self
        if other < 0:
            return -self // -other
        if not self._is_multiple_plus_constant(other):
            return self.formulas.computed(_QUOTIENT, self.value // other, self, other)
        terms = tuple([(number, coefficient // other) for number, coefficient in self.terms])
        return Symbol(self.formulas, terms, self.constant // other, self.value // other)

    def __rfloordiv__(self, other: Any) -> Any:
        if type(other) not in _INTEGERS:
            return _plainly(operator.floordiv, other, self)
        quotient = value_of(other) // self.value
        if type(other) is int:
            return other and self.formulas.computed(_QUOTIENT, quotient, other, self)
        for divisor, result in [(other, 1), *permutations(self.formulas.factors(other), 2)]:
            if (divisor.terms, divisor.constant) == (self.terms, self.constant):
                return result
        return self.formulas.computed(_QUOTIENT, quotient, other, self)

    _remainder, __rmod__ = _not_linear(operator.mod, "%")
    __lshift__, __rlshift__ = _not_linear(operator.lshift, "<<")
    __rshift__, __rrshift__ = _not_linear(operator.rshift, ">>")
    __and__, __rand__ = _not_linear(operator.and_, "&")
    __or__, __ror__ = _not_linear(operator.or_, "|")
    __xor__, __rxor__ = _not_linear(operator.xor, "^")
    __pow__, __rpow__ = _not_linear(operator.pow, "**")

    def __mod__(self, other: Any) -> Any:
        if type(other) is int and self._is_multiple_plus_constant(other):
            return self.constant % other
        return self._remainder(other)

    def __divmod__(self, other: Any) -> tuple[Any, Any]:
        return self // other, self % other

    def __rdivmod__(self, other: int) -> tuple[Any, Any]:
        return other // self, other % self

    def bit_length(self) -> Any:
        return self.formulas.computed("{}.bit_length()", self.value.bit_length(), self)

    # ---- Comparisons, which record guards ----

    def __lt__(self, other: Any) -> bool:
        if type(other) is Symbol:
            return bool(self._plus(other, -1) < 0)
        if type(other) is not int:
            return self < math.ceil(other) if math.isfinite(other) else bool(other > 0)
        if self.value < other:
            self.formulas.require(self, -1, 1 - other)
            return True
        self.formulas.require(self, 1, other)
        return False

    def __gt__(self, other: Any) -> bool:
        if type(other) is int:
            return not self < other + 1
        if type(other) is Symbol:
            return other < self
        return self > math.floor(other) if math.isfinite(other) else bool(other < 0)

    def __ge__(self, other: Any) -> bool:
        return not self < other

    def __le__(self, other: Any) -> bool:
        return not self > other

    def __eq__(self, other: Any) -> bool:
        if type(other) is Symbol:
            return bool(self._plus(other, -1) == 0)
        if type(other) is not int and not isinstance(other, int | float | np.number | np.bool_):
            return NotImplemented
        if self.value > other:
            return not self > other
        return not (self < other or self > other)

    def __bool__(self) -> bool:
        return not self == 0  # noqa: SIM201

    # ---- Uses that need the value itself ----

    def __index__(self) -> int:
        self.formulas.require(self, 1, self.value)
        self.formulas.require(self, -1, -self.value)
        return self.value

    def __hash__(self) -> int:
        return hash(int(self))

    def __repr__(self) -> str:
        return repr(int(self))

    def __format__(self, specification: str) -> str:
        return format(int(self), specification)

    def __round__(self, digits: Any = None) -> int:
        return int(round(int(self), digits))

    def __truediv__(self, other: Any) -> Any:
        return int(self) / other

    def __rtruediv__(self, other: Any) -> Any:
        return other / int(self)


_INTEGERS = (int, Symbol)


def value_of(number: Any) -> Any:
    return number.value if type(number) is Symbol else number


def lifted(function: Callable[P, int]) -> Callable[P, int]:
    """Lets a pure function take symbols. It is then called at each new size, and adds no guards."""
    plain: Callable[..., int] = function

    @wraps(function)
    def call(*arguments: Any) -> Any:
        for each in arguments:
            if type(each) is Symbol:
                value = plain(*map(value_of, arguments))
                expression = f"{{}}({'{}, ' * len(arguments)})"
                return each.formulas.computed(expression, value, function, *arguments)
        return plain(*arguments)

    return cast(Callable[P, int], call)


_gcd = lifted(math.gcd)
_min, _max = lifted(cast(Callable[..., int], min)), lifted(cast(Callable[..., int], max))


def gcd(*numbers: Any) -> int:
    symbols: list[Any] = [each for each in numbers if type(each) is Symbol]
    known = math.gcd(*[each for each in numbers if type(each) is not Symbol])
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
