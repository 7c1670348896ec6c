"""Dots on the emulated GPUs. Inputs are small integers, so any order of summing is exact."""

import ml_dtypes
import numpy as np
import pytest
from harness import load_kernel

import ridge
import ridge.language as tl

pytestmark = pytest.mark.parametrize("device", ["emu:sm_80", "emu:sm_90"])

EXPECTED = {
    "reordered": lambda a, b, c, table: a @ b,
    "transposed_b": lambda a, b, c, table: a @ b,
    "wrapped_rows": lambda a, b, c, table: a @ b,
    "gathered_rows": lambda a, b, c, table: a[table] @ b,
    "fused_epilogue": lambda a, b, c, table: np.maximum(a @ b + table[:, None], 0) + c,
    "two_dots": lambda a, b, c, table: a @ b - 2 * a @ b[::-1],
    "dequantised": lambda a, b, c, table: a @ (2 * b - 1),
}

# On sm_90: how many loads use TMA, and the arrays of those that a remark says cannot. TMA cannot
# address wrapped, gathered or reversed rows, and is not wanted for a tile that threads convert.
TMA_USE = {
    "reordered": (2, []),
    "transposed_b": (2, []),
    "wrapped_rows": (0, ["a", "b"]),
    "gathered_rows": (0, ["a", "b"]),
    "fused_epilogue": (0, ["a", "b"]),
    "two_dots": (2, ["b"]),
    "dequantised": (1, []),
}


def run_variant(launch, name, dtype, sizes, tile, **options):
    m, n, k = sizes
    rng = np.random.default_rng(0)
    a, b, c = (rng.integers(-3, 4, shape) for shape in [(m, k), (k, n), (m, n)])
    table = rng.integers(0, m, m, dtype=np.int32)
    stored_b = (b.T if name == "transposed_b" else b).astype(dtype, order="C")
    out = c.astype(np.int32 if dtype == np.int8 else np.float32)
    kernel = load_kernel("test/kernels/matmul_variants.py", name)
    grid = (ridge.cdiv(m, tile[0]), ridge.cdiv(n, tile[1]))
    compiled = launch(kernel, grid, a.astype(dtype), stored_b, out, table, *sizes, *tile, **options)
    np.testing.assert_array_equal(out, EXPECTED[name](a, b, c, table))
    return compiled


@pytest.mark.parametrize("name", EXPECTED)
def test_variants_take_the_fast_path(launch, device, name):
    compiled = run_variant(launch, name, np.float16, (80, 48, 112), (64, 32, 32))
    num_tma_loads, declined = TMA_USE[name] if device == "emu:sm_90" else (0, [])
    remarks = sorted(text.partition("remark: ")[2].partition(":")[0] for text in compiled.remarks)
    assert remarks == [f"this load through '{array}' does not use TMA" for array in declined]
    # With three stages, a load is issued twice before the loop and once in it.
    assert compiled.asm["ptx"].count("cp.async.bulk.tensor") == 3 * num_tma_loads
    assert "cp.async.cg" in compiled.asm["ptx"]
    assert ("wgmma" if device == "emu:sm_90" else "ldmatrix") in compiled.asm["ptx"]


@pytest.mark.parametrize("name", ["transposed_b", "wrapped_rows"])
@pytest.mark.parametrize(
    "dtype, tile, warps, stages",
    [
        (ml_dtypes.bfloat16, (64, 128, 64), 8, 2),
        (np.float16, (128, 16, 16), 8, 5),
        (np.float32, (64, 32, 16), 4, 3),
        (np.int8, (64, 64, 32), 4, 4),
        (np.int8, (16, 32, 64), 2, 1),
    ],
)
def test_types_and_tiles(launch, name, dtype, tile, warps, stages):
    run_variant(launch, name, dtype, (80, 144, 80), tile, num_warps=warps, num_stages=stages)


@pytest.mark.parametrize(
    "optimisation",
    ["tensor-cores", "wgmma", "pipeline", "prefetch", "matrix-moves", "vectorise", "views"],
)
def test_results_do_not_depend_on_optimisations(launch, optimisation):
    off = {"disabled_optimisations": [optimisation]}
    run_variant(launch, "reordered", np.float16, (48, 32, 80), (64, 16, 32), **off)


@ridge.jit
def padded_rows(a, b, c, K, STRIDE: tl.constexpr):
    i = tl.arange(0, 64)
    acc = tl.zeros((64, 64), tl.float32)
    for k in range(0, K, 64):
        at = i[:, None] * STRIDE + k + i[None, :]
        inside = k + i[None, :] < K
        acc = tl.dot(tl.load(a + at, inside), tl.trans(tl.load(b + at, inside)), acc)
    tl.store(c + i[:, None] * 64 + i[None, :], acc)


@pytest.mark.parametrize("k", [0, 3, 131])
@pytest.mark.parametrize("off", [[], ["tma"]])
def test_copies_stop_within_a_vector(launch, k, off):
    a, b = np.random.default_rng(1).integers(-3, 4, (2, 64, 144))
    c = np.ones((64, 64), np.float32)
    arguments = a.astype(np.float16), b.astype(np.float16), c, k, 144
    compiled = launch(padded_rows, (1,), *arguments, disabled_optimisations=off)
    np.testing.assert_array_equal(c, a[:, :k] @ b[:, :k].T)
    assert ("cp.async.cg" if off else "cp.async.") in compiled.asm["ptx"]


@ridge.jit
def chain(x, y, z, out, S: tl.constexpr):
    at = tl.arange(0, S)[:, None] * S + tl.arange(0, S)[None, :]
    inner = tl.dot(tl.load(x + at), tl.load(y + at))
    tl.store(out + at, tl.dot(inner.to(z.dtype.element_ty), tl.load(z + at)))


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_chained_dots_stay_in_registers(launch, device, dtype):
    x, y, z = np.random.default_rng(2).integers(-2, 3, (3, 64, 64))
    out = np.zeros((64, 64), np.float32)
    compiled = launch(chain, (1,), x.astype(dtype), y.astype(dtype), z.astype(dtype), out, 64)
    np.testing.assert_array_equal(out, x @ y @ z)
    if dtype == np.float16 or device == "emu:sm_80":
        # One before each dot, and those around the output's way to whole rows.
        ptx = compiled.asm["ptx"]
        assert ptx[: ptx.rindex("mma")].count("bar.sync") <= 3


@ridge.jit
def precise(a, b, c, K, PRECISION: tl.constexpr):
    i, k = tl.arange(0, 64), tl.arange(0, 16)
    total = tl.zeros((64, 64), tl.float32)
    for start in range(0, K, 16):
        lhs = tl.load(a + i[:, None] * K + start + k)
        rhs = tl.load(b + (start + k)[:, None] * 64 + i)
        total = tl.dot(lhs, rhs, total, input_precision=PRECISION)
    tl.store(c + i[:, None] * 64 + i, total)


@pytest.mark.parametrize("precision", ["tf32x3", "bf16x3", "bf16x6"])
def test_three_products_come_close_to_fp32(launch, precision):
    a, b = np.random.default_rng(0).uniform(-1, 1, (2, 64, 64)).astype(np.float32)
    a[1, 2], b[3, 4], a[5], a[5, 6] = np.inf, -np.inf, 0, np.finfo(np.float32).max
    a.view(np.uint32)[7, 8] = 0x7FFFFFFF
    c = np.ones((64, 64), np.float32)
    compiled = launch(precise, (1,), a, b, c, 64, precision)
    assert (".tf32" in compiled.asm["ptx"]) == (precision != "bf16x6")
    with np.errstate(invalid="ignore"):
        expected = a.astype(np.float64) @ b
    # The largest number cannot be rounded, so it has only the precision of tf32.
    np.testing.assert_allclose(c[5], expected[5], rtol=2e-3)
    np.testing.assert_allclose(np.delete(c, 5, 0), np.delete(expected, 5, 0), rtol=0, atol=5e-6)
