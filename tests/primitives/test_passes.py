"""The primitives that are whole launches, each planned by itself."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from cupyops._core.dtypes import INT64
from cupyops._planning.common.plan import LaunchPlan, Pointer
from cupyops._planning.primitives.extremes import plan_extremes
from cupyops._planning.primitives.fill import accumulators, fill_identity
from cupyops._planning.primitives.prefix_sum import plan_offsets
from cupyops._runtime.dispatch import operation

pytestmark = pytest.mark.parametrize("size", [1, 2049, 9000])


@operation
def _fill(cells, count):
    ones = accumulators(Pointer(0), "Reduction<Multiply, i64, i64>")
    cells.trace.run(LaunchPlan([fill_identity(cells.trace.spec, ones, count)]), cells)


@operation
def _offsets(lengths, limit):
    trace = lengths.trace
    offsets = trace.empty((lengths.size + 1,), INT64)
    trace.run(plan_offsets(trace.spec, lengths.layout, limit), offsets, lengths)
    return offsets


@operation
def _extremes(values):
    plan = plan_extremes(values.trace.spec, values.layout)
    pairs = values.trace.empty((plan.launches[0].grid, 2), INT64)
    values.trace.run(plan, values, pairs)
    return pairs


def test_a_fill_stops_at_its_count(kernels, size):
    cells = kernels.put(np.full(size + 3, 7))
    _fill(cells, size)
    assert_array_equal(kernels.get(cells), [1] * size + [7] * 3)


def test_a_prefix_sum_clamps_its_lengths(kernels, size):
    lengths = np.random.default_rng(size).integers(-5, 60, size)
    offsets = kernels.get(_offsets(kernels.put(lengths), 50))
    assert_array_equal(offsets, np.cumsum([0, *lengths.clip(0, 50)]))


def test_extremes_at_the_two_ends(kernels, size):
    values = np.arange(size) + 10
    pairs = kernels.get(_extremes(kernels.put(values)))
    assert (pairs[:, 0].min(), pairs[:, 1].max()) == (10, size + 9)
