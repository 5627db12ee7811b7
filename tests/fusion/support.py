"""Functions from text, with a source that `fuse` can find."""

import itertools
import linecache
import textwrap

import cupyops

_numbers = itertools.count()


def module_of(source, **names):
    """The globals of a module that is known only to `linecache`, as a notebook's cell is."""
    source, filename = textwrap.dedent(source), f"<cell {next(_numbers)}>"
    linecache.cache[filename] = len(source), None, source.splitlines(keepends=True), filename
    namespace = {"__name__": "cell", "fuse": cupyops.fuse, **names}
    exec(compile(source, filename, "exec"), namespace)
    return namespace


def function_of(statements, parameters, **names):
    body = textwrap.indent(textwrap.dedent(statements).strip(), "    ")
    return module_of(f"def f({', '.join(parameters)}):\n{body}\n", **names)["f"]
