import ridge
import ridge.language as tl

ARRAYS = {
    "table": ("int32", 64, 0),
    "x_float32": ("float32", 131072, 0),
    "out7": ("float32", 48, 0),
}
ARGUMENTS = [(16, 1, 64, 4), (48, 1, 64, 0)]
GRID = None
OPTIONS = {
    "num_warps": 1,
    "num_stages": 1,
    "disabled_optimisations": [],
    "specialise_warps": False,
    "num_ctas": 1,
}
IS_MODELLED, IS_RESIDENT = False, False


@ridge.jit
def kernel(table, x_float32, out7, n, stride, pitch, iterations, ON_GPU: tl.constexpr):
    pid = tl.program_id(0)
    v1 = tl.load(table + (0 + tl.arange(0, 1)) % 64)
    v2 = 0 + tl.arange(0, 4)
    v3 = 0 + tl.arange(0, 4)
    v4 = 0 + tl.arange(0, 2)
    v5 = tl.load(
        x_float32
        + v1[:, None, None, None] * 32
        + v2[None, :, None, None] * 16
        + v3[None, None, :, None] * pitch
        + v4[None, None, None, :] * 1
    )
    v6 = tl.sum(v5, 0).to(tl.float32)
    v7 = tl.split(v6)[0]
    v8 = tl.arange(0, 4)
    v9 = tl.arange(0, 4)
    tl.store(out7 + pid * 16 + v8[:, None] * 4 + v9[None, :] * 1, v7, mask=None)
