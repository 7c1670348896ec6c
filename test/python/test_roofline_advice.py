"""Kernels with one fault each: the advice names it, and is silent about it once it is mended."""

import inspect

import numpy as np
import pytest

import ridge
import ridge.language as tl

N = 4096
H100 = "h100-sxm"


@ridge.jit
def sum_lines(out, x, n, across, along, BLOCK: tl.constexpr):
    total = tl.zeros((BLOCK,), tl.float32)
    for start in range(0, n, BLOCK):
        total += tl.load(x + tl.program_id(0) * across + (start + tl.arange(0, BLOCK)) * along)
    tl.store(out + tl.program_id(0), tl.sum(total))


@ridge.jit
def add_up(total, x, BLOCK: tl.constexpr, COMBINE: tl.constexpr):
    lanes = tl.arange(0, BLOCK)
    values = tl.load(x + tl.program_id(0) * BLOCK + lanes)
    if COMBINE:
        tl.atomic_add(total, tl.sum(values))
    else:
        tl.atomic_add(total + lanes * 0, values)


@ridge.jit
def double(x, n, BLOCK: tl.constexpr):
    for start in range(tl.program_id(0) * BLOCK, n, tl.num_programs(0) * BLOCK):
        here = x + start + tl.arange(0, BLOCK)
        tl.store(here, 2 * tl.load(here))


@ridge.jit
def score(out, a, b, n, TILE: tl.constexpr, DEPTH: tl.constexpr, DOT: tl.constexpr):
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)
    cols = tl.program_id(1) * TILE + tl.arange(0, TILE)
    left = tl.load(a + rows[:, None] * DEPTH + tl.arange(0, DEPTH))
    right = tl.load(b + cols[:, None] * DEPTH + tl.arange(0, DEPTH))
    if DOT:
        tile = tl.dot(left, tl.trans(right))
    else:
        tile = tl.sum(left[:, None, :] * right[None, :, :], axis=2)
    tl.store(out + rows[:, None] * n + cols, tile)


@pytest.fixture(scope="module")
def x():
    return np.zeros(N * N, np.float32)


def advise(kernel, grid, *args, device=H100, **meta):
    return ridge.roofline(kernel, grid, device=device)(*args, **meta)["points"][0]["advice"]


def find_line(kernel, text):
    lines, first = inspect.getsourcelines(kernel.fn)
    return first + next(index for index, line in enumerate(lines) if text in line)


def test_a_strided_load_is_named_with_its_line(x):
    advice = advise(sum_lines, (N,), x, x, N, 1, N, BLOCK=256)
    assert f":{find_line(sum_lines, 'tl.load')} uses 4 of each 32 bytes" in advice
    assert "of each" not in advise(sum_lines, (N,), x, x, N, N, 1, BLOCK=256)


def test_an_atomic_for_each_element(x):
    grid = (x.size // 4096,)
    assert "makes 16.8 M updates" in advise(add_up, grid, x, x, BLOCK=4096, COMBINE=False)
    assert "updates" not in advise(add_up, grid, x, x, BLOCK=4096, COMBINE=True)


def test_too_few_programs_and_too_small_ones(x):
    assert "8 programs cannot occupy 132 SMs" in advise(double, (8,), x, x.size, BLOCK=1024)
    assert "each program moves only 256 B" in advise(double, (x.size // 32,), x, x.size, BLOCK=32)
    assert "move fewer bytes" in advise(double, (x.size // 1024,), x, x.size, BLOCK=1024)


def test_a_matrix_product_without_a_dot(x):
    def advise_with(dot):
        return advise(score, (N // 16, N // 16), x, x, x, N, TILE=16, DEPTH=64, DOT=dot)

    assert "write it as tl.dot" in advise_with(False)
    assert "tl.dot" not in advise_with(True)


@ridge.jit
def copy_tiles(out, x, n, down, across, TILE: tl.constexpr):
    rows = tl.program_id(1) * TILE + tl.arange(0, TILE)[:, None]
    cols = tl.program_id(0) * TILE + tl.arange(0, TILE)[None, :]
    tl.store(out + rows * down + cols * across, tl.load(x + rows * n + cols))


CPU = """
format = 1
name = "two-cores"
target = "cpu:avx2"
units = 2
clock_hz = 3e9
launch_seconds = 1e-6
peak = { fp32 = 192e9 }
memory = [
  { name = "l1", capacity = 65_536, bandwidth = 400e9, private = true },
  { name = "l2", capacity = 1_048_576, bandwidth = 300e9, private = true },
  { name = "dram", capacity = 16e9, bandwidth = 100e9 },
]
"""


def test_the_cpu_is_not_told_to_mend_what_it_joins_itself(x, tmp_path):
    (device := tmp_path / "two-cores.toml").write_text(CPU)

    def advise_on(kernel, grid, *args, off=()):
        options = {"device": str(device), "disabled_optimisations": off}
        return advise(kernel, grid, x.copy(), x, N, *args, **options)

    for fault, *launch in [
        ("runs of 64 bytes", copy_tiles, (N // 16, N // 16), N, 1, 16),
        ("uses 4 of each 64 bytes", sum_lines, (N,), 1, N, 16),
    ]:
        assert fault in advise_on(*launch, off=["join-programs"])
        assert fault not in advise_on(*launch)
    assert "keep the arrays in one order" in advise_on(copy_tiles, (N // 32, N // 32), 1, N, 32)
