"""The simulator catches planted faults: each check passes on the real code, and fails without."""

from dataclasses import replace

import numpy as np
import pytest

import cupyops
from cupyops._planning.common.plan import launch
from cupyops._planning.indexing import move
from tests.support import specs
from tests.support.arrays import assert_same_bits
from tests.support.asan import REPORTED, python_under_asan
from tests.support.devices import Simulator
from tests.support.simulator import LaunchError, SimBackend

pytestmark = pytest.mark.sim


class MutatedBackend(SimBackend):
    """Builds the kernels of one file with a piece of their text, headers included, replaced."""

    def __init__(self, spec, file, old, new):
        super().__init__(spec)
        self.file, self.old, self.new = file, old, new

    def _source(self, entry):
        source = super()._source(entry)
        return source.replace(self.old, self.new) if entry.kernel.file == self.file else source


def mutated(spec, file, old, new):
    device = Simulator(spec)
    device.backend = MutatedBackend(spec, file, old, new)
    return device


def check_segment_lengths(device):
    """The lengths rise, so a stale sum is wrong. Their total falls to the warp that runs first."""
    lengths = 1 + np.arange(2050) // 250
    values = np.arange(lengths.sum(), dtype=np.float32)
    result = cupyops.segment_reduce(device.put(values), lengths=device.put(lengths))
    assert_same_bits(device.get(result), np.add.reduceat(values, lengths.cumsum() - lengths))


def check_take(device):
    values, indices = np.arange(5000, dtype=np.float32), np.arange(5000)[::-1].copy()
    result = cupyops.take(device.put(values), device.put(indices))
    assert_same_bits(device.get(result), values[indices])


def check_last_element(device):
    target = device.put(np.zeros(15, np.float16))
    cupyops.add.at(target, [14, 14], 1)
    assert_same_bits(device.get(target), np.float16([0] * 14 + [2]))


@pytest.mark.parametrize("spec", [specs.SIM32, specs.SIM64], ids=["32 lanes", "64 lanes"])
def test_a_removed_barrier(spec):
    write = "exchange[threadIdx.x] = value;\n"
    check_segment_lengths(Simulator(spec))
    with pytest.raises(AssertionError, match="not equal"):
        check_segment_lengths(
            mutated(spec, "primitives/prefix_sum.cu", f"{write}  __syncthreads();", write)
        )
    with pytest.raises(ValueError, match="lengths add up to"):  # the kernel's own check sees it too
        cupyops.synchronize()


def test_a_literal_32_for_the_warp_size():
    fault = (
        "primitives/prefix_sum.cu",
        "distance < kWarp; distance *= 2",
        "distance < 32; distance *= 2",
    )
    check_segment_lengths(Simulator(specs.SIM64))
    check_segment_lengths(mutated(specs.SIM32, *fault))  # an NVIDIA card would never show it
    with pytest.raises(AssertionError, match="not equal"):
        check_segment_lengths(mutated(specs.SIM64, *fault))


def test_an_uncapped_grid(monkeypatch):
    def uncapped(spec, kernel, tasks, *arguments, **options):
        return launch(spec, kernel, tasks, *arguments, **options)._replace(grid=tasks)

    check_take(Simulator(specs.SIM64))
    monkeypatch.setattr(move, "launch", uncapped)
    with pytest.raises(LaunchError, match="grid size"):
        check_take(Simulator(replace(specs.SIM64)))  # a new spec has no cached plans


def test_a_misaligned_access():
    fault = ("indexing/move.cu", "reinterpret_cast<T*>(address)", "(T*)(address + 2)")
    with pytest.raises(LaunchError, match="misaligned address"):
        check_take(mutated(specs.SIM32, *fault))


def pair_at_the_last_element():
    """The neighbour gets -0.0 added, so every value is right and only a sanitizer objects."""
    check_last_element(Simulator(specs.SIM32))
    print("the real kernel is clean", flush=True)
    check_last_element(
        mutated(specs.SIM32, "primitives/scatter_atomic.cu", " && first + count <= end", "")
    )


def test_a_4_byte_access_at_the_last_2_byte_element():
    script = f"from {__name__} import pair_at_the_last_element as main; main()"
    done = python_under_asan("-c", script, status=REPORTED)
    assert "the real kernel is clean" in done.stdout
    assert "of size 4" in done.stderr
    assert "30-byte region" in done.stderr
