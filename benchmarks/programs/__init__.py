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

from .. import drivers, numerical
from ..workload import matching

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
SETS = {"indexing": NAMES, "numerical": numerical.NAMES}
VARIATIONS = 16


def select(patterns: Sequence[str], names: Sequence[str] = NAMES) -> list[str]:
    return matching(names, patterns, "program's")


def load(name: str) -> ModuleType | drivers.Driver:
    if name in drivers.NAMES:
        return drivers.load(name)
    package = numerical.__name__ if name in numerical.NAMES else __name__
    return importlib.import_module(f".{name.replace(' ', '_')}", package)
