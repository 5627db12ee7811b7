"""Compares what CuPy gives alone with what it gives under `install()`. It needs no GPU."""

from collections.abc import Sequence

import numpy as np


def mismatch(
    expected: Sequence[np.ndarray], found: Sequence[np.ndarray], tolerance: float
) -> str | None:
    """The first difference, if any.

    Integers must be equal. Floats must be finite, and within `tolerance` times the largest
    magnitude in their array.
    """
    for number, (theirs, ours) in enumerate(zip(expected, found, strict=True)):
        where = f"WRONG: result {number}"
        if (ours.dtype, ours.shape) != (theirs.dtype, theirs.shape):
            return f"{where} is {ours.dtype} {ours.shape}, not {theirs.dtype} {theirs.shape}"
        if theirs.dtype.kind != "f":
            if count := np.count_nonzero(ours != theirs):
                return f"{where} differs in {count:,} of {theirs.size:,} elements"
        elif not (np.isfinite(ours).all() and np.isfinite(theirs).all()):
            return f"{where} is not finite"
        else:
            error = float(np.abs(ours.astype(np.float64) - theirs).max(initial=0))
            if error > (bound := tolerance * float(np.abs(theirs).max(initial=0))):
                return f"{where} differs by {error:.3g}, and may by {bound:.3g}"
    return None
