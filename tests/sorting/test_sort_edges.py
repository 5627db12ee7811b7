"""The sorts at the ends of arrays and of tiles, for the sanitizers."""

import numpy as np
import pytest

import cupyops
from tests.kernels.test_edges import unpooled  # noqa: F401
from tests.selection.ranking import patterned
from tests.sorting.orders import METHODS, SMALL_BLOCKS, check_sorts, lexical_order
from tests.support.guards import assert_result

pytestmark = [pytest.mark.usefixtures("unpooled"), pytest.mark.sanitized]


@pytest.mark.parametrize("length", [191, 193, 385])  # a forced tile has 192 items
@pytest.mark.parametrize("method", METHODS)
def test_lines_that_end_around_a_tile(kernels, method, length):
    a = patterned("special", (3, length), np.float32)
    with kernels.tuned(SMALL_BLOCKS, METHODS[method]):
        check_sorts(kernels, a)
        assert_result(kernels, cupyops.lexsort(kernels.put(a)), lexical_order(a))
