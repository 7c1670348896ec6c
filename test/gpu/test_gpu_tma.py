"""TMA on the emulated sm_90. Inputs are small integers, so any order of summing is exact.

The fallback is right too, so each test also counts the bytes that TMA moved.
"""

import dataclasses
import json
import re
import subprocess

import numpy as np
import probes.tma
import pytest
import test_gpu_production
from harness import ROOT, load_kernel

import ridge
import ridge.language as tl

pytestmark = pytest.mark.parametrize("device", ["emu:sm_90"])


@dataclasses.dataclass
class Outcome:
    loaded: float  # the shares of the bytes that TMA moved
    stored: float
    ptx: str
    remarks: list[str]
    bulk_bytes_loaded: int


def is_one(argument):
    """Such an argument is compiled in."""
    return isinstance(argument, int) and argument == 1


def get_bulk_share(bytes_by_width):
    """A program that builds its maps also moves the word of a lock."""
    share = bytes_by_width["bulk"] / max(sum(bytes_by_width.values()), 1)
    return 1 if share > 0.99 else share


@pytest.fixture(params=[True, False], ids=["host's maps", "own maps"])
def host_maps(request):
    """Without the host's maps a program builds its own, but only for descriptors."""
    return request.param


@pytest.fixture
def run(launch, host_maps):
    """Launches on the device, and then the bare PTX with only the kernel's own arguments."""

    def run(kernel, grid, out, args, **meta):
        before = out.copy()
        meta.setdefault("disabled_optimisations", [] if host_maps else ["host-maps"])
        compiled = launch(kernel, grid, *args, **meta)
        first, out[...] = out.copy(), before
        passed = [np.int32(a) if isinstance(a, int) else a for a in args if not is_one(a)]
        about, ptx = compiled.metadata, compiled.asm["ptx"]
        counters = ridge.emulator.launch(
            ptx, about.name, grid, 32 * about.num_warps, about.shared, passed
        )
        np.testing.assert_array_equal(out, first)
        assert host_maps or "ridge.tensor_map" not in ptx
        loaded = get_bulk_share(counters.global_bytes_loaded_by_width)
        stored = get_bulk_share(counters.global_bytes_stored_by_width)
        return Outcome(
            loaded, stored, ptx, compiled.remarks, counters.global_bytes_loaded_by_width["bulk"]
        )

    return run


def integers(*shape, dtype=np.float16):
    """Aligned to 16 bytes, as NumPy's larger arrays are."""
    return np.random.default_rng(shape).integers(-2, 3, shape).astype(dtype)


def product(a, b):
    return a.astype(np.float32) @ b.astype(np.float32)


def run_descriptor_matmul(run, sizes, tile, dtype=np.float16, **options):
    m, n, k = sizes
    a, b, c = integers(m, k, dtype=dtype), integers(k, n, dtype=dtype), np.ones((m, n), np.float32)
    blocks = dict(zip(("BLOCK_M", "BLOCK_N", "BLOCK_K"), tile, strict=True))
    grid = ridge.cdiv(m, tile[0]), ridge.cdiv(n, tile[1])
    kernel = load_kernel("test/kernels/matmul_tma.py")
    outcome = run(kernel, grid, c, [a, b, c, m, n, k], **blocks, **options)
    np.testing.assert_array_equal(c, product(a, b))
    return outcome


@pytest.mark.parametrize("k", [0, 16, 64, 80, 272])
def test_any_number_of_iterations(run, k):
    outcome = run_descriptor_matmul(run, (80, 48, k), (64, 32, 32), num_stages=4)
    assert outcome.loaded == (k > 0) and outcome.remarks == []


@pytest.mark.parametrize(
    "dtype, tile, warps, stages",
    [
        (np.float16, (64, 128, 128), 8, 2),  # several panels
        (np.float16, (512, 16, 16), 8, 3),  # more rows than a box has
        (np.float16, (64, 32, 32), 4, 1),
        (np.float16, (16, 8, 32), 1, 2),  # mma.sync, one slot, and rows too short to swizzle
        (np.float16, (32, 32, 64), 2, 4),
        (np.float32, (64, 32, 16), 4, 3),  # b is transposed through registers
    ],
)
def test_types_and_tiles(run, dtype, tile, warps, stages):
    options = {"num_warps": warps, "num_stages": stages}
    assert run_descriptor_matmul(run, (304, 80, 272), tile, dtype, **options).loaded == 1


@pytest.mark.parametrize("n, k, share", [(40, 104, 1), (41, 101, 0)])
def test_alignment_that_only_the_launch_knows(run, n, k, share):
    outcome = run_descriptor_matmul(run, (70, n, k), (64, 32, 32))
    assert (outcome.loaded, outcome.stored, outcome.remarks) == (share, share, [])


def test_switch(run):
    off = {"disabled_optimisations": ["tma"]}
    outcome = run_descriptor_matmul(run, (64, 32, 64), (64, 32, 32), **off)
    assert outcome.loaded == 0 and not re.search("tensor_?map", outcome.ptx)


@pytest.mark.parametrize(
    "arrange, share",
    [
        (lambda x: x[:, :112], 1),
        (lambda x: np.asfortranarray(x[:, :112]), 1),
        (lambda x: np.broadcast_to(x[0, :112], (80, 112)), 1),
        (lambda x: x[::-1, :112], 0),
    ],
    ids=["padded", "transposed", "stride 0", "negative stride"],
)
def test_plain_pointers(run, host_maps, arrange, share):
    a, b, c = arrange(integers(80, 128)), integers(112, 48), np.ones((80, 48), np.float32)
    strides = [stride // x.itemsize for x in (a, b, c) for stride in x.strides]
    blocks = {"BLOCK_M": 64, "BLOCK_N": 32, "BLOCK_K": 32, "GROUP_M": 2}
    arguments = [a, b, c, 80, 48, 112, *strides]
    outcome = run(load_kernel("kernels/matmul.py"), (4,), c, arguments, **blocks)
    np.testing.assert_array_equal(c, product(a, b))
    assert outcome.loaded == share * host_maps


@ridge.jit
def persistent(a, b, c, batches, K, first):
    """Two loops for each matrix; the second goes on with the first one's pointers."""
    i, j = tl.arange(0, 64), tl.arange(0, 32)
    for batch in range(first + tl.program_id(0), first + batches, tl.num_programs(0)):
        lhs = a + batch * 64 * K + i[:, None] * K + j[None, :]
        rhs = b + j[:, None] * 64 + i[None, :]
        acc = tl.zeros((64, 64), tl.float32)
        for sign in tl.static_range(1, -2, -2):
            for _ in range(K // 64):
                acc = tl.dot(tl.load(lhs), tl.load(rhs), acc)
                lhs += 32
                rhs += 32 * 64
            acc *= sign
        tl.store(c + (batch - first) * 64 * 64 + i[:, None] * 64 + i[None, :], acc)


def test_loops_within_a_loop(run, host_maps):
    a, b, c = integers(5, 64, 256), integers(256, 64), np.ones((5, 64, 64), np.float32)
    assert run(persistent, (2,), c, [a, b, c, 5, 256, 0]).loaded == host_maps
    np.testing.assert_array_equal(c, -product(a, b))


def test_matrices_before_the_pointer_fall_back_alone(launch):
    a, b, c = integers(5, 64, 256), integers(256, 64), np.ones((5, 64, 64), np.float32)
    whole = ridge._core.Array.of(a)
    middle = ridge._core.Array(whole.dtype, a[2].ctypes.data, whole.begin, whole.end, None, False)
    launch(persistent, (2,), middle, b, c, 5, 256, -2)
    np.testing.assert_array_equal(c, -product(a, b))


@ridge.jit
def gathered(a, b, c, table, K):
    i, j = tl.arange(0, 64), tl.arange(0, 32)
    lhs = a + tl.load(table + i)[:, None] * K + j[None, :]
    rhs = tl.make_block_ptr(b, (K, 64), (64, 1), (0, 0), (32, 64), (1, 0))
    acc = tl.zeros((64, 64), tl.float32)
    for _ in range(0, K, 32):
        acc = tl.dot(tl.load(lhs), tl.load(rhs, boundary_check=(0, 1)), acc)
        lhs += 32
        rhs = tl.advance(rhs, (32, 0))
    tl.store(c + i[:, None] * 64 + i[None, :], acc)


@pytest.mark.parametrize("host_maps", [True])
def test_one_loop_has_both_kinds_of_copy(run):
    a, b, c = integers(9, 160), integers(160, 64), np.ones((64, 64), np.float32)
    table = np.arange(64, dtype=np.int32) % 9
    assert 0.45 < run(gathered, (1,), c, [a, b, c, table, 160]).loaded < 0.5
    np.testing.assert_array_equal(c, product(a[table], b))


@ridge.jit
def sum_blocks(x, out, B, M, N, batch, top, left, step, count):
    blocks = tl.make_tensor_descriptor(x, [B, M, N], [M * N, N, 1], [1, 16, 32])
    total = tl.zeros((16, 32), tl.float32)
    for iteration in tl.range(count, num_stages=3):
        total += blocks.load([batch, top + iteration * step, left]).reshape(16, 32)
    tl.store(out + tl.arange(0, 16)[:, None] * 32 + tl.arange(0, 32)[None, :], total)


@pytest.mark.parametrize(
    "batch, top, left, step, share",
    [(2, -21, -8, 11, 1), (0, 45, 24, -13, 1), (2, 3, 5, 7, 0), (3, 3, 8, 7, 0), (-2, 3, 8, 7, 0)],
)
def test_blocks_beyond_every_edge(run, batch, top, left, step, share):
    x, out = integers(3, 37, 40), np.ones((16, 32), np.float32)
    outcome = run(sum_blocks, (1,), out, [x, out, 3, 37, 40, batch, top, left, step, 6])
    padded = np.pad(x, [(64, 64)] * 3)[64 + batch, :, 64 + left :][:, :32]
    np.testing.assert_array_equal(out, sum(padded[64 + top + t * step :][:16] for t in range(6)))
    assert outcome.loaded == share


@ridge.jit
def double_twice(x, M, N, STRIDE, left):
    blocks = tl.make_tensor_descriptor(x, [M, N], [STRIDE, 1], [32, 64])
    blocks.store([0, left], blocks.load([0, left]) * 2)
    blocks.store([8, left], blocks.load([8, left]) * 2)


@pytest.mark.parametrize("n, left, stored", [(56, 8, 1), (53, 8, 0), (56, -16, 0)])
def test_stores_stay_in_bounds_and_in_order(run, n, left, stored):
    x = integers(48, 72)
    expected = x.copy()
    expected[:32, max(left, 0) : min(left + 64, n)] *= 2
    expected[8:37, max(left, 0) : min(left + 64, n)] *= 2
    outcome = run(double_twice, (1,), x, [x, 37, n, 72, left])
    np.testing.assert_array_equal(x, expected)
    assert (outcome.loaded, outcome.stored) == (1, stored)


@ridge.jit
def sum_pages(x, out, table, M, count):
    pages = tl.make_tensor_descriptor(x, [M, 40], [40, 1], [64, 32])
    total = tl.zeros((64, 64), tl.float32)
    for step in range(count):
        page = pages.load([tl.load(table + 2 * step), tl.load(table + 2 * step + 1)])
        total = tl.dot(page, page.T, total)
    tl.store(out + tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :], total)


@pytest.mark.parametrize("count, stages, warps", [(0, 3, 4), (6, 1, 4), (6, 3, 4), (6, 5, 2)])
def test_each_page_of_a_table_takes_tma_if_it_can(run, count, stages, warps):
    """The second and the fifth are not aligned."""
    table = np.int32([[70, 0], [3, 5], [-9, 8], [0, 16], [20, 1], [11, -8]])
    x, out = integers(100, 40), np.ones((64, 64), np.float32)
    arguments = [x, out, table, 100, count]
    outcome = run(sum_pages, (1,), out, arguments, num_stages=stages, num_warps=warps)
    pages = [np.pad(x, 64)[64 + top :, 64 + left :][:64, :32] for top, left in table[:count]]
    np.testing.assert_array_equal(out, sum(product(page, page.T) for page in pages))
    assert outcome.bulk_bytes_loaded == (count > 0) * 2 * ((30 + 55) * 32 + 2 * 64 * 24)


@pytest.mark.parametrize("rows", [16, 64])
def test_paged_attention_without_a_producer(launch, rows):
    def run_kernel(name, grid, *args):
        ptx = launch(load_kernel(f"bench/production/{name}.py"), grid, *args).asm["ptx"]
        assert "cp.async.bulk.tensor" in ptx
        # The product with the values stays in flight under the softmax.
        assert ("wgmma.wait_group.sync.aligned 1" in re.sub(r"\s+", " ", ptx)) == (rows == 64)

    test_gpu_production.test_page_attention(run_kernel, rows)


@ridge.jit
def sum_sequence(x, out, span, STEP: tl.constexpr):
    first, top = tl.load(span), tl.load(span + 2)
    rows = tl.make_tensor_descriptor(x + first * 32, [tl.load(span + 1), 32], [32, 1], [16, 16])
    total = tl.zeros((16, 16), tl.float32)
    for iteration in tl.range(4, num_stages=3):
        total += rows.load([top + iteration * STEP, iteration * (16 - STEP)])
    tl.store(out + tl.arange(0, 16)[:, None] * 16 + tl.arange(0, 16)[None, :], total)


@pytest.mark.parametrize("step", [0, 16], ids=["ragged", "late"])
@pytest.mark.parametrize(
    "first, length, top, suits_ragged",
    [(0, 70, 0, True), (20, 37, 3, True), (20, 5, 0, True), (2, 5, 0, False), (20, 5, -4, False)],
)
def test_rows_that_only_the_kernel_counts(run, first, length, top, suits_ragged, step):
    x, out = integers(90, 32), np.ones((16, 16), np.float32)
    outcome = run(sum_sequence, (1,), out, [x, out, np.int32([first, length, top])], STEP=step)
    padded = np.pad(x[first : first + length], [(64, 64), (0, 32)])
    corners = [(64 + top + t * step, t * (16 - step)) for t in range(4)]
    np.testing.assert_array_equal(out, sum(padded[i : i + 16, j : j + 16] for i, j in corners))
    assert (outcome.bulk_bytes_loaded > 0) == (suits_ragged or step > 0)


@pytest.mark.parametrize("has_producer", [False, True])
@pytest.mark.parametrize(
    "pitch, width, uses_tma", [(96, 72, True), (97, 72, False), (-96, 72, False), (96, 0, False)]
)
def test_matrices_that_only_the_kernel_knows(run, pitch, width, uses_tma, has_producer):
    """The first is followed by many that are done with before their first copy would land."""
    shapes = [(pitch, width)] + [(32 + 8 * i, 32 * (i % 4 > 0)) for i in range(10)] * uses_tma
    x, out = integers(16384), np.ones((len(shapes), 64, 64), np.float32)
    arguments = [x, out, np.int32(shapes), np.int32([len(shapes)])]
    outcome = run(probes.tma.square_each, (1,), out, arguments, specialise_warps=has_producer)
    np.testing.assert_array_equal(out, probes.tma.get_squares(x, shapes))
    assert (outcome.bulk_bytes_loaded > 0) == uses_tma
    assert ("setmaxnreg" in outcome.ptx) == has_producer


def test_a_map_that_is_rewritten_under_a_copy_is_reported(launch):
    shapes = np.int32([(32 + 8 * i, 32) for i in range(6)])
    arguments = [integers(16384), np.ones((6, 64, 64), np.float32), shapes, np.int32([6])]
    compiled = launch(probes.tma.square_each, (1,), *arguments, specialise_warps=True, num_stages=6)
    # The map has seven copies. This makes them one.
    ptx, count = re.subn(r"(setp\.eq\.b32\s+%p\d+, %r\d+), 7;", r"\1, 1;", compiled.asm["ptx"])
    about = compiled.metadata
    assert count > 0
    with pytest.raises(ridge.KernelFault, match="rewritten before the copy ended"):
        ridge.emulator.launch(
            ptx,
            about.name,
            1,
            32 * about.num_warps,
            about.shared,
            arguments,
            check_program_order=True,
        )


@ridge.jit
def declined(a, c, K, CASE: tl.constexpr):
    padding: tl.constexpr = "nan" if CASE == "padding" else "zero"
    acc = tl.zeros((64, 64), tl.float32)
    for k in range(0, K, 32):
        pitch = K if CASE == "padding" else K + k // K * (16 if CASE == "pitch" else 1)
        block = tl.make_tensor_descriptor(a, [64, K], [pitch, 1], [64, 32], padding).load([0, k])
        acc = tl.dot(block, block.T, acc)
    tl.store(c + tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :], acc)


@pytest.mark.parametrize("has_producer", [False, True])
@pytest.mark.parametrize(
    "case, cure", [("pitch", "make the descriptor before the loop"), ("padding", "pad with zeros")]
)
def test_a_descriptor_that_goes_without_is_told_why(run, case, cure, has_producer):
    a, c = integers(64, 96), np.ones((64, 64), np.float32)
    outcome = run(declined, (1,), c, [a, c, 96], CASE=case, specialise_warps=has_producer)
    np.testing.assert_array_equal(c, product(a, a.T))
    assert outcome.loaded == 0
    assert any("does not use TMA" in remark and cure in remark for remark in outcome.remarks)


@ridge.jit
def sum_pitches(a, c, pitches):
    total = tl.zeros((16, 32), tl.float32)
    for i in tl.range(5, num_stages=3):
        total += tl.make_tensor_descriptor(a, [16, 32], [tl.load(pitches + i), 1], [16, 32]).load(
            [0, 0]
        )
    tl.store(c + tl.arange(0, 16)[:, None] * 32 + tl.arange(0, 32)[None, :], total)


def test_a_matrix_that_no_other_copy_can_take_is_described_in_each_iteration(run):
    a, c, pitches = integers(2048), np.ones((16, 32), np.float32), np.int32([32, 40, 33, 64, 48])
    outcome = run(sum_pitches, (1,), c, [a, c, pitches])
    at = pitches[:, None, None] * np.arange(16)[:, None] + np.arange(32)
    np.testing.assert_array_equal(c, a[at].sum(0))
    assert outcome.bulk_bytes_loaded == 4 * 16 * 32 * 2
    assert "make the descriptor before the loop" in str(outcome.remarks)


@ridge.jit
def read_back(x, y, out, width, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    n = tl.load(width)
    matrix = tl.make_tensor_descriptor(y, [ROWS, n], [tl.load(width + 1), 1], [ROWS, COLUMNS])
    at = tl.arange(0, ROWS)[:, None] * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    matrix.store([0, 0], tl.load(x + at))
    tl.store(out + at, matrix.load([0, 0]))


@pytest.mark.parametrize("target, rows, fits", [("sm_90", 16, True), ("sm_120", 256, False)])
def test_a_block_takes_tma_if_it_fits_and_sees_earlier_stores(
    launch, monkeypatch, target, rows, fits
):
    """The rows end in the middle of 16 bytes, so the threads store them."""
    monkeypatch.setenv("RIDGE_DEVICE", f"emu:{target}")
    x, (y, out) = integers(rows, 128, dtype=np.float32), np.ones((2, rows, 128), np.float32)
    compiled = launch(read_back, (1,), x, y, out, np.int32([126, 128]), rows, 128, num_warps=16)
    np.testing.assert_array_equal(out, x * (np.arange(128) < 126))
    assert ("shared memory has no room" in str(compiled.remarks)) != fits
    before_load = compiled.asm["ptx"].rpartition("mbarrier.init")[2]
    assert ("fence.proxy.async;" in before_load) == fits


def test_more_programs_than_there_are_slots_for_maps(run):
    # With so much shared memory the pool has 192 slots.
    outcome = run_descriptor_matmul(run, (64 * 200, 16, 256), (64, 16, 256), num_stages=4)
    assert outcome.loaded == 1


@pytest.mark.parametrize("flags, maps", [([], 0), (["--host-maps"], 2)])
def test_the_json_is_enough_to_launch(device, flags, maps):
    signature = "*fp16:16,*fp16:16,*fp32:16,i32:16,i32:16,i32:16,64,32,32"
    command = [ROOT / "build/bin/ridge", "compile", ROOT / "test/kernels/matmul_tma.py", *flags]
    command += ["--target=sm_90", f"--signature={signature}", "--json"]
    about = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    a, b, c = integers(80, 112), integers(112, 48), np.ones((80, 48), np.float32)
    arguments = [a, b, c, *np.int32([80, 48, 112])]
    parameters = about["code"].partition(".entry")[2].partition(")")[0].count(".param")
    assert (len(about["tensor_maps"]), parameters) == (maps, 6 + bool(maps) + maps)

    block, shared = 32 * about["num_warps"], about["shared_bytes"]
    counters = ridge.emulator.launch(
        about["code"], about["entry"], (2, 2), block, shared, arguments
    )
    np.testing.assert_array_equal(c, product(a, b))
    assert get_bulk_share(counters.global_bytes_loaded_by_width) == 1


@pytest.mark.parametrize("host_maps", [True])
def test_a_damaged_recipe_is_an_error(run):
    ptx = run_descriptor_matmul(run, (64, 32, 64), (64, 32, 32)).ptx.replace('"box":[', '"box":[1,')
    with pytest.raises(ridge.Error, match="malformed recipe"):
        ridge.emulator.launch(ptx, "matmul_tma", 1, 128, 0, [None] * 3 + [np.int32(64)] * 3)
