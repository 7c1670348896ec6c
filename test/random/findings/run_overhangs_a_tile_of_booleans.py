"""The last vector of a run reaches past a stored mask, into the next tile of the arena."""

import ridge
import ridge.language as tl

ARRAYS = {"x_float32": ("float32", 131072, 0), "out7": ("float32", 768, 0)}
ARGUMENTS = [(765, 37, 144, 2), (693, 131, 144, 2)]
OPTIONS = {
    "num_warps": 1,
    "num_stages": 1,
    "disabled_optimisations": ["views"],
    "specialise_warps": False,
}
IS_MODELLED, IS_RESIDENT = False, False


@ridge.jit
def kernel(x_float32, out7, n, stride, pitch, iterations, ON_GPU: tl.constexpr):
    pid = tl.program_id(0)
    v1 = pid * 256 + tl.arange(0, 256)
    v2 = v1 < n
    v3 = v1 // stride
    v4 = tl.load(x_float32 + (v3), (v1 >= 70) & (v1 < n - 9), 0).to(tl.float32)
    for step in range(iterations):
        v5 = v1 + step * 33
        v6 = v5 // stride
        v7 = tl.load(x_float32 + (v6), (v1 >= 70) & (v1 < n - 9), 0).to(tl.float32)
        v4 += v7
    tl.store(out7 + v1, v4, v2)
