"""After an aligned launch, views with odd base addresses and row strides still work and nothing
beside them is written.
"""

import numpy as np

import ridge
import ridge.language as tl


@ridge.jit
def double(x, out, rows, cols, x_stride, out_stride, R: tl.constexpr, C: tl.constexpr):
    r = tl.arange(0, R)[:, None]
    c = tl.arange(0, C)[None, :]
    ok = (r < rows) & (c < cols)
    tl.store(out + r * out_stride + c, tl.load(x + r * x_stride + c, mask=ok, other=0) * 2, mask=ok)


def test_misaligned_views(launch):
    rng = np.random.default_rng(21)
    # dtype, columns, then (first column, row stride) of the input and of the output
    for dtype, cols, (x0, xs), (o0, os) in (
        (np.float16, 48, (0, 64), (0, 64)),
        (np.float16, 48, (1, 64), (0, 64)),
        (np.float16, 48, (0, 64), (4, 64)),
        (np.float16, 48, (0, 51), (0, 56)),
        (np.int8, 48, (0, 64), (0, 64)),
        (np.int8, 45, (3, 64), (16, 67)),
        (np.float32, 32, (2, 48), (1, 33)),
    ):
        x = rng.integers(-60, 60, (7, xs)).astype(dtype)[:, x0 : x0 + cols]
        whole = np.full((9, os), 77, dtype)
        launch(double, (1,), x, whole[:7, o0 : o0 + cols], 7, cols, xs, os, R=8, C=64, num_warps=1)
        want = np.full((9, os), 77, dtype)
        want[:7, o0 : o0 + cols] = x * 2
        np.testing.assert_array_equal(whole, want)
