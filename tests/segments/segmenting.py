"""Segments of every balance, in each of the ways that callers can describe them."""

import ml_dtypes
import numpy as np

from tests.support.updates import assert_exact, exact_values

FORMS = ["offsets", "lengths", "ids"]
REDUCTIONS = ["sum", "mean", "max", "min", "prod"]

LENGTHS = {
    "none": [],
    "all empty": [0] * 5,
    "single rows": [1] * 5003,
    "short": [i * 7 % 11 for i in range(1500)],
    "whole tiles": [256, 1024, 0, 768, 2048, 4096],
    "one holds most": [2, 0, 5] * 30 + [15_013] + [0, 1, 40] * 30,
    "short and long in turn": [0, 1, 9, 70, 3, 2, 300, 0, 17] * 25,
    "mostly empty": [0] * 9000 + [700] + [0] * 5000 + [1, 0],
}


def segments(device, rng, form, lengths):
    """The segment of each row, and the keyword arguments that say so."""
    lengths = np.array(lengths, np.int64)
    ids = np.repeat(np.arange(lengths.size), lengths)
    if form == "ids":
        rng.shuffle(ids)
        return ids, {"ids": device.put(ids), "num_segments": lengths.size}
    return ids, {form: device.put(lengths if form == "lengths" else offsets_of(lengths))}


def offsets_of(lengths):
    return np.cumsum([0, *lengths])


def data_for(rng, reduce, ids, row, dtype):
    """A row for each id, with sums and products that are exact in any order."""
    if reduce == "mean" and np.dtype(dtype).kind in "biu":
        return rng.integers(0, 4, (ids.size, *row)).astype(dtype)
    op = {"max": "maximum", "min": "minimum", "prod": "multiply"}.get(reduce, "add")
    width = int(np.prod(row))
    destinations = np.add.outer(ids * width, np.arange(width).reshape(row))
    return exact_values(rng, op, destinations, dtype)


def assert_reduced(actual, expected, reduce):
    """Exactly, but that a mean may multiply by a rounded reciprocal."""
    if reduce != "mean":
        return assert_exact(actual, expected)
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    rtol = 2 * float(ml_dtypes.finfo(actual.dtype).eps)
    np.testing.assert_allclose(actual.astype(complex), expected.astype(complex), rtol=rtol)


def malformed_offsets(rows):
    """Negative, decreasing, past the end, and all of these at the limits of 32 and 64 bits."""
    low, high = np.iinfo(np.int64).min, np.iinfo(np.int64).max
    cases = [
        [-1, 2, rows],
        [0, 5, 2, rows],
        [rows, 0],
        [0, 2, rows + 1],
        [0, rows] * 300,
        [0, 2**31, 2**32 + 1],
        [low, high, low, 0, high],
    ]
    return [np.array(case) for case in cases]


def malformed_lengths(rows):
    high = np.iinfo(np.int64).max
    cases = [[-1, rows + 1], [3, -1, rows - 2], [rows, 1], [2**32, rows], [high, high, rows + 2]]
    return [np.array(case) for case in cases]
