"""`nonzero`, `repeat` and the searches at the ends of arrays, for the sanitizers."""

import numpy as np
import pytest

import cupyops
from cupyops._planning.search.plans import SearchTuning
from tests.kernels.test_edges import unpooled  # noqa: F401
from tests.support.guards import assert_result

pytestmark = [pytest.mark.usefixtures("unpooled"), pytest.mark.sanitized]


@pytest.mark.parametrize("length", [1, 15, 4097, 16384, 16385])
def test_nonzero(kernels, length):
    mask = np.arange(length) % 3 != 1
    on_device, expected = kernels.put(mask), np.flatnonzero(mask)
    assert_result(kernels, cupyops.flatnonzero(on_device), expected)
    assert_result(kernels, cupyops.flatnonzero(on_device, size=1), expected[:1])
    padded = cupyops.flatnonzero(on_device, size=expected.size + 1)
    assert_result(kernels, padded, np.append(expected, 0))


@pytest.mark.parametrize("length", [2, 1023, 2049])
@pytest.mark.parametrize("last", [0, 1, 40_000])
def test_repeat(kernels, length, last):
    a, counts = np.arange(length, dtype=np.float32), np.append(np.arange(length - 1) % 3 + 1, last)
    arrays, expected = (kernels.put(a), kernels.put(counts)), np.repeat(a, counts)
    assert_result(kernels, cupyops.repeat(*arrays), expected)
    assert_result(kernels, cupyops.repeat(*arrays, size=expected.size - 1), expected[:-1])
    padded = cupyops.repeat(*arrays, size=expected.size + 3)
    assert_result(kernels, padded, np.pad(expected, (0, 3)))


@pytest.mark.parametrize("length", [1, 2, 160, 1449])
@pytest.mark.parametrize("tree_queries", [1, 2**30], ids=["tree", "direct"])
def test_searchsorted(kernels, length, tree_queries):
    a, v = np.arange(length, dtype=np.int32), np.arange(-1, length + 1, dtype=np.int32)
    with kernels.tuned(SearchTuning(tree_queries=tree_queries, tree_threads=64, top_bytes=800)):
        result = cupyops.searchsorted(kernels.put(a), kernels.put(v))
        assert_result(kernels, result, np.searchsorted(a, v))
        ends = cupyops.searchsorted(kernels.put(a), kernels.put(v[[0, -1]]))
        assert_result(kernels, ends, [0, length])
