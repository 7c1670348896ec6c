import ridge
import ridge.language as tl

ARRAYS = {
    "table": ("int32", 64, 0),
    "x_float32": ("float32", 131072, 0),
    "x_int32": ("int32", 131072, 0),
    "out7": ("float32", 20000, 0),
}
ARGUMENTS = [(765, 37, 144, 2), (693, 131, 144, 2)]
GRID = (3,)
OPTIONS = {
    "num_warps": 1,
    "num_stages": 1,
    "disabled_optimisations": [],
    "specialise_warps": False,
    "num_ctas": 1,
}
IS_MODELLED, IS_RESIDENT = False, False


@ridge.jit
def kernel(table, x_float32, x_int32, out7, n, stride, pitch, iterations, ON_GPU: tl.constexpr):
    pid = tl.program_id(0)
    v1 = pid * 256 + tl.arange(0, 256)
    v2 = v1 < n
    v4 = tl.load(x_float32 + (tl.load(table + (pid) % 64) * 200 + tl.arange(0, 256)), None).to(
        tl.float32
    )
    v5 = (tl.load(x_int32 + v1 // stride, None) & 31) * 200 + 0
    v6 = v5
    v7 = v4.to(tl.int32).to(tl.float32)
    tl.atomic_add(out7 + v6, v7, v2)
