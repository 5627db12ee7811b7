"""The workloads that the suite runs, and their targets."""

from collections.abc import Sequence

from .families import FAMILIES, GROUPS, family_of, parse, runs_on
from .skew import DISTRIBUTIONS, SKEWED
from .workload import OURS, TORCH, Workload, matching

TARGETS = {name: target for family in FAMILIES for name, target in family.TARGETS.items()}
GROUP_OF = {name: group for group in GROUPS for each in GROUPS[group] for name in each.TARGETS}

# Scatters through a `plan_scatter` plan that was made beforehand, and what else fixes their order.
PLANNED = (
    "scatter_add f16 (50257, 1024) n=131072 zipf, planned",
    "scatter_add f32 (100000, 128) n=2097152 uniform, planned",
    "scatter_add f32 (1048576,) n=16777216 uniform, planned",
    "scatter_add f32 (1048576,) n=16777216 uniform, deterministic",
    "scatter_add i16 (1048576,) n=16777216 uniform, planned",
)

# Host time of a call in a loop, in microseconds: direct, then in CuPy's spelling under `install()`.
CALL_TARGETS = {
    "softmax f32 (64, 64) axis=-1": 11,
    "take f32 (64, 64) axis=0 n=64 uniform": 11,
    "scatter_add f32 (64, 64) n=64 uniform": 11,
    "five-point stencil f32 (64, 64)": 18,  # and a microsecond for each of its seven leaves
}
HOST_TARGETS = {
    "a[1:-1, 2:]": 2.8,
    "a[i]": 15,
    "a[i, 0]": 15,
    "a[i, 0] = 1": 15,
    "add.at(a, i, v)": 15,
    "a[mask]": 25,
    "a[i[:n]]": 22,
    "add.at(a, i[:n], v[:n])": 22,
    "softmax(x[:n], -1)": 22,
    "bincount(i[:n])": 70,
    "a + b": 7.6,
    "u[:n] + u[:n]": 16,
    "a * 2.0": 9.4,
    "a > 0.0": 9.5,
    "a += b": 6.5,
    "exp(a)": 6.8,
    "where(m, a, b)": 8.5,
    "a.copy()": 8.5,
    "a.astype(float64)": 9.0,
    "a[1:] = b": 4.6,
    "a.sum()": 7.2,
    "a.sum(0)": 11,
    "a.mean(1)": 11,
    "a.std(0)": 11,
    "m.any()": 11,
    "norm(a)": 11,
    "a.cumsum(1)": 16.3,
    "argsort(a)": 29,
    "concatenate((a, b))": 18.6,
    "stack((a, b))": 22.6,
    "roll(a, 1, 0)": 24.7,
}
# A process's first call, in milliseconds.
FIRST_CALL_TARGETS = {"empty": 1500, "warm": 50}  # by the state of the disk cache

_SKEWED_ROWS = [job.format(distribution) for job in SKEWED for distribution in DISTRIBUTIONS]
_EXTRA_ROWS = [name for family in FAMILIES for name in getattr(family, "EXTRA_ROWS", ())]
_NAMES = dict.fromkeys([*TARGETS, *_SKEWED_ROWS, *PLANNED, *_EXTRA_ROWS])
WORKLOADS = [parse(name) for name in _NAMES]


def select(patterns: Sequence[str], families: Sequence[str] = ()) -> list[Workload]:
    """The rows whose names contain any of `patterns`, in any of `families`. None means all."""
    rows = {work.name: work for work in WORKLOADS if not families or family_of(work) in families}
    return [rows[name] for name in matching(rows, patterns, "row's")]


def contenders(work: Workload, libraries: Sequence[str]) -> list[str]:
    """The libraries that run a row.

    Skewed scatters would keep CuPy's atomics busy for seconds, so PyTorch is their only peer, and
    only where its atomics never retry.
    """
    is_skewed = work.name in _SKEWED_ROWS and work.name not in (*TARGETS, *_EXTRA_ROWS)
    never_retries = work.operation == "scatter_add" and work.dtype.kind == "f"
    allowed = (OURS, TORCH) if never_retries else (OURS,)
    wanted = [x for x in libraries if x in allowed] if is_skewed else libraries
    return [library for library in wanted if runs_on(work, library)]
