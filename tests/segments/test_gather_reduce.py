"""`gather_reduce`, the embedding bag."""

import numpy as np
import pytest

import cupyops
from tests.segments.segmenting import (
    LENGTHS,
    REDUCTIONS,
    assert_reduced,
    malformed_offsets,
    offsets_of,
)
from tests.statistics import reference
from tests.support.arrays import assert_same_bits, bfloat16, laid_out
from tests.support.guards import assert_result, dense_result, error_on, synchronisations
from tests.support.references import gathered, ids_of, segment_reduced
from tests.support.updates import extreme_indices, small_integers

SMALL = offsets_of([0, 3, 1, 0, 20, 2, 0])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def check(device, table, indices, offsets, weights=None, reduce="sum", mode="wrap"):
    rows = gathered(table, indices, mode)
    if weights is not None:
        rows = (rows.T * weights).T.astype(table.dtype)
        weights = device.put(weights)
    on_device = map(device.put, (table, indices, offsets))
    result = cupyops.gather_reduce(*on_device, weights=weights, reduce=reduce, mode=mode)
    expected = segment_reduced(rows, ids_of(offsets, indices.size), offsets.size - 1, reduce)
    assert_reduced(dense_result(device, result), expected, reduce)


@pytest.mark.parametrize("lengths", LENGTHS.values(), ids=LENGTHS)
def test_even_and_skewed_bags(device, rng, lengths):
    table, indices = small_integers(rng, (50, 8), np.float16), rng.integers(-50, 50, sum(lengths))
    check(device, table, indices, offsets_of(lengths))


@pytest.mark.parametrize("reduce", REDUCTIONS)
@pytest.mark.parametrize("mode", ["wrap", "clip", "fill"])
def test_every_reduction_with_extreme_indices(device, rng, reduce, mode):
    indices = rng.permutation(extreme_indices(np.int64, 50))
    offsets = np.array([1, 1, *range(2, indices.size, 3)])
    check(device, small_integers(rng, (50, 8), np.float32), indices, offsets, None, reduce, mode)


@pytest.mark.parametrize(
    ("row", "dtype", "layout", "index_dtype"),
    [
        ((), np.float64, "stepped", np.uint8),
        ((3,), bfloat16, "offset", np.int16),
        ((1000,), np.float32, "padded", np.int32),
        ((2, 3), np.complex64, "fortran", np.uint64),
        ((16,), np.int8, "reversed", np.int8),
        ((0,), np.float32, "dense", np.int64),
    ],
)
def test_tables_of_any_rank_dtype_and_layout(device, rng, row, dtype, layout, index_dtype):
    table = laid_out(small_integers(rng, (100, *row), dtype), layout)
    indices = laid_out(rng.integers(0, 100, SMALL[-1], index_dtype), layout)
    check(device, table, indices, laid_out(SMALL.astype(index_dtype), layout))


@pytest.mark.parametrize(
    ("dtype", "weight_dtype", "reduce"),
    [(np.float16, np.float32, "sum"), (np.float32, np.float32, "mean"), (np.int32, np.int8, "max")],
)
def test_weights_scale_each_row(device, rng, dtype, weight_dtype, reduce):
    table, indices = small_integers(rng, (50, 8), dtype), rng.integers(0, 50, SMALL[-1])
    weights = laid_out(small_integers(rng, indices.size, weight_dtype), "stepped")
    check(device, table, indices, SMALL, weights, reduce)


def test_16_bit_floats_are_summed_in_float32(device):
    table = device.put(np.ones((1, 8), np.float16))
    result = cupyops.gather_reduce(table, [0] * 5000, [0, 5000])
    assert_result(device, result, np.full((1, 8), 5000, np.float16))


@pytest.mark.parametrize("dtype", [np.bool_, np.int8, np.uint8])
def test_sums_of_narrow_integers_have_64_bits(device, dtype):
    table = np.ones((1, 16), dtype)
    result = cupyops.gather_reduce(device.put(table), [0] * 300, [0, 300])
    assert_result(device, result, table[[0] * 300].sum(axis=0, keepdims=True))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"reduce": "prod"}, np.uint64([200 * 100 * 200])),
        ({"dtype": np.uint8}, np.uint8([500 % 256])),
        ({"weights": np.int8([-1, 2, -2])}, np.int64([-400])),
        ({"weights": np.int8([1, 3, -2]), "reduce": "max"}, np.int16([300])),
        ({"weights": [0.5, 0.25, 1], "dtype": np.float32}, np.float32([325])),
        ({"reduce": "max", "dtype": np.int8}, np.int8([200 - 256])),
    ],
)
def test_integers_wrap_only_in_a_dtype_that_is_asked_for(device, options, expected):
    result = cupyops.gather_reduce(device.put(np.uint8([200, 100])), [0, 1, 0], [0, 3], **options)
    assert_result(device, result, expected)


def test_sums_repeat_bit_for_bit(kernels, rng):
    offsets = offsets_of(LENGTHS["one holds most"])
    table, indices = rng.standard_normal((50, 8), np.float32), rng.integers(0, 50, offsets[-1])
    on_device = [kernels.put(each) for each in (table, indices, offsets)]
    assert_same_bits(*(kernels.get(cupyops.gather_reduce(*on_device)) for _ in range(2)))


def test_malformed_offsets_are_an_error(device):
    table, indices = device.put(np.ones((5, 8), np.float32)), device.put(np.zeros(9, int))
    for offsets in map(device.put, malformed_offsets(9)):
        with error_on(device, ValueError, "offsets"):
            assert cupyops.gather_reduce(table, indices, offsets).shape == (offsets.size - 1, 8)
        with cupyops.options(mode="raise"), pytest.raises(ValueError, match="offsets"):
            cupyops.gather_reduce(table, indices, offsets)


def test_bad_input(device):
    table = device.put(np.ones((5, 8), np.float32))
    for error, cause, changes in [
        (IndexError, r"index 5\b.*size 5\b", {"indices": device.put([0, 5]), "mode": "raise"}),
        (IndexError, "empty|size 0", {"table": table[:0]}),
        (ValueError, "table", {"table": device.put(np.float32(1))}),
        (ValueError, "indices", {"indices": [[0, 1]]}),
        (TypeError, "indices", {"indices": device.put([0.0, 1.0])}),
        (ValueError, "offsets", {"offsets": []}),
        (TypeError, "offsets", {"offsets": device.put([0.0, 2.0])}),
        (ValueError, "weights", {"weights": [1.0, 2.0, 3.0]}),
        (ValueError, "reduce", {"reduce": "mode"}),
        (TypeError, "dtype of mean", {"reduce": "mean", "dtype": int}),
        (ValueError, "cannot hold every count", {"reduce": "count", "dtype": bool}),
        (TypeError, "cannot scale", {"weights": [1j, 1], "reduce": ("sum", "var")}),
        (ValueError, "mode", {"mode": "drop"}),
    ]:
        arguments = {"table": table, "indices": [0, 1], "offsets": [0, 2], **changes}
        with pytest.raises(error, match=cause):
            cupyops.gather_reduce(**arguments)


def test_no_synchronisation_and_no_gathered_copy(sim):
    table, indices = sim.put(np.ones((5, 64), np.float32)), sim.put(np.zeros(3200, int))
    arguments = table, indices, sim.put(np.arange(0, 3201, 32))
    with synchronisations(sim, 0):
        cupyops.gather_reduce(*arguments)
    for reduce in ("sum", ("std", "argmax")):
        explained = cupyops.explain(cupyops.gather_reduce, *arguments, reduce=reduce)
        assert explained.scratch <= 24 * indices.size


@pytest.mark.parametrize("shape", [(40, 7), (1, 900), (300, 1), (5, 0), (0, 5)], ids=str)
@pytest.mark.parametrize("layout", ["dense", "fortran"])
def test_without_offsets_each_row_of_indices_is_a_bag(device, rng, shape, layout):
    table, indices = small_integers(rng, (50, 8), np.float32), rng.integers(-50, 50, shape)
    weights = small_integers(rng, shape, np.float32)
    picks, factors = device.put(laid_out(indices, layout)), device.put(weights)
    result = cupyops.gather_reduce(device.put(table), picks, weights=factors, reduce="mean")
    expected = (table[indices] * weights[..., None]).sum(axis=1) / max(shape[1], 1)
    assert_reduced(dense_result(device, result), expected, "mean")


@pytest.mark.parametrize(
    ("dtype", "weight_dtype", "row"),
    [(np.float32, None, (8,)), (np.float16, np.float32, ()), (np.int8, np.int16, (3,))],
)
def test_every_statistic_of_segment_reduce(device, rng, dtype, weight_dtype, row):
    offsets = offsets_of([2, 0, 3, 1, 0, 700, 2, 0])[1:]
    table, indices = reference.values(rng, (50, *row), dtype), rng.integers(-55, 55, offsets[-1])
    rows, weights = gathered(table, indices, "fill"), None
    if weight_dtype:
        weights = rng.integers(-2, 3, indices.size).astype(weight_dtype)
        rows = (rows.T * weights).T.astype(weight_dtype if dtype is np.int8 else dtype)
        weights = device.put(weights)
    names = tuple(each for each in reference.ALL if each != "prod")  # which would overflow
    arguments = map(device.put, (table, indices, offsets))
    results = cupyops.gather_reduce(*arguments, weights=weights, reduce=names, mode="fill")
    for name, result in zip(names, results, strict=True):
        wanted = reference.expected(name, rows, ids_of(offsets, indices.size), offsets.size - 1)
        reference.assert_statistic(name, dense_result(device, result), wanted)


def test_statistics_of_bags_without_offsets(device):
    table, names = device.put(np.float32([4, 1, 7])), ("argmax", "last", "median")
    results = cupyops.gather_reduce(table, [[0, 2, 1], [1, 1, 0]], reduce=names)
    assert [device.get(each).tolist() for each in results] == [[1, 5], [1, 4], [4, 1]]
    results = cupyops.gather_reduce(table, np.zeros((1, 0), int), reduce=names)
    assert [device.get(each).tolist() for each in results] == [[-1], [0], [0]]
