"""Every kernel compiles, without a warning, with the compilers that users have.

Each call of the catalogue is compiled for one NVIDIA and one AMD architecture, in rotation.
CUPYOPS_TEST_EVERY_TARGET=1 compiles every call for all of them.
"""

import os
import re
from functools import cache

import pytest

import cupyops
from cupyops._core.dtypes import C_TYPES
from cupyops._core.layout import PACK_BYTES
from cupyops._planning.common.loop_nest import BOUNDS
from cupyops._planning.common.plan import STATIC_SHARED
from cupyops._runtime.source import inlined, kernel_folder, pack
from tests.support.catalogue import CALLS
from tests.support.compilers import AMD, CUDA_12, NVIDIA, SM90, TARGETS, CompileError

SOURCES = {
    path.relative_to(kernel_folder()).as_posix(): path.read_text()
    for path in kernel_folder().rglob("*.cu*")
}


@cache
def launches(name, spec):
    return CALLS[name].on(spec).launches


def functions(name, spec):
    return {(each.kernel.file, each.kernel.function) for each in launches(name, spec)}


def assignments():
    """For each target, the names of the calls that it compiles."""
    if os.environ.get("CUPYOPS_TEST_EVERY_TARGET") == "1":
        return {target: list(CALLS) for target in TARGETS}
    assigned = {target: [] for target in TARGETS}
    for targets in (NVIDIA, AMD):
        for i, name in enumerate(CALLS):
            assigned[targets[i % len(targets)]].append(name)
    # Each group then gets the few calls that launch the kernels it lacks, which for CUDA 12 is all.
    for targets in (NVIDIA, AMD, [CUDA_12]):
        reached = {(t, name): functions(name, t.spec) for t in targets for name in CALLS}
        have = set().union(*[reached[t, name] for t in targets for name in assigned[t]])
        while new := reached[best := max(reached, key=lambda k: len(reached[k] - have))] - have:
            assigned[best[0]].append(best[1])
            have |= new
    return assigned


ASSIGNED = assignments()


def compiled_by(targets):
    return [
        (target, launch)
        for target in targets
        for name in ASSIGNED[target]
        for launch in launches(name, target.spec)
    ]


@pytest.mark.parametrize(
    ("target", "name"),
    [target.param(name, id=name) for target, names in ASSIGNED.items() for name in names],
)
def test_a_call_compiles(target, name):
    assert launches(name, target.spec)
    for launch in launches(name, target.spec):
        assert not target.compile(target.source(launch)).warnings


def entry_functions():
    """The functions that a .cu file defines and no other function calls."""
    code = re.sub(r"//.*", "", "\n".join(SOURCES.values()))
    return {
        function
        for name, text in SOURCES.items()
        if name.endswith(".cu")
        for function in re.findall(r"^DEVICE void (\w+)\(", text, re.MULTILINE)
        if not re.search(rf"(?<!DEVICE void )(?<![\w.]){function}(<[^;()]*>)?\(", code)
    }


@pytest.mark.parametrize("targets", [NVIDIA, AMD, [CUDA_12]], ids=["nvidia", "amd", "cuda12"])
def test_no_kernel_is_left_out(targets):
    kernels = {launch.kernel for _, launch in compiled_by(targets)}
    assert {kernel.function for kernel in kernels} == entry_functions()
    files = {kernel.file for kernel in kernels}
    files |= {each for name in files for each in re.findall(r'#include "(.+\.cu)"', SOURCES[name])}
    assert files == {name for name in SOURCES if name.endswith(".cu")}


@pytest.mark.parametrize("targets", [NVIDIA, AMD], ids=["nvidia", "amd"])
def test_no_dtype_is_left_out(targets):
    """Looks at what kernels compute in, since those that only move bits know no dtype."""
    parameters = " ".join(str(pack(launch).entry) for _, launch in compiled_by(targets))
    assert set(re.findall(r"Reduction<\w+, (\w+),", parameters)) == set(C_TYPES.values())


@pytest.mark.parametrize("target", TARGETS, ids=lambda target: target.name)
def test_each_target_sees_every_file_that_has_a_preprocessor_branch(target):
    text = "".join(target.source(launch) for _, launch in compiled_by([target]))
    branching = {name for name, source in SOURCES.items() if re.search(r"^#if", source, re.M)}
    assert branching <= set(re.findall(r'#line 1 "(.+)"', text))


@pytest.mark.parametrize("target", [SM90.param(), AMD[0].param()])
def test_an_error_names_its_file_and_line(target):
    (launch,) = launches("take rows", target.spec)
    right = "using I = typename Locator::Offset;"
    line = SOURCES["indexing/move.cuh"].partition(right)[0].count("\n") + 1
    wrong = target.source(launch).rpartition('#line 1 "indexing/move.cuh"')
    with pytest.raises(CompileError, match=rf"move\.cuh[(:]{line}\b"):
        target.compile("".join([*wrong[:2], wrong[2].replace(right, "using I = Unknown;")]))


def translation_unit_of(target, *files):
    """The files under the macros that the dispatcher defines, with no entry point."""
    (launch,) = launches("take rows", target.spec)
    macros = re.findall(r"#define CUPYOPS_.*\n", target.source(launch).partition("#line")[0])
    return "".join(macros) + inlined(*files)


@pytest.mark.parametrize("target", [SM90.param(), AMD[0].param()])
def test_all_kernels_compile_in_one_translation_unit(target):
    files = sorted(name for name in SOURCES if name.endswith(".cu"))
    source = translation_unit_of(target, *files) + 'extern "C" __global__ void nothing() {}\n'
    assert not target.compile(source).warnings


@pytest.mark.nvrtc
def test_python_and_cpp_agree_on_the_constants_that_both_state():
    """Other sizes reach the kernels as template arguments, which they check by `static_assert`."""
    modes = {"wrap": "kWrap", "clip": "kClip", "strict": "kStrict"}
    constants = [
        ("kPackBytes", PACK_BYTES),
        ("kStaticSharedBytes", STATIC_SHARED),
        *[(modes.get(mode, "kSkip"), value) for mode, value in BOUNDS.items()],
    ]
    source = translation_unit_of(SM90, "indexing/move.cu")
    source += "".join(f"static_assert(cupyops::{name} == {value});\n" for name, value in constants)
    assert not SM90.compile(source).warnings


@pytest.mark.nvrtc
@pytest.mark.parametrize(
    "function", ["sort_start", "sort_place", "reduce_runs", "reduce_segments", "mask_select"]
)
def test_too_little_shared_memory_does_not_compile(function):
    every = (launch for name in CALLS for launch in launches(name, SM90.spec))
    launch = next(each for each in every if each.kernel.function == function)
    *others, shared = launch.kernel.parameters
    assert shared == launch.shared
    halved = launch.kernel._replace(parameters=(*others, shared // 2))
    with pytest.raises(CompileError, match="static assertion failed"):
        SM90.compile(SM90.source(launch._replace(kernel=halved)))


# ---- kernel_header() ----

USER_KERNEL = """
template <class T>
__device__ void add(void* memory, long long size) {
  T* array = static_cast<T*>(memory);
  cupyops::atomic_add(array + threadIdx.x, array[size]);
  cupyops::atomic_add(array, size, threadIdx.x, array[size]);
}
template <class... T>
__device__ void update(void* memory, long long size) {
  (add<T>(memory, size), ...);
  (cupyops::atomic_max(static_cast<T*>(memory), static_cast<T*>(memory)[size]), ...);
  (cupyops::atomic_min(static_cast<T*>(memory), static_cast<T*>(memory)[size]), ...);
}
extern "C" __global__ void user(void* memory, long long size) {
  update<TYPES>(memory, size);
  add<cupyops::complex64>(memory, size);
  add<cupyops::complex128>(memory, size);
}
"""
INTEGERS = [
    sign + name for sign in ("", "unsigned ") for name in ("short", "int", "long", "long long")
]
TOOLKIT = "#include <cuda_fp16.h>\n#include <cuda_bf16.h>\n"


def user_kernel(*types):
    return USER_KERNEL.replace("TYPES", ", ".join(types))


@pytest.mark.parametrize("target", [target.param() for target in TARGETS])
def test_the_header_serves_a_users_kernel(target):
    types = [*INTEGERS, "float", "double", "cupyops::float16", "cupyops::bfloat16"]
    built_in = ["__half"] if target in AMD else []
    assert not target.compile(cupyops.kernel_header() + user_kernel(*types, *built_in)).warnings


@pytest.mark.parametrize(
    ("target", "first"),
    [
        NVIDIA[0].param(True, id="before"),
        SM90.param(False, id="after"),
        CUDA_12.param(True, id="before"),
    ],
)
def test_the_header_goes_with_the_toolkits(target, first):
    header = cupyops.kernel_header()
    headers = TOOLKIT + header if first else header + TOOLKIT
    assert not target.compile(headers + user_kernel("__half", "__nv_bfloat16")).warnings
