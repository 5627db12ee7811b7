"""What each of CuPy's functions and methods means as a part of an expression.

A step raises `NotServed` for a call that CuPy would refuse, warn of or treat in its own way.
"""

import inspect
from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from cupyops._core.arguments import axis_index, flag, given_axes, optional_dtype
from cupyops._core.layout import broadcast_shapes
from cupyops._core.options import Options
from cupyops._core.reductions import Name, Reduction, reduction_of
from cupyops._core.ufuncs import UFUNCS
from cupyops._fusion.indexing import Indexer
from cupyops._fusion.kernels import Kernels, Reduced
from cupyops._fusion.scatters import scatter_at
from cupyops._fusion.short_sums import written_out
from cupyops._ops.copies import extensions
from cupyops._ops.copies.casts import converted
from cupyops._ops.reductions.norm import norm_parts
from cupyops._ops.steps.arithmetic import NotServed, applied, as_input, as_output, special_power
from cupyops._ops.steps.expressions import Expression
from cupyops._runtime.signature import constant_number
from cupyops._runtime.tracing import Trace, Traced

SCATTERS = ("add", "subtract", "maximum", "minimum", "bitwise_and", "bitwise_or", "bitwise_xor")
# The parameters that take arrays or a kernel's numbers. The others take settings.
OPERANDS = frozenset({"a", "x", "y"})

_UNUSUAL = "arguments that are not fused"


class Steps:
    """A step is given every argument of CuPy's function, in order, except `out`."""

    def __init__(self, trace: Trace, options: Options) -> None:
        self._trace, self._options, self.kernels = trace, options, Kernels(trace)
        self.indexer = Indexer(trace, self.kernels, options.hook_mode)

    def _number(self, value: float) -> Traced:
        return constant_number(self._trace, value, "a number")

    # ---- Element by element ----

    def raised(self, a: Expression, exponent: float) -> Expression:
        return special_power(self._trace, a, exponent)

    def clip(self, a: Expression, x: Any, y: Any) -> Expression:
        if x is None or y is None:
            if a.dtype.kind not in "iuf":
                raise NotServed(_UNUSUAL)
            limits = np.iinfo(a.dtype) if a.dtype.kind in "iu" else None
            x = x or self._number(limits.min if limits else -np.inf)
            y = y or self._number(limits.max if limits else np.inf)
        return applied("clip", a, x, y)

    def round(self, a: Expression, decimals: Any) -> Expression:
        if not isinstance(decimals, int) or decimals != 0 or a.dtype.kind != "f":
            raise NotServed("rounding to other than whole floats")
        return applied("rint", a)

    def conj(self, a: Expression) -> Expression:
        return applied("conjugate", a) if a.dtype.kind == "c" else a

    def astype(self, a: Expression, dtype: Any, copy: Any) -> Expression:
        if (wanted := optional_dtype(dtype, "dtype")) is None or wanted != np.dtype(dtype):
            raise NotServed(_UNUSUAL)
        return converted(a, wanted)

    def take(self, a: Expression, x: Expression, axis: Any) -> Expression:
        is_scalar = isinstance(x, Traced) and x.layout.by_value
        has_axis = len(a.shape) == 1 if axis is None else isinstance(axis, int)
        if is_scalar or x.dtype.kind not in "iu" or not has_axis:
            raise NotServed(_UNUSUAL)
        return self.indexer.item(a, (slice(None),) * axis_index(axis or 0, len(a.shape)) + (x,))

    def roll(self, a: Expression, shift: Any, axis: Any) -> Expression:
        shifts, axes = (each if type(each) is tuple else (each,) for each in (shift, axis))
        if axis is None and len(a.shape) == 1 and len(shifts) == 1:
            axes = (0,)
        if len(shifts) == 1 or len(axes) == 1:
            shifts, axes = shifts * len(axes), axes * len(shifts)
        if len(shifts) != len(axes) or not all(isinstance(n, int) for n in (*shifts, *axes)):
            return self.rolled_apart(a, shift, axis)
        ndim = len(a.shape)
        return self.indexer.rolled(
            a, [(axis_index(k, ndim), n) for k, n in zip(axes, shifts, strict=True)]
        )

    def rolled_apart(self, a: Expression, shift: Any, axis: Any) -> Traced:
        """By a kernel of its own."""
        given = [
            each for part in (shift, axis) for each in (part if type(part) is tuple else [part])
        ]
        if not all(isinstance(each, int) for each in (given[:-1] if axis is None else given)):
            raise NotServed(_UNUSUAL)
        result: Traced = extensions.roll(self.kernels.array(a), shift, axis)
        return result

    # ---- Reductions ----

    def reduce(
        self, a: Expression, name: Name, skips_nan: bool, settings: dict[str, Any]
    ) -> Expression:
        dtype, ddof = optional_dtype(settings.get("dtype"), "dtype"), settings.get("ddof", 0)
        if (dtype and name in ("var", "std")) or not isinstance(ddof, int):
            raise NotServed(_UNUSUAL)
        if dtype and a.dtype.kind == "c" and dtype.kind != "c":
            raise NotServed("a cast that CuPy may warn of")
        axis, keepdims = given_axes(settings["axis"]), flag(settings.get("keepdims"), "keepdims")
        reduction = reduction_of(
            name, a.shape, a.dtype, axis, dtype, None, keepdims, skips_nan, float(ddof)
        )
        return self._reduced(a, reduction)

    def _reduced(self, terms: Expression, reduction: Reduction) -> Expression:
        short_sum = written_out(self._trace, self.indexer, terms, reduction)
        return short_sum or Reduced(reduction.dtype, reduction.shape, terms, reduction)

    def norm(self, a: Expression, order: Any, axis: Any, keepdims: Any) -> Expression:
        parts = norm_parts(a, order, given_axes(axis), flag(keepdims, "keepdims"))
        if isinstance(parts, str):
            raise NotServed(parts)
        terms, reduction, finish = parts
        return finish(self._reduced(terms, reduction))

    # ---- Writes ----

    def store(self, target: Traced, x: Expression) -> None:
        if broadcast_shapes(x.shape, target.shape) != target.shape:
            raise NotServed("shapes that do not broadcast")
        is_scalar = isinstance(x, Traced) and x.layout.by_value
        self.kernels.write(target, (as_input if is_scalar else converted)(x, target.dtype))

    def update(self, target: Traced, x: Expression) -> Traced:
        return self.kernels.write(target, as_output(x, target))

    def at(self, op: Any, a: Expression, key: Any, x: Expression) -> None:
        scatter_at(op, a, key, x, self.indexer, self._options)


class Meaning(NamedTuple):
    name: str  # for `explain`
    function: Callable[..., Any]  # of a `Steps`, and the arguments but `out`
    parameters: str = ""  # as a call may give them


def _reduce(name: Name, skips_nan: bool, parameters: str, steps: Steps, a: Any, *rest: Any) -> Any:
    names = [each for each in _signature(parameters).parameters if each not in ("a", "out")]
    return steps.reduce(a, name, skips_nan, dict(zip(names, rest, strict=True)))


def _reductions(names: dict[str, Any], settings: str) -> dict[str, Meaning]:
    parameters = f"a, /, axis=None, {settings}"
    return {
        key: Meaning(key, partial(_reduce, name, key.startswith("nan"), parameters), parameters)
        for key, name in names.items()
    }


# The ufuncs are steps too, by their names in `UFUNCS`.
STEPS = {
    "T": Meaning("T", lambda steps, a: steps.indexer.transposed(a)),
    "getitem": Meaning("gather", lambda steps, a, key: steps.indexer.item(a, key)),
    "raised": Meaning("power", Steps.raised),
    "store": Meaning("assignment", Steps.store),
    "update": Meaning("update", Steps.update),
    "at": Meaning("at", Steps.at, "op, a, key, x, /"),
    "where": Meaning("where", lambda steps, *rest: applied("where", *rest), "a, x, y, /"),
    "clip": Meaning("clip", Steps.clip, "a, x, y, /, out=None"),
    "round": Meaning("round", Steps.round, "a, /, decimals=0, out=None"),
    "conj": Meaning("conjugate", Steps.conj, "a, /"),
    "astype": Meaning("astype", Steps.astype, "a, /, dtype, *, copy=True"),
    "copy": Meaning("copy", lambda steps, a: a, "a, /"),
    "dense_copy": Meaning("copy", lambda steps, a: a, "a, /"),
    "take": Meaning("gather", Steps.take, "a, x, /, axis=None, out=None"),
    "roll": Meaning("roll", Steps.roll, "a, /, shift, axis=None"),
    "norm": Meaning("norm", Steps.norm, "a, /, ord=None, axis=None, keepdims=False"),
    **_reductions(
        {"sum": "add", "prod": "multiply", "mean": "mean"}
        | {"nansum": "add", "nanprod": "multiply", "nanmean": "mean"},
        "dtype=None, out=None, keepdims=False",
    ),
    **_reductions(
        {"var": "var", "std": "std", "nanvar": "var", "nanstd": "std"},
        "dtype=None, out=None, ddof=0, keepdims=False",
    ),
    **_reductions(
        {"max": "maximum", "min": "minimum", "amax": "maximum", "amin": "minimum"}
        | {"ptp": "ptp", "any": "any", "all": "all"},
        "out=None, keepdims=False",
    ),
    **_reductions({"count_nonzero": "count_nonzero"}, ""),
}
# The steps that are functions of `cupy`, and those of arrays' methods.
FUNCTIONS = tuple(
    [
        name
        for name, each in STEPS.items()
        if each.parameters and name not in ("at", "astype", "conj")
    ]
)
_METHODS = "astype clip conj round take sum prod mean var std max min ptp any all"
METHODS = {"copy": "dense_copy", "conjugate": "conj"} | {name: name for name in _METHODS.split()}


@cache
def _signature(parameters: str) -> inspect.Signature:
    return inspect.signature(eval(f"lambda {parameters}: None"))


def signature_of(name: str) -> inspect.Signature:
    if name in STEPS:
        return _signature(STEPS[name].parameters)
    return _signature("a, /, out=None" if UFUNCS[name].arity == 1 else "a, x, /, out=None")
