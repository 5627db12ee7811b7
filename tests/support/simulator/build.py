"""Builds the scheduler and the kernels as shared libraries, cached on disk by their text."""

import ctypes
import hashlib
import os
import subprocess
import threading
from functools import cache
from pathlib import Path

HERE = Path(__file__).parent
CACHE = Path(os.environ.get("CUPYOPS_SIM_CACHE", HERE.parents[2] / ".cache" / "simulator"))

_FLAGS = ["-std=c++17", "-shared", "-fPIC", "-pipe", "-fno-strict-aliasing", "-fwrapv", f"-I{HERE}"]
# Most of g++'s time goes into emitting code, function by function. Inlining the small functions
# and dropping dead code leaves less to emit, so -Og without its slower passes compiles faster than
# -O0 does.
_SLOW_PASSES = (
    "asynchronous-unwind-tables combine-stack-adjustments compare-elim cprop-registers dce "
    "forward-propagate guess-branch-probability ipa-pure-const ipa-reference reorder-blocks "
    "shrink-wrap split-wide-types tree-fre tree-sink tree-slsr tree-ter use-linker-plugin"
)
_KERNEL_FLAGS = [
    *["-Og", "-fwhole-program", "-finline-functions-called-once"],
    *[f"-fno-{name}" for name in _SLOW_PASSES.split()],
    *["-nostdlib", "-fno-exceptions", "-fvisibility=hidden", "-w"],
]
_ALIGNMENT_FLAGS = ["-fsanitize=alignment", "-fno-sanitize-recover"]
# Fibers confuse AddressSanitizer's checks of the stack; those of the heap are the ones wanted.
_ASAN_FLAGS = ["-fsanitize=address", "--param=asan-stack=0", "--param=asan-globals=0"]
_ASAN_FLAGS += [
    "--param=asan-instrumentation-with-call-threshold=0"
]  # less code than inline checks

_first_load = threading.Lock()


def under_asan():
    return "libasan" in os.environ.get("LD_PRELOAD", "")


@cache
def _headers():
    return "".join(path.read_text() for path in sorted(HERE.glob("*.h")))


def _library(source, flags, link=()):
    flags = [*_FLAGS, *flags, *(_ASAN_FLAGS if under_asan() else [])]
    digest = hashlib.sha256(repr((source, flags, link, _headers())).encode()).hexdigest()
    path = CACHE / f"{digest[:32]}.so"
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{os.getpid()}.{threading.get_ident()}.tmp")
        command = ["g++", *flags, "-o", str(partial), "-x", "c++", "-", "-x", "none", *link]
        environment = {k: v for k, v in os.environ.items() if k != "LD_PRELOAD"}
        done = subprocess.run(
            command, input=source, text=True, capture_output=True, env=environment
        )
        if done.returncode:
            raise RuntimeError(f"g++ failed:\n{done.stderr[:6000]}")
        partial.replace(path)
    return str(path)


@cache
def scheduler():
    """Loaded as a PyDLL, which keeps the GIL: the scheduler runs one launch at a time."""
    path = _library((HERE / "scheduler.cpp").read_text(), ["-O2"])
    library = ctypes.PyDLL(path, ctypes.RTLD_GLOBAL)
    library.sim_launch.restype = ctypes.c_char_p
    pointer, unsigned, size = ctypes.c_void_p, ctypes.c_uint, ctypes.c_size_t
    library.sim_launch.argtypes = [pointer, pointer, *[unsigned] * 4, size, size, unsigned]
    return library


def kernel(source, name):
    """The address of a function that runs one thread of the entry point `name`."""
    with _first_load:
        scheduler()
    text = (
        f'#include "shim.h"\n{source}\n'
        'extern "C" __attribute__((visibility("default"), externally_visible))\n'
        "void sim_entry(void** arguments) {\n"
        f"  sim_call(cupyops::{name}, arguments);\n"
        "}\n"
    )
    checks = [] if under_asan() else _ALIGNMENT_FLAGS
    library = ctypes.CDLL(_library(text, [*_KERNEL_FLAGS, *checks], ("-lgcc",)))
    return ctypes.cast(library.sim_entry, ctypes.c_void_p)
