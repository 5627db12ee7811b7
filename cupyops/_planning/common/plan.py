"""What a planner returns, and the device limits that every planner obeys."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from cupyops._core.device import DeviceSpec
from cupyops._core.dtypes import C_TYPES
from cupyops._core.layout import Layout, Loop, require_addressable
from cupyops._core.symbolic import largest, lifted

# Operands that every plan has: its own scratch memory, what a `Check` of faults.cuh needs, and a
# null pointer. That one lets a launch without scratch share its entry point with one that has some.
SCRATCH, FAULT_LOG, TICKET, NULL = -1, -2, -3, -4
STATIC_SHARED = 2048  # bytes a block that are set aside for `static_shared` in platform.cuh
LINE_BYTES = 128  # of a cache
SECTOR_BYTES = LINE_BYTES // 4


class Pointer(NamedTuple):
    """The address of one of the call's operands, or of `offset` bytes further on."""

    operand: int
    offset: int | None = None


class Value(NamedTuple):
    """A scalar operand. It is passed at each call, so changing it needs no new plan."""

    operand: int
    ctype: str


class Struct(NamedTuple):
    """A C++ aggregate. A list among its fields is an array."""

    ctype: str
    fields: Sequence["Argument"] = ()


class Shared(Struct):
    """Is passed once however often it stands in a launch, so the compiler knows its uses agree."""


Argument: TypeAlias = "int | float | Pointer | Value | Struct | list[Argument] | None"


class Kernel(NamedTuple):
    """A function template in raw_kernels/, and all else that is fixed when it is compiled."""

    file: str
    function: str
    parameters: tuple[str | int | bool, ...]  # the leading template arguments; the rest are deduced
    block: int
    min_blocks: int = 0  # if set, registers are limited so that this many fit a multiprocessor
    cluster: int = 1


class Launch(NamedTuple):
    kernel: Kernel
    arguments: Sequence[Argument]
    grid: int
    tasks: int  # block-sized pieces of work; the kernel loops when they outnumber the grid
    shared: int  # dynamic shared memory, in bytes
    checks: Sequence[Struct] = ()  # of checks.cuh, which the grid runs before the kernel


@dataclass(frozen=True)
class LaunchPlan:
    """Launches that run in order over one list of operands and one scratch allocation."""

    launches: Sequence[Launch] = ()
    scratch: int = 0


class Scratch:
    """Divides a plan's scratch allocation among its uses."""

    def __init__(self, reserved: int = 0) -> None:
        self.nbytes = reserved

    def take(self, nbytes: int) -> Pointer:
        start = round_up(self.nbytes, LINE_BYTES)
        self.nbytes = start + max(nbytes, 1)
        return Pointer(SCRATCH, start)


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def round_up(a: int, multiple: int) -> int:
    return ceil_div(a, multiple) * multiple


@lifted
def bits_above(n: int) -> int:
    """The logarithm of `power_of_two_above(n)`."""
    return max(n - 1, 0).bit_length()


@lifted
def power_of_two_above(n: int) -> int:
    """The least power of two that is at least `n`."""
    return 1 << max(n - 1, 0).bit_length()


@lifted
def power_of_two_below(n: int) -> int:
    """The greatest power of two that is at most `n`, or 1."""
    return 1 << max(n, 1).bit_length() - 1


@dataclass(frozen=True)
class BlockTuning:
    """For every kernel that no other value makes faster."""

    threads: int = 256
    items: int = 8  # loads that a thread keeps in flight


def block_size(spec: DeviceSpec, threads: int | None = None) -> int:
    """The legal block nearest to `threads`: whole warps, within the device's limit."""
    threads = spec.tuned(BlockTuning).threads if threads is None else threads
    return min(ceil_div(threads, spec.warp_size), spec.max_warps_per_block) * spec.warp_size


def items_in_flight(spec: DeviceSpec) -> int:
    return spec.tuned(BlockTuning).items


def power_of_two_block(spec: DeviceSpec, threads: int | None = None) -> int:
    return power_of_two_below(block_size(spec, threads))


def shared_budget(spec: DeviceSpec, blocks: int = 1) -> int:
    """The dynamic shared memory a block may have if `blocks` are to share a multiprocessor."""
    return min(spec.shared_per_block, spec.shared_per_multiprocessor // blocks) - STATIC_SHARED


def resident_blocks(spec: DeviceSpec, block: int, shared: int = 0) -> int:
    """How many such blocks one multiprocessor holds at once, registers permitting."""
    by_threads = spec.max_threads_per_multiprocessor // block
    by_shared = spec.shared_per_multiprocessor // (shared + STATIC_SHARED)
    return max(1, min(by_threads, by_shared, spec.max_blocks_per_multiprocessor))


def launch(
    spec: DeviceSpec,
    kernel: Kernel,
    tasks: int,
    *arguments: Argument,
    shared: int = 0,
    most: int | None = None,
) -> Launch:
    """A block for each task, up to `most` and the device's limit. The only maker of a `Launch`."""
    limit = min(spec.max_grid, spec.max_launch_threads // kernel.block)
    grid = min(max(tasks, 1), most or limit, limit // kernel.cluster * kernel.cluster)
    return Launch(kernel, arguments, grid, tasks, shared)


def lives_in_l2(spec: DeviceSpec, nbytes: int) -> bool:
    """Whether an array is too large for a multiprocessor's own cache, but not for the L2."""
    return spec.shared_per_multiprocessor < nbytes <= spec.l2_bytes


def offset_type(spec: DeviceSpec, *magnitudes: int) -> str:
    """The kernels' `I`: 32 bits only if every count and offset given is known to fit."""
    magnitude = largest(*magnitudes)
    require_addressable(magnitude, "elements")
    return "i32" if magnitude <= spec.max_narrow_offset else "i64"


def offset_size(itype: str) -> int:
    """The bytes of an `offset_type`."""
    return int(itype[1:]) // 8


# ---- Arguments for the types in offsets.cuh and pack.cuh ----


@lifted
def _magic(divisor: int, bits: int) -> int:
    return (((1 << (divisor - 1).bit_length()) - divisor) << bits) // divisor + 1


def fast_divmod(itype: str, value: int) -> Struct:
    value = max(value, 1)
    fields = (value, _magic(value, int(itype[1:])), (value - 1).bit_length())
    return Struct(f"FastDivmod<{itype}>", fields)


def shape(itype: str, loops: Sequence[Loop]) -> Struct:
    outermost = Struct(f"FastDivmod<{itype}>", (loops[0].extent, 0, 0))  # nothing divides by it
    extents: list[Argument] = [outermost, *[fast_divmod(itype, loop.extent) for loop in loops[1:]]]
    return Struct(f"Shape<{itype}, {len(loops)}>", (extents,))


def strides(itype: str, loops: Sequence[Loop], array: int = 0) -> Struct:
    steps: list[Argument] = [loop.steps[array] for loop in loops]
    return Struct(f"Strides<{itype}, {len(loops)}>", (steps,))


def offset_calculator(itype: str, loops: Sequence[Loop], array: int = 0) -> Struct:
    fields = (shape(itype, loops), strides(itype, loops, array))
    return Struct(f"OffsetCalculator<{itype}, {len(loops)}>", fields)


def source(operand: int, layout: Layout, ctype: str = "", broadcast: bool = False) -> Struct:
    """An input as a `Memory`, `Broadcast` or `Constant` of `ctype`, by default its own type."""
    ctype = ctype or C_TYPES[layout.dtype]
    if layout.by_value:
        return Struct(f"Constant<{ctype}>", (Value(operand, ctype),))
    return Struct(f"{'Broadcast' if broadcast else 'Memory'}<{ctype}>", (Pointer(operand),))
