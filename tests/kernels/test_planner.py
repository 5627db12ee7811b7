"""What holds for every plan, on every card, at sizes that no test could run."""

import ast
import re
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cupyops
from cupyops._core.layout import PACK_BYTES, byte_span
from cupyops._planning.common.plan import SCRATCH, Pointer, Struct, block_size, fast_divmod
from cupyops._planning.scatter.problem import ScatterTuning
from cupyops._planning.softmax.launches import Storage
from cupyops._runtime.source import pack
from tests.support import specs
from tests.support.calls import CALLS as EXAMPLES
from tests.support.catalogue import CALLS, enlarged, gathered
from tests.support.phantom import Call, K, M, array, b8, f16, f32, i64
from tests.support.processes import ROOT, python
from tests.support.simulator.backend import check_launch

PROBLEMS = gathered("PROBLEMS")
INT32_MAX = 2**31 - 1
cards = st.sampled_from(specs.CARDS)
devices = cards | st.sampled_from([specs.SIM64, specs.cramped(specs.T4)])
many = settings(max_examples=6 * settings().max_examples)


def parts(argument):
    """An argument and all that is nested in it."""
    yield argument
    if isinstance(argument, Struct | list):
        for part in argument.fields if isinstance(argument, Struct) else argument:
            yield from parts(part)


def structs(launch, pattern):
    nested = parts(list(launch.arguments))
    return [each for each in nested if isinstance(each, Struct) and re.match(pattern, each.ctype)]


def assert_legal(spec, launch):
    kernel = launch.kernel
    check_launch(spec, launch.grid, kernel.block, kernel.cluster, launch.shared)
    assert launch.grid <= max(launch.tasks, 1)
    assert len(pack(launch).words) * 8 <= 2048  # half of what a kernel's arguments may take


def assert_offsets_fit(launch, operands):
    # A `TileShape` divides positions in shared memory, whatever the size of the arrays.
    sides = {id(side) for tile in structs(launch, "TileShape") for side in tile.fields}
    narrow = {id(each) for each in structs(launch, r"(FastDivmod|Strides)<i32\b")} - sides
    for struct in structs(launch, r"(FastDivmod|Locator|Lines)<i32\b"):
        assert struct.fields[0] <= INT32_MAX  # its extent or count
    for struct in structs(launch, r"Strides<i32\b"):
        assert all(abs(step) <= INT32_MAX for step in struct.fields[0])
    for struct in structs(launch, r"Elements<.*, i32, \d+>$"):
        (extents,), (steps,) = (part.fields for part in struct.fields[1].fields)
        ends = [(n.fields[0] - 1) * abs(step) for n, step in zip(extents, steps, strict=True)]
        assert max(struct.fields[2], sum(ends)) <= INT32_MAX
    if not narrow or launch.kernel.file.startswith("sets/"):  # whose `Elements` alone are narrow
        return
    moves_packs = launch.kernel.file in (
        "indexing/move.cu",
        "masks/compaction.cu",
        "indexing/put_last.cu",
    )
    for pointer in parts(list(launch.arguments)):
        if isinstance(pointer, Pointer) and pointer.operand >= 0:  # an array of the call's
            layout = operands[pointer.operand].layout
            low, high = byte_span(layout)
            unit = PACK_BYTES if moves_packs else layout.dtype.itemsize
            assert (high - low) // unit <= INT32_MAX + 1, launch.kernel


@pytest.mark.parametrize("family", PROBLEMS)
@many
@given(spec=devices, data=st.data())
def test_launches_are_legal_and_offsets_fit(family, spec, data):
    for plan, operands in data.draw(PROBLEMS[family]).call.on(spec).steps:
        for launch in plan.launches:
            assert_legal(spec, launch)
            assert_offsets_fit(launch, operands)
            for pointer in parts(list(launch.arguments)):
                if isinstance(pointer, Pointer) and pointer.operand == SCRATCH:
                    assert 0 <= (pointer.offset or 0) < plan.scratch


@pytest.mark.parametrize("spec", [*specs.CARDS, specs.SIM64], ids=lambda spec: spec.name)
def test_the_catalogue_is_legal(spec):
    for call in CALLS.values():
        for launch in call.on(spec).launches:
            assert_legal(spec, launch)


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_is_legal_at_any_size(name):
    for spec, factor in [(specs.T4, 1), (specs.RTX5090, 999), (specs.MI355X, 2**20)]:
        launches = enlarged(EXAMPLES[name], factor).on(spec).launches
        assert launches
        for launch in launches:
            assert_legal(spec, launch)


@pytest.mark.parametrize("spec", specs.CARDS, ids=lambda spec: spec.name)
def test_a_grid_stops_at_the_limit_of_blocks_or_of_threads(spec):
    (launch,) = Call(cupyops.take, f32(K), i64(2**44)).on(spec).launches
    assert_legal(spec, launch)
    assert launch.grid == min(spec.max_grid, spec.max_launch_threads // launch.kernel.block)


@pytest.mark.parametrize(
    ("spec", "call"),
    [
        (specs.SIM64, Call(cupyops.argpartition, i64(K, 2), 0, 0)),
        (
            replace(specs.MI250, warp_size=8),
            Call(cupyops.segment_reduce, f16(1, 2**32), lengths=i64(1), reduce="median"),
        ),
    ],
    ids=["a transposed tile", "the tallies of a median"],
)
def test_shared_memory_fits_a_card_that_is_short_of_it(spec, call):
    for launch in call.on(spec).launches:
        assert_legal(spec, launch)


def test_offsets_are_narrow_where_they_can_be():
    def offset_type(size):
        (launch,) = Call(cupyops.take, b8(size), i64(K)).on(specs.H100).launches
        return structs(launch, "Locator")[0].ctype[len("Locator<") :][:3]

    assert [offset_type(size) for size in (2**30, 2**31 + 1)] == ["i32", "i64"]


@pytest.mark.parametrize(("side", "itype"), [(2**15, "i32"), (2**16, "i64")])
def test_a_transposition_has_offsets_as_wide_as_its_arrays_need(side, itype):
    launches = Call(cupyops.sort, b8(side, side), 0).on(specs.H100).launches
    launch = next(each for each in launches if each.kernel.function == "map_transposing")
    nests = structs(launch, "Strides<|Shape<")
    assert {re.search(r"<(\w+)", each.ctype)[1] for each in nests} == {itype}


# ---- Coverage. Kernels loop over the counts that they are given, so those must add up. ----


def covered(launch, dtype):
    """How many elements the kernel that moves the data goes through."""
    kernel = launch.kernel
    if kernel.function in ("reduce_runs", "segment_fixup"):
        (columns,), (runs,) = structs(launch, "Columns<"), structs(launch, "SortedRuns<")
        return runs.fields[1] * columns.fields[0] * int(columns.ctype.split(", ")[1])
    count = structs(launch, "Locator<|LastOfEachRun<")[0].fields[0]
    for columns in structs(launch, "Columns<"):
        return count * columns.fields[0] * int(columns.ctype.split(", ")[1])
    for updates in structs(launch, "Updates<"):
        pack = int(re.search(r">, (\d+), ", updates.ctype)[1])
        for rows in structs(launch, "UnalignedRows<"):
            packs, width = rows.fields[0].fields[0], rows.fields[1]
            assert packs * pack >= width + pack - 1  # wherever in a pack the row starts
            return count // packs * width
        if word := re.search(r"Replace, u(\d+)", updates.ctype):  # which may be a whole row
            return count * int(word[1]) // 8 // dtype.itemsize
        return count * pack
    bits = int(re.search(r"u(\d+)", kernel.parameters[0])[1])
    each = kernel.parameters[1] if kernel.function.startswith("put") else 1
    return count * each * bits // 8 // dtype.itemsize


@pytest.mark.parametrize("family", ["gathers", "puts", "scatters"])
@many
@given(spec=devices, data=st.data())
def test_every_element_is_moved_once(family, spec, data):
    problem = data.draw(PROBLEMS[family])
    launches = problem.call.on(spec).launches
    movers = [
        each
        for each in launches
        if re.match(
            "gather(?!_unswept)|put(?!_unbinned)|scatter|reduce|fill_bins", each.kernel.function
        )
    ]
    assert [covered(each, problem.dtype) for each in movers] == [problem.size]
    for launch in launches:
        if launch.kernel.function == "place_by_digit":
            tile, length = (
                launch.kernel.block * launch.kernel.parameters[0],
                launch.arguments[0][1][-1],
            )
            assert (launch.tasks - 1) * tile < length <= launch.tasks * tile


@many
@given(devices, PROBLEMS["masks"])
def test_a_masks_tiles_cover_it(spec, problem):
    launch = problem.call.on(spec).launches[-1]
    splits = structs(launch, "Masked<")[0].fields[-1]
    assert launch.tasks // splits * launch.kernel.block * PACK_BYTES >= problem.shape[0]


@many
@given(devices, PROBLEMS["softmaxes"])
def test_groups_cover_every_line_and_hold_all_of_it(spec, problem):
    length = problem.shape[problem.axis]
    for launch in problem.call.on(spec).launches:
        kernel = launch.kernel
        assert structs(launch, "softmax::Lines<")[0].fields[:2] == (problem.size // length, length)
        if kernel.function == "softmax_small":  # its threads loop over a line of any length
            lanes = launch.arguments[2].fields[0]
            assert launch.tasks * (kernel.block // lanes) >= problem.size // length
            continue
        group = re.search(r"Group<(\w+), (\d+), (\d+), (\d+), (\w+)", kernel.parameters[0])
        lanes, packed, items = map(int, group.group(2, 3, 4))
        lines, along = (packed, 1) if group[1] == "true" else (1, packed)
        lines *= kernel.block // lanes
        body = length - (along - 1 if group[5] == "true" else 0)  # without a peeled head and tail
        if kernel.function == "softmax_staged":
            lines = launch.arguments[2]
        if kernel.function == "softmax_staged" or Storage.REGISTERS.value in kernel.parameters:
            assert kernel.cluster * lanes * items * along >= body
        if Storage.SHARED.value in kernel.parameters:
            assert kernel.cluster * launch.shared >= lines * body * problem.dtype.itemsize
        if kernel.function in ("softmax_sum_parts", "softmax_write_parts"):
            pieces, part_packs = launch.arguments[2].fields[0], launch.arguments[3]
            assert pieces * part_packs * along >= body
        assert launch.tasks // kernel.cluster * lines >= problem.size // length


# ---- Scratch ----

BUDGETS = {
    "gathers": lambda problem: problem.nbytes / 100,
    "softmaxes": lambda problem: problem.nbytes / 100,
    "masks": lambda problem: problem.nbytes / 50,
    "scatters": lambda problem: 24 * problem.indices + problem.buffer_bytes,
}
SLACK = 64 * K  # for the counters and alignment that even a tiny call needs


@pytest.mark.parametrize("family", BUDGETS)
@many
@given(spec=cards, data=st.data())
def test_scratch_stays_within_its_budget(family, spec, data):
    problem = data.draw(PROBLEMS[family])
    backend, budget = problem.call.on(spec), BUDGETS[family](problem)
    if any(structs(launch, "UpdateSorting<u64") for launch in backend.launches):
        # The one exception: sorting 2^30 indices, or 2^31 rows, takes keys twice as wide.
        assert max(2 * problem.indices, problem.call.args[0].size) > spec.max_narrow_offset
        budget += 12 * problem.indices
    assert backend.scratch <= budget + SLACK


# ---- The choice of a scatter's method, where one is far ahead on an H100 ----


@pytest.mark.parametrize(
    ("function", "target", "count", "kernel"),
    [
        (cupyops.scatter_add, f32(100, 50), 70, "scatter_atomic"),
        (cupyops.scatter_add, f32(M, 4), M, "scatter_hot_key"),
        (cupyops.scatter_add, f32(500), 9 * M, "scatter_privatized"),
        (cupyops.scatter_add, f32(30 * M), 50 * M, "fill_bins"),
        (cupyops.scatter_add, f32(70 * K, 500), M, "sort_tiles"),
        (cupyops.scatter_add, f16(49, 601), 50 * K, "scatter_private_rows"),  # contended
        (cupyops.scatter_add, f32(70 * K, 100, layout="fortran"), M, "sort_tiles"),
        (cupyops.multiply.at, f32(100 * K, 50), 400 * K, "sort_tiles"),  # retries would ruin skew
    ],
)
def test_a_scatter_takes_the_fastest_method(function, target, count, kernel):
    values = array(target.dtype, count, *target.shape[1:])
    first, *_ = Call(function, target, i64(count), values).on(specs.H100).launches
    assert first.kernel.function == kernel


@pytest.mark.parametrize(
    ("function", "dtype", "first"),
    [
        (cupyops.multiply.at, "float16", "fill_identity"),
        (cupyops.add.at, "int8", "fill_bins"),  # by native adds of whole words
        (cupyops.bitwise_xor.at, "uint16", "fill_bins"),
        (cupyops.maximum.at, "int8", "fill_bins"),  # most updates of a busy element write nothing
    ],
)
def test_narrow_elements_are_buffered_where_skew_would_make_them_retry(function, dtype, first):
    plan = Call(function, array(dtype, 4 * M), i64(50 * M), array(dtype, 50 * M)).on(specs.H100)
    launched = [each.kernel.function for each in plan.launches]
    assert launched[0] == first
    assert "fill_bins" in launched


@pytest.mark.parametrize("slices", [1, 2, 7])
def test_a_table_of_hot_lines_serves_one_range_of_a_product(slices):
    """A block that strode on into the next slice would bring the hot lines of the last."""
    key = (slice(None), i64(20 * M))
    call = Call(cupyops.multiply.at, f16(slices, 3 * M), key, f16(slices, 20 * M), accumulate="f2")
    (launch,) = call.tuned(ScatterTuning(method="hot_key")).on(specs.H100).launches
    wave = launch.kernel.min_blocks * specs.H100.multiprocessors
    assert launch.grid == launch.tasks
    assert (slices - 0.5) * wave < launch.grid <= slices * wave


# ---- No size and no limit is built in ----


@pytest.mark.parametrize(
    "call_of",
    [
        pytest.param(lambda n: Call(cupyops.take, f16(n, 128), i64(n), 0), id="take"),
        pytest.param(lambda n: Call(cupyops.take, f32(K, n), i64(K), 0), id="take wide rows"),
        pytest.param(lambda n: Call(cupyops.getitem, f32(n), b8(n)), id="mask"),
        pytest.param(lambda n: Call(cupyops.scatter_add, f32(n), i64(M), f32(M)), id="targets"),
        pytest.param(
            lambda n: Call(cupyops.scatter_add, f32(K, 64), i64(n), f32(n, 64)), id="rows"
        ),
        pytest.param(lambda n: Call(cupyops.segment_reduce, f32(n, 8), offsets=i64(n)), id="sums"),
        pytest.param(lambda n: Call(cupyops.softmax, f16(n, 128), 1), id="softmax rows"),
        pytest.param(lambda n: Call(cupyops.softmax, f16(K, n), 1), id="softmax widths"),
    ],
)
@given(spec=cards, octave=st.integers(8, 30))
def test_neighbouring_sizes_share_their_kernels(call_of, spec, octave):
    """Twelve sizes, odd multiples of 16, within a tenth of each other or as near as they can be."""
    step = max(2**octave // 4096, 1) * 32
    sizes = [2**octave + 16 + i * step for i in range(12)]
    keys = {tuple(pack(each).entry for each in call_of(n).on(spec).launches) for n in sizes}
    assert len(keys) <= (3 if octave >= 12 else 6)


def test_64_lanes_and_1024_threads_make_at_most_16_warps():
    spec = specs.MI300X
    assert block_size(spec, 32 * spec.warp_size) == 16 * 64
    blocks = {each.kernel.block for call in CALLS.values() for each in call.on(spec).launches}
    assert max(blocks) == 16 * 64


@many
@given(
    st.sampled_from([8, 16, 32, 64]),
    st.sampled_from([128, 256, 512, 768, 2048]),
    st.sampled_from([7, 65535]),
    st.one_of(*PROBLEMS.values()),
)
def test_plans_follow_the_limits_of_cards_that_do_not_exist(warp_size, threads, grid, problem):
    spec = replace(specs.MI250, warp_size=warp_size, max_threads_per_block=threads, max_grid=grid)
    for launch in problem.call.on(spec).launches:
        assert_legal(spec, launch)


def test_the_planner_names_no_warp_size_or_limit_outside_its_tunings():
    found = []
    for path in (ROOT / "cupyops" / "_planning").rglob("*.py"):
        for statement in ast.parse(path.read_text()).body:
            if not getattr(statement, "name", "").endswith("Tuning"):
                found += [
                    f"{path.name}:{node.lineno}"
                    for node in ast.walk(statement)
                    if isinstance(node, ast.Constant) and node.value in (32, 64, 1024, 65535, 49152)
                ]
    assert not found


def test_planning_needs_no_cupy():
    python(
        "-c",
        "import sys; sys.modules['cupy'] = None\n"
        "from tests.support import catalogue, specs\n"
        "assert all(call.on(specs.H100).launches for call in catalogue.CALLS.values())",
    )


@pytest.mark.parametrize("width", [32, 64])
@many
@given(data=st.data())
def test_magic_numbers_divide_exactly(width, data):
    """As `FastDivmod::quotient` in offsets.cuh computes it, in words of `width` bits."""
    most, word = 2 ** (width - 1) - 1, 2**width
    near_powers = st.builds(lambda p, d: 2**p + d, st.integers(1, width - 2), st.integers(-1, 1))
    value = data.draw(st.integers(1, most) | near_powers)
    _, magic, shift = fast_divmod(f"i{width}", value).fields
    assert 0 <= magic < word
    last = most // value * value
    for n in (0, value - 1, value, last - 1, last, most, data.draw(st.integers(0, most))):
        assert ((n * magic >> width) + n) % word >> shift == n // value
