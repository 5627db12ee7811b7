import os
from contextlib import nullcontext

import pytest
from hypothesis import HealthCheck, settings

import cupyops
from tests.support.devices import Gpu, open_device, require_gpu, why_no_gpu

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


@pytest.fixture(params=[pytest.param("sim", marks=pytest.mark.sim), GPUS[0]])
def place(request):
    """A device whose arrays are CuPy's, with the hooks set."""
    if request.param == "gpu":
        opened = nullcontext(Gpu())
    elif why_no_gpu():
        pytest.importorskip("cupy", exc_type=ImportError)
        opened = pytest.importorskip("tests.support.cupy_on_host").as_device_zero()
    else:
        pytest.skip("with a GPU, CuPy would launch its kernels on host memory")
    with opened as device, cupyops.install():
        yield device


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        require_gpu()
