"""Random chains of views, gathers, rolls and reductions give what NumPy gives."""

import random

import numpy as np
import pytest

import cupyops
from tests.fusion.support import function_of
from tests.support.arrays import assert_same_bits

cp = pytest.importorskip("cupy", exc_type=ImportError)

LEAVES = ("a", "b", "row", "cube", "a[:, :1]", "b.T", "a[0, 1]", "a[:0]", "a[i]", "b[:, i]")
FORMS = (
    *("({} + {})", "({} * 2 - {})", "xp.maximum({}, {})", "xp.where(row > 1, {}, {})", "(-{}).T"),
    *("{}[None]", "{}[..., ::-2]", "{}[1:]", "{}[n]", "{}[..., None]", "{}[..., :3].sum(-1)"),
    *("{}[i]", "{}[..., i]", "{}[i[:, None], i]", "{}[i, None, -i]", "{}[row > 1]", "{}[i + n]"),
    *("xp.roll({}, n, -1)", "xp.roll({}, (1, -9), (0, -1))", "xp.roll({}, 2)", "{}.copy()"),
    *("{}.sum(-1)", "{}.max(0, keepdims=True)", "{}.sum()", "({} > 1).sum(0).astype('f')"),
)
STATEMENTS = ("return {} * 1", "return {}.astype('d')", "a[...] = {}", "b[::-1] += {}")


def expression(rng, depth):
    if not depth:
        return rng.choice(LEAVES)
    return rng.choice(FORMS).format(expression(rng, depth - 1), expression(rng, depth // 2))


def outcome(source, xp, put, get):
    rng = np.random.default_rng(0)
    floats = [rng.integers(1, 4, shape).astype("f") for shape in ((7, 7), (7, 7), 7, (7, 7, 7))]
    arrays = [put(each) for each in (*floats, rng.integers(-3, 3, 7))]
    f = function_of(source, ["a", "b", "row", "cube", "i", "n"], xp=xp)
    result = (f if xp is np else cupyops.fuse(f))(*arrays, 1)
    return [get(each) for each in (*arrays[:2], *([] if result is None else [result]))]


def check(place, seed):
    """The first statement from this seed that NumPy accepts."""
    rng = random.Random(seed)
    while True:
        source = rng.choice(STATEMENTS).format(expression(rng, 3))
        try:
            expected = outcome(source, np, np.array, np.array)
            break
        except (IndexError, ValueError, TypeError):
            continue
    try:
        for pair in zip(outcome(source, cp, place.put, place.get), expected, strict=True):
            assert_same_bits(pair[0] + 0, pair[1] + 0)  # the sign of a zero may differ
    except Exception as error:
        error.add_note(source)
        raise


@pytest.mark.sanitized
@pytest.mark.parametrize("seed", range(24))
def test_a_random_statement(place, seed):
    check(place, seed)


def test_a_small_sum_over_a_tables_unaligned_rows(place):
    expected = outcome("return (a[i] * 2).sum(1)", np, np.array, np.array)
    assert_same_bits(outcome("return (a[i] * 2).sum(1)", cp, place.put, place.get)[2], expected[2])
