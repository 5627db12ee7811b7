"""What was pickled with one release loads in every later one."""

import pickle

import numpy as np
import pytest

import cupyops
from cupyops._core.names import public_names

# The module that a pickle from version 0.1.0 names, for each public name.
FIRST_RELEASE = {
    "_dropin": "install report uninstall",
    "_explain": "explain",
    "_header": "kernel_header",
    "_indexing": "choose getitem put put_along_axis setitem take take_along_axis",
    "_info": "device_info",
    "_masking": "compress extract place putmask",
    "_options": "options",
    "_scatter": "bincount scatter_add scatter_max scatter_min",
    "_scatter_plan": "ScatterPlan plan_scatter",
    "_segments": "gather_reduce segment_reduce segment_softmax",
    "_softmax": "cross_entropy log_softmax log_softmax_backward logsumexp softmax softmax_backward",
    "_ufuncs": "add bitwise_and bitwise_or bitwise_xor maximum minimum multiply subtract",
}


def loaded(module, name):
    return pickle.loads(f"ccupyops.{module}\n{name}\n.".encode())


@pytest.mark.parametrize("module", FIRST_RELEASE)
def test_public_names_of_the_first_release(module):
    for name in FIRST_RELEASE[module].split():
        assert loaded(module, name) is getattr(cupyops, name)


def test_result_types_of_the_first_release():
    assert loaded("_dropin", "Report") is type(cupyops.report())
    assert loaded("_explain", "Explanation") is type(cupyops.explain(cupyops.take, [1], [0]))


def test_a_ufuncs_method_as_cloudpickle_names_it():
    assert loaded("_ufuncs", "Ufunc").at is cupyops.add.at.__func__


def test_a_scatter_plan_of_the_first_release():
    indices = pickle.dumps(np.array([2, 0, 2]), protocol=0).removesuffix(b".")
    plan = pickle.loads(b"ccupyops._scatter_plan\nplan_scatter\n(" + indices + b"I3\ntR.")
    assert cupyops.segment_reduce([1.0, 2.0, 4.0], ids=plan).tolist() == [2, 0, 5]


def test_types_of_the_second_release():
    assert loaded("_ops.selection", "TopK") is type(cupyops.top_k([1, 2], 1))
    assert loaded("_ops.ufuncs", "Ufunc") is type(cupyops.add)
    assert loaded("_dropin.switch", "Report") is type(cupyops.report())
    explanation = cupyops.explain(cupyops.take, [1], [0])
    assert loaded("_tools.explain", "Explanation") is type(explanation)


@pytest.mark.parametrize(
    ("module", "names"),
    [
        ("_core.errors", "ScratchError TooLarge UnsupportedDeviceError"),
        ("_core.options", "Options"),
        ("_dropin.calls", "Site Tally"),
        ("_dropin.profiling", "Profile ProfileRow"),
        ("_tools.explain", "KernelLaunch"),
    ],
)
def test_errors_and_parts_of_results_of_the_second_release(module, names):
    for name in names.split():
        assert loaded(module, name).__name__ == name


@pytest.mark.parametrize("name", public_names(vars(cupyops)))
def test_a_new_pickle_names_no_private_module(name):
    pickled = pickle.dumps(getattr(cupyops, name))
    assert b"cupyops._" not in pickled
    assert pickle.loads(pickled) is getattr(cupyops, name)
