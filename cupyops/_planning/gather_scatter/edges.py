"""The edges of a gather-scatter as the kernels take them (edges.cuh), and their partition."""

from dataclasses import dataclass
from typing import NamedTuple

from cupyops._core.device import DeviceSpec
from cupyops._core.dtypes import C_TYPES
from cupyops._core.layout import PACK_BYTES, Layout
from cupyops._core.options import Bounds
from cupyops._core.symbolic import largest
from cupyops._planning.common.checks import bounds_argument
from cupyops._planning.common.plan import (
    Kernel,
    Launch,
    Pointer,
    Scratch,
    Struct,
    block_size,
    ceil_div,
    launch,
    offset_size,
    power_of_two_below,
    shared_budget,
    source,
)
from cupyops._planning.primitives.fill import counters, fill_identity
from cupyops._planning.segments.plans import INDICES, WEIGHTS

# The operands are those of a bag, with the target's indices in place of the offsets.
TARGETS, SOURCES = INDICES - 1, INDICES
_START_BYTES = 4  # for each bucket of an `EdgeTile`
_FILE = "gather_scatter/partition.cu"


@dataclass(frozen=True)
class EdgeTuning:
    """Chosen on an H100 80GB HBM3. Counts of blocks are for each multiprocessor."""

    threads: int = 512  # in `reduce_edge_tiles`
    items: int = 8  # edges that a thread loads
    buckets: int = 4  # for each thread
    blocks: int = 2
    registers: int = 20  # that a thread fills with rows in flight ...
    max_rows: int = 8  # ... for at most this many
    min_group_range: int = 7

    partition_row_bytes: int = 96  # atomics on narrower rows cost less than the partition ...
    partition_bytes: int = 2**27  # ... and so do those on fewer gathered bytes than this ...
    partition_degree: int = 1  # ... or with fewer edges for each target
    partition_rows: int = 512  # the fewest targets in one partition
    partition_threads: int = 512
    partition_items: int = 16
    partition_buckets: int = 2

    packed_l2_sizes: float = 0.5  # of sources and weights, from which a sort moves them too
    packed_registers: tuple[int, int] = (60, 40)  # replaces its namesake in `RunsTuning`


class Edges(NamedTuple):
    """Vectors of one length."""

    targets: Layout
    sources: Layout
    weights: Layout | None
    target_rows: int
    source_rows: int
    target_bounds: Bounds
    source_bounds: Bounds

    @property
    def size(self) -> int:
        return self.targets.size

    def magnitude(self) -> int:
        """A bound on every offset, in the edges as given and as partitioned."""
        steps = [abs(each.steps[0]) for each in (self.targets, self.sources, self.weights) if each]
        return largest(self.size * largest(2, *steps), self.target_rows, self.source_rows)

    def edge_bytes(self, itype: str) -> int:
        return 2 * offset_size(itype) + (self.weights.dtype.itemsize if self.weights else 0)

    def tile_bytes(self, itype: str, capacity: int, buckets: int) -> int:
        """A bound on the size of an `EdgeTile`, with what its alignment may add."""
        return capacity * self.edge_bytes(itype) + buckets * _START_BYTES + 3 * PACK_BYTES

    def fitting_items(self, itype: str, nbytes: int, block: int, buckets: int) -> int:
        """The edges for each thread that a tile of `nbytes` holds, or 0 if it holds none."""
        fits = (nbytes - self.tile_bytes(itype, 0, buckets)) // (block * self.edge_bytes(itype))
        return power_of_two_below(fits) if fits > 0 else 0

    def _struct(self, itype: str, ends: list[Struct], weights: Struct, step: int) -> Struct:
        types = [itype, *[each.ctype for each in (*ends, weights)], str(bool(self.weights)).lower()]
        return Struct(f"Edges<{', '.join(types)}>", (self.size, *ends, weights, step))

    def as_given(self, itype: str) -> Struct:
        ends = [
            Struct(
                f"Endpoints<{C_TYPES[indices.dtype]}, {itype}>",
                (Pointer(operand), *indices.steps, rows, bounds_argument(bounds)),
            )
            for operand, indices, rows, bounds in (
                (TARGETS, self.targets, self.target_rows, self.target_bounds),
                (SOURCES, self.sources, self.source_rows, self.source_bounds),
            )
        ]
        if self.weights is None:
            return self._struct(itype, ends, Struct("Constant<int>", (1,)), 0)
        return self._struct(itype, ends, source(WEIGHTS, self.weights), self.weights.steps[0])

    def partitioned(
        self, spec: DeviceSpec, scratch: Scratch, itype: str
    ) -> tuple[Struct, list[Launch]] | None:
        """The edges in scratch and the launches that put them there, if shared memory allows."""
        tuning, index_bytes = spec.tuned(EdgeTuning), offset_size(itype)
        block = block_size(spec, tuning.partition_threads)
        buckets = block * tuning.partition_buckets
        counts = buckets * index_bytes
        fits = self.fitting_items(itype, shared_budget(spec) - counts, block, buckets)
        if not (items := min(tuning.partition_items, fits)):
            return None
        shared = self.tile_bytes(itype, block * items, buckets) + counts
        # The target `target_rows` is for dropped edges.
        shift = largest(self.target_rows // buckets, tuning.partition_rows - 1).bit_length()
        sizes, pairs = scratch.take(2 * counts), scratch.take(2 * index_bytes * self.size)
        partitions = Struct(f"Partitions<{itype}>", (sizes, _after(sizes, counts), shift))
        weights, stored = None, Struct("Constant<int>", (1,))
        if self.weights:
            weights = scratch.take(self.weights.dtype.itemsize * self.size)
            stored = Struct(f"Memory<{C_TYPES[self.weights.dtype]}>", (weights,))

        shape, tiles = (items, tuning.partition_buckets), ceil_div(self.size, block * items)
        count = Kernel(_FILE, "count_partitions", shape, block)
        place = Kernel(_FILE, "partition_edges", (*shape, shared), block, 1)
        given, blocks = (self.as_given(itype), partitions), spec.multiprocessors
        launches = [
            fill_identity(spec, counters(sizes, itype), 2 * buckets),
            launch(spec, count, tiles, *given, shared=counts, most=blocks),
            launch(spec, place, tiles, *given, pairs, weights, shared=shared, most=blocks),
        ]
        ends = [
            Struct(
                f"Endpoints<{itype}, {itype}>",
                (_after(pairs, at), 2, rows, bounds_argument("strict")),
            )
            for at, rows in ((0, self.target_rows), (index_bytes, self.source_rows))
        ]
        return self._struct(itype, ends, stored, 1), launches


def _after(pointer: Pointer, nbytes: int) -> Pointer:
    return pointer._replace(offset=(pointer.offset or 0) + nbytes)
