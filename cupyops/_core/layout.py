"""Arrays reduced to what planning needs, and any shape reduced to a few strided loops."""

import math
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from cupyops._core.dtypes import DType
from cupyops._core.errors import TooLarge, bad_value
from cupyops._core.symbolic import gcd

Shape: TypeAlias = tuple[int, ...]

PACK_BYTES = 16  # the widest memory access; kPackBytes in pack.cuh
BY_VALUE = -1  # the `address` of a scalar that travels as a kernel argument
MAX_DIMENSIONS = 64  # as in NumPy and CuPy
_MAX_SIZE = 2**62  # leaves room in 64 bits for a last tile that overhangs


class Layout(NamedTuple):
    """Everything about an array but its contents."""

    shape: Shape
    strides: Shape  # in bytes
    dtype: DType
    address: int = 0  # of the first element, modulo PACK_BYTES

    @classmethod
    def dense(cls, shape: Shape, dtype: DType) -> "Layout":
        return cls(shape, tuple(step * dtype.itemsize for step in dense_steps(shape)), dtype)

    def shifted(self, nbytes: int) -> "Layout":
        return self._replace(address=(self.address + nbytes) % PACK_BYTES)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def by_value(self) -> bool:
        return self.address == BY_VALUE

    @property
    def steps(self) -> Shape:
        """The strides in elements, 0 along axes of length 1."""
        itemsize = self.dtype.itemsize
        strides = [s if n > 1 else 0 for n, s in zip(self.shape, self.strides, strict=True)]
        if not self.by_value and any(each % itemsize for each in (self.address, *strides)):
            raise bad_value(
                f"a {self.dtype} array with strides {self.strides} is not aligned to its "
                f"{itemsize}-byte elements; copy it first"
            )
        return tuple(stride // itemsize for stride in strides)

    def steps_over(self, shape: Shape) -> Shape:
        """The steps when broadcast to `shape`, which `require_broadcast` has allowed."""
        return ((0,) * len(shape) + self.steps)[len(self.shape) :]


def dense_steps(shape: Shape) -> Shape:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def is_dense(shape: Sequence[int], steps: Sequence[int]) -> bool:
    """Whether the elements follow each other in C order, without gaps."""
    axes = zip(shape, steps, dense_steps(tuple(shape)), strict=True)
    return all(step == dense or n == 1 for n, step, dense in axes)


def require_addressable(count: int, what: str) -> None:
    if count >= _MAX_SIZE:
        raise TooLarge(f"the array is too big: {count:,} {what} are more than can be addressed")


def dense_bytes(shape: Shape, dtype: DType) -> int:
    """The size of a new array. Every allocation asks here, as CuPy lets the product overflow."""
    if len(shape) > MAX_DIMENSIONS:
        raise bad_value(f"the result would have {len(shape)} dimensions, over {MAX_DIMENSIONS}")
    require_addressable(math.prod([n for n in shape if n]) * dtype.itemsize, "bytes")
    return math.prod(shape) * dtype.itemsize


def broadcast_shapes(*shapes: Shape) -> Shape | None:
    """None if they do not broadcast. NumPy's own takes neither symbols nor over 32 dimensions."""
    result = [1] * max(map(len, shapes))
    for shape in shapes:
        for axis, n in enumerate(shape, len(result) - len(shape)):
            if result[axis] == 1:
                result[axis] = n
            elif n not in (result[axis], 1):
                return None
    return tuple(result)


def require_broadcast(shape: Shape, to: Shape, name: str) -> None:
    """Check that `shape` broadcasts to `to`. As in NumPy's assignment, leading 1s may be extra."""
    padded = (1,) * len(shape) + to
    if any(n not in (m, 1) for n, m in zip(reversed(shape), reversed(padded), strict=False)):
        raise bad_value(f"{name} of shape {shape} could not be broadcast to shape {to}")


def byte_span(layout: Layout) -> tuple[int, int]:
    """The half-open range of bytes that an array covers, counted from its first element."""
    if 0 in layout.shape:
        return 0, 0
    ends = [(n - 1) * stride for n, stride in zip(layout.shape, layout.strides, strict=True)]
    low = sum(end for end in ends if end < 0)
    return low, sum(ends) - low + layout.dtype.itemsize


def overlapping_distances(a: Layout, b: Layout) -> tuple[int, int]:
    """The open range of distances from `a`'s first element to `b`'s at which their spans meet."""
    (a_low, a_high), (b_low, b_high) = byte_span(a), byte_span(b)
    return a_low - b_high, a_high - b_low


def is_laid_out_alike(a: Layout, b: Layout) -> bool:
    """Whether two arrays that start at one address have each element in the same bytes."""
    return a.dtype.itemsize == b.dtype.itemsize and a.shape == b.shape and a.steps == b.steps


class Loop(NamedTuple):
    """One loop of a nest, with a step in elements for each array that the nest walks."""

    extent: int
    steps: Shape


def coalesce(shape: Sequence[int], *steps: Sequence[int]) -> list[Loop]:
    """The fewest loops, at least one, that visit `shape` in C order in every array at once."""
    loops: list[Loop] = []
    for extent, *inner in zip(shape, *steps, strict=True):
        if extent == 1:
            continue
        if loops and loops[-1].steps == tuple(step * extent for step in inner):
            extent *= loops.pop().extent
        loops.append(Loop(extent, tuple(inner)))
    return loops or [Loop(1, (0,) * len(steps))]


def trips(loops: Sequence[Loop]) -> int:
    return math.prod(loop.extent for loop in loops)


def reach(loops: Sequence[Loop], array: int) -> int:
    """A bound on the magnitude of every offset that the loops form in one of their arrays."""
    return sum((loop.extent - 1) * abs(loop.steps[array]) for loop in loops)


def never_revisits(loops: Sequence[Loop], array: int) -> bool:
    """Whether the loops are sure to reach each element of one of their arrays at most once."""
    covered = 0
    for step, extent in sorted((abs(loop.steps[array]), loop.extent) for loop in loops):
        if extent > 1 and step <= covered:
            return False
        covered += (extent - 1) * step
    return True


def never_aliases(layout: Layout) -> bool:
    """Whether each of an array's elements is sure to have memory of its own."""
    return never_revisits(coalesce(layout.shape, layout.steps), 0)


def is_gapless(layout: Layout) -> bool:
    """Whether every byte between an array's ends belongs to one of its elements."""
    low, high = byte_span(layout)
    return never_aliases(layout) and high - low == layout.size * layout.dtype.itemsize


def widest_pack(layout: Layout, *multiples: int) -> int:
    """The most elements in one aligned access, if it must also divide each of `multiples`."""
    itemsize = layout.dtype.itemsize
    start = 0 if layout.by_value else layout.address // itemsize
    return int(gcd(PACK_BYTES // itemsize, start, *multiples))
