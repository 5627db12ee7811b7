"""On a GPU, each hooked copy and join gives what CuPy alone gives."""

import warnings

import numpy as np
import pytest

import cupyops
from tests.support.arrays import DTYPES
from tests.support.both_paths import assert_as_cupy

cp = pytest.importorskip("cupy", exc_type=ImportError)
pytestmark = pytest.mark.gpu

SPECIAL = [0, -0.0, 1, -1, 0.5, -0.5, 2.5, -3.7, 127, 128, 255, 256.5, -129, 2049, 65504, 65520]
SPECIAL += [7e4, 2**31, -(2**31) - 1e3, 2**32, 1e19, -1e19, 1e30, 1e-6, 1e-40, 1e300, 1e-310]
SPECIAL += [np.inf, -np.inf, np.nan, 1 + 2**-11 + 2**-40, 1 + 2**-8 + 2**-40]
A = np.arange(4 * 6 * 10, dtype="float32").reshape(4, 6, 10)
VIEWS = {
    "C": lambda a: a,
    "F": lambda a: a.T,
    "permuted": lambda a: a.transpose(1, 2, 0),
    "stepped": lambda a: a[::-1, 1:, ::3].transpose(2, 0, 1),
    "broadcast": lambda a: cp.broadcast_to(a[:, :1], a.shape),
    "ones": lambda a: a[:1, :, 2:3].T,
    "0-d": lambda a: a[1, 2, 3],
    "empty": lambda a: a[:, :0].T,
}


def specials(dtype):
    if np.dtype(dtype).kind in "iu":
        edges = np.array(
            [sign * (2**n + d) for n in range(63) for d in (-1, 1) for sign in (1, -1)]
        )
        return edges.astype(dtype)
    with np.errstate(all="ignore"):
        values = np.array(SPECIAL).astype(dtype)
    if values.dtype.kind == "c":
        values.imag = values.real[::-1]
    return values


def outcome(call):
    """With the warnings, and the strides of the axes that have any."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            result = call()
        except Exception as error:
            return type(error)
    values = result.get(order="C")
    if values.dtype.kind not in "biu":  # apart from NaNs' payloads
        parts = values.reshape(-1).view(values.real.dtype)
        parts[parts != parts] = 0.125
    steps = [s for n, s in zip(result.shape, result.strides, strict=True) if n > 1 and result.size]
    warned = [each.category for each in caught]
    return type(result), result.shape, result.dtype, steps, warned, values.tobytes().hex(" ", 8)


def assert_same(calls):
    theirs = {name: outcome(call) for name, call in calls.items()}
    with cupyops.install():
        ours = {name: outcome(call) for name, call in calls.items()}
        assert cupyops.report().served
    assert not {name: (ours[name], theirs[name]) for name in calls if ours[name] != theirs[name]}


@pytest.mark.parametrize("source", DTYPES, ids=str)
def test_casts_between_all_dtypes(source):
    a = cp.asarray(specials(source))
    assert_same({str(to): lambda to=to: a.astype(to) for to in DTYPES})


@pytest.mark.parametrize("view", VIEWS)
def test_memory_order(view):
    a = VIEWS[view](cp.asarray(A))
    calls = {f"copy {order}": lambda order=order: a.copy(order) for order in "CFAK"}
    calls |= {f"astype {order}": lambda order=order: a.astype("f8", order) for order in "CFAK"}
    for order in (*"CFAKc", None):
        calls[f"kept {order}"] = lambda order=order: a.astype("f4", order, copy=False)
        calls[f"array {order}"] = lambda order=order: cp.array(a, order=order)
        calls[f"asarray {order}"] = lambda order=order: cp.asarray(a, order=order)
        calls[f"asarray cast {order}"] = lambda order=order: cp.asarray(a, "f8", order)
    calls |= {
        "more axes": lambda: cp.array(a, ndmin=4),
        "append": lambda: cp.append(a, a),
        "append along an axis": lambda: cp.append(a, a, 1),
        "function": lambda: cp.copy(a),
        "ascontiguousarray": lambda: cp.ascontiguousarray(a),
        "asfortranarray": lambda: cp.asfortranarray(a, "f8"),
        "roll": lambda: cp.roll(a, (1, -2), (0, -1)),
        "flat roll": lambda: cp.roll(a, 5),
        "fftshift": lambda: cp.fft.fftshift(a),
        "ifftshift": lambda: cp.fft.ifftshift(a, axes=1),
        "tile": lambda: cp.tile(a, (2, 1, 1, 3)),
        "tile once": lambda: cp.tile(a, 1),
        "pad": lambda: cp.pad(a, (1, 2), constant_values=2.5),
        "pad edge": lambda: cp.pad(a, 1, "edge"),
        "pad reflect": lambda: cp.pad(a, ((0, 1), (1, 0), (1, 1)), "reflect"),
        "concatenate": lambda: cp.concatenate([a, a], -1),
        "flat concatenate": lambda: cp.concatenate([a, a], None),
        "stack": lambda: cp.stack([a, a, a], 1),
        "hstack": lambda: cp.hstack([a, a]),
        "vstack": lambda: cp.vstack((a, a)),
        "column_stack": lambda: cp.column_stack([a, a]),
    }
    assert_same(calls)


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int64", "float16", "float32", "complex64"])
def test_scalars(dtype):
    def written(write, value):
        write(a := cp.zeros((3, 4), dtype), value)
        return a

    writes = {
        "fill": lambda a, value: a.fill(value),
        "slice": lambda a, value: a.__setitem__(np.s_[1:, ::2], value),
        "copyto": cp.copyto,
        "full": lambda a, value: cp.copyto(a, cp.full(4, value, dtype)),
    }
    values = [True, 3, -1, 300, 2**70, 2.7, 1e10, np.nan, 1j, np.float64(-2.5), np.int8(-3), [1]]
    values += map(np.array, [True, 0, -1, 300, 2.7, 1e10, np.nan, 1j, [1]])
    assert_same(
        {
            f"{name} {value!r}": lambda write=write, value=value: written(write, value)
            for name, write in writes.items()
            for value in values
        }
    )


def test_asarray_returns_its_argument_uncounted():
    a = cp.asarray(A)
    with cupyops.install():
        assert cp.asarray(a) is cp.asarray(a, "f4") is cp.asarray(a, order="C") is a
        assert cp.array(a, copy=False) is cp.array(a, copy=None) is a
        with pytest.raises(ValueError, match="Unable to avoid copy"):
            cp.asarray(a, "f8", copy=False)
        assert not cupyops.report().served
        assert not cupyops.report().passed


def test_a_number_is_uploaded_by_our_fill_and_also_under_explain():
    uploaded = []
    with cupyops.install():
        assert [cp.asarray(x).item() for x in (1.5, True, -3, 2j)] == [1.5, True, -3, 2j]
        assert cupyops.report().served == {"fill": 4}
        cupyops.explain(lambda: uploaded.append(cp.asarray(2.75)))
    assert uploaded[0].item() == 2.75


def test_unusual_and_bad_calls():
    class Sub(cp.ndarray):
        pass

    a, b = cp.asarray(A[0]), cp.asarray(A[1].astype("int32"))
    sub = a.view(Sub)

    def assigned(target, key, value):
        target[key] = value
        return target

    calls = [
        lambda: sub.copy(),
        lambda: sub.astype("f8"),
        lambda: cp.roll(sub, 1, 0),
        lambda: cp.concatenate([a, sub]),
        lambda: assigned(a.copy().view(Sub), 0, a[1]),
        lambda: assigned(a.copy(), 0, sub[1]),
        lambda: assigned(a.copy(), 0, a[:1]),
        lambda: assigned(a.copy(), 9, 1),
        lambda: assigned(a.copy(), np.s_[:2], a),
        lambda: assigned(a.copy(), 0, A[0, 0]),
        lambda: assigned(a.copy(), ..., a.astype("c8")),
        lambda: a.copy("x"),
        lambda: a.copy("f"),
        lambda: a.astype("f8", casting="safe"),
        lambda: a.astype("no such dtype"),
        lambda: a.astype("f8", copy=False),
        lambda: cp.copyto(b.copy(), a),
        lambda: cp.ones((2, 3), order="F"),
        lambda: cp.concatenate([]),
        lambda: cp.concatenate(a),
        lambda: cp.concatenate([a, b]),
        lambda: cp.concatenate([a, b], dtype="i4"),
        lambda: cp.concatenate([a, a], dtype="i4", casting="unsafe"),
        lambda: cp.concatenate([a, a], out=cp.empty((12, 10))),
        lambda: cp.concatenate([a, a], out=cp.empty((12, 9))),
        lambda: cp.concatenate([a, a.T]),
        lambda: cp.concatenate([a, a[0]]),
        lambda: cp.concatenate([a, A[0]]),
        lambda: cp.concatenate([a, a], 2),
        lambda: cp.concatenate([a[0]] * 1000),
        lambda: cp.stack([a[0]] * 1000, 1),
        lambda: cp.stack([a, a[1:]]),
        lambda: cp.vstack([a[0], a]),
        lambda: cp.hstack([a[0, 0], a[0], 1.5]),
        lambda: cp.column_stack([a[:, 0], a]),
        lambda: cp.roll(a, (1, 2, 3), (0, 1)),
        lambda: cp.roll(a, (1, 2), (1, 1)),
        lambda: cp.roll(a, 1.5, 0),
        lambda: cp.roll(a, 1, 2),
        lambda: cp.tile(a, -1),
        lambda: cp.tile(a, (0, 2)),
        lambda: cp.pad(a, 1.0),
        lambda: cp.pad(a, ((1, 2),)),
        lambda: cp.pad(a, (1, -2)),
        lambda: cp.pad(a, 2, "maximum"),
        lambda: cp.pad(a, 2, constant_values=(1, 2)),
        lambda: cp.pad(a, 2, constant_values=0j),
        lambda: cp.pad(a, 2, "reflect", reflect_type="odd"),
        lambda: cp.pad(a, 2, "edge", constant_values=1),
    ]
    assert_same({f"line {call.__code__.co_firstlineno}": call for call in calls})


@pytest.mark.parametrize("shape", [(1500, 1100), (1501, 1103), (500000, 3), (3, 500000)])
@pytest.mark.parametrize("dtype", ["uint8", "float16", "float64"])
def test_large_transposes(shape, dtype):
    a = np.random.default_rng(0).integers(0, 256, shape).astype(dtype)
    assert_as_cupy(lambda a: a.T.copy(), a, served="copy")


@pytest.mark.parametrize("count", [2, 200])
def test_a_graph_replays_them(count):
    def step(a):
        a[1:] = a[:-1]
        a[0] = 0
        return cp.pad(cp.roll(cp.stack([a] * count, -1), 1, 0).astype("f8"), 1, "edge")

    a, stream = cp.asarray(A), cp.cuda.Stream(non_blocking=True)
    cp.cuda.Device().synchronize()
    with cupyops.install(), stream:
        expected = step(a[::-1].copy()).get()
        stream.begin_capture()
        result = step(a)
        graph = stream.end_capture()
        a.set(A[::-1].copy(), stream)
        graph.launch()
        np.testing.assert_array_equal(result.get(), expected)


def test_a_large_overlapping_assignment():
    values = np.arange(3000 * 1500, dtype="f4").reshape(3000, 1500)
    a, b = cp.asarray(values), cp.asarray(values)
    with cupyops.install():
        a[1:] = a[:-1]
        cp.copyto(b[:-1], b[1:])
    np.testing.assert_array_equal(a[1:].get(), values[:-1])
    np.testing.assert_array_equal(b[:-1].get(), values[1:])
