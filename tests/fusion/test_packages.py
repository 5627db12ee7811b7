"""Code that others wrote still passes its own tests once it is rewritten."""

import re

import pytest

from tests.support.processes import python

pytest.importorskip("cupy", exc_type=ImportError)  # without which no site looks at a value


@pytest.mark.parametrize(
    ("package", "tests"),
    [("numpy.polynomial", "numpy.polynomial"), ("numpy.ma", "numpy.ma.tests.test_extras")],
)
def test_a_package_passes_its_own_tests(package, tests):
    output = python("-m", "tests.fusion.rewritten_packages", package, "--pyargs", tests).stdout
    assert int(re.search(r"(\d+) passed", output)[1]) > 50
    assert int(re.search(r"(\d+) of \d+ sites", output)[1]) > 20
