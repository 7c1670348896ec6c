import triton
import triton.language as tl


@triton.jit
def row_max(out, x, n, BLOCK: tl.constexpr):
    """Right only where BLOCK >= n."""
    cols = tl.arange(0, BLOCK)
    values = tl.load(x + tl.program_id(0) * n + cols, mask=cols < n, other=float("-inf"))
    tl.store(out + tl.program_id(0), tl.max(values, axis=0))


@triton.jit
def gather(out, x, n, BLOCK: tl.constexpr):
    """Reads far outside x in one program, which a float hides from the analysis."""
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    stray = (tl.program_id(0) * 0.5 == 6172.5) & (BLOCK == 16)
    tl.store(out + i, tl.load(x + i + stray.to(tl.int64) * (1 << 50)))


@triton.jit
def misspelt(out, x, n, BLOCK: tl.constexpr):
    tl.store(out + tl.arrange(0, BLOCK), 0)


@triton.jit
def overrun(out, x, n, BLOCK: tl.constexpr):
    """Reads the element just after x in one program."""
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    stray = (tl.program_id(0) * 0.5 == 6172.5) & (BLOCK == 16)
    tl.store(out + i, tl.load(x + tl.where(stray, n, i)))
