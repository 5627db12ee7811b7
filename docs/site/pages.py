"""MkDocs hooks: add the pages at the repository's root, and fill in the generated ones."""

import inspect
import json
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

from mkdocs.exceptions import PluginError
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[2]
sys.path.insert(0, str(ROOT))  # for `benchmarks`, and for this checkout's `cupyops`

_ROOT_PAGES = {
    "README.md": "index.md",
    "CHANGELOG.md": "CHANGELOG.md",
    "CONTRIBUTING.md": "CONTRIBUTING.md",
}
_NOT_TABLED = ("costs", "sweeps")  # results that are fitted or plotted
_GENERATED = "<!-- generated -->"  # in a page, what follows this is for readers of the repository


def on_config(config: Any) -> None:
    """Every page is in the menu: in the order of the README's table, and then by name."""
    rows = "".join(line for line in _read("README.md").splitlines() if line.startswith("|"))
    tabled = re.findall(r"\]\((?:docs/)?([\w-]+\.md)\)", rows)
    others = sorted(path.name for path in (ROOT / "docs").glob("*.md"))
    config.nav = list(dict.fromkeys(["index.md", *tabled, *others, *_ROOT_PAGES.values()]))


def on_files(files: Files, config: Any) -> None:
    for name, uri in _ROOT_PAGES.items():
        files.append(File.generated(config, uri, content=_read(name).replace("](docs/", "](")))


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    for name, uri in _ROOT_PAGES.items():
        markdown = re.sub(rf"\]\((\.\./)?{name}", f"]({uri}", markdown)
    head, marker, _ = markdown.partition(_GENERATED)
    if not marker:
        return markdown
    generate = {"reference.md": _reference, "benchmarks.md": _benchmarks}[page.file.src_uri]
    return "\n\n".join([head, *generate()])


def _read(name: str) -> str:
    return (ROOT / name).read_text("utf-8")


def _reference() -> Iterator[str]:
    yield "## Shared arguments"
    yield _entry("cupyops", members=False, show_root_heading=False)
    families = defaultdict(list)
    for name, value in _public("cupyops"):
        families[_family(value)].append((name, value))
    for family, members in sorted(families.items()):
        yield f"## {family}"
        instances = defaultdict(list)
        for name, value in members:
            if inspect.isfunction(value) or inspect.isclass(value):
                yield _entry(f"cupyops.{name}", heading=name, toc_label=name)
            else:
                instances[type(value)].append(name)
        for kind, names in instances.items():  # the ufuncs, which share their methods
            path = f"{kind.__module__}.{kind.__name__}"
            yield _entry(path, heading=", ".join(names), toc_label=", ".join(names))
    for module in ("cupyops.ndimage", "cupyops.dask"):
        yield f"## {module}"
        yield _entry(module, members=False, show_root_heading=False)
        yield from (_entry(f"{module}.{name}") for name, _ in _public(module))


def _public(module: str) -> list[tuple[str, Any]]:
    """`__all__` will not do, as it leaves out the names that would shadow Python's own."""
    return [
        (name, value)
        for name, value in inspect.getmembers(import_module(module), callable)
        if not name.startswith("_") and value.__module__.startswith("cupyops")
    ]


def _family(value: Any) -> str:
    """From the file or folder of `_ops` that defines it."""
    value = inspect.unwrap(value)
    if not inspect.isfunction(value):
        value = (value if inspect.isclass(value) else type(value)).__init__
    _, package, *rest = value.__globals__["__name__"].split(".")
    return rest[0].replace("_", "-").capitalize() if package == "_ops" else "Tools"


def _entry(path: str, **options: Any) -> str:
    return f"::: {path}\n    options: {json.dumps({'filters': ['!^_'], **options})}"


def _benchmarks() -> Iterator[str]:
    """A file is known by the start of its name, so `programs-numerical.json` is of programs."""
    report = import_module("benchmarks.report")
    kinds = {
        "programs": ("Whole programs", report.programs_markdown),
        "libraries": ("Libraries", report.libraries_markdown),
        "calls": ("Host cost of a call", report.calls_markdown),
        "table": ("Workloads", report.markdown),
        "overheads": ("Compiling", report.overheads_markdown),
        "memory": ("Memory", report.memory_markdown),
    }
    paths = sorted((ROOT / "benchmarks/results").glob("*.json"), key=lambda path: path.stem)
    if unknown := [path.name for path in paths if not path.stem.startswith((*kinds, *_NOT_TABLED))]:
        raise PluginError(f"the names of {unknown} must start with one of {list(kinds)}")
    for kind, (title, as_markdown) in kinds.items():
        for path in [path for path in paths if path.stem.startswith(kind)]:
            variant = path.stem.removeprefix(kind).strip("-_")
            yield f"## {title}: {variant}" if variant else f"## {title}"
            yield as_markdown(json.loads(path.read_text("utf-8")))
