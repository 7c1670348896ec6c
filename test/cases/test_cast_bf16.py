"""fp32 to bf16 rounds to nearest even, carries into the exponent, and never turns a NaN into
infinity.
"""

import numpy as np

import ridge
import ridge.language as tl


@ridge.jit
def narrow(x, bits, back, N: tl.constexpr):
    i = tl.arange(0, N)
    b = tl.load(x + i).to(tl.bfloat16)
    tl.store(bits + i, b.to(tl.uint16, bitcast=True))
    tl.store(back + i, b.to(tl.float32))


def test_cast_bf16(launch):
    rng = np.random.default_rng(12)
    raw = rng.standard_normal(64).astype(np.float32).view(np.uint32)
    raw[:10] = [
        0x7F800001,
        0xFFFFFFFF,
        0x3F808000,
        0x3F818000,
        0x3F808001,
        0x3FFFFFFF,
        0x7F7FFFFF,
        0x80000000,
        0xFF800000,
        0xBF818000,
    ]
    bits, back = np.zeros(64, np.uint16), np.zeros(64, np.float32)
    launch(narrow, (1,), raw.view(np.float32), bits, back, N=64)
    hi, lo = raw >> 16, raw & 0xFFFF
    want = hi + ((lo > 0x8000) | ((lo == 0x8000) & (hi % 2 == 1)))
    np.testing.assert_array_equal(bits[2:], want[2:])
    np.testing.assert_array_equal(back.view(np.uint32)[2:], want[2:] << 16)
    assert np.isnan(back[:2]).all()
