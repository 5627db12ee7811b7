"""Runs Python with AddressSanitizer loaded, which makes the simulator build its kernels for it."""

import subprocess
from pathlib import Path

from tests.support.compilers import require
from tests.support.processes import HIDE_GPUS, python

REPORTED = 77  # the exit status after a report


def _runtime(name):
    found = subprocess.run(["g++", f"-print-file-name={name}"], capture_output=True, text=True)
    path = Path(found.stdout.strip())
    require(path.is_absolute(), name)
    return str(path.resolve())


def python_under_asan(*arguments, status=0):
    return python(
        *arguments,
        status=status,
        # The sanitizer looks for C++'s exception runtime only at start-up.
        LD_PRELOAD=f"{_runtime('libasan.so')} {_runtime('libstdc++.so')}",
        ASAN_OPTIONS=f"detect_leaks=0:malloc_context_size=0:exitcode={REPORTED}",
        CUPYOPS_TEST_EVERY_TARGET="1",  # the vendors differ most at the ends of arrays
        **HIDE_GPUS,
    )
