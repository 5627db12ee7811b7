"""Every function that cupyops shares with CuPy has a hook, and the docs list every hook."""

import pkgutil
import re

import pytest

from cupyops._core.names import public_names
from tests.support.processes import ROOT

cupy = pytest.importorskip("cupy", exc_type=ImportError)
HOOKS = pytest.importorskip("cupyops._dropin.hooks").HOOKS
compat = pytest.importorskip("cupyops._runtime.cupy_compat")

# Where CuPy keeps the functions that each of our namespaces shares with it.
COUNTERPARTS = {
    "cupyops": ("cupy", "cupy.ndarray", "cupyx", "cupyx.scipy.special"),
    "cupyops.ndimage": ("cupyx.scipy.ndimage",),
}
PREFIXES = {
    "a": "cupy.ndarray",
    "cp": "cupy",
    "cupyx": "cupyx",
    "fft": "cupy.fft",
    "linalg": "cupy.linalg",
    "ndimage": "cupyx.scipy.ndimage",
    "special": "cupyx.scipy.special",
}
# Methods that are compiled, so that their code cannot be read, and the hooked name that each calls.
FORWARDED = {
    "cupy.ndarray.searchsorted": "cupy.searchsorted",
    **{f"cupy.ndarray.scatter_{op}": compat.SCATTER_METHOD for op in ("add", "max", "min")},
}
PATHS = frozenset(hook.path for hook in HOOKS)


def shared_functions():
    return [
        f"{theirs}.{name}"
        for ours, namespaces in COUNTERPARTS.items()
        for theirs in namespaces
        for name in public_names(vars(pkgutil.resolve_name(ours)))
        if hasattr(pkgutil.resolve_name(theirs), name) and name != "fuse"  # CuPy's does another job
    ]


def reaches_a_hook(path, hooked):
    function, name = pkgutil.resolve_name(path), path.rpartition(".")[2]
    if isinstance(function, cupy.ufunc):
        has_at = f"{path}.at" in hooked or (
            function._scatter_op is not None and compat.SCATTER_METHOD in hooked
        )
        reduceat = compat.REDUCEAT_METHOD if name == "add" else f"{path}.reduceat"
        return has_at and reduceat in hooked
    name = {"amax": "max", "amin": "min"}.get(name, name)
    called = getattr(getattr(function, "__code__", None), "co_names", ())
    routes = [path, f"cupy.ndarray.{name}"] if name in called else [path]
    return any(FORWARDED.get(route, route) in hooked for route in routes)


def unhooked(hooked):
    return {path for path in shared_functions() if not reaches_a_hook(path, hooked)}


def test_every_function_that_cupy_has_too_is_hooked():
    assert not unhooked(PATHS)


@pytest.mark.parametrize(
    ("removed", "missed"),
    [
        ("cupy.bincount", ["cupy.bincount"]),
        ("cupy.ndarray.take", ["cupy.take", "cupy.ndarray.take"]),
        ("cupy.multiply.at", ["cupy.multiply"]),
        ("cupyx.scipy.special.softmax", ["cupyx.scipy.special.softmax"]),
    ],
)
def test_a_missing_hook_is_noticed(removed, missed):
    assert unhooked(PATHS - {removed}) - unhooked(PATHS) == set(missed)


def documented_paths():
    """Of the functions in the first column of the table of spellings."""
    text = (ROOT / "docs" / "drop-in.md").read_text()
    section = text.partition("\n## Spellings\n")[2].partition("\n#")[0]
    first_column = " ".join(re.findall(r"^\| (.*?) \|", section, re.MULTILINE))
    spellings = re.findall(r"`(\w+)\.(\w+)", first_column)
    return {f"{PREFIXES[prefix]}.{name}" for prefix, name in spellings}


def test_the_docs_list_what_is_served_and_nothing_else():
    # Subscripts, operators and ufuncs are not listed one by one there.
    named = {hook.path for hook in HOOKS if "__" not in hook.path and "ufunc." not in hook.name}
    served = named | set(shared_functions())
    assert served - documented_paths() == {compat.ARRAY_FUNCTION}  # listed by its callers
    names = {path.rpartition(".")[2] for path in served}
    for path in documented_paths() - served:  # which must call one that is served
        assert names.intersection(pkgutil.resolve_name(path).__code__.co_names), path
