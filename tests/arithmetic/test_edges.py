"""Any shapes and strides, with arrays that end where their memory does."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes

from cupyops._ops import arithmetic
from tests.arithmetic.operands import ordinary
from tests.support.arrays import LAYOUTS, assert_same_bits, laid_out

pytestmark = pytest.mark.sanitized


@given(
    mutually_broadcastable_shapes(num_shapes=2, max_dims=2, min_side=0, max_side=70),
    st.lists(st.sampled_from(LAYOUTS), min_size=2, max_size=2),
)
def test_any_two_arrays_that_broadcast(kernels, shapes, layouts):
    rng = np.random.default_rng(0)
    a, b = [
        laid_out(ordinary(rng, shape, np.float32), layout)
        for shape, layout in zip(shapes.input_shapes, layouts, strict=True)
    ]
    on_device = kernels.put(a), kernels.put(b)
    assert_same_bits(kernels.get(arithmetic.binary(*on_device, "subtract")), a - b)
    if a.shape == shapes.result_shape:
        assert arithmetic.in_place(*on_device, "subtract") is on_device[0]
        assert_same_bits(kernels.get(on_device[0]), a - b)


@pytest.mark.parametrize("length", [1, 15, 16, 17, 8191, 8192, 8193])
def test_lengths_around_a_pack_and_a_tile(kernels, length):
    a = ordinary(np.random.default_rng(0), length, np.uint8)
    assert_same_bits(kernels.get(arithmetic.binary(kernels.put(a), 100, "greater")), a > 100)
