"""Plans the kernels of search.cu. Operands: the table, the results, the queries, the sorter.

Methods:

  binary search  In place, for few queries, or few for the table's size.
  static tree    Many queries. A binary top in shared memory stands over a B-tree of 32-byte nodes.
                 If the table is much longer than the queries, the tree holds only a sample of it.
"""

from dataclasses import dataclass

from cupyops._core.device import DeviceSpec
from cupyops._core.dtypes import C_TYPES, COMPLEX128, INT32, DType
from cupyops._core.layout import PACK_BYTES, Layout, coalesce, reach
from cupyops._core.search import Search, compared_as
from cupyops._core.symbolic import largest
from cupyops._planning.common.checks import bounds_argument
from cupyops._planning.common.plan import (
    Argument,
    Kernel,
    LaunchPlan,
    Pointer,
    Scratch,
    Struct,
    block_size,
    ceil_div,
    items_in_flight,
    launch,
    offset_calculator,
    offset_type,
    power_of_two_above,
    round_up,
    shared_budget,
    source,
)

TABLE, RESULTS, QUERIES, SORTER = range(4)
_FILE = "search/search.cu"
_NODE_BYTES = 2 * PACK_BYTES  # a sector
_MAX_DEPTH = 8 * INT32.itemsize  # of the top, whose levels each have up to one key of padding


@dataclass(frozen=True)
class SearchTuning:
    """Chosen on an H100 80GB HBM3."""

    tree_queries: int = 2**19  # fewer do not repay the launch that builds a tree
    whole_keys_per_query: int = 2  # a longer table does not repay having all its keys in the tree,
    queries_per_key: int = 4  # which then has one for this many queries, or fewer
    tree_threads: int = 1024  # of the one block on a multiprocessor
    top_bytes: int = 2**18  # of shared memory, or as much as the device has
    bytes_in_flight: tuple[int, int] = (32, 64)  # of a thread's keys, or of its B-tree nodes


def _key(common: DType | None) -> tuple[str, int]:
    """`SearchKey` of table.cuh, and its size."""
    if common is None or common == COMPLEX128:
        return "DoubleKey", 16
    return ("u64", 8) if common.itemsize == 8 else ("u32", 4)


def _table(
    itype: str, search: Search, common: DType | None, table: Layout, sorter: Layout | None
) -> Struct:
    order = Struct("NoSorter")
    if sorter is not None:
        bounds = bounds_argument(search.bounds)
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
    node_keys, leaf = _NODE_BYTES // key_bytes, 1
    if has_leaves := samples > count * tuning.whole_keys_per_query:
        leaf = power_of_two_above(samples * tuning.queries_per_key // count)
        samples //= leaf
    top_keys = min(tuning.top_bytes, shared_budget(spec)) // key_bytes - _MAX_DEPTH - node_keys
    widths: list[int] = []  # of the B-tree's levels, in nodes
    while samples > top_keys:
        samples //= node_keys + 1
        widths.insert(0, samples + 1)
    depth = samples.bit_length()
    ends = [round_up(samples + depth, node_keys)]
    for width in widths:
        ends.append(ends[-1] + width * node_keys)

    scratch = Scratch()
    bounds: list[Argument] = [*ends]
    tree = Struct(
        f"Tree<{key}, {itype}, {len(widths)}, {node_keys}>",
        (scratch.take(ends[-1] * key_bytes), leaf, samples, depth, bounds),
    )
    item_bytes = key_bytes * (node_keys if widths or has_leaves else 1)
    items = max(1, tuning.bytes_in_flight[item_bytes > key_bytes] // item_bytes)
    build = Kernel(_FILE, "build_tree", (), block_size(spec))
    block = block_size(spec, tuning.tree_threads)
    descend = Kernel(_FILE, "search_tree", (items, has_leaves), block, min_blocks=1)
    launches = [
        launch(spec, build, ceil_div(ends[-1], build.block), tree, table),
        launch(
            spec,
            descend,
            ceil_div(count, block * items),
            *(Pointer(RESULTS), tree, table, queries),
            shared=ends[0] * key_bytes,
            most=spec.multiprocessors,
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
    if table.size and queries.size >= tuning.tree_queries and not no_scratch:
        return _plan_tree(spec, itype, common, (table.size, queries.size), keys, sought)
    kernel = Kernel(_FILE, "search_table", (), block_size(spec))
    # A check of a table's order rides on this launch, and a long table needs a large grid for that.
    checked = table.size // items_in_flight(spec) if search.may_decrease else 0
    tasks = ceil_div(largest(queries.size, checked), kernel.block)
    return LaunchPlan([launch(spec, kernel, tasks, Pointer(RESULTS), keys, sought)])
