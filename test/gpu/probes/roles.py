"""Warp specialisation: rings of mbarriers, `setmaxnreg`, named barriers and turns."""

import numpy as np
from harness import load_kernel
from numpy.testing import assert_allclose, assert_array_equal

import ridge
import ridge.language as tl
from probes.data import integers, product
from probes.tma import MAPS


def persistent_matmul(launch, maps, k=208, tile=(128, 128, 64), **options):
    """Two programs take nine tiles. TMA cannot address rows whose length is no multiple of 8."""
    m, n = 304, 272
    a, b = integers(m, k, dtype=np.float16), integers(n, k, dtype=np.float16)
    c = np.full((m, n), np.nan, np.float16)
    kernel = load_kernel("bench/production/persistent_gemm.py")
    options = {"FLATTEN": False, "SPECIALISE": True, "disabled_optimisations": MAPS[maps]} | options
    compiled = launch(kernel, (2,), a, b, c, m, n, k, *tile, 2, **options)
    assert_array_equal(c, product(a, b.T))
    return compiled


def edit_persistent_matmul(launch, edit):
    """Runs it, and then in the emulator runs what `edit` makes of its PTX."""

    def launch_edited(kernel, grid, *args, **meta):
        compiled = launch(kernel, grid, *args, **meta)
        about, passed = compiled.metadata, [*args[:3], *map(np.int32, args[3:6])]
        ptx = edit(compiled.asm["ptx"])
        ridge.emulator.launch(ptx, about.name, grid, 32 * about.num_warps, about.shared, passed)

    persistent_matmul(launch_edited, "host_maps", 192, tile=(128, 128, 32))


@ridge.jit
def gathered_matmul(a, rows, b, c, K, M: tl.constexpr, N: tl.constexpr, STEP: tl.constexpr):
    left = a + tl.load(rows + tl.arange(0, M))[:, None] * K + tl.arange(0, STEP)
    right = b + tl.arange(0, STEP)[:, None] * N + tl.arange(0, N)
    total = tl.zeros((M, N), tl.float32)
    for k in tl.range(0, K, STEP, warp_specialize=True):
        total = tl.dot(
            tl.load(left + k),
            tl.load(right + k * N, mask=k + tl.arange(0, STEP)[:, None] < K),
            total,
        )
    tl.store(c + tl.arange(0, M)[:, None] * N + tl.arange(0, N), total)


def gathered_rows(launch, m, n, warps, k=192):
    """`cp.async` and TMA fill the same stage."""
    a, b = integers(m + 9, k, dtype=np.float16), integers(k, n, dtype=np.float16)
    rows = np.random.default_rng(m).permutation(m + 9)[:m].astype(np.int32)
    c = np.ones((m, n), np.float32)
    compiled = launch(gathered_matmul, (1,), a, rows, b, c, k, m, n, 32, num_warps=warps)
    assert_array_equal(c, product(a[rows], b))
    return compiled


def attention_in_turns(launch, causal, length=300, tile=(128, 64), **options):
    rng = np.random.default_rng(length)
    q, k, v = rng.standard_normal((3, 1, length, 64)).astype(np.float16)
    out, grid = np.ones_like(q), (ridge.cdiv(length, tile[0]), 1)
    arguments = out, q, k, v, length, length * 64, 64, 0.125, 64, *tile, causal
    options = {"specialise_warps": True, "num_warps": 8} | options
    compiled = launch(load_kernel("kernels/attention.py"), grid, *arguments, **options)
    scores = product(q[0], k[0].T) * 0.125
    weights = np.tril(np.exp(scores), 0 if causal else length)
    assert_allclose(out[0], weights / weights.sum(1, keepdims=True) @ v[0], atol=3e-3)
    return compiled


CASES = {
    persistent_matmul: [("host_maps",), ("own_maps",), ("host_maps", 76)],
    gathered_rows: [(128, 128, 8), (64, 32, 4)],
    attention_in_turns: [(False,), (True,)],
}
