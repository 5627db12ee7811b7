"""Indices in every distribution, and values whose result is exact in any order."""

import numpy as np

import cupyops
from cupyops._planning.scatter.problem import Method, ScatterTuning
from tests.support.arrays import DTYPES, FLOATS, assert_same_bits, laid_out, random_bits
from tests.support.guards import Guarded, bad_indices_under, put_key
from tests.support.references import positions_of, scattered

BITWISE = ["bitwise_and", "bitwise_or", "bitwise_xor"]
OPS = ["add", "subtract", "multiply", "maximum", "minimum", *BITWISE]
METHODS = [method.value for method in Method]
DISTRIBUTIONS = ["uniform", "sorted", "zipf", "adjacent", "equal"]


def dtypes_of(op):
    if op in BITWISE:
        return [dtype for dtype in DTYPES if dtype.kind in "biu"]
    return [dtype for dtype in DTYPES if (op, dtype.kind) != ("subtract", "b")]


def forced(device, method):
    """The device with one scatter method taken wherever it can serve."""
    return device.tuned(ScatterTuning(method=method))


def allowing_atomics(device, dtype):
    """The options under which a method that is forced serves 16-bit floats too."""
    backend = getattr(device, "backend", None)  # the host has none
    is_forced = backend and backend.spec.tuned(ScatterTuning).method
    return {"accumulate": dtype} if is_forced and np.dtype(dtype) in FLOATS[:2] else {}


def drawn(rng, distribution, count, size):
    if distribution == "equal":
        return np.full(count, size - 1)
    if distribution in ("zipf", "adjacent"):
        weights = 1 / np.arange(1, size + 1)
        return rng.choice(
            rng.permutation(size) if distribution == "zipf" else size,
            count,
            p=weights / weights.sum(),
        )
    indices = rng.integers(0, size, count)
    return np.sort(indices) if distribution == "sorted" else indices


def extreme_indices(dtype, size):
    """Both ends of an axis, both ends of `dtype`, and what narrower arithmetic would mistake."""
    info = np.iinfo(dtype)
    centres = [0, size, 2 * size, *[2**bits for bits in (7, 8, 15, 16, 31, 32, 62, 63, 64)]]
    near = {sign * centre + step for centre in centres for sign in (1, -1) for step in (-1, 0, 1)}
    return np.array(sorted(index for index in near if info.min <= index <= info.max), dtype)


def small_integers(rng, shape, dtype):
    """Whole numbers of magnitude 1 to 3, in both parts of a complex number."""
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return np.asarray(rng.random(shape) < 0.5)
    real, imag = rng.choice([-3, -2, -1, 1, 2, 3], (2, *np.broadcast_shapes(shape)))
    return np.asarray(real + 1j * imag if dtype.kind == "c" else real).astype(dtype)


def starting_values(rng, shape, dtype):
    """A target for `exact_values`."""
    is_whole = np.dtype(dtype).kind in "biu"
    return random_bits(rng, shape, dtype) if is_whole else small_integers(rng, shape, dtype)


def _a_few_of_each(rng, destinations, most):
    """A mask of at most `most` random entries for each destination."""
    flat = destinations.reshape(-1)
    order = np.lexsort((rng.random(flat.size), flat))
    rank = np.empty(flat.size, int)
    rank[order] = np.arange(flat.size) - np.searchsorted(flat[order], flat[order])
    return (rank < most).reshape(destinations.shape)


def exact_values(rng, op, destinations, dtype):
    """One value for each destination given, such that no order of combining them ever rounds.

    Where many updates would round or saturate, all but a few are the operation's identity.
    """
    dtype, shape = np.dtype(dtype), destinations.shape

    def mostly(identity, values, most):
        return np.where(_a_few_of_each(rng, destinations, most), values, identity).astype(dtype)

    if dtype.kind in "biu":
        bits = random_bits(rng, shape, dtype)
        if op == "bitwise_and" or (dtype.kind == "b" and op in ("multiply", "minimum")):
            return mostly(~dtype.type(0), bits, 2)
        if op == "bitwise_or" or (dtype.kind == "b" and op != "bitwise_xor"):
            return mostly(dtype.type(0), bits, 2)
        return np.asarray(bits | 1) if op == "multiply" else bits  # odd numbers never reach 0
    if op in ("maximum", "minimum"):
        spread = rng.standard_normal(shape) * 100
        return np.asarray(spread // 100 + 1j * spread if dtype.kind == "c" else spread, dtype)
    if op == "multiply":
        units = rng.choice([1, -1, 1j, -1j] if dtype.kind == "c" else [1, -1], shape)
        return np.asarray(units * mostly(1, 2, 8), dtype)
    values = small_integers(rng, shape, dtype)
    # bfloat16 holds every whole number up to 256, and 3 * (80 + 1) is less.
    return mostly(0, values.astype(float), 80) if dtype in FLOATS[:2] else values


def assert_exact(actual, expected):
    """Bit for bit, but for the signs of zeros in complex products, which depend on the order."""
    if actual.dtype.kind == "c":
        actual, expected = actual + 0, np.asarray(expected) + 0
    assert_same_bits(actual, expected)


def check_scatter(device, op, shape, key, dtype, layout="dense", mode=None, **options):
    """Compare `op.at` with NumPy's on a guarded target, for a key of NumPy arrays."""
    rng = np.random.default_rng(1)
    before = starting_values(rng, shape, dtype)
    values = exact_values(rng, op, positions_of(shape, key, mode or "wrap"), dtype)
    a, options = Guarded(device, before, layout), allowing_atomics(device, dtype) | options
    on_device = put_key(device, key), device.put(laid_out(values, layout))
    with bad_indices_under(mode):
        assert getattr(cupyops, op).at(a.array, *on_device, mode=mode, **options) is None
    assert_exact(a.get(), scattered(op, before, key, values, mode or "wrap"))
