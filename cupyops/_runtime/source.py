"""Turns a launch into one self-contained translation unit and the numbers that it takes."""

import re
import struct
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, cast

from cupyops._core.device import DeviceSpec
from cupyops._core.symbolic import Symbol
from cupyops._planning.common.checks import CHECKS_FILE
from cupyops._planning.common.plan import Argument, Kernel, Launch, Pointer, Shared, Struct, Value

# By vendor. CuPy appends a flag that flushes float32 subnormals. On AMD that is a mode of the whole
# kernel, which would reach casts and comparisons too, so it is overridden.
COMPILER_OPTIONS = {
    "nvidia": ("--std=c++17",),
    "amd": ("--std=c++17", "-Xclang", "-fdenormal-fp-math-f32=ieee"),
}

WORD_MASK = 2**64 - 1

_INTEGERS = (int, bool, Symbol)
_INCLUDE = re.compile(r'#include "(.+)"')


class Entry(NamedTuple):
    """All that decides a kernel's machine code on one device. No size appears in it."""

    kernel: Kernel
    parameters: tuple[str, ...]  # C++ declarations
    call: str  # the kernel's arguments, in terms of those parameters
    checks: tuple[str, ...]  # likewise, the objects whose `run` comes first

    @property
    def name(self) -> str:
        return f"cupyops_{self.kernel.function}"


class Packed(NamedTuple):
    """A launch as its entry point takes it: these operands in order, then the words."""

    entry: Entry
    operands: tuple[int, ...]
    words: list[int]  # each is passed modulo 2**64


def pack(launch: Launch) -> Packed:
    declared: dict[int, str] = {}
    words: list[int] = []
    shared: dict[int, str] = {}  # by identity

    def word(bits: int) -> str:
        words.append(bits)
        return f"w.word[{len(words) - 1}]"

    def parameter(operand: int, ctype: str) -> str:
        declared.setdefault(operand, ctype)
        return f"p{list(declared).index(operand)}"

    def spell_all(arguments: Sequence[Argument]) -> str:
        return ", ".join([spell(argument) for argument in arguments])

    def spell(argument: Any) -> str:
        if type(argument) in _INTEGERS:
            return f"IntegerArgument{{{word(argument)}}}"
        if type(argument) is Shared:
            if id(argument) not in shared:
                shared[id(argument)] = spell(Struct(*argument))
            return shared[id(argument)]
        if isinstance(argument, Struct):
            return f"{argument.ctype}{{{spell_all(argument.fields)}}}"
        if isinstance(argument, list):
            return f"{{{spell_all(argument)}}}"
        if isinstance(argument, Pointer):
            offset = "" if argument.offset is None else f" + i64({word(argument.offset)})"
            return f"PointerArgument{{{parameter(argument.operand, 'char*')}{offset}}}"
        if isinstance(argument, Value):
            return parameter(argument.operand, argument.ctype)
        if isinstance(argument, float):
            return f"RealArgument{{{word(int.from_bytes(struct.pack('>d', argument)))}}}"
        if argument is None:
            return "nullptr"
        if isinstance(argument, int):  # such as a member of an `IntEnum`
            return spell(int(argument))
        raise TypeError(f"cannot pass a {type(argument).__name__} to a kernel")

    call, checks = spell_all(launch.arguments), tuple(map(spell, launch.checks))
    words = words or [0]
    parameters = [f"{ctype} p{i}" for i, ctype in enumerate(declared.values())]
    entry = Entry(_fixed(launch.kernel), (*parameters, f"Words<{len(words)}> w"), call, checks)
    return Packed(entry, tuple(declared), words)


def _fixed(kernel: Kernel) -> Kernel:
    """A kernel's text depends on all its numbers, so none of them stays a symbol."""
    file, function, parameters, block, min_blocks, cluster = kernel
    plain = [int(each) if type(each) is Symbol else each for each in cast(Any, parameters)]
    return Kernel(file, function, tuple(plain), int(block), int(min_blocks), int(cluster))


def word_bytes(words: Sequence[int]) -> bytes:
    return struct.pack(f"{len(words)}Q", *[word & WORD_MASK for word in words])


def instantiation(kernel: Kernel) -> str:
    """The kernel's name with its explicit template arguments."""
    spelled = [str(p).lower() if isinstance(p, bool) else str(p) for p in kernel.parameters]
    return f"{kernel.function}<{', '.join(spelled)}>" if spelled else kernel.function


def translation_unit(entry: Entry, spec: DeviceSpec) -> str:
    kernel = entry.kernel
    # HIP reads a second launch bound as warps per SIMD unit, not blocks per multiprocessor.
    limit = f", {kernel.min_blocks}" if kernel.min_blocks and spec.vendor == "nvidia" else ""
    cluster = f" __cluster_dims__({kernel.cluster}, 1, 1)" if kernel.cluster > 1 else ""
    files = ("common/entry.cuh", kernel.file, *([CHECKS_FILE] if entry.checks else []))
    checks = "".join(f"  {each}.run();\n" for each in entry.checks)
    return (
        f"#define CUPYOPS_AMD {int(spec.vendor == 'amd')}\n"
        f"#define CUPYOPS_WARP {spec.warp_size}\n"
        f"#define CUPYOPS_BLOCK {kernel.block}\n"
        f"#define CUPYOPS_CLUSTER {kernel.cluster}\n"
        f"{inlined(*files)}"
        '#line 1 "entry point"\n'
        "namespace cupyops {\n"
        f'extern "C" __global__ void __launch_bounds__({kernel.block}{limit}){cluster}\n'
        f"{entry.name}({', '.join(entry.parameters)}) {{\n"
        "  wait_for_earlier_launch();\n"
        f"{checks}  {instantiation(kernel)}({entry.call});\n"
        "}\n"
        "}\n"
    )


def kernel_folder() -> Path:
    """raw_kernels/ is inside the package when installed, and beside it in a checkout."""
    package = Path(__file__).resolve().parent.parent
    inside = package / "raw_kernels"
    return inside if inside.is_dir() else package.parent / "raw_kernels"


@cache
def inlined(*names: str) -> str:
    """The files with their includes pasted in, once each.

    CuPy's disk cache hashes only the text that it is given, so an `#include` would let it serve
    stale code after an upgrade.
    """
    seen: set[str] = set()
    lines: list[str] = []

    def paste(name: str) -> None:
        if name in seen:
            return
        seen.add(name)
        lines.append(f'#line 1 "{name}"')
        text = (kernel_folder() / name).read_text(encoding="utf-8")
        for number, line in enumerate(text.splitlines(), start=1):
            if include := _INCLUDE.fullmatch(line):
                paste(include[1])
                lines.append(f'#line {number + 1} "{name}"')
            else:
                lines.append("" if line == "#pragma once" else line)

    for name in names:
        paste(name)
    return "\n".join(lines) + "\n"
