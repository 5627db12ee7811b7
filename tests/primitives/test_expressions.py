"""The map and the line reducer, over any strides, against NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cupyops._core.arguments import reduced_shape
from cupyops._core.dtypes import FLOAT32, FLOAT64
from cupyops._ops.steps.expressions import assign, reduce_into
from cupyops._planning.primitives.lines_reduce import Reducer, ReduceTuning
from cupyops._runtime.dispatch import operation
from tests.support.arrays import LAYOUTS, assert_same_bits, laid_out

pytestmark = pytest.mark.sanitized

SUM = Reducer("reductions/reduce.cu", "FloatSum<float>", 8)


@operation
def _assign(result, source):
    assign(result, source)


@operation
def _sum(a, axes):
    result = a.trace.empty(reduced_shape(a.shape, axes, False), FLOAT64)
    return reduce_into(result, SUM, FLOAT32, a, axes)


def numbers(shape, dtype=np.float32):
    return np.random.default_rng(0).integers(0, 9, shape).astype(dtype)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("shape", "source_shape"),
    [((1027,), (1027,)), ((3,), ()), ((37, 24), (37, 24)), ((37, 24), (37, 1)), ((5, 7), (7,))],
)
def test_a_map_casts_and_broadcasts(kernels, shape, source_shape, layout):
    source = numbers(source_shape, np.float16)
    result = kernels.put(
        laid_out(
            np.zeros(shape, np.float32),
            "padded" if len(shape) > 1 and layout == "offset" else "dense",
        )
    )
    _assign(result, kernels.put(laid_out(source, layout) if source_shape else source))
    assert_same_bits(kernels.get(result), np.broadcast_to(source, shape).astype(np.float32))


@pytest.mark.parametrize(
    ("to", "source"), [(np.s_[1:], np.s_[:-1]), (np.s_[:], np.s_[::-1]), (np.s_[:], np.s_[:])]
)
def test_a_map_reads_all_before_it_writes(kernels, to, source):
    expected = np.arange(5000, dtype=np.float32)
    a = kernels.put(expected)
    _assign(a[to], a[source])
    expected[to] = expected[source].copy()
    assert_same_bits(kernels.get(a), expected)


@pytest.mark.parametrize(
    ("shape", "axes", "layout"),
    [
        ((700, 3), (1,), "dense"),
        ((300, 32), (1,), "dense"),
        ((3, 5003), (1,), "offset"),
        ((3001, 8), (0,), "dense"),
        ((4003, 3), (0,), "dense"),
        ((2, 2000, 5), (1,), "dense"),
        ((900, 5), (0,), "reversed"),
        ((3, 400), (0,), "dense"),
        ((9, 3, 8, 64), (0, 2, 3), "dense"),
        ((90, 70), (0, 1), "padded"),
        ((0, 4), (0,), "dense"),
        ((40, 6), (), "fortran"),
    ],
    ids=str,
)
def test_each_way_of_reducing_lines(kernels, shape, axes, layout):
    a = laid_out(numbers(shape), layout)
    assert_same_bits(kernels.get(_sum(kernels.put(a), axes)), a.sum(axes, np.float64))
    with kernels.tuned(ReduceTuning(threads=64, part_batches=1)):
        assert_same_bits(kernels.get(_sum(kernels.put(a), axes)), a.sum(axes, np.float64))


@given(st.data())
def test_any_axes_of_any_layout(kernels, data):
    shape = data.draw(st.lists(st.sampled_from([1, 2, 3, 4, 17]), min_size=1, max_size=3))
    axes = tuple(sorted(data.draw(st.sets(st.integers(0, len(shape) - 1)))))
    a = laid_out(numbers(shape), data.draw(st.sampled_from(LAYOUTS)))
    assert_same_bits(kernels.get(_sum(kernels.put(a), axes)), a.sum(axes, np.float64))
