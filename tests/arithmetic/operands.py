"""Values that strain arithmetic, and the comparison of two results."""

import numpy as np

from tests.support.arrays import random_bits

_REALS = [0.0, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 7.25, 0.1, 89.0, 710.0, 65504.0, np.inf, np.nan]
_EXTREMES = [6e-8, 1e-40, 1e-310, 3e38, 1e308]  # subnormal in each float type, and near overflow


def special(dtype, extremes=True):
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind in "iu":
        ends = np.iinfo(dtype)
        values = [0, 1, 2, 3, 7, 8, 31, 32, 63, 64, 100, ends.max, -1, -2, -7, ends.min]
        return np.array([each for each in values if each >= ends.min], dtype)
    if dtype.kind == "c":
        parts = [0.0, -0.0, 1.0, -2.5, 0.1, np.inf, -np.inf, np.nan]
        return np.array([complex(x, y) for x in parts for y in parts], dtype)
    magnitudes = np.array(_REALS + _EXTREMES * extremes)
    with np.errstate(all="ignore"):
        return np.concatenate([magnitudes, -magnitudes]).astype(dtype)


def ordinary(rng, shape, dtype):
    dtype = np.dtype(dtype)
    if dtype.kind in "biu":
        return random_bits(rng, shape, dtype)
    values = 3 * rng.standard_normal(shape)
    return np.asarray(
        values + 1j * rng.standard_normal(shape) if dtype.kind == "c" else values, dtype
    )


def operands(dtypes, extremes=True):
    """Flat arrays of one length: every combination of special values, then random ones."""
    rng = np.random.default_rng(0)
    grids = np.meshgrid(*[special(each, extremes) for each in dtypes])
    return [np.concatenate([grid.ravel(), ordinary(rng, 1001, grid.dtype)]) for grid in grids]


def differing(actual, expected, ulps=0):
    """Where two arrays of one dtype differ, NaN payloads aside.

    Complex numbers are compared by value, and their `ulps` are those of the modulus.
    """
    if actual.dtype.kind in "biu":
        return actual != expected
    with np.errstate(all="ignore"):
        if actual.dtype.kind == "c":
            parts = [(actual.real, expected.real), (actual.imag, expected.imag)]
            same = np.all([(x == y) | ((x != x) & (y != y)) for x, y in parts], axis=0)
        else:
            bits = f"u{actual.itemsize}"
            same = (actual.view(bits) == expected.view(bits)) | (
                np.isnan(actual) & np.isnan(expected)
            )
        if ulps:
            same |= abs(actual - expected) <= ulps * np.spacing(abs(expected))
    return ~same


def mismatch(actual, expected, inputs=(), ulps=0, unless=False):
    """One line on how two results differ outside the mask `unless`, or None."""
    if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        return f"{actual.dtype}{actual.shape}, not {expected.dtype}{expected.shape}"
    wrong = np.flatnonzero(differing(actual, expected, ulps) & np.logical_not(unless))
    if not wrong.size:
        return None
    columns = [np.broadcast_to(each, actual.shape).ravel() for each in (*inputs, actual, expected)]
    rows = [[str(each[i]) for each in columns] for i in sorted({wrong[0], wrong[-1]})]
    shown = [f"({', '.join(row[:-2])}) gave {row[-2]}, not {row[-1]}" for row in rows]
    return f"{wrong.size} of {actual.size}: {'; '.join(shown)}"
