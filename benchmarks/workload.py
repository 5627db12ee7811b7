"""A workload is its name: this module reads one, and counts the bytes that the job must move."""

import math
import re
from dataclasses import dataclass

import ml_dtypes
import numpy as np

LIBRARIES = OURS, CUPY, TORCH, COMPILED = ("cupyops", "cupy", "torch", "torch.compile")

DTYPES = {
    "f16": np.dtype(np.float16),
    "bf16": np.dtype(ml_dtypes.bfloat16),
    "f32": np.dtype(np.float32),
    "f64": np.dtype(np.float64),
}
FLAGS = ("deterministic", "planned", "misaligned", "int32")

_ARRAY = rf"(?P<dtype>{'|'.join(DTYPES)}) \((?P<shape>\d+(?:, \d+)*),?\)"
_AXIS = r"axis=(?P<axis>-?\d+)"
_INDICES = r"n=(?P<n>\d+) (?P<distribution>uniform|sorted|zipf|equal)"
_GRAMMAR = {
    "softmax": rf"softmax {_ARRAY} {_AXIS}",
    "log_softmax": rf"log_softmax {_ARRAY} {_AXIS}",
    "logsumexp": rf"logsumexp {_ARRAY} {_AXIS}",
    "cross_entropy": rf"cross_entropy {_ARRAY}",
    "take": rf"take {_ARRAY} {_AXIS} {_INDICES}",
    "take_along_axis": rf"take_along_axis {_ARRAY} {_AXIS} perm",
    "put_along_axis": rf"put_along_axis {_ARRAY} {_AXIS} perm",
    "getitem_pairs": rf"getitem {_ARRAY}\[i, j\] n=(?P<n>\d+)",
    "getitem_mask": rf"getitem {_ARRAY}\[mask\]",
    "setitem": rf"setitem {_ARRAY}\[perm\] = rows",
    "scatter_add": rf"scatter_add {_ARRAY} {_INDICES}",
    "scatter_max": rf"scatter_max {_ARRAY} {_INDICES}",
    "bincount": r"bincount n=(?P<n>\d+) bins=(?P<shape>\d+)",
    "segment_sum": rf"segment_sum {_ARRAY} segs=(?P<segments>\d+)",
    "gather_reduce": rf"gather_reduce {_ARRAY} (?P<segments>\d+) bags of (?P<bag>\d+)",
}
_FLAG_LIST = rf"(?P<flags>(?:, (?:{'|'.join(FLAGS)}))*)"


@dataclass(frozen=True)
class Workload:
    name: str
    operation: str
    dtype: np.dtype
    shape: tuple[int, ...]  # of the main array; for a scatter, of the target
    axis: int
    n: int  # indices
    distribution: str
    segments: int
    flags: frozenset[str]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def split(self) -> tuple[int, int, int]:
        """The elements before, along and after the axis."""
        before, (along, *after) = self.shape[: self.axis], self.shape[self.axis :]
        return math.prod(before), along, math.prod(after)

    @property
    def index_dtype(self) -> np.dtype:
        return np.dtype(np.int32 if "int32" in self.flags else np.int64)


def parse(name: str) -> Workload:
    """Read a name such as "take f16 (50257, 4096) axis=0 n=32768 zipf, int32, misaligned"."""
    found = [(key, re.fullmatch(form + _FLAG_LIST, name)) for key, form in _GRAMMAR.items()]
    operation, match = next((each for each in found if each[1]), ("", None))
    if match is None:
        raise ValueError(f"{name!r} is not a workload; benchmarks/table.py has one of each form")
    fields = match.groupdict()
    shape = tuple(int(extent) for extent in fields["shape"].split(", "))
    axis = int(fields.get("axis", -1 if operation == "cross_entropy" else 0))
    if not -len(shape) <= axis < len(shape):
        raise ValueError(f"{name!r} has no axis {axis}")
    segments = int(fields.get("segments", 0))
    implied_n = {
        "take_along_axis": math.prod(shape),
        "put_along_axis": math.prod(shape),
        "setitem": shape[0],
        "segment_sum": shape[0],
        "gather_reduce": segments * int(fields.get("bag", 0)),
    }
    return Workload(
        name=name,
        operation=operation,
        dtype=DTYPES[fields["dtype"]] if "dtype" in fields else np.dtype(np.int64),
        shape=shape,
        axis=axis % len(shape),
        n=int(fields.get("n", implied_n.get(operation, 0))),
        distribution=fields.get("distribution", "uniform"),
        segments=segments,
        flags=frozenset(fields["flags"].split(", ")[1:]),
    )


def distinct(n: int, size: int, distribution: str) -> float:
    """How many of `size` places `n` indices are expected to reach."""
    if distribution == "equal" or size == 1:
        return 1
    if distribution != "zipf":
        return -size * math.expm1(n * math.log1p(-1 / size))
    # Ranks in bands so narrow that those of one band are equally likely.
    edges = np.unique(np.geomspace(1, size + 1, 4096).round())
    chance = np.diff(np.log(edges)) / np.diff(edges) / math.log(size + 1)
    return float(-np.diff(edges) @ np.expm1(n * np.log1p(-chance)))


def least_bytes(work: Workload) -> int:
    """The bytes read and written if nothing moves twice. Over the bandwidth, this is the roof."""
    item, index = work.dtype.itemsize, work.index_dtype.itemsize
    array, indices = work.size * item, work.n * index
    along = work.shape[work.axis]
    row = array // along  # all that one index selects
    reached = distinct(work.n, along, work.distribution) * row
    match work.operation:
        case "softmax" | "log_softmax":
            total = 2 * array
        case "logsumexp" | "cross_entropy":
            total = array
        case "take":
            total = indices + reached + work.n * row
        case "take_along_axis" | "put_along_axis" | "setitem":
            total = indices + 2 * array
        case "getitem_pairs":
            total = 2 * indices + (distinct(work.n, work.size, "uniform") + work.n) * item
        case "getitem_mask":
            total = work.size + 1.5 * array
        case "scatter_add" | "scatter_max":
            total = indices + work.n * row + 2 * reached
        case "bincount":
            total = indices + array
        case "segment_sum":
            total = array + work.segments * (index + row)
        case "gather_reduce":  # bags are summed one by one, so each reads its own rows
            total = indices + work.n * row + work.segments * (index + row)
    return round(total)


def scratch_budget(work: Workload) -> int:
    """The bytes that cupyops may allocate beyond its result."""
    item = work.dtype.itemsize
    match work.operation:
        case "softmax" | "log_softmax" | "logsumexp" | "cross_entropy" | "take_along_axis":
            return work.size * item // 100
        case "take" | "gather_reduce":
            return work.n * work.size // work.shape[work.axis] * item // 100
        case "getitem_pairs":
            return work.n * item // 100
        case "getitem_mask":
            return work.size * item // 50
    wide_target = work.size * max(item, 4) if "deterministic" in work.flags else 0
    return 24 * work.n + wide_target


def runs_on(work: Workload, library: str) -> bool:
    """Whether `library` has a spelling of its own for the job."""
    if "planned" in work.flags:
        return library == OURS
    if "deterministic" in work.flags:
        return library in (OURS, TORCH)
    # Inductor hands these back to PyTorch's own kernels.
    eager_only = ("getitem_mask", "scatter_max", "bincount", "segment_sum", "gather_reduce")
    return library != COMPILED or work.operation not in eager_only
