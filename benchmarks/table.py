"""The workloads that the suite runs, and their targets."""

from collections.abc import Sequence

from .workload import OURS, TORCH, Workload, parse, runs_on

# The rows behind the headline means, with targets in microseconds on an H100 80GB HBM3.
TARGETS = {
    "softmax f32 (16777216, 10) axis=-1": 460,
    "softmax f16 (2097152, 128) axis=-1": 365,
    "softmax f32 (262144, 1000) axis=-1": 705,
    "softmax f16 (65536, 4096) axis=-1": 390,
    "softmax bf16 (8192, 32768) axis=-1": 390,
    "softmax f16 (4096, 50257) axis=-1": 315,
    "softmax f32 (2048, 131072) axis=-1": 780,
    "softmax f16 (1024, 262144) axis=-1": 420,
    "softmax f32 (8, 128256) axis=-1": 10,
    "softmax f32 (1, 134217728) axis=-1": 580,
    "softmax f32 (4096, 32768) axis=0": 470,
    "softmax f16 (32, 21, 262144) axis=1": 265,
    "log_softmax f32 (4096, 50257) axis=-1": 620,
    "logsumexp f16 (65536, 4096) axis=-1": 200,
    "logsumexp f32 (4194304, 32) axis=-1": 195,
    "take f16 (50257, 4096) axis=0 n=32768 uniform": 180,
    "take f16 (4194304, 128) axis=0 n=2097152 uniform": 375,
    "take f32 (4194304, 100) axis=0 n=2097152 uniform": 620,
    "take f32 (16777216, 3) axis=0 n=16777216 uniform": 600,
    "take f32 (67108864,) axis=0 n=67108864 uniform": 2200,
    "take f32 (67108864,) axis=0 n=67108864 sorted": 350,
    "take f32 (4096,) axis=0 n=67108864 uniform": 270,
    "take f32 (16384, 8192) axis=1 n=4096 uniform": 290,
    "take f16 (64, 8192, 128) axis=1 n=8192 uniform": 78,
    "take_along_axis f32 (16384, 4096) axis=1 perm": 380,
    "put_along_axis f32 (16384, 4096) axis=1 perm": 480,
    "getitem f32 (2048, 2048)[i, j] n=33554432": 330,
    "getitem f32 (134217728,)[mask]": 420,
    "setitem f16 (2097152, 128)[perm] = rows": 400,
    "scatter_add f16 (50257, 1024) n=131072 uniform": 210,
    "scatter_add f16 (50257, 1024) n=131072 uniform, deterministic": 260,
    "scatter_add f16 (50257, 1024) n=131072 zipf": 220,
    "scatter_add f16 (50257, 1024) n=131072 zipf, deterministic": 280,
    "scatter_add bf16 (50257, 1024) n=131072 zipf": 220,
    "scatter_add bf16 (50257, 1024) n=131072 zipf, deterministic": 280,
    "scatter_add f16 (100000, 128) n=2097152 uniform": 340,
    "scatter_add f16 (100000, 128) n=2097152 uniform, deterministic": 450,
    "scatter_add f32 (100000, 128) n=2097152 uniform": 550,
    "scatter_add f32 (100000, 128) n=2097152 uniform, deterministic": 650,
    "scatter_add f32 (100000, 128) n=2097152 sorted": 450,
    "scatter_add f32 (256,) n=67108864 uniform": 310,
    "scatter_add f16 (256,) n=16777216 uniform": 90,
    "scatter_add f32 (1048576,) n=67108864 uniform": 800,
    "scatter_add f16 (1048576,) n=67108864 uniform": 900,
    "scatter_add f32 (1048576,) n=16777216 zipf": 300,
    "scatter_add f32 (1048576,) n=67108864 sorted": 330,
    "scatter_max f32 (100000, 128) n=2097152 uniform": 560,
    "scatter_max f16 (100000, 128) n=2097152 uniform": 340,
    "bincount n=67108864 bins=1000": 400,
    "segment_sum f32 (2097152, 128) segs=100000": 395,
    "gather_reduce f16 (4194304, 128) 65536 bags of 32": 220,
    "cross_entropy f16 (4096, 50257)": 160,
}

# Scatters to run under every distribution of indices. None may take over 1.5 times the uniform one.
SKEW_LIMIT = 1.5
SKEWED = (
    "scatter_add f16 (50257, 1024) n=131072",
    "scatter_add f32 (100000, 128) n=2097152",
    "scatter_add f32 (1048576,) n=16777216",
    "scatter_add f32 (10000,) n=16777216",
    "scatter_add f32 (256,) n=16777216",
)
DISTRIBUTIONS = ("uniform", "sorted", "zipf", "equal")

# Scatters through a `plan_scatter` plan that was made beforehand.
PLANNED = (
    "scatter_add f16 (50257, 1024) n=131072 zipf, planned",
    "scatter_add f32 (100000, 128) n=2097152 uniform, planned",
    "scatter_add f32 (1048576,) n=16777216 uniform, planned",
)

# Host time of a call in a loop, in microseconds: direct, then in CuPy's spelling under `install()`.
CALL_TARGETS = {
    "softmax f32 (64, 64) axis=-1": 11,
    "take f32 (64, 64) axis=0 n=64 uniform": 11,
    "scatter_add f32 (64, 64) n=64 uniform": 11,
}
HOST_TARGETS = {
    "a[1:-1, 2:]": 2.8,
    "a[i]": 15,
    "a[i, 0]": 15,
    "a[i, 0] = 1": 15,
    "add.at(a, i, v)": 15,
    "a[mask]": 60,
    "a[i[:n]]": 22,
    "add.at(a, i[:n], v[:n])": 22,
    "softmax(x[:n], -1)": 22,
    "bincount(i[:n])": 70,
}
# A process's first call, in milliseconds.
FIRST_CALL_TARGETS = {"empty": 1500, "warm": 50}  # by the state of the disk cache

_SKEWED_ROWS = [f"{job} {distribution}" for job in SKEWED for distribution in DISTRIBUTIONS]
WORKLOADS = [parse(name) for name in dict.fromkeys([*TARGETS, *_SKEWED_ROWS, *PLANNED])]


def select(patterns: Sequence[str]) -> list[Workload]:
    """The rows whose names contain any of `patterns`; with none, all of them."""
    for pattern in patterns:
        if not any(pattern in work.name for work in WORKLOADS):
            raise ValueError(f"no row's name contains {pattern!r}")
    return [work for work in WORKLOADS if any(each in work.name for each in patterns or [""])]


def contenders(work: Workload, libraries: Sequence[str]) -> list[str]:
    """The libraries that run a row.

    Rows without a target compare cupyops with itself, and would keep CuPy's 16-bit atomics busy
    for seconds, so PyTorch is their only peer.
    """
    wanted = libraries if work.name in TARGETS else [x for x in libraries if x in (OURS, TORCH)]
    return [library for library in wanted if runs_on(work, library)]
