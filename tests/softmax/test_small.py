"""Small problems share one general kernel, whatever their shape and alignment."""

import numpy as np
import pytest

import cupyops
from cupyops._planning.softmax.tuning import SoftmaxTuning
from cupyops._runtime.source import pack
from tests.softmax.softmaxes import check, check_backward, check_cross_entropy, logits
from tests.support import specs
from tests.support.arrays import FLOATS, LAYOUTS, laid_out
from tests.support.phantom import Call, array

OPERATIONS = {
    "softmax": lambda x, axis: Call(cupyops.softmax, x, axis),
    "log_softmax": lambda x, axis: Call(cupyops.log_softmax, x, axis),
    "logsumexp": lambda x, axis: Call(cupyops.logsumexp, x, axis),
    "softmax_backward": lambda x, axis: Call(cupyops.softmax_backward, x, x, axis),
    "log_softmax_backward": lambda x, axis: Call(cupyops.log_softmax_backward, x, x, axis),
}
SIZES = [*range(1, 70), *range(70, 4096, 97), 4096]


def compiled(calls, spec=specs.H100):
    return {pack(launch).entry for call in calls for launch in call.on(spec).launches}


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_every_length_on_32_rows_compiles_one_kernel(dtype):
    calls = (Call(cupyops.softmax, array(dtype, 32, n), -1) for n in range(1, 4097))
    assert len(compiled(calls)) == 1


@pytest.mark.parametrize("spec", [specs.H100, specs.T4, specs.MI300X], ids=lambda spec: spec.name)
@pytest.mark.parametrize("name", OPERATIONS)
def test_rows_axes_and_alignment_need_no_other_kernel(name, spec):
    problems = [((32, 1, n), -1) for n in SIZES] + [((n, 100), 1) for n in SIZES]
    problems += [((n, 24), 0) for n in SIZES] + [((3, n, 5), 1) for n in SIZES]
    calls = [
        OPERATIONS[name](array("float32", *shape, layout=layout), axis)
        for shape, axis in problems
        for layout in ("dense", "offset")
    ]
    assert len(compiled(calls, spec)) == 1


@pytest.mark.parametrize("return_grad", [False, True])
def test_cross_entropy_compiles_one_kernel(return_grad):
    calls = [
        Call(
            cupyops.cross_entropy, array("f2", rows, n), array("i8", rows), return_grad=return_grad
        )
        for size in SIZES
        for rows, n in [(32, size), (size, 10)]
    ]
    assert len(compiled(calls)) == 1


def test_a_large_problem_or_a_long_line_is_specialised():
    def is_general(*shape):
        (entry,) = compiled([Call(cupyops.softmax, array("float32", *shape), -1)])
        return entry.kernel.function == "softmax_small"

    tuning = SoftmaxTuning()
    assert is_general(1, tuning.small_length)
    assert not is_general(1, tuning.small_length + 1)
    assert is_general(tuning.small_elements // 8 - 1, 8)
    assert not is_general(tuning.small_elements // 8, 8)


@pytest.mark.parametrize("axis", [0, 1])
def test_every_group_size(kernels, axis):
    """From a block for each line down to a thread."""
    with kernels.tuned(SoftmaxTuning(small_column_ratio=1)):
        spec, sizes = kernels.backend.spec, set()
        for power in range(19):
            count = 2**power + 1
            shape = (count, 3) if axis else (3, count)
            (launch,) = Call(cupyops.softmax, array("float32", *shape), axis).on(spec).launches
            lanes = launch.arguments[2].fields[0]
            if lanes not in sizes:
                sizes.add(lanes)
                length = min(9 * lanes + 1, 2**19 // count)
                check(
                    kernels,
                    "softmax",
                    logits((count, length) if axis else (length, count), "f4"),
                    axis,
                )
    assert sizes == {2**power for power in range(launch.kernel.block.bit_length())}


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_lengths_around_a_warp_a_block_and_a_chunk(kernels, dtype):
    for length in [1, 2, 31, 33, 65, 511, 513, 4095, 4096, 4097, 8192]:
        check(kernels, "softmax", logits((2, length), dtype, length), 1)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_operation_in_each_layout(kernels, layout):
    x = laid_out(logits((7, 601), np.float32), layout)
    for axis in (0, 1):
        check(kernels, "log_softmax", x, axis)
        check(kernels, "logsumexp", x, axis)
        check_backward(kernels, True, x, axis)
    check_cross_entropy(kernels, x, np.arange(7) * 100)
