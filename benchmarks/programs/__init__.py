"""Whole programs in plain CuPy, one to a module, and their targets.

A program's module has:
  make(rng)               NumPy data that serves every variation
  vary(variation, *data)  the arguments of one run, on the host, in sizes that no other run has
  run(*arguments)         the timed part, on copies on the GPU; it returns a tuple of arrays
  TOLERANCE               how far floats may differ, as a share of an array's largest magnitude

Variation 0 is the warm-up. Later ones are mostly smaller, so the memory pool already holds them.
"""

import importlib
from collections.abc import Sequence
from types import ModuleType

# The speed under `install()` that each should reach, as a multiple of CuPy's.
TARGETS = {
    "attention decode": 1.25,
    "graph minibatches": 1.25,
    "particles": 1.3,
    "kmeans": 1.6,
    "cell regions": 8,
    "nearest neighbours": 3.5,
    "event histograms": 3,
    "embedding training": 2.2,
    "small stencil": 1.0,
}
# Programs from other fields, which have no target and are reported apart.
OTHERS = ("image stacking", "kmer counting", "voxel grid", "portfolio risk", "expert routing")
NAMES = (*TARGETS, *OTHERS)
VARIATIONS = 16


def select(patterns: Sequence[str]) -> list[str]:
    """The programs whose names contain any of `patterns`; with none, all of them."""
    for pattern in patterns:
        if not any(pattern in name for name in NAMES):
            raise ValueError(f"no program's name contains {pattern!r}")
    return [name for name in NAMES if any(each in name for each in patterns or [""])]


def load(name: str) -> ModuleType:
    return importlib.import_module(f".{name.replace(' ', '_')}", __name__)
