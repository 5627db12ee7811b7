"""Builds the scheduler and the kernels as shared libraries, cached on disk by their text."""

import ctypes
import hashlib
import os
import re
import subprocess
import threading
from collections import defaultdict
from contextlib import suppress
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


def _flags(own):
    return [*_FLAGS, *own, *(_ASAN_FLAGS if under_asan() else [])]


def _path(source, flags):
    digest = hashlib.sha256(repr((source, flags, _headers())).encode()).hexdigest()
    return CACHE / f"{digest[:32]}.so"


def _build(source, flags, paths):
    """One library, under each of the paths."""
    CACHE.mkdir(parents=True, exist_ok=True)
    partial = paths[0].with_suffix(f".{os.getpid()}.{threading.get_ident()}.tmp")
    command = ["g++", *flags, "-o", str(partial), "-x", "c++", "-", "-lgcc"]
    environment = {k: v for k, v in os.environ.items() if k != "LD_PRELOAD"}
    done = subprocess.run(command, input=source, text=True, capture_output=True, env=environment)
    if done.returncode:
        raise RuntimeError(f"g++ failed:\n{done.stderr[:6000]}")
    for path in paths:
        with suppress(FileExistsError):  # another process has built the same kernel meanwhile
            path.hardlink_to(partial)
    partial.unlink()


@cache
def scheduler():
    """Loaded as a PyDLL, which keeps the GIL: the scheduler runs one launch at a time."""
    source, flags = (HERE / "scheduler.cpp").read_text(), _flags(["-O2"])
    if not (path := _path(source, flags)).exists():
        _build(source, flags, [path])
    library = ctypes.PyDLL(str(path), ctypes.RTLD_GLOBAL)
    library.sim_launch.restype = ctypes.c_char_p
    pointer, unsigned, size = ctypes.c_void_p, ctypes.c_uint, ctypes.c_size_t
    library.sim_launch.argtypes = [pointer, pointer, *[unsigned] * 4, size, size, unsigned]
    return library


_ENTRY_POINT = '#line 1 "entry point"\n'
# Renames the entry point, as a kernel's variants all have one name.
_EXPORT = """#define {name} {name}_{key}
{entry}
extern "C" __attribute__((visibility("default"), externally_visible))
void sim_{key}(void** arguments) {{ sim_call(cupyops::{name}, arguments); }}
#undef {name}
"""


def build_kernels(sources):
    """The path of each translation unit's library. Those with one preamble are built together."""
    flags = _flags([*_KERNEL_FLAGS, *([] if under_asan() else _ALIGNMENT_FLAGS)])
    paths = [_path(_EXPORT + source, flags) for source in sources]
    unbuilt = defaultdict(dict)
    for source, path in zip(sources, paths, strict=True):
        if not path.exists():
            preamble, _, entry = source.rpartition(_ENTRY_POINT)
            name = re.search(r"\bcupyops_\w+", entry)[0]
            unbuilt[preamble][path] = _EXPORT.format(
                name=name, key=path.stem, entry=_ENTRY_POINT + entry
            )
    for preamble, entries in unbuilt.items():
        _build("".join(['#include "shim.h"\n', preamble, *entries.values()]), flags, list(entries))
    return paths


def kernel(source):
    """The address of a function that runs one thread of the translation unit's entry point."""
    with _first_load:
        scheduler()
    (path,) = build_kernels([source])
    return ctypes.cast(ctypes.CDLL(str(path))[f"sim_{path.stem}"], ctypes.c_void_p)
