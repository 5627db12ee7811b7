"""Which atomic adds are native, by architecture and compiler, and what the planner makes of it."""

import re
from dataclasses import replace

import numpy as np
import pytest

import cupyops
from cupyops._core.dtypes import BFLOAT16, C_TYPES, FLOAT16, FLOAT32
from tests.support import specs
from tests.support.arrays import assert_same_bits
from tests.support.catalogue import CALLS
from tests.support.compilers import AMD, CUDA_12, GFX1100, NVIDIA, SM90
from tests.support.phantom import Call, K, M, array, i64

COMPARE_AND_SWAP = r"ATOMG?\.\S*CAS|atomic_cmpswap"
NATIVE_ADD = r"(RED|ATOM)G?\.E\.ADD|atomic_(pk_)?add"
AS_CUDA_12_0 = "".join(
    f"#undef __CUDACC_VER_{part}__\n#define __CUDACC_VER_{part}__ {number}\n"
    for part, number in [("MAJOR", 12), ("MINOR", 0)]
)
GFX12 = [
    GFX1100._replace(name=arch, spec=replace(GFX1100.spec, arch=arch))
    for arch in ("gfx1200", "gfx1201")
]


def adding_kernel(dtype, pack):
    """Each thread adds 1, 2, ... to the first `pack` elements."""
    accumulator = (
        {"i": "i32", "f": "float", "V": "float"}[dtype.kind] if dtype.itemsize < 4 else "T"
    )
    return f"""{cupyops.kernel_header()}
    using namespace cupyops;
    using T = {C_TYPES[dtype]};
    using A = {accumulator};
    extern "C" __global__ void add(T* target) {{
      Pack<A, {pack}> values;
      for (int i = 0; i < {pack}; ++i) values[i] = convert<A>(i + 1);
      atomic_update<Reduction<Add, T, A>>(target, values, Gapless<T>{{}});
    }}
    """


@pytest.mark.parametrize("target", [target.param() for target in (*NVIDIA, *AMD, *GFX12)])
@pytest.mark.parametrize(
    "dtype", [BFLOAT16, *map(np.dtype, ["f2", "f4", "f8", "c8", "c16", "i2", "i4", "u8"])], ids=str
)
def test_the_spec_says_what_an_add_compiles_to(target, dtype):
    instructions = target.compile(adding_kernel(dtype, max(1, 4 // dtype.itemsize))).instructions
    native = target.spec.adds_natively(dtype)
    assert bool(re.search(NATIVE_ADD, instructions)) == native
    assert bool(re.search(COMPARE_AND_SWAP, instructions)) != native


def test_an_unknown_amd_architecture_is_taken_to_retry_on_floats():
    spec = replace(specs.MI300X, arch="gfx9999")
    assert not spec.adds_natively(FLOAT32)
    assert spec.adds_natively(np.dtype(np.int32))


def global_atomics(spec, dtype, shape, count):
    """The C++ types that a `scatter_add` updates by global atomics."""
    values = array(dtype, count, *shape[1:])
    call = Call(cupyops.scatter_add, array(dtype, *shape), i64(count), values, accumulate=dtype)
    return set(re.findall(r"Target<Reduction<Add, (\w+),", str(call.on(spec).launches)))


@pytest.mark.parametrize("spec", specs.CARDS, ids=lambda spec: spec.name)
@pytest.mark.parametrize("dtype", [FLOAT16, BFLOAT16, FLOAT32], ids=str)
@pytest.mark.parametrize(("shape", "count"), [((M,), 16 * M), ((M, 4), 4 * M)], ids=str)
def test_many_updates_go_by_native_atomics_or_by_none(spec, dtype, shape, count):
    native = {name for each, name in C_TYPES.items() if spec.adds_natively(each)}
    used = global_atomics(spec, dtype, shape, count)
    assert used <= native
    assert (C_TYPES[dtype] in used) == spec.adds_natively(dtype)


@pytest.mark.parametrize("arch", ["gfx950", "gfx1200", "gfx1201"])
@pytest.mark.parametrize("dtype", [FLOAT16, BFLOAT16, FLOAT32], ids=str)
def test_recent_amd_cards_add_floats_in_place(arch, dtype):
    """hiprtc 6.3 cannot compile for gfx950, whose atomics include all of gfx942's."""
    spec = replace(specs.MI300X if arch == "gfx950" else specs.RX7900, arch=arch)
    assert C_TYPES[dtype] in global_atomics(spec, dtype, (M, 4), 4 * M)


@pytest.mark.parametrize("spec", [specs.A100, specs.RX7900], ids=lambda spec: spec.name)
def test_a_few_updates_still_take_one_launch_of_retrying_atomics(spec):
    assert global_atomics(spec, BFLOAT16, (K, 4), 50) == {"bfloat16"}


@pytest.mark.parametrize("target", [SM90.param(), CUDA_12.param()])
@pytest.mark.parametrize(
    ("dtype", "vector", "narrow"),
    [("float16", "F16x8", "F16x2"), ("bfloat16", "BF16x8", "BF16x2"), ("float32", "F32x4", "F32")],
)
def test_before_cuda_12_1_a_vector_add_is_several_native_ones(target, dtype, vector, narrow):
    (launch,) = CALLS[f"add {dtype} rows"].on(target.spec).launches
    for prefix, expected in [("", [vector]), (AS_CUDA_12_0, [narrow] * 4)]:
        instructions = target.compile(prefix + target.source(launch)).instructions
        assert re.findall(r"REDG\.E\.ADD\.(\w+)", instructions) == expected
        assert not re.search(COMPARE_AND_SWAP, instructions)


@pytest.mark.parametrize("dtype", [FLOAT16, BFLOAT16, FLOAT32], ids=str)
def test_the_fallback_adds_every_element_of_a_pack(gpu, dtype):
    """The simulator has no vector add, so every test of wide rows runs the fallback there."""
    import cupy

    pack = 16 // dtype.itemsize
    kernel = cupy.RawKernel(AS_CUDA_12_0 + adding_kernel(dtype, pack), "add", ("--std=c++17",))
    target = gpu.put(np.zeros(pack, dtype))
    kernel((2,), (16,), (np.uint64(gpu.address(target)),))
    assert_same_bits(gpu.get(target), (32 * np.arange(1, pack + 1)).astype(dtype))
