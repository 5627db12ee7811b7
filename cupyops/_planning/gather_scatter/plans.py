"""Chooses how to gather and scatter rows, and plans it.

| Method | What it does                                             | Used when                    |
|--------|----------------------------------------------------------|------------------------------|
| tiles  | sums each tile's runs, then atomics; may partition first | the target has fast atomics  |
| sorted | a radix sort or a scatter plan, then reduce-by-key       | order matters; always serves |
| packed | the same, but sources and weights move in the sort       | those would miss the L2      |

A target row may take an atomic from every tile, which is too many roundings for a 16-bit sum.

Operands: the target, the table, the target's indices or their `Keyed` array, the table's indices,
and the weights.
"""

from dataclasses import replace
from typing import NamedTuple

from cupyops._core.device import DeviceSpec
from cupyops._core.dtypes import FLOATS
from cupyops._core.layout import Layout, Loop, coalesce, trips
from cupyops._core.operators import Op, accumulator
from cupyops._core.subscript import on_axis
from cupyops._core.symbolic import largest, smallest
from cupyops._planning.common.loop_nest import LoopNest
from cupyops._planning.common.plan import (
    LINE_BYTES,
    Kernel,
    LaunchPlan,
    Pointer,
    Scratch,
    Struct,
    block_size,
    ceil_div,
    launch,
    offset_type,
    resident_blocks,
    shared_budget,
    source,
)
from cupyops._planning.common.target_rows import TargetRows
from cupyops._planning.gather_scatter.edges import TARGETS, Edges, EdgeTuning
from cupyops._planning.gather_scatter.packed import PACKED_FILE, repays_packing, sorted_words
from cupyops._planning.primitives.segmented_rows import (
    IN,
    OUT,
    Columns,
    Finish,
    Output,
    RowReduction,
)
from cupyops._planning.primitives.segmented_runs import RUNS_FILE, RunsTuning, reduce_runs
from cupyops._planning.primitives.sort import KeyType, Sorted, sorted_in_scratch
from cupyops._planning.scatter.problem import Problem
from cupyops._planning.scatter.sorted import SCRATCH_PER_UPDATE
from cupyops._planning.segments.plans import Bags


class GatherScatter(NamedTuple):
    spec: DeviceSpec
    edges: Edges
    scatter: Problem  # that the gathered rows would make
    table: Layout
    columns: Columns
    itype: str

    @classmethod
    def of(
        cls, spec: DeviceSpec, op: Op, target: Layout, table: Layout, edges: Edges
    ) -> "GatherScatter":
        acc_dtype, subscript = accumulator(target.dtype), on_axis(target.shape, (edges.size,), 0)
        gathered = Layout.dense(subscript.shape, table.dtype)
        nest = LoopNest.of(spec, subscript, target, gathered, (edges.targets,))
        rows = TargetRows.of(nest)
        scatter = Problem(spec, op, acc_dtype, edges.target_bounds, nest, rows, target, gathered)

        loops = coalesce(target.shape[1:], target.steps[1:], table.steps[1:])
        steps = ([target.steps[0]], [table.steps[0]])
        columns = Columns.of(spec, loops, target, table, acc_dtype, steps, edges.size)
        farthest = largest(*[each.shape[0] * abs(each.steps[0]) for each in (target, table)])
        itype = offset_type(spec, farthest + columns.magnitude(), edges.magnitude())
        return cls(spec, edges, scatter, table, columns, itype)

    @property
    def target(self) -> Layout:
        return self.scatter.target

    @property
    def values(self) -> Struct:
        return source(IN, self.table, broadcast=self.columns.broadcasts)

    def repays_partition(self) -> bool:
        tuning, edges = self.spec.tuned(EdgeTuning), self.edges
        row_bytes = trips(self.columns.loops) * self.columns.pack * self.target.dtype.itemsize
        return (
            edges.size * row_bytes >= tuning.partition_bytes
            and row_bytes >= tuning.partition_row_bytes
            and 2 * tuning.partition_rows < edges.target_rows
            and edges.size >= tuning.partition_degree * edges.target_rows
        )

    def tile_columns(self) -> Columns:
        """Narrow tiles of a large table hit the L2 more often, unless they split cache lines."""
        columns = self.columns
        is_large = self.table.size * columns.itemsize > self.spec.l2_bytes // 2
        if is_large and self.table.strides[0] % LINE_BYTES == 0:
            while columns.can_narrow:
                columns = columns.narrowed()
        return columns

    def by_tiles(self, no_scratch: bool) -> LaunchPlan | None:
        """None if the target's atomics will not do, or a tile does not fit in shared memory."""
        spec, edges, scatter, _, _, itype = self
        tuning, dtype = spec.tuned(EdgeTuning), self.target.dtype
        is_narrow_integer = dtype.itemsize < 4 and dtype not in FLOATS
        if is_narrow_integer or scatter.atomics_lose_terms or not scatter.target_takes_atomics:
            return None
        retries_often = scatter.retries(self.target) and self.repays_partition()
        if not no_scratch and (scatter.contends(dtype) or retries_often):
            return None
        block, columns = block_size(spec, tuning.threads), self.tile_columns()
        rows = max(1, min(tuning.max_rows, tuning.registers // columns.row_registers))
        buckets, totals = block * tuning.buckets, columns.shared(spec, block)
        spare = shared_budget(spec) - totals - rows * edges.edge_bytes(itype)
        if not (items := min(tuning.items, edges.fitting_items(itype, spare, block, buckets))):
            return None
        shared = totals + edges.tile_bytes(itype, block * items + rows, buckets)
        each = min(tuning.blocks, resident_blocks(spec, block, shared))

        scratch, partitions = Scratch(), not no_scratch and self.repays_partition()
        partitioned = edges.partitioned(spec, scratch, itype) if partitions else None
        read, launches = partitioned or (edges.as_given(itype), [])

        # An odd range puts the lane groups of a warp on different banks of shared memory.
        groups, most = block // columns.lanes, items * columns.lanes
        even_share = edges.size * columns.column_tiles // (groups * each * spec.multiprocessors)
        wanted = smallest(largest(even_share + 2, tuning.min_group_range), most)
        group_range = (wanted - 1) // 2 * 2 + 1
        tasks = ceil_div(edges.size, groups * group_range) * columns.column_tiles

        target = scatter.direct.struct()
        output = Struct(
            f"AtomicOutput<{target.ctype}, {itype}>",
            (target, edges.target_rows, self.target.steps[0]),
        )
        parameters = (scatter.reducer(), rows, items, tuning.buckets, shared)
        kernel = Kernel("gather_scatter/tiles.cu", "reduce_edge_tiles", parameters, block, each)
        arguments = (columns.struct(itype), read, output, self.values, self.table.steps[0])
        last = launch(spec, kernel, tasks, *arguments, group_range, shared=shared)
        return LaunchPlan([*launches, last], scratch.nbytes)

    def by_sorting(self, planned: KeyType | None) -> LaunchPlan:
        """`planned` is the key type of a scatter plan, which has done the sorting."""
        spec, edges, _, table, _, itype = self
        if not planned and repays_packing(spec, edges):
            words = sorted_words(spec, edges, itype, self.values, table.steps[0])
            tuning = replace(
                spec.tuned(RunsTuning), registers=spec.tuned(EdgeTuning).packed_registers
            )
            return self._reduce(*words, PACKED_FILE, tuning)
        if planned:
            updates = Sorted(Pointer(TARGETS), planned, edges.size, edges.target_bounds)
            sorting, scratch = LaunchPlan(), Scratch()
        else:
            loop, axis = (
                Loop(edges.size, (0, 0, *edges.targets.steps)),
                Loop(edges.target_rows, (1,)),
            )
            nest = LoopNest([loop], [[axis]], (edges.targets,))
            updates, sorting, scratch = sorted_in_scratch(
                spec, TargetRows.of(nest), edges.target_bounds
            )
        bags = Bags(edges.sources, edges.weights, edges.source_bounds)
        rows = bags.rows(itype, self.values, edges.source_rows, table.steps[0])
        return self._reduce(sorting, scratch, updates.runs(itype), rows)

    def _reduce(
        self,
        sorting: LaunchPlan,
        scratch: Scratch,
        runs: Struct,
        rows: Struct,
        file: str = RUNS_FILE,
        tuning: RunsTuning | None = None,
    ) -> LaunchPlan:
        """`scratch` is what is still in use after the sort."""
        spec, edges, scatter, _, columns, itype = self
        output = Output(Finish.MERGE, Pointer(OUT), edges.target_rows, self.target.steps[0])
        work = RowReduction(scatter.reducer(), itype, columns, rows, output)
        budget = SCRATCH_PER_UPDATE * edges.size - scratch.nbytes
        launches = reduce_runs(spec, scratch, work, runs, edges.size, budget, file, tuning)
        return LaunchPlan([*sorting.launches, *launches], max(sorting.scratch, scratch.nbytes))
