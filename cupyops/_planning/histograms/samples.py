"""A histogram's samples and axes, as the kernels take them (samples.cuh, edges.cu).

Operands: the histogram, the weights, the thresholds, then each axis's coordinates and edges.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from cupyops._core.device import DeviceSpec
from cupyops._core.dtypes import C_TYPES, FLOAT32, DType
from cupyops._core.histograms import EvenBins, compared_as
from cupyops._core.layout import Layout, Loop, coalesce, reach, trips
from cupyops._core.symbolic import smallest
from cupyops._planning.common.loop_nest import ARRAY, DENSE
from cupyops._planning.common.plan import (
    Kernel,
    Launch,
    Pointer,
    Scratch,
    Struct,
    block_size,
    ceil_div,
    items_in_flight,
    launch,
    offset_calculator,
    offset_size,
    offset_type,
    power_of_two_below,
    source,
)
from cupyops._planning.scatter.problem import ScatterTuning, Updates

THRESHOLDS, FIRST_AXIS = 2, 3
_WORD_BYTES = 8  # that `prepare_axis` clears at a time, and the most that a margin has
_FLOAT_BINS = 2**20  # up to here, interpolating in float32 is accurate to a fraction of a bin


@dataclass(frozen=True)
class HistogramTuning:
    """Chosen on an H100 80GB HBM3."""

    bytes_in_flight: int = 64  # of samples and weights in a thread
    global_items: int = 4  # the most samples there, for the methods that write to global memory

    byte_samples: int = 2**20  # fewer do not repay the counters of `count_in_bytes`
    byte_parts: int = 6  # blocks that may divide its cells
    byte_hot_bytes: int = 2**11


class Axis(NamedTuple):
    number: int
    coordinates: Layout
    edges: Layout
    even: EvenBins | None  # if the edges are yet to be written
    compared: DType
    thresholds: Pointer
    margins: Pointer

    @property
    def bins(self) -> int:
        return self.edges.size - 1

    def measuring_blocks(self, spec: DeviceSpec) -> int:
        """Each finds a margin, and a warp reads them all at once."""
        blocks = ceil_div(self.edges.size, block_size(spec))
        return smallest(blocks, min(spec.warp_size, spec.max_grid))

    def prepare(self, spec: DeviceSpec, histogram_bytes: int) -> Launch:
        """Also clears so many bytes of the histogram."""
        ctype = C_TYPES[self.edges.dtype]
        pointer = Pointer(FIRST_AXIS + 2 * self.number + 1)
        if (even := self.even) is None:
            edges = Struct(f"GivenEdges<{ctype}>", (pointer, *self.edges.steps))
        else:
            fields = (pointer, even.start, even.stop)
            edges = Struct(f"EvenEdges<{ctype}, {C_TYPES[even.working_dtype]}>", fields)
        block, blocks = block_size(spec), self.measuring_blocks(spec)
        kernel = Kernel("histograms/edges.cu", "prepare_axis", (C_TYPES[self.compared],), block)
        words = histogram_bytes // _WORD_BYTES
        tasks = blocks + words // (block * items_in_flight(spec))
        outputs = (self.thresholds, self.margins, blocks, Pointer(ARRAY), words)
        return launch(spec, kernel, tasks, edges, self.bins, *outputs)


def lay_out_axes(
    spec: DeviceSpec,
    coordinates: Sequence[Layout],
    edges: Sequence[Layout],
    even: Sequence[EvenBins | None],
) -> tuple[list[Axis], int]:
    """The axes, and the 64-bit words that their thresholds and margins take."""
    memory, axes = Scratch(), []
    for number, (values, each, spacing) in enumerate(zip(coordinates, edges, even, strict=True)):
        fits_float = values.dtype == FLOAT32 or values.dtype.itemsize < FLOAT32.itemsize
        narrow = fits_float and each.size <= _FLOAT_BINS + 1
        compared = FLOAT32 if narrow else compared_as(values.dtype, each.dtype)
        thresholds, margins = (
            memory.take(nbytes)._replace(operand=THRESHOLDS)
            for nbytes in (each.size * compared.itemsize, spec.warp_size * _WORD_BYTES)
        )
        axes.append(Axis(number, values, each, spacing, compared, thresholds, margins))
    return axes, ceil_div(memory.nbytes, _WORD_BYTES)


class Samples(NamedTuple):
    spec: DeviceSpec
    axes: Sequence[Axis]
    weights: Layout | None
    loops: list[Loop]  # with steps for each axis's coordinates, and then for any weights

    @classmethod
    def of(
        cls, spec: DeviceSpec, axes: Sequence[Axis], weights: Layout | None, in_order: bool
    ) -> "Samples":
        """Unless they must be `in_order`, the loops follow the first coordinate's memory."""
        arrays = [*[axis.coordinates for axis in axes], *([weights] if weights else [])]
        shape, steps = arrays[0].shape, [each.steps for each in arrays]
        order = list(range(len(shape)))
        if not in_order and len(shape) > 1:
            order.sort(key=lambda axis: -abs(steps[0][axis]))
        loops = coalesce(*[[each[axis] for axis in order] for each in (shape, *steps)])
        return cls(spec, axes, weights, loops)

    @property
    def size(self) -> int:
        return trips(self.loops)

    @property
    def cells(self) -> int:
        return math.prod(axis.bins for axis in self.axes)

    @property
    def itype(self) -> str:
        reaches = [reach(self.loops, array) for array in range(len(self.loops[0].steps))]
        return offset_type(self.spec, self.size, self.cells, *reaches)

    @property
    def items(self) -> int:
        """The samples that a thread keeps in flight. Each value takes at least a register."""
        tuning = self.spec.tuned(HistogramTuning)
        nbytes = sum(axis.compared.itemsize for axis in self.axes)
        nbytes += max(4, self.weights.dtype.itemsize) if self.weights else 0
        return power_of_two_below(tuning.bytes_in_flight // nbytes)

    def _offsets(self, array: int) -> Struct:
        if len(self.loops) == 1 and (self.size == 1 or self.loops[0].steps[array] == 1):
            return Struct("Contiguous")
        return offset_calculator(self.itype, self.loops, array)

    def locator(self) -> Struct:
        itype, chain = self.itype, Struct("NoAxis")
        for axis in self.axes:
            bins = Struct(
                f"AxisBins<{C_TYPES[axis.compared]}, {itype}>",
                (axis.thresholds, axis.bins, axis.margins, axis.measuring_blocks(self.spec)),
            )
            values = source(FIRST_AXIS + 2 * axis.number, axis.coordinates)
            fields = (values, self._offsets(axis.number), bins, chain)
            chain = Struct(f"HistogramAxis<{', '.join(each.ctype for each in fields)}>", fields)
        offsets = self._offsets(len(self.axes)) if self.weights else Struct("Contiguous")
        ctype = f"BinLocator<{itype}, {offsets.ctype}, {chain.ctype}>"
        return Struct(ctype, (self.size, offsets, chain))

    def updates(self, reducer: str, acc_dtype: DType, items: int) -> Updates:
        """In place of those of a scatter that would keep `items` in flight."""
        is_privatized = items >= self.spec.tuned(ScatterTuning).items
        items = (
            self.items
            if is_privatized
            else min(self.items, self.spec.tuned(HistogramTuning).global_items)
        )
        values = source(DENSE, self.weights) if self.weights else Struct("Ones")
        locator = self.locator()
        updates = Struct(
            f"Updates<{reducer}, 1, {items}, {values.ctype}, {locator.ctype}, AlignedRows>",
            (values, locator, Struct("AlignedRows"), 1),
        )
        struct = Struct(f"Samples<{updates.ctype}>", (updates,))
        return Updates(struct, self.size, items, offset_size(self.itype))
