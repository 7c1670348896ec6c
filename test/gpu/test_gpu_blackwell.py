"""Tensor memory and TMA on the emulated Blackwell targets. Small integers keep all sums exact."""

import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from probes import block_scales, dots, picked_rows, roles, tensor_memory
from probes.data import E4M3, integers, product

import ridge
import ridge.language as tl

on_sm_100 = pytest.mark.parametrize("device", ["emu:sm_100"])
on_both = pytest.mark.parametrize("device", ["emu:sm_100", "emu:sm_120"])


@pytest.fixture
def launch(launch):
    """Also keeps the last compiled kernel, and its PTX."""

    def run(*args, **meta):
        run.compiled = launch(*args, **meta)
        run.ptx = run.compiled.asm["ptx"]
        return run.compiled

    return run


@on_sm_100
@pytest.mark.parametrize("types", dots.TYPES)
def test_each_type(launch, types):
    tensor_memory.sum_in_tensor_memory(launch, *types)
    assert "tcgen05.mma" in launch.ptx and "mma.sync" not in launch.ptx


@on_sm_100
@pytest.mark.parametrize("orders", ["CCC", "FFC"])
@pytest.mark.parametrize(
    "rows, columns, warps",
    [(64, 16, 8), (64, 256, 4), (128, 128, 8), (128, 64, 16), (256, 32, 4), (64, 512, 8)],
)
def test_shapes_and_transposed_operands(launch, rows, columns, warps, orders):
    dots.run(launch, (np.float16, np.float16), (rows, columns, 64), orders, num_warps=warps)
    assert "tcgen05.mma" in launch.ptx


@on_sm_100
@pytest.mark.parametrize("dtype, orders", [(E4M3, "CCC"), (np.int8, "FFC"), (E4M3, "FCC")])
@pytest.mark.parametrize("rows, columns", [(64, 32), (128, 256), (256, 64)])
def test_transposed_bytes_are_copied_as_they_lie(launch, dtype, orders, rows, columns):
    dots.run(launch, (dtype, dtype), (rows, columns, 64), orders)
    assert "ld.global" not in launch.ptx and "tcgen05.mma" in launch.ptx


@on_sm_100
@pytest.mark.parametrize("dtype", [np.float16, np.float32, E4M3])
@pytest.mark.parametrize("rows, warps", [(64, 8), (128, 8), (256, 4)])
def test_a_lhs_that_the_threads_compute(launch, dtype, rows, warps):
    dots.run(launch, (dtype, dtype), (rows, 32, 64), "CFC", negate=True, num_warps=warps)
    assert "tcgen05.mma" in launch.ptx


@on_sm_100
@pytest.mark.parametrize("rows, warps", [(64, 4), (128, 8), (256, 4), (256, 16)])
def test_a_lhs_in_tensor_memory(launch, rows, warps):
    dots.lhs_from_a_dot(launch, np.float16, rows, warps)
    assert "tcgen05.st.sync.aligned.16x128b" in launch.ptx


@on_sm_100
@pytest.mark.parametrize("stages", [1, 2, 4])
def test_a_carried_sum_stays_in_tensor_memory(launch, stages):
    dots.run(launch, (np.float16, np.float16), (128, 16, 64), "CFC", num_stages=stages)
    # Each warp moves its 32 rows in two halves: the sum after the loop, and zeros if it never ran.
    assert launch.ptx.count("tcgen05.st.") == launch.ptx.count("tcgen05.ld.") == 2


@on_sm_100
def test_columns_that_nothing_has_written_load_as_nan(launch):
    a, b = integers(128, 32, dtype=np.float16), integers(5, 32, 256, dtype=np.float16)
    out = np.ones((128, 256), np.float32)
    about = launch(sometimes, (1,), a, b, out, 0, True, num_warps=8).metadata
    assert_array_equal(out, 0)
    ptx = re.sub(r"tcgen05\.st\..*;", "", launch.ptx)
    ridge.emulator.launch(
        ptx, about.name, 1, 32 * about.num_warps, about.shared, [a, b, out, np.int32(0)]
    )
    assert np.isnan(out).all()


@ridge.jit
def sometimes(a, b, out, count, HAS_BRANCH: tl.constexpr):
    i, j, k = tl.arange(0, 128)[:, None], tl.arange(0, 256)[None, :], tl.arange(0, 32)
    rows = tl.make_tensor_descriptor(b, [count * 32, 256], [256, 1], [1, 256])
    left = tl.load(a + i * 32 + k[None, :])
    always, odd = tl.zeros((128, 256), tl.float32), tl.zeros((128, 256), tl.float32)
    for step in tl.range(count, warp_specialize=True):
        always = tl.dot(left, rows.gather(step * 32 + k, 0), always)
        if HAS_BRANCH and step % 2:
            odd = tl.dot(left, tl.load(b + k[:, None] * 256 + j), odd)
    step = 0
    while not HAS_BRANCH and step < count // 2:
        odd = tl.dot(left, tl.load(b + k[:, None] * 256 + j), odd)
        step += 1
    tl.store(out + i * 256 + j, always + odd)


@on_sm_100
@pytest.mark.parametrize("has_branch", [True, False], ids=["if", "while"])
def test_a_sum_that_passes_through_control_flow_beside_a_producer(launch, has_branch):
    """It stays in tensor memory across an `if`, and else moves in short vectors."""
    a, b = integers(128, 32, dtype=np.float16), integers(5, 32, 256, dtype=np.float16)
    out = np.ones((128, 256), np.float32)
    launch(sometimes, (1,), a, b, out, 5, has_branch, num_warps=8)
    assert_array_equal(out, product(a, b.sum(0) + 2 * b[0]))
    assert "setmaxnreg" in launch.ptx
    assert ("tcgen05.ld.sync.aligned.16x256b.x1." in launch.ptx) != has_branch


@ridge.jit
def recurrences(a, b, out, count, N: tl.constexpr):
    i, j = tl.arange(0, 128)[:, None], tl.arange(0, N)[None, :]
    k = tl.arange(0, 16)
    lhs, rhs = tl.load(a + i * 16 + k[None, :]), tl.load(b + k[:, None] * N + j)
    first = tl.dot(lhs, rhs)
    chained, delayed, twin, sometimes = first, first, first + 1, first
    for step in range(count):
        delayed = chained + delayed
        chained = tl.dot(lhs, rhs, tl.dot(lhs, rhs, chained))
        twin = chained
        if step % 2:
            sometimes = tl.dot(lhs, rhs, sometimes)
    tl.store(out + i * N + j, first + 2 * chained + 3 * delayed + 5 * twin + 7 * sometimes)


@on_sm_100
@pytest.mark.parametrize("count", [0, 1, 4])
@pytest.mark.parametrize("columns", [32, 256])
def test_sums_that_are_read_again_or_do_not_all_fit(launch, count, columns):
    a, b = integers(128, 16, dtype=np.float16), integers(16, columns, dtype=np.float16)
    out = np.zeros((128, columns), np.float32)
    launch(recurrences, (1,), a, b, out, count, columns, num_warps=8)
    first = product(a, b)
    chained = (1 + 2 * count) * first
    twin, delayed = chained if count else first + 1, (1 + count**2) * first
    expected = first + 2 * chained + 3 * delayed + 5 * twin + 7 * (1 + count // 2) * first
    assert_array_equal(out, expected)
    # A count of 1 is compiled in, and the dots that are left all add to one sum.
    is_full = columns == 256 and count != 1
    assert ("tensor memory has no room" in str(launch.compiled.remarks)) == is_full


@on_sm_100
@pytest.mark.parametrize("is_specialised", [False, True])
def test_attention(launch, is_specialised):
    roles.attention_in_turns(launch, True, specialise_warps=is_specialised)
    assert launch.compiled.metadata.num_warps == (16 if is_specialised else 8)
    assert "mma.sync" not in launch.ptx and ".f32x2" in launch.ptx


@pytest.mark.parametrize("device", ["emu:sm_100", "emu:sm_103", "emu:sm_120"])
@pytest.mark.parametrize("maps, k", [("host_maps", 208), ("own_maps", 208), ("host_maps", 76)])
def test_persistent_matmul(launch, device, maps, k):
    roles.persistent_matmul(launch, maps, k)
    assert "cp.async.bulk.tensor" in launch.ptx
    assert ("tcgen05.mma" in launch.ptx) == (device != "emu:sm_120")


@pytest.mark.parametrize(
    "device, dtype, off",
    [("emu:sm_103", np.int8, []), ("emu:sm_100", np.float16, ["tcgen05"])],
    indirect=["device"],
)
def test_mma_sync_takes_over(launch, dtype, off):
    dots.run(launch, (dtype, dtype), (128, 32, 64), "CFC", off=off)
    assert "tcgen05" not in launch.ptx and "mma.sync" in launch.ptx


@ridge.jit
def tile_sums(a, b, out, tiles, steps, N: tl.constexpr, READS_EACH: tl.constexpr):
    i, j, k = tl.arange(0, 128)[:, None], tl.arange(0, N)[None, :], tl.arange(0, 32)
    for tile in tl.range(tiles, flatten=True):
        total = tl.zeros([128, N], tl.float32)
        for step in range(steps):
            lhs = tl.load(a + ((tile * 3 + step) * 128 + i) * 32 + k[None, :])
            rhs = tl.load(b + (step * 32 + k[:, None]) * N + j)
            if READS_EACH:
                total += tl.dot(lhs, rhs) * (step + 1)
            else:
                total = tl.dot(lhs, rhs, total)
        tl.store(out + (tile * 128 + i) * N + j, total)


@on_sm_100
@pytest.mark.parametrize("steps", [0, 3])
@pytest.mark.parametrize(
    "columns, reads_each, off, allocated",
    [(64, False, [], 128), (64, True, [], 128), (512, False, [], 512), (64, False, ["issuer"], 64)],
)
def test_accumulators_in_rotation(launch, steps, columns, reads_each, off, allocated):
    a, b = integers(5, 3, 128, 32, dtype=np.float16), integers(3, 32, columns, dtype=np.float16)
    out = np.full((5, 128, columns), np.nan, np.float32)
    options = {"num_warps": 8, "num_stages": 2, "disabled_optimisations": off}
    launch(tile_sums, (1,), a, b, out, 5, steps, columns, reads_each, **options)
    weights = np.arange(1, steps + 1) if reads_each else np.ones(steps)
    assert_array_equal(out, np.einsum("tsmn,s->tmn", product(a, b)[:, :steps], weights))
    assert launch.compiled.metadata.num_warps == (12 if off else 16)
    count = re.search(r"tcgen05\.alloc.*, (%r\d+);", launch.ptx)[1]
    assert re.search(rf"mov.b32\s+{count}, {allocated};", launch.ptx)


PRODUCER, ISSUER, CONSUMERS = 1, 2, 3
WAIT = r"mbarrier\.try_wait.*\s+.*again;"


def in_role(role, pattern, index, replacement=""):
    """An edit of one match in the code of a role."""

    def edit(ptx):
        parts = re.split(r"(?=setmaxnreg)", ptx)
        found, code = list(re.finditer(pattern, parts[role]))[index], parts[role]
        parts[role] = code[: found.start()] + found.expand(replacement) + code[found.end() :]
        return "".join(parts)

    return edit


@on_sm_100
@pytest.mark.parametrize(
    "role, pattern, index, message",
    [
        (PRODUCER, WAIT, 0, "race|before the wait|more arrivals"),
        (ISSUER, WAIT, 0, "of tensor memory|deadlock"),
        (ISSUER, WAIT, 1, "before the wait|uninitialised"),
        (ISSUER, r"tcgen05\.commit.*;", 0, "deadlock"),
        (ISSUER, r"tcgen05\.commit.*;", 1, "deadlock"),
        (ISSUER, r"setmaxnreg.*;", 0, "registers that no other warp has given up"),
        (CONSUMERS, WAIT, 0, "of tensor memory"),
        (CONSUMERS, r"@%p\d+ mbarrier\.arrive.*;", 0, "deadlock"),
        (CONSUMERS, r"tcgen05\.dealloc.*;", 0, "not freed"),
    ],
    ids=[
        "a stage is refilled early",
        "an accumulator is reused early",
        "a stage is read early",
        "no stage is released",
        "no sum is passed on",
        "the issuer keeps its registers",
        "a sum is read early",
        "no accumulator is released",
        "a leak",
    ],
)
def test_a_step_left_out_of_a_role_is_reported(launch, role, pattern, index, message):
    with pytest.raises(ridge.KernelFault, match=message):
        roles.edit_persistent_matmul(launch, in_role(role, pattern, index))


COMMIT, ARRIVAL = r"tcgen05\.commit\S* (\[.*\]);", r"mbarrier.arrive.shared.b64 _, \1;"


@on_sm_100
@pytest.mark.parametrize(
    "edit, message",
    [
        (in_role(ISSUER, COMMIT, 0, ARRIVAL), "shared memory.*before the wait|race"),
        (in_role(ISSUER, COMMIT, 1, ARRIVAL), "race .* of tensor memory"),
        (in_role(CONSUMERS, r"tcgen05\.wait::ld.*;", -1), "race .* of tensor memory"),
    ],
    ids=["a stage", "a sum", "an accumulator"],
)
def test_what_is_passed_on_while_in_use_is_reported(launch, edit, message):
    with pytest.raises(ridge.KernelFault, match=message):
        roles.edit_persistent_matmul(launch, edit)


@on_both
@pytest.mark.parametrize("formats", block_scales.FORMATS)
@pytest.mark.parametrize("order", "FC")
def test_each_format_of_block_scales(launch, formats, order):
    block_scales.run(launch, formats, order=order, num_warps=8)
    assert ".block_scale" in launch.ptx


@on_both
@pytest.mark.parametrize("formats", [block_scales.FORMATS[1], block_scales.FORMATS[4]])
@pytest.mark.parametrize(
    "tile, options",
    [
        ((128, 16, 64), {"scales_lhs": False}),
        ((256, 32, 256), {"num_stages": 1}),
        ((128, 256, 64), {"num_warps": 16, "num_stages": 2}),
        ((128, 64, 128), {"specialise_warps": True}),
    ],
)
def test_shapes_with_block_scales(launch, formats, tile, options):
    block_scales.run(launch, formats, tile, **options)
    assert ".block_scale" in launch.ptx


@on_both
def test_block_scales_get_the_stages_that_fit(launch):
    block_scales.run(launch, block_scales.FORMATS[0], num_stages=8)
    assert ".block_scale" in launch.ptx and "of its 8 stages" in str(launch.compiled.remarks)


@pytest.mark.parametrize(
    "device, formats, tile, reason",
    [
        ("emu:sm_100", ("e4m3", "e4m3", 32), (64, 32, 64), "it has 64 rows"),
        ("emu:sm_103", ("e2m1", "e2m1", 32), (128, 32, 32), "make it at least 64"),
        ("emu:sm_120", ("e4m3", "e2m1", 16), (32, 32, 64), "they take two matrices"),
    ],
    indirect=["device"],
)
def test_threads_apply_other_scales(launch, formats, tile, reason):
    block_scales.run(launch, formats, tile)
    assert ".block_scale" not in launch.ptx and reason in str(launch.compiled.remarks)


@on_both
@pytest.mark.parametrize("k", [208, 76])
@pytest.mark.parametrize(
    "tile, options",
    [
        ((128, 64, 64), {}),
        ((256, 32, 32), {"specialise_warps": True}),
        ((128, 32, 32), {"num_ctas": 2}),
        ((16, 16, 128), {"num_stages": 1, "disabled_optimisations": ["host-maps"]}),
    ],
)
def test_gathered_rows_feed_a_dot(launch, tile, k, options):
    picked_rows.route_rows(launch, tile, k, **options)
    assert "tile::gather4" in launch.ptx


@on_sm_100
def test_a_producer_keeps_registers_for_the_rows_that_it_gathers(launch):
    picked_rows.route_rows(
        launch, (256, 128, 128), 128, specialise_warps=True, num_warps=8, num_stages=2
    )
    assert int(re.search(r"setmaxnreg\.dec\S+\s+(\d+)", launch.ptx)[1]) >= 72


@on_both
@pytest.mark.parametrize("count", [0, 5])
@pytest.mark.parametrize("options", [{}, {"num_ctas": 2}])
def test_rows_that_change_in_each_iteration(launch, count, options):
    picked_rows.sum_pages(launch, count, **options)
    assert "tile::gather4" in launch.ptx


@on_both
@pytest.mark.parametrize("rows, columns, width", [(32, 40, 64), (64, 21, 16), (8, 136, 128)])
def test_gather_and_scatter(launch, device, rows, columns, width):
    picked_rows.move_rows(launch, rows, columns, width)
    assert "tile::gather4" in launch.ptx
    assert ("tile::scatter4" in launch.ptx) == (device == "emu:sm_100")


@ridge.jit
def three_terms(a, b, out, count):
    i, j, k = tl.arange(0, 128)[:, None], tl.arange(0, 256)[None, :], tl.arange(0, 16)
    total = tl.zeros((128, 256), tl.float32)
    for step in range(count):
        for term in tl.static_range(3):
            depth = (step * 3 + term) * 16 + k
            lhs = tl.load(a + i * 96 + depth[None, :])
            total = tl.dot(lhs, tl.load(b + depth[:, None] * 256 + j), total)
    tl.store(out + i * 256 + j, total)


@on_sm_100
@pytest.mark.parametrize("has_producer", [False, True])
def test_dots_that_add_to_one_sum_share_its_columns(launch, has_producer):
    a, b = integers(128, 96, dtype=np.float16), integers(96, 256, dtype=np.float16)
    out = np.ones((128, 256), np.float32)
    launch(three_terms, (1,), a, b, out, 2, num_warps=8, specialise_warps=has_producer)
    assert_array_equal(out, product(a, b))
    assert "mma.sync" not in launch.ptx
