"""`gather_scatter`, against a gather followed by a scatter."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cupyops
from cupyops._planning.gather_scatter.edges import EdgeTuning
from cupyops._planning.primitives.lines_sort.tuning import LineSortTuning
from tests.support import specs
from tests.support.arrays import assert_same_bits, bfloat16, laid_out
from tests.support.guards import Guarded, kernel_names, scratch_limit, synchronisations
from tests.support.phantom import Call, K, M, f16, f32, i64
from tests.support.references import gathered, scattered
from tests.support.updates import DISTRIBUTIONS, drawn, extreme_indices, small_integers

OPS = {"sum": "add", "max": "maximum", "min": "minimum"}
PARTITIONS = EdgeTuning(
    partition_row_bytes=0, partition_bytes=0, partition_degree=0, partition_rows=2
)
PACKED = EdgeTuning(packed_l2_sizes=0)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def check(device, a, slices, table, indices, weights=None, layout="dense", plan=False, **options):
    mode, op = options.get("mode", "wrap"), OPS[options.get("reduce", "sum")]
    rows = gathered(table, indices, {"drop": "fill"}.get(mode, mode)).astype(a.dtype)
    if weights is not None:
        rows = (rows.T * weights.T).T.astype(a.dtype)
        weights = device.put(laid_out(weights, layout))
    target = Guarded(device, a, layout)
    to, source, picks = (device.put(laid_out(each, layout)) for each in (slices, table, indices))
    to = cupyops.plan_scatter(to, len(a)) if plan else to
    assert (
        cupyops.gather_scatter(target.array, to, source, picks, weights=weights, **options) is None
    )
    expected = scattered(op, a, slices, rows, {"fill": "drop"}.get(mode, mode))
    np.testing.assert_array_equal(target.get(), expected, strict=True)


def graph(rng, edges, row=(8,), dtype=np.float32, targets=50, distribution="uniform"):
    """The arguments of `check`, up to the weights."""
    a, table = (small_integers(rng, (rows, *row), dtype) for rows in (targets, 37))
    slices, indices = drawn(rng, distribution, edges, targets), rng.integers(-37, 37, edges)
    return a, slices, table, indices, small_integers(rng, (edges,), dtype)


@given(
    edges=st.integers(0, 9000),
    targets=st.integers(2, 5000),
    distribution=st.sampled_from(DISTRIBUTIONS),
    deterministic=st.booleans(),
)
def test_any_graph(device, edges, targets, distribution, deterministic):
    arrays = graph(np.random.default_rng(edges), edges, targets=targets, distribution=distribution)
    check(device, *arrays, deterministic=deterministic)


@pytest.mark.sanitized
@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
@pytest.mark.parametrize("targets", [7, 2047, 2048])
def test_partitioned_edges(kernels, rng, distribution, targets):
    a, slices, table, indices, weights = graph(rng, 9001, (8,), "f4", targets, distribution)
    slices[::99], indices[::77] = targets, 37
    with kernels.tuned(PARTITIONS):
        check(kernels, a, slices, table, indices, weights, mode="drop")
        names = kernel_names(cupyops.gather_scatter, *map(kernels.put, (a, slices, table, indices)))
        assert names[-2:] == ["partition_edges", "reduce_edge_tiles"]


@pytest.mark.sanitized
@pytest.mark.parametrize(("distribution", "edges"), [("zipf", 9001), ("sorted", 2049)])
@pytest.mark.parametrize("weight_dtype", [None, np.float16])
@pytest.mark.parametrize("merged", [0, 2**20])
def test_packed_edges(kernels, rng, distribution, edges, weight_dtype, merged):
    a, slices, table, indices, weights = graph(rng, edges, (8,), "f4", 256, distribution)
    slices[-9:], indices[::77] = 256, 37
    weights = weight_dtype and weights.astype(weight_dtype)
    with kernels.tuned(PACKED, LineSortTuning(max_merged=merged)):
        check(kernels, a, slices, table, indices, weights, mode="drop", deterministic=True)
        slices[-1] = 0  # which alone is out of order, if the others are sorted
        check(kernels, a, slices, table, indices, weights, mode="drop", deterministic=True)
        arrays = map(kernels.put, (a, slices, table, indices))
        assert "pack_edges" in kernel_names(cupyops.gather_scatter, *arrays, deterministic=True)


@pytest.mark.parametrize(("rows", "packs"), [(2**24 - 1, True), (2**24, False)])
def test_edges_are_packed_only_if_a_word_holds_them(rows, packs):
    """The number of rows stands for an index that is skipped."""
    ends, weights = i64(8 * M), f16(8 * M)
    for sizes in [(rows, 9), (9, rows)]:
        a, table = (f16(each, 8) for each in sizes)
        call = Call(cupyops.gather_scatter, a, ends, table, ends, weights=weights)
        assert ("pack_edges" in str(call.on(specs.H100).launches)) == packs


def test_partitioned_edges_without_weights_or_without_memory(sim, rng):
    with sim.tuned(PARTITIONS):
        check(sim, *graph(rng, 5000)[:4], reduce="max")
        with scratch_limit(sim, 0), synchronisations(sim, 0):
            check(sim, *graph(rng, 5000))


@pytest.mark.parametrize("reduce", OPS)
@pytest.mark.parametrize("mode", ["wrap", "clip", "drop", "fill"])
@pytest.mark.parametrize("plan", [False, True])
def test_every_reduction_with_extreme_indices(device, rng, reduce, mode, plan):
    slices, indices = (rng.choice(extreme_indices(np.int64, n), 400) for n in (50, 37))
    a, _, table, _, weights = graph(rng, 400)
    check(device, a, slices, table, indices, weights, plan=plan, reduce=reduce, mode=mode)


@pytest.mark.parametrize(
    ("row", "dtype", "layout", "reduce"),
    [
        ((), np.float64, "stepped", "sum"),
        ((3,), bfloat16, "offset", "sum"),
        ((64,), np.float16, "dense", "sum"),
        ((16,), np.float16, "dense", "max"),
        ((300,), np.float32, "padded", "sum"),
        ((2, 3), np.complex64, "fortran", "sum"),
        ((2,), np.complex128, "dense", "sum"),
        ((5,), np.int32, "reversed", "min"),
        ((5,), np.int8, "dense", "sum"),
        ((4,), bool, "dense", "max"),
        ((0,), np.float32, "dense", "sum"),
    ],
    ids=str,
)
def test_rows_dtypes_and_layouts(device, rng, row, dtype, layout, reduce):
    a, slices, table, indices, weights = graph(rng, 500, row, dtype)
    slices, indices = slices.astype(np.uint8), indices.astype(np.int16)
    check(device, a, slices, table, indices, weights, layout, reduce=reduce)


def test_a_table_beyond_the_l2_goes_by_narrow_column_tiles(kernels, rng):
    with kernels.changed(l2_bytes=1024):
        check(kernels, *graph(rng, 700, (96,)))


@pytest.mark.parametrize("dtype", [np.int8, np.int64])
def test_integer_products_wrap_before_they_are_compared(device, dtype):
    a, picks, weights = device.put(np.zeros(2, np.int8)), [0, 1, 1], np.int8([2, 1, 50])
    cupyops.gather_scatter(
        a, picks, np.array([100, 3], dtype), picks, weights=weights, reduce="max"
    )
    assert device.get(a).tolist() == [0, 3]
    table = device.put(np.int8([100, 3]))
    bags = cupyops.gather_reduce(table, picks, [0, 3], weights=weights, reduce="max")
    assert device.get(bags).tolist() == [3]


def test_a_narrow_table_sums_into_a_wide_target(device):
    a, table = device.put(np.zeros(2, np.float32)), np.ones(3, np.float16)
    cupyops.gather_scatter(a, np.ones(5001, int), table, np.zeros(5001, int), weights=0.5)
    assert device.get(a).tolist() == [0, 2500.5]


def test_edges_of_any_shape_and_weights_that_broadcast(device, rng):
    a, slices, table, indices, weights = graph(rng, 60)
    grid = [each.reshape(6, 10) for each in (slices, indices, weights)]
    check(device, a, grid[0].T, table, grid[1].T, grid[2].T)
    target = device.put(a)
    cupyops.gather_scatter(target, slices, table, indices, weights=weights[:, None])
    cupyops.gather_scatter(target, grid[0], table, grid[1], weights=weights[:10])
    cupyops.gather_scatter(target, 3, table, -1, weights=np.float32(2))
    np.add.at(a, slices, (weights + np.tile(weights[:10], 6))[:, None] * table[indices])
    a[3] += 2 * table[-1]
    np.testing.assert_array_equal(device.get(target), a)


@pytest.mark.parametrize("deterministic", [False, True])
def test_the_table_may_be_the_target(device, rng, deterministic):
    a, slices, _, indices, weights = graph(rng, 3000)
    target = device.put(a)
    cupyops.gather_scatter(
        target, slices, target, indices, weights=weights, deterministic=deterministic
    )
    np.add.at(a, slices, weights[:, None] * a[indices])
    np.testing.assert_array_equal(device.get(target), a)


def test_a_deterministic_sum_repeats(kernels, rng):
    _, slices, _, indices, _ = graph(rng, 5000)
    table, weights = (rng.standard_normal(shape, np.float32) for shape in ((37, 8), 5000))
    results = [kernels.put(np.zeros((50, 8), np.float32)) for _ in range(3)]
    arguments = (results[0], slices, table, indices)
    assert "reduce_runs" in kernel_names(cupyops.gather_scatter, *arguments, deterministic=True)
    for a in results:
        cupyops.gather_scatter(a, slices, table, indices, weights=weights, deterministic=True)
        assert_same_bits(kernels.get(a), kernels.get(results[0]))


@pytest.mark.parametrize("spec", specs.CARDS, ids=lambda spec: spec.name)
@pytest.mark.parametrize("deterministic", [False, True])
@pytest.mark.parametrize(("rows", "width", "edges"), [(f32, 64, 10 * M), (f16, 4 * K, 100 * K)])
def test_scratch_is_at_most_24_bytes_an_edge(spec, deterministic, rows, width, edges):
    arrays = (rows(edges // 50, width), i64(edges)) * 2
    call = Call(cupyops.gather_scatter, *arrays, weights=f32(edges), deterministic=deterministic)
    assert call.on(spec).scratch <= 24 * edges


@pytest.mark.parametrize(
    ("error", "message", "arguments"),
    [
        (ValueError, "reduce must be one of 'sum', 'max', 'min'", {"reduce": "mean"}),
        (ValueError, "mode must be one of", {"mode": "ignore"}),
        (ValueError, "rows of one shape", {"table": np.ones((4, 3))}),
        (ValueError, "slices has shape", {"slices": [0]}),
        (ValueError, "weights of shape", {"weights": [1.0, 2.0, 3.0]}),
        (TypeError, "slices must be integers", {"slices": [0.0, 1.0]}),
        (TypeError, "indices must be integers", {"indices": [True, False]}),
        (TypeError, "table of dtype complex128", {"table": np.ones((4, 2), complex)}),
        (TypeError, "weights of dtype complex128", {"weights": 1j}),
        (IndexError, "index 3 is out of bounds", {"slices": [0, 3], "mode": "raise"}),
        (IndexError, "index -5 is out of bounds", {"indices": [0, -5], "mode": "raise"}),
        (IndexError, "empty|size 0", {"table": np.ones((0, 2))}),
        (ValueError, "axis of length 9", {"slices": cupyops.plan_scatter([0, 1], 9)}),
    ],
)
def test_bad_input_writes_nothing(device, error, message, arguments):
    a = Guarded(device, np.ones((3, 2), np.float32))
    arguments = {"slices": [0, 1], "table": np.ones((4, 2)), "indices": [0, 1], **arguments}
    with pytest.raises(error, match=message):
        cupyops.gather_scatter(a.array, **arguments)
    a.assert_unchanged()
