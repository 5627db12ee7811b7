"""Conditions for `Hook.needs_us` that several families share."""

from typing import Any

import cupy


def never(*arguments: Any) -> bool:
    return False


def dtypes_differ(a: Any, b: Any, *others: Any) -> bool:
    """CuPy compares two dtypes by the rules of C++, in which -1 can equal an unsigned number."""
    return not hasattr(b, "dtype") or a.dtype != b.dtype


def races(written: Any, *inputs: Any) -> bool:
    """CuPy's kernels race when an input overlaps what they write."""
    return isinstance(written, cupy.ndarray) and any(
        races(written, *each)
        if isinstance(each, tuple)
        else isinstance(each, cupy.ndarray) and cupy.may_share_memory(written, each)
        for each in inputs
    )
