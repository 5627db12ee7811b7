"""The hot paths move 16 bytes at a time, use native atomics, and keep to registers."""

import re

import pytest

import cupyops
from tests.support.catalogue import CALLS
from tests.support.compilers import AMD, GFX90A, GFX942, SM75, SM80, SM90, SM100
from tests.support.phantom import Call, M, f32, i64

WIDE = {
    "nvidia": {"load": r"\bLDG(STS)?\.\S*128", "store": r"\bSTG\.\S*128"},
    "amd": {"load": r"global_load_(dwordx4|b128)", "store": r"global_store_(dwordx4|b128)"},
}
BOTH = ("load", "store")

# For each call: the kernel that takes its time, and which of its accesses must be 16 bytes wide.
HOT = {
    "take rows": ("gather", BOTH),
    "put rows": ("put", BOTH),
    "take staged": ("gather_staged", ("load",)),
    "put staged": ("put_staged", BOTH),
    "mask select": ("mask_select", ("load",)),
    "add float16 elements": ("fill_bins", ()),
    "add a few float16 rows": ("scatter_hashed", BOTH),
    "add a few wide float16 rows": ("scatter_matched", BOTH),
    "add odd rows": ("scatter_hot_key", ()),
    "histogram": ("scatter_privatized", ()),
    "even bins": ("scatter_privatized", ()),
    "even bins, weighted": ("scatter_privatized", ()),
    "even bins, counted in bytes": ("count_in_bytes", ()),
    "edges, partitioned": ("reduce_edge_tiles", ("load",)),
    "edges, sorted": ("reduce_runs", BOTH),
    "edges, packed": ("reduce_runs", BOTH),
    "grouped rows": ("reduce_runs", BOTH),
    "segment sum": ("reduce_segments", BOTH),
    "bags": ("reduce_segments", BOTH),
    "softmax, staged": ("softmax_staged", BOTH),
    "softmax in a warp": ("softmax_whole", BOTH),
    "softmax in a block": ("softmax_whole", BOTH),
    "softmax in shared memory": ("softmax_whole", BOTH),
    "softmax in a cluster": ("softmax_whole", BOTH),
    "softmax, odd width": ("softmax_whole", BOTH),
    "softmax, split": ("softmax_write_parts", BOTH),
    "softmax of columns": ("softmax_whole", BOTH),
    "logsumexp": ("softmax_whole", ("load",)),
    "cross entropy": ("softmax_whole", ("load",)),
}


def binaries(target, name):
    launches = CALLS[name].on(target.spec).launches
    return [(each.kernel.function, target.compile(target.source(each))) for each in launches]


hot_paths = pytest.mark.parametrize(
    ("target", "name"), [target.param(name, id=name) for target in (SM90, GFX942) for name in HOT]
)


@hot_paths
def test_a_hot_path_is_wide_and_needs_no_local_memory(target, name):
    compiled, (kernel, accesses) = binaries(target, name), HOT[name]
    assert not [(function, each.local_bytes) for function, each in compiled if each.local_bytes]
    instructions = dict(compiled)[kernel].instructions
    for access in accesses:
        assert re.search(WIDE[target.spec.vendor][access], instructions), f"no 16-byte {access}"


@pytest.mark.parametrize(("target", "name"), [SM90.param(name, id=name) for name in HOT])
def test_no_global_access_comes_before_the_wait_for_the_earlier_launch(target, name):
    for function, binary in binaries(target, name):
        first = re.search(r"\b(ACQBULK|U?LDG|STG|LD|ST|ATOMG?|REDG?)\b", binary.instructions)
        assert first[0] == "ACQBULK", function


@pytest.mark.parametrize(
    ("target", "dtype", "instruction"),
    [
        target.param(dtype, instruction, id=dtype)
        for targets, dtype, instruction in [
            ((SM75, SM80), "float16", r"RED\.E\.ADD\.F16x2"),
            ((SM75, SM80), "float32", r"RED\.E\.ADD\.F32"),
            ((SM90, SM100), "float16", r"REDG\.E\.ADD\.F16x8"),
            ((SM90, SM100), "bfloat16", r"REDG\.E\.ADD\.BF16x8"),
            ((SM90, SM100), "float32", r"REDG\.E\.ADD\.F32x4"),
            ((GFX90A, GFX942), "float16", "global_atomic_pk_add_f16"),
            ((GFX942,), "bfloat16", "global_atomic_pk_add_bf16"),
            ((GFX942,), "float32", "global_atomic_add_f32"),
        ]
        for target in targets
    ],
)
def test_rows_are_added_by_native_atomics(target, dtype, instruction):
    ((_, binary),) = binaries(target, f"add {dtype} rows")
    assert re.search(instruction, binary.instructions)
    assert not re.search(r"ATOMG?\.\S*CAS|atomic_cmpswap", binary.instructions)
    assert not binary.local_bytes


@pytest.mark.parametrize(
    ("target", "instruction"), [SM90.param(r"ATOMS\.ADD"), GFX942.param("ds_add_u64")]
)
def test_wide_integers_are_added_natively_in_shared_memory(target, instruction):
    instructions = dict(binaries(target, "add int64 elements"))["scatter_privatized"].instructions
    assert re.search(instruction, instructions)
    assert not re.search(r"ATOMS\.CAS|ds_cmpst", instructions)


@pytest.mark.parametrize("target", [target.param() for target in AMD])
def test_amd_kernels_keep_float32_subnormals(target):
    """In the kernel's descriptor, mode 0 flushes inputs and results, and mode 3 keeps both."""
    binary = target.compile('extern "C" __global__ void widen(double* y, float x) { *y = x; }')
    assert ".amdhsa_float_denorm_mode_32 3" in target.compiler.descriptor(binary.path, "widen")


@pytest.mark.parametrize("target", [SM90.param(), GFX942.param()])
def test_the_checks_notice_a_narrow_kernel_with_a_local_array(target):
    binary = target.compile(
        'extern "C" __global__ void narrow(float* x, int n) {\n'
        "  volatile float held[300];\n"
        "  for (int i = 0; i < n; ++i) held[i] = x[i * n];\n"
        "  x[threadIdx.x] = held[threadIdx.x];\n"
        "}\n"
    )
    assert binary.local_bytes >= 1200
    assert not any(
        re.search(each, binary.instructions) for each in WIDE[target.spec.vendor].values()
    )


@pytest.mark.parametrize("target", [SM80.param(id="sm80"), SM90.param(id="sm90")])
def test_the_check_of_indices_makes_no_atomic_return_a_result(target):
    call = Call(cupyops.scatter_add, f32(M), i64(M // 4), f32(M // 4))
    (launch,) = call.on(target.spec).launches
    instructions = target.compile(target.source(launch)).instructions
    assert re.search(r"\bREDG?\.E\.ADD\.F32", instructions)
    assert not re.search(r"\bATOMG?\.E\.ADD", instructions)
