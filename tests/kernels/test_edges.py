"""The ends of arrays, in allocations of exactly their size.

These tests check values like any others, but are meant to run under AddressSanitizer and
compute-sanitizer too, which see a stray read, or a write that puts back what it found.
"""

import numpy as np
import pytest

import cupyops
from cupyops._planning.gather_scatter.edges import EdgeTuning
from cupyops._planning.indexing.move import MoveTuning
from tests.segments.segmenting import malformed_lengths, malformed_offsets
from tests.statistics.reference import check
from tests.support.arrays import assert_same_bits, bfloat16, random_bits
from tests.support.guards import bad_indices_under, late_error
from tests.support.references import (
    along_axis,
    assigned,
    gathered,
    positions_of,
    scattered,
    segment_reduced,
)
from tests.support.updates import (
    BITWISE,
    METHODS,
    allowing_atomics,
    exact_values,
    extreme_indices,
    forced,
    small_integers,
    starting_values,
)

pytestmark = pytest.mark.sanitized

# Allocated elements, and the view of them under test. Every view ends where its allocation does.
VIEWS = [(n, np.s_[start:]) for n in (1, 2, 3, 15, 17, 18) for start in range(min(n, 4))]
STRIDED_VIEWS = [(15, np.s_[::2]), (14, np.s_[1::3]), (15, np.s_[::-1])]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def unpooled(kernels):
    """A device whose allocations are not rounded up, as a pool's are."""
    if not kernels.is_gpu:
        yield kernels
        return
    import cupy

    with cupy.cuda.using_allocator(None):
        yield kernels


def check_scatter(device, rng, op, memory, view, indices, mode="wrap", **options):
    values = exact_values(rng, op, positions_of(memory[view].shape, indices, mode), memory.dtype)
    a, options = device.put(memory), allowing_atomics(device, memory.dtype) | options
    with bad_indices_under(mode):
        getattr(cupyops, op).at(a[view], *map(device.put, (indices, values)), mode=mode, **options)
    memory[view] = scattered(op, memory[view], indices, values, mode)
    assert_same_bits(device.get(a), memory)


def check_ends(device, rng, op, dtype, views=VIEWS, **options):
    for size, view in views:
        memory, ends = starting_values(rng, size, dtype), np.array([0, -1, -1, 1, -2, 0, -1])
        check_scatter(device, rng, op, memory, view, ends, **options)


@pytest.mark.parametrize(
    ("op", "dtype"),
    [
        *[(op, np.float16) for op in ("subtract", "multiply", "maximum")],
        ("minimum", bfloat16),
        *[(op, np.int16) for op in ("add", "minimum", "bitwise_xor")],
        *[(op, np.uint8) for op in ("multiply", "maximum", *BITWISE[:2])],
        ("add", bool),
    ],
)
def test_atomics_at_both_ends(unpooled, rng, op, dtype):
    with forced(unpooled, "atomic"):
        check_ends(unpooled, rng, op, dtype)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("dtype", [np.int8, np.float16, bfloat16])
def test_every_method_at_both_ends(unpooled, rng, method, dtype):
    with forced(unpooled, method):
        check_ends(unpooled, rng, "add", dtype, VIEWS + STRIDED_VIEWS)


@pytest.mark.parametrize("options", [{"deterministic": True}, {"accumulate": np.float32}], ids=str)
def test_wide_sums_at_both_ends(unpooled, rng, options):
    check_ends(unpooled, rng, "add", np.float16, **options)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("width", "dtype"), [(3, np.float16), (8, bfloat16), (3, np.uint8)])
def test_extreme_indices_into_the_first_and_last_rows(unpooled, rng, method, width, dtype):
    with forced(unpooled, method):
        for mode in ("check", "wrap", "clip", "drop"):
            memory = starting_values(rng, (5, width), dtype)
            check_scatter(unpooled, rng, "add", memory, ..., extreme_indices(np.int64, 5), mode)


@pytest.mark.parametrize("index_dtype", [np.int8, np.int64, np.uint64])
@pytest.mark.parametrize("dtype", [np.uint8, np.float16])
def test_reads_and_writes_with_extreme_indices(unpooled, rng, dtype, index_dtype):
    for size, view in [(15, np.s_[:]), (18, np.s_[3:]), *STRIDED_VIEWS]:
        memory = random_bits(rng, size, dtype)
        indices = extreme_indices(index_dtype, memory[view].size)
        a, on_device = unpooled.put(memory), unpooled.put(indices)
        for read, write in [("wrap", "wrap"), ("clip", "clip"), ("fill", "drop")]:
            result = cupyops.take(a[view], on_device, mode=read)
            assert_same_bits(unpooled.get(result), gathered(memory[view], indices, read))
            for last_wins in (False, True):
                values = random_bits(rng, indices.size, dtype)
                cupyops.put(
                    a[view], on_device, unpooled.put(values), write, deterministic=last_wins
                )
                like = None if last_wins else unpooled.get(a)[view]
                memory[view] = assigned(memory[view], indices, values, write, like)
                assert_same_bits(unpooled.get(a), memory)
        with pytest.raises(IndexError):
            cupyops.put(a[view], on_device, 0, "raise")


@pytest.mark.parametrize("dtype", [np.uint8, np.float16])
def test_staged_rows(unpooled, rng, dtype):
    shape = (unpooled.backend.spec.multiprocessors + 1 | 1, 37)
    before, values = random_bits(rng, shape, dtype), random_bits(rng, shape, dtype)
    indices = rng.choice(extreme_indices(np.int64, 37), shape)
    key = along_axis(shape, indices, 1)
    with unpooled.tuned(MoveTuning(stage_min_bytes=1)):
        a, on_device = unpooled.put(before), unpooled.put(indices)
        result = cupyops.take_along_axis(a, on_device, mode="fill")
        cupyops.put_along_axis(a, on_device, unpooled.put(values), 1, mode="clip")
    assert_same_bits(unpooled.get(result), gathered(before, key, "fill"))
    assert_same_bits(unpooled.get(a), assigned(before, key, values, "clip", unpooled.get(a)))


@pytest.mark.parametrize("dtype", [np.uint8, np.float16])
def test_masks(unpooled, rng, dtype):
    for size, start in [(1, 0), (15, 0), (18, 1), (4099, 0), (4099, 3)]:
        memory, flags = random_bits(rng, size, dtype), rng.random(size) < 0.5
        flags[[start, -1]] = True
        a, mask = unpooled.put(memory)[start:], unpooled.put(flags)[start:]
        expected, flags = memory[start:], flags[start:]
        selected = cupyops.getitem(a, mask)
        assert_same_bits(unpooled.get(selected), expected[flags])
        cupyops.setitem(a, mask, 0)
        cupyops.setitem(a, mask, selected)
        assert_same_bits(unpooled.get(a), expected)
        cupyops.place(a, mask, [1, 2, 3])
        np.place(expected, flags, [1, 2, 3])
        assert_same_bits(unpooled.get(a), expected)


@pytest.mark.parametrize("shape", [(9,), (9, 3)], ids=str)
def test_malformed_segments_touch_nothing_outside(unpooled, rng, shape):
    values = small_integers(rng, shape, np.float16)
    data, indices = unpooled.put(values), unpooled.put(extreme_indices(np.int64, 9)[-9:].copy())
    for offsets in map(unpooled.put, malformed_offsets(9)):
        with late_error(ValueError, "offsets"):
            cupyops.segment_reduce(data, offsets=offsets)
        with late_error(ValueError, "offsets"):
            cupyops.segment_softmax(data, offsets=offsets)
        with late_error(ValueError, "offsets"):
            cupyops.gather_reduce(data, indices, offsets, mode="fill")
        with late_error(IndexError, "indices"):
            cupyops.add.reduceat(data, offsets)
    for lengths in map(unpooled.put, malformed_lengths(9)):
        with late_error(ValueError, "lengths"):
            cupyops.segment_reduce(data, lengths=lengths)
    result = cupyops.segment_reduce(data, offsets=[0, 1, 8, 9])
    assert_same_bits(unpooled.get(result), np.add.reduceat(values, [0, 1, 8]))
    assert_same_bits(unpooled.get(data), values)


@pytest.mark.parametrize("form", ["ids", "ids in order", "offsets"])
def test_statistics_read_no_row_past_the_last(unpooled, rng, form):
    names, count = ("var", "argmin", "last", "median"), 9
    ids = np.resize(extreme_indices(np.int16, count), 4099)
    data, where = small_integers(rng, ids.size, np.float16), None
    if form == "offsets":
        for offsets in map(unpooled.put, malformed_offsets(ids.size)):
            with late_error(ValueError, "offsets"):
                cupyops.segment_reduce(unpooled.put(data), offsets=offsets, reduce=names)
        ids, where = np.full(ids.size, count - 1), {"offsets": [0] * count + [ids.size]}
    check(unpooled, names, data, ids, count, where, deterministic=form == "ids in order")


def test_extreme_ids(unpooled, rng):
    ids = extreme_indices(np.int64, 9)
    data = small_integers(rng, (ids.size, 3), np.float16)
    on_device, expected = unpooled.put(ids), segment_reduced(data, ids, 9)
    plan = cupyops.plan_scatter(on_device, 9)
    for given in (on_device, plan):
        result = cupyops.segment_reduce(unpooled.put(data), ids=given, num_segments=9)
        assert_same_bits(unpooled.get(result), expected)
    counts = cupyops.bincount(on_device, length=9)
    assert_same_bits(unpooled.get(counts), np.bincount(ids[(ids >= 0) & (ids < 9)]))


@pytest.mark.parametrize("count", [1, 31, 1025])
def test_histograms_read_no_sample_or_threshold_outside(unpooled, rng, count):
    x = rng.choice(np.float32([-np.inf, -1e30, -1, 0, 0.5, 2.9, 3, 4, np.inf, np.nan]), count)
    kept, on_device = x[(x >= 0) & (x <= 3)], unpooled.put(x)
    for bins in 1, 3, [0, 0.1, 3]:
        totals, _ = cupyops.histogram(on_device, bins, (0, 3), weights=on_device)
        np.testing.assert_allclose(
            unpooled.get(totals), np.histogram(kept, bins, (0, 3), weights=kept.astype(float))[0]
        )


@pytest.mark.parametrize("partition_bytes", [0, 2**40])
def test_extreme_edges_of_a_graph(unpooled, rng, partition_bytes):
    slices, indices = (rng.choice(extreme_indices(np.int64, 9), 1100) for _ in range(2))
    a, table = (small_integers(rng, (9, 3), np.float16) for _ in range(2))
    expected = scattered("add", a, slices, gathered(table, indices, "fill"), "drop")
    tuning = EdgeTuning(partition_bytes=partition_bytes, partition_row_bytes=0, partition_rows=2)
    with unpooled.tuned(tuning):
        a, *others = map(unpooled.put, (a, slices, table, indices))
        cupyops.gather_scatter(a, *others, mode="drop")
        np.testing.assert_array_equal(unpooled.get(a), expected)


@pytest.mark.parametrize("length", [1, 7, 9, 135, 1029])
def test_argmax_and_sample_read_no_further_than_a_row(unpooled, rng, length):
    for start in (0, 1, 7):
        memory = rng.standard_normal(start + length).astype(np.float16)
        row = unpooled.put(memory)[start:]
        assert unpooled.get(cupyops.argmax(row)) == memory[start:].argmax()
        drawn = unpooled.get(cupyops.sample(row, top_p=0.9, seed=start))
        assert drawn == cupyops.sample(memory[start:], top_p=0.9, seed=start)
