"""Plans argmax and argmin. A line is a set of elements that are reduced together."""

from dataclasses import dataclass
from typing import NamedTuple

from cupyops._core.device import DeviceSpec
from cupyops._core.dtypes import C_TYPES
from cupyops._core.layout import (
    PACK_BYTES,
    Layout,
    Loop,
    Shape,
    coalesce,
    dense_steps,
    reach,
    trips,
    widest_pack,
)
from cupyops._core.symbolic import largest, smallest
from cupyops._planning.common.plan import (
    Kernel,
    Launch,
    LaunchPlan,
    Pointer,
    Scratch,
    Struct,
    bits_above,
    ceil_div,
    fast_divmod,
    items_in_flight,
    launch,
    offset_calculator,
    offset_size,
    offset_type,
    power_of_two_block,
    round_up,
    strides,
)
from cupyops._planning.common.small import is_small

# The operands, and the steps of each loop. Along a line, the second step is that of the position.
_INPUT, _OUTPUT = range(2)


@dataclass(frozen=True)
class ArgmaxTuning:
    """The numbers were chosen on an H100 80GB HBM3."""

    packs: int = 4  # that a thread loads at a time
    short_packs: int = 2  # the same in a row of whole packs, of at most `short_row_bytes`
    long_packs: int = 8  # the same in a row of more than `long_row_bytes`
    row_elements: int = 16  # the same along a row that is not contiguous
    short_row_bytes: int = 128
    long_row_bytes: int = 2**17
    chunks: int = 8  # such loads for a thread, unless the device would be left idle
    row_lanes: int = 4  # min threads along a row that gives each a whole load
    column_groups: int = 32  # min threads across neighbouring columns
    column_pack: int = 8  # max columns for a thread
    blocks: int = 16  # lines are split if there are fewer blocks for each multiprocessor
    packed_column_blocks: int = 4  # the same where threads take packs of columns
    part_chunks: int = 4  # min loads for a thread in a part of a line


class _Scan(NamedTuple):
    """A scanner of argmax.cu, and what the tiling depends on."""

    scanner: Struct
    units: int  # in a line
    items: int  # units that a thread loads at a time
    pack: int = 1  # lines that a thread takes at once
    width: int = 0  # threads that can read neighbouring lines; 0 if they read along a line


class _Tiling(NamedTuple):
    lane_bits: int
    tiles: int
    parts: int
    part_units: int


def plan_argmax(spec: DeviceSpec, is_max: bool, axes: Shape, a: Layout, out: Layout) -> LaunchPlan:
    """Operands: a, and the integer `out`, which may keep the reduced axes."""
    if not out.size:
        return LaunchPlan()
    outer, inner = _loops(a, axes, out)
    reaches = [reach(outer + inner, _INPUT), reach(outer, _OUTPUT)]
    planner = _Planner(spec, a, out, outer, offset_type(spec, a.size, *reaches))
    return planner.plan(planner.scan(is_max, inner))


def _loops(a: Layout, axes: Shape, out: Layout) -> tuple[list[Loop], list[Loop]]:
    """The loops over lines and those along a line, each in the input's memory order."""

    def nest(chosen: list[int], second_steps: Shape) -> list[Loop]:
        loops = [(a.shape[i], steps[i], step) for i, step in zip(chosen, second_steps, strict=True)]
        loops.sort(key=lambda loop: (loop[1] != 0, -abs(loop[1])))
        return coalesce(*[[loop[column] for loop in loops] for column in range(3)])

    steps, kept = a.steps, [axis for axis in range(len(a.shape)) if axis not in axes]
    out_steps = out.steps if len(out.shape) == len(kept) else tuple(out.steps[i] for i in kept)
    return nest(kept, out_steps), nest([*axes], dense_steps(tuple(a.shape[i] for i in axes)))


class _Planner:
    def __init__(
        self, spec: DeviceSpec, a: Layout, out: Layout, outer: list[Loop], itype: str
    ) -> None:
        self.spec, self.a, self.out, self.outer, self.itype = spec, a, out, outer, itype
        self.tuning = spec.tuned(ArgmaxTuning)
        self.block = power_of_two_block(spec)
        self.lines = trips(outer)
        self.best_bytes = 2 * max(a.dtype.itemsize, offset_size(itype))

    def scan(self, is_max: bool, inner: list[Loop]) -> _Scan:
        a, tuning, itype = self.a, self.tuning, self.itype
        length, full_pack = trips(inner), PACK_BYTES // a.dtype.itemsize
        types = f"{C_TYPES[a.dtype]}, {str(is_max).lower()}"
        starts = offset_calculator(itype, self.outer, _INPUT)
        *slabs, across = self.outer
        along, beside = inner[-1].steps[_INPUT], across.steps[_INPUT]

        def input_steps(loops: list[Loop]) -> list[int]:
            return [loop.steps[_INPUT] for loop in loops]

        is_general = is_small(self.spec, self.lines, length)
        if len(inner) == 1 and along == 1:
            is_whole = widest_pack(a, length, *input_steps(self.outer)) == full_pack
            items = tuning.packs if is_general else self._row_packs(length, is_whole)
            name = f"argmax::RowScanner<{types}, {items}, {itype}, {len(self.outer)}>"
            scanner = Struct(name, (Pointer(_INPUT), starts, length))
            return _Scan(scanner, ceil_div(length, full_pack), items)

        is_column = length == 1 or 0 < abs(beside) < abs(along)
        pack = min(full_pack, tuning.column_pack) if is_column and beside == 1 else 1
        if pack > 1 and widest_pack(a, across.extent, *input_steps(slabs + inner)) < pack:
            pack = 1
        elements = items_in_flight(self.spec) if is_column or is_general else tuning.row_elements
        items = tuning.packs if pack > 1 else elements
        ranks = f"{len(self.outer)}, {len(inner)}"
        along_line = (offset_calculator(itype, inner, _INPUT), strides(itype, inner, _OUTPUT))
        scanner = Struct(
            f"argmax::StridedScanner<{types}, {items}, {pack}, {itype}, {ranks}>",
            (Pointer(_INPUT), starts, *along_line),
        )
        return _Scan(scanner, length, items, pack, across.extent // pack if is_column else 0)

    def _row_packs(self, length: int, is_whole: bool) -> int:
        tuning, nbytes = self.tuning, length * self.a.dtype.itemsize
        if is_whole and nbytes <= tuning.short_row_bytes:
            return tuning.short_packs
        return tuning.long_packs if nbytes > tuning.long_row_bytes else tuning.packs

    def plan(self, scan: _Scan) -> LaunchPlan:
        tiling = self._tiling(scan, may_split=True)
        if tiling.parts == 1:
            return LaunchPlan([self._launch(scan, tiling, Pointer(_OUTPUT))])  # which it ignores
        scratch, items = Scratch(), self.tuning.packs
        candidates = scratch.take(self.lines * tiling.parts * self.best_bytes)
        name = f"argmax::PartScanner<{C_TYPES[self.a.dtype]}, {items}, {self.itype}>"
        merge = _Scan(Struct(name, (candidates, tiling.parts)), tiling.parts, items)
        launches = [
            self._launch(scan, tiling, candidates),
            self._launch(merge, self._tiling(merge, may_split=False), candidates),
        ]
        return LaunchPlan(launches, scratch.nbytes)

    def _tiling(self, scan: _Scan, may_split: bool) -> _Tiling:
        """Few threads to a line need little merging; more are taken if the device would idle."""
        spec, tuning = self.spec, self.tuning
        groups, chunks = self.lines // scan.pack, ceil_div(scan.units, scan.items)
        block_bits = bits_above(self.block)
        if scan.width:
            across_bits = bits_above(smallest(scan.width, tuning.column_groups, self.block))
            fewest, most_bits = ceil_div(spec.warp_size, 1 << across_bits), block_bits - across_bits
        else:
            fewest, most_bits = tuning.row_lanes, block_bits
        to_fill = spec.multiprocessors * spec.max_threads_per_multiprocessor // groups
        lanes = smallest(chunks, largest(fewest, chunks // tuning.chunks, to_fill))
        lane_bits = smallest(bits_above(lanes), most_bits)
        tiles = ceil_div(groups, 1 << block_bits - lane_bits)
        blocks = tuning.packed_column_blocks if scan.pack > 1 else tuning.blocks
        wanted = spec.multiprocessors * blocks // tiles
        parts = smallest(wanted, chunks // (tuning.part_chunks << lane_bits)) if may_split else 1
        if parts <= 1:
            return _Tiling(lane_bits, tiles, 1, scan.units)
        part_units = round_up(ceil_div(scan.units, parts), scan.items << lane_bits)
        return _Tiling(lane_bits, tiles, ceil_div(scan.units, part_units), part_units)

    def _launch(self, scan: _Scan, tiling: _Tiling, candidates: Pointer) -> Launch:
        itype, (lane_bits, tiles, parts, part_units) = self.itype, tiling
        first_lane_bit = bits_above(self.block) - lane_bits if scan.width else 0
        divided = (fast_divmod(itype, tiles), parts, part_units, first_lane_bit, lane_bits)
        parameters = (C_TYPES[self.out.dtype], self.best_bytes)
        return launch(
            self.spec,
            Kernel("selection/argmax.cu", "arg_reduce", parameters, self.block),
            tiles * parts,
            scan.scanner,
            Struct(f"argmax::Tiling<{itype}>", (self.lines, scan.units, *divided)),
            candidates,
            Pointer(_OUTPUT),
            offset_calculator(itype, self.outer, _OUTPUT),
            shared=self.block * self.best_bytes,
        )
