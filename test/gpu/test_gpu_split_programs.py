"""With `num_ctas`, two blocks share a tall program, and on Blackwell its dots."""

import re

import numpy as np
import pytest
from harness import load_kernel
from numpy.testing import assert_array_equal
from probes import block_scales, clusters, roles
from probes.data import E4M3, integers, product
from test_gpu_clusters import replay, without

import ridge
import ridge.language as tl

on_both = pytest.mark.parametrize("device", ["emu:sm_90", "emu:sm_100"])
on_sm_100 = pytest.mark.parametrize("device", ["emu:sm_100"])


def is_split(compiled):
    return ".reqnctapercluster 2" in compiled.asm["ptx"]


def is_paired(compiled):
    return "tcgen05.mma.cta_group::2" in compiled.asm["ptx"]


@on_both
@pytest.mark.parametrize("k", [0, 77, 352])
def test_a_tile_that_only_two_blocks_can_hold(launch, device, k):
    options = {"tile": (256, 256, 64), "num_stages": 4, "num_warps": 8}
    compiled = clusters.banded_matmul(launch, 2, 8, 304, 272, k, **options)
    assert is_split(compiled) and is_paired(compiled) == (device == "emu:sm_100")


@on_both
def test_a_wide_tile_is_split_by_its_columns(launch):
    compiled = clusters.banded_matmul(launch, 2, 8, 144, 784, 48, (128, 512, 32), num_warps=8)
    assert is_split(compiled) and not is_paired(compiled) and compiled.remarks == []


@on_sm_100
@pytest.mark.parametrize("tile", [(256, 64, 32), (128, 128, 32), (128, 256, 32)])
def test_no_more_blocks_of_clusters_start_than_tensor_memory_holds(launch, tile):
    """Each would hold its columns while it waits for a block that cannot get any."""
    compiled = clusters.banded_matmul(launch, 2, 8, 256, 256, 32, tile, num_stages=2)
    ptx = compiled.asm["ptx"]
    register = re.search(r"tcgen05\.alloc.*, (%r\d+);", ptx)[1]
    columns = int(re.search(rf"mov\.b32\s+{register}, (\d+);", ptx)[1])
    assert 228 * 1024 // (compiled.metadata.shared + 1024) == 512 // columns


@on_both
def test_the_blocks_read_each_operand_once(launch):
    counted = replay(launch, None, blocks=2)
    clusters.banded_matmul(counted, 2, 8, 256, 128, 96, tile=(256, 128, 32))
    assert counted.counters.global_bytes_loaded == (256 + 128) * 96 * 2


@on_both
@pytest.mark.parametrize("maps, flattens", [("host_maps", False), ("own_maps", True)])
def test_a_persistent_kernel(launch, device, maps, flattens):
    options = {"tile": (256, 64, 32), "num_ctas": 2, "FLATTEN": flattens}
    compiled = roles.persistent_matmul(launch, maps, 96, **options)
    assert is_split(compiled) and is_paired(compiled) == (device == "emu:sm_100")


@on_both
@pytest.mark.parametrize("causal", [False, True])
def test_attention(launch, device, causal):
    compiled = roles.attention_in_turns(launch, causal, 400, (256, 64), num_ctas=2)
    assert is_split(compiled) and is_paired(compiled) == (device == "emu:sm_100")


@on_sm_100
@pytest.mark.parametrize("formats", block_scales.FORMATS)
def test_block_scales(launch, formats):
    def launch_pair(*args):
        compiled = launch(*args, num_ctas=2)
        assert is_paired(compiled) and ".block_scale" in compiled.asm["ptx"]

    block_scales.run(launch_pair, formats, (256, 64, 128))


@on_sm_100
@pytest.mark.parametrize("columns", [128, 256])
def test_scales_in_the_order_of_the_tensor_cores(launch, columns):
    def make_shuffled(lines, seed):
        codes, scales, values = block_scales.make_operand(lines, 256, "e2m1", 32, True, seed)
        return codes, scales.reshape(-1, 4, 32, 2, 4).transpose(0, 3, 2, 1, 4).copy(), values

    (*a, lhs), (*b, rhs) = make_shuffled(256, 0), make_shuffled(columns, 1)
    c, kernel = np.ones((256, columns), np.float32), load_kernel("bench/production/fp4_gemm.py")
    compiled = launch(kernel, (1, 1), *a, *b, c, 256, columns, 128, 256, columns, 128, num_ctas=2)
    assert is_paired(compiled)
    assert_array_equal(c, lhs @ rhs.T)


@ridge.jit
def from_above(a, b, c, top, steps):
    """A sum of floats in its bounds keeps the loop from getting a producer."""
    left = tl.make_tensor_descriptor(a, [256, 160], [160, 1], [256, 32])
    right = tl.make_tensor_descriptor(b, [64, 160], [160, 1], [64, 32])
    rows, total = tl.arange(0, 256), tl.zeros((256, 64), tl.float32)
    for step in range(tl.sum(tl.where(tl.arange(0, 8) < steps, 1.1, 0.0)).to(tl.int32)):
        total = tl.dot(left.load([top, step * 32]), right.load([0, step * 32]).T, total)
    tl.store(c + rows[:, None] * 64 + tl.arange(0, 64), total)


@on_sm_100
def test_a_pair_in_which_tma_could_serve_only_one_block(launch):
    a, b = integers(256, 160, dtype=np.float16), integers(64, 160, dtype=np.float16)
    c = np.ones((256, 64), np.float32)
    compiled = launch(from_above, (1,), a, b, c, -16, 5, num_ctas=2)
    assert is_paired(compiled) and "no producer" in str(compiled.remarks)
    assert_array_equal(c, np.pad(product(a[:-16], b.T), [(16, 0), (0, 0)]))


@on_sm_100
@pytest.mark.parametrize("off", ["pairs", "split-programs", "tcgen05", "issuer"])
def test_switches(launch, off):
    compiled = clusters.tall_matmul(launch, 32, k=64, disabled_optimisations=[off])
    assert is_split(compiled) == (off != "split-programs")
    assert is_paired(compiled) == (off == "issuer")


@ridge.jit
def tall(a, b, c, extra, steps, ENDING: tl.constexpr):
    rows, columns, depth = tl.arange(0, 256), tl.arange(0, 64), tl.arange(0, 32)
    total = tl.zeros((256, 64), tl.float32)
    for step in range(steps):
        lhs = tl.load(a + rows[:, None] * 96 + step * 32 + depth)
        rhs = tl.load(b + columns * 96 + (step * 32 + depth)[:, None]).to(lhs.dtype)
        if step == 1:
            total *= 2
        total = tl.dot(lhs, rhs, total)
    places = rows[:, None] * 64 + columns
    if ENDING == "row sums":
        tl.store(extra + rows, tl.sum(total, 1))
    elif ENDING == "column sums":
        total -= tl.sum(total, 0)
    elif ENDING == "count":
        tl.atomic_add(extra, 1.0)
    elif ENDING == "in place":
        total += tl.load(c + places)
    elif ENDING == "update":
        total += tl.load(c + (255 - rows)[:, None] * 64 + columns)
    if ENDING == "add":
        tl.atomic_add(c + places, total)
    elif ENDING == "add and read":
        tl.store(extra + rows, tl.sum(tl.atomic_add(c + places, total, sem="relaxed"), 1) * 0)
    else:
        tl.store(c + places, total)


@on_both
@pytest.mark.parametrize(
    "ending, types, splits",
    [
        ("row sums", (np.float16, np.int8), True),
        ("", (E4M3, E4M3), True),
        ("", (np.float32, np.float32), True),
        ("in place", (np.float16, np.float16), True),
        ("add", (np.float16, np.float16), True),
        ("add and read", (np.float16, np.float16), False),
        ("column sums", (np.float16, np.float16), False),
        ("count", (np.float16, np.float16), False),
        ("update", (np.float16, np.float16), False),
    ],
)
def test_only_rows_that_never_meet_are_split(launch, ending, types, splits):
    a, b = integers(256, 96, dtype=types[0]), integers(64, 96, dtype=types[1])
    c, extra = integers(256, 64, dtype=np.float32), np.zeros(256, np.float32)
    expected = product(a, b.T) + product(a[:, :32], b[:, :32].T)
    expected += {"column sums": -expected.sum(0), "update": c[::-1]}.get(ending, 0)
    expected += c * ending.startswith(("in place", "add"))
    compiled = launch(tall, (1,), a, b, c, extra, 3, ending, num_ctas=2, num_warps=8)
    assert is_split(compiled) == splits != ("stays one block" in str(compiled.remarks))
    assert_array_equal(c, expected)
    assert_array_equal(
        extra, {"row sums": expected.sum(1), "count": np.arange(256) == 0}.get(ending, 0)
    )


@ridge.jit
def square(a, c, TRANSPOSED: tl.constexpr):
    i, k = tl.arange(0, 256), tl.arange(0, 16)
    total = tl.dot(tl.load(a + i[:, None] * 16 + k), tl.load(a + 4096 + k[:, None] * 256 + i))
    tl.store(c + i[:, None] * 256 + i, total.T if TRANSPOSED else total)


@on_both
@pytest.mark.parametrize("transposed", [False, True])
def test_a_square_tile_outside_any_loop(launch, device, transposed):
    a, c = integers(2, 4096, dtype=np.float16), np.ones((256, 256), np.float32)
    compiled = launch(square, (1,), a, c, transposed, num_ctas=2, num_warps=8)
    assert is_split(compiled) and is_paired(compiled) == (device == "emu:sm_100")
    assert_array_equal(
        c.T if transposed else c, product(a[0].reshape(256, 16), a[1].reshape(16, 256))
    )


def without_the_wait_for_the_other_block(ptx):
    wait = r"mbarrier\.try_wait.*\s+.*again;(?=(?:(?!try_wait)[\s\S])*?mapa)"
    return re.sub(wait, "", ptx)


@on_sm_100
@pytest.mark.parametrize(
    "edit, message",
    [
        (without(r"barrier\.cluster.*;"), "may not have started"),
        (without_the_wait_for_the_other_block, "race|before the wait|uninitialised"),
    ],
    ids=["no barrier", "the leader does not wait"],
)
def test_planted_faults_are_reported(launch, edit, message):
    with pytest.raises(ridge.KernelFault, match=message):
        clusters.tall_matmul(replay(launch, None, edit, blocks=2), 64)
