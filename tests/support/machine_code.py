"""Prints a digest of the instructions of every launch in the catalogue, without symbol names.

A change that should not alter any kernel leaves this output as it was. An argument selects the
calls whose names match it, as a regular expression.
"""

import hashlib
import re
import sys

from tests.support.catalogue import CALLS
from tests.support.compilers import GFX942, SM90

_INSTRUCTION = re.compile(r"^\s+/\*[0-9a-f]{4,}\*/(.*;)|^\t(.*?)\s*//", re.MULTILINE)
_SYMBOL = re.compile(r"`\(.*?\)|\((?:\$|cupyops_).*\)")


def digest(binary):
    lines = [_SYMBOL.sub("", "".join(each)) for each in _INSTRUCTION.findall(binary.instructions)]
    assert lines, "the disassembler's format has changed"
    return f"{len(lines):6} {hashlib.sha256(repr(lines).encode()).hexdigest()[:16]}"


if __name__ == "__main__":
    for target in (SM90, GFX942):
        for name, call in CALLS.items():
            if not re.search("".join(sys.argv[1:]), name):
                continue
            for number, launch in enumerate(call.on(target.spec).launches):
                shape = f"grid={launch.grid} block={launch.kernel.block} shared={launch.shared}"
                print(
                    target.name, digest(target.compile(target.source(launch))), name, number, shape
                )
