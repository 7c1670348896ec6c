"""Flattening makes a TMA box's row a loop-carried value, and pipelining then rebuilds the loop."""

import ridge
import ridge.language as tl

ARRAYS = {"out": ("float32", 24576, 0), "x": ("float16", 163840, 0)}
ARGUMENTS = [(3,), (0,)]
GRID = (2,)
OPTIONS = {"num_warps": 8, "num_stages": 1, "disabled_optimisations": ["specialise"]}
IS_MODELLED, IS_RESIDENT = False, False


@ridge.jit
def kernel(out, x, iterations, ON_GPU: tl.constexpr):
    pid, rows, columns = tl.program_id(0), tl.arange(0, 128)[:, None], tl.arange(0, 32)[None, :]
    blocks = tl.make_tensor_descriptor(x, [320, 304], [512, 1], [32, 32])
    for tile in tl.range(3 - pid, flatten=True):
        top = (tile + pid) * 16
        acc = tl.zeros([128, 32], tl.float32)
        for step in range(iterations):
            lhs = tl.load(x + (top + rows) * 512 + step % 2 * 32 + columns)
            acc = tl.dot(lhs, blocks.load([top, step % 2 * 32]).T, acc)
        tl.store(out + ((pid * 3 + tile) * 128 + rows) * 32 + columns, acc)
