"""Warp specialisation on the emulated sm_90, which checks every access between the roles."""

import re

import numpy as np
import pytest
from harness import load_kernel
from numpy.testing import assert_array_equal
from probes import roles
from probes.data import integers, product

import ridge
import ridge.language as tl

pytestmark = pytest.mark.parametrize("device", ["emu:sm_90"])


def get_registers(compiled):
    """At the start, in the producer, and in the consumers."""
    pattern = r"maxnreg(?:\.\w+\.sync\.aligned\.u32)?\s+(\d+)"
    return [int(count) for count in re.findall(pattern, compiled.asm["ptx"])]


def has_producer(compiled):
    return "mbarrier.arrive.shared" in compiled.asm["ptx"]


def test_four_warps_become_a_producer_and_two_consumers(launch):
    compiled = roles.persistent_matmul(launch, "host_maps", tile=(128, 256, 64), num_warps=4)
    assert (compiled.metadata.num_warps, get_registers(compiled)) == (12, [168, 40, 232])
    assert compiled.remarks == []


@pytest.mark.parametrize("columns, warps", [(128, 8), (256, 12)])
@pytest.mark.parametrize("asks", [{"FLATTEN": True}, {"specialise_warps": True}])
def test_sums_that_one_group_cannot_hold_get_two(launch, asks, columns, warps):
    options = {"tile": (128, columns, 32), "num_warps": 4, "SPECIALISE": False}
    compiled = roles.persistent_matmul(launch, "host_maps", 32, **options, **asks)
    assert (compiled.metadata.num_warps, compiled.remarks) == (warps, [])


@pytest.mark.parametrize("options", [{"SPECIALISE": False}, {"maxnreg": 96}])
def test_sums_that_must_spill_get_a_remark(launch, options):
    def launch_unassembled(kernel, grid, *args, **meta):
        return kernel[grid](*args, **meta)

    compiled = roles.persistent_matmul(
        launch_unassembled, "host_maps", 32, (128, 256, 32), **options
    )
    assert "this dot's sums will spill" in str(compiled.remarks)


def test_wgmma_fits_in_maxnreg(launch):
    compiled = roles.persistent_matmul(launch, "host_maps", 32, (128, 256, 32), maxnreg=128)
    assert set(re.findall(r"\.m64n(\d+)", compiled.asm["ptx"])) == {"128"}
    compiled = roles.persistent_matmul(launch, "host_maps", 32, (64, 16, 32), maxnreg=32)
    assert "make maxnreg at least 40" in str(compiled.remarks)


def test_flattening_keeps_the_ring_and_overlaps_the_store(launch):
    options = {"FLATTEN": True, "SPECIALISE": False, "num_warps": 8}
    ptx = roles.persistent_matmul(launch, "host_maps", **options).asm["ptx"]
    assert "mbarrier.inval" not in ptx and "global.shared::cta.bulk_group" in ptx


@pytest.mark.parametrize("k, stages, warps", [(0, 3, 4), (16, 4, 8), (80, 2, 16), (77, 2, 4)])
def test_any_number_of_iterations(launch, k, stages, warps):
    options = {"tile": (64, 128, 32), "num_stages": stages, "num_warps": warps}
    assert has_producer(roles.persistent_matmul(launch, "host_maps", k, **options))


@pytest.mark.parametrize("off", ["tma", "wgmma", "prefetch", "overlap-stores", "specialise"])
def test_switches(launch, off):
    options = {"tile": (64, 64, 32), "disabled_optimisations": [off]}
    compiled = roles.persistent_matmul(launch, "host_maps", 80, **options)
    assert has_producer(compiled) == (off != "specialise")


def test_a_launch_gets_only_what_it_asks_for(launch):
    compiled = roles.attention_in_turns(launch, False, 100, specialise_warps=False)
    assert compiled.metadata.num_warps == 8 and not has_producer(compiled)


@pytest.mark.parametrize("off", [[], ["turns"]])
def test_turns(launch, off):
    compiled = roles.attention_in_turns(launch, True, 200, disabled_optimisations=off)
    assert ("bar.arrive" in compiled.asm["ptx"]) == (not off)


@ridge.jit
def between_dots(a, b, w, c, tiles, steps):
    """The outer loop has dots and arithmetic enough for turns, and the inner one has the ring."""
    i, j = tl.arange(0, 128)[:, None] * 64 + tl.arange(0, 64), tl.arange(0, 64)
    square = j[:, None] * 64 + j
    weights = tl.load(w + square)
    total = tl.dot((i % 2).to(tl.float16), weights)
    for _ in range(tiles):
        x = tl.dot(total.to(tl.float16), weights)
        for step in tl.range(steps, warp_specialize=True):
            x = tl.dot(tl.load(a + step * 8192 + i), tl.load(b + step * 4096 + square), x)
        total = tl.dot(tl.clamp(x, -1, 1).to(tl.float16), weights)
        total = tl.clamp(tl.abs(total) * 2 - 9, -2, 2)
    tl.store(c + i, total)


def test_no_turn_lasts_through_a_loop_with_a_ring(launch):
    a, b, w = (integers(*s, 64, dtype=np.float16) for s in [(5, 128), (5, 64), (64,)])
    c, total = np.ones((128, 64), np.float32), product(np.arange(8192).reshape(128, 64) % 2, w)
    assert has_producer(launch(between_dots, (1,), a, b, w, c, 2, 5, num_warps=8))
    for _ in range(2):
        x = product(total, w) + product(a, b).sum(0)
        total = np.clip(np.abs(product(np.clip(x, -1, 1), w)) * 2 - 9, -2, 2)
    assert_array_equal(c, total)


@pytest.mark.parametrize("off", [[], ["wgmma"]])
def test_threads_that_read_a_stage_fence_before_tma_refills_it(launch, off):
    options = {"tile": (64, 64, 32), "disabled_optimisations": off}
    ptx = roles.persistent_matmul(launch, "host_maps", 80, **options).asm["ptx"]
    lines = [line for line in ptx.splitlines() if re.search(r"fence\.proxy|bar\.|ldmatrix", line)]
    fenced = {"fence" in lines[n - 1] for n, line in enumerate(lines) if "bar.warp" in line}
    assert fenced == {bool(off)}


@ridge.jit
def add_blocks(total, left, right, pages, first, last):
    for step in tl.range(first, last, warp_specialize=True):
        page = tl.load(pages + step) * 32
        total = tl.dot(left.load([0, step * 32]), right.load([page, 0]), total)
    return total


@ridge.jit
def paged_in_parts(a, b, pages, cuts, c, K, parts):
    """Two loops under a `while` and an `if`, with bounds and a page table from memory."""
    left = tl.make_tensor_descriptor(a, [64, K], [K, 1], [64, 32])
    right = tl.make_tensor_descriptor(b, [K, 64], [64, 1], [32, 64])
    part = 0
    while part < parts:
        cut = tl.load(cuts + part)
        total = add_blocks(tl.zeros((64, 64), tl.float32), left, right, pages, 0, cut)
        if part != 1:
            total = add_blocks(-total, left, right, pages, cut, K // 32)
        tl.store(c + part * 4096 + tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64), total)
        part += 1


def test_loops_share_a_ring_through_any_control_flow(launch):
    a, b = integers(64, 160, dtype=np.float16), integers(160, 64, dtype=np.float16)
    pages, cuts = np.int32([3, 0, 4, 1, 2]), np.int32([2, 4, 0, 5])
    c = np.ones((4, 64, 64), np.float32)
    compiled = launch(paged_in_parts, (1,), a, b, pages, cuts, c, 160, 4)
    ordered = b.reshape(5, 32, 64)[pages].reshape(160, 64)
    for part, cut in enumerate(cuts * 32):
        head, tail = product(a[:, :cut], ordered[:cut]), product(a[:, cut:], ordered[cut:])
        assert_array_equal(c[part], head if part == 1 else tail - head)
    assert compiled.asm["ptx"].count("mbarrier.init") == 2 * 3 and compiled.remarks == []


@ridge.jit
def product_after(a, b, c, count, n, WHAT: tl.constexpr):
    i = tl.arange(0, 64)
    tile = i[:, None] * 64 + i
    if WHAT == "a store":
        tl.store(b + tile, tl.load(a + tile))
        tl.debug_barrier()
    if WHAT == "a print":
        tl.device_print("n", n)
    if WHAT == "a written bound":
        n = tl.load(count)
    if WHAT == "a rounded bound":
        n = tl.sum(tl.where(i < n, 1.1, 0.0)).to(tl.int32)
    total = tl.zeros((64, 64), tl.float32)
    for step in tl.range(n, warp_specialize=True):
        total = tl.dot(tl.load(a + step * 4096 + tile), tl.load(b + step * 4096 + tile), total)
    tl.store(c + tile, total)
    tl.store(count, 0)
    if WHAT == "a release":
        tl.atomic_add(count + 1, 1)


@pytest.mark.parametrize(
    "what, options, reason",
    [
        ("a store", {}, "may write what the loop reads"),
        ("a written bound", {}, "memory that the kernel writes"),
        ("a rounded bound", {}, "a sum of floats"),
        ("", {"num_stages": 1}, "num_stages at least 2"),
        ("", {"num_warps": 2}, "num_warps 4, 8 or 16"),
        ("a print", {"disabled_optimisations": ["wgmma"]}, "the kernel prints"),
        ("a release", {}, None),
    ],
)
def test_a_request_that_cannot_be_met_gets_a_remark(launch, what, options, reason):
    a, b = (integers(2, 64, 64, dtype=np.float16, seed=seed) for seed in (0, 1))
    c = np.ones((64, 64), np.float32)
    compiled = launch(product_after, (1,), a, b, c, np.int32([2, 0]), 2, what, **options)
    assert_array_equal(c, product(a, b).sum(0))
    assert has_producer(compiled) == (not reason)
    assert not reason or any(reason in remark for remark in compiled.remarks)


def test_rings_that_do_not_fit_give_way_to_a_pipeline(launch):
    """With `mma.sync` a pipeline has one stage fewer than a ring."""
    options = {"tile": (32, 32, 512), "num_stages": 4}
    compiled = roles.persistent_matmul(launch, "host_maps", 16, **options)
    assert not has_producer(compiled)
    assert any("would not fit in shared memory" in remark for remark in compiled.remarks)


def test_a_nest_that_would_not_fit_as_one_loop_stays(launch, monkeypatch):
    monkeypatch.setenv("RIDGE_DEVICE", "emu:sm_86")
    options = {"FLATTEN": True, "SPECIALISE": False, "num_warps": 8, "num_stages": 4}
    compiled = roles.persistent_matmul(launch, "host_maps", 80, **options)
    assert any("would not fit beside the stages" in remark for remark in compiled.remarks)


@ridge.jit
def routed(a, b, c, owners, tiles, K):
    i, k = tl.arange(0, 64), tl.arange(0, 32)
    for tile in tl.range(tiles, flatten=True):
        owner, acc = tl.load(owners + tile), tl.zeros((64, 64), tl.float32)
        for first in range(0, K, 32):
            x = tl.load(a + (tile * 64 + i[:, None]) * K + first + k[None, :])
            acc = tl.dot(x, tl.load(b + (owner * K + first + k[:, None]) * 64 + i[None, :]), acc)
        tl.store(c + (tile * 64 + i[:, None]) * 64 + i[None, :], acc + owner)


@pytest.mark.parametrize("k", [32, 96])
def test_a_nest_that_loads_an_index_for_each_tile_is_flattened(launch, monkeypatch, k):
    """The copies run ahead by more than a tile, but read no index past the last."""
    monkeypatch.setenv("RIDGE_DEVICE", "emu:sm_80")
    a, b = integers(3, 64, k, dtype=np.float16), integers(2, k, 64, dtype=np.float16)
    c, owners = np.ones((3, 64, 64), np.float32), np.int32([1, 0, 1])
    compiled = launch(routed, (1,), a, b, c, owners, 3, k, num_stages=4)
    np.testing.assert_array_equal(c, product(a, b[owners]) + owners[:, None, None])
    assert compiled.remarks == [] and "cp.async" in compiled.asm["ptx"]


@ridge.jit
def get_matrix(table):
    return tl.multiple_of(tl.load(table).to(tl.pointer_type(tl.float16)), 16)


@ridge.jit
def layers(xs, ws, ys, count, K, FLATTEN: tl.constexpr, SPECIALISE: tl.constexpr):
    i, j = tl.arange(0, 64), tl.arange(0, 32)
    for layer in tl.range(count, flatten=FLATTEN, warp_specialize=SPECIALISE):
        x, w, y = get_matrix(xs + layer), get_matrix(ws + layer), get_matrix(ys + layer)
        acc = tl.zeros((64, 64), tl.float32)
        for k in range(0, K, 32):
            left = tl.load(x + i[:, None] * 64 + k + j[None, :])
            acc = tl.dot(left, tl.load(w + (k + j[:, None]) * 64 + i[None, :]), acc)
        tl.store(y + i[:, None] * 64 + i[None, :], acc)


@ridge.jit
def layers_of_one_table(xs, ws, _, count, K, FLATTEN: tl.constexpr, SPECIALISE: tl.constexpr):
    layers(xs, ws, xs + 1, count, K, FLATTEN, SPECIALISE)


@pytest.mark.parametrize("target", ["sm_80", "sm_90"])
@pytest.mark.parametrize(
    "kernel, hints, option",
    [
        (layers, (True, False), False),
        (layers, (False, False), True),
        (layers_of_one_table, (False, True), False),
    ],
    ids=["flatten", "specialise_warps", "warp_specialize"],
)
def test_a_layer_reads_what_the_last_one_stored(launch, monkeypatch, target, kernel, hints, option):
    monkeypatch.setenv("RIDGE_DEVICE", f"emu:{target}")
    h, w = integers(4, 64, 64, dtype=np.float16), np.roll(np.eye(64, dtype=np.float16), 1, 1)
    tables = [np.int64([x.ctypes.data for x in side]) for side in (h, [w] * 3, h[1:])]
    compiled = launch(kernel, (1,), *tables, 3, 64, *hints, specialise_warps=option)
    assert_array_equal(h[3], np.roll(h[0], 3, 1))
    assert not has_producer(compiled) and "cp.async" in compiled.asm["ptx"]


def test_the_halves_of_a_tile_take_turns_in_one_buffer(launch):
    a, b, bias = (integers(*shape, dtype=np.float16) for shape in [(256, 80), (256, 80), (256,)])
    c, kernel = np.ones((256, 256), np.float16), load_kernel("bench/production/biased_gemm.py")
    compiled = launch(
        kernel, (1,), a, b, bias, c, 256, 256, 80, 128, 256, 64, num_warps=8, num_stages=4
    )
    assert_array_equal(c, product(a, b.T) + bias)
    assert "global.shared::cta.bulk_group" in compiled.asm["ptx"]
    assert compiled.metadata.shared // 1024 == 4 * 48 + 32 + 1


def test_older_cards_get_the_warps_that_the_kernel_counts_on(launch, monkeypatch):
    monkeypatch.setenv("RIDGE_DEVICE", "emu:sm_80")
    a = np.zeros((16, 16), np.float16)
    kernel = load_kernel("bench/production/persistent_gemm.py")
    compiled = kernel.warmup(a, a, a, 16, 16, 16, 128, 128, 32, 8, False, True, grid=(1,))
    assert compiled.metadata.num_warps == 8
    assert any("warp_specialize has no effect" in remark for remark in compiled.remarks)


@ridge.jit
def inner_products(a, c, n, STEP: tl.constexpr):
    rows, k = tl.arange(0, 64), tl.arange(0, STEP)
    total = tl.zeros((64, 64), tl.float32)
    for first in range(0, n, STEP):
        x = tl.load(a + rows[:, None] * n + first + k, mask=first + k < n)
        total = tl.dot(x, x.T, total)
    tl.store(c + rows[:, None] * 64 + rows, total)


def test_a_proposed_space_has_the_option(device, monkeypatch):
    monkeypatch.setenv("RIDGE_DEVICE", device)

    def keep_twins(configs, *_, **__):
        return [config for config in configs if config.kwargs.get("specialise_warps") is True][:2]

    pruning = {"early_config_prune": keep_twins}
    tuned = ridge.autotune(configs=[], key=["n"], prune_configs_by=pruning)(inner_products)
    a, c = integers(64, 96, dtype=np.float16), np.ones((64, 64), np.float32)
    assert has_producer(tuned[(1,)](a, c, 96))
    assert_array_equal(c, product(a, a.T))


@pytest.mark.parametrize(
    "change, error, message",
    [
        ("inc.sync.aligned.u32 56", ridge.KernelFault, "cannot raise 64 registers to 56"),
        ("dec.sync.aligned.u32 72", ridge.KernelFault, "cannot lower 64 registers to 72"),
        ("inc.sync.aligned.u32 72", ridge.KernelFault, "registers that no other warp has given up"),
        ("dec.sync.aligned.u32 36", ridge.Error, "a multiple of 8"),
    ],
)
def test_the_pool_of_registers_refuses_what_a_card_would(device, change, error, message):
    head = ".version 8.0\n.target sm_90a\n.address_size 64\n.visible .entry pool() .maxnreg 64"
    with pytest.raises(error, match=message):
        ridge.emulator.launch(f"{head} {{ setmaxnreg.{change}; }}", "pool", (1,), 128, 0, [])


WAIT = r"mbarrier\.try_wait.*\s+.*again;"
RELEASE = r"@%p\d+ mbarrier\.arrive\.shared.*;"


def in_role(number, pattern, replacement=""):
    """An edit of each match in the producer, which is role 0, or in the consumers."""

    def edit(ptx):
        parts = re.split(r"(?=setmaxnreg)", ptx)
        at = next(
            i for i, part in enumerate(parts) if part.startswith(f"setmaxnreg.{'di'[number]}")
        )
        parts[at], count = re.subn(pattern, replacement, parts[at])
        assert count
        return "".join(parts)

    return edit


@pytest.mark.parametrize(
    "edit, message",
    [
        (in_role(0, WAIT), "race|more arrivals|before the wait"),
        (in_role(1, WAIT), "before the wait|uninitialised"),
        (in_role(1, r"(wgmma\.wait_group\S*) 1;", r"\1 2;"), "before the wait|race"),
        (in_role(1, RELEASE), "deadlock"),
        (in_role(0, r"setmaxnreg.*;"), "deadlock(.|\n)*registers that no other warp has given up"),
        (in_role(1, r"cp\.async\.bulk\.wait_group 0;"), "before the wait|race"),
    ],
    ids=[
        "the producer does not wait",
        "the consumers do not wait",
        "an early release",
        "no release",
        "the producer keeps its registers",
        "a store is not waited for",
    ],
)
def test_planted_faults_are_reported(launch, edit, message):
    with pytest.raises(ridge.KernelFault, match=message):
        roles.edit_persistent_matmul(launch, edit)
