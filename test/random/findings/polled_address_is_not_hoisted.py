"""A scalar that a `while` polls is a flag even if its address is computed in the loop."""

import ridge
import ridge.language as tl

ARRAYS = {
    "sync1": ("int32", 320, 0),
    "out2": ("int32", 3072, 0),
    "x_int32": ("int32", 131072, 0),
    "out5": ("int32", 1536, 0),
}
ARGUMENTS = [(7, 16, 64, 3), (29, 16, 64, 0)]
GRID = None
OPTIONS = {
    "num_warps": 1,
    "num_stages": 1,
    "disabled_optimisations": ["licm"],
    "specialise_warps": False,
    "num_ctas": 1,
}
IS_MODELLED, IS_RESIDENT = True, True

IN_TRITON = tl.constexpr(ridge.__name__ == "triton")


@ridge.jit
def kernel(sync1, out2, x_int32, out5, n, stride, pitch, iterations, ON_GPU: tl.constexpr):
    pid = tl.program_id(0)
    v3 = tl.load(
        x_int32 + pid * 512 + tl.arange(0, 8)[:, None] * 64 + tl.arange(0, 64)[None, :] * 1
    )
    for step in range(iterations):
        tl.store(
            out2
            + (step % 2 * 3 + pid) * 512
            + tl.arange(0, 8)[:, None] * 64
            + tl.arange(0, 64)[None, :] * 1,
            v3,
        )
        tl.atomic_add(sync1 + step * 64 + tl.arange(0, 64), 1)
        while (
            tl.atomic_add(sync1 + step * 64 + 63, 0)
            if IN_TRITON
            else tl.load(sync1 + step * 64 + 63)
        ) < tl.num_programs(0):
            tl.debug_barrier()
        tl.atomic_add(sync1 + step * 64 + 63, 0)
        v4 = tl.load(
            out2
            + (step % 2 * 3 + (pid + 1) % tl.num_programs(0)) * 512
            + tl.arange(0, 8)[:, None] * 64
            + tl.arange(0, 64)[None, :] * 1
        )
        v3 = v3 * 3 + v4
    tl.store(out5 + pid * 512 + tl.arange(0, 8)[:, None] * 64 + tl.arange(0, 64)[None, :] * 1, v3)
