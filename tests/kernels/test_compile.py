"""Every kernel compiles, without a warning, with the compilers that users have.

Each LARGE call of the catalogue is compiled for one NVIDIA and one AMD architecture, in rotation.
CUPYOPS_TEST_EVERY_TARGET=1 compiles every call for all of them.
"""

import re
from collections import defaultdict
from functools import cache
from itertools import product

import pytest

import cupyops
from cupyops._core.dtypes import C_TYPES
from cupyops._core.layout import PACK_BYTES
from cupyops._planning.common.checks import _OUTSIDE
from cupyops._planning.common.plan import STATIC_SHARED
from cupyops._runtime.source import inlined, kernel_folder, pack
from tests.support.catalogue import CALLS, FAMILIES, enlarged, examples, table
from tests.support.compilers import AMD, CUDA_12, NVIDIA, SM90, TARGETS, CompileError
from tests.support.phantom import Call, K, f32, i32
from tests.support.rotation import EVERY_TARGET

GROUPS = {"nvidia": NVIDIA, "amd": AMD, "cuda12": [CUDA_12]}
SOURCES = {
    path.relative_to(kernel_folder()).as_posix(): path.read_text()
    for path in kernel_folder().rglob("*.cu*")
}


@cache
def launches(name, spec):
    return CALLS[name].on(spec).launches


@cache
def entry_functions():
    """The functions that no file which sees them calls, but for the helpers in common/*.cuh."""
    code = {name: re.sub(r"//.*", "", text) for name, text in SOURCES.items()}

    def is_called(function, file):
        call = re.compile(rf"(?<!DEVICE void )(?<![\w.]){function}(<[^;()]*>)?\(")
        return any(call.search(code[name]) for name in code if file in files_in(name))

    return {
        function
        for name, text in code.items()
        if name.endswith(".cu") or not name.startswith("common/")
        for function in re.findall(r"^DEVICE void (\w+)\(", text, re.MULTILINE)
        if not is_called(function, name)
    }


def required(targets):
    """Pairs of a target and what it must compile. None stands for any one of the targets."""
    kernels = [*entry_functions(), *[name for name in SOURCES if name.endswith(".cu")]]
    branching = [name for name, source in SOURCES.items() if re.search(r"^#if", source, re.M)]
    return {*product([None], kernels), *product(targets, branching)}


@cache
def files_in(file):
    return re.findall(r'#line 1 "(.+)"', inlined("common/entry.cuh", file))


def reached(target, launch):
    return set(product([None, target], [launch.kernel.function, *files_in(launch.kernel.file)]))


def in_rotation(targets, family):
    """Pairs of a target and a launch. Each family starts at another target."""
    for turn, name in enumerate(table(family, "LARGE"), start=list(FAMILIES).index(family)):
        for target in targets if EVERY_TARGET else [targets[turn % len(targets)]]:
            assert launches(name, target.spec), name
            yield from ((target, launch) for launch in launches(name, target.spec))


def every_launch(family, spec):
    for name in table(family, "LARGE"):
        yield from launches(name, spec)
    for example in examples(family).values():
        yield from enlarged(example, 1000).on(spec).launches


@cache
def assigned(group):
    """What a group of targets compiles: triples of a family, a target and a launch."""
    targets = GROUPS[group]
    rotating = FAMILIES if group != "cuda12" or EVERY_TARGET else ()
    chosen = [(family, *pair) for family in rotating for pair in in_rotation(targets, family)]
    # Then one launch for each thing that is still missing, which for CUDA 12 is everything.
    missing = required(targets).difference(*[reached(*pair) for _, *pair in chosen])
    for target, family in product(targets, FAMILIES):
        if any(each[0] in (None, target) for each in missing):
            for launch in every_launch(family, target.spec):
                if found := missing & reached(target, launch):
                    missing -= found
                    chosen.append((family, target, launch))
    return chosen


@pytest.mark.parametrize(
    ("group", "family"),
    [
        pytest.param(group, family, marks=targets[0].mark)
        for group, targets in GROUPS.items()
        for family in FAMILIES
    ],
)
def test_a_familys_calls_compile(group, family):
    batches = defaultdict(list)
    for owner, target, launch in assigned(group):
        if owner == family:
            batches[target].append(launch)
    assert batches
    for target, batch in batches.items():
        assert not target.compile(target.joint_source(batch)).warnings, target.name


@pytest.mark.parametrize("group", GROUPS)
def test_no_kernel_or_preprocessor_branch_is_left_out(group):
    pairs = [pair for _, *pair in assigned(group)]
    assert not required(GROUPS[group]).difference(*[reached(*pair) for pair in pairs])
    assert {launch.kernel.function for _, launch in pairs} == entry_functions()


@pytest.mark.parametrize("group", ["nvidia", "amd"])
def test_no_dtype_is_left_out(group):
    """Looks at what kernels compute in, since those that only move bits know no dtype."""
    parameters = " ".join(str(pack(launch).entry) for _, _, launch in assigned(group))
    assert set(re.findall(r"Reduction<\w+, (\w+),", parameters)) == set(C_TYPES.values())


@pytest.mark.parametrize("target", [SM90.param(), AMD[0].param()])
def test_an_error_names_its_file_and_line(target):
    (launch,) = launches("take rows", target.spec)
    right = "using I = typename Locator::Offset;"
    line = SOURCES["primitives/move.cuh"].partition(right)[0].count("\n") + 1
    wrong = target.source(launch).rpartition('#line 1 "primitives/move.cuh"')
    with pytest.raises(CompileError, match=rf"move\.cuh[(:]{line}\b"):
        target.compile("".join([*wrong[:2], wrong[2].replace(right, "using I = Unknown;")]))


@pytest.mark.parametrize("target", [SM90.param(), AMD[0].param()])
def test_a_joint_translation_unit_makes_code_for_each_launch(target):
    both = [*launches("take rows", target.spec), *launches("put rows", target.spec)]
    instructions = target.compile(target.joint_source(both)).instructions
    assert set(re.findall(r"cupyops_[a-z]+_\d", instructions)) == {
        "cupyops_gather_0",
        "cupyops_put_1",
    }


@pytest.mark.parametrize("target", [SM90.param(), AMD[0].param()])
def test_each_rule_compiles_as_a_check_that_rides_on_a_launch(target):
    calls = [
        Call(cupyops.add.reduceat, f32(K), i32(9)),
        Call(cupyops.segment_reduce, f32(K), offsets=i32(9)),
        Call(cupyops.digitize, f32(K), f32(9)),
        Call(cupyops.quantile, f32(K), f32(9)),
    ]
    riding = [each for call in calls for each in call.on(target.spec).launches if each.checks]
    rules = {re.search(r"<(\w+)", check.ctype)[1] for each in riding for check in each.checks}
    assert rules == {"IntegerRange", "RisingOffsets", "Monotonic", "RealRange"}
    assert not target.compile(target.joint_source(riding)).warnings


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
        *[(modes.get(mode, "kSkip"), value) for mode, value in _OUTSIDE.items()],
    ]
    source = translation_unit_of(SM90, "indexing/move.cu")
    source += "".join(f"static_assert(cupyops::{name} == {value});\n" for name, value in constants)
    assert not SM90.compile(source).warnings


@pytest.mark.nvrtc
@pytest.mark.parametrize(
    "function", ["count_digits", "place_by_digit", "reduce_runs", "reduce_segments", "mask_select"]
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
