"""Statistics of segments, with NumPy's `ufunc.reduceat` on rows that are sorted by segment."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cupyops._core.dtypes import BOOL, FLOAT32, FLOAT64, HALVES, INT64, DType
from cupyops._core.operators import EXTREMES, Op, accumulator, identity
from cupyops._core.segments import Segments
from cupyops._core.statistics import TOTALS, Statistic
from cupyops._host.arrays import delivered, empty
from cupyops._host.scatter import lifted
from cupyops._host.segments import Runs, run_totals


@np.errstate(all="ignore")  # special values are results here, as they are in a kernel
def reduce_statistics(
    data: NDArray[Any],
    segments: Segments,
    statistics: Sequence[Statistic],
    axis: int = 0,
    skipna: bool = False,
    deterministic: bool = True,
) -> list[NDArray[Any]]:
    shape = segments.reduced_shape(data.shape, axis)
    results = [empty(data, shape, each.dtype) for each in statistics]
    if 0 not in shape:
        outer, inner = math.prod(shape[:axis]), math.prod(shape[axis + 1 :])
        rows = data.reshape(outer, segments.rows, inner).swapaxes(0, 1)
        groups = _Groups(rows, segments, skipna)
        for statistic, result in zip(statistics, results, strict=True):
            result[...] = statistic.empty
            by_segment = result.reshape(outer, segments.size, inner).swapaxes(0, 1)
            present = by_segment[groups.runs.segments]
            np.copyto(present, groups.reduced(statistic), "unsafe", where=groups.counts > 0)
            by_segment[groups.runs.segments] = present
    return [delivered(result, each.out) for result, each in zip(results, statistics, strict=True)]


class _Groups:
    """Rows of two axes, sorted by segment. Results have a row for each segment that has any."""

    def __init__(self, rows: NDArray[Any], segments: Segments, skipna: bool) -> None:
        self.runs, self.ids_shape = Runs.of(segments), segments.array.shape
        self.values = rows[self.runs.rows].astype(FLOAT32 if rows.dtype in HALVES else rows.dtype)
        self.positions = self.runs.rows[:, None, None]
        self.is_nan = self.values != self.values
        self.kept = ~self.is_nan if skipna else np.ones_like(self.is_nan)
        self.counts = self.total("add", self.kept, INT64)

    def reduced(self, statistic: Statistic) -> NDArray[Any]:
        name, values = statistic.name, self.values
        match name:
            case "min" | "argmin" if statistic.nan_is_last:
                least = self.at(self.order, self.runs.starts[:, None, None])
                return self.at(values if name == "min" else self.positions, least)
            case "count":
                return self.counts
            case "var" | "std":
                return self.variance(values, statistic.ddof, root=name == "std")
            case "argmax" | "argmin":
                extreme = self.total("maximum" if name == "argmax" else "minimum", values)
                wins = (values == self.for_each_row(extreme)) | self.is_nan
                return self.total("minimum", np.where(wins, self.positions, np.iinfo(INT64).max))
            case "logsumexp":
                return self.logsumexp()
            case "first" | "last":
                order = np.arange(len(values))[:, None, None]
                return self.at(
                    values, self.total("minimum" if name == "first" else "maximum", order)
                )
            case "any" | "all":
                return self.total("maximum" if name == "any" else "minimum", values.astype(BOOL))
            case "median":
                return self.median(statistic.nan_is_last)
        if TOTALS[name] in EXTREMES:
            return self.total(TOTALS[name], values)
        values = lifted(values, statistic.dtype, accumulator(statistic.dtype))
        if statistic.coordinate is not None:
            index = np.unravel_index(self.runs.rows, self.ids_shape)[statistic.coordinate]
            values = values * index[:, None, None].astype(values.dtype)
        total = self.total(TOTALS[name], values)
        if name != "mean":
            return total
        means: NDArray[Any] = total / self.counts.astype(total.dtype)
        if (is_finite := np.isfinite(means)).all():
            return means
        rescued = self.mean_in_any_range(values)  # where it is only the sum that overflowed
        return np.where(is_finite | ~np.isfinite(rescued), means, rescued)

    def total(self, op: Op, values: NDArray[Any], dtype: DType | None = None) -> NDArray[Any]:
        """Of the values that are kept."""
        neutral = -0.0 if op == "add" else identity(op, values.dtype)
        kept = np.where(self.kept, values, np.array(neutral).astype(values.dtype))
        return run_totals(op, kept, self.runs.starts, 0, dtype or values.dtype)

    def for_each_row(self, totals: NDArray[Any]) -> NDArray[Any]:
        return totals.repeat(self.runs.lengths, axis=0)

    def at(self, values: NDArray[Any], rows: NDArray[Any]) -> NDArray[Any]:
        """Any row will do where a segment's values are all skipped."""
        return np.take_along_axis(values, np.where(self.counts > 0, rows, 0), axis=0)

    def scaled(self, values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        """Real values in float64, under 1 in magnitude, and each segment's power of two."""
        values = values.astype(FLOAT64)
        exponents = np.frexp(self.total("maximum", np.abs(values)))[1]
        return np.ldexp(values, -self.for_each_row(exponents)), exponents

    def mean_in_any_range(self, values: NDArray[Any]) -> NDArray[Any]:
        if values.dtype.kind == "c":
            real, imag = map(self.mean_in_any_range, (values.real, values.imag))
            means: NDArray[Any] = real + 1j * imag
        else:
            values, exponents = self.scaled(values)
            means = np.ldexp(self.total("add", values) / self.counts, exponents)
        return means

    def variance(self, values: NDArray[Any], ddof: int, root: bool) -> NDArray[Any]:
        """With `root`, the standard deviation."""
        if values.dtype.kind == "c":
            real, imag = (self.variance(part, ddof, root) for part in (values.real, values.imag))
            both = np.hypot(real, imag) if root else real + imag
            return np.where(np.isnan(real + imag), np.nan, both)  # which hypot hides beside inf
        deviations, exponents = self.scaled(values)
        for _ in range(2):  # the second round removes the rounding error of the mean
            deviations -= self.for_each_row(self.total("add", deviations) / self.counts)
        variance = self.total("add", deviations**2) / (self.counts - float(ddof))
        result = (
            np.ldexp(np.sqrt(variance), exponents) if root else np.ldexp(variance, 2 * exponents)
        )
        return np.where(self.counts > ddof, result, np.nan)

    def logsumexp(self) -> NDArray[Any]:
        values = self.values.astype(FLOAT64)
        shift = np.nan_to_num(self.total("maximum", values))
        terms = np.exp(values - self.for_each_row(shift))
        at_max = np.where(terms == 1, terms, 0)  # summed apart, so as not to round the others away
        excess = (self.total("add", at_max) - 1) + self.total("add", terms - at_max)
        result: NDArray[Any] = np.log1p(excess)
        result += shift
        return result

    @property
    def order(self) -> NDArray[Any]:
        """That of a stable sort within each segment. NaN comes last."""
        run = self.for_each_row(self.runs.starts)[:, None, None]
        order: NDArray[Any] = np.lexsort(np.broadcast_arrays(self.values, run), axis=0)
        return order

    def median(self, nan_is_last: bool) -> NDArray[Any]:
        ordered = np.take_along_axis(self.values, self.order, axis=0).astype(FLOAT64)
        starts = self.runs.starts[:, None, None]
        low, high = (self.at(ordered, starts + n // 2) for n in (self.counts - 1, self.counts))
        middle = np.where(np.isinf(low + high), low / 2 + high / 2, (low + high) / 2)
        return np.where(self.total("maximum", self.is_nan & (not nan_is_last)), np.nan, middle)
