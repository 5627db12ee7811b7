"""`searchsorted` and `digitize`."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cupyops
from cupyops._planning.search.plans import SearchTuning
from tests.support import strategies
from tests.support.arrays import DTYPES, LAYOUTS, bfloat16, laid_out, random_bits
from tests.support.guards import (
    assert_result,
    kernel_names,
    late_error,
    scratch_limit,
    synchronisations,
)

SIDES = ("left", "right")
# Trees for any number of queries, with room in the top for about 160 32-bit keys.
TREES = SearchTuning(tree_queries=1, tree_threads=64, top_bytes=800)
WIDE_TREES = SearchTuning(tree_queries=1, top_bytes=1600)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(params=["direct", "tree"])
def searcher(request, device):
    with device.tuned(*[TREES] * (request.param == "tree")):
        yield device


def widened(array):
    with np.errstate(invalid="ignore"):
        return array.astype(np.float32) if array.dtype == bfloat16 else array


def check(device, a, v, sorter=None):
    arrays = device.put(a), device.put(v)
    for side in SIDES:
        result = cupyops.searchsorted(*arrays, side, None if sorter is None else device.put(sorter))
        assert_result(device, result, np.searchsorted(widened(a), widened(v), side, sorter))


def awkward(rng, size, dtype):
    """Any bits, with the extreme values of the dtype, and repeats."""
    dtype = np.dtype(dtype)
    if dtype.kind == "c":
        part = np.float32([0, -0.0, 1, -1, np.inf, -np.inf, np.nan, -np.nan, 1e-45])
        return rng.choice(part, 2 * size).astype(f"f{dtype.itemsize // 2}").view(dtype)
    if dtype.kind in "iu":
        special = np.array([np.iinfo(dtype).min, np.iinfo(dtype).max, 0, 1], dtype)
    else:
        special = np.array([0, -0.0, np.inf, -np.inf, np.nan, -np.nan]).astype(dtype)
    subnormals = np.arange(2).astype(f"u{dtype.itemsize}").view(dtype)
    values = random_bits(np.random.default_rng(1), 40, dtype)
    return rng.choice(np.concatenate([special, subnormals, values]), size)


def in_order(values):
    return values[np.argsort(widened(values))]


@pytest.mark.parametrize("size", [0, 1, 2, 3, 31, 32, 33, 127, 128, 160, 161, 1448, 1449, 3000])
def test_every_position_of_a_table(searcher, size):
    check(
        searcher, np.arange(size, dtype=np.int32) * 2, np.arange(-2, 2 * size + 2, dtype=np.int32)
    )


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_dtype_has_numpys_order(device, rng, dtype):
    check(device, in_order(awkward(rng, 300, dtype)), awkward(rng, 500, dtype))


@pytest.mark.parametrize("dtype", ["f2", "u8", "c16"])
def test_a_tree_of_keys_of_each_width(kernels, rng, dtype):
    with kernels.tuned(WIDE_TREES):
        check(kernels, in_order(awkward(rng, 500, dtype)), awkward(rng, 500, dtype))


@pytest.mark.parametrize(
    ("table", "queries"),
    [("f4", "f8"), ("i4", "f4"), ("f2", "i8"), ("u1", "i1"), (bfloat16, "f2"), ("f8", "c8")],
    ids=str,
)
def test_mixed_dtypes_are_promoted(device, rng, table, queries):
    a, v = in_order(awkward(rng, 200, table)), awkward(rng, 200, queries)
    with np.errstate(invalid="ignore"):
        near = np.nan_to_num(widened(a)).clip(-6e4, 6e4).astype(queries)
        check(device, a, np.concatenate([v, near]))


def test_nothing_is_rounded_to_the_narrower_dtype(device):
    check(device, np.int32([2**24, 2**24 + 1, 2**24 + 2]), np.float32([2**24]))
    result = cupyops.searchsorted(device.put(np.float32([0.1])), 0.1, "right")
    assert_result(device, result, np.int64(0))


@pytest.mark.parametrize("signed_table", [False, True])
def test_signed_and_unsigned_64_bit_integers_compare_exactly(device, signed_table):
    signed = [-(2**63), -1, 0, 2**53, 2**53 + 1, 2**63 - 2, 2**63 - 1]
    unsigned = [0, 2**53 + 1, 2**63 - 1, 2**63, 2**64 - 1]
    pairs = [(signed, np.int64), (unsigned, np.uint64)]
    (a, _), (v, _) = pairs = pairs if signed_table else pairs[::-1]
    arrays = [device.put(np.array(*pair)) for pair in pairs]
    assert_result(device, cupyops.searchsorted(*arrays), [sum(x < y for x in a) for y in v])
    assert_result(
        device, cupyops.searchsorted(*arrays, "right"), [sum(x <= y for x in a) for y in v]
    )


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout(searcher, rng, layout):
    a, v = np.sort(rng.integers(0, 99, 100, np.int32)), rng.integers(0, 99, (17, 31), np.int32)
    check(searcher, laid_out(a, layout), laid_out(v, layout))


@given(rng=strategies.generators, size=st.integers(0, 3000), shape=strategies.shapes(0, 3))
def test_any_table_agrees_with_numpy(searcher, rng, size, shape):
    most = rng.choice([3, 100, 2**31])
    a, v = (rng.integers(-most, most, each, np.int32) for each in (size, shape))
    check(searcher, np.sort(a), np.asarray(v))


@pytest.mark.parametrize(
    ("size", "count"), [(3, 1), (1000, 300), (1023, 33), (1024, 7), (9001, 2000)]
)
def test_a_table_much_longer_than_the_queries(kernels, rng, size, count):
    v = np.append(rng.integers(-1, size // 2 + 2, count - 1), size).astype(np.int32)
    with kernels.tuned(TREES):
        check(kernels, np.arange(size, dtype=np.int32) // 2, v)


@pytest.mark.parametrize("count", [300, 3000])
def test_an_unsorted_table_gives_positions_in_range(searcher, rng, count):
    a, v = (searcher.put(random_bits(rng, n, np.int32)) for n in (1999, count))
    positions = searcher.get(cupyops.searchsorted(a, v))
    assert 0 <= positions.min() <= positions.max() <= 1999


def test_a_sorter(searcher, rng):
    a, v = (rng.integers(0, 99, n, np.int32) for n in (100, 300))
    check(searcher, a, v, laid_out(np.argsort(a).astype(np.int16), "reversed"))


def test_a_sorter_out_of_range_follows_the_mode(kernels):
    a, v = kernels.put(np.int32([30, 10, 20])), kernels.put(np.int32([15, 25]))
    wraps, clips = (kernels.put(np.int16(each)) for each in ([1, -1, 300], [1, 300, -5]))
    with late_error(ValueError, "sorter holds 300"):
        cupyops.searchsorted(a, v, sorter=wraps)
    with cupyops.options(mode="wrap"):
        assert_result(kernels, cupyops.searchsorted(a, v, sorter=wraps), [1, 2])
    with cupyops.options(mode="clip"):
        assert_result(kernels, cupyops.searchsorted(a, v, sorter=clips), [1, 2])
    with cupyops.options(mode="raise"), pytest.raises(ValueError, match="sorter holds 300"):
        cupyops.searchsorted(a, v, sorter=wraps)


def test_either_array_may_be_on_the_host(device):
    a, v = [1, 3, 5], [[0, 3], [4, 9]]
    assert_result(device, cupyops.searchsorted(device.put(a), v), [[0, 1], [2, 3]])
    assert_result(device, cupyops.searchsorted(a, device.put(v)), [[0, 1], [2, 3]])
    assert_result(device, cupyops.digitize(device.put(v), a), [[0, 2], [2, 3]])
    assert_result(device, cupyops.digitize(4, device.put(a)), np.int64(2))


@pytest.mark.parametrize("right", [False, True])
@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("bins", [[], [2], [2, 2], [-np.inf, 1, 2, 2, 5], range(100)], ids=str)
def test_digitize(searcher, bins, step, right):
    x, bins = np.float32([*np.arange(-2, 102, 0.5), np.nan, -np.inf]), np.float32(bins)[::step]
    result = cupyops.digitize(searcher.put(x), searcher.put(bins), right)
    assert_result(searcher, result, np.digitize(x, bins, right))


@pytest.mark.parametrize("right", [False, True])
@pytest.mark.parametrize("bins", [[1, 2, np.nan], [np.nan, 2, 1], [np.nan] * 3], ids=str)
def test_digitize_with_nan_among_the_bins(device, bins, right):
    x, bins = np.float32([0, 1, 1.5, 2, 3, np.nan]), np.float32(bins)
    result = cupyops.digitize(device.put(x), device.put(bins), right)
    assert_result(device, result, np.digitize(x, bins, right))


def test_bins_are_checked_on_the_host_or_if_the_mode_is_raise(device):
    x, bins = device.put(np.float32([1])), np.float32([1, 3, 2])
    with pytest.raises(ValueError, match="monotonically"):
        cupyops.digitize(x, bins)
    with cupyops.options(mode="raise"):
        assert_result(device, cupyops.digitize(x, device.put(bins[1:])), [2])
        with pytest.raises(ValueError, match="monotonically"):
            cupyops.digitize(x, device.put(bins))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda a: cupyops.searchsorted(a[None], 1), ValueError, "a must be one-dimensional"),
        (lambda a: cupyops.searchsorted(a[0, ...], 1), ValueError, "a must be one-dimensional"),
        (lambda a: cupyops.searchsorted(a, 1, "middle"), ValueError, "side must be one of"),
        (lambda a: cupyops.searchsorted(a, "1"), TypeError, "v has the unsupported dtype"),
        (lambda a: cupyops.searchsorted(a, 1, sorter=[0]), ValueError, "sorter has shape"),
        (lambda a: cupyops.searchsorted(a, 1, sorter=a), TypeError, "sorter must be integers"),
        (lambda a: cupyops.searchsorted(a, 1, sorter=[True] * 2), TypeError, "not dtype bool"),
        (lambda a: cupyops.searchsorted(a, 1, sorter=[0, 2]), ValueError, "sorter holds 2"),
        (lambda a: cupyops.digitize(1j, a), TypeError, "x may not be complex"),
        (lambda a: cupyops.digitize(a, [1j]), TypeError, "bins may not be complex"),
        (lambda a: cupyops.digitize(a, a[None]), ValueError, "bins must be one-dimensional"),
        (lambda a: cupyops.digitize(a, a, "no"), TypeError, "right must be True or False"),
    ],
)
def test_bad_arguments(device, call, error, message):
    with pytest.raises(error, match=message):
        call(device.put(np.float32([1, 2])))


def test_without_scratch_the_table_is_searched_where_it_lies(sim):
    with sim.tuned(TREES):
        a = sim.put(np.arange(100, dtype=np.int32))
        assert kernel_names(cupyops.searchsorted, a, a) == ["build_tree", "search_tree"]
        with scratch_limit(sim, 0), synchronisations(sim, 0):
            assert_result(sim, cupyops.searchsorted(a, a), np.arange(100))
