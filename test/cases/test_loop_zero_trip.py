"""A loop that never runs leaves its carried values alone and performs none of its loads or stores;
counting down matches Python.
"""

import numpy as np

import ridge
import ridge.language as tl


@ridge.jit
def loops(x, bounds, where, out, touched, N: tl.constexpr):
    p = tl.program_id(0)
    i = tl.arange(0, N)
    lo = tl.load(bounds + 2 * p)
    hi = tl.load(bounds + 2 * p + 1)
    invariant = x + tl.load(where + p)  # far out of bounds when the loop is empty
    acc = i + 1
    last = -1
    for k in tl.range(lo, hi, 3, num_stages=3):
        acc = acc * 2 + tl.load(invariant + i) + k
        last = k
        tl.store(touched + p, 1)
    down = 0
    for j in range(hi, lo, -2):
        down = down * 3 + j
    tl.store(out + p * N + i, acc + 1000 * last + 100000 * down)


def test_loop_zero_trip(launch):
    x = np.arange(40, dtype=np.int32) * 7
    bounds = np.array([[0, 0], [5, 2], [0, 1], [-4, 3], [2, 8], [0, -9]], np.int32)
    where = np.array([1 << 28, 1 << 28, 3, 8, 0, -(1 << 28)], np.int32)
    out, touched = np.zeros((6, 32), np.int32), np.zeros(6, np.int32)
    launch(loops, (6,), x, bounds, where, out, touched, N=32)
    for p, (lo, hi) in enumerate(bounds.tolist()):
        acc, last, down = np.arange(1, 33), -1, 0
        for k in range(lo, hi, 3):
            acc, last = acc * 2 + x[where[p] : where[p] + 32] + k, k
        for j in range(hi, lo, -2):
            down = down * 3 + j
        np.testing.assert_array_equal(out[p], acc + 1000 * last + 100000 * down)
        assert touched[p] == (hi > lo)
