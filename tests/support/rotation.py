"""Deals the cases of a parametrised test between the 32-lane and the 64-lane simulator.

Every case runs on at least one of them. Every test, and every value of each of its arguments, runs
on both. The exception is a dtype, which keeps to one simulator throughout a file, so that the
file's tests share their kernels; its nearest relative keeps to the other.
"""

import os
import zlib
from collections import defaultdict

import numpy as np

SIMULATORS = ("sim32", "sim64")
EVERY_TARGET = os.environ.get("CUPYOPS_TEST_EVERY_TARGET") == "1"

# Of each signed and unsigned pair, and of any two floats that are neighbours, this holds one.
_ODD_DTYPES = {"int8", "uint16", "int32", "uint64", "bfloat16", "float32", "complex128"}


def _is_dtype(value):
    return isinstance(value, np.dtype) or (
        isinstance(value, type) and (issubclass(value, np.generic) or value is bool)
    )


def dealt(cases, turn=0):
    """For each case, a dict of arguments, the set of simulators that run it: 0, 1 or both."""
    numbers = defaultdict(dict)  # of each argument's values, in the order of their first use
    sharing = defaultdict(list)  # the cases that have a value in common
    hands = []
    for case in cases:
        dtypes = [np.dtype(value).name for value in case.values() if _is_dtype(value)]
        others = [(name, repr(value)) for name, value in case.items() if not _is_dtype(value)]
        square = sum(numbers[name].setdefault(text, len(numbers[name])) for name, text in others)
        hands.append({(turn + (dtypes[0] in _ODD_DTYPES if dtypes else square)) % 2})
        for value in others:
            sharing[value].append(hands[-1])
    for group in [*sharing.values(), hands]:
        if len(set().union(*group)) == 1:
            group[0].update((0, 1))
    return hands


def _is_simulator(value):
    return isinstance(value, str) and value in SIMULATORS


def left_out(items):
    """Those of pytest's items whose case is dealt to the other simulator only."""
    if EVERY_TARGET:
        return set()
    tests = defaultdict(lambda: ([], []))
    for item in items:
        if hasattr(item, "callspec"):
            for name in filter(_is_simulator, item.callspec.params.values()):
                file, test = item.nodeid.partition("[")[0].split("::", 1)
                tests[file, test][SIMULATORS.index(name)].append(item)
    unneeded = set()
    for (file, _), (narrow, wide) in tests.items():
        cases = list(map(_case, narrow))
        if repr(cases) == repr(list(map(_case, wide))):  # not so when single cases are asked for
            hands = dealt(cases, turn=zlib.crc32(file.encode()))
            for hand, *pair in zip(hands, narrow, wide, strict=True):
                unneeded.update(item for side, item in enumerate(pair) if side not in hand)
    return unneeded


def _case(item):
    return {name: value for name, value in item.callspec.params.items() if not _is_simulator(value)}
