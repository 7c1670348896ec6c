import triton
import triton.language as tl


@triton.jit
def bias_gelu(out, x, bias, N, BLOCK: tl.constexpr):
    """out[M, N] = gelu(x[M, N] + bias[N]), row-major. Grid: (M, cdiv(N, BLOCK))."""
    cols = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    inside = cols < N
    offsets = tl.program_id(0).to(tl.int64) * N + cols
    z = tl.load(x + offsets, mask=inside).to(tl.float32)
    z += tl.load(bias + cols, mask=inside)
    tl.store(out + offsets, 0.5 * z * (1 + tl.erf(z * 0.7071067811865476)), mask=inside)
