"""input_precision='ieee' keeps all 24 bits of fp32 inputs, and fp16 inputs accumulate in fp32."""

import numpy as np

import ridge
import ridge.language as tl


@ridge.jit
def product(a, b, c, S: tl.constexpr):
    i = tl.arange(0, S)
    at = i[:, None] * S + i[None, :]
    tl.store(c + at, tl.dot(tl.load(a + at), tl.load(b + at), input_precision="ieee"))


def test_dot_precision(launch):
    rng = np.random.default_rng(28)
    # Every partial sum is an integer below 2**24, so the order of additions cannot matter.
    for dtype, a_max, b_max in ((np.float32, 1 << 17, 4), (np.float16, 2000, 200)):
        a, b = rng.integers(-a_max, a_max, (16, 16)), rng.integers(-b_max, b_max, (16, 16))
        c = np.zeros((16, 16), np.float32)
        launch(product, (1,), a.astype(dtype), b.astype(dtype), c, S=16)
        np.testing.assert_array_equal(c, a @ b)
