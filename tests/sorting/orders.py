"""References and forced methods for the tests of the sorts."""

from dataclasses import replace

import numpy as np

import cupyops
from cupyops._ops.sorting.sort import sort_in_place
from cupyops._planning.common.plan import BlockTuning
from cupyops._planning.primitives.lines_sort.tuning import LineSortTuning
from tests.support.arrays import FLOATS, assert_same_bits

# Small enough that a line of a thousand elements has several tiles.
SMALL_BLOCKS = BlockTuning(threads=64)
_NO_NETWORK = LineSortTuning(
    small_items=2,
    small_threads=64,
    min_filled=2**62,
    merge_items=3,
    radix_threads=64,
    radix_items=3,
)
METHODS = {
    "network": LineSortTuning(min_filled=0),
    "merge": _NO_NETWORK,
    "radix": replace(_NO_NETWORK, max_merged=0),
}
KERNELS = {"network": "sort_by_network", "merge": "merge_line_tiles", "radix": "place_by_digit"}


def kernels_of(function, *arguments, **options):
    return str(cupyops.explain(function, *arguments, **options))


def order_of(a, axis=-1, descending=False):
    """By NumPy, in types where negating is exact and NaN comes last."""
    with np.errstate(invalid="ignore"):
        keys = a.astype(np.float64) if a.dtype in FLOATS else a
    if descending:
        keys = ~keys if keys.dtype.kind in "biu" else -keys
    return np.argsort(keys, axis, kind="stable")


def check_sorts(device, a, axis=-1, descending=False):
    """`sort`, `argsort` and the sort in place, to the bit."""
    order, on_device = order_of(a, axis, descending), device.put(a)
    expected = np.take_along_axis(a, order, axis)
    assert_same_bits(device.get(cupyops.argsort(on_device, axis, descending=descending)), order)
    assert_same_bits(device.get(cupyops.sort(on_device, axis, descending=descending)), expected)
    assert_same_bits(device.get(on_device), a)
    if axis is not None:
        sort_in_place(on_device, axis, descending=descending)
        assert_same_bits(device.get(on_device), expected)


def lexical_order(keys):
    """One stable sort for each key."""
    order = np.broadcast_to(np.arange(keys[0].shape[-1]), keys[0].shape)
    for key in keys:
        order = np.take_along_axis(order, order_of(np.take_along_axis(key, order, -1)), -1)
    return order
