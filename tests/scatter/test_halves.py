"""By default a 16-bit sum of values of one sign is within 2 ulp, whichever indices repeat."""

import ml_dtypes
import numpy as np
import pytest
from numpy import s_

import cupyops
from cupyops._planning.scatter.hashed import HashedTuning
from cupyops._planning.scatter.matched import MatchedTuning
from cupyops._planning.scatter.problem import ScatterTuning
from tests.support import specs
from tests.support.arrays import bfloat16
from tests.support.guards import Guarded, kernel_names, put_key, scratch_limit
from tests.support.phantom import Call, G, K, M, f16, i64
from tests.support.references import positions_of, scattered
from tests.support.updates import METHODS, check_scatter, drawn, forced

HALVES = [np.float16, bfloat16]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def assert_within_2_ulp(actual, exact):
    info = ml_dtypes.finfo(actual.dtype)
    ulp = 2.0 ** np.floor(np.log2(np.maximum(abs(exact), float(info.tiny)))) * float(info.eps)
    assert (abs(actual.astype(float) - exact) / ulp).max() <= 2


def check_sum(device, rng, shape, key, dtype, op="add", layout="dense"):
    """The target starts so high that it would not notice any one term, or any few."""
    start = 4 / float(ml_dtypes.finfo(dtype).eps) * (1 if op == "add" else -1)
    before = np.full(shape, start, dtype)
    values = rng.uniform(0.1, 0.4, positions_of(shape, key, "wrap").shape).astype(dtype)
    a = Guarded(device, before, layout)
    getattr(cupyops, op).at(a.array, put_key(device, key), device.put(values))
    assert_within_2_ulp(a.get(), scattered(op, before.astype(float), key, values.astype(float)))


def adversarial(rng, count, size):
    """Indices that repeat in ways that neither a warp nor a table of hot keys can merge."""
    yield drawn(rng, "zipf", count, size)
    yield np.arange(count) % 97 * (size // 97)
    yield np.where(np.arange(count) % 67, rng.integers(0, size, count), size - 1)
    yield drawn(rng, "equal", count, size)


@pytest.mark.parametrize("method", [None, *METHODS])
@pytest.mark.parametrize(
    ("shape", "count", "dtype"), [((3001,), 20_011, np.float16), ((97, 8), 5003, bfloat16)], ids=str
)
def test_every_method(kernels, rng, method, shape, count, dtype):
    with forced(kernels, method):
        for indices in adversarial(rng, count, shape[0]):
            check_sum(kernels, rng, shape, indices, dtype)


@pytest.mark.parametrize("dtype", HALVES)
def test_4000_ones_among_other_updates_of_a_million_cells(device, rng, dtype):
    indices = rng.permutation(np.r_[np.zeros(4000, int), rng.integers(1, 10**6, 20_000)])
    a = device.put(np.zeros(10**6, dtype))
    cupyops.scatter_add(a, device.put(indices), device.put(np.ones(24_000, dtype)))
    np.testing.assert_array_equal(device.get(a), np.bincount(indices, None, 10**6).astype(dtype))


def test_differences_under_any_key(device, rng):
    pair = tuple(rng.integers(0, 3, (2, 700)))
    for shape, key, layout in [
        ((3, 4, 8), s_[:, pair[0]], "dense"),
        ((3, 5, 3), s_[pair[0], :, pair[1]], "reversed"),
        ((4, 3), (np.arange(4)[:, None], rng.integers(0, 3, (4, 300))), "stepped"),
    ]:
        check_sum(device, rng, shape, key, np.float16, "subtract", layout)


def test_elements_that_share_memory(device):
    a = device.put(np.broadcast_to(np.full(2, 2048, np.float16), (100, 2)))
    cupyops.scatter_add(a, device.put(np.arange(100)), 1)
    assert device.get(a[0]).tolist() == [2148, 2148]


@pytest.mark.parametrize("method", [None, "atomic", "hot_key", "binned"])
def test_a_product_keeps_factors_that_one_rounding_would_lose(kernels, method):
    indices, factors = np.arange(9700) % 97, np.full(9700, 1.0002, np.float32)
    with forced(kernels, method):
        a = kernels.put(np.ones(97, np.float16))
        cupyops.multiply.at(a, kernels.put(indices), kernels.put(factors))
    assert_within_2_ulp(kernels.get(a), np.full(97, float(factors[0]) ** 100))


def test_terms_that_even_float32_would_lose_one_by_one(device):
    count, term = 60_000, 2.0**-14
    values = np.r_[2048, np.full(count, term)].astype(np.float16)
    a = device.put(np.zeros(1, np.float16))
    cupyops.scatter_add(a, device.put(np.zeros(count + 1, int)), device.put(values))
    assert device.get(a)[0] == np.float16(2048 + count * term) == 2052


def test_without_scratch(sim, rng):
    with scratch_limit(sim, 0):
        check_sum(sim, rng, (301,), drawn(rng, "zipf", 70_001, 301), np.float16)


@pytest.mark.parametrize("deterministic", [False, True])
@pytest.mark.parametrize("dtype", HALVES)
def test_gather_scatter(device, rng, dtype, deterministic):
    before = np.full((97, 8), 4 / float(ml_dtypes.finfo(dtype).eps), dtype)
    table = rng.uniform(0.1, 0.4, (37, 8)).astype(dtype)
    for slices in adversarial(rng, 9001, 97):
        a, indices = device.put(before), rng.integers(0, 37, 9001)
        arrays = map(device.put, (slices, table, indices))
        cupyops.gather_scatter(a, *arrays, deterministic=deterministic)
        exact = scattered("add", before.astype(float), slices, table[indices].astype(float))
        assert_within_2_ulp(device.get(a), exact)


def test_a_share_that_overflows_its_table_is_split(kernels):
    """These keys have consecutive hashes, so they all fall to one block."""
    inverse = pow(0x9E3779B9, -1, 2**32)
    keys = np.arange(2**22, dtype=np.uint64) * inverse % 2**32
    indices = np.tile(keys[keys < 2**17].astype(np.int64), 2)
    assert indices.size > 4 * 16
    with kernels.tuned(ScatterTuning(method="hashed"), HashedTuning(table_bytes=0, threads=64)):
        check_scatter(kernels, "add", (2**17,), indices, np.float16)


@pytest.mark.sanitized
@pytest.mark.parametrize(("width", "layout"), [(1048, "dense"), (131, "reversed")])
def test_wide_rows_are_matched_with_their_peers(kernels, rng, width, layout):
    """There are several parts, and rows with more peers than a part has columns or threads."""
    with kernels.tuned(MatchedTuning(threads=128, items=1, part_packs=1)):
        for indices in [drawn(rng, "zipf", 70, 97), drawn(rng, "equal", 131, 97)]:
            check_sum(kernels, rng, (97, width), indices, np.float16, layout=layout)
        indices = rng.integers(-12, 12, 40)
        check_scatter(kernels, "add", (9, width), indices, np.float16, layout, "drop")
        a, where = kernels.put(np.zeros((12, width), np.float16)), kernels.put(indices)
        assert kernel_names(cupyops.scatter_add, a, where, 1) == ["scatter_matched"]


def kernels_of(spec, *arguments, **options):
    planned = Call(cupyops.scatter_add, *arguments, **options).on(spec)
    return [launch.kernel.function for launch in planned.launches], planned.scratch


@pytest.mark.parametrize("spec", specs.CARDS, ids=lambda spec: spec.name)
@pytest.mark.parametrize(("shape", "count"), [((64, 64), 64), ((M, 64), K), ((8 * G,), 4 * K)])
def test_few_updates_take_one_launch_and_no_scratch(spec, shape, count):
    arrays = f16(*shape), i64(count), f16(count, *shape[1:])
    assert kernels_of(spec, *arrays) == (["scatter_hashed"], 0)


@pytest.mark.parametrize("count", [100 * K, 4 * M])
def test_scratch_does_not_grow_with_the_target(count):
    names, scratch = kernels_of(specs.H100, f16(G), i64(count), f16(count))
    assert scratch <= 24 * count
    assert ("scatter_to_table" in names) == (count < M)


def test_atomics_serve_when_asked_for_or_when_no_index_can_repeat_much():
    for count, options in [(K, {"accumulate": np.float16}), (2, {})]:
        arrays = f16(M, 64), i64(count), f16(count, 64)
        assert kernels_of(specs.H100, *arrays, **options) == (["scatter_atomic"], 0)


@pytest.mark.parametrize(("cells", "count"), [(50_000, 64 * M), (256, G)])
def test_no_float32_total_takes_millions_of_terms(cells, count):
    launches = str(Call(cupyops.scatter_add, f16(cells), i64(count), 1).on(specs.H100).launches)
    assert "scatter_privatized" not in launches or "float16, double>" in launches
