"""The command that refits the scatter cost model, on timings made from a known model."""

import json
from dataclasses import asdict, replace
from itertools import islice

import pytest

from benchmarks import commands
from benchmarks.costs import fit, shapes
from cupyops._planning.scatter.cost_model import CostTuning
from cupyops._planning.scatter.problem import Method, ScatterTuning
from tests.support.specs import H100

SHAPES = list(islice(shapes.drawn(0), 150))
NOW = CostTuning()
OTHER_CARD = replace(
    NOW, privatized_us=NOW.privatized_us * 3, runs_us=NOW.runs_us * 2, byte=NOW.byte * 2
)


@pytest.fixture(scope="module")
def timings():
    def timed(shape):
        times = {method: each(OTHER_CARD) for method, each in shape.estimates(H100).items()}
        return fit.Timed(shape, times, times)

    return [timed(shape) for shape in SHAPES]


def test_the_fit_finds_another_cards_constants_and_chooses_better(timings):
    refitted = fit.fitted(H100, timings[:100])
    for name in ("privatized_us", "runs_us", "byte"):
        assert getattr(refitted, name) == pytest.approx(getattr(OTHER_CARD, name), rel=0.1)

    def missed(tuning):
        return len(list(fit.misses(fit.judged(H100, tuning, timings[100:]))))

    assert missed(refitted) <= missed(OTHER_CARD) < missed(NOW)


def test_forcing_a_method_runs_the_plan_that_was_estimated():
    reached = set()
    for shape in SHAPES:
        for candidate in shape.choice(H100).candidates()[0]:
            if plan := candidate.plan():
                forced = replace(H100, tunings=(ScatterTuning(method=candidate.method),))
                assert shape.choice(forced).cheapest() == plan, shape
                reached.add(candidate.method)
    assert reached == set(Method) - {Method.HASHED, Method.BUFFERED_HASHED}  # with no estimate


def test_a_method_is_charged_for_skew_and_one_that_was_not_timed_is_a_miss():
    timed = fit.Timed(SHAPES[0], {"a": 10, "b": 11, "c": 13}, {"a": 900, "b": 12, "c": 13})
    assert min(timed.uniform, key=timed.charged) == "b"
    missed = [method for method in "abcd" if any(fit.misses([fit.Verdict(timed, method)]))]
    assert missed == ["a", "c", "d"]


@pytest.mark.parametrize(
    ("op", "dtype", "form", "retries"),
    [
        ("maximum", "float16", "a[i] = rows", True),
        ("minimum", "float16", "a[i] = rows", True),
        ("maximum", "float16", "a[i] = scalar", False),
        ("maximum", "float32", "a[i] = rows", False),
        ("multiply", "float16", "a[i] = rows", False),
    ],
)
def test_extrema_are_charged_retries_if_they_swap_different_values(op, dtype, form, retries):
    estimate = shapes.Shape(op, dtype, form, 5000, 64, 10_000).estimates(H100)[Method.ATOMIC]
    assert (estimate(NOW) > estimate(replace(NOW, extremum_retries=0))) == retries


def test_saved_timings_are_refitted_with_no_gpu(timings, tmp_path):
    saved = {"device": asdict(H100), "rows": [each._asdict() for each in timings[:30]]}
    assert commands.fit_costs(json.loads(json.dumps(saved)), tmp_path)
    text = (tmp_path / "costs.md").read_text()
    assert "of 10 shapes" in text
    assert all(f"    {name} = " in text for name in asdict(NOW))
