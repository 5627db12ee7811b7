"""The contract of `sort`, `argsort` and `lexsort`."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.exceptions import AxisError
from numpy.lib.stride_tricks import as_strided

import cupyops
from cupyops._ops.sorting.sort import sort_in_place
from tests.selection.ranking import PATTERNS, patterned
from tests.sorting.orders import check_sorts, lexical_order
from tests.support.arrays import DTYPES, LAYOUTS, assert_same_bits, laid_out


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_dtype(device, dtype):
    check_sorts(device, patterned("bits", (3, 70), dtype))


@given(
    shape=st.lists(st.sampled_from([0, 1, 2, 5, 37]), min_size=1, max_size=2),
    layout=st.sampled_from(LAYOUTS),
    pattern=st.sampled_from(PATTERNS),
    descending=st.booleans(),
    data=st.data(),
)
def test_against_numpy(device, shape, layout, pattern, descending, data):
    axis = data.draw(st.none() | st.integers(-len(shape), len(shape) - 1))
    check_sorts(device, laid_out(patterned(pattern, shape, np.float32), layout), axis, descending)


def test_zeros_and_nans_keep_their_bits_and_their_order(device):
    bits = np.array([0xFFC00001, 0, 0x7FC00002, 0x80000000, 0xBF800000, 0, 0xFFC00003], np.uint32)
    result = device.get(cupyops.sort(device.put(bits.view(np.float32))))
    assert result.view(np.uint32).tolist() == bits[[4, 1, 3, 5, 0, 2, 6]].tolist()


def test_results_have_the_memory_order_of_cupys(device):
    a = device.put(laid_out(patterned("normal", (2, 3, 4), np.float32), "fortran"))
    assert cupyops.sort(a, 1).strides == (48, 16, 4)
    assert cupyops.argsort(a, 1).strides == (96, 8, 24)


def test_a_sort_in_place_leaves_the_gaps_of_a_view_alone(device):
    a = patterned("normal", (6, 40), np.float32)
    on_device = device.put(a)
    sort_in_place(on_device[1:5, ::-2])
    a[1:5, ::-2].sort()
    assert_same_bits(device.get(on_device), a)


def test_a_sort_in_place_of_lines_that_share_their_memory(device):
    line = patterned("normal", (40,), np.float32)
    on_device = device.put(as_strided(line, (70, 40), (0, 4)))
    sort_in_place(on_device)
    assert (device.get(on_device) == np.sort(line)).all()


def test_a_0d_array_is_sorted_only_flat(device):
    a = device.put(np.float32(3))
    assert device.get(cupyops.sort(a, None)).tolist() == [3]
    assert device.get(cupyops.argsort(a)).tolist() == [0]
    with pytest.raises(AxisError):
        cupyops.sort(a)


@pytest.mark.parametrize("function", [cupyops.sort, cupyops.argsort, sort_in_place])
@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"axis": 2}, AxisError, "axis 2"),
        ({"axis": -3}, AxisError, "axis -3"),
        ({"axis": 1.0}, TypeError, "axis"),
        ({"kind": "quicksort"}, ValueError, "kind"),
    ],
)
def test_bad_arguments_change_nothing(device, function, options, error, message):
    on_device = device.put(a := patterned("normal", (3, 5), np.float32))
    with pytest.raises(error, match=message):
        function(on_device, **options)
    assert_same_bits(device.get(on_device), a)


@pytest.mark.parametrize("dtype", [bool, np.int16, np.float32, np.complex128])
@pytest.mark.parametrize("shape", [(3, 200), (2, 5, 9), (2, 0)], ids=str)
def test_lexsort(device, dtype, shape):
    if dtype is np.complex128:
        keys = patterned("special", (*shape[:-1], 2 * shape[-1]), np.float64).view(dtype)
    else:
        keys = patterned("special" if dtype is np.float32 else "two values", shape, dtype)
    result = cupyops.lexsort(device.put(laid_out(keys, "reversed")))
    assert_same_bits(device.get(result), lexical_order(keys))


def test_lexsort_of_separate_keys_compares_each_in_its_own_dtype(device):
    rng = np.random.default_rng(0)
    keys = [rng.integers(3, size=90) + 2**60, patterned("special", (90,), np.float32)]
    result = cupyops.lexsort([device.put(key) for key in keys])
    assert_same_bits(device.get(result), lexical_order(keys))


def test_lexsort_of_scalar_keys(device):
    assert_same_bits(device.get(cupyops.lexsort(device.put(np.arange(3)))), np.int64(0))


def test_lexsort_refuses_no_keys_and_unequal_ones(device):
    for keys in ([], device.put(np.zeros((0, 4))), device.put(np.float32(1))):
        with pytest.raises(TypeError, match="at least one key"):
            cupyops.lexsort(keys)
    with pytest.raises(ValueError, match="same shape"):
        cupyops.lexsort((device.put(np.arange(3)), device.put(np.arange(4))))
