"""Loads and stores of each width, and the ways in which threads exchange elements."""

import numpy as np
from numpy.testing import assert_array_equal

import ridge
import ridge.language as tl
from probes.data import integers

WIDTHS = [(np.int8, 1), (np.int16, 1), (np.int32, 1), (np.int32, 2), (np.int32, 4)]
WIDTHS += [(np.int64, 1), (np.int64, 2)]
MODIFIERS = [("", ""), (".ca", ".wb"), (".cg", ".cg"), (".cs", ".cs"), (".cv", ".wt")]
POLICIES = ("", "evict_first", "evict_last")


@ridge.jit
def copy_twice(x, out, n, N: tl.constexpr):
    i = tl.arange(0, N)
    tl.store(out + i, tl.load(x + i, i < n, 7), i < n + 2)
    tl.store(out + N + i, tl.load(x + i, volatile=True))


def copy(launch, dtype, per_thread):
    size = 32 * per_thread
    x, out = integers(size, dtype=dtype), np.full((2, size), 9, dtype)
    launch(copy_twice, (1,), x, out, size - 5, size, num_warps=1)
    assert_array_equal(out, [[*x[:-5], 7, 7, 9, 9, 9], x])


@ridge.jit
def copy_with_hints(x, out, LOAD: tl.constexpr, STORE: tl.constexpr, N: tl.constexpr):
    for index in tl.static_range(len(POLICIES)):
        i = index * N + tl.arange(0, N)
        values = tl.load(x + i, cache_modifier=LOAD, eviction_policy=POLICIES[index])
        tl.store(out + i, values, cache_modifier=STORE, eviction_policy=POLICIES[index])


def cache_hints(launch, load, store, per_thread):
    x = np.arange(len(POLICIES) * 32 * per_thread, dtype=np.int32)
    launch(copy_with_hints, (1,), x, out := -x, load, store, 32 * per_thread, num_warps=1)
    assert_array_equal(out, x)


@ridge.jit
def sum_rows(x, out, count, POLICY: tl.constexpr, N: tl.constexpr):
    i, total = tl.arange(0, N), tl.zeros((N,), tl.int32)
    for row in tl.range(count, num_stages=3):
        total += tl.load(x + row * N + i, eviction_policy=POLICY)
    tl.store(out + i, total)


def pipelined_copies(launch, policy, per_thread):
    x = integers(7, 32 * per_thread, dtype=np.int32)
    launch(sum_rows, (1,), x, out := x[0].copy(), 7, policy, x.shape[1], num_warps=1)
    assert_array_equal(out, x.sum(0))


@ridge.jit
def rearrange(x, out, M: tl.constexpr, N: tl.constexpr):
    m, n = tl.arange(0, M)[:, None], tl.arange(0, N)[None, :]
    at = m * N + n
    tile = tl.load(x + at)
    tl.store(out + n.T * M + m.T, tile.T)
    tl.store(out + M * N + at, tl.cumsum(tile, 1))
    tl.store(out + 2 * M * N + at, tl.cumsum(tile, 0, reverse=True))
    tl.store(out + 3 * M * N + at, tl.sum(tile, 0)[None, :] + tl.max(tile, 1)[:, None])
    tl.store(out + 4 * M * N + at, tl.gather(tile, (5 * n + m) % N, 1))


def exchange(launch, dtype, m, n, warps):
    x, out = integers(m, n, dtype=dtype), np.zeros((5, m, n), dtype)
    launch(rearrange, (1,), x, out, m, n, num_warps=warps)
    picked = np.take_along_axis(x, (5 * np.arange(n) + np.arange(m)[:, None]) % n, 1)
    sums = x.cumsum(1), x[::-1].cumsum(0)[::-1], x.sum(0) + x.max(1)[:, None]
    assert_array_equal(out, [x.T.reshape(m, n), *sums, picked])


@ridge.jit
def number_programs(out):
    x, y, z = tl.program_id(0), tl.program_id(1), tl.program_id(2)
    at = (z * tl.num_programs(1) + y) * tl.num_programs(0) + x
    tl.store(out + at, at + tl.num_programs(2))


def grid(launch):
    out = np.zeros(30, np.int32)
    launch(number_programs, (2, 3, 5), out)
    assert_array_equal(out, np.arange(30) + 5)


@ridge.jit
def copy_atomically(source, target, N: tl.constexpr):
    for way in tl.static_range(6):
        at = way * N + tl.arange(0, N)
        scope: tl.constexpr = ("cta", "gpu", "sys")[way // 2]
        value = tl.atomic_load(source + at, sem=("relaxed", "acquire")[way % 2], scope=scope)
        tl.atomic_store(target + at, value, sem=("relaxed", "release")[way % 2], scope=scope)


def atomic_copy(launch, dtype):
    source = integers(6, 64, dtype=dtype)
    target = np.zeros_like(source)
    launch(copy_atomically, (1,), source, target, 64, num_warps=2)
    assert_array_equal(target, source)


CASES = {
    atomic_copy: [(dtype,) for dtype in (np.int8, np.float16, np.int32, np.float64)],
    pipelined_copies: [(policy, count) for policy in POLICIES for count in (1, 4)],
    cache_hints: [(*modifiers, count) for modifiers in MODIFIERS for count in (1, 4)],
    copy: WIDTHS,
    exchange: [
        (dtype, *tile)
        for dtype in (np.int8, np.float16, np.float32, np.int64)
        for tile in [(8, 8, 1), (8, 16, 1), (32, 64, 4)]
    ],
    grid: [()],
}
