"""Counter-based random numbers: Philox-4x32 and 4x64, with the values that Triton gives."""

import triton
import triton.language as tl


@triton.constexpr_function
def _philox_constants(dtype):
    """The two multipliers, then the two increments of the key."""
    if dtype == tl.uint32:
        return 0xD2511F53, 0xCD9E8D57, 0x9E3779B9, 0xBB67AE85
    assert dtype == tl.uint64, f"Philox needs uint32 or uint64 counters, not {dtype}"
    return 0xD2E7470EE14C6C93, 0xCA5A826395121157, 0x9E3779B97F4A7C15, 0xBB67AE8584CAA73B


@triton.jit
def philox_impl(c0, c1, c2, c3, k0, k1, n_rounds=10):
    m0, m2, step0, step1 = _philox_constants(c0.dtype)
    for _ in tl.static_range(n_rounds):
        c0, c1, c2, c3 = tl.umulhi(c2, m2) ^ c1 ^ k0, c2 * m2, tl.umulhi(c0, m0) ^ c3 ^ k1, c0 * m0
        k0, k1 = k0 + step0, k1 + step1
    return c0, c1, c2, c3


@triton.jit
def philox(seed, c0, c1, c2, c3, n_rounds=10):
    tl.static_assert(seed.dtype.is_int(), f"the seed must be an integer, not {seed}")
    word = tl.get_int_dtype(c0.dtype.primitive_bitwidth, False)
    seed = seed.to(tl.uint64)
    high = seed >> 32 if word == tl.uint32 else 0
    counter = [c.to(word, bitcast=True) for c in (c0, c1, c2, c3)]
    return philox_impl(*counter, seed.to(word), high.to(word), n_rounds)


@triton.jit
def randint4x(seed, offset, n_rounds=10):
    tl.static_assert(offset.dtype.is_int(), f"the offsets must be integers, not {offset}")
    zero = tl.zeros(offset.shape, tl.uint32)
    high = (offset >> 32).to(tl.uint32) if offset.dtype.int_bitwidth > 32 else zero
    return philox(seed, offset.to(tl.uint32), high, zero, zero, n_rounds)


@triton.jit
def randint(seed, offset, n_rounds=10):
    return randint4x(seed, offset, n_rounds)[0]


@triton.jit
def uint_to_uniform_float(x):
    """Folds the sign away, and scales by a little less than 2**-31 or 2**-63 to stay below 1."""
    bits: tl.constexpr = x.dtype.primitive_bitwidth
    signed = x.to(tl.get_int_dtype(bits, True), bitcast=True)
    scale = 4.6566127342e-10 if bits == 32 else 1.0842020432385337e-19
    return (signed ^ (signed >> (bits - 1))) * scale


@triton.jit
def rand(seed, offset, n_rounds=10):
    return uint_to_uniform_float(randint(seed, offset, n_rounds))


@triton.jit
def rand4x(seed, offsets, n_rounds=10):
    return [uint_to_uniform_float(word) for word in randint4x(seed, offsets, n_rounds)]


@triton.jit
def pair_uniform_to_normal(u1, u2):
    """The Box-Muller transform."""
    radius = tl.sqrt(-2.0 * tl.log(tl.maximum(u1, 1e-7)))
    angle = u2 * 6.283185307179586
    return radius * tl.cos(angle), radius * tl.sin(angle)


@triton.jit
def randn4x(seed, offset, n_rounds=10):
    uniform = rand4x(seed, offset, n_rounds)
    return pair_uniform_to_normal(*uniform[:2]) + pair_uniform_to_normal(*uniform[2:])


@triton.jit
def randn(seed, offset, n_rounds=10):
    return randn4x(seed, offset, n_rounds)[0]
