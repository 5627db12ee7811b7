"""`kernel_header`: the atomics in a user's own RawKernel."""

import numpy as np
import pytest

import cupyops
from tests.support.arrays import assert_same_bits, bfloat16
from tests.support.guards import Guarded
from tests.support.references import scattered
from tests.support.updates import exact_values, small_integers

TYPES = {
    "cupyops::float16": np.float16,
    "cupyops::bfloat16": bfloat16,
    "__half": np.float16,
    "float": np.float32,
    "double": np.float64,
    "short": np.int16,
    "unsigned short": np.uint16,
    "int": np.int32,
    "long long": np.int64,
    "unsigned long long": np.uint64,
}

EXAMPLE = r"""
extern "C" __global__ void group_statistics(T* sums, T* packed_sums, T* highs, T* lows,
                                            long long groups, const long long* ids,
                                            const T* values, long long count) {
  const long long i = blockIdx.x * (long long)blockDim.x + threadIdx.x;
  if (i >= count) return;
  cupyops::atomic_add(sums + ids[i], values[i]);
  cupyops::atomic_add(packed_sums, groups, ids[i], values[i]);
  cupyops::atomic_max(highs + ids[i], values[i]);
  cupyops::atomic_min(lows + ids[i], values[i]);
}
"""
EXAMPLE_OPS = ["add", "add", "maximum", "minimum"]


def example(ctype):
    include = "#include <cuda_fp16.h>\n" if ctype == "__half" else ""
    return f"{include}{cupyops.kernel_header()}using T = {ctype};\n{EXAMPLE}"


def group_statistics(gpu, ctype, before, ids, values):
    """The four results of the example, from targets that start at an odd element."""
    import cupy

    if ctype == "__half" and cupy.cuda.runtime.is_hip:
        pytest.skip("cuda_fp16.h is NVIDIA's")
    targets = [Guarded(gpu, before, "offset") for _ in EXAMPLE_OPS]
    inputs = np.int64(before.size), gpu.put(ids), gpu.put(values), np.int64(ids.size)
    kernel = cupy.RawKernel(example(ctype), "group_statistics")
    kernel((ids.size // 128 + 1,), (128,), (*[target.array for target in targets], *inputs))
    return [target.get() for target in targets]


def test_the_header_needs_no_other_file():
    lines = cupyops.kernel_header().splitlines()
    assert any("atomic_max" in line for line in lines)
    assert not [line for line in lines if line.startswith("#include")]


@pytest.mark.parametrize(("ctype", "dtype"), TYPES.items())
def test_the_example_agrees_with_numpy(gpu, ctype, dtype):
    rng = np.random.default_rng(0)
    before, ids = small_integers(rng, 14, dtype), rng.integers(0, 14, 5000)
    values = exact_values(rng, "add", ids, dtype)
    results = group_statistics(gpu, ctype, before, ids, values)
    for op, result in zip(EXAMPLE_OPS, results, strict=True):
        assert_same_bits(result, scattered(op, before, ids, values))


@pytest.mark.parametrize("ctype", ["cupyops::float16", "cupyops::bfloat16", "float", "double"])
def test_nan_wins_and_neighbours_keep_their_negative_zeros(gpu, ctype):
    before, values = np.full(4, -0.0, TYPES[ctype]), np.array([1, np.nan, -1], TYPES[ctype])
    for result in group_statistics(gpu, ctype, before, np.ones(3, np.int64), values):
        assert np.isnan(result[1])
        assert_same_bits(result[[0, 2, 3]], before[:3])
