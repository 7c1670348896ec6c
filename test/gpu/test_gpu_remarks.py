"""A fast path that is declined gets a remark with the argument and the cure."""

import numpy as np
import pytest

import ridge
import ridge.language as tl

pytestmark = pytest.mark.parametrize("device", ["emu:sm_90"])


@ridge.jit
def step(a, b, rows, start, N, K):
    depth = start + tl.arange(0, 32)
    lhs = tl.load(a + rows[:, None] * K + depth[None, :])
    return tl.dot(lhs, tl.load(b + depth[:, None] * N + tl.arange(0, 64)[None, :]))


@ridge.jit
def product(a, b, c, M, N, K, ROWS: tl.constexpr, FORM: tl.constexpr):
    rows = tl.arange(0, ROWS) + tl.program_id(0) * ROWS
    if FORM == "wrapped":
        rows %= M
    sums = tl.zeros((ROWS, 64), tl.float32)
    if FORM == "while":
        done = 0
        while done < K:
            sums += step(a, b, rows, done, N, K)
            done += 32
    else:
        for start in range(0, K - 31, 32):
            sums += step(a, b, rows, start, N, K)
            if FORM == "nested":
                for _ in range(M):
                    sums *= 0.5
    tl.store(c + rows[:, None] * N + tl.arange(0, 64)[None, :], sums)


@ridge.jit
def move(x, out, n, FORM: tl.constexpr):
    i = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    if FORM == "wrapped":
        tl.store(out + i, tl.load(x + i % n), i < n)
    elif FORM == "clamped":
        tl.store(out + i, tl.load(x + tl.minimum(i, n - 1)), i < n)
    elif FORM == "shifted":
        tl.store(out + i, tl.load(x + i + n), i < n)
    elif FORM == "atomic":
        tl.atomic_add(out + i, tl.load(x + i, i < n), i < n)
    else:
        tl.store(out + i, tl.load(x + i, i < n), i < n)


def check(remarks, expected):
    assert any(expected in remark for remark in remarks) if expected else remarks == []


@pytest.mark.parametrize(
    ("form", "rows", "depth", "warps", "expected"),
    [
        ("plain", 64, 64, 4, ""),
        ("plain", 32, 64, 4, "does not use wgmma: its result is 32 x 64"),
        ("plain", 64, 64, 2, "does not use wgmma: make num_warps at least 4"),
        ("plain", 64, 72, 4, "not known to be aligned; make 'K' divisible by 16"),
        ("wrapped", 64, 64, 4, "through 'a' does not use TMA"),
        ("while", 64, 64, 4, "through 'b' is not pipelined: it is in a `while` loop"),
        ("nested", 64, 64, 4, "through 'a' is not pipelined: its loop holds another"),
    ],
)
def test_products(launch, form, rows, depth, warps, expected):
    a, b = np.ones((64, depth), np.float16), np.ones((depth, 64), np.float16)
    c = np.empty((64, 64), np.float32)
    compiled = launch(product, (1,), a, b, c, 64, 64, depth, rows, form, num_warps=warps)
    check(compiled.remarks, expected)


@pytest.mark.parametrize(
    ("form", "expected"),
    [
        ("plain", ""),
        ("wrapped", "through 'x' moves 4 bytes at a time, not 16: its index may wrap"),
        ("clamped", "use a mask instead"),
        ("shifted", "make 'n' divisible by 16"),
        ("atomic", "this atomic through 'out' moves 4 bytes at a time, not 16"),
    ],
)
def test_moves(launch, form, expected):
    x, out = np.zeros((2, 2048), np.float32)
    check(launch(move, (1,), x, out, 1001, form).remarks, expected)
