"""The reducers (reducers.cuh) that some statistics need, and their finalizers (results.cuh)."""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

import ml_dtypes
import numpy as np

from cupyops._core.dtypes import BOOL, C_TYPES, FLOAT32, FLOAT64, DType, is_inexact
from cupyops._core.layout import PACK_BYTES
from cupyops._core.operators import ARITHMETIC, EXTREMES, Op, accumulator
from cupyops._core.statistics import TOTALS, Statistic
from cupyops._core.symbolic import smallest
from cupyops._planning.common.plan import (
    Pointer,
    Struct,
    Value,
    offset_calculator,
    offset_size,
    power_of_two_above,
    round_up,
)
from cupyops._planning.common.transfer import reduction
from cupyops._planning.statistics.problem import RESULTS, Problem


class Cell(StrEnum):
    """The ways in cells.cuh to update a state atomically."""

    ATOMIC = "AtomicCell"
    SWAPPED = "SwappedCell"
    SHIFTED_SUMS = "ShiftedSumsCell"
    BANDED_SUMS = "BandedSumsCell"


MOMENT_CELLS = (Cell.SHIFTED_SUMS, Cell.BANDED_SUMS)


class Reducer(NamedTuple):
    ctype: str
    nbytes: int  # of its state
    alignment: int
    cell: Cell
    swap_bytes: int  # the widest atomic that its cell needs
    rounds: bool = False  # so that its result depends on the order of the rows
    knows_empty: bool = False  # it has `is_empty`


def _fold(op: Op, dtype: DType, projection: str, knows_empty: bool = False) -> Reducer:
    acc = accumulator(dtype)
    ctype = f"Fold<{reduction(op, dtype, acc)}, {projection}>"
    swap_bytes = min(acc.itemsize, 8) if op == "add" else acc.itemsize
    rounds = op in ARITHMETIC and is_inexact(dtype)
    return Reducer(ctype, acc.itemsize, acc.itemsize, Cell.ATOMIC, swap_bytes, rounds, knows_empty)


def squares_fit(data: DType, real: DType) -> bool:
    """Whether `real` has the range for any sum of squared differences of such data."""
    if not is_inexact(data):
        return real == FLOAT64 or data.itemsize <= 4
    return bool(ml_dtypes.finfo(data).maxexp < np.finfo(real).maxexp)


class _Reducers:
    """Makes reducers for data of one dtype, whose rows are numbered in `itype`."""

    def __init__(self, data: DType, itype: str) -> None:
        self.data, self.itype, self.index = data, itype, np.dtype(f"i{offset_size(itype)}")
        self.count = _fold("add", self.index, "One", knows_empty=True)
        self.first = _fold("minimum", self.index, "TheRow", knows_empty=True)
        self.last = _fold("maximum", self.index, "TheRow", knows_empty=True)

    def of(self, statistic: Statistic) -> list[Reducer]:
        """Without the count, which any moments can also supply."""
        name, dtype = statistic.name, statistic.dtype
        match name:
            case "count":
                return []
            case "first" | "last":
                return [self.first if name == "first" else self.last]
            case "any" | "all":
                return [_fold("maximum" if name == "any" else "minimum", BOOL, "TheValue")]
            case "var" | "std":
                parts = ("TheValue", "ImaginaryPart") if self.data.kind == "c" else ("TheValue",)
                return [self._moments(self._real(dtype), each) for each in parts]
            case "argmax" | "argmin":
                return [self._best_row(name == "argmax", not statistic.nan_is_last)]
            case "min" if statistic.nan_is_last:
                return [_fold("minimum", np.dtype(f"u{accumulator(self.data).itemsize}"), "TheKey")]
            case "logsumexp":
                real = self._real(dtype)
                ctype, nbytes = f"Fold<SumOfExponentials<{C_TYPES[real]}>, TheValue>", real.itemsize
                return [Reducer(ctype, 2 * nbytes, nbytes, Cell.SWAPPED, 2 * nbytes, rounds=True)]
        if (op := TOTALS[name]) in EXTREMES:
            return [_fold(op, self.data, "TheValue")]
        if statistic.coordinate is None:
            return [_fold(op, dtype, "TheValue")]
        acc = C_TYPES[accumulator(dtype)]
        return [_fold(op, dtype, f"TimesCoordinate<{acc}, {statistic.coordinate}>")]

    def _real(self, result: DType) -> DType:
        """The narrowest float that holds the data's values and the result."""
        both = np.result_type(FLOAT32, self.data, result)
        return FLOAT32 if both in (FLOAT32, np.complex64) else FLOAT64

    def _moments(self, real: DType, projection: str) -> Reducer:
        in_range = squares_fit(self.data, real)
        moments = f"Moments<{C_TYPES[real]}, {self.itype}, {str(in_range).lower()}>"
        ctype = f"MomentsOf<{moments}, {projection}>"
        cell = Cell.SHIFTED_SUMS if in_range or real == FLOAT32 else Cell.BANDED_SUMS
        word = max(real.itemsize, self.index.itemsize)
        nbytes = round_up(3 * real.itemsize, word) + word
        return Reducer(ctype, nbytes, word, cell, 8, rounds=True, knows_empty=True)

    def _best_row(self, is_max: bool, nan_wins: bool) -> Reducer:
        narrow = max(self.data.itemsize, self.index.itemsize) <= 4
        words = 3 if self.data.kind == "c" else 1 if narrow else 2
        ctype = f"BestRow<{str(is_max).lower()}, {words}, {str(nan_wins).lower()}>"
        cell = Cell.SWAPPED
        return Reducer(ctype, 8 * words, 8, Cell.ATOMIC if narrow else cell, 8 * words, False, True)


class Fusion:
    """The statistics of one pass over the data, which share whatever reducers they can."""

    def __init__(self, problem: Problem, itype: str, statistics: Sequence[Statistic]) -> None:
        self.problem, self.itype, self.statistics = problem, itype, statistics
        made = _Reducers(problem.dtype, itype)
        self._used = [made.of(each) for each in statistics]
        moments = next(
            (used[:] for used in self._used if used and used[0].cell in MOMENT_CELLS), []
        )
        for statistic, used in zip(statistics, self._used, strict=True):
            if statistic.name in ("count", "mean"):
                used += moments[: 1 if statistic.name == "count" else 2] or [made.count]
        needed = [each for used in self._used for each in used]
        first = next((each for each in needed if each.knows_empty), made.first)
        self.reducers = list(dict.fromkeys([first, *needed]))

    @property
    def nbytes(self) -> int:
        """Of the state, padded so that packs of it can be aligned."""
        nbytes, alignment = 0, 1
        for each in reversed(self.reducers):
            nbytes += round_up(each.nbytes, alignment)
            alignment = max(alignment, each.alignment)
            nbytes = round_up(nbytes, alignment)
        return min(power_of_two_above(nbytes), round_up(nbytes, PACK_BYTES))

    @property
    def has_cells(self) -> bool:
        """Whether the device can update every state atomically."""
        return all(each.swap_bytes <= self.problem.spec.max_swap_bytes for each in self.reducers)

    @property
    def ctype(self) -> str:
        *others, chain = (each.ctype for each in self.reducers)
        for each in reversed(others):
            chain = f"Both<{each}, {chain}>"
        return f"Fused<{chain}, {str(self.problem.skipna).lower()}, {self.nbytes}>"

    def rows(self, broadcast: bool = False) -> Struct:
        if self.problem.bags:
            indices = RESULTS + 2 * len(self.statistics)
            return self.problem.numbered_bags(self.itype, indices, broadcast)
        by_axis = any(each.coordinate is not None for each in self.statistics)
        return self.problem.numbered_rows(self.itype, by_axis, broadcast)

    def results(self) -> Struct:
        chain = Struct("NoResult")
        for i, statistic in reversed(list(enumerate(self.statistics))):
            ctype, finalizer = C_TYPES[statistic.dtype], self._finalizer(statistic, self._used[i])
            chain = Struct(
                f"Result<{ctype}, {finalizer.ctype}, {chain.ctype}>",
                (Pointer(RESULTS + 2 * i), Value(RESULTS + 2 * i + 1, ctype), finalizer, chain),
            )
        return chain

    def _finalizer(self, statistic: Statistic, used: list[Reducer]) -> Struct:
        numbers = ", ".join([str(self.reducers.index(each)) for each in used])
        match name := statistic.name:
            case "mean" if used[1].cell in MOMENT_CELLS:
                return Struct(f"MeanBesideMomentsOf<{numbers}>")
            case "count" | "mean":
                return Struct(f"{name.title()}Of<{numbers}>")
            case "var" | "std":
                root, ddof = str(name == "std").lower(), smallest(statistic.ddof, self.problem.rows)
                return Struct(f"VarianceOf<{root}, {numbers}>", (ddof,))
            case "argmax" | "argmin":
                return Struct(f"PositionOf<{numbers}, {used[0].ctype}>")
            case "min" if statistic.nan_is_last:
                return Struct(
                    f"ValueOf<{numbers}, {C_TYPES[accumulator(self.problem.data.dtype)]}>"
                )
            case "logsumexp":
                return Struct(f"LogarithmOf<{numbers}>")
            case "first" | "last":
                rows, loops = self.rows(), self.problem.result_loops
                return Struct(
                    f"ElementOf<{numbers}, {rows.ctype}, {self.itype}, {len(loops)}>",
                    (rows, offset_calculator(self.itype, loops)),
                )
        return Struct(f"TotalOf<{numbers}>")
