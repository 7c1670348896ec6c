"""A block that TMA copies is read both as it is and in another layout, right after its load."""

import ridge
import ridge.language as tl

ARRAYS = {
    "x_uint64": ("uint64", 4096, 0),
    "out0": ("uint64", 1024, 0),
    "out1": ("float32", 4096, 0),
}
ARGUMENTS = [(37,)]
GRID = (1,)
OPTIONS = {"num_warps": 4}


@ridge.jit
def kernel(x_uint64, out0, out1, stride, ON_GPU: tl.constexpr):
    block = tl.make_tensor_descriptor(x_uint64, [40, 40], [stride, 1], [16, 64]).load([0, 0])
    i, j = tl.arange(0, 16)[:, None], tl.arange(0, 64)[None, :]
    tl.atomic_max(out0 + i + j * 16, block)
    tl.store(out1 + i * stride + j, block.to(tl.float32), mask=j < stride)
