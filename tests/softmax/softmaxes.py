"""References, tolerances and forced regimes for the tests of the softmax family."""

from functools import partial

import ml_dtypes
import numpy as np
import scipy.special

import cupyops
from cupyops._planning.softmax.tuning import SoftmaxTuning

# A tuning under which even a tiny array takes the kernels of a large one.
specialised = partial(SoftmaxTuning, small_elements=0)

_UNSTAGED = {"stage_row_bytes": 0, "stage_slab_bytes": 0, "stage_packed_row_bytes": 0}
_NOT_IN_REGISTERS = {**_UNSTAGED, "threads": 128, "chunk_items": 2}
_PEELED = {**_UNSTAGED, "peel_column_bytes": 0, "peel_groups": 4}
_STREAMED = {**_NOT_IN_REGISTERS, "max_slice_bytes": 0}

# For each regime: a tuning, a shape and an axis that reach it, and part of its kernel's name.
REGIMES = {
    "small": (SoftmaxTuning(), (5, 4411), 1, "softmax_small"),
    "small, many rows": (SoftmaxTuning(), (601, 10), 1, "softmax_small"),
    "small columns": (SoftmaxTuning(), (3, 21, 135), 1, "softmax_small"),
    "staged": (specialised(stage_bytes=64), (300, 10), 1, "staged"),
    "staged groups": (specialised(stage_bytes=64), (70, 61), 1, "staged"),
    "staged slabs": (specialised(stage_bytes=64), (401, 29, 3), 1, "staged"),
    "part of a warp": (specialised(**_UNSTAGED), (70, 48), 1, "kRegisters"),
    "block, peeled": (specialised(), (5, 1031), 1, "kRegisters"),
    "shared": (specialised(**_NOT_IN_REGISTERS, cluster=1), (5, 2411), 1, "kShared"),
    "shared cluster": (
        specialised(**_UNSTAGED, threads=128, chunk_items=1, slice_bytes=1024, shared_threads=32),
        (5, 2411),
        1,
        "kShared",
    ),
    "cluster, in registers": (
        specialised(**_NOT_IN_REGISTERS, slice_bytes=1024),
        (5, 2411),
        1,
        "softmax_whole",
    ),
    "read twice": (specialised(**_STREAMED, stream_blocks=0), (5, 2411), 1, "kGlobal"),
    "split": (specialised(**_STREAMED, max_chunks=1, cluster=1), (2, 9001), 1, "merge_parts"),
    "short columns": (specialised(), (3, 3, 200), 1, "kRegisters"),
    "columns": (specialised(column_threads=64, cluster=1), (3, 21, 72), 1, "kShared"),
    "column cluster": (specialised(slice_bytes=2048), (70, 40), 0, "kShared"),
    "odd columns": (specialised(**_UNSTAGED, cluster=1), (2, 60, 37), 1, "kShared"),
    "peeled columns": (specialised(**_PEELED), (2, 45, 163), 1, "kShared"),
    "short peeled columns": (specialised(**_PEELED), (2, 17, 163), 1, "kShared"),
    "peeled column cluster": (specialised(**_PEELED, slice_bytes=2048), (70, 141), 0, "kShared"),
    "split columns": (specialised(**_STREAMED, max_chunks=1, cluster=1), (4001, 16), 0, "parts"),
}


def wide(array):
    array = np.asarray(array)
    return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)


def logits(shape, dtype, seed=0):
    """Values over the whole range for which accuracy is promised."""
    return np.random.default_rng(seed).uniform(-20, 20, shape).astype(dtype)


def reference(name, x, *args, **kwargs):
    with np.errstate(all="ignore"):
        return getattr(scipy.special, name)(wide(x), *args, **kwargs)


def assert_close(actual, expected, dtype, floor=0.0):
    """Within 1 ulp, 1e-5 or 1e-13 of `expected`, relative to its magnitude or to `floor`."""
    expected, dtype = np.asarray(expected), np.dtype(dtype)
    assert (actual.shape, actual.dtype) == (expected.shape, dtype)
    actual, finite, info = wide(actual), np.isfinite(expected), ml_dtypes.finfo(dtype)
    np.testing.assert_array_equal(actual[~finite], expected[~finite])
    size = np.maximum(np.abs(expected), floor)[finite]
    if info.bits == 16:
        binade = np.floor(np.log2(np.maximum(size, float(info.smallest_normal))))
        allowed = 2.0**binade * float(info.eps)
    else:
        allowed = size * (1e-5 if info.bits == 32 else 1e-13)
    error = np.abs(actual[finite] - expected[finite])
    wrong = ~(error <= allowed)
    assert not wrong.any(), f"{actual[finite][wrong][:5]} is not {expected[finite][wrong][:5]}"


def check(device, name, x, axis, dtype=None):
    """One of SciPy's three functions against SciPy."""
    actual = device.get(getattr(cupyops, name)(device.put(x), axis))
    floor = 0 if name == "softmax" else 1
    assert_close(actual, reference(name, x, axis), dtype or x.dtype, floor)


def check_backward(device, log, x, axis):
    y = reference("log_softmax" if log else "softmax", x, axis).astype(x.dtype)
    dy = (logits(x.shape, np.float64, seed=1) / 20).astype(x.dtype)
    function = cupyops.log_softmax_backward if log else cupyops.softmax_backward
    actual = device.get(function(device.put(y), device.put(dy), axis))
    p, g = np.exp(wide(y)) if log else wide(y), wide(dy)
    terms = g if log else p * g
    expected = terms - p * terms.sum(axis, keepdims=True)
    # A difference is only as accurate as what went into it.
    floor = np.abs(terms) + p * np.abs(terms).sum(axis, keepdims=True)
    assert_close(actual, expected, x.dtype, floor)


def check_cross_entropy(device, x, labels, ignore_index=None, with_grad=True):
    chosen = labels[..., None] == np.arange(x.shape[-1])
    ignored, valid = (labels == ignore_index)[..., None], chosen.any(-1, keepdims=True)
    losses = -np.sum(reference("log_softmax", x, -1), -1, where=chosen, keepdims=True)
    losses, grad = (
        np.where(ignored, 0, np.where(valid, each, np.nan))
        for each in (losses, reference("softmax", x, -1) - chosen)
    )
    result = cupyops.cross_entropy(
        device.put(x), device.put(labels), ignore_index=ignore_index, return_grad=with_grad
    )
    loss_type = np.float64 if x.dtype == np.float64 else np.float32
    assert_close(device.get(result[0] if with_grad else result), losses[..., 0], loss_type, 1)
    if with_grad:
        assert_close(device.get(result[1]), grad, x.dtype, chosen)
