"""Data, references and forced methods for the tests of top_k, the partitions and the quantiles."""

from dataclasses import replace

import numpy as np

import cupyops
from cupyops._planning.common.plan import BlockTuning
from cupyops._planning.selection.tuning import SelectTuning
from tests.support.arrays import FLOATS, assert_same_bits, random_bits

# Small enough that a line of a few thousand elements has several tiles, parts and levels of groups.
_RADIX = SelectTuning(
    thread_lengths=(1,),
    list_bytes=0,
    items=4,
    transposed_length=0,
    few_items=(),
    block_threads=(128,),
    split_threads=64,
    grouped_length=2**40,
)
SMALL_BLOCKS = BlockTuning(threads=64)
METHODS = {
    "warp": replace(_RADIX, warp_tiles=(2**20, 0)),
    "block": replace(_RADIX, warp_tiles=(0, 0)),
    "split": replace(_RADIX, split_length=0, always_split=0, split_blocks=4),
    "groups": replace(_RADIX, warp_tiles=(0, 0), grouped_length=64, chosen_slots=256),
}
PATTERNS = ["bits", "normal", "rising", "falling", "constant", "two values", "special", "narrow"]


def patterned(pattern, shape, dtype, seed=0):
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if pattern == "bits" or (pattern == "special" and dtype not in FLOATS):
        return random_bits(rng, shape, dtype)
    tiny = np.ones(1, f"u{dtype.itemsize}").view(dtype)[0] if dtype in FLOATS else 0
    values = {
        "normal": lambda: rng.standard_normal(shape) * 40,
        "rising": lambda: np.arange(np.prod(shape)).reshape(shape) / 8,
        "falling": lambda: np.arange(np.prod(shape), 0, -1).reshape(shape) / 8,
        "constant": lambda: np.full(shape, 7),
        "two values": lambda: rng.integers(2, size=shape),
        "special": lambda: rng.choice([np.nan, -np.nan, np.inf, -np.inf, 0, -0.0, tiny, 1], shape),
        "narrow": lambda: 1 + rng.integers(2000, size=shape) * 2.0**-23,
    }[pattern]()
    return values.astype(dtype if dtype in FLOATS else np.int64).astype(dtype)


def widened(a):
    with np.errstate(invalid="ignore"):  # signalling NaNs
        return a.astype(np.float64) if a.dtype in FLOATS else a


def best_first(a, axis, mode):
    """By Python's own stable sort."""

    def order(line):
        line = line.tolist()
        numbers = [i for i, x in enumerate(line) if x == x]
        numbers.sort(key=line.__getitem__, reverse=mode == "largest")
        return np.array(numbers + [i for i, x in enumerate(line) if x != x], np.int64)

    return np.apply_along_axis(order, axis, widened(a))


def check_top_k(device, a, k, axis=-1, mode="largest", sorted=True):
    found = cupyops.top_k(device.put(a), k, axis=axis, mode=mode, sorted=sorted)
    values, indices = device.get(found.values), device.get(found.indices)
    a, axis = (a.reshape(-1), 0) if axis is None else (a, axis)
    expected = best_first(a, axis, mode).take(np.arange(k), axis)
    assert_same_bits(values, np.take_along_axis(a, indices, axis))
    if not sorted:
        indices, expected = np.sort(indices, axis), np.sort(expected, axis)
    assert_same_bits(indices, expected)


def check_partition(device, a, kth, axis=-1):
    on_device = device.put(a)
    values = device.get(cupyops.partition(on_device, kth, axis))
    indices = device.get(cupyops.argpartition(on_device, kth, axis))
    a, axis = (a.reshape(-1), 0) if axis is None else (a, axis)
    assert (values.dtype, indices.dtype) == (a.dtype, np.int64)
    assert_same_bits(values, np.take_along_axis(a, indices, axis))

    a, values, indices = (np.moveaxis(each, axis, -1) for each in (a, values, indices))
    assert (np.sort(indices) == np.arange(a.shape[-1])).all()
    edges = sorted({int(each) % a.shape[-1] + d for each in np.ravel(kth) for d in (0, 1)})
    pieces = [np.sort(piece) for piece in np.split(widened(values), edges, -1)]
    np.testing.assert_array_equal(np.concatenate(pieces, -1), np.sort(widened(a)))


def check_ranks(device, a, q, axis=-1):
    """Both neighbours of each quantile, exactly, with NaN skipped."""
    lines = np.sort(np.moveaxis(widened(a), axis, -1))
    count = (lines == lines).sum(-1, keepdims=True)
    low = np.floor(np.multiply(q, np.maximum(count - 1, 0)))
    high = np.ceil(np.multiply(q, np.maximum(count - 1, 0)))
    low, high = (np.take_along_axis(lines, at.astype(int), -1) for at in (low, high))
    low, high = np.moveaxis(low, -1, 0), np.moveaxis(high, -1, 0)

    found = device.get(cupyops.nanquantile(device.put(a), q, axis, method="lower"))
    np.testing.assert_array_equal(widened(found), low)
    found = device.get(cupyops.nanquantile(device.put(a), q, axis, method="midpoint"))
    low, high = low.astype(np.float64), high.astype(np.float64)
    with np.errstate(invalid="ignore"):
        expected = np.where(low == high, low, low / 2 + high / 2)
    spread = np.where(np.isfinite(expected), np.maximum(abs(low), abs(high)), 0)
    is_same = (found == expected) | (np.isnan(found) & np.isnan(expected))
    with np.errstate(invalid="ignore"):
        assert (is_same | (abs(found - expected) <= 2 * np.spacing(spread))).all()
