"""The scratch of the sorts, and the kernels that they need."""

import numpy as np
import pytest

import cupyops
from cupyops._ops.sorting.sort import sort_in_place
from cupyops._runtime.source import pack
from tests.sets.test_plans import LOOK_BACK_BYTES
from tests.support import specs
from tests.support.phantom import Call, M, array


def scratch_for_each(function, a, *arguments):
    return Call(function, a, *arguments).on(specs.H100).scratch / a.size


@pytest.mark.parametrize("dtype", ["u1", "f2", "f4", "f8", "c16"])
@pytest.mark.parametrize("shape", [(64 * M,), (64, M), (M, 64), (4, M, 4)], ids=str)
def test_long_lines_take_one_copy(dtype, shape):
    a, axis = array(dtype, *shape), shape.index(max(shape))
    itemsize = a.dtype.itemsize
    for function in (cupyops.sort, sort_in_place):
        assert scratch_for_each(function, a, axis) <= itemsize + LOOK_BACK_BYTES
    # CuPy sorts a copy and int64 positions, each through a second buffer.
    in_rows = itemsize if axis < len(shape) - 1 else 0
    assert scratch_for_each(cupyops.argsort, a, axis) <= 2 * itemsize + 8 + in_rows


@pytest.mark.parametrize("function", [cupyops.sort, cupyops.argsort, sort_in_place])
@pytest.mark.parametrize("axis", [0, 1])
def test_lines_that_fit_a_block_take_one_launch_and_no_scratch(function, axis):
    for length in (2, 33, 1000, 4096):
        shape = np.roll([length, 50_000], axis).tolist()
        planned = Call(function, array("f4", *shape), axis).on(specs.H100)
        assert (len(planned.launches), planned.scratch) == (1, 0)


@pytest.mark.parametrize("function", [cupyops.sort, sort_in_place])
def test_many_long_rows_share_their_scratch(function):
    assert Call(function, array("f4", 256, M)).on(specs.H100).scratch < 80 * M


def test_lexsort_takes_one_copy_of_the_order():
    assert 3 * scratch_for_each(cupyops.lexsort, array("i8", 3, 16 * M)) <= 8 + LOOK_BACK_BYTES


def test_every_small_length_takes_one_of_three_kernels():
    calls = [Call(cupyops.argsort, array("f4", n)) for n in range(2, 80_000, 397)]
    assert len({pack(each).entry for call in calls for each in call.on(specs.H100).launches}) <= 3
