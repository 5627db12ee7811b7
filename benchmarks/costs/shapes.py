"""Random scatters, and the methods that the planner could take for each. It needs no GPU."""

import math
import random
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from cupyops._core.device import DeviceSpec
from cupyops._core.dtypes import HALVES, DType
from cupyops._core.layout import Layout
from cupyops._core.subscript import on_axis
from cupyops._planning.scatter.cost_model import CostTuning
from cupyops._planning.scatter.methods import Choice, Request, methods_for

# How often each is drawn.
_UPDATES = {
    ("add", "float32"): 6,
    ("add", "float16"): 3,
    ("add", "bfloat16"): 1,
    ("add", "float64"): 2,
    ("add", "int32"): 1,
    ("add", "int64"): 1,
    ("add", "int16"): 1,
    ("maximum", "float32"): 2,
    ("maximum", "float16"): 1,
    ("multiply", "float32"): 1,
    ("multiply", "float16"): 1,
}
_FORMS = {"a[i] = rows": 8, "a[i] = scalar": 1, "a[:, i] = columns": 1}

_MAX_WIDTH = 2**10
_TARGET_ELEMENTS = 2**4, 2**26
_VALUE_ELEMENTS = 2**13, 2**26


class Shape(NamedTuple):
    """A scatter of `n` int64 indices into `rows` rows or columns of `width` elements."""

    op: str
    dtype: str
    form: str
    rows: int
    width: int
    n: int

    def __str__(self) -> str:
        return f"{self.op} {self.dtype} {self.of(self.rows)} n={self.n} {self.form}"

    @property
    def axis(self) -> int:
        return int(self.form == "a[:, i] = columns")

    @property
    def has_scalar(self) -> bool:
        return self.form == "a[i] = scalar"

    @property
    def accumulate(self) -> DType | None:
        """A 16-bit target's own dtype, so that its atomics are timed too."""
        return dtype if (dtype := np.dtype(self.dtype)) in HALVES else None

    def of(self, count: int) -> tuple[int, int]:
        """The shape of an array with so many rows or columns."""
        return (self.width, count) if self.axis else (count, self.width)

    def choice(self, spec: DeviceSpec) -> Choice:
        dtype = np.dtype(self.dtype)
        target = Layout.dense(self.of(self.rows), dtype)
        values = Layout.dense(() if self.has_scalar else self.of(self.n), dtype)
        indices = Layout.dense((self.n,), np.dtype(np.int64))
        subscript = on_axis(target.shape, indices.shape, self.axis)
        request = Request(self.op, "wrap", accumulate=self.accumulate)
        return methods_for(spec, subscript, request, target, values, indices)

    def estimates(self, spec: DeviceSpec) -> dict[str, Callable[[CostTuning], float]]:
        """Of each method that can serve, as a function of the model's constants."""
        candidates, sizes = self.choice(spec).candidates()
        return {each.method: partial(each.cost, sizes) for each in candidates if each.plan()}

    def chosen(self, spec: DeviceSpec) -> str:
        """The method of the plan that a call would run."""
        choice = self.choice(spec)
        plan = choice.cheapest()
        return next(each.method for each in choice.candidates()[0] if each.plan() == plan)


def drawn(seed: int) -> Iterator[Shape]:
    """Sizes are uniform in their logarithms. Two in five shapes are of single elements."""
    rng = random.Random(seed)

    def between(low: float, high: float) -> int:
        return round(math.exp(rng.uniform(math.log(low), math.log(high))))

    while True:
        ((op, dtype),) = rng.choices(list(_UPDATES), list(_UPDATES.values()))
        (form,) = rng.choices(list(_FORMS), list(_FORMS.values()))
        any_width = between(2, _MAX_WIDTH)
        (width,) = rng.choices([1, any_width, 2 ** round(math.log2(any_width))], [4, 3, 3])
        rows, n = between(*_TARGET_ELEMENTS) // width, between(*_VALUE_ELEMENTS) // width
        if rows > 1:
            yield Shape(op, dtype, form, rows, width, n)
