"""An atomic runs once per element however many threads share it, duplicates all land, and every
thread sees the old value.
"""

import numpy as np

import ridge
import ridge.language as tl


@ridge.jit
def tally(keys, counter, small, bins, slots, n, N: tl.constexpr):
    p = tl.program_id(0)
    i = tl.arange(0, N)
    ticket = tl.atomic_add(counter, 1)
    tl.store(slots + ticket * N + i, p * N + i)
    four = tl.arange(0, 4)
    old = tl.atomic_add(small + p * 4 + four, four + 1)
    tl.store(
        slots + (3 + p) * N + four[:, None] * (N // 4) + tl.arange(0, N // 4)[None, :], old[:, None]
    )
    g = p * N + i
    tl.atomic_add(bins + tl.load(keys + g, mask=g < n, other=0), 0.5, mask=g < n)


def test_atomic_once(launch):
    rng = np.random.default_rng(19)
    keys = rng.integers(0, 5, 300).astype(np.int32)
    for warps in (1, 8):
        counter, bins, slots = (
            np.zeros(1, np.int32),
            np.zeros(5, np.float32),
            np.full((6, 128), -1, np.int32),
        )
        before = np.arange(50, 62, dtype=np.int32).reshape(3, 4)
        small = before.copy()
        launch(tally, (3,), keys, counter, small, bins, slots, 300, N=128, num_warps=warps)
        assert counter[0] == 3
        tickets = slots[:3][np.argsort(slots[:3, 0])]  # programs may run in any order
        np.testing.assert_array_equal(tickets.ravel(), np.arange(384))
        np.testing.assert_array_equal(small, before + [1, 2, 3, 4])
        np.testing.assert_array_equal(slots[3:], np.repeat(before, 32, axis=1))
        np.testing.assert_array_equal(bins, np.bincount(keys) / 2)
