"""`sample` over NumPy, in double precision. Arguments have been checked.

It uses the kernels' random numbers and their order of classes (`Draw` in filters.cuh), so the two
draw alike unless a random number falls within rounding of the boundary between two classes.
"""

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from cupyops._core.dtypes import FLOAT64, INT64
from cupyops._core.softmax import loss_type

HostArray: TypeAlias = NDArray[Any]

_LOW_WORD = 2**32 - 1


def philox(key: int, low: HostArray, high: int) -> HostArray:
    """As in philox.cuh, for an array of uint64 counters."""
    k0, k1 = key & _LOW_WORD, key >> 32
    c0, c1 = low & _LOW_WORD, low >> 32
    c2, c3 = np.full_like(low, high & _LOW_WORD), np.full_like(low, high >> 32)
    for _ in range(10):
        first, second = c0 * 0xD2511F53, c2 * 0xCD9E8D57
        c0, c1 = second >> 32 ^ c1 ^ k0, second & _LOW_WORD
        c2, c3 = first >> 32 ^ c3 ^ k1, first & _LOW_WORD
        k0, k1 = (k0 + 0x9E3779B9) & _LOW_WORD, (k1 + 0xBB67AE85) & _LOW_WORD
    return c1 << 32 | c0


def _uniform(seed: HostArray, rows: int) -> HostArray:
    """A column of numbers in [0, 1). Advances a seed that has an offset."""
    key, offset = seed.tolist() if seed.ndim else (int(seed), 0)
    if seed.ndim:
        seed[1] = (offset + 1) % 2**64
    return (philox(key, np.arange(rows, dtype=np.uint64), offset)[:, None] >> 11) * 2.0**-53


def _at(array: HostArray, columns: HostArray) -> HostArray:
    return np.take_along_axis(array, columns, axis=1)


def _cut(
    x: HostArray, masses: HostArray, top_k: HostArray, top_p: HostArray
) -> tuple[HostArray, HostArray]:
    """The least logit that top_k and top_p keep in each row, and how many classes they keep."""
    length = x.shape[1]
    counts = np.broadcast_to(top_k, (len(x), 1))
    is_filtered = (counts < length) | (top_p < 1)
    if not is_filtered.any():
        return np.full(counts.shape, -np.inf), counts
    order = np.argsort(-x, axis=1)
    running = np.cumsum(_at(masses, order), axis=1)
    goal = top_p * _at(running, counts - 1) * (1 - 2.0**-48)
    counts = np.where(top_p < 1, np.sum(running < goal, axis=1, keepdims=True) + 1, counts)
    return np.where(is_filtered, _at(x, _at(order, counts - 1)), -np.inf), counts


@np.errstate(all="ignore")
def sample(
    logits: HostArray, seed: HostArray, with_logprobs: bool, *settings: HostArray | None
) -> tuple[HostArray, HostArray]:
    *shape, length = logits.shape
    rows = math.prod(shape)
    x = logits.astype(FLOAT64).reshape(rows, length) if length else np.full((rows, 1), -np.inf)
    length = x.shape[1]
    temperature, top_k, top_p, min_p = (
        np.reshape(default if given is None else given, (-1, 1)).astype(FLOAT64)
        for given, default in zip(settings, (1, length, 1, 0), strict=True)
    )
    top_k = np.where(top_k == 0, length, np.minimum(top_k, length))
    top_k = np.where(temperature == 0, 1, top_k).astype(INT64)
    temperature = np.where(temperature == 0, 1, np.minimum(temperature, 2.0**1000))

    top = x.max(axis=1, keepdims=True)
    is_valid = np.isfinite(x).any(axis=1, keepdims=True) & ~np.isnan(top)
    exponents = np.fmin((x - top) / temperature, 0)
    masses = np.exp(exponents)
    least, counts = _cut(x, masses, top_k, top_p)
    above, ties = x > least, x == least
    ties &= np.cumsum(ties, axis=1) <= counts - above.sum(axis=1, keepdims=True)
    masses[x < top + temperature * np.log(min_p)] = 0

    running = np.cumsum(np.concatenate([masses * above, masses * ties], axis=1), axis=1)
    total = running[:, -1:]
    classes = np.sum(running <= _uniform(seed, rows) * total, axis=1, keepdims=True) % length
    logprobs = np.where(is_valid, _at(exponents, classes) - np.log(total), np.nan)
    classes = np.where(is_valid, classes, -1).astype(INT64)
    return classes.reshape(shape), logprobs.astype(loss_type(logits.dtype)).reshape(shape)
