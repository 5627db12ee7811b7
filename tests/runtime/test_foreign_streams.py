"""Another library sees a call in the order of its own stream, whichever stream CuPy is on."""

import weakref
from contextlib import nullcontext

import numpy as np
import pytest

import cupyops
from tests.runtime.test_foreign import Exported, Interface, torch, uses_torch  # noqa: F401
from tests.support import calls
from tests.support.processes import python

cupy = pytest.importorskip("cupy", exc_type=ImportError)
pytestmark = pytest.mark.gpu

DELAY = 50_000_000  # cycles
STREAMS = {
    "default": nullcontext,
    "non-blocking": lambda: cupy.cuda.Stream(non_blocking=True),
    "per-thread": lambda: cupy.cuda.Stream.ptds,
}
on_each_stream = pytest.mark.parametrize("ours", STREAMS.values(), ids=STREAMS)

# Each takes a float32 array of two elements, and CuPy's [0, 1] and [7.0, 7.0].
WRITES = {
    "scatter_add": lambda a, indices, sevens: cupyops.scatter_add(a, indices, sevens),
    "out": lambda a, indices, sevens: cupyops.take(sevens, indices, out=a),
    "plain ufunc": lambda a, indices, sevens: cupyops.maximum(sevens, sevens, out=a),
}
READS = {
    "take": lambda a, indices, sevens: cupyops.take(a, indices),
    "plain ufunc": lambda a, indices, sevens: cupyops.minimum(a, sevens),
}


def operands():
    return cupy.array([0, 1]), cupy.array([7, 7], np.float32)


def twice():
    """The first pass compiles and fills the pools, which synchronises."""
    for _ in range(2):
        cupy.cuda.Device().synchronize()
        yield


@uses_torch
@on_each_stream
@pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)
def test_pytorchs_stream_sees_a_write_at_once(torch, ours, write):  # noqa: F811
    given = operands()
    with torch.cuda.stream(torch.cuda.Stream()), ours():
        for _ in twice():
            tensor = torch.zeros(2, device="cuda")
            calls.keep_stream_busy(DELAY)
            write(tensor, *given)
            assert tensor.tolist() == [7, 7]


@uses_torch
@on_each_stream
@pytest.mark.parametrize("read", READS.values(), ids=READS)
def test_pytorch_overwrites_an_input_only_after_it_was_read(torch, ours, read):  # noqa: F811
    given = operands()
    with torch.cuda.stream(torch.cuda.Stream()), ours():
        for _ in twice():
            tensor = torch.full((2,), 7.0, device="cuda")
            calls.keep_stream_busy(DELAY)
            result = read(tensor, *given)
            tensor.fill_(-1)
            assert result.get().tolist() == [7, 7]


@uses_torch
def test_tensors_in_a_list_are_read_in_the_order_of_their_stream(torch):  # noqa: F811
    indices, tensor = cupy.array([0, 1]), torch.zeros(2, device="cuda")
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in twice():
            target = cupy.zeros((2, 2), np.float32)
            torch.cuda._sleep(DELAY)
            tensor.fill_(7)
            calls.keep_stream_busy(DELAY // 2)
            cupyops.setitem(target, indices, [tensor, tensor])
            tensor.fill_(-1)
            assert target.get().tolist() == [[7, 7], [7, 7]]


def naming(stream):
    array = Interface(np.zeros(2, np.float32))
    array.__cuda_array_interface__.update(version=3, stream=stream)
    return array


PRODUCERS = {
    "interface with a stream": lambda stream: naming(stream.ptr),
    "interface with none": lambda stream: naming(None),
    "DLPack alone": lambda stream: Exported(cupy.zeros(2, np.float32), 0),
}


@pytest.mark.parametrize("produce", PRODUCERS.values(), ids=PRODUCERS)
def test_any_producer_is_ordered_after_a_call(produce):
    given, theirs = operands(), cupy.cuda.Stream(non_blocking=True)
    array = produce(theirs)
    for _ in twice():
        with cupy.cuda.Stream(non_blocking=True) as ours:
            array.array.fill(0)
            calls.keep_stream_busy(DELAY)
            cupyops.scatter_add(array, *given)
        assert array.array.get(stream=theirs).tolist() == [7, 7]
        ours.synchronize()


@uses_torch
def test_a_tensor_is_taken_when_every_thread_has_its_own_default_stream(torch):  # noqa: F811
    program = (
        "import cupyops, torch; t = torch.zeros(2, device='cuda');"
        "cupyops.scatter_add(t, [1, 1], 2); print(t.tolist(), cupyops.take(t, [1]).tolist())"
    )
    finished = python("-c", program, CUPY_CUDA_PER_THREAD_DEFAULT_STREAM="1")
    assert finished.stdout.strip() == "[0.0, 4.0] [4.0]"


@uses_torch
def test_cupy_captures_a_call_on_tensors_and_lets_go_of_them(torch):  # noqa: F811
    given = indices, sevens = operands()
    cupyops.take(sevens, indices, out=torch.zeros(2, device="cuda"))
    at_rest = torch.cuda.memory_allocated()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        for _ in range(20):
            tensor = torch.zeros(2, device="cuda")
            torch.cuda.synchronize()
            stream.begin_capture()
            view = WRITES["out"](tensor, *given)
            graph = stream.end_capture()
            assert tensor.tolist() == [0, 0]
            graph.launch()
            stream.synchronize()
            assert tensor.tolist() == [7, 7]
            del view, graph
    assert torch.cuda.memory_allocated() - at_rest <= 4 * 512  # PyTorch's least allocation


@uses_torch
def test_a_call_joins_pytorchs_capture_or_says_that_it_cannot(torch):  # noqa: F811
    given, tensor, graph = operands(), torch.zeros(2, device="cuda"), torch.cuda.CUDAGraph()
    ours = cupy.cuda.Stream(non_blocking=True)
    cupyops.scatter_add(tensor, *given)
    torch.cuda.synchronize()
    cupyops.take(given[1], given[0]).get()  # lets go of the tensor's view
    with torch.cuda.graph(graph):
        tensor.fill_(1)
        with pytest.raises(RuntimeError, match="cannot join"), cupy.cuda.Stream.null:
            cupyops.scatter_add(tensor, *given)
        with ours:
            cupyops.scatter_add(tensor, *given)
        tensor.mul_(2)
    graph.replay()
    assert tensor.tolist() == [16, 16]


def test_a_producer_is_not_kept_once_its_kernels_have_run():
    given, array = operands(), naming(None)
    cupyops.scatter_add(array, *given)
    alive = weakref.ref(array)
    del array
    cupy.cuda.Device().synchronize()
    cupyops.take(given[1], given[0])
    assert alive() is None
