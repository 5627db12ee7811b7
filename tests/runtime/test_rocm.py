"""With CuPy's ROCm wheel, calls get through discovery, planning and hiprtc to a legal launch.

No kernel runs, so this says nothing of the values in a result.
"""

import ast
import re
from dataclasses import asdict, replace
from functools import partial

import pytest

from tests.support import calls, hip_stub, specs
from tests.support.catalogue import FIRST_EXAMPLES

pytestmark = [pytest.mark.rocm, pytest.mark.xdist_group("rocm")]

# Each card, and the features that HIP appends to the name of its architecture.
CARDS = {"64 lanes": (specs.MI300X, ":sramecc+:xnack-"), "32 lanes": (specs.RX7900, "")}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return hip_stub.build(tmp_path_factory.mktemp("rocm"))


@pytest.fixture(scope="module", params=CARDS)
def card(request):
    return CARDS[request.param]


@pytest.fixture(scope="module")
def python(home, card):
    spec, features = card
    return partial(hip_stub.python_on, home, spec, features=features)


@pytest.fixture(scope="module")
def step(python):
    """From the name of a step in the stub's program, to its result and the kernels launched."""
    output = python("-m", "tests.support.hip_stub.program").stdout
    texts = dict(each.split("\n", 1) for each in re.split(r"^step ", output, flags=re.M)[1:])

    def outcome(name):
        result = re.search(r"^result (.*)", texts[name], re.M)
        assert result, texts[name]
        return ast.literal_eval(result[1]), re.findall(r"^launch (\w+)", texts[name], re.M)

    return outcome


def test_the_card_is_read(card, step):
    assert step("spec") == (asdict(replace(card[0], name="HIP stub")), [])


def test_info_describes_the_card(card, python):
    lines = {line.strip() for line in python("-m", "cupyops", "info").stdout.splitlines()}
    spec = card[0]
    assert {"vendor: amd", f"arch: {spec.arch}", f"warp_size: {spec.warp_size}"} <= lines
    assert any(line.startswith("compiler: hiprtc ") for line in lines)
    assert not any("host path" in line or "unknown" in line for line in lines)


def test_info_says_that_hipcc_is_missing(home):
    output = hip_stub.python_on(home, specs.MI250, "-m", "cupyops", "info", has_hipcc=False).stdout
    assert "Put ROCm's hipcc on the PATH" in output


RESULTS = {
    "take": ((20_000, 64), "float32"),
    "take by a list": ((2, 64), "float32"),
    "take by DLPack": ((20_000, 64), "float32"),
    "take elsewhere": (1, 0),  # the result's device, and the current one afterwards
    "checked offsets": ((8, 64), "float32"),
    "mask select": ((0,), "float32"),
    "install": ({"getitem": 1, "softmax": 1, "ufunc.at": 1}, {}, {}),  # served, passed, skipped
}


@pytest.mark.parametrize("name", RESULTS)
def test_a_call_launches_our_kernels(step, name):
    result, kernels = step(name)
    assert result == RESULTS[name]
    assert kernels
    assert all(kernel.startswith("cupyops_") for kernel in kernels)


@pytest.mark.parametrize("name", FIRST_EXAMPLES)
def test_each_familys_first_example_launches_our_kernels(step, name):
    on_host = calls.CALLS[name](calls.inputs())
    result, kernels = step(f"example {name}")
    assert result == (on_host.shape, on_host.dtype.name)
    assert {kernel.partition("_")[0] for kernel in kernels} == {"cupyops"}


def test_an_entry_in_the_pinned_fault_log_is_raised_once(step):
    (is_pinned, errors), kernels = step("fault")
    assert is_pinned
    assert kernels
    assert errors == [
        "in an earlier call of take, indices holds -7000, "
        "which is out of bounds for an axis of size 5000"
    ]


def test_a_producer_is_ordered_after_reads_and_writes(step):
    (asked, views_alive), _ = step("ordered")
    by_event = [("eventRecord", "ours"), ("streamWaitEvent", "theirs")]
    assert asked == [*by_event, *by_event, ("streamSynchronize", "ours")]
    assert not views_alive


def test_a_loop_that_only_captures_has_flat_memory(step):
    assert step("graphs")[0] == [1, 2, 2, 2, 2]


def test_the_stub_serves_copies_streams_and_events(step):
    assert step("round trip") == (([0, 1, 2, 3], True, False, 0), [])


@pytest.mark.parametrize(
    ("name", "outcome"),
    [
        ("at the limits", ("accepted", ["reverse"])),
        ("large block", ("block too large", [])),
        ("large grid", ("grid too large", [])),
        ("empty grid", ("empty launch", [])),
        ("much shared", ("too much shared memory", [])),
        ("host pointer", ("an argument points outside device memory", [])),
    ],
)
def test_the_stub_refuses_what_a_card_would(step, name, outcome):
    assert step(name) == outcome
