"""`plan_scatter`: indices grouped once and used many times."""

import numpy as np
import pytest

import cupyops
from cupyops import ScatterPlan
from tests.support.arrays import assert_same_bits, laid_out
from tests.support.guards import Guarded, assert_result, synchronisations
from tests.support.phantom import Call, array
from tests.support.references import resolved, scattered, segment_reduced
from tests.support.specs import H100
from tests.support.updates import (
    DISTRIBUTIONS,
    assert_exact,
    drawn,
    exact_values,
    extreme_indices,
    small_integers,
    starting_values,
)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def check_plan(device, rng, plan, indices, op, shape, dtype, mode="wrap", layout="dense"):
    destinations = np.add.outer(resolved(indices, shape[0], mode), np.zeros(shape[1:], int))
    before, values = starting_values(rng, shape, dtype), exact_values(rng, op, destinations, dtype)
    a = Guarded(device, before, layout)
    getattr(cupyops, op).at(a.array, plan, device.put(laid_out(values, layout)), mode=mode)
    assert_exact(a.get(), scattered(op, before, indices, values, mode))


@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
@pytest.mark.parametrize("size", [37, 70_001])
def test_one_plan_serves_many_ops_dtypes_and_widths(device, rng, distribution, size):
    indices = drawn(rng, distribution, 5003, size)
    plan = cupyops.plan_scatter(device.put(indices), size)
    check_plan(device, rng, plan, indices, "add", (size,), np.float32)
    check_plan(device, rng, plan, indices, "maximum", (size, 8), np.float16)
    check_plan(device, rng, plan, indices, "bitwise_xor", (size, 3), np.uint8, layout="fortran")


@pytest.mark.parametrize("shape", [(), (0,), (30, 7)], ids=str)
def test_indices_of_any_shape(device, rng, shape):
    indices = laid_out(rng.integers(-9, 9, shape, np.int16), "fortran")
    plan = cupyops.plan_scatter(device.put(indices), 9)
    check_plan(device, rng, plan, indices, "add", (9, 4), np.float32)


@pytest.mark.parametrize("mode", ["wrap", "clip", "drop"])
def test_a_plan_serves_every_mode(device, rng, mode):
    indices = extreme_indices(np.int64, 9)
    plan = cupyops.plan_scatter(device.put(indices), 9)
    check_plan(device, rng, plan, indices, "add", (9,), np.float32, mode)


def test_a_plan_does_not_follow_later_changes_to_its_indices(device, rng):
    indices = rng.integers(0, 9, 100)
    on_device = device.put(indices)
    plan = cupyops.plan_scatter(on_device, 9)
    cupyops.setitem(on_device, ..., 0)
    check_plan(device, rng, plan, indices, "add", (9,), np.float32)


def test_values_broadcast_and_may_overlap_the_target(device, rng):
    indices, before = rng.integers(0, 5000, 5000), small_integers(rng, 5000, np.float32)
    plan, a = cupyops.plan_scatter(device.put(indices), 5000), device.put(before)
    cupyops.scatter_add(a, plan, a)
    cupyops.scatter_add(a, plan, 2)
    assert_same_bits(device.get(a), scattered("add", before, indices, before + 2))


def test_deterministic_sums_through_separate_plans_agree(device, rng):
    indices, values = drawn(rng, "zipf", 9001, 37), rng.standard_normal(9001).astype(np.float32)
    results = [device.put(np.zeros(37, np.float32)) for _ in range(2)]
    for a in results:
        plan = cupyops.plan_scatter(device.put(indices), 37)
        cupyops.scatter_add(a, plan, device.put(values), deterministic=True)
    assert_same_bits(*map(device.get, results))


@pytest.mark.parametrize("reduce", ["sum", "mean", "min"])
def test_a_plan_stands_for_segment_ids(device, rng, reduce):
    ids = rng.permutation(np.repeat(np.arange(-9, 40, 3), 64))  # means of 64 are exact
    data = small_integers(rng, (ids.size, 4), np.float32)
    plan = cupyops.plan_scatter(device.put(ids), 30)
    result = cupyops.segment_reduce(device.put(data), ids=plan, reduce=reduce)
    assert_result(device, result, segment_reduced(data, ids, 30, reduce))


def test_plan_scatter_rejects_bad_input(device):
    indices = device.put([0, 9])
    for error, cause, *arguments in [
        (ValueError, "size", indices, -1),
        (TypeError, "integer", indices, 9.0),
        (TypeError, "indices", device.put([0.0]), 9),
        (TypeError, "indices", device.put([True]), 9),
    ]:
        with pytest.raises(error, match=cause):
            cupyops.plan_scatter(*arguments)


def test_a_plan_must_fit_its_operands(device):
    plan, a = cupyops.plan_scatter(device.put([0, 8]), 9), Guarded(device, np.zeros(9, np.float32))
    with pytest.raises(ValueError, match="plan"):
        cupyops.scatter_add(a.array[:8], plan, 1)
    with pytest.raises(IndexError, match=r"index 8\b.*size 8\b"):
        cupyops.scatter_add(
            a.array[:8], cupyops.plan_scatter(device.put([0, 8]), 8), 1, mode="raise"
        )
    with pytest.raises(ValueError, match="broadcast"):
        cupyops.scatter_add(a.array, plan, [1, 2, 3])
    with pytest.raises(ValueError, match=r"ids|plan"):
        cupyops.segment_reduce(a.array, ids=plan)
    with pytest.raises(ValueError, match="num_segments"):
        cupyops.segment_reduce(a.array[:2], ids=plan, num_segments=4)
    a.assert_unchanged()


def test_a_device_plan_cannot_serve_a_host_array(kernels):
    plan = cupyops.plan_scatter(kernels.put([0, 8]), 9)
    with pytest.raises(TypeError, match="plan"):
        cupyops.scatter_add(np.zeros(9), plan, 1)


def test_plans_never_synchronise(sim):
    values = sim.put(np.ones(3, np.float32))
    with synchronisations(sim, 0):
        plan = cupyops.plan_scatter(sim.put([0, 8, 0]), 9)
        cupyops.scatter_add(sim.put(np.zeros(9, np.float32)), plan, values)
        cupyops.segment_reduce(values, ids=plan)
        cupyops.segment_softmax(values, ids=plan)


@pytest.mark.parametrize(
    ("function", "dtype", "width", "uses_plan"),
    [
        (cupyops.scatter_add, "f4", 1, True),  # the order of the sum is promised
        (cupyops.scatter_add, "i4", 1, False),
        (cupyops.scatter_max, "f4", 1, False),
        (cupyops.scatter_max, "f2", 128, True),
    ],
)
def test_a_plans_order_is_used_where_it_matters_or_is_faster(function, dtype, width, uses_plan):
    def by_plan(a, indices, values):
        function(a, ScatterPlan(indices, a.shape[0], a.backend.placed(keyed)), values)

    keyed, a, values = array("u4", 2**24, 2), array(dtype, 2**20, width), array(dtype, 2**24, width)
    launches = Call(by_plan, a, array("i8", 2**24), values).on(H100).launches
    assert (launches[0].kernel.function == "reduce_runs") == uses_plan
