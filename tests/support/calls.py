"""Runs the example calls, for tests of what surrounds a call: streams, allocators, and other
libraries' arrays. The host path, which the contract suite checks, gives the right answers.
"""

import numpy as np

from tests.support.catalogue import gathered
from tests.support.inputs import inputs

CAPTURABLE, SYNCHRONISING = gathered("CAPTURABLE"), gathered("SYNCHRONISING")
_TOLERANCES = gathered("TOLERANCES")
CALLS = CAPTURABLE | SYNCHRONISING


def check(name, result, seed=0):
    """`result` is on the host."""
    expected = np.asarray(CALLS[name](inputs(seed)))
    assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
    if name in _TOLERANCES:
        np.testing.assert_allclose(result, expected, **_TOLERANCES[name])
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
