"""Reading NVIDIA cards. AMD cards are in test_rocm.py."""

from dataclasses import asdict

import pytest

import cupyops
from cupyops.__main__ import _main
from tests.support import specs

cupy = pytest.importorskip("cupy", exc_type=ImportError)
discovery = pytest.importorskip("cupyops._runtime.discovery")

pytestmark = pytest.mark.skipif(cupy.cuda.runtime.is_hip, reason="needs a CUDA build of CuPy")

H100 = {
    "name": b"H100",
    "major": 9,
    "minor": 0,
    "warpSize": 32,
    "maxThreadsPerBlock": 1024,
    "maxThreadsPerMultiProcessor": 2048,
    "maxBlocksPerMultiProcessor": 32,
    "multiProcessorCount": 132,
    "maxGridSize": (2**31 - 1, 65535, 65535),
    "sharedMemPerBlock": 49152,
    "sharedMemPerBlockOptin": 232448,
    "sharedMemPerMultiprocessor": 233472,
    "regsPerMultiprocessor": 65536,
    "l2CacheSize": 50 * 2**20,
}


@pytest.fixture
def plug_in(monkeypatch):
    def plug_in(name, major, minor, cuda, driver=13000, cluster=8):
        properties = {**H100, "name": name.encode(), "major": major, "minor": minor}
        runtime = cupy.cuda.runtime
        monkeypatch.setattr(runtime, "getDevice", lambda: 0)
        monkeypatch.setattr(runtime, "getDeviceProperties", lambda device: properties)
        monkeypatch.setattr(runtime, "deviceGetAttribute", lambda *_: int(major >= 9))
        monkeypatch.setattr(runtime, "runtimeGetVersion", lambda: 1000 * cuda)
        monkeypatch.setattr(runtime, "driverGetVersion", lambda: driver)
        monkeypatch.setattr(discovery, "_ask_for_cluster", lambda *_: cluster)

    return plug_in


def test_an_h100_is_read(plug_in):
    plug_in("H100", 9, 0, cuda=13)
    assert asdict(discovery.read_spec(0)) == asdict(specs.H100)


@pytest.mark.parametrize(
    ("major", "minor", "cuda", "arch", "cluster"),
    [(7, 0, 12, "sm_70", 1), (7, 5, 13, "sm_75", 1), (12, 1, 13, "sm_121", 8)],
)
def test_supported_cards_are_accepted(plug_in, major, minor, cuda, arch, cluster):
    plug_in("card", major, minor, cuda)
    spec = discovery.read_spec(0)
    assert (spec.arch, spec.max_cluster) == (arch, cluster)


@pytest.mark.parametrize(("allowed", "used"), [(0, 1), (1, 1), (2, 2), (6, 4), (8, 8), (16, 8)])
def test_a_cluster_is_no_larger_than_the_driver_allows(plug_in, allowed, used):
    plug_in("H100 MIG 1g.10gb", 9, 0, cuda=13, cluster=allowed)
    assert discovery.read_spec(0).max_cluster == used


@pytest.mark.gpu
def test_the_largest_cluster_launches_with_the_largest_blocks():
    spec = discovery.read_spec(0)
    if spec.arch != "sm_90" or "MIG" in spec.name:
        pytest.skip("only a whole Hopper is known to have room for eight blocks")
    block, shared = spec.max_threads_per_block, spec.shared_per_block
    assert discovery._ask_for_cluster(0, block, shared) >= spec.max_cluster == 8
    source = (
        'extern "C" __global__ void __cluster_dims__(8, 1, 1) count(int* n) { atomicAdd(n, 1); }'
    )
    kernel, threads = cupy.RawKernel(source, "count"), cupy.zeros(1, "i4")
    kernel.max_dynamic_shared_size_bytes = shared
    kernel((8,), (block,), (threads,), shared_mem=shared)
    assert threads.item() == 8 * block


@pytest.mark.parametrize(
    ("major", "driver", "expected"), [(8, 13000, False), (9, 12020, False), (9, 12030, True)]
)
def test_dependent_launch_needs_a_driver_that_can_capture_it(plug_in, major, driver, expected):
    plug_in("card", major, 0, 12, driver)
    assert discovery.read_spec(0).has_dependent_launch is expected


@pytest.mark.parametrize(
    ("card", "message"),
    [
        (("GTX 1080", 6, 1, 12), "GTX 1080 is sm_61, and cupyops needs sm_70"),
        (("P100", 6, 0, 13), "P100 is sm_60, and cupyops needs sm_70"),
        (("V100", 7, 0, 13), "V100 is sm_70, which CUDA 13 cannot compile for; .* cuda12 extra"),
    ],
)
def test_an_old_card_is_refused_and_info_says_so_in_a_line(plug_in, card, message, capsys):
    plug_in(*card)
    with pytest.raises(RuntimeError, match=message) as refusal:
        discovery.read_spec(0)
    assert cupyops.device_info()["problem"] == f"{refusal.value}."
    assert _main(["info"]) == 0
    assert f"{refusal.value}." in capsys.readouterr().out.splitlines()


@pytest.mark.gpu
def test_the_spec_agrees_with_the_drivers_attributes():
    spec, attributes = discovery.read_spec(0), cupy.cuda.Device(0).attributes
    names = {
        "warp_size": "WarpSize",
        "max_threads_per_block": "MaxThreadsPerBlock",
        "max_threads_per_multiprocessor": "MaxThreadsPerMultiProcessor",
        "max_blocks_per_multiprocessor": "MaxBlocksPerMultiprocessor",
        "multiprocessors": "MultiProcessorCount",
        "max_grid": "MaxGridDimX",
        "shared_per_block": "MaxSharedMemoryPerBlockOptin",
        "shared_per_multiprocessor": "MaxSharedMemoryPerMultiprocessor",
        "registers_per_multiprocessor": "MaxRegistersPerMultiprocessor",
        "l2_bytes": "L2CacheSize",
    }
    expected = {field: attributes[name] for field, name in names.items()}
    assert {field: getattr(spec, field) for field in names} == expected
