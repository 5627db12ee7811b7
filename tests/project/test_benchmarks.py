"""The parts of benchmarks/ that need no GPU, and on a GPU, that its checks can fail."""

import json

import numpy as np
import pytest

from benchmarks import commands, report, sweeps, table
from benchmarks.families import case_type, least_bytes, parse, scratch_budget
from benchmarks.workload import distinct

MACHINE = {"gpu": "imaginary GPU", "copy_bytes_per_second": 3e12, "versions": {"cupy": "14"}}

# Microseconds at 3 TB/s, for every operation and distribution in the table.
ROOFS = {
    "softmax f32 (16777216, 10) axis=-1": 447,
    "softmax f16 (2097152, 128) axis=-1": 358,
    "softmax f16 (65536, 4096) axis=-1": 358,
    "softmax f16 (4096, 50257) axis=-1": 274,
    "softmax f16 (1024, 262144) axis=-1": 358,
    "softmax f16 (32, 21, 262144) axis=1": 235,
    "log_softmax f32 (4096, 50257) axis=-1": 549,
    "logsumexp f32 (4194304, 32) axis=-1": 179,
    "take f16 (50257, 4096) axis=0 n=32768 uniform": 155,
    "take f32 (67108864,) axis=0 n=67108864 sorted": 325,
    "take f32 (16384, 8192) axis=1 n=4096 uniform": 159,
    "take f16 (64, 8192, 128) axis=1 n=8192 uniform": 73,
    "take_along_axis f32 (16384, 4096) axis=1 perm": 358,
    "put_along_axis f32 (16384, 4096) axis=1 perm": 358,
    "getitem f32 (2048, 2048)[i, j] n=33554432": 229,
    "getitem f32 (134217728,)[mask]": 313,
    "setitem f16 (2097152, 128)[perm] = rows": 363,
    "scatter_add f16 (50257, 1024) n=131072 uniform": 153,
    "scatter_add f16 (50257, 1024) n=131072 zipf": 122,
    "scatter_add bf16 (50257, 1024) n=131072 zipf": 122,
    "scatter_add f32 (100000, 128) n=2097152 sorted": 397,
    "scatter_add f16 (256,) n=16777216 uniform": 56,
    "scatter_add f32 (1048576,) n=67108864 sorted": 271,
    "scatter_max f16 (100000, 128) n=2097152 uniform": 202,
    "bincount n=67108864 bins=1000": 179,
    "segment_sum f32 (2097152, 128) segs=100000": 375,
    "gather_reduce f16 (4194304, 128) 65536 bags of 32": 190,
    "histogram f32 n=134217728 bins=256 weights": 358,
    "histogram2d f32 n=134217728 bins=512": 358,
    "gather_scatter f32 (200000, 64) edges=10000000": 118,
    "gather_scatter f16 (1000000, 128) edges=8000000": 304,
    "cross_entropy f16 (4096, 50257)": 137,
    "unique i64 n=67108864 distinct=1000 inverse": 358,
    "isin i64 n=67108864 in 100000": 201,
}


def row(name="job", target=100, nbytes=3 * 10**8, x=0, right=True, **times):
    results = {each: {"us": us, "right": True, "scratch": 0} for each, us in times.items()}
    results["cupyops"]["right"] = right
    sizes = {"bytes": nbytes, "scratch_budget": 10, "x": x}
    return {"name": name, "group": "Jobs", "target": target, "results": results, **sizes}


@pytest.mark.parametrize(("name", "roof"), ROOFS.items())
def test_least_bytes_give_the_roof(name, roof):
    assert name in table.TARGETS
    assert least_bytes(parse(name)) / 3e6 == pytest.approx(roof, rel=0.005, abs=1)


def test_a_name_holds_the_whole_workload():
    work = parse("take bf16 (6, 50, 8) axis=-2 n=70 zipf, int32, misaligned")
    assert (work.operation, work.dtype.name, work.split) == ("take", "bfloat16", (6, 50, 8))
    assert (work.n, work.distribution, work.index_dtype) == (70, "zipf", np.int32)
    assert work.flags == {"int32", "misaligned"}


@pytest.mark.parametrize(
    "name",
    [
        "softmax f8 (4, 4) axis=0",
        "softmax f32 (4, 4)",
        "softmax f32 (4, 4) axis=2",
        "scatter_add f32 (4,) n=9 uniform, fast",
    ],
)
def test_a_bad_name_is_quoted(name):
    with pytest.raises(ValueError, match=name.split()[1]):
        parse(name)


def test_distinct_places_match_a_draw():
    rng = np.random.default_rng(0)
    drawn = {"uniform": rng.integers(9000, size=20000), "zipf": 9001 ** rng.random(20000) // 1}
    for name, indices in drawn.items():
        assert distinct(20000, 9000, name) == pytest.approx(np.unique(indices).size, rel=0.02)


def test_only_a_deterministic_scatter_may_copy_its_target():
    name = "scatter_add f16 (100, 8) n=1000 uniform"
    assert scratch_budget(parse(name)) == 24_000
    assert scratch_budget(parse(f"{name}, deterministic")) == 24_000 + 4 * 800


def test_means_leave_out_wrong_results_and_rows_without_a_target():
    rows = [
        row(cupyops=100, cupy=1600, torch=200),
        row(cupyops=100, cupy=800),
        row(cupyops=1, cupy=900, right=False),
        row(cupyops=1, cupy=900, target=None),
    ]
    assert report.mean_speedup(rows, ["cupy", "torch"]) == (pytest.approx(4), 2)
    assert "Right: 3 of 4 rows" in "".join(report.summary(rows, MACHINE))


def test_a_row_shows_refusals_wrong_peers_and_shortfalls():
    each = row(cupyops=125, torch=250)
    each["results"]["cupy"] = {"failure": "TypeError"}
    each["results"]["torch"]["right"] = False
    each["results"]["cupyops"]["scratch"] = 11
    texts = report.cells(each, ["cupyops", "cupy", "torch"], MACHINE)
    assert texts == ["job", "125", "refuses", "250*", "100", "80%", "2.00x", ""]
    assert report.remarks(each) == ["+25%", "scratch 11 > 10"]


def test_cliffs_are_per_byte_and_spare_launch_bound_calls():
    sizes_and_times = [(2**10, 5), (2**12, 5.1), (2**26, 25), (2**27, 100), (2**28, 150)]
    points = [row(x=size, nbytes=size, cupyops=us) for size, us in sizes_and_times]
    assert list(sweeps.cliffs(points)) == [(2**27, 2**26, 2)]


def test_cupy_may_win_only_on_small_arrays():
    points = [row(x=size, nbytes=size, cupyops=30, cupy=10) for size in (2**20, 2**21)]
    assert list(sweeps.losses(points)) == [(2**21, 3)]


def test_sweeps_move_the_bytes_that_they_claim():
    for series in sweeps.select(["total bytes"]):
        for total, work in series.points[1:]:
            assert least_bytes(work) == pytest.approx(total, rel=0.25)
    for series in sweeps.select(["width"]):
        for _, work in series.points:
            assert 2**27 < least_bytes(work) <= 2**28


def test_trials_are_grouped_by_workload_behind_the_default():
    name = "softmax f16 (100000, 777) axis=-1"
    trials = commands.read_trials(
        [
            {"workload": name, "tuning": "A", "variants": [{"x": 1}]},
            {"match": "bincount"},
            {"workload": [name], "tuning": "B", "variants": [{"y": 2}]},
        ]
    )
    assert list(trials.values()) == [[None, ("A", {"x": 1}), ("B", {"y": 2})], [None]]
    for entry in ({"match": "no such row"}, {"match": "take", "variants": [{}]}):
        with pytest.raises(ValueError, match=entry["match"]):
            commands.read_trials([entry])


def test_plots_and_markdown_come_from_saved_results(tmp_path):
    plots = pytest.importorskip("benchmarks.plots")
    rows = [row(x=x, cupyops=125, cupy=500) for x in (1, 2)]
    series = [{"sweep": "job by width", "variant": "f16", "points": rows}]
    saved = {"machine": MACHINE, "libraries": ["cupyops", "cupy"], "rows": rows, "series": series}
    for name in ("table.json", "sweeps.json"):
        (tmp_path / name).write_text(json.dumps(saved))
    timed = [{"name": "a", "target": 2, "ms": {"cupy": 3, "install()": 1}, "failure": None}]
    (tmp_path / "programs.json").write_text(json.dumps({"machine": MACHINE, "rows": timed}))
    plots.draw_all(tmp_path)
    assert "| job | 125 | 500 | 100 | 80% | 4.00x | 4.00x |" in (tmp_path / "table.md").read_text()
    for name in ("programs.png", "jobs.png", "job_by_width.png"):
        assert (tmp_path / name).read_bytes().startswith(b"\x89PNG")


@pytest.mark.gpu
@pytest.mark.parametrize(
    "name",
    [
        "softmax f16 (9, 777) axis=-1",
        "cross_entropy bf16 (9, 300)",
        "take f32 (6, 50, 8) axis=1 n=70 sorted, int32, misaligned",
        "put_along_axis f32 (20, 33) axis=1 perm",
        "getitem f32 (20, 30)[i, j] n=99",
        "scatter_add f32 (50, 16) n=999 zipf",
        "scatter_add f16 (500,) n=999 adjacent, accumulate",
        "scatter_add i8 (50,) n=999 uniform",
        "scatter_multiply f32 (50, 3) n=999 zipf",
        "scatter_max f16 (500, 16) n=999 uniform",
        "gather_reduce f16 (999, 8) 30 bags of 7",
    ],
)
def test_a_check_finds_one_wrong_element(name):
    import cupy

    from benchmarks.libraries import bind

    work = parse(name)
    case = case_type(work)(work)
    case.reset()
    returned = bind("cupyops", work, case.arrays)()
    result = returned if case.initial is None else case.arrays[0]
    assert case.error(result) <= 1
    spoiled = result.get()
    last = spoiled.flat[-1]
    spoiled.flat[-1] = ~last if spoiled.dtype.kind == "i" else 1.02 * last
    assert case.error(cupy.asarray(spoiled)) > 1
