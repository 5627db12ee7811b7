"""One call of every public function, for tests of what surrounds a call: streams, allocators, and
other libraries' arrays. The host path, which the contract suite checks, gives the right answers.
"""

from types import SimpleNamespace

import numpy as np

import cupyops as ops

ROWS, WIDTH, COUNT, SEGMENTS = 96, 40, 3000, 12


class Inputs(SimpleNamespace):
    __slots__ = ("plan",)  # a graph needs it kept, but it is not among the `vars`


def inputs(seed=0, put=np.array):
    """Whole numbers throughout, so that sums are exact in any order."""
    rng = np.random.default_rng(seed)

    def numbers(*shape, dtype=np.float32):
        return rng.integers(-3, 4, shape).astype(dtype)

    cuts = np.sort(rng.integers(0, COUNT, SEGMENTS - 1))
    arrays = {
        "x": numbers(ROWS, WIDTH),
        "y": numbers(ROWS, WIDTH),
        "logs": -np.abs(numbers(ROWS, WIDTH)) - 3,
        "long": numbers(2, 300_000),
        "half": numbers(ROWS, WIDTH, dtype=np.float16),
        "values": numbers(COUNT, WIDTH),
        "rows": rng.integers(0, ROWS, COUNT),
        "order": rng.permutation(ROWS),
        "along": rng.random((ROWS, WIDTH)).argsort(axis=1),
        "labels": rng.integers(0, WIDTH, ROWS),
        "mask": rng.random((ROWS, WIDTH)) < 0.5,
        "keep": rng.random(ROWS) < 0.5,
        "offsets": np.array([0, *cuts, COUNT]),
        "lengths": np.diff([0, *cuts, COUNT]),
        "starts": np.array([0, *cuts]),
        "sources": rng.integers(0, ROWS, COUNT),
        "points": numbers(COUNT, 3),
    }
    return Inputs(**{name: put(array) for name, array in arrays.items()})


def _written(function, target, *args, **kwargs):
    function(target, *args, **kwargs)
    return target


def _plan(d):
    d.plan = ops.plan_scatter(d.rows, ROWS)
    return d.plan


CAPTURABLE = {
    "take": lambda d: ops.take(d.x, d.rows, axis=0),
    "take, a list": lambda d: ops.take(d.x, [5, -1, 7], axis=0),
    "take, NumPy indices": lambda d: ops.take(d.x, np.arange(1001) % ROWS, axis=0),
    "take, overlapping out": lambda d: ops.take(d.x, d.order, axis=0, out=d.x),
    "take_along_axis": lambda d: ops.take_along_axis(d.x, d.along, axis=1),
    "put": lambda d: _written(ops.put, d.x, d.order, [1, 2, 3]),
    "put_along_axis": lambda d: _written(ops.put_along_axis, d.x, d.along, d.y, 1),
    "getitem": lambda d: ops.getitem(d.x, (d.order, d.labels)),
    "setitem, overlapping": lambda d: _written(ops.setitem, d.x, d.order, d.x),
    "setitem, last wins": lambda d: _written(
        ops.setitem, d.x, d.rows, d.values, deterministic=True
    ),
    "setitem, mask": lambda d: _written(ops.setitem, d.x, d.mask, 9),
    "place": lambda d: _written(ops.place, d.x, d.mask, [1, 2]),
    "putmask": lambda d: _written(ops.putmask, d.x, d.mask, d.y),
    "choose": lambda d: ops.choose(d.along, d.x, mode="wrap"),
    "nonzero, size": lambda d: ops.nonzero(d.mask, size=COUNT)[1],
    "repeat, size": lambda d: ops.repeat(d.x, d.labels, axis=0, size=COUNT),
    "repeat, evenly": lambda d: ops.repeat(d.x, 3, axis=1),
    "searchsorted": lambda d: ops.searchsorted(d.offsets, d.rows),
    "digitize": lambda d: ops.digitize(d.long, [-1, 0, 2]),
    "scatter_add": lambda d: _written(ops.scatter_add, d.x, d.rows, d.values),
    "scatter_add, float16": lambda d: _written(ops.scatter_add, d.half, d.rows, 1),
    "scatter_add, wide": lambda d: _written(ops.scatter_add, d.half, d.rows, 1, accumulate="f4"),
    "scatter_add, deterministic": lambda d: _written(
        ops.scatter_add, d.x, d.rows, d.values, deterministic=True
    ),
    "scatter_add, plan": lambda d: _written(ops.scatter_add, d.x, _plan(d), d.values),
    "scatter_max": lambda d: _written(ops.scatter_max, d.x, d.order, d.y),
    "scatter_min": lambda d: _written(ops.scatter_min, d.x, d.order, d.y),
    "multiply.at": lambda d: _written(ops.multiply.at, d.x, d.order, d.y),
    "add.reduceat": lambda d: ops.add.reduceat(d.values, d.starts),
    "bincount, length": lambda d: ops.bincount(d.rows, length=ROWS),
    "segment_reduce, offsets": lambda d: ops.segment_reduce(d.values, offsets=d.offsets),
    "segment_reduce, lengths": lambda d: ops.segment_reduce(d.values, lengths=d.lengths),
    "segment_reduce, ids": lambda d: ops.segment_reduce(d.values, ids=d.rows, num_segments=ROWS),
    "segment_reduce, argmax": lambda d: ops.segment_reduce(
        d.values, ids=d.rows, num_segments=ROWS, reduce="argmax"
    ),
    "segment_reduce, median": lambda d: ops.segment_reduce(
        d.values, ids=d.rows, num_segments=ROWS, reduce="median"
    ),
    "gather_reduce": lambda d: ops.gather_reduce(d.x, d.rows, d.offsets),
    "ndimage.sum_labels": lambda d: ops.ndimage.sum_labels(d.x, d.along, d.labels),
    "ndimage.minimum, hashed": lambda d: ops.ndimage.minimum(d.long, d.long, d.labels),
    "ndimage.mean, one region": lambda d: ops.ndimage.mean(d.x, d.mask),
    "ndimage.center_of_mass": lambda d: ops.ndimage.center_of_mass(d.logs, d.along, [3, 1])[1],
    "isin": lambda d: ops.isin(d.rows, d.labels),
    "isin, many tests": lambda d: ops.isin(d.labels, d.long),
    "gather_reduce, no offsets": lambda d: ops.gather_reduce(d.x, d.along),
    "gather_scatter": lambda d: _written(ops.gather_scatter, d.x, d.rows, d.y, d.sources),
    "gather_scatter, plan": lambda d: _written(ops.gather_scatter, d.x, _plan(d), d.x, d.rows),
    "histogram": lambda d: ops.histogram(d.long, 5, (-2, 3), weights=d.long)[0],
    "histogram, a list of edges": lambda d: ops.histogram(d.x, [-2, 0, 0.5, 3], density=True)[0],
    "histogram2d": lambda d: ops.histogram2d(d.order, d.labels, 7, [(0, ROWS), (0, WIDTH)])[0],
    "top_k": lambda d: ops.top_k(d.long, 9).indices,
    "partition": lambda d: ops.partition(d.order, range(ROWS)),
    "argpartition": lambda d: ops.argpartition(d.along, range(WIDTH)),
    "median": lambda d: ops.median(d.long, axis=1),
    "percentile": lambda d: ops.percentile(d.x, [25, 50], axis=1),
    "argmax": lambda d: ops.argmax(d.x, axis=1),
    "argmin, split": lambda d: ops.argmin(d.long),
    "sample": lambda d: ops.sample(d.x, top_p=0.9, seed=1),
    "sample, split": lambda d: ops.sample(d.long, top_k=50, seed=1),
    "softmax": lambda d: ops.softmax(d.x, axis=1),
    "softmax, long rows": lambda d: ops.softmax(d.long, axis=1),
    "softmax, columns": lambda d: ops.softmax(d.values, axis=0),
    "log_softmax": lambda d: ops.log_softmax(d.x, axis=1),
    "logsumexp": lambda d: ops.logsumexp(d.long),
    "softmax_backward": lambda d: ops.softmax_backward(d.x, d.y),
    "log_softmax_backward": lambda d: ops.log_softmax_backward(d.logs, d.y),
    "cross_entropy": lambda d: ops.cross_entropy(d.x, d.labels),
    "cross_entropy, smoothed": lambda d: ops.cross_entropy(
        d.x, d.labels, label_smoothing=0.1, weight=np.arange(1.0, WIDTH + 1)
    ),
    "softmax, a scale for each row": lambda d: ops.softmax(d.x, axis=1, scale=d.keep),
    "segment_softmax": lambda d: ops.segment_softmax(d.values, offsets=d.offsets),
}
SYNCHRONISING = {
    "take, raise": lambda d: ops.take(d.x, d.rows, axis=0, mode="raise"),
    "getitem, mask": lambda d: ops.getitem(d.x, d.mask),
    "compress": lambda d: ops.compress(d.keep, d.x, axis=0),
    "extract": lambda d: ops.extract(d.mask, d.x),
    "flatnonzero": lambda d: ops.flatnonzero(d.x),
    "argwhere": lambda d: ops.argwhere(d.mask),
    "repeat": lambda d: ops.repeat(d.x, d.labels, axis=0),
    "bincount": lambda d: ops.bincount(d.rows),
    "ndimage.maximum, one region": lambda d: ops.ndimage.maximum(d.x, d.along, 3),
    "unique": lambda d: ops.unique(d.rows, return_inverse=True)[1],
    "unique, hashed": lambda d: ops.unique(d.long, return_counts=True)[1],
    "unique, rows": lambda d: ops.unique(d.x, axis=0),
    "histogramdd": lambda d: ops.histogramdd(d.points, 4)[0],
}
CALLS = CAPTURABLE | SYNCHRONISING


def check(name, result, seed=0):
    """`result` is on the host."""
    expected = np.asarray(CALLS[name](inputs(seed)))
    assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
    if "softmax" in name or name.startswith(("logsumexp", "cross_entropy")):
        # Differences cancel; all else is within 1e-5 relative, on each side.
        floor = 1e-5 if "backward" in name else 0
        np.testing.assert_allclose(result, expected, rtol=2e-5, atol=floor)
    else:
        np.testing.assert_array_equal(result, expected)


_SPIN = """
extern "C" __global__ void spin(long long cycles) {
  for (long long start = clock64(); clock64() - start < cycles;) {}
}
"""


def keep_stream_busy(cycles=20_000_000):
    """Delay the current stream by some milliseconds, so that work on any other overtakes it."""
    import cupy

    cupy.RawKernel(_SPIN, "spin")((1,), (1,), (np.int64(cycles),))
