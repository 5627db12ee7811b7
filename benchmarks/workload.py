"""A workload is its name. This is what a name says, and the pieces that its grammar is made of."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import ml_dtypes
import numpy as np

LIBRARIES = OURS, CUPY, TORCH, COMPILED, JAX = ("cupyops", "cupy", "torch", "torch.compile", "jax")

DTYPES = {
    "f16": np.dtype(np.float16),
    "bf16": np.dtype(ml_dtypes.bfloat16),
    "f32": np.dtype(np.float32),
    "f64": np.dtype(np.float64),
}
INTEGERS = {
    "i32": np.dtype(np.int32),
    "i64": np.dtype(np.int64),
    "bool": np.dtype(np.bool_),
    "i8": np.dtype(np.int8),
    "i16": np.dtype(np.int16),
}
FLAGS = ("deterministic", "accumulate", "planned", "misaligned", "int32")

DTYPE = rf"(?P<dtype>{'|'.join(DTYPES | INTEGERS)})"
ARRAY = rf"{DTYPE} \((?P<shape>\d+(?:, \d+)*),?\)"
AXIS = r"axis=(?P<axis>-?\d+)"
INDICES = r"n=(?P<n>\d+) (?P<distribution>uniform|sorted|zipf|adjacent|equal)"


@dataclass(frozen=True)
class Workload:
    name: str
    operation: str
    dtype: np.dtype
    shape: tuple[int, ...]  # of the main array; for a scatter, of the target
    axis: int
    n: int  # indices
    distribution: str
    flags: frozenset[str]
    fields: dict[str, str] = field(compare=False)  # every named group that the name matched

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


def matching(names: Collection[str], patterns: Sequence[str], whose: str) -> list[str]:
    """The names that contain any of `patterns`; with none, all of them."""
    for pattern in patterns:
        if not any(pattern in name for name in names):
            raise ValueError(f"no {whose} name contains {pattern!r}")
    return [name for name in names if any(each in name for each in patterns or [""])]


def distinct(n: int, size: int, distribution: str) -> float:
    """How many of `size` places `n` indices are expected to reach."""
    if distribution == "equal" or size == 1:
        return 1
    if distribution not in ("zipf", "adjacent"):
        return -size * math.expm1(n * math.log1p(-1 / size))
    # Ranks in bands so narrow that those of one band are equally likely.
    edges = np.unique(np.geomspace(1, size + 1, 4096).round())
    chance = np.diff(np.log(edges)) / np.diff(edges) / math.log(size + 1)
    return float(-np.diff(edges) @ np.expm1(n * np.log1p(-chance)))
