"""Every example in a docstring, and every Python block in the README and the docs.

Each runs by itself, a docstring among the names of its module. Those that import CuPy need a GPU.
"""

import ast
import doctest
import importlib
import re

import pytest

import cupyops
from tests.support.processes import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(?:python|pycon)\n(.*?)^```", re.MULTILINE | re.DOTALL)
IMPORT = re.compile(r"^[> .]*(?:import|from) +(.*)", re.MULTILINE)
DOCUMENTED = ast.Module | ast.ClassDef | ast.FunctionDef


def imports(text, *packages):
    words = {word for line in IMPORT.findall(text) for word in re.findall(r"\w+", line)}
    return [package for package in packages if package in words]


def example(text, name, module=None):
    marks = [pytest.mark.gpu] if imports(text, "cupy", "cupyx") else []
    return pytest.param(text, module, id=name, marks=marks)


def docstrings():
    for path in sorted((ROOT / "cupyops").rglob("*.py")):
        module = ".".join(path.relative_to(ROOT).with_suffix("").parts)
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, DOCUMENTED) and ">>>" in (text := ast.get_docstring(node) or ""):
                yield example(text, f"{path.stem}.{getattr(node, 'name', '')}", module)


def blocks():
    for path in PAGES:
        for number, text in enumerate(BLOCK.findall(path.read_text(encoding="utf-8")), start=1):
            yield example(text, f"{path.name}-{number}")


@pytest.mark.parametrize(("text", "module"), [*docstrings(), *blocks()])
def test_example(text, module, tmp_path):
    for package in imports(text, "dask", "torch", "jax"):
        pytest.importorskip(package)
    names = vars(importlib.import_module(module)).copy() if module else {"__name__": "__main__"}
    try:
        if ">>>" in text:
            test = doctest.DocTestParser().get_doctest(text, names, "example", None, 0)
            flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
            assert doctest.DocTestRunner(verbose=False, optionflags=flags).run(test).failed == 0
        else:
            (path := tmp_path / "example.py").write_text(text, encoding="utf-8")  # for `fuse`
            exec(compile(text, str(path), "exec"), names)
    finally:
        cupyops.uninstall()
