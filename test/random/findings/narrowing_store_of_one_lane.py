import ridge
import ridge.language as tl

ARRAYS = {
    "x_float32": ("float32", 131072, 0),
    "out2": ("float32", 3, 0),
    "x_int32": ("int32", 131072, 0),
    "out9": ("float8e5", 36720, 0),
}
ARGUMENTS = [(7, 1, 64, 2), (29, 1, 64, 3)]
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
def kernel(x_float32, out2, x_int32, out9, n, stride, pitch, iterations, ON_GPU: tl.constexpr):
    pid = tl.program_id(0)
    v1 = 0 + tl.arange(0, 1)
    v2 = tl.load(x_float32 + v1 * 1)
    v3 = tl.arange(0, 1)
    tl.store(out2 + pid * 1 + v3 * 1, v2, mask=None)
    for v4_ in range(iterations):
        v5 = 0 + tl.arange(0, 1)
        v6 = 0 + tl.arange(0, 4)
        v7 = tl.load(x_int32 + v5[:, None] * pitch + v6[None, :] * 1)
        v8 = (v7.to(tl.float32)).to(tl.float32).to(tl.int32, bitcast=True)
        v9 = (v8 % 7).to(tl.float8e5)
        tl.make_tensor_descriptor(
            out9 + (pid * 5 + v4_) * 2448, [n, stride], [stride, 1], [1, 4]
        ).store([0, 0], v9)
