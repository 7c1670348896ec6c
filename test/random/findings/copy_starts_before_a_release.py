"""A few threads copy a later iteration's indices just before the others' atomics release."""

import ridge
import ridge.language as tl

ARRAYS = {"out": ("int32", 4096, 0), "x": ("int32", 256, 1)}
ARGUMENTS = [(3,), (0,)]
GRID = (1,)
OPTIONS = {"num_warps": 8}
IS_MODELLED, IS_RESIDENT = False, False


@ridge.jit
def kernel(out, x, iterations, ON_GPU: tl.constexpr):
    i = tl.arange(0, 16)
    for step in tl.range(iterations, num_stages=3):
        columns = tl.load(x + step * 16 + i) & 15
        tl.atomic_add(out + i[:, None] * 16 + columns[None, :], 1)
