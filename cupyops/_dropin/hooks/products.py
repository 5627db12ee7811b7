"""CuPy's spellings of a sum of products. Matrix products are another form, and stay CuPy's."""

from functools import partial
from typing import Any

from cupy import ndarray

from cupyops._dropin.hooks.needs import never
from cupyops._dropin.routing import Hook
from cupyops._ops.reductions.products import contraction_of, einsum, inner_product


def _inner(a: Any, b: Any) -> Any:
    return inner_product(a, b, False)


def _dot(a: Any, b: Any, out: None = None) -> Any:
    return inner_product(a, b, False)


def _vdot(a: Any, b: Any) -> Any:
    return inner_product(a, b, True) if type(b) is ndarray else "not a CuPy array"


def _are_not_vectors(a: Any = None, b: Any = None, out: Any = None, *_: Any, **__: Any) -> bool:
    return not (type(a) is type(b) is ndarray and a.ndim == b.ndim == 1 and out is None)


def _einsum(subscripts: str, a: Any, b: Any, *, optimize: bool = False) -> Any:
    return einsum(a, b, subscripts)


def _is_another_einsum(*operands: Any, optimize: Any = False, **others: Any) -> bool:
    is_plain = not others and (*map(type, operands), type(optimize)) == _PLAIN_EINSUM
    return not (is_plain and contraction_of(operands[0], operands[1].ndim, operands[2].ndim))


_PLAIN_EINSUM = (str, ndarray, ndarray, bool)
_hook = partial(Hook, needs_us=never, keeps_subclass=True, switch="arithmetic")

HOOKS = (
    _hook("dot", "cupy.ndarray.dot", _dot, is_other_form=_are_not_vectors),
    _hook("dot", "cupy.ndarray.__matmul__", _inner, is_other_form=_are_not_vectors),
    _hook("inner", "cupy.inner", _inner, is_other_form=_are_not_vectors),
    _hook("vdot", "cupy.vdot", _vdot),
    _hook("einsum", "cupy.einsum", _einsum, main=1, is_other_form=_is_another_einsum),
)
