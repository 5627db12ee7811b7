"""The contract of top_k, partition and argpartition."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cupyops
from tests.selection.ranking import PATTERNS, check_partition, check_top_k, patterned
from tests.support.arrays import COMPLEX, DTYPES, LAYOUTS, assert_same_bits, laid_out

REALS = [dtype for dtype in DTYPES if dtype not in COMPLEX]


@st.composite
def problems(draw):
    shape = draw(st.lists(st.integers(1, 4), max_size=2))
    axis = draw(st.integers(0, len(shape)))
    shape.insert(axis, draw(st.sampled_from([1, 7, 40, 300])))
    a = patterned(draw(st.sampled_from(PATTERNS)), shape, np.float32, draw(st.integers(0, 99)))
    axis = draw(st.sampled_from([axis, axis - len(shape), None]))
    return (
        laid_out(a, draw(st.sampled_from(LAYOUTS))),
        axis,
        a.size if axis is None else shape[axis],
    )


@given(problems(), st.sampled_from(["largest", "smallest"]), st.booleans(), st.data())
def test_top_k_of_any_axis_and_layout(device, problem, mode, is_sorted, data):
    a, axis, length = problem
    check_top_k(device, a, data.draw(st.integers(0, length)), axis, mode, is_sorted)


@given(problems(), st.data())
def test_partition_of_any_axis_and_layout(device, problem, data):
    a, axis, length = problem
    ranks = st.integers(-length, length - 1)
    check_partition(device, a, data.draw(ranks | st.lists(ranks, min_size=1, max_size=4)), axis)


@pytest.mark.parametrize("dtype", REALS, ids=str)
def test_every_real_dtype_keeps_its_bits(device, dtype):
    for pattern in ("bits", "special"):
        a = patterned(pattern, (2, 300), dtype)
        for mode in ("largest", "smallest"):
            check_top_k(device, a, 290, mode=mode)


def test_nan_is_last_in_both_modes_and_zeros_tie(device):
    a = device.put(np.array([np.nan, -0.0, np.inf, 0.0, -np.inf, -0.0], np.float32))
    assert device.get(cupyops.top_k(a, 6).indices).tolist() == [2, 1, 3, 5, 4, 0]
    assert device.get(cupyops.top_k(a, 6, mode="smallest").indices).tolist() == [4, 1, 3, 5, 2, 0]


@pytest.mark.parametrize("dtype", COMPLEX, ids=str)
def test_complex_numbers_go_in_numpys_order(device, dtype):
    a = np.random.default_rng(0).choice([0, 1, 2, np.nan], (3, 50, 2)).view(complex)[..., 0]
    a = a.astype(dtype)
    values, indices = map(device.get, cupyops.top_k(device.put(a), 45, mode="smallest"))
    assert_same_bits(indices, np.argsort(a, kind="stable")[:, :45])
    assert_same_bits(values, np.take_along_axis(a, indices, 1))
    largest = device.get(cupyops.top_k(device.put(a), 1).values)
    assert_same_bits(largest, np.nanmax(a, axis=1, keepdims=True))
    assert_same_bits(device.get(cupyops.partition(device.put(a), 7))[:, 7], np.sort(a)[:, 7])


@pytest.mark.parametrize("kth", [5, -6, range(5), np.array([2, 7], np.uint8), np.int32(3)])
def test_kth_in_any_form(device, kth):
    check_partition(device, patterned("normal", (3, 200), np.float32), kth)


@pytest.mark.parametrize(("length", "kth"), [(200, 15), (200, -16), (60, 31), (65, 32), (65, -33)])
def test_a_short_side_comes_sorted_as_it_does_from_cupy(kernels, length, kth):
    a = patterned("normal", (3, length), np.float32)
    side = np.s_[:, :kth] if kth > 0 else np.s_[:, kth:]
    found = kernels.get(cupyops.argpartition(kernels.put(a), kth))
    assert_same_bits(found[side], np.argsort(a)[side])


def test_empty_results(device):
    a = device.put(np.zeros((0, 5), np.float32))
    assert [each.shape for each in cupyops.top_k(a, 2)] == [(0, 2)] * 2
    assert [each.shape for each in cupyops.top_k(a, 0, axis=0)] == [(0, 5)] * 2
    assert cupyops.argpartition(a, 3).shape == cupyops.partition(a, 3, 0).shape == (0, 5)


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda a: cupyops.top_k(a, 6), ValueError, "k must be from 0 to the axis's length, 5"),
        (lambda a: cupyops.top_k(a, -1), ValueError, "k must be"),
        (lambda a: cupyops.top_k(a, 2**70), ValueError, "k must be"),
        (lambda a: cupyops.top_k(a, 1.5), TypeError, "k must be an integer"),
        (lambda a: cupyops.top_k(a, 1, mode="max"), ValueError, "mode must be"),
        (lambda a: cupyops.top_k(a, 1, sorted="no"), TypeError, "sorted must be"),
        (lambda a: cupyops.top_k(a, 1, axis=2), np.exceptions.AxisError, "axis 2"),
        (lambda a: cupyops.partition(a, 5), ValueError, "kth=5 is out of bounds"),
        (lambda a: cupyops.argpartition(a, [0, -6]), ValueError, "kth=-6 is out of bounds"),
        (lambda a: cupyops.argpartition(a, [0.5]), TypeError, "kth must be an integer"),
        (lambda a: cupyops.partition(a, [[0]]), ValueError, "kth must be an integer"),
        (lambda a: cupyops.partition(a, True), ValueError, "kth must be"),
    ],
)
def test_bad_input_names_the_argument(device, call, error, text):
    with pytest.raises(error, match=text):
        call(device.put(np.zeros((2, 5), np.float32)))
