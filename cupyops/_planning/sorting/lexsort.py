"""Plans `lexsort` (sorting/lexsort.cu)."""

from cupyops._core.device import DeviceSpec
from cupyops._core.dtypes import BOOL, C_TYPES, UINT8
from cupyops._core.layout import Layout, coalesce, reach, trips
from cupyops._core.symbolic import largest, smallest
from cupyops._planning.common.plan import (
    Kernel,
    LaunchPlan,
    Pointer,
    Scratch,
    Struct,
    block_size,
    ceil_div,
    fast_divmod,
    items_in_flight,
    launch,
    offset_calculator,
    offset_type,
    resident_blocks,
)
from cupyops._planning.primitives.fill import counters, fill_identity
from cupyops._planning.primitives.lines_sort import sort_items
from cupyops._planning.primitives.lines_sort.problem import Room, Sorting

_FILE = "sorting/lexsort.cu"
_ORDER = Pointer(1)
_WORD_BYTES, _RANGE_WORDS = 8, 3


def plan_lexsort(spec: DeviceSpec, keys: Layout, is_first: bool) -> LaunchPlan:
    """Operands: the keys along axis 0, and the dense order.

    That is the order by less significant keys, unless these are the first.
    """
    (rows, *shape), (step, *steps) = keys.shape, keys.steps
    loops, length = coalesce(shape, steps), shape[-1]
    size, itemsize = trips(loops), keys.dtype.itemsize
    itype = offset_type(spec, size, 2 * length, reach(loops, 0))
    half = 8 * _WORD_BYTES // 2  # a word holds a position below some bits of the keys
    key_bits = half if length <= 2**half else half // 2
    position_bits = 8 * _WORD_BYTES - key_bits
    fields = rows * ceil_div(itemsize, _WORD_BYTES)

    scratch = Scratch()
    ranges, is_needed = scratch.take(fields * _RANGE_WORDS * _WORD_BYTES), scratch.take(4)
    ctype = C_TYPES[UINT8 if keys.dtype == BOOL else keys.dtype]
    described = (Pointer(0), step, offset_calculator(itype, loops), size, fields, ranges)
    packed = Struct(f"Fields<{ctype}, {itype}, {len(loops)}>", described)
    order = (_ORDER, is_needed, size // length, length)
    argument = Struct(f"PackedOrder<{itype}, {position_bits}>", order)
    rooms = (None, Room(_ORDER, _WORD_BYTES))
    sizes = (size // length, length, _WORD_BYTES, key_bits)
    sorting = Sorting(argument, itype, *sizes, _FILE, is_in_place=True, rooms=rooms)

    block, items = block_size(spec), items_in_flight(spec)
    tiles = ceil_div(size, block * items)
    resident = spec.multiprocessors * resident_blocks(spec, block)
    shares = smallest(tiles, largest(resident // fields, 1))
    measure = Kernel(_FILE, "measure_fields", (items,), block)
    pack = Kernel(_FILE, "pack_fields", (items,), block)
    launches = [
        fill_identity(spec, counters(ranges, "u64"), fields * _RANGE_WORDS),
        launch(spec, measure, fields * shares, packed, shares),
    ]
    sort = sort_items(spec, scratch, sorting)
    for first_bit in range(0, int(rows) * 8 * itemsize, key_bits):
        starts = int(is_first and not first_bit)
        arguments = (packed, argument, fast_divmod(itype, length), first_bit, starts)
        launches += [launch(spec, pack, tiles, *arguments, most=resident), *sort]
    return LaunchPlan(launches, scratch.nbytes)
