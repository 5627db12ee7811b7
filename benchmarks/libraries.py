"""How each library spells each workload. All of them read the same memory."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import cupy

import cupyops

from .workload import COMPILED, CUPY, OURS, Workload

Call = Callable[[], Any]  # returns the result; one that works in place may return anything


def bind(library: str, work: Workload, arrays: Sequence[cupy.ndarray]) -> Call:
    if library == OURS:
        return _cupyops(work, *arrays)
    if library == CUPY:
        return partial(_cupy(work), *arrays)
    import torch

    # A debugging aid that costs time. Off for every row, since it is in Inductor's cache key.
    torch.utils.deterministic.fill_uninitialized_memory = False
    function = _torch(work)
    if library == COMPILED:
        function = torch_compile(function)
    elif "deterministic" in work.flags:
        function = partial(_deterministically, function)
    return partial(function, *[torch.from_dlpack(array) for array in arrays])


def _cupyops(work: Workload, a: cupy.ndarray, *rest: cupy.ndarray) -> Call:
    options = {"deterministic": True} if "deterministic" in work.flags else {}
    match work.operation:
        case "getitem_pairs":
            return partial(cupyops.getitem, a, rest)
        case "getitem_mask":
            return partial(cupyops.getitem, a, *rest)
        case "segment_sum":
            return partial(cupyops.segment_reduce, a, offsets=rest[0])
        case "bincount":
            options = {"minlength": work.size}
        case "setitem" | "scatter_add" | "scatter_max" if "planned" in work.flags:
            rest = (cupyops.plan_scatter(rest[0], work.shape[0]), rest[1])
        case "softmax" | "log_softmax" | "logsumexp" | "take" | "take_along_axis":
            options = {"axis": work.axis}
        case "put_along_axis":
            rest = (*rest, work.axis)
    return partial(getattr(cupyops, work.operation), a, *rest, **options)


def _cupy(work: Workload) -> Callable[..., Any]:
    from cupyx.scipy import special

    def cross_entropy(x: cupy.ndarray, labels: cupy.ndarray) -> cupy.ndarray:
        return special.logsumexp(x, -1) - cupy.take_along_axis(x, labels[..., None], -1)[..., 0]

    def gather_reduce(table: cupy.ndarray, indices: cupy.ndarray, _: object) -> cupy.ndarray:
        return table[indices.reshape(work.segments, -1)].sum(axis=1)

    return {
        "softmax": partial(special.softmax, axis=work.axis),
        "log_softmax": partial(special.log_softmax, axis=work.axis),
        "logsumexp": partial(special.logsumexp, axis=work.axis),
        "cross_entropy": cross_entropy,
        "take": partial(cupy.take, axis=work.axis),
        "take_along_axis": partial(cupy.take_along_axis, axis=work.axis),
        "put_along_axis": partial(cupy.put_along_axis, axis=work.axis),
        "getitem_pairs": lambda a, i, j: a[i, j],
        "getitem_mask": lambda a, mask: a[mask],
        "setitem": lambda a, i, values: a.__setitem__(i, values),
        "scatter_add": cupy.add.at,
        "scatter_max": cupy.maximum.at,
        "bincount": partial(cupy.bincount, minlength=work.size),
        "segment_sum": lambda data, offsets: cupy.add.reduceat(data, offsets[:-1]),
        "gather_reduce": gather_reduce,
    }[work.operation]


def _torch(work: Workload) -> Callable[..., Any]:
    import torch
    from torch.nn import functional

    axis, bins = work.axis, work.size
    return {
        "softmax": lambda x: torch.softmax(x, axis),
        "log_softmax": lambda x: torch.log_softmax(x, axis),
        "logsumexp": lambda x: torch.logsumexp(x, axis),
        "cross_entropy": lambda x, labels: functional.cross_entropy(x, labels, reduction="none"),
        "take": lambda a, i: torch.index_select(a, axis, i),
        "take_along_axis": lambda a, i: torch.gather(a, axis, i),
        "put_along_axis": lambda a, i, values: a.scatter_(axis, i, values),
        "getitem_pairs": lambda a, i, j: a[i, j],
        "getitem_mask": lambda a, mask: a[mask],
        "setitem": lambda a, i, values: a.index_copy_(0, i, values),
        "scatter_add": lambda a, i, values: a.index_add_(0, i, values),
        "scatter_max": lambda a, i, values: a.index_reduce_(0, i, values, "amax"),
        "bincount": lambda x: torch.bincount(x, minlength=bins),
        "segment_sum": lambda data, offsets: torch.segment_reduce(
            data, "sum", offsets=offsets, unsafe=True
        ),
        "gather_reduce": lambda table, i, offsets: functional.embedding_bag(
            i, table, offsets, mode="sum", include_last_offset=True
        ),
    }[work.operation]


def torch_compile(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile for exact shapes, from a clean slate so that no limit on recompiles is reached."""
    import torch
    from torch._inductor import config

    config.compile_threads = 1  # rows are compiled in parallel already
    torch.compiler.reset()
    return torch.compile(function, dynamic=False, fullgraph=True)


def _deterministically(function: Callable[..., Any], *tensors: Any) -> Any:
    import torch

    torch.use_deterministic_algorithms(True)
    try:
        return function(*tensors)
    finally:
        torch.use_deterministic_algorithms(False)
