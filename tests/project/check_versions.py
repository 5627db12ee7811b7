"""The installed CuPy, NumPy and NVIDIA wheels work together, and the kernels work with them.

`make versions` runs this in each of its environments. `make test` does not collect it.
"""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import cupy
import ml_dtypes
import numpy as np
import pytest
import scipy.special
from cuda.pathfinder import find_nvidia_header_directory
from cupy.cuda import nvrtc

import cupyops
from tests.support import specs
from tests.support.catalogue import CALLS
from tests.support.compilers import COMPILER_OPTIONS, SM90
from tests.support.devices import open_device

ELF = b"\x7fELF"
V100 = replace(specs.T4, name="V100", arch="sm_70")
OLDEST_CARD = V100 if nvrtc.getVersion() < (13, 0) else specs.T4
# One call of each family, and those that use the newest instructions.
COMPILED = (
    "take rows",
    "mask select",
    "add bfloat16 rows",
    "add float16 rows",
    "add float32 rows",
    "segment sum",
    "softmax in shared memory",
    "softmax in a cluster",
)


class Loaded(Exception):
    """Carries machine code out of CuPy, at the point where it would need a driver."""


class Module:
    def _set_mapping(self, mapping):
        """Names no templates."""

    def load(self, binary):
        raise Loaded(binary)


@pytest.fixture
def compiled(monkeypatch):
    """Compiles as CuPy does, with its own options and include folders."""

    def compiled(source, options, arch):
        compiler = cupy.cuda.compiler
        monkeypatch.setenv("CUPY_CACHE_IN_MEMORY", "1")
        monkeypatch.setattr(compiler, "function", SimpleNamespace(Module=Module))
        monkeypatch.setattr(compiler, "_get_arch", lambda: arch.removeprefix("sm_"))
        monkeypatch.setattr(
            compiler, "_get_arch_for_options_for_nvrtc", lambda _=None: (f"-arch={arch}", "cubin")
        )
        with pytest.raises(Loaded) as loaded:
            cupy._core.core.compile_with_cache(source, options, prepend_cupy_headers=False)
        return loaded.value.args[0]

    return compiled


def test_cupy_has_bfloat16():
    code = np.dtype(ml_dtypes.bfloat16).char
    assert f"{code}{code}->{code}" in cupy.add.types


def test_the_cuda_libraries_and_headers_come_from_the_extra_and_not_from_a_toolkit():
    program = (
        "import cupy, cupyx.scipy.special\n"
        "from cupy_backends.cuda.libs import curand\n"
        "cupy.cuda.nvrtc.getVersion()\n"
        "print(open('/proc/self/maps').read())"
    )
    mapped = map(Path, subprocess.check_output([sys.executable, "-c", program], text=True).split())
    folders = {path.name.partition(".")[0]: path.parent for path in mapped}
    found = [folders["libnvrtc"], folders["libcurand"], find_nvidia_header_directory("cudart")]
    assert all(Path(each).resolve().is_relative_to(Path(sys.prefix).resolve()) for each in found)


@pytest.mark.parametrize("spec", [OLDEST_CARD, specs.H100], ids=lambda spec: spec.arch)
@pytest.mark.parametrize("name", COMPILED)
def test_a_call_compiles_with_the_nvrtc_that_cupy_loads(compiled, name, spec):
    sources = {SM90._replace(spec=spec).source(each) for each in CALLS[name].on(spec).launches}
    options = COMPILER_OPTIONS[spec.vendor]
    assert {compiled(source, options, spec.arch)[:4] for source in sources} == {ELF}


def test_cupys_own_kernels_compile_with_the_extras_headers(compiled):
    """The examples run CuPy's kernels too, which include these."""
    source = """
    #include <cupy/carray.cuh>
    #include <cupy/float16.cuh>
    #include <cupy/bfloat16.cuh>
    extern "C" __global__ void convert(float16* a, bfloat16* b) { *a = float(*b); }
    """
    assert compiled(source, (), "sm_80")[:4] == ELF


@pytest.mark.parametrize("name", ["sim32", "sim64"])
def test_a_training_step_in_bfloat16_on_the_simulator(name):
    rng = np.random.default_rng(0)
    table = rng.integers(-4, 5, (9, 40)).astype(ml_dtypes.bfloat16)
    tokens = rng.integers(0, 9, 30)
    expected = table.astype(np.float64)
    probabilities = scipy.special.softmax(expected[tokens], axis=1)
    np.add.at(expected, tokens, expected[tokens])
    with open_device(name) as device:
        target = device.put(table)
        rows = cupyops.take(target, tokens, axis=0)
        found = device.get(cupyops.softmax(rows, axis=1)).astype(np.float64)
        cupyops.scatter_add(target, tokens, rows)
        np.testing.assert_allclose(found, probabilities, rtol=2**-7)
        np.testing.assert_array_equal(device.get(target).astype(np.float64), expected)
