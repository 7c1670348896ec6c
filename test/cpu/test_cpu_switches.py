"""Each kernel takes a fast path: its code changes when that is off, and its result does not."""

import numpy as np
import pytest

import ridge
import ridge.language as tl

pytestmark = pytest.mark.parametrize("device", ["cpu:avx512", "cpu:avx2"])
SIDE = 256


@ridge.jit
def swap_pairs(out, x, rows, n):
    even = tl.program_id(0) * n + 2 * tl.arange(0, 128)
    first, second = tl.load(x + even), tl.load(x + even + 1)
    tl.store(out + even, second)
    tl.store(out + even + 1, first)


@ridge.jit
def sum_columns(out, x, rows, n):
    r, c = tl.arange(0, 32)[:, None], tl.program_id(0) * 32 + tl.arange(0, 32)
    acc = tl.zeros((32, 32), tl.float32)
    for first in range(0, rows, 32):
        acc += tl.load(x + (first + r) * n + c[None, :])
    tl.store(out + c, tl.sum(acc, 0))


@ridge.jit
def multiply(out, x, rows, n, FORM: tl.constexpr):
    """The first `rows` rows of `x` times `x`, its transpose or 3 times the 4-bit fields of it."""
    m, c = tl.program_id(1) * 16 + tl.arange(0, 16), tl.program_id(0) * 32 + tl.arange(0, 32)
    acc = tl.zeros((16, 32), tl.float32)
    for first in range(0, n, 128):
        k = first + tl.arange(0, 128)
        if FORM == "wrapped":
            lhs = tl.load(x + (m % rows)[:, None] * n + k[None, :])
        else:
            lhs = tl.load(x + m[:, None] * n + k[None, :], m[:, None] < rows, 0)
        if FORM == "fields":
            words = tl.load(x.to(tl.pointer_type(tl.int32)) + k[:, None] // 8 * n + c[None, :])
            rhs = (words >> (k % 8 * 4)[:, None] & 15).to(tl.float32) * 3
        elif FORM == "transposed":
            rhs = tl.load(x + k[:, None] + c[None, :] * n)
        elif FORM == "rolled":
            rhs = tl.load(x + k[:, None] * n + (c[None, :] + rows) % n)
        else:
            rhs = tl.load(x + k[:, None] * n + c[None, :])
        acc += tl.dot(lhs, rhs)
    tl.store(out + m[:, None] * n + c[None, :], acc, m[:, None] < rows)


def unpack(x):
    shifts = np.arange(0, 32, 4)[:, None]
    return (x.view(np.int32)[: SIDE // 8, None] >> shifts & 15).reshape(SIDE, SIDE)


CASES = {
    "flatten-pairs": (swap_pairs, (SIDE,), (SIDE, SIDE), lambda x: x.reshape(-1, 2)[:, ::-1]),
    "sum-early": (sum_columns, (8,), (SIDE, SIDE), lambda x: x.sum(0)),
    "thin-dots": (multiply, (8,), (2, SIDE, "masked"), lambda x: x[:2] @ x),
    "stream-dots": (multiply, (8,), (2, SIDE, "transposed"), lambda x: x[:2] @ x.T),
    "teams": (multiply, (8,), (2, SIDE, "masked"), lambda x: x[:2] @ x),
    "pace": (multiply, (8,), (2, SIDE, "transposed"), lambda x: x[:2] @ x.T),
    "expose-padding": (multiply, (8,), (2, SIDE, "wrapped"), lambda x: x[:2] @ x),
    "separable-loads": (
        multiply,
        (8,),
        (16, SIDE, "rolled"),
        lambda x: x[:16] @ np.roll(x, -16, 1),
    ),
    "packed-words": (multiply, (8,), (2, SIDE, "fields"), lambda x: x[:2] @ unpack(x) * 3),
    "group-scales": (multiply, (8,), (2, SIDE, "fields"), lambda x: x[:2] @ unpack(x) * 3),
}


@pytest.mark.parametrize("switch", CASES)
def test_a_switch_changes_the_code_and_not_the_result(launch, switch):
    kernel, grid, arguments, expect = CASES[switch]
    x = np.random.default_rng(0).integers(-4, 5, (SIDE, SIDE)).astype(np.float32)
    want, code = expect(x).ravel(), set()
    for off in [], [switch]:
        out = np.zeros(want.size, np.float32)
        code.add(launch(kernel, grid, out, x, *arguments, disabled_optimisations=off).asm["llvm"])
        np.testing.assert_array_equal(out, want)
    assert len(code) == 2


@ridge.jit
def multiply_in_two_loops(out, x, middle, side):
    m, n = tl.arange(0, 16)[:, None], tl.program_id(0) * 32 + tl.arange(0, 32)[None, :]
    total, k = tl.zeros((16, 32), tl.float32), tl.arange(0, 32)
    for half in tl.static_range(2):
        for first in range(half * middle, side if half else middle, 32):
            rows = tl.load(x + m * side + first + k[None, :], m < 2, 0)
            total += tl.dot(rows, tl.load(x + (first + k[:, None]) * side + n))
    tl.store(out + m * side + n, total, m < 2)


def test_two_loops_of_dots_get_no_team(launch):
    x, code = np.random.default_rng(0).integers(-4, 5, (256, 256)).astype(np.float32), set()
    for off in [], ["teams"]:
        out = np.zeros((2, 256), np.float32)
        compiled = launch(multiply_in_two_loops, (8,), out, x, 96, 256, disabled_optimisations=off)
        code.add(compiled.asm["llvm"])
        np.testing.assert_array_equal(out, x[:2] @ x)
    assert len(code) == 1
