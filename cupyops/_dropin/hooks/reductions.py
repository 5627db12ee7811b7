"""CuPy's spellings of argmax and argmin. Its functions call these methods."""

from functools import partial
from typing import Any

from cupyops._dropin.hooks.needs import races
from cupyops._dropin.routing import Hook
from cupyops._ops.reductions.argmax import position_of


def _method(
    is_max: bool,
    a: Any,
    axis: Any = None,
    out: Any = None,
    dtype: Any = None,
    keepdims: Any = False,
) -> Any:
    return position_of(is_max, a, axis, dtype, out, keepdims)


def _needs_us(a: Any, axis: Any, out: Any, dtype: Any, keepdims: Any) -> bool:
    return races(out, a)


HOOKS = (
    Hook("argmax", "cupy.ndarray.argmax", partial(_method, True), _needs_us),
    Hook("argmin", "cupy.ndarray.argmin", partial(_method, False), _needs_us),
)
