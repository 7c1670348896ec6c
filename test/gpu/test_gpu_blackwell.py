"""Tensor memory and TMA on the emulated Blackwell targets. Small integers keep all sums exact."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from probes import dots, roles, tensor_memory
from probes.data import E4M3, integers, product

import ridge
import ridge.language as tl

on_sm_100 = pytest.mark.parametrize("device", ["emu:sm_100"])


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
    # Each warp moves its 32 rows in two halves: zeros before the loop, and the sum after it.
    assert launch.ptx.count("tcgen05.st.") == launch.ptx.count("tcgen05.ld.") == 2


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
    assert ("tensor memory has no room" in str(launch.compiled.remarks)) == (columns == 256)


@on_sm_100
@pytest.mark.parametrize("is_specialised", [False, True])
def test_attention(launch, is_specialised):
    roles.attention_in_turns(launch, True, specialise_warps=is_specialised)
    assert launch.compiled.metadata.num_warps == (12 if is_specialised else 8)
    assert "mma.sync" not in launch.ptx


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
