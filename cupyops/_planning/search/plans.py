"""Plans the kernels of search.cu. Operands: the table, the results, the queries, the sorter."""

from dataclasses import dataclass

from cupyops._core.device import DeviceSpec
from cupyops._core.dtypes import C_TYPES, DType
from cupyops._core.layout import PACK_BYTES, Layout, coalesce, reach
from cupyops._core.search import Search, compared_as
from cupyops._planning.common.loop_nest import BOUNDS
from cupyops._planning.common.plan import (
    Argument,
    Kernel,
    LaunchPlan,
    Pointer,
    Scratch,
    Struct,
    block_size,
    ceil_div,
    launch,
    offset_calculator,
    offset_type,
    round_up,
    shared_budget,
    source,
)

TABLE, RESULTS, QUERIES, SORTER = range(4)
_FILE = "search/search.cu"


@dataclass(frozen=True)
class SearchTuning:
    """Chosen on an H100 80GB HBM3."""

    threads: int = 256  # where a thread has one query, or one key to lay out
    tree_queries: int = 2**19  # fewer do not repay the launch that builds a tree ...
    tree_keys_per_query: int = 16  # ... nor do more keys than this for each
    tree_threads: int = 1024
    tree_blocks: int = 1  # on a multiprocessor
    top_bytes: int = 160 * 1024  # of shared memory; misses in flight need the rest, as L1
    node_bytes: int = 16
    bytes_in_flight: tuple[int, int] = (32, 64)  # of a thread's keys, or of its B-tree nodes


def _key(common: DType | None) -> tuple[str, int]:
    """`SearchKey` of table.cuh, and its size."""
    if common is None or common.kind == "c":
        return "WideKey", 16
    return ("u64", 8) if common.itemsize == 8 else ("u32", 4)


def _table(
    itype: str, search: Search, common: DType | None, table: Layout, sorter: Layout | None
) -> Struct:
    order = Struct("NoSorter")
    if sorter is not None:
        bounds = BOUNDS["clip" if search.mode == "clip" else "wrap"]
        order = Struct(f"Sorter<{C_TYPES[sorter.dtype]}>", (Pointer(SORTER), *sorter.steps, bounds))
    compared = "AnySign" if common is None else C_TYPES[common]
    return Struct(
        f"Table<{compared}, {C_TYPES[table.dtype]}, {order.ctype}, {itype}>",
        (Pointer(TABLE), *table.steps, table.size, order, search.right, search.may_decrease),
    )


def _plan_tree(
    spec: DeviceSpec,
    itype: str,
    common: DType | None,
    sizes: tuple[int, int],
    table: Struct,
    queries: Struct,
) -> LaunchPlan:
    """`sizes` are those of the table and of the queries."""
    tuning, (key, key_bytes), (samples, count) = spec.tuned(SearchTuning), _key(common), sizes
    node_keys = max(tuning.node_bytes // key_bytes, 2)
    padding = 8 * 8 + node_keys  # more than a key for each level of the top, and its alignment
    top_keys = min(tuning.top_bytes, shared_budget(spec, tuning.tree_blocks)) // key_bytes - padding
    widths: list[int] = []  # of the B-tree's levels, in nodes
    while samples > top_keys:
        samples //= node_keys + 1
        widths.insert(0, samples + 1)
    depth = samples.bit_length()
    ends = [round_up(samples + depth, max(node_keys, PACK_BYTES // key_bytes))]
    for width in widths:
        ends.append(ends[-1] + width * node_keys)

    scratch = Scratch()
    bounds: list[Argument] = [*ends]
    tree = Struct(
        f"Tree<{key}, {itype}, {len(widths)}, {node_keys}>",
        (scratch.take(ends[-1] * key_bytes), samples, depth, bounds),
    )
    item_bytes = key_bytes * (node_keys if widths else 1)
    items = max(1, tuning.bytes_in_flight[bool(widths)] // item_bytes)
    build = Kernel(_FILE, "build_tree", (), block_size(spec, tuning.threads))
    block = block_size(spec, tuning.tree_threads)
    descend = Kernel(_FILE, "search_tree", (items,), block, min_blocks=tuning.tree_blocks)
    launches = [
        launch(spec, build, ceil_div(ends[-1], build.block), tree, table),
        launch(
            spec,
            descend,
            ceil_div(count, block * items),
            *(Pointer(RESULTS), tree, table, queries),
            shared=ends[0] * key_bytes,
            most=spec.multiprocessors * tuning.tree_blocks,
        ),
    ]
    return LaunchPlan(launches, scratch.nbytes)


def plan_search(
    spec: DeviceSpec,
    search: Search,
    table: Layout,
    queries: Layout,
    sorter: Layout | None = None,
    no_scratch: bool = False,
) -> LaunchPlan:
    """The position of each query in a one-dimensional table, as dense int64 results."""
    if not queries.size:
        return LaunchPlan()
    tuning, common = spec.tuned(SearchTuning), compared_as(table.dtype, queries.dtype)
    loops, reader = coalesce(queries.shape, queries.steps), source(QUERIES, queries)
    itype = offset_type(spec, table.size, queries.size, reach(loops, 0))
    keys = _table(itype, search, common, table, sorter)
    sought = Struct(
        f"Queries<{reader.ctype}, {itype}, {len(loops)}>",
        (reader, offset_calculator(itype, loops), queries.size),
    )
    if (
        not no_scratch
        and queries.size >= tuning.tree_queries
        and 0 < table.size <= queries.size * tuning.tree_keys_per_query
    ):
        return _plan_tree(spec, itype, common, (table.size, queries.size), keys, sought)
    kernel = Kernel(_FILE, "search_table", (), block_size(spec, tuning.threads))
    tasks = ceil_div(queries.size, kernel.block)
    return LaunchPlan([launch(spec, kernel, tasks, Pointer(RESULTS), keys, sought)])
