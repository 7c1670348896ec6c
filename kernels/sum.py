import triton
import triton.language as tl


@triton.jit
def sum(total, x, n, BLOCK: tl.constexpr, STEPS: tl.constexpr):
    """total[0] += sum(x). Grid: (cdiv(n, BLOCK * STEPS),)."""
    first = tl.program_id(0).to(tl.int64) * (BLOCK * STEPS)
    partial = tl.zeros((BLOCK,), dtype=tl.float32)
    for step in range(STEPS):
        i = first + step * BLOCK + tl.arange(0, BLOCK)
        partial += tl.load(x + i, mask=i < n, other=0.0).to(tl.float32)
    tl.atomic_add(total, tl.sum(partial, axis=0), sem="relaxed")
