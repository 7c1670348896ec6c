"""Pointer arguments may alias, a load sees an earlier store after a barrier, and one launch (tuned
or not) applies its update once.
"""

import numpy as np

import ridge
import ridge.language as tl


@ridge.jit
def bump(src, dst, before, after, steps, N: tl.constexpr):
    i = tl.program_id(0) * N + tl.arange(0, N)
    mirror = tl.program_id(0) * N + (N - 1 - tl.arange(0, N))
    first = tl.load(src + i)
    for _ in range(steps):
        v = tl.load(src + mirror)  # not loop-invariant: dst is the same array
        tl.debug_barrier()
        tl.store(dst + i, v * 2 + i)
        tl.debug_barrier()
    tl.store(before + i, first)
    tl.store(after + i, tl.load(src + i) + tl.load(after + i))


def test_inplace_alias(launch):
    rng = np.random.default_rng(22)
    start = rng.integers(-50, 50, (2, 256)).astype(np.int32)
    x, before, after = start.copy(), np.zeros_like(start), np.full_like(start, 5)
    launch(bump, (2,), x, x, before, after, 3, N=256, num_stages=3)
    want = start
    for _ in range(3):
        want = want[:, ::-1] * 2 + np.arange(512).reshape(2, 256)
    np.testing.assert_array_equal(x, want)
    np.testing.assert_array_equal(before, start)
    np.testing.assert_array_equal(after, want + 5)
