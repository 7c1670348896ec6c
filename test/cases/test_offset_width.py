"""int32 products wrap, int64 ones do not, and each pointer step is widened by its own signedness
before it is added.
"""

import numpy as np

import ridge
import ridge.language as tl


@ridge.jit
def offsets(x, back, ahead, products, values, stride, big, N: tl.constexpr):
    i = tl.arange(0, N)
    tl.store(products + i, i * stride)  # wraps in int32, then widens
    tl.store(products + N + i, i.to(tl.int64) * stride)
    tl.store(products + 2 * N + i, i + big)  # `big` does not fit int32, so the sum is int64
    far = x + i + stride + stride + stride  # three int32 steps whose sum does not fit int32
    tl.store(values + i, tl.load(far - big))
    tl.store(values + N + i, tl.load(x + 128 + tl.load(back + i)))  # int8 offsets go backwards
    tl.store(values + 2 * N + i, tl.load(x + tl.load(ahead + i)))  # uint8 offsets never do


def test_offset_width(launch):
    rng = np.random.default_rng(8)
    x = rng.standard_normal(256).astype(np.float32)
    back = rng.integers(-128, 0, 32).astype(np.int8)
    ahead = rng.integers(128, 256, 32).astype(np.uint8)
    stride = 1_500_000_007
    big = 3 * stride - 5
    products, values = np.zeros((3, 32), np.int64), np.zeros((3, 32), np.float32)
    launch(offsets, (1,), x, back, ahead, products, values, stride, big, N=32)
    i = np.arange(32, dtype=np.int64)
    np.testing.assert_array_equal(products, [(i * stride).astype(np.int32), i * stride, i + big])
    np.testing.assert_array_equal(values, [x[5:37], x[128 + back.astype(int)], x[ahead]])
