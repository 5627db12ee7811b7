"""Test data in every dtype and layout, and exact comparison."""

import ml_dtypes
import numpy as np

bfloat16 = np.dtype(ml_dtypes.bfloat16)
INTEGERS = [np.dtype(f"{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8)]
FLOATS = [np.dtype(np.float16), bfloat16, np.dtype(np.float32), np.dtype(np.float64)]
COMPLEX = [np.dtype(np.complex64), np.dtype(np.complex128)]
DTYPES = [np.dtype(bool), *INTEGERS, *FLOATS, *COMPLEX]

LAYOUTS = ["dense", "offset", "padded", "stepped", "reversed", "fortran"]


def random_bits(rng, shape, dtype):
    """Any bit pattern that the dtype allows: NaN payloads and subnormals too."""
    dtype = np.dtype(dtype)
    count = int(np.prod(shape)) * dtype.itemsize
    raw = rng.integers(0, 2 if dtype.kind == "b" else 256, count, np.uint8)
    return raw.view(dtype).reshape(shape)


def laid_out(values, layout):
    """A view with the given values, inside a larger array of other bytes."""
    values = np.asarray(values)
    shape = values.shape

    def filler(shape):
        return np.ones(shape, values.dtype)

    if layout == "dense" or not shape:
        return values.copy()
    if layout == "offset":
        view = filler(values.size + 2)[1:-1].reshape(shape)
    elif layout == "padded":
        view = filler((*shape[:-1], shape[-1] + 3))[..., : shape[-1]]
    elif layout == "stepped":
        view = filler((*shape[:-1], 2 * shape[-1]))[..., ::2]
    elif layout == "reversed":
        view = np.flip(filler(shape))
    else:
        view = filler(shape[::-1]).T
    view[...] = values
    return view


def assert_same_bits(actual, expected):
    expected = np.asarray(expected)
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_array_equal(
        np.frombuffer(actual.tobytes(), np.uint8), np.frombuffer(expected.tobytes(), np.uint8)
    )
