"""A nest defines the offsets of a load that it also prefetches for."""

import ridge
import ridge.language as tl

ARRAYS = {
    "table": ("int32", 64, 0),
    "x_float32": ("float32", 131072, 0),
    "out9": ("float32", 300, 0),
    "out18": ("float32", 1200, 0),
}
ARGUMENTS = [(37, 37, 144, 3), (1100, 13, 16, 9)]
GRID = (300,)
OPTIONS = {
    "num_warps": 1,
    "num_stages": 1,
    "disabled_optimisations": ["licm", "fuse", "sum-early"],
    "specialise_warps": False,
    "num_ctas": 1,
}
IS_MODELLED, IS_RESIDENT = False, False


@ridge.jit
def kernel(table, x_float32, out9, out18, n, stride, pitch, iterations, ON_GPU: tl.constexpr):
    pid = tl.program_id(0)
    v10 = (pid).to(tl.int64)
    v11 = n
    v12 = v10 + tl.arange(0, 4)[:, None] * 5
    v13 = tl.arange(0, 32)[None, :]
    v14 = tl.full([4], 0, tl.float32)
    for k14 in range(0, v11, 32):
        v15 = k14 + v13
        v16 = v15 < v11
        v17 = tl.load(x_float32 + (v12 * stride + v15 // 49 * 60 + v15 % 49), v16, 0).to(tl.float32)
        v18 = (tl.where(v15 + 2147483600 < 2147483620, v17 + 1, 0)).to(tl.float32)
        v14 = v14 + tl.sum(v18, 1)
    tl.store(out18 + v10 * 4 + tl.arange(0, 4), v14, None)
