"""cumsum is right along either axis, reversed, across warps, on tiny tiles, and on a broadcast or
constant input.
"""

import numpy as np

import ridge
import ridge.language as tl


@ridge.jit
def scans(x, out, n, R: tl.constexpr, C: tl.constexpr):
    c = tl.arange(0, C)[None, :]
    at = tl.arange(0, R)[:, None] * C + c
    v = tl.load(x + at)
    tl.store(out + at, tl.cumsum(v, axis=1))  # int8 widens first
    tl.store(out + R * C + at, tl.cumsum(v, axis=0))
    tl.store(out + 2 * R * C + at, tl.cumsum(v, axis=1, reverse=True))
    tl.store(out + 3 * R * C + at, tl.cumsum(tl.broadcast_to((c < n).to(tl.int32), [R, C]), axis=1))
    tl.store(out + 4 * R * C + at, tl.cumsum(tl.full([R, C], 2, tl.int32), axis=0))


def test_scan_axes(launch):
    rng = np.random.default_rng(17)
    for R, C, n, warps in ((2, 256, 80, 4), (1, 8, 5, 4), (64, 4, 3, 2), (4, 64, 48, 1)):
        x = rng.integers(-20, 127, (R, C)).astype(np.int8)
        out = np.zeros((5, R, C), np.int32)
        launch(scans, (1,), x, out, n, R=R, C=C, num_warps=warps)
        live = np.broadcast_to(np.arange(C) < n, (R, C))
        want = [
            x.cumsum(1),
            x.cumsum(0),
            x[:, ::-1].cumsum(1)[:, ::-1],
            live.cumsum(1),
            np.full((R, C), 2).cumsum(0),
        ]
        np.testing.assert_array_equal(out, want)
