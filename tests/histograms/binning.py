"""NumPy's counts for given edges, and values that test the edges."""

import numpy as np

from tests.support.arrays import FLOATS


def widened(values):
    """NumPy's histograms take no bfloat16, and would round edges to a narrow sample's dtype."""
    return values.astype(np.float64) if values.dtype in FLOATS or values.dtype == bool else values


def counted(x, edges, weights=None):
    """With one search for each value: `np.histogram` takes differences of running sums."""
    x, edges = widened(x).ravel(), widened(edges)
    inside = (edges[0] <= x) & (x <= edges[-1])
    bins = np.minimum(np.searchsorted(edges, x[inside], "right"), edges.size - 1) - 1
    if weights is None:
        return np.bincount(bins, minlength=edges.size - 1)
    kind = {"c": np.complex128, "b": np.int64, "i": np.int64, "u": np.int64}
    totals = np.zeros(edges.size - 1, kind.get(weights.dtype.kind, np.float64))
    np.add.at(totals, bins, weights.ravel()[inside].astype(totals.dtype))
    return totals


def around(edges, dtype):
    """The values of a float dtype at and next to each edge, and the special ones."""
    with np.errstate(all="ignore"):
        at = np.asarray(edges).astype(dtype)
        neighbours = [np.nextafter(at, np.array(end, dtype)) for end in (-np.inf, np.inf)]
        special = np.array([np.nan, np.inf, -np.inf, 0.0, -0.0, 1e-40, -1e-40, 3e38]).astype(dtype)
    return np.concatenate([at, *neighbours, special])


def skewed(rng, kind, count):
    """float32 values, mostly between -4 and 4."""
    x = rng.standard_normal(count, np.float32) * 2
    if kind == "sorted":
        x.sort()
    elif kind == "runs":
        x = x.repeat(11)[:count]
    elif kind != "normal":
        x[rng.random(count) < {"half equal": 0.5, "equal": 1}[kind]] = 0.3
    return x


SKEWS = ["normal", "sorted", "runs", "half equal", "equal"]
