"""Small problems share a few general kernels, which give the results that specialised ones do."""

from collections import Counter

import numpy as np
import pytest
import scipy.special

import cupyops
from cupyops._planning.common.small import SmallTuning
from cupyops._planning.scatter.problem import ScatterTuning
from cupyops._runtime.source import pack
from tests.support import specs
from tests.support.arrays import assert_same_bits, laid_out, random_bits
from tests.support.catalogue import gathered
from tests.support.guards import Guarded
from tests.support.phantom import M, array
from tests.support.updates import METHODS, check_scatter, drawn, small_integers

MAX_VARIANTS = 6
SMALL = sorted(
    {*range(1, 19), *[2**k + d for k in range(5, 12) for d in (-1, 0, 2, 4, 8)], 3001, 4095, 4096}
)
LARGE = [2**k + d for k in range(13, 23) for d in (0, 1, 2 ** (k - 1))]

FAMILIES = gathered("SMALL")
ONE_LAUNCH = ("take", "setitem", "mask fill", "scatter_add")


def kernels_of(family, dtype, spec, size, values, n=1000, m=100, width=64, offset=0):
    """The distinct kernels that a family compiles as one size takes each of `values`."""

    def launches(n, m, width, offset):
        def rows(count):
            return array(dtype, count, width).shifted(offset * np.dtype(dtype).itemsize)

        return FAMILIES[family](rows, n, m).on(spec).launches

    fixed = {"n": n, "m": m, "width": width, "offset": offset}
    return {pack(each).entry for value in values for each in launches(**fixed | {size: value})}


def variants(entries):
    """The most variants of any one kernel function."""
    return max(Counter(entry.kernel.function for entry in entries).values(), default=0)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(
    ("dtype", "spec"), [("float16", specs.H100), ("float32", specs.A100)], ids=["f2", "f4"]
)
def test_sweeping_one_small_size_compiles_few_kernels(family, dtype, spec):
    for size, values, fixed in [
        *[(size, SMALL, {"width": width}) for size in "nm" for width in (1, 64)],
        ("width", SMALL, {}),
        ("offset", range(8), {}),
    ]:
        entries = kernels_of(family, dtype, spec, size, values, **fixed)
        count = len(entries) if family in ONE_LAUNCH else variants(entries)
        assert 0 < count <= MAX_VARIANTS, (size, fixed)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("width", [1, 64])
def test_counts_up_to_millions_add_few_more(family, width):
    small, large = (
        kernels_of(family, "float32", specs.H100, "n", values, width=width)
        for values in (SMALL, LARGE)
    )
    assert variants(large - small) <= MAX_VARIANTS


@pytest.mark.parametrize("family", ["scatter_add, deterministic", "segment_reduce"])
def test_the_tuning_brings_back_the_specialised_kernels(family):
    spec = specs.specialised(specs.H100)
    assert variants(kernels_of(family, "float16", spec, "width", SMALL)) > 2 * MAX_VARIANTS


@pytest.mark.parametrize("family", FAMILIES)
def test_a_large_problem_does_not_depend_on_the_tuning(family):
    default, specialised = (
        kernels_of(family, "float16", spec, "width", [1, 6, 77, 128], n=4 * M, m=M)
        for spec in (specs.H100, specs.specialised(specs.H100))
    )
    assert default == specialised


# ---- Results. The simulated devices count no problem as small unless they are told to. ----


@pytest.fixture
def general(kernels):
    with kernels.tuned(SmallTuning()):
        yield kernels


@pytest.fixture
def rng():
    return np.random.default_rng(0)


# One width for each general variant, and for each way of falling short of the next.
widths = pytest.mark.parametrize("width", [1, 3, 8, 10, 12, 33, 264])


@widths
@pytest.mark.parametrize("count", [1, 700])
def test_moves(general, rng, width, count):
    a, values = (random_bits(rng, (rows, width), np.float16) for rows in (50, count))
    indices, mask = rng.integers(0, 50, count), rng.random(50) < 0.5
    target = Guarded(general, a)
    assert_same_bits(general.get(cupyops.take(target.array, indices, 0)), a[indices])
    assert_same_bits(general.get(cupyops.getitem(target.array, mask)), a[mask])
    cupyops.setitem(target.array, indices, general.put(values), deterministic=True)
    a[indices] = values
    target.assert_holds(a)
    cupyops.setitem(target.array, mask, 2)
    cupyops.setitem(target.array, indices[:5], general.put(values[0]))
    a[mask], a[indices[:5]] = 2, values[0]
    target.assert_holds(a)


@widths
@pytest.mark.parametrize("deterministic", [False, True])
@pytest.mark.parametrize(("rows", "count"), [(1, 1), (38, 300), (600, 1500)])
def test_scatters(general, rng, width, deterministic, rows, count):
    indices = drawn(rng, "zipf", count, rows)
    check_scatter(general, "add", (rows, width), indices, np.float16, deterministic=deterministic)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", [(302,), (38, 9)], ids=str)
def test_every_scatter_method(kernels, rng, method, shape):
    with kernels.tuned(SmallTuning(), ScatterTuning(method=method)):
        check_scatter(kernels, "add", shape, drawn(rng, "zipf", 900, shape[0]), np.float16)


@widths
@pytest.mark.parametrize("layout", ["dense", "offset"])
def test_segments(general, rng, width, layout):
    lengths = np.array([0, 1, 700, 0, 0, 3, 40, *rng.integers(0, 4, 90)])
    data = laid_out(small_integers(rng, (lengths.sum(), width), np.float32), layout)
    pieces = np.split(data.astype(float), np.cumsum(lengths)[:-1])
    sums = cupyops.segment_reduce(general.put(data), lengths=lengths)
    assert_same_bits(general.get(sums), np.float32([piece.sum(0) for piece in pieces]))
    expected = np.concatenate([scipy.special.softmax(piece, 0) for piece in pieces if len(piece)])
    for bounds in ({"lengths": lengths}, {"ids": np.repeat(np.arange(lengths.size), lengths)}):
        softmax = cupyops.segment_softmax(general.put(data), **bounds)
        np.testing.assert_allclose(general.get(softmax), expected, rtol=1e-5)
