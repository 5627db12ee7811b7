"""Binds a workload to one library's spelling. All of them read the same memory."""

import os
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

import cupy

import cupyops

from .cases import Call, Case
from .families import case_type
from .workload import COMPILED, CUPY, JAX, OURS, Workload


def bind(library: str, work: Workload, arrays: Sequence[cupy.ndarray]) -> Call:
    case = case_type(work)
    if library == OURS:
        return case.ours(work, *arrays)
    if library == CUPY:
        return partial(case.in_cupy(work), *arrays)
    if library == JAX:
        return _jitted(case, work, arrays)
    import torch

    # A debugging aid that costs time. Off for every row, since it is in Inductor's cache key.
    torch.utils.deterministic.fill_uninitialized_memory = False
    function = case.in_torch(work)
    if library == COMPILED:
        function = torch_compile(function)
    elif "deterministic" in work.flags:
        function = partial(_deterministically, function)
    return partial(function, *[torch.from_dlpack(array) for array in arrays])


def hooks(library: str, work: Workload) -> AbstractContextManager[None]:
    """What a bound call must run under. Entering it is too slow to be part of the call."""
    return cupyops.install() if library == OURS and case_type(work).hooked else nullcontext()


def _jitted(case: type[Case], work: Workload, arrays: Sequence[cupy.ndarray]) -> Call:
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # or it takes three quarters of the GPU
    import jax

    jax.config.update("jax_enable_x64", True)
    return partial(jax.jit(case.spelling(work, jax.numpy)), *map(jax.numpy.from_dlpack, arrays))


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
