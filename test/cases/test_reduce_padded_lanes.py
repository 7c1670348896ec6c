"""Row statistics ignore padding lanes, also when every real value is negative or the row has one
element.
"""

import numpy as np

import ridge
import ridge.language as tl


@ridge.jit
def stats(x, out, n_rows, n, stride, R: tl.constexpr, C: tl.constexpr):
    r = tl.program_id(0) * R + tl.arange(0, R)
    c = tl.arange(0, C)[None, :]
    ok = (r[:, None] < n_rows) & (c < n)
    v = tl.load(x + r[:, None] * stride + c, mask=ok, other=float("-inf"))
    top = tl.max(v, axis=1)
    lse = top + tl.log(
        tl.sum(tl.exp(v - top[:, None]), axis=1)
    )  # NaN in padded rows must stay there
    mean = tl.sum(tl.where(ok, v, 0.0), axis=1) / n
    d = tl.where(ok, v - mean[:, None], 0.0)
    keep = r < n_rows
    tl.store(out + r * 3, top, mask=keep)
    tl.store(out + r * 3 + 1, lse, mask=keep)
    tl.store(out + r * 3 + 2, tl.sum(d * d, axis=1) / n, mask=keep)


def test_reduce_padded_lanes(launch):
    rng = np.random.default_rng(3)
    for n, R, C, warps in ((37, 4, 64, 4), (1, 8, 16, 2), (129, 2, 256, 8)):
        x = np.full((5, n + 3), np.nan, np.float32)
        x[:, :n] = -120 - 5 * rng.random((5, n))
        out = np.full((8, 3), 7, np.float32)
        launch(stats, (-(-5 // R),), x, out, 5, n, n + 3, R=R, C=C, num_warps=warps)
        v = x[:, :n].astype(np.float64)
        want = np.stack([v.max(1), np.log(np.exp(v).sum(1)), v.var(1)], 1)
        np.testing.assert_allclose(out[:5], want, rtol=1e-4, atol=1e-4)
        assert (out[5:] == 7).all()
