"""The documented install is enough for every documented example.

An example may need more if it, the paragraph before it, or its module's docstring says so, as in
"needs `torch`" or "the `dask` extra". This reads the examples and runs none, so it needs no GPU.
"""

import ast
import doctest
import re
import sys
import tomllib

import pytest

from tests.project.test_doc_examples import BLOCK, PAGES, docstrings
from tests.support.processes import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
EXTRAS = PROJECT["optional-dependencies"]
GPU_EXTRAS = ("cuda12", "cuda13", "rocm")
SCRIPTS = [*sorted((ROOT / "examples").glob("*.py")), ROOT / "cupyops" / "_tools" / "demo.py"]

OWN_MODULES = {*sys.stdlib_module_names, "cupyops", "common"}
PACKAGES = {"cupyx": "cupy", "distributed": "dask"}  # where a module has another name
# The CUDA libraries behind CuPy's names. "@" stands for the operator, and "?" for any object.
LIBRARIES = {
    "curand": r"cupy\.random\b",
    "cublas": (
        r"@|\?\.dot$|(cupy|cupyx\.scipy)\.linalg\b"
        r"|cupy\.(dot|vdot|matmul|einsum|tensordot|inner|kron|cov|corrcoef|cublas)\b"
    ),
    "cusolver": r"(cupy|cupyx\.scipy(\.sparse)?)\.linalg\b|cupy\.(polyfit|roots)\b",
    "cufft": r"(cupy|cupyx\.scipy)\.(fft|fftpack|signal)\b",
    "cusparse": r"cupyx\.(scipy\.sparse|cusparse)\b",
}


def names_used(code):
    """The dotted names that the code imports, and those that it uses, with aliases resolved."""
    nodes = list(ast.walk(ast.parse(code)))
    imported, aliases = set(), {}
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            for each in node.names:
                name = f"{node.module}.{each.name}" if hasattr(node, "module") else each.name
                imported.add(name := name.replace("common.cp", "cupy"))
                aliases[each.asname or each.name] = name
    if "cupy" in {name.partition(".")[0] for name in imported}:
        aliases |= {"cupy": "cupy", "xp": "cupy"}
    used = set()
    for node in nodes:
        if isinstance(node, ast.MatMult):
            used.add("@")
        elif isinstance(node, ast.Attribute):
            root, _, rest = ast.unparse(node).partition(".")
            used |= {f"{aliases.get(root, '?')}.{rest}", f"?.{node.attr}"}
    return imported, used


def needs(code):
    imported, used = names_used(code)
    roots = {name.partition(".")[0] for name in imported} - OWN_MODULES
    found = {PACKAGES.get(root, root) for root in roots}
    if any(name.startswith("cupyops.dask") for name in imported):
        found.add("dask")
    if "cupy" in found:
        for library, pattern in LIBRARIES.items():
            if any(re.match(pattern, name) for name in imported | used):
                found.add(library)
    return found


def installs(*extras):
    """Short names: "curand" for nvidia-curand-cu12, and "cupy" for any of CuPy's wheels."""
    lines = [*PROJECT["dependencies"], *[line for extra in extras for line in EXTRAS[extra]]]
    found = {re.match(r"(?:nvidia-)?(\w+)", line)[1] for line in lines}
    return found | set(LIBRARIES) if "rocm" in extras else found  # ROCm has their counterparts


def lacks(code, introduction, extra):
    words = f"{introduction}\n{code}"
    extras = [name for name in re.findall(r"`(\w+)`\s+extra", words) if name not in GPU_EXTRAS]
    stated = " ".join(re.findall(r"\b(?:needs?|requires?|pip install)\s[^.]*", words.lower()))
    return {name for name in needs(code) - installs(extra, *extras) if name not in stated}


def code_of(text):
    if ">>>" not in text:
        return text
    return "".join(each.source for each in doctest.DocTestParser().get_examples(text))


def examples():
    for path in PAGES:
        page = path.read_text(encoding="utf-8")
        for number, block in enumerate(BLOCK.finditer(page), start=1):
            introduction = page[: block.start()].rstrip().rpartition("\n\n")[2]
            yield pytest.param(code_of(block[1]), introduction, id=f"{path.name}-{number}")
    for docstring in docstrings():
        text, module = docstring.values
        source = (ROOT / f"{module.replace('.', '/')}.py").read_text(encoding="utf-8")
        introduction = f"{ast.get_docstring(ast.parse(source))}\n{text}"
        yield pytest.param(code_of(text), introduction, id=docstring.id)
    for path in SCRIPTS:
        yield pytest.param(path.read_text(encoding="utf-8"), "", id=path.name)


@pytest.mark.parametrize(("code", "introduction"), list(examples()))
def test_an_example_needs_only_what_an_extra_installs(code, introduction):
    missing = {extra: lacks(code, introduction, extra) for extra in GPU_EXTRAS}
    assert missing == {extra: set() for extra in GPU_EXTRAS}


@pytest.mark.parametrize(
    ("code", "introduction", "missing"),
    [
        ("import cupy as cp; cp.ones(2) @ cp.ones(2)", "", {"cublas"}),
        ("import cupy; cupy.ones(2).dot(cupy.ones(2))", "", {"cublas"}),
        ("from common import cp; cp.fft.fft(cp.ones(2))", "", {"cufft"}),
        ("from cupy.linalg import solve", "", {"cublas", "cusolver"}),
        ("from cupyx.scipy import sparse", "", {"cusparse"}),
        ("import numpy as np; np.fft.fft(np.eye(2) @ np.eye(2))", "", set()),
        ("import scipy.special", "", {"scipy"}),
        ("import torch", "This is faster than PyTorch.", {"torch"}),
        ("import torch", "This needs PyTorch.", set()),
        ("import torch  # pip install torch", "", set()),
        ("import cupyops.dask", "", {"dask"}),
        ("import cupyops.dask", "With the `dask` extra:", set()),
    ],
)
def test_a_further_requirement_is_noticed(code, introduction, missing):
    assert lacks(code, introduction, "cuda13") == missing


def test_random_numbers_need_curand():
    assert needs("import cupy as cp; cp.random.randint(0, 2, 3)") == {"cupy", "curand"}


def test_the_readme_installs_an_extra_that_exists():
    named = re.findall(r'pip install "\.\[(\w+)\]"', (ROOT / "README.md").read_text("utf-8"))
    assert named
    assert set(named) <= set(EXTRAS)
