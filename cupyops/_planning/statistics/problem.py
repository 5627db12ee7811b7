"""Data and segments as the planners of statistics see them, and the operands of their plans."""

from typing import NamedTuple

from cupyops._core.device import DeviceSpec
from cupyops._core.dtypes import C_TYPES, FLOAT32, HALVES, UINT8, DType
from cupyops._core.layout import Layout, Loop, coalesce, reach, trips
from cupyops._core.segments import SegmentKind
from cupyops._core.symbolic import largest
from cupyops._planning.common.loop_nest import LoopNest
from cupyops._planning.common.plan import (
    LaunchPlan,
    Pointer,
    Scratch,
    Struct,
    offset_calculator,
    offset_type,
    shape,
    source,
)
from cupyops._planning.common.target_rows import TargetRows
from cupyops._planning.primitives.segmented_path import SEGMENT_BOUNDS, BoundsKind
from cupyops._planning.primitives.segmented_rows import IN
from cupyops._planning.primitives.sort import KeyType, Sorted, sorted_in_scratch
from cupyops._planning.segments.plans import Bags

# A plan's operands: a scatter plan's `Keyed` array or nothing, the data, the segments' array, and
# then for each statistic its dense result and its value for empty segments. Last come the indices
# and the weights of any bags.
KEYED, DATA, SEGMENTS, RESULTS = 0, IN, SEGMENT_BOUNDS, SEGMENT_BOUNDS + 1

SCRATCH_PER_ROW = 24  # the bytes that a plan may use beyond the states of the segments


class Problem(NamedTuple):
    spec: DeviceSpec
    data: Layout
    axis: int  # the first of those that hold the rows
    kind: SegmentKind | BoundsKind
    segments: Layout  # the offsets or ids
    size: int  # the number of segments
    key: KeyType | None  # of a scatter plan
    skipna: bool
    bags: Bags | None = None  # which pick the rows from the data, along axis 0 ...
    scaled_in: DType | None = None  # ... and weight them in this dtype

    @property
    def dtype(self) -> DType:
        """Of the values that are reduced."""
        return self.data.dtype if self.scaled_in is None else self.scaled_in

    @property
    def _row_axes(self) -> slice:
        return slice(self.axis, self.axis + (len(self.segments.shape) if self.kind == "ids" else 1))

    def _outside_rows(self, values: tuple[int, ...], *between: int) -> tuple[int, ...]:
        return (*values[: self.axis], *between, *values[self._row_axes.stop :])

    @property
    def result(self) -> Layout:
        """Of bytes, so that its dtype limits no pack."""
        return Layout.dense(self._outside_rows(self.data.shape, self.size), UINT8)

    @property
    def segment_step(self) -> int:
        return self.result.strides[self.axis]

    @property
    def row_loops(self) -> list[Loop]:
        return coalesce(self.data.shape[self._row_axes], self.data.steps[self._row_axes])

    @property
    def id_loops(self) -> list[Loop]:
        return coalesce(self.segments.shape, self.segments.steps)

    @property
    def column_loops(self) -> list[Loop]:
        """With steps in the result and in the data."""
        out = self.result.strides
        extents, steps = map(self._outside_rows, (self.data.shape, self.data.steps))
        return coalesce(extents, out[: self.axis] + out[self.axis + 1 :], steps)

    @property
    def result_loops(self) -> list[Loop]:
        """Over the result, with the steps of the data's columns."""
        return coalesce(self.result.shape, self._outside_rows(self.data.steps, 0))

    @property
    def rows(self) -> int:
        return self.bags.indices.size if self.bags else trips(self.row_loops)

    @property
    def width(self) -> int:
        return trips(self.column_loops)

    @property
    def is_image(self) -> bool:
        """Whether the ids have several axes, and so are likely to come in runs."""
        return len(self.segments.shape) > 1

    def offset_type(self) -> str:
        """With room for a last column tile that overhangs, and for the key of dropped rows."""
        farthest = reach(self.row_loops, 0) + reach(self.column_loops, IN)
        elements = largest(farthest, self.result.size) + self.width
        picks = (self.bags.magnitude(), self.data.shape[0]) if self.bags else ()
        return offset_type(self.spec, elements, self.rows, reach(self.id_loops, 0), *picks)

    def numbered_rows(self, itype: str, by_axis: bool = False, broadcast: bool = False) -> Struct:
        """`by_axis` lets reducers find a row's index along each axis of the ids."""
        values, loops = source(DATA, self.data, broadcast=broadcast), self.row_loops
        axes = [Loop(extent, ()) for extent in (self.segments.shape if by_axis else (1,))]
        return Struct(
            f"NumberedRows<{values.ctype}, {itype}, {len(loops)}, {len(axes)}>",
            (values, offset_calculator(itype, loops), shape(itype, axes)),
        )

    def numbered_bags(self, itype: str, operand: int, broadcast: bool) -> Struct:
        """The `NumberedBags` of in_order.cu, whose indices are this operand."""
        assert self.bags is not None
        values, data = source(DATA, self.data, broadcast=broadcast), self.data
        picked = self.bags.rows(itype, values, data.shape[0], data.steps[0], operand)
        value = C_TYPES[FLOAT32 if self.dtype in HALVES else self.dtype]
        weighted = str(self.bags.weights is not None).lower()
        return Struct(
            f"NumberedBags<{picked.ctype}, {value}, {itype}, {weighted}>",
            (picked, shape(itype, [Loop(1, ())])),
        )

    def labels(self, itype: str) -> Struct:
        """The `Labels` of table.cu."""
        ids, loops = self.segments, self.id_loops
        fields = (source(SEGMENTS, ids), offset_calculator(itype, loops), self.rows, self.size)
        return Struct(f"Labels<{C_TYPES[ids.dtype]}, {itype}, {len(loops)}>", fields)

    def sorted_rows(self) -> tuple[Sorted, LaunchPlan, Scratch]:
        """By id. Also the plan that sorts them, and the scratch that is then still in use."""
        if self.key is not None:
            return Sorted(Pointer(KEYED), self.key, self.rows, "strict"), LaunchPlan(), Scratch()
        loops = [Loop(extent, (0, 0, *steps)) for extent, steps in self.id_loops]
        nest = LoopNest(loops, [[Loop(self.size, (1,))]], (self.segments,))
        target_rows = TargetRows(nest, 0, self.size, 1, Loop(self.width, (1, 1)))
        return sorted_in_scratch(self.spec, target_rows, "strict")
