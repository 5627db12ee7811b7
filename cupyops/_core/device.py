"""What the planner knows about a GPU."""

from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from cupyops._core.dtypes import (
    BFLOAT16,
    COMPLEX64,
    COMPLEX128,
    FLOAT16,
    FLOAT32,
    FLOAT64,
    FLOATS,
    DType,
)

Tuning = TypeVar("Tuning")

_PARTS = {COMPLEX64: FLOAT32, COMPLEX128: FLOAT64}  # a complex number is added part by part

# The floats whose global atomic add hiprtc compiles to one instruction. On any other architecture
# all are taken to be compare-and-swap loops, which can only cost speed.
_AMD_NATIVE_ADDS: dict[str, tuple[DType, ...]] = {
    "gfx90a": (FLOAT16,),
    "gfx942": FLOATS,
    "gfx950": FLOATS,
    "gfx1200": (FLOAT16, BFLOAT16, FLOAT32),
    "gfx1201": (FLOAT16, BFLOAT16, FLOAT32),
}

_defaults: dict[type, Any] = {}  # one instance of each class of tuned numbers


@dataclass(frozen=True, eq=False, kw_only=True)
class DeviceSpec:
    """A device's limits and features, read once. Compared by identity: it keys the plan caches."""

    name: str
    vendor: Literal["nvidia", "amd"]
    arch: str  # as the compiler spells it: "sm_90", "gfx942"
    warp_size: int
    max_threads_per_block: int
    max_threads_per_multiprocessor: int
    max_blocks_per_multiprocessor: int
    multiprocessors: int
    max_grid: int  # blocks in a launch; every grid is one-dimensional
    max_launch_threads: int  # threads in a launch
    shared_per_block: int  # bytes, with the opt-in
    shared_per_multiprocessor: int
    registers_per_multiprocessor: int
    l2_bytes: int
    max_cluster: int = 1  # blocks that can read each other's shared memory
    max_swap_bytes: int = 8  # of an atomic compare-and-swap, if the compiler has it too
    has_dependent_launch: bool = False  # a kernel may start as the one before it ends
    max_narrow_offset: int = 2**31 - 2**24  # leaves room for a last tile that overhangs
    tunings: tuple[object, ...] = ()  # replace the planner's defaults of the same class

    @property
    def max_warps_per_block(self) -> int:
        return self.max_threads_per_block // self.warp_size

    @property
    def has_vector_atomics(self) -> bool:
        """Whether one instruction adds 16 bytes of floats atomically.

        Before CUDA 12.1 the compiler lacks it, and atomics.cuh issues several narrower ones.
        """
        return self.vendor == "nvidia" and int(self.arch.removeprefix("sm_")) >= 90

    def adds_natively(self, dtype: DType) -> bool:
        """Whether an atomic add in global memory is an instruction, not a compare-and-swap loop.

        For a 16-bit float the answer is about an aligned pair: a lone one always loops.
        """
        dtype = _PARTS.get(dtype, dtype)
        if dtype not in FLOATS:
            return dtype.itemsize >= 4
        if self.vendor == "amd":
            return dtype in _AMD_NATIVE_ADDS.get(self.arch, ())
        return dtype != BFLOAT16 or int(self.arch.removeprefix("sm_")) >= 90

    def tuned(self, kind: type[Tuning]) -> Tuning:
        """This device's tuned numbers for one kernel family."""
        for tuning in self.tunings:
            if isinstance(tuning, kind):
                return tuning
        default: Tuning = _defaults.get(kind) or _defaults.setdefault(kind, kind())
        return default
