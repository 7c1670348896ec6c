"""`tl.dot_scaled`, for the microscaling formats of the OCP's MX specification."""

import triton
import triton.language as tl


@triton.jit
def _decode_e2m1(codes, type: tl.constexpr = tl.float16):
    """In a float's lowest exponents the bits mean the same number, over the difference in bias."""
    codes = codes.to(tl.uint16)
    # A CPU would be slow on these bf16, which are subnormal in fp32 too.
    if type == tl.bfloat16 and tl.target_info.is_cuda():
        # The product shifts the sign by 12 bits, and the rest by 6.
        return (codes * 0x1040 & 0x81C0).to(type, bitcast=True) * 2.0**126
    return ((codes << 12 | codes << 9) & 0x8E00).to(tl.float16, bitcast=True) * 2.0**14


@triton.jit
def _unpack_e2m1(pairs, axis: tl.constexpr, type: tl.constexpr):
    """Each byte holds two neighbours along `axis`, -1 or -2, the first in its low half."""
    pairs = (pairs if axis == -1 else pairs.T).to(tl.uint8, bitcast=True)
    codes = tl.join(pairs & 15, pairs >> 4).reshape(*pairs.shape[:-1], 2 * pairs.shape[-1])
    values = _decode_e2m1(codes, type)
    return values if axis == -1 else values.T


@triton.jit
def _reinterpret(x, format: tl.constexpr):
    formats: tl.constexpr = ("e4m3", "e5m2", "bf16", "fp16")
    types: tl.constexpr = (tl.float8e4nv, tl.float8e5, tl.bfloat16, tl.float16)
    for name, type in zip(formats, types):  # noqa: B905
        if format == name:
            return x.to(type, bitcast=True)
    tl.static_assert(False, f"a format is e2m1, e4m3, e5m2, bf16 or fp16, not {format}")


@triton.jit
def _spread_scales(scales, rows: tl.constexpr, depth: tl.constexpr, type: tl.constexpr):
    """One factor for each element. An integer scale is e8m0: a biased exponent, or 255 for NaN."""
    tl.static_assert(
        scales.shape[:-1] == rows and scales.shape[-1] <= depth,
        f"expected {depth} // group size scales for each of {rows} rows, not {scales.shape}",
    )
    if scales.dtype.is_floating():
        factors = scales.to(tl.float32)
    else:
        exponents = scales.to(tl.uint8, bitcast=True).to(tl.int32)
        factors = tl.maximum(exponents << 23, 1 << 22).to(tl.float32, bitcast=True)
        factors = tl.where(exponents == 255, float("nan"), factors)
    groups: tl.constexpr = scales.shape[-1]
    factors = factors.to(type).expand_dims(-1)
    return factors.broadcast_to(*rows, groups, depth // groups).reshape(*rows, depth)


@triton.jit
def _decode_operand(x, scales, format: tl.constexpr, k_pack: tl.constexpr, type: tl.constexpr):
    """The depth is the last axis, so that a GPU finds neighbours along it in one register."""
    x = _unpack_e2m1(x, -1 if k_pack else -2, type) if format == "e2m1" else _reinterpret(x, format)
    if scales is not None:
        # Every e8m0 scale is a bf16, in which two products take one instruction.
        wide: tl.constexpr = type if type == tl.bfloat16 and scales.dtype.is_int() else tl.float32
        x = x.to(wide) * _spread_scales(scales, x.shape[:-1], x.shape[-1], wide)
    return x.to(type)


@triton.jit
def _offer_codes(decoded, codes, scales, others, format: tl.constexpr, axis: tl.constexpr):
    """Lets tensor cores apply the scales. An operand without any gets ones, like the `others`."""
    if scales is None:
        rows: tl.constexpr = decoded.shape[:-2] + (decoded.shape[-3 - axis],)
        if others is None:
            scales = tl.full((*rows, (decoded.shape[axis] + 31) // 32), 127, tl.uint8)
        else:
            one: tl.constexpr = 1 if others.dtype.is_floating() else 127
            scales = tl.full((*rows, others.shape[-1]), one, tl.float32).to(others.dtype)
    return tl._microscaled(decoded, codes, scales, format, axis)


@triton.jit
def dot_scaled(
    lhs,
    lhs_scale,
    lhs_format,
    rhs,
    rhs_scale,
    rhs_format,
    acc=None,
    fast_math=False,
    lhs_k_pack=True,
    rhs_k_pack=True,
    out_dtype=tl.float32,
):
    tl.static_assert(out_dtype == tl.float32, "out_dtype must be tl.float32")
    has_axes: tl.constexpr = len(lhs.shape) in (2, 3) and len(rhs.shape) in (2, 3)
    tl.static_assert(has_axes, "the operands must have two or three axes")
    type: tl.constexpr = tl.float16 if "fp16" in (lhs_format, rhs_format) else tl.bfloat16
    a = _decode_operand(lhs, lhs_scale, lhs_format, lhs_k_pack, type)
    b = _decode_operand(rhs.T, rhs_scale, rhs_format, rhs_k_pack, type).T
    narrow: tl.constexpr = ("e4m3", "e5m2", "e2m1")
    if lhs_format in narrow and (lhs_k_pack or lhs_format != "e2m1"):
        a = _offer_codes(a, lhs, lhs_scale, rhs_scale, lhs_format, -1)
    if rhs_format in narrow and (rhs_k_pack or rhs_format != "e2m1"):
        b = _offer_codes(b, rhs, rhs_scale, lhs_scale, rhs_format, -2)
    return tl.dot(a, b, acc)
