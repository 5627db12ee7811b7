"""The vendors' run-time compilers and disassemblers, none of which needs a GPU."""

import atexit
import hashlib
import os
import pickle
import re
import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import NamedTuple

import pytest

from cupyops._runtime.source import COMPILER_OPTIONS, pack, translation_unit
from tests.support import specs
from tests.support.processes import ROOT

TOOLS = ROOT / ".cache" / "compilers"  # filled by `make compilers`
BINARIES = ROOT / ".cache" / "machine-code"


def require(found, what):
    """A missing tool skips the test, except in CI."""
    if not found:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{what} is missing")
    return found


@cache
def _search(pattern):
    found = (path for root in (TOOLS, *sys.path) for path in sorted(Path(root).glob(pattern)))
    return next(found, None)


def _find(pattern):
    return require(_search(pattern), f"{pattern}, which `make compilers` installs,")


class Nvrtc(NamedTuple):
    library: str
    headers: str
    api = "nvrtc"

    def libraries(self):
        """NVRTC opens its built-ins by name, so they are loaded first."""
        library = _find(self.library)
        return (*library.parent.glob("libnvrtc-builtins.so.*"), library)

    def options(self, arch):
        """What CuPy adds to a RawKernel's own, and a request for statistics."""
        include = _find(f"{self.headers}/cuda_fp16.h").parent
        added = ("-ftz=true", "--device-as-default-execution-space")
        return (f"-I{include}", f"-arch={arch}", *added, "--ptxas-options=-v")

    def disassemble(self, path):
        return _output(_find("nvidia/cu13/bin/nvdisasm"), "--print-code", path)

    def local_bytes(self, path):
        log = path.with_suffix(".log").read_text()
        return max(map(int, re.findall(r"(\d+) bytes (?:stack frame|spill stores)", log)))


class Hiprtc(NamedTuple):
    prefix: str
    api = "hiprtc"

    def libraries(self):
        return (_find(f"{self.prefix}/lib/libhiprtc.so"),)

    def options(self, arch):
        return (f"--offload-arch={arch}", "-fcuda-flush-denormals-to-zero")

    def disassemble(self, path):
        return _output(_find(f"{self.prefix}/bin/llvm-objdump"), "--disassemble", path)

    def descriptor(self, path, kernel):
        objdump = _find(f"{self.prefix}/bin/llvm-objdump")
        return _output(objdump, "--disassemble-all", f"--disassemble-symbols={kernel}.kd", path)

    def local_bytes(self, path):
        notes = _output(_find(f"{self.prefix}/bin/llvm-readelf"), "--notes", path)
        return max(map(int, re.findall(r"private_segment_fixed_size: +(\d+)", notes)))


def _output(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


class _Server:
    def __init__(self, compiler):
        script = Path(__file__).with_name("rtc_server.py")
        command = [sys.executable, "-I", script, compiler.api, *compiler.libraries()]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        atexit.register(self.process.communicate)

    def compile(self, source, options):
        pickle.dump((source, options), self.process.stdin)
        self.process.stdin.flush()
        try:
            return pickle.load(self.process.stdout)
        except EOFError:
            _server.cache_clear()
            return None, f"the compiler crashed with status {self.process.wait()}"


_server = cache(_Server)


class CompileError(Exception):
    pass


class Binary(NamedTuple):
    compiler: Nvrtc | Hiprtc
    path: Path

    @property
    def instructions(self):
        return self.compiler.disassemble(self.path)

    @property
    def local_bytes(self):
        """A thread's stack and spills."""
        return self.compiler.local_bytes(self.path)

    @property
    def warnings(self):
        return re.findall(r".*\bwarning\b.*", self.path.with_suffix(".log").read_text())


class Target(NamedTuple):
    name: str
    compiler: Nvrtc | Hiprtc
    spec: object

    def compile(self, source):
        """Cached on disk by the text, the options and the compiler's own files."""
        options = (*COMPILER_OPTIONS[self.spec.vendor], *self.compiler.options(self.spec.arch))
        version = [(path.resolve(), path.stat().st_size) for path in self.compiler.libraries()]
        digest = hashlib.sha256(repr((source, options, version)).encode()).hexdigest()
        path = BINARIES / f"{digest[:32]}.bin"
        if not path.exists():
            binary, log = _server(self.compiler).compile(source, options)
            if binary is None:
                raise CompileError(f"{self.name}:\n{log[:6000]}")
            BINARIES.mkdir(parents=True, exist_ok=True)
            partial = path.with_suffix(f".{os.getpid()}.tmp")
            for final, content in [(path.with_suffix(".log"), log.encode()), (path, binary)]:
                partial.write_bytes(content)
                partial.replace(final)
        return Binary(self.compiler, path)

    def source(self, launch):
        return translation_unit(pack(launch).entry, self.spec)

    def joint_source(self, launches):
        """One translation unit for many launches, which saves the compiler starting for each."""
        units = []
        for number, source in enumerate(dict.fromkeys(map(self.source, launches))):
            names = sorted({"cupyops", *re.findall(r"^cupyops_\w+", source, re.MULTILINE)})
            macros = sorted({*names, *re.findall(r"^#define (\w+)", source, re.MULTILINE)})
            units += [f"#define {name} {name}_{number}\n" for name in names]
            units += [source, *[f"#undef {name}\n" for name in macros]]
        return "".join(units)

    @property
    def mark(self):
        return getattr(pytest.mark, self.compiler.api)

    def param(self, *values, id=""):
        """For `parametrize`: this target, then `values`."""
        return pytest.param(self, *values, marks=self.mark, id=f"{self.name}-{id}".rstrip("-"))


_NVRTC = Nvrtc("nvidia/cu13/lib/libnvrtc.so.13", "nvidia/cu13/include")
_NVRTC_12 = Nvrtc("nvidia/cuda_nvrtc/lib/libnvrtc.so.12", "nvidia/cuda_runtime/include")
_HIPRTC = Hiprtc("hip")

NVIDIA = SM75, SM80, SM86, SM89, SM90, SM100, SM120 = [
    Target(spec.arch, _NVRTC, spec) for spec in specs.CARDS if spec.vendor == "nvidia"
]
# hiprtc 6.3 does not know gfx950.
AMD = GFX90A, GFX942, GFX1100 = [
    Target(spec.arch, _HIPRTC, spec) for spec in (specs.MI250, specs.MI300X, specs.RX7900)
]
CUDA_12 = Target("cuda12-sm_90", _NVRTC_12, specs.H100)
TARGETS = [*NVIDIA, CUDA_12, *AMD]
