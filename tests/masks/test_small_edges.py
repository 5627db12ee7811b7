"""Small masks, which one block counts."""

import numpy as np
import pytest

import cupyops
from cupyops._planning.common.small import SmallTuning
from tests.support.phantom import Call, b8, f32
from tests.support.specs import H100

pytestmark = pytest.mark.sanitized


@pytest.fixture
def kernels(kernels):
    with kernels.tuned(SmallTuning()):
        yield kernels


@pytest.mark.parametrize("size", [1, 4096, 4097, 16385, 65536])
@pytest.mark.parametrize("start", [0, 1])
def test_reads_and_writes(kernels, size, start):
    a, mask = np.arange(size, dtype="f4"), np.random.default_rng(size).random(start + size) < 0.6
    placed, flags, mask = kernels.put(a), kernels.put(mask)[start:], mask[start:]
    np.testing.assert_array_equal(kernels.get(cupyops.getitem(placed, flags)), a[mask])
    np.testing.assert_array_equal(kernels.get(cupyops.flatnonzero(flags)), np.flatnonzero(mask))
    cupyops.setitem(placed, flags, kernels.put(-a[mask]))
    np.testing.assert_array_equal(kernels.get(placed), np.where(mask, -a, a))


def test_one_launch_counts_and_one_selects():
    planned = Call(cupyops.getitem, f32(64, 64), b8(64, 64)).on(H100)
    assert [each.kernel.function for each in planned.launches] == ["rank_mask", "mask_select"]
    assert planned.programs[0].mailbox is not None
