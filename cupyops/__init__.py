"""Fast, exact indexing, scatter, selection and softmax kernels for CuPy.

These arguments mean the same in every function that refers here:

- `axis`: the axis to work along; a negative one counts from the end. None stands for the flattened
  array. A reduction, a quantile or a softmax also takes a tuple of axes.
- `keepdims`: whether the reduced axes stay in the result, with length 1.
- `out`: an array of the result's shape, which is written and returned in place of a new one. It may
  be strided, and may overlap an input.
- `mode`: what an index out of range means. Under "check" it is an `IndexError`, which for an index
  on the GPU comes from `synchronize` or a later call. "raise" waits for the GPU, and raises before
  anything is written. "fill" reads `fill_value`, "drop" skips the write, "wrap" takes the index
  modulo the length, and "clip" takes the nearer end. None means the mode set by `options`, or else
  "check".
- `deterministic`: whether every run must give the same bits. Floats are then summed in a fixed
  order, and of the values assigned to one element the last wins. None means the setting of
  `options`, or else False.
"""

from cupyops import _pickles
from cupyops import ndimage as ndimage
from cupyops._core.options import options
from cupyops._dropin import install, profile, report, uninstall
from cupyops._dropin.ipython import load_ipython_extension as load_ipython_extension
from cupyops._dropin.ipython import unload_ipython_extension as unload_ipython_extension
from cupyops._fusion.decorator import fuse
from cupyops._ops.gather_scatter import gather_scatter
from cupyops._ops.histograms.histogram import histogram, histogram2d, histogramdd
from cupyops._ops.indexing import (
    choose,
    getitem,
    put,
    put_along_axis,
    setitem,
    take,
    take_along_axis,
)
from cupyops._ops.masks.conditions import compress, extract, place, putmask
from cupyops._ops.masks.nonzero import argwhere, flatnonzero, nonzero
from cupyops._ops.masks.repeat import repeat
from cupyops._ops.reductions.argmax import argmax, argmin, nanargmax, nanargmin
from cupyops._ops.reductions.average import average
from cupyops._ops.reductions.counts import all as all
from cupyops._ops.reductions.counts import any as any
from cupyops._ops.reductions.counts import count_nonzero
from cupyops._ops.reductions.extremes import amax, amin, nanmax, nanmin, ptp
from cupyops._ops.reductions.extremes import max as max
from cupyops._ops.reductions.extremes import min as min
from cupyops._ops.reductions.moments import mean, nanmean, nanstd, nanvar, std, var
from cupyops._ops.reductions.sums import nanprod, nansum, prod
from cupyops._ops.reductions.sums import sum as sum
from cupyops._ops.sampling import sample
from cupyops._ops.scans import cumprod, cumsum, nancumprod, nancumsum
from cupyops._ops.scatter.bincount import bincount
from cupyops._ops.scatter.scatter_plan import ScatterPlan, plan_scatter
from cupyops._ops.scatter.ufuncs import (
    add,
    bitwise_and,
    bitwise_or,
    bitwise_xor,
    maximum,
    minimum,
    multiply,
    subtract,
)
from cupyops._ops.scatter.updates import scatter_add, scatter_max, scatter_min
from cupyops._ops.search import digitize, searchsorted
from cupyops._ops.segments.gather_reduce import gather_reduce
from cupyops._ops.segments.segment_reduce import segment_reduce
from cupyops._ops.segments.segment_softmax import segment_softmax
from cupyops._ops.selection.quantiles import (
    median,
    nanmedian,
    nanpercentile,
    nanquantile,
    percentile,
    quantile,
)
from cupyops._ops.selection.top_k import argpartition, partition, top_k
from cupyops._ops.sets.membership import isin
from cupyops._ops.sets.unique import unique
from cupyops._ops.softmax import (
    cross_entropy,
    log_softmax,
    log_softmax_backward,
    logsumexp,
    softmax,
    softmax_backward,
)
from cupyops._ops.sorting.lexsort import lexsort
from cupyops._ops.sorting.sort import argsort, sort
from cupyops._tools.explain import explain
from cupyops._tools.header import kernel_header
from cupyops._tools.info import device_info
from cupyops._tools.synchronize import synchronize

__version__ = "0.2.0"

# Without sum, max, min, any and all, so that `import *` does not shadow Python's.
__all__ = [
    "ScatterPlan",
    "add",
    "amax",
    "amin",
    "argmax",
    "argmin",
    "argpartition",
    "argsort",
    "argwhere",
    "average",
    "bincount",
    "bitwise_and",
    "bitwise_or",
    "bitwise_xor",
    "choose",
    "compress",
    "count_nonzero",
    "cross_entropy",
    "cumprod",
    "cumsum",
    "device_info",
    "digitize",
    "explain",
    "extract",
    "flatnonzero",
    "fuse",
    "gather_reduce",
    "gather_scatter",
    "getitem",
    "histogram",
    "histogram2d",
    "histogramdd",
    "install",
    "isin",
    "kernel_header",
    "lexsort",
    "log_softmax",
    "log_softmax_backward",
    "logsumexp",
    "maximum",
    "mean",
    "median",
    "minimum",
    "multiply",
    "nanargmax",
    "nanargmin",
    "nancumprod",
    "nancumsum",
    "nanmax",
    "nanmean",
    "nanmedian",
    "nanmin",
    "nanpercentile",
    "nanprod",
    "nanquantile",
    "nanstd",
    "nansum",
    "nanvar",
    "nonzero",
    "options",
    "partition",
    "percentile",
    "place",
    "plan_scatter",
    "prod",
    "profile",
    "ptp",
    "put",
    "put_along_axis",
    "putmask",
    "quantile",
    "repeat",
    "report",
    "sample",
    "scatter_add",
    "scatter_max",
    "scatter_min",
    "searchsorted",
    "segment_reduce",
    "segment_softmax",
    "setitem",
    "softmax",
    "softmax_backward",
    "sort",
    "std",
    "subtract",
    "synchronize",
    "take",
    "take_along_axis",
    "top_k",
    "uninstall",
    "unique",
    "var",
]

_pickles.give_stable_names(globals())
