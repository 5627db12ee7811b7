"""The library calls, the numerical programs and the rows in CuPy's spelling, run on NumPy."""

import json
import os
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest
import scipy.ndimage
import scipy.signal

from benchmarks import drivers, kernel_kinds, numerical, programs, report, sweeps, table
from benchmarks.agreement import mismatch
from benchmarks.families import case_type, least_bytes, parse
from tests.project.test_program_benchmarks import command, hooks, job_module, log  # noqa: F401

SMALL = {"SIDE": 24, "BODIES": 30, "PATHS": 200, "NEURONS": 90, "POINTS": 400, "SAMPLES": 2048}
SMALL |= {"ROWS": 300, "LATITUDES": 8, "LONGITUDES": 12, "ANGLES": 20, "DETECTORS": 30}
SMALL |= {"TIMES": 90, "TRACES": 7}

SPELLED = [
    "mean f32 (4, 3, 5, 6) axis=(0, 2, 3)",
    *[f"{name} f32 (90, 70) axis=0" for name in ("sum", "max", "var", "std", "norm", "nanmean")],
    "sum f16 (9, 777) axis=1",
    "any bool (90, 70) axis=1",
    "cumsum f64 (90, 70) axis=1",
    *[f"{name} f32 (9, 9)" for name in ("a + b", "a * 2", "a - row", "a > 0", "slices", "a + b.T")],
    "transpose f16 (2, 3, 4, 5) (0, 3, 1, 2)",
    "astype u8 to f32 (9, 9)",
    "concatenate 2 of f32 (9, 8) axis=1",
    "stack 2 of f32 (9, 8) axis=-1",
    "roll f32 (9, 8) both axes",
    "pad f32 (9, 8) reflect",
    "sort f32 (9, 70) axis=0 falling",
    "argsort f32 (9, 70) axis=1",
    "lexsort i64 (3, 70) values<4",
]


def on_numpy(name, monkeypatch):
    """A program or a library's call, at a small size."""
    # CuPy's own signal module needs cuBLAS to be imported, and PyLops would import it too.
    monkeypatch.setitem(sys.modules, "cupyx.scipy.signal", scipy.signal)
    monkeypatch.setenv("CUPY_PYLOPS", "0")
    program = programs.load(name)
    module = sys.modules[program.run.__module__]
    for key, value in (SMALL | {"cp": np, "ndimage": scipy.ndimage}).items():
        if hasattr(module, key):
            monkeypatch.setattr(module, key, value)
    return program


def check_on_numpy(name, monkeypatch):
    program = on_numpy(name, monkeypatch)
    data = program.make(np.random.default_rng(0))
    first, second = (
        list(map(np.asarray, program.run(*map(np.copy, program.vary(1, *data))))) for _ in range(2)
    )
    assert all(each.size == 1 or np.ptp(each) for each in first), name
    assert mismatch(first, second, program.TOLERANCE) is None, name


@pytest.mark.parametrize("name", numerical.NAMES)
def test_a_numerical_program_gives_finite_results_that_repeat(name, monkeypatch):
    check_on_numpy(name, monkeypatch)


@pytest.mark.parametrize("library", drivers.CALLS)
def test_a_librarys_calls_give_finite_results_that_repeat(library):
    """In a process of their own, as SciPy reads its switch for the array API only once."""
    package = {"scikit-learn": "sklearn"}.get(library, library.partition(".")[0])
    if not find_spec(package):
        pytest.skip(f"needs {library}")
    names = [name for name in drivers.NAMES if drivers.library_of(name) == library]
    code = f"from {__name__} import check_on_numpy, pytest\n"
    code += f"for name in {names}: check_on_numpy(name, pytest.MonkeyPatch())"
    paths = {"PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run(
        [sys.executable, "-c", code], env=os.environ | drivers.ENVIRONMENT | paths, check=True
    )


def test_a_failing_library_call_loses_no_other(log, monkeypatch, tmp_path):  # noqa: F811
    def trace(call):
        call()
        kernels = [("cupy_sum", 3000), ("cupy_add__float32", 1000)]
        return [{"cat": "kernel", "name": name, "dur": us} for name, us in kernels]

    monkeypatch.setattr(job_module("program_jobs"), "_trace", trace)
    welch = on_numpy("cupyx.scipy: welch", monkeypatch)
    listed = sys.modules[welch.run.__module__].DRIVERS
    monkeypatch.setitem(listed, "stripe removal", welch._replace(run=lambda _: 1 / 0))
    assert not command("libraries", "--match", "cupyx", "--repeats", 1, "--out", tmp_path)
    rows = json.loads((tmp_path / "libraries.json").read_text())["rows"]
    assert [bool(report.failures(row)) for row in rows] == [False, True, False]
    assert all(rows[2][start][side]["ms"] for start in ("cold", "first") for side in report.SIDES)
    text = (tmp_path / "libraries.md").read_text()
    assert text.count("4.0: reduction 75%, arithmetic 25%") == 4
    assert "over 2 of 3" in text


@pytest.mark.parametrize(
    ("kernel", "kind"),
    [
        ("cupy_maximum__float32_float32_float32", "arithmetic"),
        ("cupy_nanmax", "reduction"),
        ("cupy_cub_sum_pass1", "reduction"),
        ("cupy_copy__float32_float64", "copy"),
        ("Memcpy DtoD (Device -> Device)", "copy"),
        ("cub::DeviceMergeSortMergeKernel", "sort"),
        ("sm90_xmma_gemm_f32f32", "BLAS"),
    ],
)
def test_a_kernel_has_a_kind(kernel, kind):
    assert kernel_kinds.kind_of(kernel) == kind


@pytest.mark.parametrize("name", SPELLED)
def test_pytorch_does_the_same_job(name):
    torch = pytest.importorskip("torch")
    work, rng = parse(name), np.random.default_rng(0)
    case = case_type(work)
    count = 2 if "parts" in work.fields or "expression" in work.fields else 1
    arrays = [(9 * rng.random(work.shape)).astype(work.dtype) for _ in range(count)]
    found = case.in_torch(work)(*map(torch.from_numpy, arrays)).numpy()
    assert mismatch([case.spelling(work, np)(*arrays)], [found], 2e-3) is None


def test_rows_are_chosen_by_family_and_meet_their_roofs():
    assert [work.name for work in table.select(["f16"], ["sorts", "arithmetic"])] == [
        "a * 2 f16 (8192, 8192)",
        "argsort f16 (512, 131072) axis=1",
    ]
    for family, share in (("reductions", 0.9), ("arithmetic", 0.93), ("copies", 0.9)):
        for work in table.select([], [family]):
            roof = least_bytes(work) / 3e6
            assert roof / table.TARGETS[work.name] == pytest.approx(share, abs=0.01), work.name


def test_sweeps_over_lines_vary_what_they_claim():
    for series in sweeps.select(["by length", "by line count"]):
        for x, work in series.points:
            length = work.shape[work.axis]
            found = length if "by length" in series.name else work.size // length
            assert found == x


def test_a_baseline_gives_ratios_of_our_times():
    def rows(**times):
        return [{"name": x, "results": {"cupyops": {"us": us}}} for x, us in times.items()]

    *_, last = report.changes(rows(a=20, b=80, c=1), rows(a=10, b=10))
    assert last.endswith("geometric mean 4.000, worst 8.00")


@pytest.mark.gpu
@pytest.mark.parametrize("name", SPELLED)
def test_a_spelled_row_is_right_and_its_check_can_fail(name):
    import cupy

    from benchmarks import timing

    work = parse(name)
    case = case_type(work)(work)
    assert timing.measure(case, "cupyops", 0).error <= 1
    spoiled = case.in_cupy(work)(*case.arrays).get()
    spoiled.flat[-1] = not spoiled.flat[-1] if spoiled.dtype == bool else spoiled.flat[-1] + 1
    assert case.error(cupy.asarray(spoiled)) > 1
