"""`vdot`, `dot`, `inner`, `@` and `einsum`. Their inputs are small integers, so sums are exact."""

import numpy as np
import pytest

import cupyops
from cupyops._core.dtypes import BFLOAT16
from cupyops._ops.reductions.products import contraction_of
from tests.copies.compare import assert_as_numpy, cupy
from tests.copies.test_as_cupy import assert_same


def whole(shape, dtype="float32", seed=0):
    real, imag = np.random.default_rng(seed).integers(-3, 4, (2, *shape))
    return (real + 1j * imag if np.dtype(dtype).kind == "c" else real).astype(dtype)


PAIRS = ["ff", "FF", "fD", "ee", "??", "bb", "Bb", "id"]
SPELLINGS = {
    "vdot": lambda xp, a, b: xp.vdot(a, b),
    "vdot, transposed": lambda xp, a, b: xp.vdot(a.T, b.T[::-1]),
    "vdot, other shapes": lambda xp, a, b: xp.vdot(a.T, b),
    "vdot, 0-d": lambda xp, a, b: xp.vdot(a[1, 2], b[3, 4]),
    "dot": lambda xp, a, b: xp.dot(a[0], b[1]),
    "dot, the method": lambda xp, a, b: a[:, 1].dot(b[::-1, 2]),
    "dot, the operator": lambda xp, a, b: a[0] @ a[0],
    "inner": lambda xp, a, b: xp.inner(a[0], b[1]),
}
EINSUMS = ["i,i", "ij,ij", "ij, ij -> i", "ij,ji->j", "j,ij", "bij,bj->bi", "ijk,kji->ik"]
EINSUMS += ["...j,...j", "...j,...j->...", "...j,j", "k...,k...->..."]
OTHER_EINSUMS = ["ij,jk", "i,j", "ii,i", "ij,ii", "ij,ij->ji", "ij,j->", "ij,ij->k", "ij,ij->ii"]
OTHER_EINSUMS += ["...i,...i->", "ij,i->ij", "...j,j...->...j...", "jik,k->ji", "ijk,jk->ij"]


def input_labels(subscripts):
    return subscripts.replace(" ", "").replace("...", "bi").partition("->")[0].split(",")


def einsum_operands(subscripts, dtypes="ff", **lengths):
    lengths = {"b": 3, "i": 5, "j": 37, "k": 4} | lengths
    labels = input_labels(subscripts)
    return [whole([lengths[x] for x in labels[n]], dtypes[n], n) for n in (0, 1)]


@pytest.mark.parametrize("name", SPELLINGS)
def test_each_spelling(place, name):
    a, b = whole((5, 37), "F"), whole((5, 37), "F", 1)
    assert_as_numpy(place, SPELLINGS[name], a, b, served=name.partition(",")[0])


@pytest.mark.parametrize("dtypes", PAIRS)
def test_dtypes(place, dtypes):
    a, b = (whole((1003,), each, seed) for seed, each in enumerate(dtypes))
    assert_as_numpy(place, SPELLINGS["vdot"], a, b, served="vdot")


def test_products_of_halves_do_not_overflow(place):
    a, b = np.float16([300, 300, 1]), np.float16([300, -300, 2])
    assert place.get(place.put(a) @ place.put(b)) == 2


@pytest.mark.parametrize("subscripts", EINSUMS)
def test_einsum(place, subscripts):
    def call(xp, a, b):
        return xp.einsum(subscripts, a, b) + np.float32(0)  # NumPy's has no negative zeros

    assert_as_numpy(place, call, *einsum_operands(subscripts), served="einsum")


def test_other_einsums_are_not_ours():
    assert [
        each for each in OTHER_EINSUMS if contraction_of(each, *map(len, input_labels(each)))
    ] == []
    assert not contraction_of("ij,ij", 2, 1)
    assert not contraction_of("...ij,ij", 1, 2)


def test_a_matrix_product_reaches_cupy_uncounted(place):
    a = place.put(whole((2, 3)))
    for product in (cupy.dot, lambda a, b: cupy.inner(a, b.T)):
        with pytest.raises(ValueError, match="Axis dimension mismatch"):
            product(a, a)
    assert not cupyops.report().served
    assert not cupyops.report().passed


def test_lengths_that_differ_get_cupys_error(place):
    a = place.put(whole((5,)))
    for product in (cupy.dot, cupy.vdot, cupy.inner):
        with pytest.raises(ValueError, match="Axis dimension mismatch"):
            product(a, a[:1])


@pytest.mark.gpu
@pytest.mark.parametrize("dtypes", [*PAIRS, (BFLOAT16, BFLOAT16)], ids=str)
def test_inner_products_are_cupys(dtypes):
    a, b = (cupy.asarray(whole((5, 9), each, seed)) for seed, each in enumerate(dtypes))
    assert_same({name: lambda f=f: f(cupy, a, b) + False for name, f in SPELLINGS.items()})


@pytest.mark.gpu
@pytest.mark.parametrize("subscripts", EINSUMS)
def test_einsums_are_cupys(subscripts):
    calls = {}
    for dtypes, j in [("ff", 37), ("fD", 37), ("bb", 37), ("ff", 1), ("ff", 0)]:
        a, b = map(cupy.asarray, einsum_operands(subscripts, dtypes, j=j))

        def call(a=a, b=b):
            result = cupy.einsum(subscripts, cupy.asfortranarray(a), b, optimize=True)
            result += False  # for zeros of one sign
            return result

        calls[dtypes, j] = call
    assert_same(calls)


@pytest.mark.gpu
def test_unusual_and_bad_calls_are_cupys():
    class Sub(cupy.ndarray):
        pass

    m = cupy.asarray(whole((5, 5)))
    v, functions = m[0], (cupy.dot, cupy.vdot, cupy.inner, lambda a, b: a @ b)
    pairs = [(v, v), (m, v), (v[:0], v[:0]), (v, v[:1]), (v, np.ones(5)), (v, 2), (v.view(Sub), v)]
    calls = [lambda f=f, pair=pair: f(*pair) for f in functions for pair in pairs]
    calls += [
        lambda: cupy.dot(v, v, out=cupy.zeros((), "f")),
        lambda: cupy.einsum("ij,ij->i", m, m[:1]),
        lambda: cupy.einsum("ij,ij->i", m, v),
        lambda: cupy.einsum("ij,ij->i", m, m[:2]),
        lambda: cupy.einsum("ij,ij->i", m, m, dtype="d"),
    ]
    assert_same(dict(enumerate(calls)))
