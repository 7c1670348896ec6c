"""Sums of bool and narrow integers accumulate in 32 bits, int64 keeps all 64, and max of fp16 comes
back as fp32.
"""

import numpy as np

import ridge
import ridge.language as tl


@ridge.jit
def widen(i8, u8, u32, i64, f16, ints, floats, N: tl.constexpr):
    i = tl.arange(0, N)
    tl.store(ints, tl.sum(tl.load(i8 + i)))
    tl.store(ints + 1, tl.sum(tl.load(u8 + i)))
    tl.store(ints + 2, tl.sum(tl.load(u8 + i) > 200))
    tl.store(ints + 3, tl.max(tl.load(u32 + i)))
    tl.store(ints + 4, tl.sum(tl.load(i64 + i)))
    tl.store(ints + 5, tl.min(tl.load(i64 + i)))
    tl.store(ints + 6, tl.max(tl.load(u8 + i)) + 200)
    h = tl.load(f16 + i)
    tl.store(floats, tl.max(h) * 64.0)  # would overflow in fp16
    tl.store(floats + 1, tl.sum(h, dtype=tl.float32))


def test_reduce_widening(launch):
    rng = np.random.default_rng(5)
    i8 = rng.integers(-128, -60, 256).astype(np.int8)
    u8 = rng.integers(130, 256, 256).astype(np.uint8)
    u32 = rng.integers(0, 1 << 32, 256).astype(np.uint32)
    i64 = rng.integers(-(1 << 50), 1 << 50, 256)
    f16 = rng.integers(1100, 2048, 256).astype(np.float16)
    ints, floats = np.zeros(7, np.int64), np.zeros(2, np.float32)
    launch(widen, (1,), i8, u8, u32, i64, f16, ints, floats, N=256)
    want = [
        i8.sum(dtype=np.int64),
        u8.sum(dtype=np.int64),
        (u8 > 200).sum(),
        u32.max(),
        i64.sum(),
        i64.min(),
        int(u8.max()) + 200,
    ]
    assert ints.tolist() == [int(w) for w in want]
    assert floats.tolist() == [float(f16.max()) * 64, f16.astype(np.float64).sum()]
