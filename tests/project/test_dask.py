"""On a real local cluster, with workers in other processes."""

import pickle
from contextlib import nullcontext

import numpy as np
import pytest
import scipy.special

import cupyops
from cupyops._core.names import public_names

da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")
chunked_ops = pytest.importorskip("cupyops.dask")

pytestmark = pytest.mark.xdist_group("dask")  # one cluster for all

RNG = np.random.default_rng(0)
ROWS = RNG.integers(0, 7, 90)
VALUES = RNG.integers(-5, 6, (90, 3)).astype(np.float32)


@pytest.fixture(scope="module")
def client():
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def cupy_for_dask():
    pytest.importorskip("numba.cuda", exc_type=ImportError)  # Dask receives GPU arrays with it
    pytest.importorskip("distributed.protocol.cupy")
    return pytest.importorskip("cupy")


@pytest.fixture(params=["numpy", pytest.param("cupy", marks=pytest.mark.gpu)])
def xp(request, client):
    return np if request.param == "numpy" else cupy_for_dask()


def chunked(xp, array, chunks):
    return da.from_array(xp.asarray(array), chunks=chunks)


def computed(xp, lazy):
    result = lazy.compute()
    assert type(result) is type(lazy._meta) is xp.ndarray
    assert result.dtype == lazy.dtype
    return result if xp is np else result.get()


def test_every_public_function_pickles():
    functions = [getattr(cupyops, name) for name in public_names(vars(cupyops))]
    assert all(pickle.loads(pickle.dumps(each)) == each for each in functions)
    target = np.zeros(2)
    pickle.loads(pickle.dumps(cupyops.add.at))(target, [1, 1], 2)
    assert target.tolist() == [0, 4]


def test_map_blocks(xp):
    lazy = chunked(xp, VALUES, (40, 3)).map_blocks(cupyops.softmax, axis=1, meta=xp.empty(0, "f4"))
    expected = scipy.special.softmax(VALUES.astype(float), axis=1)
    np.testing.assert_allclose(computed(xp, lazy), expected, rtol=1e-5)


@pytest.mark.parametrize("value", [VALUES, VALUES[:, :1], VALUES[:1], VALUES[0], 2])
def test_scatter_add_over_a_tree_of_unaligned_chunks(xp, value):
    a, expected = xp.ones((7, 3), np.float32), np.ones((7, 3), np.float32)
    np.add.at(expected, ROWS, value)
    value = value if np.isscalar(value) else chunked(xp, value, 2 if value.size < 9 else 37)
    lazy = chunked_ops.scatter_add(a, chunked(xp, ROWS, 15), value)
    np.testing.assert_array_equal(computed(xp, lazy), expected, strict=True)
    assert a.tolist() == [[1] * 3] * 7


@pytest.mark.parametrize("option", [{}, {"accumulate": np.float32}, {"deterministic": True}])
def test_a_wide_sum_is_rounded_once(xp, option):
    rows = chunked(xp, np.zeros(2051 * 5, int), 2051)  # float16 holds neither 2051 nor 10255
    lazy = chunked_ops.scatter_add(np.array([-10250], np.float16), rows, 1, **option)
    assert computed(xp, lazy).tolist() == [10255 + float(np.float16(-10250))]


def test_a_16_bit_sum_keeps_terms_that_float32_would_lose_one_by_one(xp):
    values = np.r_[2048, np.full(2**17, 2.0**-14)].astype(np.float16)
    rows = chunked(xp, np.zeros(values.size, int), values.size)
    lazy = chunked_ops.scatter_add(np.zeros(1, np.float16), rows, xp.asarray(values))
    assert computed(xp, lazy).tolist() == [2056]


def test_the_callers_options_reach_the_workers(xp):
    rows = chunked(xp, [0, 9, 1], 2)
    with cupyops.options(mode="drop"):
        lazy = chunked_ops.scatter_add(np.zeros(2, np.float32), rows, 1)
    assert computed(xp, lazy).tolist() == [1, 1]
    with pytest.raises(IndexError, match="9"):
        chunked_ops.scatter_add(np.zeros(2, np.float32), rows, 1, mode="raise").compute()


def test_bincount_joins_partial_results_of_different_lengths(xp):
    x, weights = np.sort(ROWS), VALUES[:, 0]
    lazy = chunked(xp, x, ((20, 0, 10, 20, 20, 20),))
    for options, expected in [
        ({}, np.bincount(x)),
        ({"minlength": 9}, np.bincount(x, minlength=9)),
        ({"length": 3}, np.bincount(x)[:3]),
        ({"weights": chunked(xp, weights, 50)}, np.bincount(x, weights)),
    ]:
        result = computed(xp, chunked_ops.bincount(lazy, **options))
        np.testing.assert_array_equal(result, expected, strict=True)


MERGING = ("sum", "mean", "max", "min", "prod", "count", "var", "std", "argmax", "argmin")
MERGING += ("logsumexp", "first", "last", "any", "all")


def assert_as_unchunked(xp, data, chunks, ids, reduce=MERGING, **options):
    lazy = chunked_ops.segment_reduce(
        chunked(xp, data, chunks), ids=chunked(xp, ids, 37), reduce=reduce, **options
    )
    expected = cupyops.segment_reduce(data, ids=ids, reduce=reduce, **options)
    for name, each, result, whole in zip(reduce, lazy, da.compute(*lazy), expected, strict=True):
        assert type(result) is type(each._meta) is xp.ndarray
        assert each.dtype == result.dtype == whole.dtype, name
        result = result if xp is np else result.get()
        tolerance = 8 * np.finfo(whole.dtype).eps if whole.dtype.kind in "fc" else 0
        np.testing.assert_allclose(result, whole, tolerance, err_msg=name, strict=True)
    return lazy


@pytest.mark.parametrize("skipna", [False, True])
def test_every_statistic_merges_over_chunks_of_rows_and_columns(xp, skipna):
    data = VALUES.copy()
    data[RNG.random(data.shape) < 0.05] = np.nan
    data[ROWS == 2, 0], data[ROWS == 3, 1], data[[5, 80], 2] = np.nan, -np.inf, np.inf
    chunks = ((20, 0, 1, 9, 30, 30), (2, 1))
    options = {"num_segments": 8, "skipna": skipna, "ddof": 1}
    sums, *_ = assert_as_unchunked(xp, data, chunks, ROWS - 1, **options)
    assert sums.chunks == ((8,), (2, 1))


@pytest.mark.parametrize("reduce", [("argmax", "argmin", "sum", "var"), ("first", "last")])
def test_the_tiles_of_a_label_image_give_positions_in_the_whole(xp, reduce):
    data = VALUES.astype(np.int8).reshape(3, 9, 10)
    assert_as_unchunked(xp, data, (2, 4, 3), ROWS.reshape(9, 10), reduce, axis=1)


def test_dtypes_and_fill_values_are_the_unchunked_ones(xp):
    data, options = (VALUES[:, 0] + 200).astype(np.uint8), {"num_segments": 9, "fill_value": -3}
    assert_as_unchunked(xp, data, 20, ROWS, ("sum", "argmax", "count"), dtype=np.int64, **options)
    complex_data = VALUES[:, 0] + 1j * VALUES[:, 1]
    assert_as_unchunked(xp, complex_data, 20, ROWS, ("mean", "std", "max", "argmin"), **options)
    assert_as_unchunked(xp, data[:0], 20, ROWS[:0], ("mean",))


def test_extremes_are_found_before_they_are_cast_and_order_the_zeros(xp):
    ids = np.zeros(4, int)
    assert_as_unchunked(xp, np.array([100, 0, 200, 0]), 2, ids, ("max", "min"), dtype=np.int8)
    for zeros in ([0.0, -0.0], [-0.0, 0.0]):
        lazy = chunked_ops.segment_reduce(chunked(xp, zeros, 1), ids=ids[:2], reduce=("max", "min"))
        assert [np.signbit(computed(xp, each)[0]) for each in lazy] == [False, True]


def test_merged_statistics_are_stable_and_rounded_once(xp):
    data, ids = (1e4 + RNG.standard_normal(9000)).astype(np.float32), np.zeros(9000, np.int8)
    variance = chunked_ops.segment_reduce(chunked(xp, data, 1000), ids=ids, reduce="var")
    np.testing.assert_allclose(computed(xp, variance), [data.astype(float).var()], 1e-6)
    ones = chunked(xp, np.repeat(np.float16([1, -1]), [2051, 2049]), 2051)
    assert computed(xp, chunked_ops.segment_reduce(ones, ids=ids[:4100])).tolist() == [2]


def test_a_deviation_merges_though_the_sum_of_a_chunk_overflows(xp):
    size = 1.7e308
    data = np.array([1, 1, -1, -1, 1, -1]) * size
    result = chunked_ops.segment_reduce(chunked(xp, data, 2), ids=[0] * 6, reduce="std")
    np.testing.assert_allclose(computed(xp, result), [size], 1e-14)


def reduced(data=(1.0,), ids=(0,), **options):
    return chunked_ops.segment_reduce(data, ids=ids, **options)


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"bins": 7, "range": (-1.1, 4)},
        {"bins": [-5, 0, 0.5, 3], "density": True},
        {"bins": np.array([-5, 0, 3]), "weights": VALUES[::-1]},
        {"bins": 13, "weights": ROWS[:, None].repeat(3, 1), "density": True},
    ],
    ids=lambda arguments: " ".join(arguments),
)
def test_histogram_is_that_of_the_whole_array(xp, arguments):
    x = VALUES * np.float32(0.7)
    lazy = {k: chunked(xp, v, 2 + len(v) // 2) for k, v in arguments.items() if hasattr(v, "shape")}
    results = chunked_ops.histogram(chunked(xp, x, ((20, 0, 30, 40), 2)), **arguments | lazy)
    for result, expected in zip(results, cupyops.histogram(x, **arguments), strict=True):
        assert result.shape == expected.shape
        np.testing.assert_allclose(computed(xp, result), expected, rtol=1e-15, strict=True)


def test_a_density_over_integer_edges_that_are_far_apart(xp):
    x, edges = chunked(xp, np.int8([0, 1, 2]), 2), np.int8([-100, 100])
    assert computed(xp, chunked_ops.histogram(x, edges, density=True)[0]).tolist() == [1 / 200]


def test_histogram_of_chunks_of_unknown_size(xp):
    x = chunked(xp, VALUES[:, 0], 20)
    for least in 2, 99:
        kept = VALUES[VALUES[:, 0] > least, 0]
        results = chunked_ops.histogram(x[x > least], 4, weights=x[x > least])
        for result, expected in zip(results, cupyops.histogram(kept, 4, weights=kept), strict=True):
            np.testing.assert_array_equal(computed(xp, result), expected, strict=True)
    with pytest.raises(ValueError, match="not finite"):
        chunked_ops.histogram(chunked(xp, [1, 2, np.nan, 3], 1))[0].compute()


def test_scatters_over_chunks_of_unknown_size(xp):
    kept = (VALUES[:, 0] > 0) & (np.arange(90) // 20 != 1)  # which empties a chunk
    mask = chunked(xp, kept, 20)
    rows, values = chunked(xp, ROWS, 20)[mask], chunked(xp, VALUES, (20, 2))[mask]
    counts = computed(xp, chunked_ops.bincount(rows, values[:, 0]))
    np.testing.assert_array_equal(counts, np.bincount(ROWS[kept], VALUES[kept, 0]), strict=True)
    a = chunked(xp, np.ones((9, 3)), 4)[chunked(xp, np.arange(9) > 1, 4)]
    row = chunked(xp, np.arange(5.0), 2)
    for lazy, value in [(values, VALUES[kept]), (row[row > 1], [2, 3, 4]), (2, 2)]:
        np.add.at(expected := np.ones((7, 3)), ROWS[kept], value)
        result = computed(xp, chunked_ops.scatter_add(a, rows, lazy))
        np.testing.assert_array_equal(result, expected, strict=True)


@pytest.mark.parametrize("reduce", [("sum", "argmax", "std"), ("first", "last")])
def test_segments_over_chunks_of_unknown_size(xp, reduce):
    data, ids, kept = VALUES[:, 0].reshape(9, 10), ROWS.reshape(9, 10), np.arange(10) % 3 > 0
    lazy = [chunked(xp, each, 4)[:, chunked(xp, kept, 4)] for each in (data, ids)]
    results = chunked_ops.segment_reduce(lazy[0], ids=lazy[1], reduce=reduce)
    expected = cupyops.segment_reduce(data[:, kept], ids=ids[:, kept], reduce=reduce)
    for result, whole in zip(results, expected, strict=True):
        np.testing.assert_allclose(computed(xp, result), whole, 1e-6, strict=True)


def test_chunks_of_unknown_size_that_do_not_pair_are_refused(xp):
    x = chunked(xp, np.arange(4), 2)
    first, second = x[x != 0], x[x != 1][x[x != 1] != 2]  # chunks of 1 and 2, and of 1 and 1
    for lazy in (
        chunked_ops.scatter_add(np.zeros(4, int), first, second),
        chunked_ops.bincount(first, second),
        chunked_ops.segment_reduce(second, ids=first),
    ):
        with pytest.raises(ValueError, match=r"length|shape|entries"):
            lazy.compute()


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_a_merged_deviation_stays_in_range(xp, scale):
    lazy = chunked_ops.segment_reduce(chunked(xp, [-scale, scale], 1), ids=[0, 0], reduce="std")
    np.testing.assert_allclose(computed(xp, lazy), [scale], 1e-15)


@pytest.mark.parametrize(
    ("error", "message", "call"),
    [
        (ValueError, "median of a segment cannot be merged", lambda: reduced(reduce="median")),
        (ValueError, "logsumexp", lambda: reduced(reduce="mode")),
        (ValueError, "does not match", lambda: reduced(ids=[0, 1])),
        (ValueError, "non-negative", lambda: reduced(num_segments=-1)),
        (
            ValueError,
            "compute_chunk_sizes",
            lambda: reduced(da.ones(2, chunks=1)[da.ones(2, chunks=1) > 0]),
        ),
        (TypeError, "integers", lambda: reduced(ids=[0.5])),
        (TypeError, "integers", lambda: chunked_ops.scatter_add(np.zeros(2), [0.5], 1)),
        (ValueError, "one dimension", lambda: chunked_ops.scatter_add(np.zeros(2), [[0]], 1)),
        (ValueError, "broadcast", lambda: chunked_ops.scatter_add(np.zeros(2), [0], [1, 2])),
        (ValueError, "mode", lambda: chunked_ops.scatter_add(np.zeros(2), [0], 1, mode="fill")),
        (ValueError, "weights", lambda: chunked_ops.bincount([0], [1, 2])),
        (ValueError, "must increase", lambda: chunked_ops.histogram([0], [1, 0])),
        (ValueError, "not finite", lambda: chunked_ops.histogram([0], 2, (0, np.inf))),
        (ValueError, "weights", lambda: chunked_ops.histogram([0], weights=[1, 2])),
        (ValueError, "negative", lambda: chunked_ops.bincount([0], length=-1)),
    ],
)
def test_bad_input_is_refused_before_anything_is_computed(error, message, call):
    with pytest.raises(error, match=message):
        call()


def test_the_plugin_installs_on_every_worker_until_it_is_removed(client):
    def installed():
        return list(client.run(lambda: cupyops.report().installed).values())

    client.register_plugin(chunked_ops.Plugin())
    assert installed() == [True, True]
    client.unregister_worker_plugin("cupyops")
    assert installed() == [False, False]


@pytest.mark.parametrize("was_installed", [False, True])
def test_workers_that_share_a_process_keep_the_hooks_until_the_last_retires(was_installed):
    local = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None}
    local["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with cupyops.install() if was_installed else nullcontext():
        with (
            distributed.LocalCluster(n_workers=2, processes=False, **local) as cluster,
            distributed.Client(cluster, set_as_default=False) as client,
        ):
            client.register_plugin(chunked_ops.Plugin())
            cluster.sync(cluster.workers[0].close)
            assert client.submit(lambda: cupyops.report().installed).result()
        assert cupyops.report().installed == was_installed


@pytest.mark.gpu
def test_cupys_spellings_are_served_on_the_workers(client):
    from cupyx.scipy.special import softmax

    cupy = cupy_for_dask()
    client.register_plugin(chunked_ops.Plugin())
    try:
        chunked(cupy, VALUES, (30, 3)).map_blocks(softmax, axis=1, meta=cupy.empty(0)).compute()
        served = client.run(lambda: cupyops.report().served.get("softmax", 0))
    finally:
        client.unregister_worker_plugin("cupyops")
    assert sum(served.values()) == 3
