import gc
import os
from contextlib import nullcontext

import pytest
from hypothesis import HealthCheck, settings

import cupyops
from tests.support import rotation
from tests.support.devices import Gpu, open_device, require_gpu, wants_gpu, why_no_gpu

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=int(os.environ.get("CUPYOPS_TEST_EXAMPLES", 25)),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

SIMULATORS = [pytest.param(name, marks=pytest.mark.sim) for name in rotation.SIMULATORS]
GPU, *GPU_VARIANTS = [
    pytest.param(name, marks=pytest.mark.gpu) for name in ("gpu", "gpu-specialised", "gpu-cramped")
]
GPUS = [GPU, *GPU_VARIANTS] if wants_gpu() else []


def _device_fixture(params):
    @pytest.fixture(params=params)
    def fixture(request):
        with open_device(request.param) as opened:
            yield opened

    return fixture


device = _device_fixture(["host", *SIMULATORS, *GPUS])  # for the contract: everywhere
kernels = _device_fixture([*SIMULATORS, *GPUS])  # wherever kernels run
sim = _device_fixture(SIMULATORS)
gpu = _device_fixture([GPU])


@pytest.fixture(params=[pytest.param("sim", marks=pytest.mark.sim), *GPUS[:1]])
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


def pytest_report_header():
    return (
        [] if GPUS else f"GPU cases of tests that also run elsewhere are left out: {why_no_gpu()}"
    )


@pytest.hookimpl(tryfirst=True)  # so that -k and -m do not change which simulator a case gets
def pytest_collection_modifyitems(config, items):
    left_out = rotation.left_out(items)
    config.hook.pytest_deselected(items=list(left_out))
    items[:] = [item for item in items if item not in left_out]


def pytest_collection_finish():
    gc.freeze()  # or every full collection walks all the tests and modules


@pytest.fixture(autouse=True)
def _no_error_left_over():
    """An error that a test's kernels record must not be raised in the next test."""
    yield
    cupyops.synchronize()


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        require_gpu()
