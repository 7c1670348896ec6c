"""On sm_100 ptxas finds no registers for the producer if the sum leaves tensor memory."""

import ridge
import ridge.language as tl

ARRAYS = {
    "out": ("float32", 65536, 0),
    "x_float16_matrix": ("float16", 163840, 0),
    "x_float32_matrix": ("float32", 163840, 0),
    "table": ("int32", 64, 0),
}
ARGUMENTS = [(40, 3), (70, 0)]
GRID = (2,)
OPTIONS = {"num_warps": 8, "num_stages": 2}


@ridge.jit
def gather(x, table, n, left, ROWS: tl.constexpr):
    rows = tl.load(table + (tl.arange(0, ROWS) + tl.program_id(0)) % 64) - 2
    return tl.make_tensor_descriptor(x, [n, 304], [512, 1], [1, 32]).gather(rows, left)


@ridge.jit
def cut(x, left, ROWS: tl.constexpr):
    rows = tl.program_id(0) * 16 + tl.arange(0, ROWS)
    return tl.load(x + rows[:, None] * 512 + (left + tl.arange(0, 32))[None, :])


@ridge.jit
def kernel(out, x_float16_matrix, x_float32_matrix, table, n, iterations, ON_GPU: tl.constexpr):
    pid, narrow, wide = tl.program_id(0), x_float16_matrix, x_float32_matrix
    acc = tl.zeros([128, 256], tl.float32)
    for step in tl.range(iterations, warp_specialize=True):
        left = step % 2 * 32
        if step % 2 == pid:
            acc = tl.dot(cut(wide, left, 128), gather(wide, table, n, left, 256).T, acc)
        acc = tl.dot(gather(narrow, table, n, left, 128), cut(narrow, left, 256).T, acc)
    tl.store(out + (pid * 128 + tl.arange(0, 128))[:, None] * 256 + tl.arange(0, 256)[None, :], acc)
