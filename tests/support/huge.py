"""Arrays too large for the host, made and checked on the GPU a piece at a time.

An array is described by a formula: a function from flat positions, in int64, to values.
"""

import math

import pytest

BEYOND_32_BITS = 2**32 + 2**20 + 3
_PIECE = 2**26
_NEEDED_BYTES = 36 * 2**30


def pattern(positions):
    """Has a prime period, so a position that is off by a power of two shows."""
    return positions % 113


@pytest.fixture
def large_gpu():
    import cupy

    pool = cupy.get_default_memory_pool()
    pool.free_all_blocks()
    if cupy.cuda.Device().mem_info[1] < _NEEDED_BYTES:
        pytest.skip(f"needs {_NEEDED_BYTES >> 30} GB of GPU memory")
    yield
    pool.free_all_blocks()


def _pieces(array):
    import cupy

    assert array.flags.c_contiguous
    flat = array.reshape(math.prod(array.shape))
    for start in range(0, flat.size, _PIECE):
        piece = flat[start : start + _PIECE]
        yield piece, cupy.arange(piece.size, dtype="int64") + start


def made(shape, dtype, formula=pattern):
    import cupy

    array = cupy.empty(shape, dtype)
    for piece, positions in _pieces(array):
        piece[...] = formula(positions).astype(dtype)
    return array


def assert_follows(array, shape, formula):
    assert array.shape == shape
    for piece, positions in _pieces(array):
        assert bool((piece == formula(positions).astype(array.dtype)).all()), int(positions[0])
