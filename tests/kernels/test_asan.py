"""The tests of arrays' ends, run again with the kernels under AddressSanitizer."""

import pytest

from tests.support.asan import python_under_asan
from tests.support.processes import ROOT

pytestmark = pytest.mark.sim


@pytest.mark.parametrize("simulator", ["sim32", "sim64"], ids=["nvidia", "amd"])
def test_no_access_leaves_an_array(simulator):
    # Without -s, pytest's capture would take the report down with the process.
    options = ["-q", "-s", "-x", "-p", "no:cacheprovider", "-k", simulator]
    done = python_under_asan("-m", "pytest", *options, *sorted(ROOT.glob("tests/*/test_*edges.py")))
    assert " passed" in done.stdout
    assert " skipped" not in done.stdout
