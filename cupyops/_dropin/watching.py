"""The wrappers that a profile puts around our public functions and around the hooks.

They exist only while a profile is open, so that no call pays for them at any other time.
"""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING, Any

from cupyops._dropin.calls import (
    NOT_INSTALLED,
    Call,
    Timer,
    as_compiling,
    as_waiting,
    is_recordable,
    note_passed,
    recorded,
)
from cupyops._dropin.switch import State, available_hooks, set_when_possible
from cupyops._dropin.wrapping import Function, wrap_attribute
from cupyops._fusion import notes
from cupyops._ops.scatter.ufuncs import Ufunc
from cupyops._runtime import programs
from cupyops._runtime.intake import is_device_array

if TYPE_CHECKING:
    from cupyops._dropin.routing import Hook

_NAMES_SHOWN = 3  # of the operations in a fused statement
_NAMESPACES = ("cupyops", "cupyops.ndimage")


def watch(state: State, undo: ExitStack) -> None:
    """While nothing is installed, CuPy's own calls are recorded."""
    for owner, name, label in _public_functions():
        wrap_attribute(owner, name, partial(_direct, label), undo)
    wrap_attribute(programs, "_compiled", as_compiling, undo)
    undo.enter_context(notes.listening(_FusedStatements()))
    if not (hooks := available_hooks(skipped={})):
        return
    from cupyops._runtime.cupy_compat import COMPILE_FUNCTION

    set_when_possible(COMPILE_FUNCTION, as_compiling, undo, skipped={})
    for owner, name, wait in _waiting_functions():
        wrap_attribute(owner, name, partial(as_waiting, wait), undo)
    reason = NOT_INSTALLED if state is None else None
    for hook in hooks:
        if hook.cupy_has_it if state is None else hook.is_set(state):
            set_when_possible(hook.path, partial(_hooked, hook, reason), undo, skipped={})


class _FusedStatements:
    """Each is one call. One that is passed on then makes the calls that were written."""

    def around(self, statement: notes.Statement, array: Any, call: Callable[[], Any]) -> Any:
        def noted() -> Any:
            if type(result := call()) is str:
                note_passed(result)
            return result

        if not is_recordable():
            return call()
        count = len(names := statement.operations)
        listed = ", ".join(names) if count <= _NAMES_SHOWN else f"{count} operations"
        return recorded(f"fuse({listed})", None, partial(_timer, array), noted)


def _public_functions() -> Iterator[tuple[object, str, Callable[..., str]]]:
    """The owner and name of each function on arrays, and its label from a call's arguments."""
    for namespace in _NAMESPACES:
        module = sys.modules[namespace]
        for name, function in vars(module).items():
            home = getattr(function, "__globals__", {}).get("__name__", "")
            if home.startswith("cupyops._ops.") and function.__name__ == name:  # and no alias
                yield module, name, partial(lambda label, args: label, f"{namespace}.{name}")
    for name in [name for name in vars(Ufunc) if not name.startswith("_")]:
        yield Ufunc, name, partial(lambda name, args: f"cupyops.{args[0].__name__}.{name}", name)


def _waiting_functions() -> Iterator[tuple[object, str, str]]:
    """Their owners, names and labels. `Device.synchronize` is left out: its type is immutable."""
    import cupy

    from cupyops._runtime import gpu

    yield cupy.ndarray, "get", "get"  # which `float(a)`, `if a:`, `a.item()` and `print(a)` call
    for owner in (cupy.cuda.Stream, cupy.cuda.ExternalStream, cupy.cuda.Event):
        yield owner, "synchronize", "synchronize"
    yield cupy.cuda.runtime, "deviceSynchronize", "synchronize"
    yield gpu, "wait_for_current_stream", "cupyops.synchronize"
    for name in ("download", "collect"):
        yield gpu.GpuBackend, name, "readback"


def _direct(label: Callable[..., str], function: Function) -> Function:
    def watched(*args: Any, **kwargs: Any) -> Any:
        if not is_recordable():
            return function(*args, **kwargs)
        array = _first_device_array([*args, *kwargs.values()])
        reason = "no GPU array, so NumPy ran it" if array is None else None
        call = partial(function, *args, **kwargs)
        return recorded(label(args), reason, partial(_timer, array), call)

    return watched


def _hooked(hook: "Hook", reason: str | None, function: Function) -> Function:
    def watched(*args: Any, **kwargs: Any) -> Any:
        if hook.ignores(*args, **kwargs) or not is_recordable():
            return function(*args, **kwargs)
        array = _first_device_array([*args, *kwargs.values()])
        call = partial(function, *args, **kwargs)
        return recorded(hook.name, reason, partial(_timer, array), call)

    return watched


def _first_device_array(values: Iterable[Any]) -> Any:
    """Among the values, or at the start of a list or tuple among them."""
    for value in values:
        for each in value[:2] if type(value) in (list, tuple) else (value,):
            try:
                if is_device_array(each):
                    return each
            except Exception:  # the function itself says what is wrong with an argument
                continue
    return None


def _timer(array: Any, name: str, call: Call) -> Timer | None:
    if array is None:
        return None
    try:
        from cupyops._dropin.timers import StreamTimer

        label = name if name.startswith("cupyops.") else f"cupyops: {name}"
        return StreamTimer(array, label, call)
    except (ImportError, RuntimeError):  # there is no usable GPU, which the call will report
        return None
