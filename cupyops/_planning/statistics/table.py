"""Plans reducers by ids on tables of cells, in shared and in global memory (table.cu)."""

from typing import NamedTuple

from cupyops._core.layout import PACK_BYTES, Layout, Loop
from cupyops._core.symbolic import gcd, largest, smallest
from cupyops._planning.common.plan import (
    Kernel,
    LaunchPlan,
    Scratch,
    Struct,
    block_size,
    ceil_div,
    launch,
    offset_size,
    power_of_two_above,
    power_of_two_below,
    resident_blocks,
    round_up,
    shape,
    shared_budget,
    strides,
)
from cupyops._planning.common.small import is_small
from cupyops._planning.primitives.fill import fill_identity
from cupyops._planning.primitives.segmented_rows import IN, OUT
from cupyops._planning.statistics.problem import SCRATCH_PER_ROW
from cupyops._planning.statistics.reducers import MOMENT_CELLS, Cell, Fusion, Reducer
from cupyops._planning.statistics.tuning import StatisticsTuning

_FILE = "statistics/table.cu"
_BANDS = 3  # `Band::kCount` of moments.cuh
_LENGTH_UNIT = 4  # an array of this many cells or tags ends on a pack


class Cells(NamedTuple):
    """The `CellArrays` of cells.cuh."""

    ctype: str
    nbytes: int  # for each index

    @classmethod
    def of(cls, fusion: Fusion, is_compact: bool = False, is_global: bool = False) -> "Cells":
        """Compact cells hold moments in fewer bytes, but are slower where many updates meet.

        Only global cells have every band of magnitudes; a block sends the rare ones straight there.
        """

        def cell(reducer: Reducer) -> tuple[str, int]:
            kind, nbytes = reducer.cell, reducer.nbytes
            sums_bytes = 16 + 2 * reducer.alignment  # two sums, the shift and the count
            if kind is Cell.BANDED_SUMS and is_global:
                nbytes = _BANDS * sums_bytes
            elif kind in MOMENT_CELLS:
                is_swapped = is_compact and nbytes <= fusion.problem.spec.max_swap_bytes
                kind, nbytes = (
                    (Cell.SWAPPED, nbytes) if is_swapped else (Cell.SHIFTED_SUMS, sums_bytes)
                )
            return f"{kind}<{reducer.ctype}>", nbytes

        names, sizes = zip(*map(cell, fusion.reducers), strict=True)
        return cls(f"CellArrays<{', '.join(names)}>", sum(sizes))


class _BlockTable(NamedTuple):
    """The `BlockTable` of table.cu."""

    fusion: Fusion
    cells: Cells
    blocks: int  # on a multiprocessor
    is_cached: bool

    @classmethod
    def of(cls, fusion: Fusion) -> "_BlockTable":
        """An entry for each segment, if that fits and is worth the time to clear and flush it."""
        problem, cells = fusion.problem, Cells.of(fusion)
        spec, tuning = problem.spec, problem.spec.tuned(StatisticsTuning)
        cached = cls(fusion, cells, tuning.blocks, is_cached=True)
        if is_small(spec, problem.rows, problem.width):
            return cached
        if problem.size * spec.multiprocessors > problem.data.size:
            return cached
        compact = Cells.of(fusion, is_compact=True)
        # One large block has room for more copies, which ids in no order need.
        choices = [(cells, tuning.blocks if problem.is_image else 1), (cells, 1), (compact, 1)]
        tables = (cls(fusion, *choice, is_cached=False) for choice in choices)
        return next(
            (each for each in tables if each.entry_bytes * each.entries <= each.room), cached
        )

    @property
    def tuning(self) -> StatisticsTuning:
        return self.fusion.problem.spec.tuned(StatisticsTuning)

    @property
    def tag_bytes(self) -> int:
        return offset_size(self.fusion.itype)

    @property
    def entry_bytes(self) -> int:
        return self.cells.nbytes + self.is_cached * self.tag_bytes

    @property
    def hot_key_bytes(self) -> int:
        return self.tag_bytes + self.tuning.hot_replicas * self.cells.nbytes

    @property
    def hot_keys(self) -> int:
        budget = shared_budget(self.fusion.problem.spec, self.blocks) // self.tuning.hot_share
        fits = power_of_two_below(min(self.tuning.hot_keys, budget // self.hot_key_bytes))
        return max(_LENGTH_UNIT, fits)

    @property
    def room(self) -> int:
        """The bytes that are left for entries."""
        budget = shared_budget(self.fusion.problem.spec, self.blocks)
        left = budget - self.hot_keys * self.hot_key_bytes
        return min(left, self.tuning.cache_bytes) if self.is_cached else left

    @property
    def entries(self) -> int:
        problem = self.fusion.problem
        if not self.is_cached:
            return round_up(problem.size, _LENGTH_UNIT)
        wanted = power_of_two_above(smallest(problem.size, problem.rows))
        return largest(
            _LENGTH_UNIT, smallest(wanted, power_of_two_below(self.room // self.entry_bytes))
        )

    @property
    def copies(self) -> int:
        fits, used = self.room // self.entry_bytes, self.fusion.problem.rows
        return power_of_two_below(
            smallest(smallest(fits, used) // self.entries, self.tuning.max_copies)
        )

    @property
    def nbytes(self) -> int:
        each = self.entry_bytes + (self.copies - 1) * self.cells.nbytes
        return self.hot_keys * self.hot_key_bytes + self.entries * each

    def struct(self) -> Struct:
        hot = f"{self.hot_keys.bit_length() - 1}, {self.tuning.hot_replicas}"
        types = f"{self.cells.ctype}, {self.fusion.itype}, {str(self.is_cached).lower()}, {hot}"
        return Struct(f"BlockTable<{types}>", (self.entries, self.copies.bit_length() - 1))


def suits_table(fusion: Fusion) -> bool:
    """A block reads one column, so wide rows are better sorted, unless columns are contiguous."""
    problem, table = fusion.problem, _BlockTable.of(fusion)
    spec, tuning = problem.spec, table.tuning
    if not fusion.has_cells or table.nbytes > shared_budget(spec):
        return False
    widest = (
        tuning.image_width if problem.is_image else 1 if table.is_cached else tuning.table_width
    )
    return (
        problem.width <= widest
        or (problem.key is None and problem.data.size <= tuning.table_elements)
        or 0 < abs(problem.row_loops[-1].steps[0]) < abs(problem.column_loops[-1].steps[IN])
    )


def beats_scatters(fusion: Fusion) -> bool:
    """Whether a table is faster than one scatter for the totals and another for the counts."""
    problem = fusion.problem
    return suits_table(fusion) and (
        problem.is_image
        or is_small(problem.spec, problem.rows, problem.width)
        or (problem.width == 1 and not _BlockTable.of(fusion).is_cached)
    )


def _is_packed(array: Layout, rows: list[Loop], strip: int, *other_steps: int) -> bool:
    """Whether each strip of rows, but for a last one that is short, is an aligned pack."""
    *outer, (extent, (step,)) = rows
    unit = min(strip, PACK_BYTES // array.dtype.itemsize)
    starts = (array.address // array.dtype.itemsize, *[loop.steps[0] for loop in outer])
    is_aligned = gcd(unit, *starts, *other_steps) == unit
    return step == 1 and is_aligned and not (outer and extent % strip)


def plan_table(fusion: Fusion) -> LaunchPlan:
    problem, itype, table = fusion.problem, fusion.itype, _BlockTable.of(fusion)
    spec, tuning = problem.spec, problem.spec.tuned(StatisticsTuning)
    rows, width, loops = problem.rows, problem.width, problem.column_loops
    block = block_size(spec, tuning.threads * tuning.blocks // table.blocks)
    resident = min(table.blocks, resident_blocks(spec, block))
    strip, items = tuning.strips[problem.is_image]
    ranges = largest(1, resident * spec.multiprocessors // width)
    range_size = round_up(ceil_div(rows, ranges), block * strip * items)
    ranges = ceil_div(rows, range_size)

    cells, count, scratch = Cells.of(fusion, is_global=True), problem.result.size, Scratch()
    spare = smallest(tuning.global_bytes, SCRATCH_PER_ROW * rows) // (count * cells.nbytes)
    copies = largest(1, smallest(spare, ranges, tuning.max_global_copies))
    length = round_up(copies * count, _LENGTH_UNIT)
    arrays = Struct(cells.ctype, (scratch.take(length * cells.nbytes), length))
    totals = Struct(f"GlobalTable<{cells.ctype}>", (arrays, count, copies))

    ids, id_loops = problem.segments, problem.id_loops
    packed = (False, False)
    if not is_small(spec, rows, width):
        steps = [loop.steps[IN] for loop in loops]
        packed = (
            _is_packed(problem.data, problem.row_loops, strip, *steps),
            _is_packed(ids, id_loops, strip),
        )
    places = (shape(itype, loops), strides(itype, loops, OUT), strides(itype, loops, IN))
    columns = Struct(f"TableColumns<{itype}, {len(loops)}>", (width, problem.segment_step, *places))
    parameters = (fusion.ctype, strip, items, *packed)
    reduce = Kernel(_FILE, "reduce_by_ids", parameters, block, resident)
    arguments = (fusion.rows(), problem.labels(itype), columns, table.struct(), totals, range_size)

    threads = block_size(spec)
    finalize = Kernel(_FILE, "finalize_table", (fusion.ctype,), threads)
    launches = [
        fill_identity(spec, totals, count * copies, _FILE),
        launch(spec, reduce, ranges * width, *arguments, shared=table.nbytes),
        launch(spec, finalize, ceil_div(count, threads), totals, fusion.results()),
    ]
    return LaunchPlan(launches, scratch.nbytes)
