"""trans, permute, reshape, join and split move elements exactly as NumPy does, for every element
width.
"""

import numpy as np

import ridge
import ridge.language as tl


@ridge.jit
def shuffle(x, out, R: tl.constexpr, C: tl.constexpr):
    flat = tl.arange(0, R * C)
    v = tl.load(x + tl.arange(0, R)[:, None] * C + tl.arange(0, C)[None, :])
    tl.store(out + flat, tl.reshape(tl.trans(v), [R * C]))
    tl.store(
        out + R * C + flat,
        tl.reshape(tl.permute(tl.reshape(v, [2, R // 2, C]), (2, 0, 1)), [R * C]),
    )
    even, odd = tl.split(tl.reshape(v, [R, C // 2, 2]))
    tl.store(out + 2 * R * C + flat, tl.reshape(tl.join(odd, even), [R * C]))
    tl.store(out + 3 * R * C + flat, tl.reshape(tl.permute(tl.join(even, odd), (0, 2, 1)), [R * C]))
    keep = tl.reshape(tl.trans(v > 0), [R * C])  # a mask changes layout too
    tl.store(out + 4 * R * C + flat, tl.reshape(v, [R * C]), mask=keep)


def test_layout_shuffle(launch):
    rng = np.random.default_rng(15)
    for dtype, R, C, warps in (
        (np.int8, 16, 32, 4),
        (np.float16, 32, 8, 1),
        (np.float32, 4, 4, 8),
        (np.int64, 8, 32, 2),
    ):
        x = rng.integers(-120, 120, (R, C)).astype(dtype)
        if dtype == np.int64:
            x *= 0x1_0000_0003
        out = np.zeros((5, R * C), dtype)
        launch(shuffle, (1,), x, out, R=R, C=C, num_warps=warps)
        want = [
            x.T,
            x.reshape(2, R // 2, C).transpose(2, 0, 1),
            x.reshape(R, C // 2, 2)[..., ::-1],
            np.hstack([x[:, 0::2], x[:, 1::2]]),
            np.where(x.T.ravel() > 0, x.ravel(), 0),
        ]
        np.testing.assert_array_equal(out, [w.ravel() for w in want])
