"""What a reduction launches and allocates on an H100."""

import numpy as np
import pytest

import cupyops
from tests.support import specs
from tests.support.phantom import Call, M, array, f32


@pytest.mark.parametrize("function", [cupyops.sum, cupyops.std, cupyops.ptp, cupyops.nanmean])
@pytest.mark.parametrize("axis", [None, 0, 1])
@pytest.mark.parametrize("shape", [(64, 64), (4096, 3)], ids=str)
def test_a_small_reduction_is_one_launch(function, axis, shape):
    assert len(Call(function, f32(*shape), axis).on(specs.H100).launches) == 1


@pytest.mark.parametrize("function", [cupyops.sum, cupyops.var])
@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
@pytest.mark.parametrize("width", [1, 3, 100, 1001])
def test_few_columns_fill_the_device_with_little_scratch(function, dtype, width):
    a = array(dtype, 64 * M // width, width)
    program = Call(function, a, 0).on(specs.H100)
    assert program.launches[0].grid >= specs.H100.multiprocessors
    assert 0 < program.scratch < a.size * a.dtype.itemsize // 100
