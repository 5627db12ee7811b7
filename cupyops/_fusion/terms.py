"""A statement's work on the GPU, as reading.py hands it to lowering.py. Equal terms are one."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, TypeAlias


@dataclass(frozen=True)
class Argument:
    """A value that is read at each call, by this code."""

    code: str
    is_operand: bool  # an array or a kernel's number, and not a setting such as an axis


@dataclass(frozen=True)
class Literal:
    """A value that the source spells out."""

    value: Any = field(compare=False)
    text: str  # which tells 1 from 1.0 and True, and 0.0 from -0.0
    is_operand: bool


@dataclass(frozen=True)
class Step:
    """A call of one of lowering.py's `STEPS`."""

    name: str
    arguments: tuple["Term", ...]


Term: TypeAlias = Argument | Literal | Step


def parts_of(term: Term) -> Iterator[Term]:
    yield term
    for each in term.arguments if isinstance(term, Step) else ():
        yield from parts_of(each)


def arguments_of(term: Term, are_operands: bool) -> list[Argument]:
    found = [each for each in parts_of(term) if isinstance(each, Argument)]
    return list(dict.fromkeys(each for each in found if each.is_operand == are_operands))
