"""Binds a workload to one library's spelling. All of them read the same memory."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import cupy

from .cases import Call
from .families import case_type
from .workload import COMPILED, CUPY, OURS, Workload


def bind(library: str, work: Workload, arrays: Sequence[cupy.ndarray]) -> Call:
    case = case_type(work)
    if library == OURS:
        return case.ours(work, *arrays)
    if library == CUPY:
        return partial(case.in_cupy(work), *arrays)
    import torch

    # A debugging aid that costs time. Off for every row, since it is in Inductor's cache key.
    torch.utils.deterministic.fill_uninitialized_memory = False
    function = case.in_torch(work)
    if library == COMPILED:
        function = torch_compile(function)
    elif "deterministic" in work.flags:
        function = partial(_deterministically, function)
    return partial(function, *[torch.from_dlpack(array) for array in arrays])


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
