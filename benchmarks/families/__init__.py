"""The operations that the suite can time, in a module for each family.

A module has `CASES`, and `TARGETS`: its rows, with targets in microseconds on an H100 80GB HBM3.
Its `EXTRA_ROWS`, if it has any, have no target and stay out of the means.
"""

import re
from functools import cache

from ..cases import Case
from ..workload import DTYPES, FLAGS, INTEGERS, OURS, TORCH, Workload
from . import (
    argmax,
    arithmetic,
    copies,
    fused,
    gather_scatter,
    histograms,
    indexing,
    indices,
    ndimage,
    reductions,
    sampling,
    scatter,
    segments,
    selection,
    sets,
    softmax,
    sorts,
    statistics,
)

# Each group of families has a table and a mean of its own.
GROUPS = {
    "Softmax, indexing and scatter": (softmax, indexing, scatter, segments),
    "Order statistics and sampling": (selection, argmax, sampling),
    "Grouped statistics": (histograms, statistics, ndimage, gather_scatter),
    "Making and finding indices": (indices, sets),
    "Reductions and scans": (reductions,),
    "Arithmetic": (arithmetic,),
    "Copies and joins": (copies,),
    "Sorts": (sorts,),
    "Fused statements": (fused,),
}
FAMILIES = [family for group in GROUPS.values() for family in group]
FAMILY_NAMED = {family.__name__.rpartition(".")[2]: family for family in FAMILIES}

_FLAG_LIST = rf"(?P<flags>(?:, (?:{'|'.join(FLAGS)}))*)"


@cache
def _match(name: str) -> tuple[type[Case], dict[str, str]]:
    for case in (case for family in FAMILIES for case in family.CASES):
        if found := re.fullmatch(case.form + _FLAG_LIST, name):
            return case, {key: text for key, text in found.groupdict().items() if text is not None}
    raise ValueError(f"{name!r} is not a workload; benchmarks/families/ has one of each form")


def case_type(work: Workload) -> type[Case]:
    return _match(work.name)[0]


def parse(name: str) -> Workload:
    """Read a name such as "take f16 (50257, 4096) axis=0 n=32768 zipf, int32, misaligned"."""
    case, fields = _match(name)
    shape = tuple(map(int, re.split(", |x", fields.get("shape", fields.get("n", "")))))
    axis = int(fields.get("axis", case.default_axis))
    if not -len(shape) <= axis < len(shape):
        raise ValueError(f"{name!r} has no axis {axis}")
    return Workload(
        name=name,
        operation=name.partition(" ")[0],
        dtype=(DTYPES | INTEGERS)[fields.get("dtype", "i64")],
        shape=shape,
        axis=axis % len(shape),
        n=int(fields.get("n", 0)),
        distribution=fields.get("distribution", "uniform"),
        flags=frozenset(fields["flags"].split(", ")[1:]),
        fields=fields,
    )


def family_of(work: Workload) -> str:
    return next(name for name, family in FAMILY_NAMED.items() if case_type(work) in family.CASES)


def least_bytes(work: Workload) -> int:
    return round(case_type(work).least_bytes(work))


def scratch_budget(work: Workload) -> int:
    return round(case_type(work).scratch_budget(work))


def runs_on(work: Workload, library: str) -> bool:
    """Whether `library` has a spelling of its own for the job."""
    if library == OURS:
        return True
    if work.flags & {"planned", "accumulate"}:
        return False
    if "deterministic" in work.flags and library != TORCH:
        return False
    return library in case_type(work).peers
