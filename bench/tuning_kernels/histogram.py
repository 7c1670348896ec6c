import triton
import triton.language as tl


@triton.jit
def histogram(counts, x, n, BINS: tl.constexpr, BLOCK: tl.constexpr, STEPS: tl.constexpr):
    """Adds to counts[b] how many elements of `x` equal b. A program takes STEPS blocks."""
    total = tl.zeros((BINS,), tl.int32)
    for step in range(STEPS):
        places = (tl.program_id(0) * STEPS + step) * BLOCK + tl.arange(0, BLOCK)
        total += tl.histogram(tl.load(x + places, mask=places < n, other=0), BINS, mask=places < n)
    tl.atomic_add(counts + tl.arange(0, BINS), total)
