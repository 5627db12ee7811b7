"""Chooses a scatter's method from its sizes, and plans those of scatter.cu.

| Method  | What it does                                        | Wins when                     |
|---------|-----------------------------------------------------|-------------------------------|
| atomic  | atomics on the target, in one launch                | there are few updates         |
| cached  | the same, behind a per-block cache of hot addresses | rows are narrow               |
| private | per-block copies of the target in shared memory     | the target is small           |
| widened | "cached" into a wide stand-in for the target        | the target can't take atomics |
| grouped | a sort, then one owner for each row                 | rows are wide; always serves  |
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from .._device import DeviceSpec
from .._dtypes import BOOL, C_TYPES, COMPLEX64, COMPLEX128, FLOAT32, HALVES, DType, is_inexact
from .._layout import CACHE_SIZE, PACK_BYTES, Layout, byte_span, coalesce, is_solid, reach
from .._operations import ARITHMETIC, Op, accumulator
from .._options import Bounds
from .._selection import Selection
from .grouped import SCRATCH_PER_UPDATE, plan_grouped
from .nest import ARRAY, DENSE, Nest
from .plan import (
    SCRATCH,
    Argument,
    Kernel,
    Launch,
    Plan,
    Pointer,
    Struct,
    block_size,
    ceil_div,
    launch,
    offset_type,
    power_of_two_below,
    resident_blocks,
    shared_budget,
    source,
    walk,
)
from .slots import Slots
from .transfer import reduction

Method: TypeAlias = Literal["atomic", "cached", "private", "widened", "grouped"]

_WORD = 4  # bytes in the narrowest true atomic
_SWAP = 8  # and in the widest compare-and-swap


@dataclass(frozen=True)
class ScatterTuning:
    """Chosen on an H100 80GB HBM3."""

    method: Method | None = None  # taken wherever it can serve
    threads: int = 256
    items: int = 8  # packs that a thread keeps in flight ...
    elements_in_flight: int = 16  # ... unless they would hold more than this
    few_elements: int = 2**16  # below this, even one hot address costs little
    grouped_row_bytes: int = 128  # from here on, sorting an index costs less than its atomics
    grouped_bytes: int = 2**25  # of values, to pay for the sort's launches
    grouped_updates: int = 2**12
    cache_threads: int = 512
    cache_blocks: int = 2  # on a multiprocessor
    cache_bytes: int = 2**14
    private_threads: int = 512
    private_blocks: int = 2  # on a multiprocessor
    private_bytes: int = 2**15  # a small target is copied until it fills this much
    private_hits: int = 4  # updates that a block must have for each cell
    merge_cells: int = 32  # in a block of `merge_partials`, when it sums many rows
    merge_threads: int = 1024
    widened_cells: int = 32  # for each updated element; beyond that, sorting is cheaper


class Problem(NamedTuple):
    spec: DeviceSpec
    op: Op
    wide: DType
    mode: Bounds
    nest: Nest
    slots: Slots
    target: Layout
    values: Layout

    @property
    def tuning(self) -> ScatterTuning:
        return self.spec.tuned(ScatterTuning)

    def reducer(self, wide: DType | None = None) -> str:
        return reduction(self.op, self.target.dtype, wide or self.wide)

    @property
    def adds(self) -> bool:
        return self.op in ("add", "subtract")

    @property
    def accumulator_takes_atomics(self) -> bool:
        return self.wide != COMPLEX128 or self.adds

    @property
    def target_takes_atomics(self) -> bool:
        """Whether no atomic could reach a byte that is not the target's."""
        itemsize = self.target.dtype.itemsize
        if itemsize >= _WORD or (itemsize == 2 and self.spec.vendor == "nvidia"):
            return self.accumulator_takes_atomics
        ends = [self.target.address + end for end in byte_span(self.target)]
        return is_solid(self.target) and all(end % _WORD == 0 for end in ends)

    def atomic_pack(self, dtype: DType) -> int:
        """The most elements of `dtype` that one atomic instruction updates."""
        if self.adds and dtype in (*HALVES, FLOAT32, COMPLEX64) and self.spec.has_vector_atomics:
            return PACK_BYTES // dtype.itemsize
        if self.adds and dtype in HALVES:
            return 2
        return _SWAP // 2 if dtype.itemsize < _WORD else 1

    def updates(self, nest: Nest, pack: int, itype: str) -> tuple[Argument, ...]:
        """The arguments of `send_updates`."""
        spacing = nest.row.extent // pack if nest.row else 1
        values = source(DENSE, self.values, spread=nest.spreads)
        return (
            values,
            nest.packed(pack).locator(itype, self.mode),
            min(spacing, self.spec.warp_size),
        )


def _atomics(
    problem: Problem, nest: Nest, to: Layout, at: Pointer, writer: str, cached: bool
) -> Launch:
    spec, tuning = problem.spec, problem.tuning
    pack = min(nest.widest_pack(to, problem.values), problem.atomic_pack(to.dtype))
    items = max(1, min(tuning.items, tuning.elements_in_flight // pack))
    itype = nest.offset_type(spec)
    ends: list[Argument] = [None, None]
    if to.dtype in HALVES and is_solid(to):
        ends = [Pointer(ARRAY, end) for end in byte_span(to)]
    arguments = (
        at,
        Struct(f"Solid<{C_TYPES[to.dtype]}>", ends),
        *problem.updates(nest, pack, itype),
    )
    parameters = (problem.reducer(), writer, pack, items)
    block = block_size(spec, tuning.cache_threads if cached else tuning.threads)
    tiles = ceil_div(nest.positions // pack, block * items)
    if not cached:
        return launch(
            spec, Kernel("scatter.cu", "scatter_atomic", parameters, block), tiles, *arguments
        )
    entry = pack * problem.wide.itemsize + int(itype[1:]) // 8
    entries = power_of_two_below(min(tuning.cache_bytes, shared_budget(spec)) // entry)
    blocks = min(tuning.cache_blocks, resident_blocks(spec, block, entries * entry))
    kernel = Kernel(
        "scatter.cu", "scatter_cached", (*parameters, entries.bit_length() - 1), block, blocks
    )
    return launch(
        spec, kernel, tiles, *arguments, shared=entries * entry, most=blocks * spec.multiprocessors
    )


def _direct(problem: Problem, cached: bool) -> Plan:
    return Plan(
        [_atomics(problem, problem.nest, problem.target, Pointer(ARRAY), problem.reducer(), cached)]
    )


def _merge(problem: Problem, partial: DType, rows: int) -> Launch:
    """Fold `rows` wide copies of the target, at the start of scratch, into the target."""
    spec, tuning, slots = problem.spec, problem.tuning, problem.slots
    many = rows >= tuning.merge_cells
    block = block_size(spec, tuning.merge_threads if many else tuning.threads)
    split = max(1, block // tuning.merge_cells) if many else 1
    loops = coalesce((slots.size, slots.row.extent), (slots.step, slots.row.steps[ARRAY]))
    offsets = walk(offset_type(spec, slots.cells, reach(loops, 0)), loops)
    kernel = Kernel(
        "partials.cu", "merge_partials", (problem.reducer(), C_TYPES[partial], split), block
    )
    arguments = (slots.first(problem.target)[0], offsets, Pointer(SCRATCH, 0), slots.cells, rows)
    shared = block * problem.wide.itemsize if many else 0
    return launch(spec, kernel, ceil_div(slots.cells, block // split), *arguments, shared=shared)


def _private(problem: Problem, forced: bool) -> Plan | None:
    spec, tuning, slots = problem.spec, problem.tuning, problem.slots
    nest, cell = slots.in_cells(), problem.wide
    counts = problem.op == "add" and problem.values.dtype == BOOL and cell.kind in "iu"
    if counts and nest.offset_type(spec) == "i32":  # shared memory adds only 32 bits natively
        cell = np.dtype(np.uint32)
    nbytes = slots.cells * cell.itemsize
    if nbytes > shared_budget(spec) or not problem.accumulator_takes_atomics:
        return None
    room = min(tuning.private_bytes, shared_budget(spec))
    copies = min(spec.warp_size, power_of_two_below(room // nbytes))
    each = min(tuning.private_blocks, resident_blocks(spec, spec.warp_size, nbytes * copies))
    block = block_size(spec, tuning.private_threads * tuning.private_blocks // each)
    tiles = ceil_div(nest.positions, block * tuning.items)
    affordable = min(
        nest.positions // (tuning.private_hits * slots.cells),
        SCRATCH_PER_UPDATE * slots.updates.positions // nbytes,
    )
    if affordable < min(tiles, spec.multiprocessors // 2) and not forced:
        return None
    kernel = Kernel(
        "scatter.cu", "scatter_private", (problem.reducer(cell), tuning.items), block, each
    )
    cells = (Pointer(SCRATCH, 0), slots.cells, copies, slots.origin * slots.row.extent)
    updates = problem.updates(nest, 1, nest.offset_type(spec))
    most = max(1, min(affordable, each * spec.multiprocessors))
    first = launch(spec, kernel, tiles, *cells, *updates, shared=nbytes * copies, most=most)
    return Plan([first, _merge(problem, cell, first.grid)], first.grid * nbytes)


def _widened(problem: Problem) -> Plan:
    spec, slots, wide = problem.spec, problem.slots, problem.wide
    kernel = Kernel(
        "partials.cu",
        "fill_identity",
        (problem.reducer(),),
        block_size(spec, problem.tuning.threads),
    )
    tasks = ceil_div(slots.cells, kernel.block * problem.tuning.items)
    origin = slots.origin * slots.row.extent * wide.itemsize
    stand_in = Layout.dense((slots.cells,), wide).shifted(origin)
    writer = reduction(problem.op, problem.target.dtype, wide, element=wide)
    cached = problem.nest.positions >= problem.tuning.few_elements
    launches = [
        launch(spec, kernel, tasks, Pointer(SCRATCH, 0), slots.cells),
        _atomics(problem, slots.in_cells(), stand_in, Pointer(SCRATCH, origin), writer, cached),
        _merge(problem, wide, 1),
    ]
    return Plan(launches, slots.cells * wide.itemsize)


def _preferences(problem: Problem, extra_budget: int) -> list[Method]:
    """The methods worth trying, best first."""
    tuning, slots, elements = problem.tuning, problem.slots, problem.nest.positions
    itemsize, updates = problem.target.dtype.itemsize, slots.updates.positions
    if (
        slots.row.extent * itemsize >= tuning.grouped_row_bytes
        and elements * itemsize >= tuning.grouped_bytes
        and updates >= tuning.grouped_updates
    ):
        return []
    methods: list[Method] = (
        ["atomic", "private"] if elements < tuning.few_elements else ["private", "cached"]
    )
    if (
        slots.cells * problem.wide.itemsize <= SCRATCH_PER_UPDATE * updates + extra_budget
        and slots.cells <= tuning.widened_cells * max(elements, tuning.few_elements)
    ):
        methods.append("widened")
    return methods


class Request(NamedTuple):
    """What the caller asked of a scatter."""

    op: Op
    mode: Bounds
    deterministic: bool = False
    accumulate: DType | None = None
    frugal: bool = False  # scratch could not be had: use none if any method can do without


@lru_cache(CACHE_SIZE)
def plan_reduction(
    spec: DeviceSpec,
    selection: Selection,
    request: Request,
    target: Layout,
    values: Layout,
    *indices: Layout,
) -> Plan:
    """`op.at(target, key, values)`. Operands: target, values, the indices."""
    if 0 in selection.shape or not target.size:
        return Plan()
    op, mode, deterministic, accumulate, frugal = request
    nest = Nest.of(selection, target, values, indices)
    wide = accumulator(target.dtype, accumulate)
    problem = Problem(spec, op, wide, mode, nest, Slots.of(nest), target, values)

    order_matters = op in ARITHMETIC and is_inexact(target.dtype)
    rounds_once = order_matters and accumulate is not None and wide != target.dtype
    extra_budget = target.size * wide.itemsize if rounds_once or deterministic else 0
    forced = "atomic" if frugal else problem.tuning.method
    methods = [*([forced] if forced else []), *_preferences(problem, extra_budget)]
    for method in () if deterministic and order_matters else methods:
        if method == "grouped":
            break
        if method in ("atomic", "cached") and problem.target_takes_atomics and not rounds_once:
            return _direct(problem, cached=method == "cached")
        if method == "private" and (plan := _private(problem, forced=method == forced)):
            return plan
        if method == "widened" and problem.accumulator_takes_atomics:
            return _widened(problem)
    return plan_grouped(spec, op, wide, mode, problem.slots, target, values, extra_budget)
