import triton
import triton.language as tl


@triton.jit
def sum(total, x, n, BLOCK: tl.constexpr):
    """total[0] += sum(x). Grid: (cdiv(n, BLOCK),)."""
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(x + i, mask=i < n, other=0.0).to(tl.float32)
    tl.atomic_add(total, tl.sum(values, axis=0), sem="relaxed")
