"""On the GPU, every served operator and ufunc against CuPy's own.

Each test lists all its mismatches. test_types.py has all pairs of dtypes, which need no kernel.
"""

import itertools
import operator
import warnings
from contextlib import nullcontext

import numpy as np
import pytest

import cupyops
from cupyops._core.dtypes import BFLOAT16
from cupyops._core.ufuncs import BINARY_OPERATORS, COMPARISONS, UFUNCS, UNARY_OPERATORS
from tests.arithmetic.operands import mismatch, operands, ordinary
from tests.support.arrays import DTYPES, LAYOUTS, laid_out

cp = pytest.importorskip("cupy", exc_type=ImportError)

BINARY = [name for name, ufunc in UFUNCS.items() if ufunc.arity == 2]
BITWISE = ["invert", "lshift", "rshift", "and", "or", "xor"]
NUMBERS = [True, 3, -2, 300, 2**40 + 1, 2**63, 2**70, 0.1, -0.0, 1e5, 1e300, np.nan, 1 - 2j]
SCALARS = [np.True_, np.int8(-3), np.uint64(5), np.float16(0.1), np.float32(0.1), np.float64(0.1)]


def outcome(gpu, call, inputs, hooks):
    """The result or the error's type, what is the same of any result, and the arrays afterwards."""
    arrays = [gpu.put(x) if type(x) is np.ndarray else x for x in inputs]
    with hooks, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = call(*arrays)
        except Exception as error:
            return None, type(error), []
    traits = type(result), result.strides, [result is x for x in arrays]
    after = [x.get() for x in arrays if isinstance(x, cp.ndarray)]
    return result.get(), (*traits, [each.category for each in caught]), after


def compared(gpu, label, call, *inputs, is_served=True, unless=False):
    """The lines that say how the call differs under `install`."""
    theirs, their_traits, their_arrays = outcome(gpu, call, inputs, nullcontext())
    ours, our_traits, our_arrays = outcome(gpu, call, inputs, cupyops.install())
    label = f"{label}({', '.join(str(x.dtype) if np.ndim(x) else repr(x) for x in inputs)})"
    if our_traits != their_traits:
        return [f"{label}: {our_traits}, not {their_traits}"]
    if theirs is None:
        return []
    if is_served and not cupyops.report().served:
        return [f"{label}: {cupyops.report().passed}"]
    ulps = 2 * (theirs.dtype.kind == "c")
    found = [mismatch(ours, theirs, inputs, ulps, unless)]
    found += [mismatch(*pair, ulps=ulps) for pair in zip(our_arrays, their_arrays, strict=True)]
    return [f"{label}: {each}" for each in found if each][:1]


def cupy_is_wrong(name, inputs):
    """Where its result is not NumPy's, and ours is."""
    wrong, dtypes = np.False_, {np.result_type(x) for x in inputs}
    if name in ("logical_and", "logical_or") and np.dtype(np.uint64) in dtypes:
        for x in inputs:  # a negative number beside an unsigned one counts as false
            wrong = wrong | (np.result_type(x).kind == "i" and np.less(x, 0))
    if name.endswith("_shift") and np.result_type(inputs[1]).kind in "iu":
        count = np.asarray(inputs[1]).astype(np.uint64)
        wrong = count >> 32 != 0  # only the low half of a count is read
    if name in (*COMPARISONS.values(), "logical_and", "logical_or"):
        for x in [abs(x.astype(float)) for x in inputs if np.result_type(x) == BFLOAT16]:
            wrong = wrong | ((x > 0) & (x < 2.0**-126))  # which some versions flush
    return wrong


def by_name(gpu, name, *inputs, is_served=True):
    def call(*arrays):
        return getattr(cp, name)(*arrays)

    with np.errstate(all="ignore"):
        wrong = cupy_is_wrong(name, inputs)
    return compared(gpu, name, call, *inputs, is_served=is_served, unless=wrong)


def assert_none(mismatches):
    assert not mismatches, "\n" + "\n".join(mismatches)


@pytest.mark.parametrize("name", UFUNCS)
def test_every_loop_gives_cupys_bits(gpu, name):
    loops = [operands(loop.inputs) for loop in UFUNCS[name].loops]
    assert_none([line for inputs in loops for line in by_name(gpu, name, *inputs)])


@pytest.mark.parametrize("name", BINARY)
def test_mixed_dtypes_and_scalars(gpu, name):
    """The ufuncs share out the pairs."""
    pairs = [*itertools.permutations(DTYPES, 2)][BINARY.index(name) :: len(BINARY)]
    cases = [operands(pair) for pair in pairs]
    with_scalars = [*itertools.product(DTYPES, NUMBERS + SCALARS)]
    for i, (dtype, scalar) in enumerate(with_scalars[BINARY.index(name) :: len(BINARY)]):
        cases.append([*operands([dtype]), scalar][:: 1 if i % 2 else -1])
    assert_none([line for each in cases for line in by_name(gpu, name, *each, is_served=False)])


@pytest.mark.parametrize("method", [*BINARY_OPERATORS, *COMPARISONS, *UNARY_OPERATORS])
def test_operators(gpu, method):
    plain = getattr(operator, f"__{method}__")
    a, b = operands([np.int32 if method in BITWISE else np.float32] * 2)
    if method in UNARY_OPERATORS:
        assert_none(compared(gpu, method, plain, a))
        return
    b = b % 40 if "shift" in method else b
    found = []
    for inputs in [(a, b), (a, 3), (3, b), (b.dtype.type(3), b)]:
        found += compared(gpu, method, plain, *inputs)
    if method in BINARY_OPERATORS:
        in_place = getattr(operator, f"__i{method}__")
        found += compared(gpu, f"i{method}", in_place, a, b)
        found += compared(gpu, f"i{method}", in_place, a, 2.5, is_served=False)
    assert_none(found)


@pytest.mark.parametrize("dtype", ["uint8", "int64", "float16", BFLOAT16, "float32", "complex64"])
def test_every_kind_of_scalar(gpu, dtype):
    (a,) = operands([dtype])
    cases = itertools.product(["multiply", "equal"], NUMBERS + SCALARS)
    assert_none([line for name, x in cases for line in by_name(gpu, name, a, x, is_served=False)])


@pytest.mark.parametrize("layout", LAYOUTS)
def test_strides_and_broadcasting(gpu, layout):
    rng, found = np.random.default_rng(0), []
    a = laid_out(ordinary(rng, (67, 132), np.float32), layout)
    for shape in [(67, 132), (132,), (67, 1), (), (3, 1, 1), (0, 1, 1), (5,)]:
        b = ordinary(rng, shape, np.float32)
        found += compared(gpu, f"sub {shape}", operator.sub, a, b)
        found += compared(gpu, f"isub {shape}", operator.isub, a, b)
    assert_none(found)


CALLS = {
    "out": lambda a, b: cp.add(a, a, out=b),
    "out by position": lambda a, b: cp.exp(a, b),
    "out in a tuple": lambda a, b: cp.multiply(b, 0.1, out=(a,)),
    "out of scalars": lambda a, b: cp.add(1, 2.5, out=a),
    "dtype": lambda a, b: cp.multiply(a, b, dtype=np.float32),
    "wider dtype": lambda a, b: cp.divide(a, 3, dtype="float64"),
    "NumPy's ufunc": lambda a, b: np.exp(a),
    "NumPy's ufunc, out": lambda a, b: np.subtract(2, a, out=a),
    "in place, narrowing": lambda a, b: operator.iadd(a, b),
    "in place, on itself": lambda a, b: operator.imul(a, a),
    "in place, overlapping": lambda a, b: operator.iadd(a, a[::-1]),
    "0-d": lambda a, b: a[5] * b[7],
    "where": lambda a, b: cp.where(a, b, 0),
    "where of numbers": lambda a, b: cp.where(a > 0, 1.5, 2),
    "clip": lambda a, b: cp.clip(a, -1, 0.1),
    "clip below": lambda a, b: a.clip(0),
    "clip, out": lambda a, b: a.clip(max=2, out=b),
    "round": lambda a, b: cp.round(a),
    "conj": lambda a, b: (a * (1 + 2j)).conj(),
}


@pytest.mark.parametrize("label", CALLS)
def test_other_spellings(gpu, label):
    assert_none(compared(gpu, label, CALLS[label], *operands([np.float32, np.float64])))


def test_cupys_own_fusion_and_jit_take_the_hooked_ufuncs(gpu):
    def formula(x):
        return cp.maximum(cp.exp(x) * 2, 1) / 3

    a = np.linspace(-1, 1, 100)
    for label, wrap in [("fuse", cp.fuse), ("vectorize", cp.vectorize)]:
        assert_none(compared(gpu, label, lambda x, wrap=wrap: wrap(formula)(x), a, is_served=False))


def test_sparse_matrices_keep_their_operators(gpu):
    sparse = pytest.importorskip("cupyx.scipy.sparse")
    a = np.arange(9.0).reshape(3, 3)
    for function in (operator.add, operator.sub, operator.mul):

        def call(x, function=function):
            return function(x, sparse.csr_matrix(x))

        assert_none(compared(gpu, function.__name__, call, a, is_served=False))
