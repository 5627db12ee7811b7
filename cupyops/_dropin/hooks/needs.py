"""What CuPy lacks or gets wrong, where several families' hooks must know it."""

from typing import Any, get_args

import cupy

from cupyops._core.operators import Op

# CuPy has `reduce` and `accumulate` only for add and multiply, where they call hooked methods.
UFUNCS_WITHOUT_REDUCE = tuple(op for op in get_args(Op) if op not in ("add", "multiply"))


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


def writes_over_input(a: Any, *others: Any) -> bool:
    """For a function in which `out` is the only other argument that can be an array."""
    return any(races(each, a) for each in others)


def has_floats(a: Any, *others: Any) -> bool:
    """CuPy may misplace a NaN whose sign bit is set."""
    return a.dtype.kind not in "biu"
