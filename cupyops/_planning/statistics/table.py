"""Plans reducers by ids on tables of cells, in shared and in global memory (table.cu)."""

from typing import NamedTuple

from cupyops._core.dtypes import C_TYPES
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
    offset_calculator,
    power_of_two_above,
    power_of_two_below,
    resident_blocks,
    round_up,
    shape,
    shared_budget,
    source,
    strides,
)
from cupyops._planning.common.small import is_small
from cupyops._planning.segments.rows import IN, OUT
from cupyops._planning.statistics.problem import SCRATCH_PER_ROW, SEGMENTS
from cupyops._planning.statistics.reducers import Cell, Fusion, Reducer
from cupyops._planning.statistics.tuning import StatisticsTuning

_FILE = "statistics/table.cu"
_LENGTH_UNIT = 4  # an array of this many cells or tags ends on a pack


class _Cells(NamedTuple):
    """The `CellArrays` of cells.cuh."""

    ctype: str
    nbytes: int  # for each index

    @classmethod
    def of(cls, fusion: Fusion, is_shared: bool) -> "_Cells":
        spec = fusion.problem.spec

        def cell(reducer: Reducer) -> tuple[str, int]:
            kind, nbytes = reducer.cell, reducer.nbytes
            if kind is Cell.SHIFTED_SUMS:
                swaps = spec.tuned(StatisticsTuning).swap_moments
                if is_shared and nbytes <= spec.max_swap_bytes and swaps:
                    kind = Cell.SWAPPED
                else:
                    nbytes = 16 + 2 * reducer.alignment  # two sums, the shift and the count
            return f"{kind}<{reducer.ctype}>", nbytes

        names, sizes = zip(*map(cell, fusion.reducers), strict=True)
        return cls(f"CellArrays<{', '.join(names)}>", sum(sizes))


class _BlockTable(NamedTuple):
    """The `BlockTable` of table.cu."""

    struct: Struct
    nbytes: int
    blocks: int  # on a multiprocessor
    is_cached: bool

    @classmethod
    def of(cls, fusion: Fusion) -> "_BlockTable":
        problem, cells = fusion.problem, _Cells.of(fusion, is_shared=True)
        spec, tuning = problem.spec, problem.spec.tuned(StatisticsTuning)
        tag_bytes, blocks = int(fusion.itype[1:]) // 8, tuning.blocks
        hot_key_bytes = tag_bytes + tuning.hot_replicas * cells.nbytes
        hot_keys = min(tuning.hot_keys, shared_budget(spec, blocks) // 4 // hot_key_bytes)
        hot_keys = max(_LENGTH_UNIT, power_of_two_below(hot_keys))

        def room(blocks: int) -> int:
            return shared_budget(spec, blocks) - hot_keys * hot_key_bytes

        # An entry for each segment must fit, and be worth the time to clear and to flush it.
        entries = round_up(problem.size, _LENGTH_UNIT)
        is_cached = (
            is_small(spec, problem.rows, problem.width)
            or entries * cells.nbytes > room(1)
            or entries * spec.multiprocessors > problem.rows * problem.width
        )
        entry_bytes = cells.nbytes + is_cached * tag_bytes
        if is_cached:
            fits = power_of_two_below(min(tuning.table_bytes, room(blocks)) // entry_bytes)
            wanted = power_of_two_above(smallest(problem.size, problem.rows))
            entries = largest(_LENGTH_UNIT, smallest(fits, wanted))
        elif entries * cells.nbytes > room(blocks):
            blocks = 1
        copies = power_of_two_below(
            smallest(
                min(tuning.table_bytes, room(blocks)) // (entries * entry_bytes),
                tuning.max_copies,
                problem.rows // entries,
            )
        )
        parameters = (cells.ctype, fusion.itype, str(is_cached).lower(), hot_keys.bit_length() - 1)
        ctype = f"BlockTable<{', '.join(map(str, parameters))}, {tuning.hot_replicas}>"
        nbytes = hot_keys * hot_key_bytes + entries * (entry_bytes + (copies - 1) * cells.nbytes)
        return cls(Struct(ctype, (entries, copies.bit_length() - 1)), nbytes, blocks, is_cached)


def suits_table(fusion: Fusion) -> bool:
    """A block reads one column, so wide rows are better sorted, unless columns are contiguous."""
    problem = fusion.problem
    spec, tuning = problem.spec, problem.spec.tuned(StatisticsTuning)
    if any(each.swap_bytes > spec.max_swap_bytes for each in fusion.reducers):
        return False
    table = _BlockTable.of(fusion)
    if table.nbytes > shared_budget(spec):
        return False
    return (
        problem.width <= (tuning.cached_table_width if table.is_cached else tuning.table_width)
        or (problem.key is None and problem.data.size <= tuning.table_elements)
        or 0 < abs(problem.row_loops[-1].steps[0]) < abs(problem.column_loops[-1].steps[IN])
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
    ranges = largest(1, resident * spec.multiprocessors // width)
    range_size = round_up(ceil_div(rows, ranges), block * tuning.strip * tuning.items)
    ranges = ceil_div(rows, range_size)

    cells, count, scratch = _Cells.of(fusion, is_shared=False), problem.result.size, Scratch()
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
            _is_packed(problem.data, problem.row_loops, tuning.strip, *steps),
            _is_packed(ids, id_loops, tuning.strip),
        )
    labels = Struct(
        f"Labels<{C_TYPES[ids.dtype]}, {itype}, {len(id_loops)}>",
        (source(SEGMENTS, ids), offset_calculator(itype, id_loops), rows, problem.size),
    )
    places = (shape(itype, loops), strides(itype, loops, OUT), strides(itype, loops, IN))
    columns = Struct(f"TableColumns<{itype}, {len(loops)}>", (width, problem.segment_step, *places))
    parameters = (fusion.ctype, tuning.strip, tuning.items, *packed)
    reduce = Kernel(_FILE, "reduce_by_ids", parameters, block, resident)
    arguments = (fusion.rows(), labels, columns, table.struct, totals, range_size)

    threads = block_size(spec, tuning.cell_threads)
    clear = Kernel(_FILE, "clear_table", (), threads)
    finalize = Kernel(_FILE, "finalize_table", (fusion.ctype,), threads)
    launches = [
        launch(spec, clear, ceil_div(length, threads * tuning.cell_items), totals),
        launch(spec, reduce, ranges * width, *arguments, shared=table.nbytes),
        launch(spec, finalize, ceil_div(count, threads), totals, fusion.results()),
    ]
    return LaunchPlan(launches, scratch.nbytes)
