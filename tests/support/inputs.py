"""The arrays that every example call draws on."""

from types import SimpleNamespace

import numpy as np

import cupyops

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


def written(function, target, *args, **kwargs):
    function(target, *args, **kwargs)
    return target


def plan_of_rows(d):
    d.plan = cupyops.plan_scatter(d.rows, d.x.shape[0] if hasattr(d.x, "shape") else ROWS)
    return d.plan
