"""The parts of `triton.language` that are written in the language itself."""

import triton
import triton.language as tl

# Arithmetic


@triton.jit
def cdiv(x, div):
    return (x + (div - 1)) // div


@triton.constexpr_function
def add(x, y, sanitize_overflow=True):
    return x + y


@triton.constexpr_function
def sub(x, y, sanitize_overflow=True):
    return x - y


@triton.constexpr_function
def mul(x, y, sanitize_overflow=True):
    return x * y


@triton.jit
def fdiv(x, y, ieee_rounding=False, approx=False):
    tl.static_assert(not (ieee_rounding and approx), "it takes ieee_rounding or approx, not both")
    dtype: tl.constexpr = (x / y).dtype
    tl.static_assert(not approx or dtype == tl.float32, f"approx is for fp32, not {dtype}")
    return tl.div_rn(x * tl.full((), 1, dtype), y) if ieee_rounding else x / y


@triton.jit
def expect_zero(x, mask):
    tl.device_assert(x == 0, "tl.expect_zero found a value other than 0", mask)
    return x


@triton.jit
def sigmoid(x):
    return 1 / (1 + tl.exp(-x))


@triton.jit
def umulhi(x, y):
    dtype = (x + y).dtype
    tl.static_assert(
        dtype.is_int() and dtype.int_bitwidth >= 32, f"needs 32- or 64-bit integers, not {dtype}"
    )
    if dtype.int_bitwidth == 32:
        high = (x.to(tl.uint32).to(tl.uint64) * y.to(tl.uint32)) >> 32
    else:
        # Long multiplication with two 32-bit digits; no partial sum exceeds 64 bits.
        x, y = x.to(tl.uint64), y.to(tl.uint64)
        x0, x1, y0, y1 = x & 0xFFFFFFFF, x >> 32, y & 0xFFFFFFFF, y >> 32
        middle = x1 * y0 + (x0 * y0 >> 32)
        high = x1 * y1 + (middle >> 32) + ((x0 * y1 + (middle & 0xFFFFFFFF)) >> 32)
    return high.to(dtype)


@triton.jit
def _narrow_toward_zero(x, dtype):
    # Where the nearest value is too far out, the bit pattern before it is the next one in.
    nearest = x.to(dtype)
    bits = nearest.to(tl.get_int_dtype(dtype.primitive_bitwidth, False), bitcast=True)
    overshoots = tl.abs(nearest.to(x.dtype)) > tl.abs(x)
    return (bits - overshoots).to(dtype, bitcast=True)


@triton.jit
def _round_to_tf32(x):
    """To the nearest number with 10 bits of mantissa, and to the even one at a tie."""
    bits = x.to(tl.uint32, bitcast=True)
    rounded = (bits + 0xFFF + (bits >> 13 & 1)) & 0xFFFFE000
    return tl.where(x == x, rounded.to(tl.float32, bitcast=True), x)


@triton.constexpr_function
def _log2(n):
    return n.bit_length() - 1


@triton.jit
def swizzle2d(i, j, size_i, size_j, size_g):
    """Renumbers a row-major grid so that each band of `size_g` rows is walked column by column."""
    position = i * size_j + j
    band_size = size_g * size_j
    top = position // band_size * size_g
    height = tl.minimum(size_i - top, size_g)
    within = position % band_size
    return top + within % height, within // height


# Shapes


@triton.jit
def zeros_like(input):
    return tl.zeros(input.shape, input.dtype)


@triton.jit
def ravel(x, can_reorder=False):
    return tl.reshape(x, x.numel)


@triton.jit
def interleave(a, b):
    pairs = tl.join(a, b)
    shape: tl.constexpr = pairs.shape
    return pairs if len(shape) == 1 else tl.reshape(pairs, shape[:-2] + (2 * shape[-2],))


@triton.jit
def cat(input, other, can_reorder=False, dim=0):
    shape: tl.constexpr = input.shape
    tl.static_assert(
        shape and shape == other.shape, f"needs two tiles of one shape, not {input} and {other}"
    )
    axis: tl.constexpr = _pick_axis(input, dim)
    stacked = tl.permute(tl.join(input, other), *range(axis), len(shape), *range(axis, len(shape)))
    return tl.reshape(stacked, shape[:axis] + (2 * shape[axis],) + shape[axis + 1 :])


@triton.jit
def squeeze(x, dim):
    axis: tl.constexpr = _pick_axis(x, dim)
    tl.static_assert(x.shape[axis] == 1, f"axis {dim} of {x} has more than one element")
    return tl.reshape(x, x.shape[:axis] + x.shape[axis + 1 :])


@triton.jit
def unsqueeze(x, dim):
    return tl.expand_dims(x, dim)


@triton.constexpr_function
def _pick_axis(x, axis):
    """The axis as a non-negative number; the last one for None."""
    rank = len(x.shape)
    axis = -1 if axis is None else axis
    tl.static_assert(-rank <= axis < rank, f"axis {axis} is out of range for {x}")
    return axis % rank


@triton.jit
def _positions(shape, axis):
    """A tile of `shape` in which each element is its own index along `axis`."""
    line = tl.arange(0, shape[axis]).reshape([n if a == axis else 1 for a, n in enumerate(shape)])
    return tl.broadcast_to(line, shape)


@triton.jit
def flip(x, dim=None):
    axis: tl.constexpr = _pick_axis(x, dim)
    return tl.gather(x, x.shape[axis] - 1 - _positions(x.shape, axis), axis)


# Reductions and scans


@triton.jit
def _xor(a, b):
    return a ^ b


@triton.jit
def _or(a, b):
    return a | b


@triton.constexpr_function
def _summand(x, dtype):
    if dtype is not None:
        return x.to(dtype)
    if x.dtype.is_int() and x.dtype.int_bitwidth < 32:
        return x.to(tl.get_int_dtype(32, x.dtype.is_int_signed()))
    return x


@triton.jit
def sum(input, axis=None, keep_dims=False, dtype=None):
    return tl.reduce(_summand(input, dtype), axis, add, keep_dims)


@triton.jit
def xor_sum(input, axis=None, keep_dims=False):
    return tl.reduce(input, axis, _xor, keep_dims)


@triton.jit
def reduce_or(input, axis=None, keep_dims=False):
    return tl.reduce(input, axis, _or, keep_dims)


@triton.jit
def _any(flags):
    return max(flags) != 0 if flags.shape else flags


@triton.jit
def cumsum(input, axis=0, reverse=False, dtype=None):
    return tl.associative_scan(_summand(input, dtype), axis, add, reverse)


@triton.jit
def cumprod(input, axis=0, reverse=False, dtype=None):
    factors = _summand(input, dtype)
    is_narrow: tl.constexpr = factors.dtype.is_floating() and factors.dtype.primitive_bitwidth < 32
    wide = factors.to(tl.float32) if is_narrow else factors
    return tl.associative_scan(wide, axis, mul, reverse).to(factors.dtype)


@triton.jit
def _extreme(x, axis, with_indices, keep_dims, combine):
    if not with_indices:
        if x.dtype.primitive_bitwidth < 32:
            x = x.to(tl.float32 if x.dtype.is_floating() else tl.int32)
        return tl.reduce(x, axis, combine, keep_dims)
    best = tl.reduce(x, axis, combine, keep_dims)
    if axis is None:
        count: tl.constexpr = x.numel
        indices, wanted = tl.arange(0, count).reshape(x.shape), best
    else:
        along: tl.constexpr = _pick_axis(x, axis)
        count: tl.constexpr = x.shape[along]
        indices = _positions(x.shape, along)
        wanted = best if keep_dims else tl.expand_dims(best, along)
    # Two plain reductions cost less than one of pairs. Among NaNs alone none matches, and 0 wins.
    first = tl.reduce(tl.where(x == wanted, indices, count), axis, tl.minimum, keep_dims)
    return best, first & (count - 1)


@triton.jit
def max(
    input, axis=None, return_indices=False, return_indices_tie_break_left=True, keep_dims=False
):
    return _extreme(input, axis, return_indices, keep_dims, tl.maximum)


@triton.jit
def min(
    input, axis=None, return_indices=False, return_indices_tie_break_left=True, keep_dims=False
):
    return _extreme(input, axis, return_indices, keep_dims, tl.minimum)


@triton.jit
def argmax(input, axis, tie_break_left=True, keep_dims=False):
    return max(input, axis, return_indices=True, keep_dims=keep_dims)[1]


@triton.jit
def argmin(input, axis, tie_break_left=True, keep_dims=False):
    return min(input, axis, return_indices=True, keep_dims=keep_dims)[1]


@triton.jit
def softmax(x, dim=None, keep_dims=False, ieee_rounding=False):
    axis: tl.constexpr = 0 if dim is None else dim
    weights = tl.exp(x - max(x, axis, keep_dims=True))
    return fdiv(weights, sum(weights, axis, keep_dims=True), ieee_rounding)


@triton.jit
def histogram(input, num_bins, mask=None):
    tl.static_assert(input.dtype.is_int(), f"needs integers, not {input}")
    if mask is not None:
        input = tl.where(
            mask, input.to(tl.int64 if input.dtype.int_bitwidth == 64 else tl.int32), -1
        )
    values = ravel(input)
    bins = tl.arange(0, num_bins)
    if values.numel * num_bins <= 8192:
        return sum((values[:, None] == bins[None, :]).to(tl.int32), 0)
    counts = tl.zeros([num_bins], tl.int32)
    for index in range(num_bins):
        counts = tl.where(bins == index, sum((values == index).to(tl.int32)), counts)
    return counts


# Sorting


@triton.jit
def _reverse_negatives(bits):
    sign: tl.constexpr = bits.dtype.primitive_bitwidth - 1
    return bits ^ ((bits >> sign) & ((1 << sign) - 1))


@triton.constexpr_function
def _count_negative_nans(dtype):
    return 1 if dtype == tl.float8e4nv else (1 << dtype.fp_mantissa_width) - 1


@triton.jit
def _to_keys(x):
    """Integers in the order of `x`, which a minimum and a maximum compare in one instruction each.

    The subtraction wraps the negative NaNs around, so that all NaNs count as the largest values.
    """
    if x.dtype.is_floating():
        bits = x.to(tl.get_int_dtype(x.dtype.primitive_bitwidth, True), bitcast=True)
        return _reverse_negatives(bits) - _count_negative_nans(x.dtype)
    return x.to(tl.int8) if x.dtype == tl.int1 else x


@triton.jit
def _from_keys(keys, dtype):
    if dtype.is_floating():
        return _reverse_negatives(keys + _count_negative_nans(dtype)).to(dtype, bitcast=True)
    return keys.to(dtype)


@triton.jit
def _merge_runs(keys, axis, stage, turn, descending):
    """Sorts each bitonic run of 2**stage keys. The direction turns after each 2**turn."""
    position = _positions(keys.shape, axis)
    for bit in tl.static_range(stage - 1, -1, -1):
        partner = tl.gather(keys, position ^ (1 << bit), axis)
        is_later = ((position >> bit) & 1) != ((position >> turn) & 1)
        low, high = tl.minimum(keys, partner), tl.maximum(keys, partner)
        keys = tl.where(is_later, low, high) if descending else tl.where(is_later, high, low)
    return keys


@triton.jit
def bitonic_merge(x, dim=None, descending=False):
    axis: tl.constexpr = _pick_axis(x, dim)
    stage: tl.constexpr = _log2(x.shape[axis])
    return _from_keys(_merge_runs(_to_keys(x), axis, stage, stage, descending), x.dtype)


@triton.jit
def sort(x, dim=None, descending=False):
    """A bitonic network. NaN counts as the largest value."""
    return topk(x, x.shape[_pick_axis(x, dim)], dim, descending)


@triton.jit
def _sort_halves_apart(keys, axis, k, descending):
    """Sorts bitonic runs of `k` keys, and those of the axis's second half the other way."""
    turn: tl.constexpr = _log2(k if keys.shape[axis] == k else keys.shape[axis] // 2)
    return _merge_runs(keys, axis, _log2(k), turn, descending)


@triton.jit
def topk(x, k, dim=None, descending=True):
    """Sorts runs of `k`. The better of each two keys of opposite runs are again a bitonic run."""
    axis: tl.constexpr = _pick_axis(x, dim)
    tl.static_assert(k <= x.shape[axis], f"cannot take {k} elements along axis {axis} of {x}")
    tl.static_assert(k > 0 and k & (k - 1) == 0, f"k must be a power of two, not {k}")
    keys = _to_keys(x)
    for stage in tl.static_range(1, _log2(k)):
        keys = _merge_runs(keys, axis, stage, stage, descending)
    keys = _sort_halves_apart(keys, axis, k, descending)
    for halvings in tl.static_range(1, _log2(x.shape[axis] // k) + 1):
        position = _positions(
            x.shape[:axis] + (x.shape[axis] >> halvings,) + x.shape[axis + 1 :], axis
        )
        first = tl.gather(keys, position, axis)
        second = tl.gather(keys, position + position.shape[axis], axis)
        keys = tl.maximum(first, second) if descending else tl.minimum(first, second)
        keys = _sort_halves_apart(keys, axis, k, descending)
    return _from_keys(keys, x.dtype)
