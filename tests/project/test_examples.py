"""Each example, at a small size. They check their own results."""

import pytest

from tests.support.processes import HIDE_GPUS, ROOT, python

SIZES = {
    "embedding_training": 5000,
    "graph_attention": 10_000,
    "graph_decoding": 8,
    "group_means": 5000,
    "heat_equation": 100,
    "image_regions": 30,
    "ptychography": 100,
}


def run(name, **variables):
    return python(ROOT / "examples" / f"{name}.py", "--size", SIZES[name], **variables).stdout


def test_every_example_is_listed():
    assert {path.stem for path in (ROOT / "examples").glob("*.py")} == {*SIZES, "common"}


@pytest.mark.parametrize("name", SIZES)
def test_on_the_host_path(name):
    output = run(name, **HIDE_GPUS)
    assert "Running on the host path" in output
    assert "agrees with NumPy" in output


@pytest.mark.gpu
@pytest.mark.parametrize("name", SIZES)
def test_on_the_gpu(name):
    output = run(name)
    timings = ("with a graph",) if name == "graph_decoding" else ("CuPy alone", "with cupyops")
    assert all(text in output for text in (*timings, "agrees with NumPy"))
