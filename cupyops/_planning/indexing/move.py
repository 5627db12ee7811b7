"""Plans what gathers and plain scatters have in common (move.cu).

Methods:

  plain   The default, in the widest packs that alignment allows.
  staged  Through shared memory, when indices jump about inside one long row.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from cupyops._core.device import DeviceSpec
from cupyops._core.layout import PACK_BYTES, Layout, Loop, never_revisits, trips
from cupyops._core.options import Bounds
from cupyops._core.subscript import Subscript
from cupyops._planning.common.loop_nest import ARRAY, DENSE, LoopNest
from cupyops._planning.common.plan import (
    Argument,
    Kernel,
    LaunchPlan,
    Struct,
    block_size,
    ceil_div,
    items_in_flight,
    launch,
    lives_in_l2,
    offset_calculator,
    power_of_two_above,
    resident_blocks,
    round_up,
    shared_budget,
)
from cupyops._planning.common.transfer import Transfer


@dataclass(frozen=True)
class MoveTuning:
    """Chosen on an H100 80GB HBM3."""

    bytes_in_flight: int = 32  # the most for a thread
    index_items: int = 4  # positions in flight, if each has an index of its own

    stage_min_bytes: int = 4096  # shorter rows do as well from L1
    stage_bytes_per_index: int = 16  # with fewer indices, most of a staged row goes unused
    stage_threads: int = 1024  # to aim for on each multiprocessor

    unaligned_run: int = 4  # narrow packs that one store must join to be worth it
    unaligned_row: int = 7  # narrow packs that a row must have, likewise
    unaligned_items: int = 2

    column_tile_bytes: int = 512  # the narrowest that reads and writes at full speed
    column_tile_l2_fraction: float = 1 / 3
    column_tile_rows: int = 4  # of the array for each index; with more, few are read twice

    sweep_threads: int = 1024
    sweep_bytes: int = 2**17  # of offsets in a block; misses in flight need the rest, as L1
    sweep_window_l2_fraction: float = 1 / 3  # that a window may fill ...
    sweep_windows: tuple[int, int] = (8, 16)  # ... up to so many, for rows and for single elements
    sweep_items: int = 32  # for a thread; at most the bits of the word that tracks them
    sweep_l2_sizes: tuple[float, float] = (0.9, 10)  # between which an array is worth sweeping
    sweep_row_bytes: int = 12  # of shared memory for a row; beyond that a sweep holds too few


def packs_in_flight(spec: DeviceSpec, pack_bytes: int) -> int:
    return max(1, min(items_in_flight(spec), spec.tuned(MoveTuning).bytes_in_flight // pack_bytes))


class Direction(StrEnum):
    """Which way data moves, as the name of its kernel in move.cu."""

    GATHER = "gather"
    PUT = "put"


class Move(NamedTuple):
    """A gather or a put, with its nest counted in packs."""

    spec: DeviceSpec
    mode: Bounds
    nest: LoopNest
    transfer: Transfer

    @classmethod
    def of(
        cls,
        spec: DeviceSpec,
        subscript: Subscript,
        mode: Bounds,
        array: Layout,
        dense: Layout,
        indices: Sequence[Layout],
    ) -> "Move":
        nest = LoopNest.of(spec, subscript, array, dense, indices)
        transfer = Transfer.of(nest, array, dense)
        return cls(spec, mode, nest.packed(transfer.pack).rescaled(transfer.unit), transfer)

    @property
    def tuning(self) -> MoveTuning:
        return self.spec.tuned(MoveTuning)

    def _staged_width(self) -> int:
        """The length of the array's rows if staging them would pay, else 0."""
        nest, tuning, transfer = self.nest, self.tuning, self.transfer
        *rows, inner = nest.loops
        if not rows or inner.steps[ARRAY] or [len(axis) for axis in nest.axes] != [1]:
            return 0
        width, (step,) = nest.axes[0][0]
        nbytes = width * transfer.nbytes
        worthwhile = (
            step == 1
            and tuning.stage_min_bytes <= nbytes <= shared_budget(self.spec) - 2 * PACK_BYTES
            and nbytes <= inner.extent * tuning.stage_bytes_per_index
            and trips(rows) >= self.spec.multiprocessors
            and never_revisits([*rows, Loop(width, (1,))], ARRAY)
        )
        return width if worthwhile else 0

    def _index_items(self, writes: bool) -> int:
        """Positions that a thread keeps in flight, if each has an index of its own."""
        is_far = self.nest.indexed_span * self.transfer.nbytes > self.spec.shared_per_multiprocessor
        if writes and is_far and not self.nest.is_scattered:
            return 1  # with fewer of the array's rows in flight, the L2 merges more writes
        return self.tuning.index_items

    def plan(
        self,
        direction: Direction,
        parameters: tuple[str | int, ...],
        before: tuple[Argument, ...],
        after: tuple[Argument, ...] = (),
        may_stage: bool = True,
    ) -> LaunchPlan:
        """Launch the direct or the staged kernel, with the locator between `before` and `after`."""
        spec, nest, tuning, nbytes = self.spec, self.nest, self.tuning, self.transfer.nbytes
        itype, items = nest.offset_type(spec), packs_in_flight(spec, nbytes)
        if not may_stage or not (width := self._staged_width()):
            if nest.general:
                items = min(items, tuning.index_items)
            elif not nest.row:
                items = min(items, self._index_items(direction is Direction.PUT))
            kernel = Kernel(
                "indexing/move.cu",
                direction.value,
                (*parameters, items),
                block_size(spec),
            )
            tiles = ceil_div(nest.positions, kernel.block * items)
            locator = nest.locator(itype, self.mode, lives_in_l2(spec, nest.span * nbytes))
            return LaunchPlan([launch(spec, kernel, tiles, *before, locator, *after)])

        *rows, inner = nest.loops
        shared = round_up(width * nbytes, PACK_BYTES) + PACK_BYTES
        threads = tuning.stage_threads // resident_blocks(spec, spec.warp_size, shared)
        block = block_size(spec, max(block_size(spec), power_of_two_above(threads)))
        items = min(items, power_of_two_above(ceil_div(inner.extent, block)))
        kernel = Kernel("indexing/move.cu", f"{direction}_staged", (*parameters, items), block)
        within_row = nest._replace(loops=[Loop(n, (0, *steps[DENSE:])) for n, steps in nest.loops])
        fields = (trips(rows), offset_calculator(itype, rows, ARRAY), width, inner.extent)
        staged = Struct(f"Rows<{itype}, {len(rows)}>", fields)
        arguments = (*before, within_row.locator(itype, self.mode), *after, staged)
        return LaunchPlan([launch(spec, kernel, trips(rows), *arguments, shared=shared)])
