"""Gathers the test calls that each family lists in tests/FAMILY/calls.py.

A function needs one example, `lambda d: cupyops.take(d.x, d.rows)`, on the arrays of inputs.py. The
tests of streams, allocators and foreign arrays run it, as does compute-sanitizer. With larger
arrays in the place of those, it is also planned, reused and compiled. It goes in one of two tables:

    CAPTURABLE     examples that never wait for the GPU
    SYNCHRONISING  examples that do

The other tables are optional:

    TOLERANCES  `assert_allclose`'s options for the examples whose results are rounded
    LARGE       `Call`s that reach particular kernels and dtypes, at sizes where those are chosen
    CHANGING    `lambda n: Call`, where few programs must serve a changing `n`
    SMALL       `lambda rows, n, m: Call`, where few kernels must serve all small sizes: `n` indices
                or rows, and `m` target rows or segments. `rows(count)` stands for an array
    PROBLEMS    Hypothesis strategies for `Problem`s of any shape, dtype and layout
"""

from importlib import import_module
from pathlib import Path

from tests.support.inputs import COUNT, ROWS, Inputs, inputs
from tests.support.phantom import Call, array

FAMILIES = {
    path.parent.name: import_module(f"tests.{path.parent.name}.calls")
    for path in sorted(Path(__file__).parents[1].glob("*/calls.py"))
    if path.parent.name != "support"
}


def table(family, name):
    return getattr(FAMILIES[family], name, {})


def gathered(name):
    """The tables of that name, of all families."""
    entries = [entry for family in FAMILIES for entry in table(family, name).items()]
    assert len(dict(entries)) == len(entries), f"two entries of {name} have one name"
    return dict(entries)


def examples(family):
    return table(family, "CAPTURABLE") | table(family, "SYNCHRONISING")


_LAYOUTS = vars(inputs(put=lambda each: array(each.dtype, *each.shape)))


def enlarged(example, factor):
    """An example as a `Call`, whose arrays have `factor` times the rows and indices."""

    def run(**arrays):
        return example(Inputs(**arrays))

    def grown(layout):
        extents = [n * factor if n == ROWS or n >= COUNT else n for n in layout.shape]
        return array(layout.dtype, *extents)

    return Call(run, **{name: grown(layout) for name, layout in _LAYOUTS.items()})


CALLS = gathered("LARGE")
FIRST_EXAMPLES = [name for family in FAMILIES for name in list(examples(family))[:1]]
