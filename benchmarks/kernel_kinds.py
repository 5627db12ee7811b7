"""Sorts the kernels of a profile into kinds, by their names. It needs no GPU."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

# The first that matches decides.
_KINDS = {
    "cupyops": r"cupyops",
    "sort": r"sort|merge|partition",
    "scan": r"scan|cumsum|cumprod|bsum",
    "FFT": r"(?<!cupy_)fft",
    "BLAS": r"gemm|gemv|cublas|cutlass|nvjet|xmma|solver|syev|sytr|gesvd|geqr|dot_kernel|nrm2",
    "filter": r"cupyx_scipy",
    "reduction": r"reduc|cupy_(cub_|nan|arg)*(sum|prod|mean|var|m(ax|in)(?!imum)|any|all|count)",
    "indexing": r"take|scatter|getitem|choose|nonzero",
    "copy": r"copy|concatenate|fill|memcpy|memset",
    "arithmetic": r"^cupy_",
}
_ON_THE_GPU = {"kernel", "gpu_memcpy", "gpu_memset"}
_LONGEST = 8


def kind_of(kernel: str) -> str:
    return next((kind for kind, form in _KINDS.items() if re.search(form, kernel, re.I)), "other")


def summarize(trace: Iterable[dict[str, Any]]) -> dict[str, Any]:
    """The GPU's milliseconds by kind, and its longest kernels, from a Chrome trace's events."""
    events = [event for event in trace if event.get("cat") in _ON_THE_GPU]
    if not events:
        raise RuntimeError("the profiler saw no kernel")
    kernels, kinds = Counter(), Counter()
    for event in events:
        kernels[event["name"]] += event["dur"] / 1e3
    for kernel, ms in kernels.items():
        kinds[kind_of(kernel)] += ms
    return {
        "launches": len(events),
        "kinds": dict(kinds.most_common()),
        "longest": [(kernel[:120], ms) for kernel, ms in kernels.most_common(_LONGEST)],
    }
