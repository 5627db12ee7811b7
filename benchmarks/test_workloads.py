"""The workload table under pytest-benchmark, for its saved runs and comparisons.

pytest benchmarks -k "softmax and cupyops" --benchmark-autosave
"""

import pytest

from tests.support.devices import require_gpu

from .commands import TABLE_BUDGET
from .families import least_bytes, parse, scratch_budget
from .table import TARGETS, WORKLOADS, contenders
from .workload import LIBRARIES, OURS


class EventClock:
    """A timer for pytest-benchmark that advances only by what GPU events have measured."""

    def __init__(self):
        self.now = 0.0

    def read(self):
        return self.now

    def advance(self, samples):
        self.now += next(samples)


CLOCK = EventClock()


@pytest.fixture(scope="module")
def bandwidth():
    require_gpu()
    from .timing import copy_bandwidth

    return copy_bandwidth()


@pytest.mark.gpu
@pytest.mark.benchmark(timer=CLOCK.read)
@pytest.mark.filterwarnings("ignore")  # the peers' own
@pytest.mark.parametrize(
    ("name", "library"),
    [
        pytest.param(work.name, library, id=f"{work.name}-{library}")
        for work in WORKLOADS
        for library in contenders(work, LIBRARIES)
    ],
)
def test_workload(benchmark, bandwidth, name, library):
    pytest.importorskip(library.partition(".")[0])
    from .jobs import case_of
    from .timing import measure

    work = parse(name)
    case = case_of(work)
    try:
        samples, error, scratch = measure(case, library, TABLE_BUDGET)
    except Exception as refusal:
        if library == OURS:
            raise
        pytest.skip(f"{library} refuses: {refusal}")
    if library == OURS:
        assert error <= 1, f"the error is {error:.3g} times its bound"
        benchmark.extra_info.update(scratch=scratch, scratch_budget=scratch_budget(work))

    benchmark.group = work.name
    roof = 1e6 * least_bytes(work) / bandwidth
    benchmark.extra_info.update(right=error <= 1, roof_us=roof, target_us=TARGETS.get(work.name))
    benchmark.pedantic(CLOCK.advance, (iter(samples),), rounds=len(samples))
