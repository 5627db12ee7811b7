"""The suite leaves out only the cases that it says it does."""

from itertools import product

import numpy as np
import pytest

from tests.support.arrays import DTYPES, bfloat16
from tests.support.processes import HIDE_GPUS, ROOT, python
from tests.support.rotation import dealt


def grid(**values):
    return [dict(zip(values, each, strict=True)) for each in product(*values.values())]


@pytest.mark.parametrize(
    "cases",
    [
        grid(),
        grid(width=[1, 7, 64]),
        grid(dtype=[np.float16]),
        grid(width=[1, 7, 64], mode=["wrap", "clip"]),
        grid(width=[1, 7], dtype=[np.float16, np.float64]),
        [{"op": "add", "dtype": np.int8}, {"op": "maximum", "dtype": bfloat16}],
    ],
)
def test_every_case_runs_and_every_value_meets_both_simulators(cases):
    hands = dealt(cases)
    assert all(hands)
    assert set().union(*hands) == {0, 1}
    for name, value in {each for case in cases for each in case.items() if each[0] != "dtype"}:
        met = [hand for hand, case in zip(hands, cases, strict=True) if case[name] == value]
        assert set().union(*met) == {0, 1}


def test_each_simulator_gets_half_of_the_dtypes_and_every_size_of_word():
    hands = dealt(grid(dtype=DTYPES))
    assert sum(map(len, hands)) == len(DTYPES)
    for side in (0, 1):
        dtypes = [np.dtype(each) for each, hand in zip(DTYPES, hands, strict=True) if side in hand]
        assert {each.itemsize for each in dtypes} >= {1, 2, 4, 8}


def test_a_missing_gpu_fails_its_cases_when_it_is_required():
    options = [
        "-q",
        "-x",
        "-p",
        "no:cacheprovider",
        "-m",
        "gpu",
        ROOT / "tests/scatter/test_sorts.py",
    ]
    done = python("-m", "pytest", *options, status=1, CUPYOPS_REQUIRE_GPU="1", **HIDE_GPUS)
    assert "no usable GPU" in done.stdout
