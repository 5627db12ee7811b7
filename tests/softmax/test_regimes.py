"""Every regime gives the same answers, and the planner's choices are sound."""

import math
import re
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cupyops
from cupyops._core.layout import Layout
from cupyops._planning.softmax.plans import plan_logsumexp, plan_softmax
from cupyops._runtime.source import pack
from tests.softmax.softmaxes import (
    REGIMES,
    assert_close,
    check,
    check_backward,
    check_cross_entropy,
    logits,
    reference,
    specialised,
    wide,
)
from tests.support import specs
from tests.support.arrays import FLOATS, laid_out
from tests.support.guards import Guarded
from tests.support.simulator.backend import check_launch

every_regime = pytest.mark.parametrize("regime", REGIMES)


@pytest.fixture
def sim(sim):
    with sim.tuned(specialised()):
        yield sim


@pytest.fixture
def gpu(gpu):
    with gpu.tuned(specialised()):
        yield gpu


@pytest.mark.sanitized
@every_regime
def test_each_regime_is_reached_and_right_in_place(kernels, regime):
    tuning, shape, axis, kernel = REGIMES[regime]
    x = logits(shape, np.float16)
    with kernels.tuned(tuning):
        on_device = kernels.put(x)
        assert kernel in str(cupyops.explain(cupyops.softmax, on_device, axis))
        cupyops.softmax(on_device, axis, out=on_device)
        assert_close(kernels.get(on_device), reference("softmax", x, axis), np.float16)


@pytest.mark.sanitized
@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.parametrize("layout", ["dense", "offset"])
@pytest.mark.parametrize("width", [129, 130, 167, 173])
def test_peeled_columns_write_each_element_and_no_other(kernels, dtype, layout, width):
    x, tuning = logits((2, 37, width), dtype), REGIMES["peeled columns"][0]
    roomy = {"max_threads_per_block": 512, "max_threads_per_multiprocessor": 1024}
    roomy |= {"shared_per_block": 2**15, "shared_per_multiprocessor": 2**16}
    with kernels.changed(tunings=(tuning,), **roomy):
        guarded = Guarded(kernels, x, layout)
        explained = cupyops.explain(cupyops.softmax, guarded.array, 1, out=guarded.array)
        assert re.search(r"LineGroup<true, \d+, \d+, \d+, true", str(explained))
        cupyops.softmax(guarded.array, 1, out=guarded.array)
        assert_close(guarded.get(), reference("softmax", x, 1), dtype)


@every_regime
def test_special_values_survive_merging(kernels, regime):
    tuning, shape, axis, _ = REGIMES[regime]
    x = logits(shape, np.float32)
    lines = np.moveaxis(x, axis, -1)
    first, second, *others = (lines[at] for at in np.ndindex(lines.shape[:-1]))
    first[:-1] = -np.inf  # so that whole threads, warps and blocks see nothing else
    second[len(second) // 2] = np.inf
    for line, (key, value) in zip(others, [(..., -np.inf), (0, np.nan)], strict=False):
        line[key] = value
    with kernels.tuned(tuning):
        check(kernels, "log_softmax", laid_out(x, "offset"), axis)
        check(kernels, "logsumexp", laid_out(x, "offset"), axis)


@pytest.mark.parametrize(
    "regime",
    [
        "small",
        "small columns",
        "staged",
        "staged slabs",
        "shared cluster",
        "split",
        "column cluster",
    ],
)
def test_second_inputs(kernels, regime):
    tuning, shape, axis, _ = REGIMES[regime]
    x, where = logits(shape, np.float32), np.random.default_rng(1).random(shape) < 0.8
    with kernels.tuned(tuning):
        check_backward(kernels, False, x, axis)
        result = kernels.get(cupyops.softmax(kernels.put(x), axis, where=kernels.put(where)))
    expected = reference("softmax", np.where(where, wide(x), -np.inf), axis)
    assert_close(result, np.where(where, expected, 0), np.float32)


@pytest.mark.parametrize(
    "regime", ["small", "small, many rows", "staged", "block, peeled", "shared cluster", "split"]
)
def test_cross_entropy(kernels, regime):
    tuning, (rows, classes), _, _ = REGIMES[regime]
    labels = np.resize([classes - 1, 0, classes // 2, -100, classes], rows)
    with kernels.tuned(tuning):
        check_cross_entropy(kernels, logits((rows, classes), np.float16), labels, -100)


@pytest.mark.parametrize(
    ("regime", "shape", "axis"),
    [
        ("short columns", (70, 10), 1),
        ("short columns", (10, 72), 0),
        ("column cluster", (43, 200), 1),
        ("column cluster", (201, 44), 0),
        ("split columns", (9, 4001), 1),
        ("split columns", (4001, 12), 0),
        ("columns", (7, 5, 48), 1),  # both contiguous axes are kept ...
        ("shared", (37, 3, 40), (0, 2)),  # ... or both reduced
        ("part of a warp", (5, 19), None),
        ("small", (43, 200), 1),
        ("small", (37, 3, 40), (0, 2)),
    ],
    ids=str,
)
def test_an_input_that_runs_across_the_output(kernels, regime, shape, axis):
    with kernels.tuned(REGIMES[regime][0]):
        check(kernels, "softmax", np.asfortranarray(logits(shape, np.float32)), axis)


def test_a_cluster_that_loops_over_rows(kernels):
    with kernels.changed(tunings=(REGIMES["shared cluster"][0],), max_grid=8):
        check(kernels, "softmax", logits((7, 3001), np.float32), 1)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_some_widths(sim, dtype):
    for width in [1, 7, 32, 127, 388, 1100][FLOATS.index(dtype) % 2 :: 2]:
        check(sim, "softmax", logits((9, width), dtype), 1)


# Short widths differ most in their kernels, so these pieces take about as long to compile.
@pytest.mark.parametrize(("first", "end"), list(pairwise([1, 16, 48, 112, 256, 512, 1101])))
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_every_width(gpu, dtype, first, end):
    for width in range(first, end):
        check(gpu, "softmax", logits((9, width), dtype, width), 1)


def boundaries(spec, dtype, axis, others, low, high):
    """Neighbouring lengths, in whole packs, between which the planner changes its regime."""

    def regime(length):
        x = Layout.dense((others, 8 * length) if axis else (8 * length, others), dtype)
        kernel = plan_softmax(spec, False, (axis,), x, None, x, None).launches[0].kernel
        return kernel.function, kernel.parameters[1:], kernel.cluster

    def search(low, high):
        if regime(low) == regime(high):
            return []
        if high == low + 1:
            return [8 * low, 8 * high]
        return search(low, (low + high) // 2) + search((low + high) // 2, high)

    return search(low // 8, high // 8)


@pytest.mark.parametrize(("axis", "others"), [(1, 3), (0, 32)], ids=["rows", "columns"])
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_both_sides_of_each_boundary(gpu, dtype, axis, others):
    lengths = boundaries(gpu.backend.spec, dtype, axis, others, 8, 2**21 if axis else 2**16)
    assert len(lengths) >= 2
    for length in [*lengths, *[length + 1 for length in lengths[::2] if axis]]:
        check(gpu, "softmax", logits((others, length) if axis else (length, others), dtype), axis)


def test_both_sides_of_the_boundaries_of_a_small_device(sim):
    lengths = boundaries(sim.backend.spec, np.dtype(np.float64), 1, 2, 8, 2**13)
    assert len(lengths) >= 4
    for length in lengths:
        check(sim, "softmax", logits((2, length), np.float64), 1)


@pytest.mark.parametrize("axis", [0, 1])
def test_a_rising_line_is_rescaled_at_every_step_and_stays_accurate(kernels, axis):
    length = 2**21 if kernels.is_gpu and kernels.backend.spec.max_grid > 3 else 2**16
    x = np.linspace(-20, 20, 2 * length, dtype=np.float32)
    check(kernels, "softmax", x.reshape((2, length) if axis else (length, 2)), axis)


@settings(max_examples=300)
@given(
    st.sampled_from([*specs.CARDS, specs.SIM64]),
    st.sampled_from([*FLOATS, np.dtype(np.complex128)]),
    st.lists(st.floats(0, 22).map(lambda power: int(2**power)), min_size=1, max_size=3),
    st.integers(0, 2),
    st.booleans(),
    st.booleans(),
)
def test_launches_are_legal_and_scratch_is_small(spec, dtype, shape, axis, reduces, fortran):
    shape, axes = tuple(shape), (axis % len(shape),)
    if math.prod(shape) > 2**40:
        shape = tuple(n if i in axes else n % 512 + 1 for i, n in enumerate(shape))
    out = Layout.dense(shape, dtype)
    x = out._replace(strides=Layout.dense(shape[::-1], dtype).strides[::-1]) if fortran else out
    if reduces:
        plan = plan_logsumexp(spec, shape, axes, x, None, dtype, False)
    else:
        plan = plan_softmax(spec, False, axes, x, None, out, None)
    assert plan.scratch <= x.size * dtype.itemsize / 100
    for launch in plan.launches:
        pack(launch)
        check_launch(spec, launch.grid, launch.kernel.block, launch.kernel.cluster, launch.shared)
