"""CuPy's spellings of the scans. `cumulative_sum` and `add.accumulate` call these."""

from functools import partial
from typing import Any

from cupyops._core.operators import Op
from cupyops._dropin.hooks.needs import UFUNCS_WITHOUT_REDUCE, writes_over_input
from cupyops._dropin.routing import Declined, Hook
from cupyops._ops.scans import accumulate, scan


def _scan(
    op: Op, skips_nan: bool, a: Any, axis: Any = None, dtype: Any = None, out: Any = None
) -> Any:
    if a.dtype.kind == "c" and (dtype is not None or out is not None):
        raise Declined("a cast that CuPy may warn of")
    if axis is not None and not a.ndim:
        raise Declined("input that CuPy refuses")
    return scan(op, skips_nan, a, axis, dtype if out is None else None, out)  # CuPy ignores it too


def _hook(path: str, op: Op) -> Hook:
    name = path.rpartition(".")[2]
    serve = partial(_scan, op, name.startswith("nan"))
    return Hook(name, path, serve, writes_over_input, keeps_subclass=True)


HOOKS = (
    *[_hook(f"cupy.{each}cumsum", "add") for each in ("", "nan", "ndarray.")],
    *[_hook(f"cupy.{each}cumprod", "multiply") for each in ("", "nan", "ndarray.")],
    *[
        Hook(
            "ufunc.accumulate", f"cupy.{op}.accumulate", partial(accumulate, op), cupy_has_it=False
        )
        for op in UFUNCS_WITHOUT_REDUCE
    ],
)
