"""The neutral element of a maximum is asked of an op on tiles of integers."""

import ridge
import ridge.language as tl

ARRAYS = {"table": ("int32", 64, 0), "x_int32": ("int32", 131072, 0), "out9": ("int32", 300, 0)}
ARGUMENTS = [(37, 37, 144, 3), (1100, 13, 16, 9)]
GRID = (300,)
OPTIONS = {
    "num_warps": 1,
    "num_stages": 1,
    "disabled_optimisations": [],
    "specialise_warps": False,
    "num_ctas": 1,
}
IS_MODELLED, IS_RESIDENT = False, False


@ridge.jit
def kernel(table, x_int32, out9, n, stride, pitch, iterations, ON_GPU: tl.constexpr):
    pid = tl.program_id(0)
    v1 = pid
    v2 = n
    v3 = v1 + tl.arange(0, 1)[:, None] * 5
    v4 = tl.arange(0, 32)[None, :]
    v5 = tl.full([1, 32], 0, tl.int32)
    for k5 in range(0, v2, 32):
        v6 = k5 + v4
        v7 = v6 < v2
        v8 = tl.load(x_int32 + (v3 * stride + v6), v7, 0).to(tl.int32)
        v9 = (v8).to(tl.int32)
        v5 = tl.where(v7, tl.maximum(v5, v9), v5)
    tl.store(out9 + v1 * 1 + tl.arange(0, 1), tl.max(v5, 1), None)
