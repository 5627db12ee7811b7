"""Each path of the table and of the median, and what the planner promises about them."""

import numpy as np
import pytest

import cupyops
from cupyops._core.dtypes import FLOAT64
from cupyops._core.segments import Segments
from cupyops._core.statistics import Statistic
from cupyops._ops.steps.statistics import reduce_statistics
from cupyops._planning.common.small import SmallTuning
from cupyops._planning.statistics.tuning import StatisticsTuning
from cupyops._runtime.dispatch import operation
from tests.segments.segmenting import malformed_offsets, segments
from tests.statistics.reference import ALL, SOME, check, expected, values
from tests.support import specs
from tests.support.guards import Guarded, assert_result, late_error
from tests.support.phantom import Call, K, M, f32, f64, i32, i64

pytestmark = pytest.mark.sanitized

ROWS = 9001
IDS = {
    "uniform": lambda rng, n: rng.integers(0, n, ROWS),
    "one holds most": lambda rng, n: np.where(rng.random(ROWS) < 0.9, 3, rng.integers(0, n, ROWS)),
    "zipf": lambda rng, n: rng.permutation(n)[rng.zipf(1.3, ROWS) % n],
    "long runs": lambda rng, n: rng.integers(-1, n, ROWS).repeat(61)[:ROWS],
    "short runs": lambda rng, n: rng.integers(-1, n, ROWS).repeat(rng.integers(1, 7, ROWS))[:ROWS],
}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("count", [5, 150, 12_000], ids=["copied", "dense", "cached"])
@pytest.mark.parametrize("pattern", IDS)
def test_tables_under_any_balance(kernels, rng, pattern, count):
    check(kernels, SOME[:-1], values(rng, ROWS), IDS[pattern](rng, count), count)


def test_compact_cells_serve_segments_that_fit_in_no_other_way(kernels, rng):
    data, ids = values(rng, 8 * ROWS), rng.integers(0, 300, 8 * ROWS)
    with kernels.changed(shared_per_block=9 * K, multiprocessors=2):
        check(kernels, ("var",), data, ids, 300)
        spec = kernels.backend.spec
    call = Call(
        cupyops.segment_reduce, f32(ids.size), ids=i64(ids.size), num_segments=300, reduce="var"
    )
    assert ("SwappedCell" in str(call.on(spec).launches)) == (spec.max_swap_bytes == 16)


def test_the_general_kernels_of_small_problems(kernels, rng):
    with kernels.tuned(SmallTuning()):
        check(kernels, SOME[:-1], values(rng, (999, 3)), rng.integers(0, 40, 999), 40)


@pytest.mark.parametrize("dtype", [np.float32, np.uint8, np.float64])
def test_medians_of_segments_that_cross_chunks(kernels, rng, dtype):
    chunk = StatisticsTuning().median_chunk * (3 if dtype is np.float64 else 1)
    lengths = [7, chunk + 1, chunk, 0, 3 * chunk, chunk + 2, chunk + 2, 100]
    ids, where = segments(kernels, rng, "offsets", lengths)
    data = (rng.standard_normal(ids.size) * 30 + 100 * (dtype is np.uint8)).astype(dtype)
    data[ids == 5] = rng.permutation([1, 200] * (chunk // 2 + 1))  # the middle keys differ early
    if dtype is not np.uint8:
        data[ids.size - 200] = np.nan
    for skipna in (False, True):
        check(kernels, ("median",), data, ids, len(lengths), where, skipna=skipna)


def test_malformed_offsets_touch_nothing_outside(kernels):
    data = kernels.put(np.ones(5000, np.float32))
    for offsets in malformed_offsets(5000):
        median = Guarded(kernels, np.zeros(offsets.size - 1, np.float32))
        out = (None, None, None, None, median.array)
        with late_error(ValueError, "offsets"):
            cupyops.segment_reduce(data, offsets=kernels.put(offsets), reduce=SOME, out=out)
        assert set(median.get()) <= {0, 1}


@operation
def _first_moments(image, labels, count, deterministic):
    statistics = [Statistic("sum", FLOAT64, coordinate=axis) for axis in range(labels.ndim)]
    labelled = Segments("ids", labels, count, labels.size)
    return tuple(reduce_statistics(image, labelled, statistics, deterministic=deterministic))


@pytest.mark.parametrize("deterministic", [False, True])
def test_sums_weighted_by_a_coordinate(device, rng, deterministic):
    image, labels = values(rng, (9, 12), np.uint8), rng.integers(-1, 4, (9, 12))
    results = _first_moments(device.put(image), device.put(labels), 4, deterministic)
    for result, index in zip(results, np.indices(image.shape, float), strict=True):
        assert_result(device, result, expected("sum", (image * index).ravel(), labels.ravel(), 4))


def functions(call, spec=specs.H100):
    return [launch.kernel.function for launch in call.on(spec).launches]


def test_all_statistics_but_the_median_share_one_read():
    names = tuple(name for name in ALL if name != "median")
    by_ids = Call(cupyops.segment_reduce, f32(M), ids=i32(M), num_segments=K, reduce=names)
    assert functions(by_ids) == ["fill_identity", "reduce_by_ids", "finalize_table"]
    by_offsets = Call(cupyops.segment_reduce, f32(M, 8), offsets=i64(K), reduce=names)
    assert functions(by_offsets) == ["reduce_segments", "segment_fixup"]


@pytest.mark.parametrize(("reduce", "sorts"), [("var", True), ("mean", True), ("argmax", False)])
def test_a_fixed_order_sorts_only_for_statistics_that_round(reduce, sorts):
    where = {"ids": i32(M), "num_segments": K, "deterministic": True}
    call = Call(cupyops.segment_reduce, f32(M), reduce=reduce, **where)
    assert ("reduce_runs" in functions(call)) == sorts


@pytest.mark.parametrize("spec", specs.CARDS, ids=lambda spec: spec.name)
@pytest.mark.parametrize("reduce", ["var", "argmax", "median"])
def test_scratch_is_the_states_and_24_bytes_a_row(spec, reduce):
    for rows, width, count in [(64 * M, 1, K), (M, 200, 50), (M, 3, 4 * M), (100 * K, K, 7)]:
        where = {"ids": i64(rows), "num_segments": count}
        planned = Call(cupyops.segment_reduce, f64(rows, width), reduce=reduce, **where).on(spec)
        assert planned.scratch <= 24 * rows + 32 * count * width
