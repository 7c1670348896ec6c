"""`tl.dot_scaled`, for the microscaling formats of the OCP's MX specification."""

import triton
import triton.language as tl


@triton.jit
def _decode_e2m1(codes):
    """In fp16's lowest exponents the bits mean the same number, over the difference in bias."""
    codes = codes.to(tl.uint16)
    return ((codes & 8) << 12 | (codes & 7) << 9).to(tl.float16, bitcast=True) * 2.0**14


@triton.jit
def _unpack_e2m1(pairs, axis: tl.constexpr):
    """Each byte holds two neighbours along `axis`, -1 or -2, the first in its low half."""
    pairs = pairs.to(tl.uint8, bitcast=True)
    rows: tl.constexpr = pairs.shape[-2] * (2 if axis == -2 else 1)
    columns: tl.constexpr = pairs.shape[-1] * (2 if axis == -1 else 1)
    codes = tl.join(pairs & 15, pairs >> 4)
    if axis == -2:
        codes = codes.trans()
    return _decode_e2m1(codes.reshape(*pairs.shape[:-2], rows, columns))


@triton.jit
def _decode_elements(x, format: tl.constexpr, packed_axis: tl.constexpr):
    tl.static_assert(len(x.shape) in (2, 3), "the operands must have two or three axes")
    if format == "e2m1":
        return _unpack_e2m1(x, packed_axis)
    formats: tl.constexpr = ("e4m3", "e5m2", "bf16", "fp16")
    types: tl.constexpr = (tl.float8e4nv, tl.float8e5, tl.bfloat16, tl.float16)
    for name, type in zip(formats, types):  # noqa: B905
        if format == name:
            return x.to(type, bitcast=True)
    tl.static_assert(False, f"a format is e2m1, e4m3, e5m2, bf16 or fp16, not {format}")


@triton.jit
def _spread_scales(scales, rows: tl.constexpr, depth: tl.constexpr):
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
    return (
        factors.expand_dims(-1).broadcast_to(*rows, groups, depth // groups).reshape(*rows, depth)
    )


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
    a = _decode_elements(lhs, lhs_format, -1 if lhs_k_pack else -2)
    b = _decode_elements(rhs, rhs_format, -2 if rhs_k_pack else -1)
    if lhs_scale is not None:
        a = a.to(tl.float32) * _spread_scales(lhs_scale, a.shape[:-1], a.shape[-1])
    if rhs_scale is not None:
        b = b.to(tl.float32) * _spread_scales(rhs_scale, b.shape[:-2] + b.shape[-1:], b.shape[-2]).T
    type: tl.constexpr = tl.float16 if "fp16" in (lhs_format, rhs_format) else tl.bfloat16
    return tl.dot(a.to(type), b.to(type), acc)
