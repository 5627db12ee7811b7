"""`histogram` of a chunked array. Needs the `dask` extra."""

from functools import partial
from typing import Any

import numpy as np
from dask.delayed import delayed

import cupyops
from cupyops._core.arguments import flag
from cupyops._core.dtypes import FLOAT64
from cupyops._core.histograms import total_dtype
from cupyops._core.options import is_deterministic
from cupyops._host import histograms as host
from cupyops._ops.histograms.bin_edges import given_axis
from cupyops.dask._graphs import (
    aligned_weights,
    as_dask,
    da,
    device_meta,
    from_delayed,
    tree_merge,
    tree_sum,
    whole,
)


def histogram(
    x: Any, bins: Any = 10, range: Any = None, density: bool = False, weights: Any = None
) -> tuple[Any, Any]:
    """`cupyops.histogram` of a chunked array: totals and edges, as Dask arrays of one chunk.

    With a number of `bins` and no `range`, the chunks are read twice. The caller's option
    `deterministic` holds on the workers.

    `x`, `density` and `weights` are as in `cupyops.histogram`.

    >>> import dask.array as da, numpy as np, cupyops.dask
    >>> x = da.from_array(np.array([0.5, 1.0, 2.0, 7.0]), chunks=3)
    >>> cupyops.dask.histogram(x, 2, (0, 2))[0].compute()
    array([1, 2])
    """
    arrays, density = [x := as_dask(x)], flag(density, "density")
    if x.dtype.kind == "c":
        raise TypeError(f"samples must be real, not dtype {x.dtype}")
    chunks = list(x.to_delayed().flat)
    weight_chunks = [None] * len(chunks)
    if weights is not None:
        arrays.append(weights := as_dask(weights))
        weight_chunks = aligned_weights(weights, x)
    dtype = total_dtype(None if weights is None else weights.dtype)

    if isinstance(bins, da.Array) and bins.ndim == 1:  # each task checks these
        arrays.append(bins)
        size, edge_dtype, bins = bins.size, bins.dtype, whole(bins)
    else:
        bins, even, _ = given_axis(bins, range, x.dtype, False, "", takes_samples_dtype=True)
        if even:
            size, edge_dtype = bins + 1, even[1]
        else:
            size, edge_dtype = bins.size, bins.dtype
            arrays.append(as_dask(bins))
        if even and range is None:
            range = delayed(_ends)(tree_merge(_extremes, [*map(delayed(_extremes), chunks)]))

    like = device_meta(arrays)
    task = delayed(partial(_partial_histogram, like, is_deterministic(None)), nout=2)
    partials = [task(*pair, bins, range)[0] for pair in zip(chunks, weight_chunks, strict=True)]
    _, edges = task(np.empty(0, x.dtype), None, bins, range)
    totals = tree_sum(partials)
    if density:
        dtype = np.promote_types(dtype, FLOAT64)
        totals = delayed(host.density)(totals, [edges], dtype)
    return from_delayed(totals, (size - 1,), dtype, like), from_delayed(
        edges, (size,), edge_dtype, like
    )


# ---- The tasks ----


def _extremes(*parts: Any) -> Any:
    """The least and the greatest value of all the arrays, or no value if they hold none."""
    ends = [end.reshape(1) for part in parts if part.size for end in (part.min(), part.max())]
    if not ends:
        return parts[0].ravel()
    return np.sort(np.concatenate(ends))[:: len(ends) - 1]  # NaN sorts last


def _ends(extremes: Any) -> tuple[Any, Any] | None:
    """As arrays, between which the edges are those of a range that is found from the samples."""
    return (extremes[0, ...], extremes[1, ...]) if extremes.size else None


def _partial_histogram(
    like: Any, deterministic: bool, x: Any, weights: Any, bins: Any, range: Any
) -> tuple[Any, Any]:
    with cupyops.options(deterministic=deterministic):
        return cupyops.histogram(np.asarray(x, like=like), bins, range, weights=weights)
