"""Without `other`, masked-off lanes read as zero on every iteration (not promised by Triton, but
real kernels rely on it).
"""

import numpy as np

import ridge
import ridge.language as tl


@ridge.jit
def total(x, out, n, BLOCK: tl.constexpr):
    acc = tl.zeros([BLOCK], tl.float32)
    for start in range(0, n, BLOCK):
        i = start + tl.arange(0, BLOCK)
        acc += tl.load(
            x + i, mask=i < n
        )  # the last pass must not reuse the previous pass's registers
    tl.store(out, tl.sum(acc))


def test_mask_default_zero(launch):
    rng = np.random.default_rng(2)
    for dtype, n in ((np.float32, 261), (np.float16, 272), (np.float16, 3)):
        x = rng.integers(1, 9, 512).astype(dtype)
        out = np.zeros(1, np.float32)
        launch(total, (1,), x, out, n, BLOCK=256, num_warps=1)
        assert out[0] == x[:n].astype(np.float64).sum()
