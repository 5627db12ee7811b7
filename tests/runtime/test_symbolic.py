"""Where a trace's guards accept other sizes, its formulas give what plain integers would."""

import math
import operator

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from cupyops._core.layout import Layout
from cupyops._core.symbolic import Formulas, gcd, largest, lifted, smallest
from cupyops._core.views import sliced

many = settings(max_examples=40 * settings().max_examples)

OPERATIONS = [
    operator.add,
    operator.sub,
    operator.mul,
    min,
    max,
    gcd,
    largest,
    smallest,
    lambda a, b: a if largest(a, b, 1) <= 5 else b,
    lambda a, b: a if smallest(a, b) > -2 else b,
    lifted(operator.xor),
    lambda a, b: a // b if b else a,
    lambda a, b: a % b if b else a,
    lambda a, b: a * b // b + b // b if b else a,
    lambda a, b: -(-a // 4) + abs(b),
    lambda a, b: a if a == b else 7,
    lambda a, b: a if a <= b else a - b,
    lambda a, b: a if a // 3 >= 2 else b,
    lambda a, b: a if a > 2.5 and b < math.inf else b,
    lambda a, b: (1 << a.bit_length()) + b,
    lambda a, b: (a >> 1) + (b & 15) + (a | b) - (3 ^ a) + ~b + (a << 2),
    lambda a, b: a**2 + 2 ** abs(b % 5),
    lambda a, b: a if a == np.int64(3) else int(np.int32(2) * b + np.uint8(1).item()),
    lambda a, b: a if np.int64(2) < a <= np.float32(4.5) else b,
    lambda a, b: a if isinstance(a, int) else 99,
    lambda a, b: int(a * 0.5) + len(f"{b}"),
]
numbers = st.integers(-9, 9)
expressions = st.recursive(
    st.sampled_from("xyz") | numbers,
    lambda parts: st.tuples(st.sampled_from(OPERATIONS), parts, parts),
    max_leaves=8,
)


def evaluate(expression, names):
    if isinstance(expression, tuple):
        function, *operands = expression
        return function(*[evaluate(each, names) for each in operands])
    return names.get(expression, expression)


def compiled(function, values):
    """`function`, traced at `values`. It gives None for values that its guards refuse."""
    formulas = Formulas()
    symbols = tuple(map(formulas.size, values))
    result = function(*symbols)
    lines = [
        "def bind(sizes):",
        f"{formulas.spell(symbols)} = sizes",
        *formulas.guards("return None"),
        *formulas.assignments(result),
        f"return {formulas.spell(result)}",
    ]
    exec("\n ".join(lines), formulas.constants)
    return formulas.constants["bind"]


@many
@given(expressions, st.lists(st.tuples(numbers, numbers, numbers), min_size=2, max_size=12))
def test_formulas_agree_with_integers(expression, points):
    def function(*values):
        return evaluate(expression, dict(zip("xyz", values, strict=True)))

    bind = compiled(function, points[0])
    assert bind(points[0]) == function(*points[0])
    for point in points:
        assert bind(point) in (None, function(*point))


def test_guards_on_one_size_become_one_range():
    def function(n):
        return n * 3 if n > 10 and -(-4 * n // 128) <= 2 and n != 5 else 0

    bind = compiled(function, (20,))
    assert [n for n in range(100) if bind((n,)) is not None] == list(range(11, 65))


bounds = st.none() | st.integers(-8, 8)
slices = st.builds(slice, bounds, bounds, bounds.filter(lambda step: step != 0))


@many
@given(st.lists(st.none() | slices | st.integers(-3, 2), max_size=3), st.integers(0, 4))
def test_views_are_laid_out_as_in_numpy(items, ellipsis_at):
    array, key = np.zeros((3, 5, 7), np.int16), (*items[:ellipsis_at], ..., *items[ellipsis_at:])
    (shape, strides, _, address), offset = sliced(Layout.dense(array.shape, array.dtype), key)
    view = array[key]
    assert shape == view.shape
    if view.size:
        assert (offset, address) == (view.ctypes.data - array.ctypes.data, offset % 16)
        assert all(n == 1 or a == b for n, a, b in zip(shape, strides, view.strides, strict=True))
