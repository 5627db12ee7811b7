"""Sums of products that are one reduction: inner products, and the einsums that are like them."""

import re
from functools import lru_cache
from string import digits
from typing import NamedTuple

import numpy as np

from cupyops._core.dtypes import BFLOAT16, FLOAT32, HALVES
from cupyops._core.errors import bad_type, bad_value
from cupyops._core.layout import Shape
from cupyops._core.reductions import reduction_of
from cupyops._ops.steps.arithmetic import applied
from cupyops._ops.steps.copying import flattened
from cupyops._ops.steps.expressions import Expression, cast
from cupyops._ops.steps.reducing import reduced
from cupyops._runtime.dispatch import operation
from cupyops._runtime.tracing import Traced

_TERM = r"([a-zA-Z]*(?:\.\.\.)?[a-zA-Z]*)"
_TWO_OPERANDS = re.compile(f"{_TERM},{_TERM}(?:->{_TERM})?")


class Contraction(NamedTuple):
    operands: tuple[str, str]  # the labels of their axes
    labels: str  # of the product's axes, which are those of one operand
    summed: Shape


def _spelled_out(term: str, ndim: int) -> str:
    """With digits for the axes of an ellipsis. As in CuPy, these sort before the letters."""
    return term.replace("...", digits[len(digits) - max(ndim - len(term.replace("...", "")), 0) :])


@lru_cache(256)
def contraction_of(subscripts: str, first_ndim: int, second_ndim: int) -> Contraction | None:
    """None unless one operand has every label, some are summed, and CuPy gives C order."""
    if not (parsed := _TWO_OPERANDS.fullmatch(subscripts.replace(" ", ""))):
        return None
    first, second = _spelled_out(parsed[1], first_ndim), _spelled_out(parsed[2], second_ndim)
    if (len(first), len(second)) != (first_ndim, second_ndim) or not (first and second):
        return None
    labels, shared = max(first, second, key=len), min(second, first, key=len)
    own = sorted(set(labels) - set(shared))
    ellipsis = "".join(filter(str.isdigit, labels))
    output = "..." + "".join(filter(str.isalpha, own)) if parsed[3] is None else parsed[3]
    if ellipsis and "..." not in output:
        return None
    output = output.replace("...", ellipsis)
    if len(set(shared)) != len(shared) or sorted([*shared, *own]) != sorted(labels):
        return None  # a diagonal, or a product that is larger than either operand
    if output != "".join([each for each in labels if each in output]):
        return None
    if output == labels or list(output) != sorted(set(output) & set(shared)) + own:
        return None
    summed = tuple([axis for axis, each in enumerate(labels) if each not in output])
    return Contraction((first, second), labels, summed)


@operation
def einsum(a: Traced, b: Traced, subscripts: str) -> Traced:
    """For `subscripts` that have a `contraction_of`."""
    contraction = contraction_of(subscripts, a.ndim, b.ndim)
    assert contraction
    aligned, lengths = [], set[tuple[str, int]]()
    for array, own in zip((a, b), contraction.operands, strict=True):
        lengths.update(zip(own, array.shape, strict=True))
        array = array.transposed([own.index(each) for each in contraction.labels if each in own])
        aligned.append(array[*[slice(None) if x in own else None for x in contraction.labels]])
    if len(lengths) != len(contraction.labels):
        raise bad_value("axes with the same label have different lengths")
    return _sum_of_products(aligned[0], aligned[1], contraction.summed)


@operation
def inner_product(a: Traced, b: Traced, conjugates: bool) -> Traced:
    """Of all the elements, in C order. With `conjugates` it is `vdot`."""
    if a.size != b.size or not a.size:
        raise bad_value("the arrays must have the same number of elements, and at least one")
    if a.shape != b.shape:
        a, b = flattened(a, a.shape), flattened(b, b.shape)
    return _sum_of_products(applied("conjugate", a) if conjugates and a.dtype.kind == "c" else a, b)


def _sum_of_products(a: Expression, b: Expression, axes: Shape | None = None) -> Traced:
    if (a.dtype == BFLOAT16) != (b.dtype == BFLOAT16):
        raise bad_type("bfloat16 can only be paired with bfloat16")
    dtype = np.promote_types(a.dtype, b.dtype)
    terms = applied("multiply", a, b, dtype=FLOAT32 if dtype in HALVES else dtype)
    reduction = reduction_of("add", terms.shape, terms.dtype, axes, terms.dtype)
    return reduced(terms, reduction._replace(keeps_order=False), finish=lambda x: cast(x, dtype))
