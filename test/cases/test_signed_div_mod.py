"""Run-time // and % round toward zero (also by a power of two), while constexpr
ones follow Python.
"""

import numpy as np

import ridge
import ridge.language as tl


@ridge.jit
def divide(x, y, out, scalars, fout, s, K: tl.constexpr, N: tl.constexpr):
    i = tl.arange(0, N)
    a = tl.load(x + i)
    b = tl.load(y + i)
    tl.store(out + i, a // b)
    tl.store(out + N + i, a % b)
    tl.store(out + 2 * N + i, a // 8)
    tl.store(out + 3 * N + i, a % 8)
    tl.store(out + 4 * N + i, a // -3)
    tl.store(out + 5 * N + i, a >> 3)
    tl.store(out + 6 * N + i, tl.cdiv(a, 5))
    tl.store(scalars, s // 2)
    tl.store(scalars + 1, s % 2)
    tl.store(scalars + 2, K // 2)
    tl.store(scalars + 3, K % 2)
    tl.store(fout + i, a.to(tl.float32) % 4.0)


def test_signed_div_mod(launch):
    rng = np.random.default_rng(9)

    def toward_zero(a, b):
        return np.sign(a) * np.sign(b) * (abs(a) // abs(b))

    for dtype in (np.int32, np.int64, np.int8):
        x = rng.integers(-100, 100, 64).astype(dtype)
        y = rng.choice([-7, -4, -1, 1, 2, 9], 64).astype(dtype)
        out, scalars, fout = (
            np.zeros((7, 64), np.int64),
            np.zeros(4, np.int32),
            np.zeros(64, np.float32),
        )
        launch(divide, (1,), x, y, out, scalars, fout, -7, K=-7, N=64)
        a, b = x.astype(np.int64), y.astype(np.int64)
        want = [
            toward_zero(a, b),
            np.fmod(a, b),
            toward_zero(a, 8),
            np.fmod(a, 8),
            toward_zero(a, -3),
            a >> 3,
            toward_zero(a + 4, 5),
        ]
        np.testing.assert_array_equal(out, want)
        assert scalars.tolist() == [-3, -1, -4, 1]
        np.testing.assert_array_equal(fout, np.fmod(a, 4))
