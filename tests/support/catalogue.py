"""Calls that between them reach every kernel and dtype, at sizes where each is really chosen."""

from functools import partial

import numpy as np

import cupyops
from cupyops._ops.unique.sorting import sorted_elements
from cupyops._planning.common.host_copies import plan_download, plan_upload
from cupyops._planning.indexing.move import MoveTuning
from cupyops._planning.scatter.problem import ScatterTuning
from cupyops._planning.sets.sorting import KeyRange
from cupyops._planning.sets.tuning import HashingTuning
from cupyops._planning.softmax.tuning import SoftmaxTuning
from cupyops._runtime.dispatch import operation
from tests.support.arrays import DTYPES, bfloat16
from tests.support.phantom import Call, array

b8, i8, i16, i32, i64, u8, u16, u32, u64, f16, bf16, f32, f64, c64, c128 = (
    partial(array, dtype) for dtype in DTYPES
)
K, M, G = 2**10, 2**20, 2**30
_NEVER_HASHED = HashingTuning(min_size=2**62)
_AREA = ((-4, 4), (-4, 4))
_NEVER_SMALL = SoftmaxTuning(small_elements=0)


@operation
def _upload_during_capture(destination):
    """Only a GPU that is capturing a graph asks for this plan."""
    trace = destination.trace
    trace.run(plan_upload(trace.spec, 0, destination.size), destination, None)


@operation
def _download(pinned, source, count):
    """Only a GPU reads back by a kernel."""
    pinned.trace.run(plan_download(pinned.trace.spec), pinned, source, count)


@operation
def _sort_by_prefix(array):
    """Only keys that are read back as wide and far apart lead to this plan."""
    sorted_elements(array, False, KeyRange(lowest=0, zeros=0, span=2**64 - 1, gap_bits=64))


def _scatter_by_plan(target, indices, values):
    cupyops.scatter_add(target, cupyops.plan_scatter(indices, target.shape[0]), values)


def _by_ids(data, ids, count, reduce):
    return Call(cupyops.segment_reduce, data, ids=ids, num_segments=count, reduce=reduce)


def _ordered_histogram(x, bins, density, weights):
    with cupyops.options(deterministic=True):
        cupyops.histogram(x, bins, None, density, weights)


CALLS = {
    # Indexing
    "take rows": Call(cupyops.take, f16(4 * M, 128), i64(2 * M), 0),
    "take bytes, checked": Call(cupyops.take, i8(8 * G), u16(M, layout="stepped"), mode="raise"),
    "take swept": Call(cupyops.take, f32(64 * M), i64(64 * M)).tuned(
        MoveTuning(sweep_bytes=32 * K, sweep_l2_sizes=(0, K))
    ),
    "take odd rows": Call(cupyops.take, f16(4 * M, 77), i32(M), 0),
    "take staged": Call(cupyops.take_along_axis, f32(16 * K, 4 * K), i64(16 * K, 4 * K), 1),
    "put staged": Call(cupyops.put_along_axis, f32(K, 4 * K), i32(K, 4 * K), f32(K, 4 * K), 1),
    "put rows": Call(cupyops.setitem, f16(2 * M, 128), i64(2 * M), f16(2 * M, 128)),
    "put odd rows": Call(cupyops.setitem, f16(2 * M, 101), i64(2 * M), f16(2 * M, 101)),
    "put by bins": Call(cupyops.setitem, f32(4 * M), i32(16 * M), f32(16 * M)),
    "put with a cast": Call(cupyops.setitem, c64(K, K), (i8(M), u64(M)), bf16(M)),
    "put the last": Call(cupyops.put, f64(200), u32(M), f64(M), deterministic=True),
    "upload": Call(_upload_during_capture, u8(100)),
    "download": Call(_download, u8(100), u8(100), np.array(100)),
    # Masks
    "mask select": Call(cupyops.getitem, f32(128 * M), b8(128 * M)),
    "mask fill": Call(cupyops.setitem, u8(8 * G), b8(8 * G), 3),
    "mask rows, added": Call(cupyops.scatter_add, bf16(M, 64), b8(M, layout="offset"), f32(64)),
    "nonzero": Call(cupyops.nonzero, b8(16 * K, 8 * K)),
    "argwhere, padded": Call(cupyops.argwhere, f16(8, K, M, layout="stepped"), size=K),
    "repeat": Call(cupyops.repeat, f32(4 * M), i64(4 * M), size=64 * M),
    "repeat rows": Call(cupyops.repeat, f16(8, M, 64), u8(M), 1, size=8 * M),
    # Search
    "search a tree": Call(cupyops.searchsorted, f32(4 * M), f32(64 * M)),
    "search a long table": Call(cupyops.searchsorted, i64(4 * G), i64(M)),
    "search by a sorter": Call(cupyops.searchsorted, c64(K), f64(K), sorter=i32(K)),
    "digitize, mixed signs": Call(cupyops.digitize, u64(M), i16(K)),
    # Scatter
    "add float16 rows": Call(cupyops.scatter_add, f16(M, 32), i64(K), f16(K, 32), accumulate="f2"),
    "add bfloat16 rows": Call(
        cupyops.scatter_add, bf16(M, 32), i64(K), bf16(K, 32), accumulate=bfloat16
    ),
    "add a few float16 rows": Call(cupyops.scatter_add, f16(M, 32), i64(K), f16(K, 32)),
    "add to a huge bfloat16 array": Call(cupyops.scatter_add, bf16(4 * G), i64(50 * K), 1),
    "add float32 rows": Call(cupyops.scatter_add, f32(M, 16), i64(K), f32(K, 16)),
    "add float16 elements": Call(cupyops.scatter_add, f16(M), i64(64 * M), f16(64 * M)),
    "add odd rows": Call(cupyops.scatter_add, f16(M, 7), i64(M), f16(M, 7), accumulate="f2"),
    "add to many bins": Call(cupyops.scatter_add, f32(10 * K), i32(16 * M), f32(16 * M)),
    "add to a divided copy": Call(cupyops.scatter_add, f64(30 * K), i32(16 * M), f64(16 * M)),
    "add complex": Call(cupyops.scatter_add, c64(K, K), (i32(M), i32(M)), c64(M)),
    "add int64 elements": Call(cupyops.scatter_add, i64(4 * K), i64(64 * M), i64(64 * M)),
    "histogram": Call(cupyops.scatter_add, f32(256), i64(64 * M), f32(64 * M)),
    "bincount": Call(cupyops.bincount, i16(64 * M), length=1000),
    "bincount, sized by its values": Call(cupyops.bincount, i32(64 * M)),
    "weighted bincount": Call(cupyops.bincount, u8(K), c128(K), length=M),
    "widened sum": Call(cupyops.scatter_add, bf16(M), i32(M), bf16(M), accumulate=np.float64),
    "grouped rows": Call(cupyops.scatter_add, f32(100 * K, 128), i64(2 * M), f32(2 * M, 128)),
    "add to a few rows": Call(cupyops.scatter_add, f32(32, 32), i64(2 * M), f32(2 * M, 32)).tuned(
        ScatterTuning(method="private_rows")
    ),
    "planned, 64-bit keys": Call(_scatter_by_plan, f16(200, 8), i64(2 * G), f16(2 * G, 8)),
    "maximum float32": Call(cupyops.scatter_max, f32(M), i64(M), f32(M)),
    "minimum bfloat16": Call(cupyops.scatter_min, bf16(M, 4), i32(K), bf16(K, 4)),
    "maximum int64": Call(cupyops.scatter_max, i64(M), i32(K), i64(K)),
    "minimum uint64": Call(cupyops.scatter_min, u64(16), i32(M), u64(M)),
    "product int8": Call(cupyops.multiply.at, i8(M), i32(K), i8(K)),
    "difference float64": Call(cupyops.subtract.at, f64(M), i32(K), 1.5),
    "xor uint16": Call(cupyops.bitwise_xor.at, u16(M), i32(K), u16(K)),
    "and uint32": Call(cupyops.bitwise_and.at, u32(M), i32(K), u32(K)),
    "maximum uint8": Call(cupyops.scatter_max, u8(M), i32(K), u8(K)),
    "add int16": Call(cupyops.scatter_add, i16(M), i32(K), i16(K)),
    "minimum int32": Call(cupyops.scatter_min, i32(M), i32(M), i32(M)),
    "or bool": Call(cupyops.add.at, b8(M), i32(K), True),
    # Histograms
    "even bins": Call(cupyops.histogram, f32(128 * M), 256, (-4, 4)),
    "even bins, weighted": Call(
        cupyops.histogram, f32(128 * M), 256, (-4, 4), weights=f32(128 * M)
    ),
    "even bins, counted in bytes": Call(cupyops.histogram2d, f32(64 * M), f32(64 * M), 400, _AREA),
    "even bins, very many": Call(cupyops.histogram2d, f16(64 * M), i32(64 * M), K, _AREA),
    "even bins of a found range": Call(
        cupyops.histogram, bf16(K, 9, layout="padded"), density=True
    ),
    "given bins, in order": Call(_ordered_histogram, i64(M), i64(100), True, c64(M)),
    # Gather-scatter
    "edges, partitioned": Call(
        cupyops.gather_scatter, f32(M, 64), i64(8 * M), f32(M, 64), i64(8 * M), weights=f32(8 * M)
    ),
    "edges, sorted": Call(
        cupyops.gather_scatter, f16(M, 128), i64(8 * M), f16(M, 128), i64(8 * M), weights=f16(8 * M)
    ),
    "edges, maximum": Call(cupyops.gather_scatter, f32(K), i32(M), bf16(M), u16(M), reduce="max"),
    # Segments
    "segment sum": Call(cupyops.segment_reduce, f32(2 * M, 128), offsets=i64(100 * K)),
    "segment maximum": Call(cupyops.segment_reduce, f16(M, 64), lengths=i32(K), reduce="max"),
    "segment mean": _by_ids(i16(M, 16), i32(M), M, "mean"),
    "reduceat": Call(cupyops.multiply.reduceat, c128(100), i64(10)),
    "bags": Call(cupyops.gather_reduce, f16(4 * M, 128), i64(2 * M), i64(64 * K)),
    "bags of one length": Call(cupyops.gather_reduce, f32(M, 64), i32(64 * K, 20)),
    "weighted bags": Call(cupyops.gather_reduce, bf16(M, 3), i32(8), i32(4), weights=f32(8)),
    "statistics of bags": Call(
        cupyops.gather_reduce, f16(M, 128), i64(M), i64(K), weights=f32(M), reduce=("std", "last")
    ),
    "segment softmax": Call(cupyops.segment_softmax, f32(M, 8), offsets=i64(100 * K)),
    "softmax by ids": Call(cupyops.segment_softmax, f16(M, 4), ids=i32(M), num_segments=K),
    # Statistics
    "variance of rows": _by_ids(f32(M, 200), i64(M), 50, "var"),
    "variance by ids": _by_ids(f32(64 * M), i64(64 * M), 1000, "var"),
    "positions by ids": _by_ids(f32(64 * M), i64(64 * M), 100_000, "argmax"),
    "regions": _by_ids(f64(4 * K, 4 * K), i32(4 * K, 4 * K), 4 * K, ("std", "argmin", "first")),
    "median by ids": _by_ids(f16(M, 3), i32(M), K, "median"),
    "median of one column": _by_ids(f32(M), i32(M), K, "median"),
    "variance in compact cells": _by_ids(f32(16 * M), i32(16 * M), 10_000, "std"),
    "statistics by offsets": Call(
        cupyops.segment_reduce,
        bf16(M, 64),
        offsets=i64(K),
        reduce=("logsumexp", "all"),
        skipna=True,
    ),
    # Image regions
    "means of regions": Call(
        cupyops.ndimage.mean, f32(4 * K, 4 * K), i32(4 * K, 4 * K), i32(4 * K)
    ),
    "minima of small regions": Call(cupyops.ndimage.minimum, f16(99, 99), u64(99, 1), i8(3)),
    "the foreground's center": Call(cupyops.ndimage.center_of_mass, u16(K, K, 9), f32(K, K, 9)),
    # Sets
    "isin": Call(cupyops.isin, i64(64 * M), i64(100 * K)),
    "isin of many tests": Call(cupyops.isin, f16(K, layout="stepped"), c128(8 * G)),
    "unique by hashing": Call(cupyops.unique, i64(64 * M), return_inverse=True),
    "unique, counted": Call(cupyops.unique, bf16(8 * G), return_index=True, return_counts=True),
    "unique by radix sort": Call(cupyops.unique, f32(64 * M), True).tuned(_NEVER_HASHED),
    "unique by bitmap": Call(cupyops.unique, i32(64 * M), True, True).tuned(_NEVER_HASHED),
    "unique by a prefix": Call(_sort_by_prefix, f64(64 * M)),
    "unique complex": Call(cupyops.unique, c128(M), return_inverse=True),
    "unique rows": Call(cupyops.unique, u8(M, 10), axis=0),
    # Order statistics
    "top_k of short rows": Call(cupyops.top_k, f32(M, 128), 8),
    "top_k of tiny rows": Call(cupyops.top_k, i16(M, 8), 2, mode="smallest"),
    "top_k by groups": Call(cupyops.top_k, f16(4 * K, 50257), 50),
    "top_k of a long row": Call(cupyops.top_k, bf16(8 * G), 1000, sorted=False),
    "argpartition, split": Call(cupyops.argpartition, f32(64 * M), 32 * M),
    "median of a stack": Call(cupyops.median, u16(31, 2 * K, 2 * K), 0),
    "median of long columns": Call(cupyops.median, f32(K, 64 * K), 0),
    "top_k, merged": Call(cupyops.top_k, f32(512, 128 * K), 8 * K),
    "top_k, merged in place": Call(cupyops.top_k, f16(512, 16 * K), 16 * K),
    "median, split": Call(cupyops.nanmedian, f64(64 * M)),
    "complex quantile": Call(cupyops.quantile, c128(10, 10 * K), 0.3, 1),
    # argmax and sample
    "argmax of rows": Call(cupyops.argmax, f32(4 * K, 50257), 1),
    "argmin of a long row": Call(cupyops.argmin, bf16(8 * G)),
    "argmax of columns": Call(cupyops.argmax, f16(4 * K, 32 * K), 0, np.int32),
    "argmin, transposed": Call(cupyops.argmin, c64(100, 7, layout="fortran")),
    "sample": Call(cupyops.sample, f16(4 * K, 50257), seed=0),
    "sample, filtered": Call(cupyops.sample, f32(64, 128256), top_k=i32(64), top_p=0.9, seed=0),
    "sample, short rows": Call(cupyops.sample, f64(M, 10), top_p=0.9, min_p=f16(M), seed=u64(2)),
    "sample, split": Call(cupyops.sample, bf16(8 * G), top_k=50, seed=0, return_logprobs=True),
    # The softmax family
    "softmax, staged": Call(cupyops.softmax, f32(16 * M, 10), -1),
    "softmax in a warp": Call(cupyops.softmax, f16(2 * M, 128), -1),
    "softmax in a block": Call(cupyops.softmax, f16(64 * K, 4 * K), -1),
    "softmax in shared memory": Call(cupyops.softmax, bf16(8 * K, 12 * K), -1),
    "softmax in a cluster": Call(cupyops.softmax, f32(2 * K, 128 * K), -1),
    "softmax, odd width": Call(cupyops.log_softmax, f16(4 * K, 50257), -1),
    "softmax, split": Call(cupyops.softmax, f32(128 * M)),
    "softmax of columns": Call(cupyops.softmax, f16(32, 21, 256 * K), 1),
    "softmax of odd columns": Call(cupyops.softmax, f16(1000, 128 * K - 1), 0),
    "softmax, fused": Call(cupyops.softmax, f64(G, 6), -1, scale=0.5, where=b8(6), dtype="f4"),
    "softmax, complex": Call(cupyops.log_softmax, c64(K, 2, layout="fortran"), -1).tuned(
        _NEVER_SMALL
    ),
    "logsumexp": Call(cupyops.logsumexp, f16(64 * K, 4 * K), -1),
    "logsumexp, weighted": Call(cupyops.logsumexp, i32(K, 8), -1, f64(8), return_sign=True).tuned(
        _NEVER_SMALL
    ),
    "backward": Call(cupyops.softmax_backward, bf16(K, K), bf16(K, K)),
    "log backward": Call(cupyops.log_softmax_backward, f32(K, 100), f32(K, 100)).tuned(
        _NEVER_SMALL
    ),
    "cross entropy": Call(cupyops.cross_entropy, f16(4 * K, 50257), i64(4 * K)),
    "cross entropy's gradient": Call(cupyops.cross_entropy, f32(K, K), u8(K), return_grad=True),
    "smoothed cross entropy": Call(
        cupyops.cross_entropy,
        bf16(K, 8 * K),
        i32(K),
        return_grad=True,
        label_smoothing=0.1,
        weight=f32(8 * K),
    ),
    "weighted cross entropy": Call(cupyops.cross_entropy, f64(9, 10), i64(9), weight=f16(10)),
    "softmax, a scale for each column": Call(cupyops.softmax, f16(100, M), 0, scale=f32(M)),
    "small softmax": Call(cupyops.softmax, f32(32, 4 * K), -1),
    "small logsumexp": Call(cupyops.logsumexp, c128(100, 7), 0, f32(7), return_sign=True),
    "small cross entropy": Call(cupyops.cross_entropy, f16(32, 1001), i64(32), return_grad=True),
}
