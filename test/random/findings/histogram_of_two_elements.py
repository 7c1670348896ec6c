"""With AVX-512, LLVM took both lanes of the elements' bins for the first one's."""

import ridge
import ridge.language as tl

ARRAYS = {"out": ("int32", 16, 0)}
ARGUMENTS = [(16,), (48,)]
OPTIONS = {}


@ridge.jit
def kernel(out, n, ON_GPU: tl.constexpr):
    pid, i = tl.program_id(0), tl.arange(0, 2)
    x = (pid - pid * 32 - i).to(tl.float32)
    most = tl.max(tl.where(i < n - pid * 16, x, float("-inf")), 0, keep_dims=True)
    bins = (x - tl.where(tl.abs(most) < 1e9, most, 1)).to(tl.int32) & 1
    tl.store(out + pid * 2 + i, tl.histogram(bins, 2), mask=i < n)
