"""fp16 arithmetic rounds to fp16 beside a literal or an integer, but division uses fp32."""

import numpy as np

import ridge
import ridge.language as tl


@ridge.jit
def mix(ph, pf, pi, out, N: tl.constexpr):
    i = tl.arange(0, N)
    h = tl.load(ph + i)
    tl.store(out + i, h + 0.1)
    tl.store(out + N + i, h * h)  # overflows to inf in fp16
    tl.store(out + 2 * N + i, h + tl.load(pf + i))
    tl.store(out + 3 * N + i, h + tl.load(pi + i))
    tl.store(out + 4 * N + i, (h + 2048.0) - 2048.0)
    tl.store(out + 5 * N + i, h < 0.1)  # fp16(0.1) is not below itself
    tl.store(out + 6 * N + i, h / 3.0)


def test_promote_half(launch):
    rng = np.random.default_rng(11)
    h = (rng.standard_normal(64) * 200).astype(np.float16)
    h[:2] = 0.1, 300
    f = rng.standard_normal(64).astype(np.float32)
    n = rng.integers(2049, 5000, 64).astype(np.int32)
    out = np.zeros((7, 64), np.float32)
    launch(mix, (1,), h, f, n, out, N=64)
    wide, big = h.astype(np.float32), np.float16(2048)
    with np.errstate(over="ignore"):
        want = [
            h + np.float16(0.1),
            h * h,
            wide + f,
            h + n.astype(np.float16),
            (h + big) - big,
            h < np.float16(0.1),
        ]
    for row, ref in enumerate(want):
        np.testing.assert_array_equal(out[row], ref.astype(np.float32), err_msg=f"row {row}")
    np.testing.assert_allclose(out[6], wide / 3, rtol=1e-6)
