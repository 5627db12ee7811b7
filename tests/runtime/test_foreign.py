"""Other libraries' GPU arrays: in without a copy, and in order with their streams."""

import ctypes
import os

import numpy as np
import pytest

import cupyops
from cupyops._runtime import foreign
from tests.support import calls
from tests.support.arrays import bfloat16

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # or JAX takes most of the GPU

cupy = pytest.importorskip("cupy", exc_type=ImportError)
pytestmark = pytest.mark.gpu

# Importing these takes seconds in each process.
uses_torch = pytest.mark.xdist_group("torch")
uses_jax = pytest.mark.xdist_group("jax")


@pytest.fixture
def torch():
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("this PyTorch cannot use the GPU")
    return torch


@pytest.fixture
def jax():
    jax = pytest.importorskip("jax")
    if jax.default_backend() != "gpu":
        pytest.skip("this JAX cannot use the GPU")
    return jax


class Interface:
    """An array that offers only `__cuda_array_interface__`."""

    def __init__(self, array, read_only=False):
        self.array = cupy.array(array)
        self.__cuda_array_interface__ = {
            **self.array.__cuda_array_interface__,
            "data": (self.array.data.ptr, read_only),
        }


class Exported:
    """An array that offers only DLPack, with the given flags."""

    def __init__(self, array, flags):
        self.array, self.flags, self.__dlpack_device__ = array, flags, array.__dlpack_device__

    def __dlpack__(self, **options):
        capsule = self.array.__dlpack__(**options)
        tensor = foreign._capsule_pointer(capsule, b"dltensor_versioned")
        ctypes.c_uint64.from_address(tensor + 24).value = self.flags
        return capsule


def address(array):
    """Where cupyops sees an array's memory."""
    return cupyops.getitem(array, ...).data.ptr


@uses_torch
@pytest.mark.parametrize("name", calls.CALLS)
def test_every_call_takes_tensors(torch, name):
    data = calls.inputs(put=lambda array: torch.from_numpy(array).cuda())
    result = calls.CALLS[name](data)
    if any(result is each for each in vars(data).values()):  # written in place
        result = cupy.from_dlpack(result)
    assert isinstance(result, cupy.ndarray)
    calls.check(name, result.get())


@pytest.mark.parametrize("name", calls.CALLS)
def test_every_call_takes_the_cuda_array_interface(name):
    calls.check(name, cupy.asarray(calls.CALLS[name](calls.inputs(put=Interface))).get())


@uses_torch
def test_a_strided_bfloat16_tensor_is_updated_in_place(torch):
    whole = torch.zeros(4, 6, dtype=torch.bfloat16, device="cuda")
    view = whole.T[1::2]
    assert address(view) == view.data_ptr()
    cupyops.scatter_add(view, [2, 2, 0], 1.5)
    assert whole.tolist() == [[0, 1.5, 0, 0, 0, 3]] * 4
    assert cupyops.take(view, [2], axis=0).dtype == bfloat16


@uses_torch
def test_a_tensor_is_read_after_its_stream_has_written_it(torch):
    tensor, indices = torch.zeros(1000, device="cuda"), cupy.array([3, 999])
    cupyops.take(tensor, indices)  # compiling would outlast the delay
    tensor.fill_(1)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()), cupy.cuda.Stream(non_blocking=True):
        torch.cuda._sleep(50_000_000)
        tensor.fill_(7)
        assert cupyops.take(tensor, indices).get().tolist() == [7, 7]


@uses_torch
def test_an_input_outlives_the_kernel_that_reads_it(torch):
    indices = cupy.array([3, 999])
    with torch.cuda.stream(torch.cuda.Stream()), cupy.cuda.Stream(non_blocking=True):
        for _ in range(2):  # the first pass compiles and fills the pools, which synchronises
            torch.cuda.synchronize()
            calls.keep_stream_busy(50_000_000)
            result = cupyops.take(torch.full((1000,), 7.0, device="cuda"), indices)
            torch.full((1000,), -1.0, device="cuda")  # would get the same memory, if it were free
            assert result.get().tolist() == [7, 7]


@uses_torch
def test_gpu_indices_do_not_move_to_a_tensor_on_the_host(torch):
    with pytest.raises(TypeError, match="on the GPU"):
        cupyops.take(torch.arange(5), torch.tensor([1], device="cuda"))


@uses_jax
@pytest.mark.parametrize("dtype", [np.float32, bfloat16])
def test_jax_arrays_come_in_without_a_copy(jax, dtype):
    values = np.arange(12).reshape(4, 3).astype(dtype)
    array = jax.device_put(values)
    assert address(array) == array.unsafe_buffer_pointer()
    result = cupyops.take(array, jax.device_put(np.array([3, 0], np.int32)), axis=0)
    assert (type(result), result.dtype) == (cupy.ndarray, dtype)
    assert result.get().tolist() == values[[3, 0]].tolist()


@uses_jax
def test_a_jax_array_is_read_after_it_has_been_computed(jax):
    slowly_add = jax.jit(lambda x: jax.lax.fori_loop(0, 300, lambda _, y: y[::-1] + 1, x))
    indices = cupy.array([0, -1])
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True):
        for start in (0, 1000):  # the first pass compiles
            array = slowly_add(jax.device_put(np.full(2**22, start, np.float32)))
            assert cupyops.take(array, indices).get().tolist() == [start + 300] * 2


@uses_jax
@pytest.mark.parametrize("dtype", [np.float32, bfloat16])
def test_jax_arrays_are_never_written(jax, dtype):
    array = jax.device_put(np.zeros(4, dtype))
    for write in (
        lambda: cupyops.scatter_add(array, [0], 1),
        lambda: cupyops.setitem(array, [0], 1),
        lambda: cupyops.put(array, [0], 1),
        lambda: cupyops.softmax(array, out=array),
    ):
        with pytest.raises(ValueError, match="read-only"):
            write()
    assert not cupyops.take(array, [0, 1, 2, 3]).get().any()


def test_an_interface_that_says_read_only_is_never_written():
    array = Interface(np.zeros(4), read_only=True)
    with pytest.raises(ValueError, match="read-only"):
        cupyops.scatter_add(array, [0], 1)
    assert not array.array.get().any()


@pytest.mark.filterwarnings("ignore:::numba", "ignore:::numba_cuda")
def test_a_numba_array_is_updated_in_place():
    cuda = pytest.importorskip("numba.cuda", exc_type=ImportError)
    if not cuda.is_available():
        pytest.skip("this Numba cannot use the GPU")
    array = cuda.to_device(np.zeros(4, np.float32))
    assert address(array) == array.__cuda_array_interface__["data"][0]
    cupyops.scatter_add(array, cuda.to_device(np.array([1, 1, 3])), 2)
    assert array.copy_to_host().tolist() == [0, 4, 0, 2]


@uses_torch
@pytest.mark.parametrize(
    "write",
    [
        lambda y: cupyops.scatter_add(y, [0], 1),
        lambda y: cupyops.setitem(y[1:], slice(None), 1),
        lambda y: cupyops.putmask(y, [True] * 3, 1),
        lambda y: cupyops.softmax(cupy.ones(3, np.float32), out=y),
    ],
)
def test_autograd_notices_a_write_to_a_tensor_that_it_has_saved(torch, write):
    y = torch.ones(3, device="cuda", requires_grad=True).exp()
    cupyops.explain(write, y.detach())
    with pytest.raises(ValueError, match="broadcast"):
        cupyops.scatter_add(y.detach(), [0], [1, 2])
    y.sum().backward(retain_graph=True)
    write(y.detach())
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


@uses_torch
def test_a_lazy_sign_is_applied_to_inputs_and_refused_in_targets(torch):
    conjugate = torch.tensor([1 + 2j], device="cuda").conj()
    for tensor, shown in ((conjugate, 1 - 2j), (conjugate.imag, -2)):
        assert cupyops.take(tensor, [0]).tolist() == [shown]
        with pytest.raises(ValueError, match="lazily"):
            cupyops.scatter_add(tensor, [0], 1)
    assert conjugate.tolist() == [1 - 2j]


@uses_torch
def test_a_plain_ufuncs_output_is_checked_like_any_target(torch):
    a, tensor = cupy.ones(2, np.float32), torch.zeros(2, device="cuda")
    cupyops.add(a, a, tensor)
    cupyops.add(tensor, a, out=tensor)
    assert (tensor.tolist(), tensor._version) == ([3, 3], 2)
    with pytest.raises(ValueError, match="read-only"):
        cupyops.add(a, a, Exported(a, 1))


def test_an_export_that_dlpack_flags_as_read_only_is_never_written():
    array = cupy.zeros(4)
    for flags, message in ((1, "read-only"), (2, "only a copy")):
        with pytest.raises(ValueError, match=message):
            cupyops.scatter_add(Exported(array, flags), [0], 1)
    cupyops.scatter_add(Exported(array, 0), [1], 1)
    assert cupyops.take(Exported(array, 1), [0, 1]).tolist() == [0, 1]


def test_an_interface_on_another_gpu_is_written_in_place():
    if cupy.cuda.runtime.getDeviceCount() < 2:
        pytest.skip("needs two GPUs")
    with cupy.cuda.Device(1):
        array = Interface(np.zeros(2))
    cupyops.scatter_add(array, [1], 1)
    assert array.array.tolist() == [0, 1]


def test_an_interface_is_imported_with_its_own_gpu_current(monkeypatch):
    array, entered, device = Interface(np.zeros(2)), [], cupy.cuda.Device
    monkeypatch.setattr(
        cupy.cuda, "Device", lambda number: entered.append(number) or device(number)
    )
    assert foreign.cupy_view(array).data.ptr == array.array.data.ptr
    assert entered[0] == array.array.device.id


def test_pinned_host_arrays_are_read_before_the_call_returns():
    import cupyx

    table, indices = cupy.arange(10_000), cupyx.empty_pinned(10_000, np.int64)
    for _ in range(2):  # the first pass compiles and fills the pools, which synchronises
        indices[:] = np.arange(10_000)
        calls.keep_stream_busy(50_000_000)
        result = cupyops.take(table, indices)
        indices[:] = 0
        assert (result.get() == np.arange(10_000)).all()
