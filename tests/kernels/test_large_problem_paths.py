"""Paths that the planner takes only for large or awkward problems, reached here at small sizes."""

import re

import numpy as np
import pytest

import cupyops
from cupyops._planning.common.plan import ceil_div
from cupyops._planning.indexing.inverse import InverseTuning
from cupyops._planning.indexing.move import MoveTuning
from cupyops._planning.indexing.put import PutTuning
from cupyops._planning.scatter.bincount import BincountTuning
from cupyops._planning.scatter.binned import BinnedTuning
from cupyops._planning.scatter.problem import ScatterTuning
from tests.support.arrays import assert_same_bits, bfloat16, laid_out, random_bits
from tests.support.guards import Guarded, bad_indices_under, kernel_names, late_error, scratch_limit
from tests.support.updates import DISTRIBUTIONS, check_scatter, drawn

pytestmark = pytest.mark.sanitized

BINNED = ScatterTuning(method="binned")
SMALL_BINS = BinnedTuning(fill_hot_bytes=128, bins=16, fill_threads=64)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def kernels_of(function, *args, **kwargs):
    return " ".join(each.kernel for each in cupyops.explain(function, *args, **kwargs).launches)


@pytest.mark.parametrize(
    ("shape", "dtype", "layout"),
    [
        ((5000,), np.float32, "reversed"),
        ((5000,), np.int8, "stepped"),
        ((5000,), np.float64, "dense"),
        ((1700, 3), np.float16, "padded"),
    ],
    ids=str,
)
@pytest.mark.parametrize(
    ("in_order", "multiprocessors", "window"),
    [(False, 2, 0), (True, 2, 0), (False, None, 0), (False, 2, 1)],
)
def test_a_swept_gather(kernels, rng, shape, dtype, layout, in_order, multiprocessors, window):
    a = laid_out(random_bits(rng, shape, dtype), layout)
    indices = rng.integers(-2 * len(a), 2 * len(a), 20_011)
    if in_order:
        indices.sort()
    expected = a.take(indices, 0, mode="wrap")
    filled = expected.copy()
    filled[(indices < -len(a)) | (indices >= len(a))] = 7
    tuning = MoveTuning(sweep_threads=32, sweep_l2_sizes=(0, 1), sweep_window_l2_fraction=window)
    roomy = {"shared_per_block": 2**15, "shared_per_multiprocessor": 2**15}
    if multiprocessors is None:  # one for each tile, so that none holds indices in registers
        multiprocessors = ceil_div(
            indices.size, kernels.backend.spec.warp_size * tuning.sweep_items
        )
    with kernels.changed(
        tunings=(tuning,), multiprocessors=multiprocessors, max_narrow_offset=2**30, **roomy
    ):
        arguments = (kernels.put(a), kernels.put(indices), 0)
        assert "gather_swept" in kernels_of(cupyops.take, *arguments)
        assert_same_bits(kernels.get(cupyops.take(*arguments, mode="wrap")), expected)
        assert_same_bits(kernels.get(cupyops.take(*arguments, mode="fill", fill_value=7)), filled)
        with late_error():
            cupyops.take(*arguments)


@pytest.mark.parametrize("method", ["atomic", "hot_key"])
@pytest.mark.parametrize(("width", "dtype"), [(3, np.float16), (7, bfloat16), (18, np.float16)])
@pytest.mark.parametrize("offset", [0, 1, 6])
def test_unaligned_rows_leave_their_neighbours_alone(kernels, rng, method, width, dtype, offset):
    memory = np.full(offset + 41 * width + 9, -0.0, dtype)
    memory[:offset] = memory[-9:] = np.array(0x7FFE, np.uint16).view(dtype)  # a NaN's payload
    indices = np.sort(2 * rng.integers(0, 21, 700))  # the first row, the last, and every other
    values = rng.integers(-1, 2, (700, width)).astype(dtype)
    with kernels.tuned(ScatterTuning(method=method)):
        whole = kernels.put(memory)
        cupyops.scatter_add(whole[offset:-9].reshape(41, width), indices, values)
        np.add.at(memory[offset:-9].reshape(41, width), indices, values)
        assert_same_bits(kernels.get(whole), memory)


@pytest.mark.parametrize("reached", [9000, 300, 1], ids=["even", "one bin", "one cell"])
@pytest.mark.parametrize("layout", ["dense", "reversed", "stepped"])
def test_bins_overflow_into_the_target(kernels, rng, reached, layout):
    a = laid_out(np.zeros(9000, np.float32), layout)
    indices, values = rng.integers(0, reached, 40_000), rng.integers(-9, 9, 40_000).astype(a.dtype)
    with kernels.changed(tunings=(BINNED, SMALL_BINS), multiprocessors=2):
        target = kernels.put(a)
        assert "fill_bins" in kernels_of(cupyops.scatter_add, target, indices, values)
        cupyops.scatter_add(target, indices, values)
        np.add.at(a, indices, values)
        assert_same_bits(kernels.get(target), a)


@pytest.mark.parametrize("step", [1, -1], ids=["rising", "falling"])
@pytest.mark.parametrize("ordered", [15_000, 40_000], ids=["partly", "wholly"])
def test_indices_in_order_bypass_the_bins(kernels, rng, step, ordered):
    indices = rng.integers(0, 9000, 40_000)
    indices[:ordered] = np.sort(indices[:ordered])[::step]
    with kernels.changed(tunings=(BINNED, SMALL_BINS), multiprocessors=2):
        check_scatter(kernels, "add", (9000,), indices, np.float32)


def test_totals_that_a_16_bit_entry_cannot_hold_are_not_rounded(kernels, rng):
    indices = np.repeat(rng.permutation(9000), 2)  # so that neighbours are merged
    values = np.tile(np.array([2048, 1], np.float16), 9000)
    with kernels.changed(tunings=(BINNED, SMALL_BINS), multiprocessors=2):
        a = Guarded(kernels, np.zeros(9000, np.float32))
        cupyops.scatter_add(a.array, kernels.put(indices), kernels.put(values))
        a.assert_holds(np.full(9000, 2049, np.float32))


def test_hot_cells_of_a_private_copy(kernels, rng):
    a = laid_out(np.zeros(1500, np.float32), "reversed")
    indices, values = rng.zipf(1.3, 30_000) % 1500, rng.integers(-9, 9, 30_000).astype(a.dtype)
    with kernels.tuned(ScatterTuning(method="privatized", privatized_bytes=0, hot_bytes=1024)):
        target = kernels.put(a)
        assert "scatter_privatized<1, 4, 8," in kernels_of(
            cupyops.scatter_add, target, indices, values
        )
        cupyops.scatter_add(target, indices, values)
        np.add.at(a, indices, values)
        assert_same_bits(kernels.get(target), a)


SMALL_SHARED = {"shared_per_block": 2**14, "shared_per_multiprocessor": 2**15}


@pytest.mark.parametrize(("size", "parts"), [(3585, 2), (10_001, 3)])
@pytest.mark.parametrize("op", ["add", "maximum"])
def test_a_private_copy_that_blocks_divide(kernels, rng, size, parts, op):
    indices = np.concatenate([np.arange(size), drawn(rng, "zipf", 20_000, size)])
    with kernels.changed(tunings=(ScatterTuning(method="privatized"),), **SMALL_SHARED):
        target = kernels.put(np.zeros(size, np.float32))
        assert f"scatter_privatized<{parts}," in kernels_of(
            getattr(cupyops, op).at, target, indices, 1
        )
        check_scatter(kernels, op, (size,), indices, np.float32, "reversed")


def test_bins_that_blocks_divide(kernels, rng):
    tuning = BinnedTuning(max_bins=4, fill_hot_bytes=128, fill_threads=64)
    indices = rng.integers(0, 30_001, 40_000)
    with kernels.changed(tunings=(BINNED, tuning), multiprocessors=2, **SMALL_SHARED):
        target = kernels.put(np.zeros(30_001, np.float32))
        assert re.search(r"sum_bins<.*, 3>$", kernels_of(cupyops.scatter_add, target, indices, 1))
        check_scatter(kernels, "add", (30_001,), indices, np.float32)


def binning(kernels):
    tunings = (SMALL_BINS, PutTuning(binned_updates=(1, 1)))
    return kernels.changed(tunings=tunings, multiprocessors=2)


@pytest.mark.parametrize(
    ("shape", "dtype", "layout"),
    [
        ((9000,), np.int8, "offset"),
        ((9000,), np.float16, "stepped"),
        ((9000,), np.float32, "reversed"),
        ((9000,), np.complex64, "dense"),
        ((9000, 4), np.float16, "dense"),
    ],
    ids=str,
)
@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
def test_a_binned_assignment_leaves_one_of_the_values_given(
    kernels, rng, shape, dtype, layout, distribution
):
    before, indices = random_bits(rng, shape, dtype), drawn(rng, distribution, 20_000, shape[0])
    values, word = random_bits(rng, (20_000, *shape[1:]), dtype), f"u{before[0].nbytes}"
    with binning(kernels):
        a = Guarded(kernels, before, layout)
        assert "fill_bins" in kernels_of(cupyops.setitem, a.array, indices, values)
        cupyops.setitem(a.array, indices, values)
        after = a.get()
    written = np.unique(indices[after.view(word).ravel()[indices] == values.view(word).ravel()])
    np.testing.assert_array_equal(written, np.unique(indices))
    assert_same_bits(np.delete(after, indices, 0), np.delete(before, indices, 0))


@pytest.mark.parametrize("shape", [(9000,), (9000, 2)], ids=str)
@pytest.mark.parametrize("dtype", [np.int8, np.float16, np.float32])
@pytest.mark.parametrize("mode", ["check", "wrap", "drop"])
def test_many_assignments_of_one_value(kernels, rng, shape, dtype, mode):
    expected, indices = random_bits(rng, shape, dtype), rng.integers(-9000, 12_000, 5000)
    with binning(kernels):
        a = Guarded(kernels, expected)
        with bad_indices_under(mode):
            cupyops.setitem(a.array, kernels.put(indices), -3, mode=mode)
        expected[indices[(indices < 9000) | (mode == "wrap")] % 9000] = -3
        a.assert_holds(expected)


@pytest.mark.parametrize("dtype", [np.uint32, np.uint64])
def test_a_binned_assignment_of_the_bits_that_mark_an_empty_cell(kernels, rng, dtype):
    empty = np.array(0x9E3779B97F4A7C15, np.uint64).astype(dtype)
    expected = np.where(rng.random(9000) < 0.5, empty, dtype(5))
    indices = rng.integers(0, 9000, 20_000)
    with binning(kernels):
        a = Guarded(kernels, np.zeros(9000, dtype))
        assert "fill_bins" in kernels_of(cupyops.setitem, a.array, indices, expected[indices])
        cupyops.setitem(a.array, indices, expected[indices])
        a.assert_holds(np.where(np.isin(np.arange(9000), indices), expected, 0))


def test_an_assignment_needs_no_scratch(sim, rng):
    indices, values = rng.permutation(20_000), rng.random(20_000, np.float32)
    with binning(sim), scratch_limit(sim, 0):
        a = Guarded(sim, np.zeros(20_000, np.float32))
        arguments = (a.array, sim.put(indices), sim.put(values))
        assert "fill_bins" in kernels_of(cupyops.setitem, *arguments)
        cupyops.setitem(*arguments)
        a.assert_holds(values[np.argsort(indices)])


def inverting(kernels):
    return kernels.changed(tunings=(InverseTuning(l2_sizes=0),), max_narrow_offset=2**30)


@pytest.mark.parametrize(("width", "dtype"), [(37, np.int8), (21, np.float16), (12, np.float32)])
@pytest.mark.parametrize("layout", ["dense", "padded", "fortran"])
@pytest.mark.parametrize("mode", ["check", "wrap", "drop"])
def test_rows_are_assigned_through_the_inverse_of_their_indices(
    kernels, rng, width, dtype, layout, mode
):
    expected, rows = random_bits(rng, (2, 701, width), dtype)
    indices = rng.integers(-701, 900, (25, 24))
    kept = (indices < 701) | (mode == "wrap")
    with inverting(kernels):
        a = kernels.put(expected)
        arguments = (a, kernels.put(indices), kernels.put(laid_out(rows[indices % 701], layout)))
        assert "gather_unaligned" in kernels_of(cupyops.setitem, *arguments)
        with bad_indices_under(mode):
            cupyops.setitem(*arguments, mode=mode)
    expected[indices[kept] % 701] = rows[indices[kept] % 701]
    assert_same_bits(kernels.get(a), expected)


@pytest.mark.parametrize("layout", ["offset", "padded", "reversed"])
def test_rows_that_are_not_dense_are_assigned_directly(kernels, rng, layout):
    before, rows = random_bits(rng, (2, 300, 21), np.float16)
    indices = rng.permutation(300)
    with inverting(kernels):
        a = Guarded(kernels, before, layout)
        cupyops.setitem(a.array, kernels.put(indices), kernels.put(rows[indices]))
        a.assert_holds(rows)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.uint32, np.uint64])
def test_a_staged_assignment_of_the_bits_that_mark_an_unassigned_element(kernels, rng, dtype):
    marked = np.array(0xFEDCFD9BFECAFDA7, np.uint64).astype(dtype)
    expected, new = np.where(
        rng.random((2, 3, 1001)) < 0.3, marked, random_bits(rng, (2, 3, 1001), dtype)
    )
    indices = rng.integers(0, 1001, (3, 900))
    values = np.take_along_axis(new, indices, 1)
    with kernels.changed(tunings=(MoveTuning(stage_min_bytes=0),), multiprocessors=2):
        a = Guarded(kernels, expected, "offset")
        arguments = (a.array, kernels.put(indices), kernels.put(values), 1)
        assert "put_staged" in kernels_of(cupyops.put_along_axis, *arguments)
        cupyops.put_along_axis(*arguments)
        np.put_along_axis(expected, indices, values, 1)
        a.assert_holds(expected)


def test_a_tight_budget_makes_blocks_larger(kernels, rng):
    indices = rng.integers(0, 40, 500)
    with kernels.changed(tunings=(ScatterTuning(method="sorted"),), multiprocessors=2):
        a, values = (kernels.put(np.zeros((n, 256), np.float32)) for n in (40, 500))
        launches = cupyops.explain(cupyops.scatter_add, a, indices, values).launches
        (reduction,) = (each for each in launches if each.kernel.startswith("reduce_runs"))
        assert reduction.block >= min(256, kernels.backend.spec.max_threads_per_block)
        check_scatter(kernels, "add", (40, 256), indices, np.float32)


@pytest.mark.parametrize("dtype", [np.int16, np.int64])
@pytest.mark.parametrize("greatest", [3, 199, 200, 5000])
@pytest.mark.parametrize("minlength", [0, 120, 900])
def test_bincount_counts_while_it_finds_the_maximum(kernels, rng, dtype, greatest, minlength):
    x = rng.integers(0, min(100, greatest), 18_001).astype(dtype)
    x[-1] = greatest
    with kernels.tuned(BincountTuning(min_bytes=0, bins=200)):
        on_device = kernels.put(x)[::-2]
        used = kernel_names(cupyops.bincount, on_device, minlength=minlength)
        assert (used[-1] == "count_small_values") == (max(greatest, minlength) < 200)
        counts = cupyops.bincount(on_device, minlength=minlength)
        assert_same_bits(kernels.get(counts), np.bincount(x[::-2], minlength=minlength))
        x[1] = -7
        with pytest.raises(ValueError, match="non-negative, but holds -7"):
            cupyops.bincount(kernels.put(x), minlength=minlength)


@pytest.mark.parametrize("layout", ["dense", "fortran"])
def test_wide_rows_are_taken_a_column_tile_at_a_time(kernels, rng, layout):
    a = laid_out(random_bits(rng, (40, 768), np.float32), layout)
    indices = rng.integers(-40, 40, (7, 9))
    with kernels.changed(l2_bytes=2**17):
        assert_same_bits(kernels.get(cupyops.take(kernels.put(a), indices, 0)), a[indices])


@pytest.mark.parametrize(("width", "dtype"), [(7, np.float32), (9, np.float16), (37, np.int8)])
@pytest.mark.parametrize("layout", ["offset", "reversed"])
def test_odd_rows_are_stored_in_whole_packs(kernels, rng, width, dtype, layout):
    a = laid_out(random_bits(rng, (2, 50, width), dtype), layout)
    indices = rng.integers(-50, 70, 1201)
    expected = a.take(indices, 1, mode="wrap")
    expected[:, indices >= 50] = 7
    arguments, options = (kernels.put(a), indices, 1), {"mode": "fill", "fill_value": 7}
    assert "gather_unaligned" in kernels_of(cupyops.take, *arguments, **options)
    assert_same_bits(kernels.get(cupyops.take(*arguments, **options)), expected)


@pytest.mark.parametrize("width", [1, 40])
def test_long_runs_of_empty_segments(kernels, rng, width):
    lengths = np.zeros(9000, np.int64)
    lengths[[0, 700, 701, 5000, 8000]] = [3, 5000, 1, 2, 900]
    data = rng.integers(-9, 9, (lengths.sum(), width)).astype(np.float32)
    expected = np.zeros((lengths.size, width), np.float32)
    np.add.at(expected, np.repeat(np.arange(lengths.size), lengths), data)
    result = cupyops.segment_reduce(kernels.put(data), lengths=lengths)
    assert_same_bits(kernels.get(result), expected)
