"""Views that lie alike on the host and on a device."""

import numpy as np

WORDS = ["uint8", "float16", "float32", "int64", "complex128"]  # one dtype of each size


def noise(shape, dtype="float32", seed=0):
    """Random bits, so floats include NaNs with payloads."""
    nbytes = np.prod(shape, dtype=int) * np.dtype(dtype).itemsize
    return np.random.default_rng(seed).integers(0, 256, nbytes, "u1").view(dtype).reshape(shape)


def assert_same_bits(actual, expected):
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_array_equal(
        *[np.frombuffer(each.tobytes(), f"u{min(each.itemsize, 8)}") for each in (actual, expected)]
    )


def assert_as_numpy(place, call, *arrays, served):
    """`call(xp, *arrays)` gives NumPy's bits and leaves them in the arrays, and is ours."""
    import cupy

    import cupyops

    before = cupyops.report().served.get(served, 0)
    copies, placed = [each.copy() for each in arrays], [place.put(each) for each in arrays]
    expected, result = call(np, *copies), call(cupy, *placed)
    assert cupyops.report().served.get(served, 0) > before, cupyops.report()
    if expected is not None:
        assert_same_bits(place.get(result), np.asarray(expected))
    for actual, wanted in zip(placed, copies, strict=True):
        assert_same_bits(place.get(actual), wanted)
    return result
