"""CuPy's spellings of the sorts."""

import numpy as np
import pytest

import cupyops
from tests.selection.ranking import patterned
from tests.support.both_paths import assert_as_cupy

cp = pytest.importorskip("cupy", exc_type=ImportError)


def test_each_spelling_is_served(place):
    a = patterned("normal", (3, 200), np.float32)
    on_device = place.put(a)
    assert (place.get(cp.sort(on_device, 0)) == np.sort(a, 0)).all()
    assert (place.get(cp.argsort(on_device, 0)) == np.argsort(a, 0)).all()
    assert (place.get(on_device.argsort(kind="stable")) == np.argsort(a)).all()
    assert (place.get(cp.lexsort(on_device)) == np.lexsort(a)).all()
    assert on_device[:, ::2].sort() is None
    a[:, ::2].sort()
    assert (place.get(on_device) == a).all()
    assert cupyops.report().served == {"sort": 2, "argsort": 2, "lexsort": 1}


def with_strides(result):
    return result, np.array(result.strides)


# Each has the name under which it is served, if it is.
CALLS = {
    "sort": (lambda a: with_strides(cp.sort(a.T, 1)), "sort"),
    "flat sort": (lambda a: cp.sort(a.T, axis=None), "sort"),
    "in place": (lambda a: a.sort(0), "sort"),
    "argsort": (lambda a: with_strides(cp.argsort(a, 0)), "argsort"),
    "flat argsort": (lambda a: a.T.argsort(None), "argsort"),
    "0-d argsort": (lambda a: cp.argsort(a[0, 0, 0]), "argsort"),
    "lexsort": (lambda a: cp.lexsort(a[0] // 40), "lexsort"),
    "0-d sort": (lambda a: cp.sort(a[0, 0, 0]), None),
    "axis out of range": (lambda a: a.argsort(3), None),
    "no axis in place": (lambda a: a.sort(None), None),
    "unknown kind": (lambda a: a.sort(kind="heapsort"), None),
}


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", [np.int32, np.float32])
@pytest.mark.parametrize("name", CALLS)
def test_as_cupy(name, dtype):
    call, served = CALLS[name]
    assert_as_cupy(call, patterned("normal", (4, 5, 60), dtype), served=served)
