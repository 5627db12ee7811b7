"""`segment_reduce` by chunked ids, with partial results that merge. Needs the `dask` extra."""

import math
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from typing import Any, TypeAlias

import numpy as np
from dask.delayed import delayed

import cupyops
from cupyops._core.arguments import axis_index, integer, non_negative
from cupyops._core.dtypes import INT64, DType
from cupyops._core.layout import Shape
from cupyops._core.options import is_deterministic
from cupyops.dask._graphs import as_dask, da, device_meta, from_delayed, tree_merge
from cupyops.dask._partials import Partial, State, partial_of

# For some of the rows: the number of values in each segment, and each statistic's state.
Part: TypeAlias = tuple[Any, list[State]]


def segment_reduce(
    data: Any,
    *,
    ids: Any,
    num_segments: int | None = None,
    reduce: Any = "sum",
    axis: int = 0,
    skipna: bool = False,
    ddof: int = 0,
    dtype: Any = None,
    fill_value: Any = None,
    deterministic: bool | None = None,
) -> Any:
    """`cupyops.segment_reduce` by ids, for every reduction but the median, as a Dask array.

    The result has one chunk along the segments, and the chunks of `data` along the axes that `ids`
    does not label. Without `num_segments`, its size is unknown until it is computed.

    >>> import dask.array as da, numpy as np, cupyops.dask
    >>> data = da.from_array(np.array([1.0, 5.0, 3.0, 5.0]), chunks=2)
    >>> cupyops.dask.segment_reduce(data, ids=[0, 1, 0, 1], reduce="var").compute()
    array([1., 0.])
    """
    data, ids = as_dask(data), as_dask(ids)
    axis = axis_index(integer(axis, "axis"), data.ndim)
    labelled = slice(axis, axis + ids.ndim)
    _require_labels(ids, data.shape, labelled)
    is_tuple = isinstance(reduce, tuple | list)
    names = tuple(reduce) if is_tuple else (reduce,)
    # One empty segment checks the other arguments, and shows each result's dtype and fill value.
    settings: dict[str, Any] = {"skipna": skipna, "deterministic": is_deterministic(deterministic)}
    given = {"reduce": names, "ddof": ddof, "dtype": dtype, "fill_value": fill_value}
    fills = cupyops.segment_reduce(np.empty(0, data.dtype), lengths=[0], **given, **settings)
    job = _Job(names, data.dtype, tuple(fills), axis, ids.shape, int(ddof), settings)
    job.partials()  # which refuses a statistic that does not merge
    if {"first", "last"} & set(names):  # need chunks that follow each other in C order
        data = data.rechunk(dict.fromkeys(range(axis + 1, labelled.stop), -1))
    results = _graph(job, data, ids.rechunk(data.chunks[labelled]), num_segments)
    return tuple(results) if is_tuple else results[0]


def _require_labels(ids: Any, shape: tuple[float, ...], labelled: slice) -> None:
    if ids.dtype.kind not in "biu":
        raise TypeError(f"ids must hold integers, not {ids.dtype}")
    if any(map(math.isnan, (*shape, *ids.shape))):
        raise ValueError("data and ids need known chunk sizes; call their compute_chunk_sizes()")
    if not ids.ndim or ids.shape != shape[labelled]:
        raise ValueError(
            f"ids has shape {ids.shape}, which does not match data of shape {shape} "
            f"from axis {labelled.start} on"
        )


@dataclass(frozen=True)
class _Job:
    """Its methods are the tasks."""

    names: tuple[str, ...]
    data_dtype: DType
    fills: tuple[Any, ...]  # arrays of one element, with the results' dtypes
    axis: int
    ids_shape: Shape
    ddof: int
    settings: dict[str, Any]

    def partials(self) -> list[Partial]:
        pairs = zip(self.names, self.fills, strict=True)
        return [partial_of(name, self.data_dtype, fill.dtype) for name, fill in pairs]

    def reduce_chunk(self, like: Any, data: Any, ids: Any, corner: Shape, size: int) -> Part:
        """`corner` is where the chunk starts among all the ids."""
        partials = self.partials()
        names: Any = [name for each in partials for name in each.names]
        count, *arrays = cupyops.segment_reduce(
            np.asarray(data, like=like),
            ids=ids,
            num_segments=size,
            reduce=("count", *names),
            axis=self.axis,
            dtype=(INT64, *[dtype for each in partials for dtype in each.dtypes]),
            **self.settings,
        )
        remaining = (
            self._among_all(array, ids.shape, corner) if name.startswith("arg") else array
            for name, array in zip(names, arrays, strict=True)
        )
        return count, [tuple([next(remaining) for _ in each.names]) for each in partials]

    def _among_all(self, positions: Any, chunk: Shape, corner: Shape) -> Any:
        """Flat positions in a chunk, as flat positions in all the ids."""
        result, step = 0, 1
        for axis in reversed(range(len(chunk))):
            positions, coordinate = divmod(positions, max(chunk[axis], 1))
            result, step = result + (corner[axis] + coordinate) * step, step * self.ids_shape[axis]
        return result

    @np.errstate(all="ignore")
    def merge(self, *parts: Part) -> Part:
        (count, states), partials = parts[0], self.partials()
        for later_count, later in parts[1:]:
            merged = partial(_merged, (count, later_count))
            states, count = list(map(merged, partials, states, later)), count + later_count
        return count, states

    @np.errstate(all="ignore")
    def finish(self, part: Part, number: int) -> Any:
        (count, states), fill = part, self.fills[number]
        values = self.partials()[number].finish(states[number], count, self.ddof)
        return np.where(count > 0, values.astype(fill.dtype), np.asarray(fill, like=count))


def _merged(counts: tuple[Any, Any], statistic: Partial, a: State, b: State) -> State:
    arrays = zip(a, b, statistic.merge(a, b, counts), strict=True)
    return tuple(
        [np.where(counts[0] == 0, y, np.where(counts[1] == 0, x, z)) for x, y, z in arrays]
    )


def _graph(job: _Job, data: Any, ids: Any, num_segments: int | None) -> list[Any]:
    """A tree for each block of the axes that the ids do not label."""
    axis, end, like = job.axis, job.axis + ids.ndim, device_meta([data, ids])
    data_chunks, id_chunks = data.to_delayed(), ids.to_delayed()
    if num_segments is None:
        size = tree_merge(_largest, [delayed(_segments_in)(chunk) for chunk in id_chunks.flat])
    else:
        size = num_segments = non_negative(num_segments, "num_segments")
    starts = [(0, *accumulate(lengths)) for lengths in ids.chunks]
    segments = (np.nan if num_segments is None else num_segments,)
    chunks = (*data.chunks[:axis], segments, *data.chunks[end:])
    blocks = np.empty((len(job.names), *map(len, chunks)), object)
    for block in np.ndindex(blocks.shape[1:]):
        parts = []
        for tile in np.ndindex(id_chunks.shape):
            rows = data_chunks[(*block[:axis], *tile, *block[axis + 1 :])]
            corner = tuple(each[i] for each, i in zip(starts, tile, strict=True))
            parts.append(delayed(job.reduce_chunk)(like, rows, id_chunks[tile], corner, size))
        whole = tree_merge(job.merge, parts)
        shape = tuple(each[i] for each, i in zip(chunks, block, strict=True))
        for number, fill in enumerate(job.fills):
            result = delayed(job.finish)(whole, number)
            blocks[(number, *block)] = from_delayed(result, shape, fill.dtype, like)
    return [da.block(each, allow_unknown_chunksizes=True) for each in blocks.tolist()]


def _segments_in(ids: Any) -> int:
    return max(int(ids.max()) + 1, 0) if ids.size else 0


def _largest(*sizes: int) -> int:
    return max(sizes)
