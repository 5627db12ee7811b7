"""CuPy's real ROCm wheel and the real hiprtc, over a stub of the HIP runtime library."""

import os
import re
import subprocess
import sysconfig
from pathlib import Path

from tests.support.compilers import TOOLS, require
from tests.support.processes import ROOT, python

WHEEL = TOOLS / "cupy-rocm"
HIP_LIBRARIES = TOOLS / "hip" / "lib"

# CuPy asks hipcc for its include folders before it compiles anything. Our kernels include nothing.
_HIPCC = """#!/bin/sh
printf '#include <...> search starts here:\\n %s\\nEnd of search list.\\n' "$ROCM_HOME/include" >&2
"""


def build(home):
    """Fill the folder `home` with what the wheel expects of a ROCm installation."""
    modules = list(WHEEL.rglob(f"*{sysconfig.get_config_var('EXT_SUFFIX')}"))
    require(modules, "CuPy's ROCm wheel, which `make compilers` installs,")
    hiprtc = HIP_LIBRARIES / "libhiprtc.so"
    require(hiprtc.exists(), "hiprtc, which `make compilers` installs,")
    linked = subprocess.check_output(["readelf", "--wide", "-d", "--dyn-syms", *modules], text=True)
    symbols = set(re.findall(r" UND (_*(?:hip|roc|nccl)\w+)", linked))
    libraries = set(re.findall(r"\[(lib(?:amdhip|hip|roc|rccl)[\w.]+)\]", linked))

    for folder in ("bin", "include", "lib"):
        (home / folder).mkdir()
    # Whatever runtime.cpp does not define returns hipErrorNotSupported.
    unserved = home / "unserved.cpp"
    definition = 'extern "C" __attribute__((weak)) int {}() {{ return 801; }}\n'
    unserved.write_text("".join(map(definition.format, symbols)))
    stub = home / "lib" / "libamdhip64.so"  # hiprtc opens this name to ask for the architecture
    sources = [Path(__file__).with_name("runtime.cpp"), unserved]
    subprocess.run(["g++", "-std=c++17", "-shared", "-fPIC", "-o", stub, *sources], check=True)
    for name in libraries:
        (home / "lib" / name).symlink_to(stub)
    (home / "lib" / "libhiprtc.so.7").symlink_to(hiprtc)
    (home / "bin" / "hipcc").write_text(_HIPCC)
    (home / "bin" / "hipcc").chmod(0o755)
    return home


def python_on(home, spec, *arguments, features="", has_hipcc=True):
    """Run Python where `import cupy` finds the ROCm wheel, and cards like `spec`."""
    return python(
        *arguments,
        HIP_STUB_CARD=(
            f"{spec.arch}{features} {spec.warp_size} {spec.multiprocessors} {spec.l2_bytes}"
        ),
        ROCM_HOME=str(home),
        CUPY_CACHE_DIR=str(home / "kernels"),
        PYTHONPATH=f"{ROOT}:{WHEEL}",
        LD_LIBRARY_PATH=f"{home / 'lib'}:{HIP_LIBRARIES}",
        PATH=f"{home / 'bin'}:{os.environ['PATH']}" if has_hipcc else str(home),
    )
