"""The functors against NumPy, wherever NumPy's result is CuPy's."""

import numpy as np
import pytest

from cupyops._core.dtypes import BFLOAT16, FLOAT32, HALVES
from cupyops._core.ufuncs import UFUNCS
from cupyops._ops import arithmetic
from cupyops._ops.steps.arithmetic import applied, evaluated
from cupyops._runtime.dispatch import operation_on_numbers
from tests.arithmetic.operands import differing, mismatch, operands, ordinary
from tests.support.arrays import DTYPES, assert_same_bits

APPROXIMATE = ("exp", "log", "power", "hypot", "sin", "cos", "tan", "arc")  # how their names start


def reference(name, inputs):
    """NumPy's function, but for what CuPy defines otherwise."""
    a, b = inputs[0], inputs[-1]
    if name == "power" and a.dtype.kind == "i":
        return np.where(b < 0, np.where(abs(a) == 1, a ** (b & 1), 0), a ** np.maximum(b, 0))
    if name == "floor_divide" and a.dtype.kind == "f":
        return np.floor(a / b)
    if name == "remainder" and a.dtype.kind == "f":
        return (a - np.floor(a / b).astype(np.longdouble) * b).astype(a.dtype)
    if name == "reciprocal" and a.dtype.kind in "iu":
        return np.where(abs(a) == 1, a, 0)
    if name == "clip":
        low = inputs[1]
        return np.where(low > b, b, np.where(a < low, low, np.where(a > b, b, a)))
    return getattr(np, name)(*inputs)


def sampled_loops(name):
    """A few of each ufunc's loops, as each is a compile. Between them, the ufuncs have all."""
    loops, turn = UFUNCS[name].loops, list(UFUNCS).index(name)
    step = 3 if len(loops) < 7 else 5
    return [
        each
        for each in loops[turn % step :: step]
        if (name, each.output) != ("remainder", BFLOAT16)
    ]


@pytest.mark.parametrize(
    ("name", "loop"),
    [(name, loop) for name in UFUNCS for loop in sampled_loops(name)],
    ids=lambda each: each if isinstance(each, str) else "-".join(map(str, each.inputs)),
)
def test_a_functor(sim, name, loop):
    inputs = operands(loop.inputs, extremes=False)
    is_complex = loop.inputs[0].kind == "c"
    if name == "remainder" or (is_complex and name in ("divide", "multiply", "square")):
        inputs = [each[-1000:] for each in inputs]  # the special values are CuPy's own
    actual = sim.get(arithmetic.general(tuple(map(sim.put, inputs)), None, None, name))
    with np.errstate(all="ignore"):
        widened = [each.astype(FLOAT32) if each.dtype in HALVES else each for each in inputs]
        expected = reference(name, widened).astype(loop.output)
    ulps = 4 * (
        is_complex
        or (name.startswith(APPROXIMATE) and loop.output.kind not in "biu")
        or name == "remainder"
    )
    either_zero = name.startswith(("max", "min", "fm")) and (actual == 0) & (expected == 0)
    assert mismatch(actual, expected, inputs, ulps, either_zero) is None


def test_the_comparison_sees_a_sign_and_a_last_place():
    actual, expected = np.float32([0.0, 1, np.nan, 2]), np.float32([-0.0, 1.0000001, -np.nan, 2])
    assert differing(actual, expected).tolist() == [True, True, False, False]


@operation_on_numbers("k")
def _tree(a, b, k):
    return evaluated(a.trace, applied("subtract", applied("multiply", a, k), applied("square", b)))


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_a_tree_rounds_at_every_node(kernels, dtype):
    a, b = ordinary(np.random.default_rng(0), (2, 1003), dtype)
    assert_same_bits(kernels.get(_tree(kernels.put(a), kernels.put(b), 0.1)), a * 0.1 - b * b)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_numpys_scalars_keep_their_value_and_dtype(sim, dtype):
    a = np.ones(3, bool)
    for scalar in ordinary(np.random.default_rng(0), 2, dtype):
        actual = arithmetic.binary(sim.put(a), scalar, "multiply")
        assert_same_bits(sim.get(actual), np.full(3, scalar))


def test_integers_compare_with_any_number(kernels):
    a = np.array([0, 5, 255], np.uint8)
    for number in (5, -1, 256, 2**63):
        assert_same_bits(kernels.get(arithmetic.binary(kernels.put(a), number, "less")), a < number)


def test_bfloat16_subnormals_compare_as_they_are(kernels):
    a, b = operands([BFLOAT16] * 2)
    actual = arithmetic.binary(kernels.put(a), kernels.put(b), "less")
    assert_same_bits(kernels.get(actual), a.astype(float) < b.astype(float))


@pytest.mark.parametrize(
    ("dtype", "number"),
    [("i1", 128), ("u8", -1), ("f2", 65535), ("f2", 1e5), ("c8", 1e39j), (BFLOAT16, 2**63)],
)
def test_a_number_that_does_not_fit_is_left_to_cupy(kernels, dtype, number):
    a = kernels.put(np.ones(3, dtype))
    assert kernels.get(arithmetic.binary(a, type(number)(1), "add")).tolist() == [2, 2, 2]
    assert arithmetic.in_place(a, number, "add") == "a scalar that the dtype may not hold"
    assert kernels.get(a).tolist() == [1, 1, 1]
