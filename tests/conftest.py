import os

import pytest
from hypothesis import HealthCheck, settings

from tests.support.devices import open_device, require_gpu

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=int(os.environ.get("CUPYOPS_TEST_EXAMPLES", 25)),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

SIMULATORS = [pytest.param(name, marks=pytest.mark.sim) for name in ("sim32", "sim64")]
GPUS = [
    pytest.param(name, marks=pytest.mark.gpu) for name in ("gpu", "gpu-specialised", "gpu-cramped")
]


def _device_fixture(params):
    @pytest.fixture(params=params)
    def fixture(request):
        with open_device(request.param) as opened:
            yield opened

    return fixture


device = _device_fixture(["host", *SIMULATORS, *GPUS])  # for the contract: everywhere
kernels = _device_fixture([*SIMULATORS, *GPUS])  # wherever kernels run
sim = _device_fixture(SIMULATORS)
gpu = _device_fixture(GPUS[:1])


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        require_gpu()
