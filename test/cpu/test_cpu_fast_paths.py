"""The paths that only large, misaligned or overlapping buffers reach on the CPU."""

import harness
import ml_dtypes
import numpy as np
import pytest

import ridge
import ridge.language as tl

pytestmark = pytest.mark.parametrize("device", ["cpu:avx512", "cpu:avx2"])


@ridge.jit
def centre(out, x, pitch, first, end, ROWS: tl.constexpr, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)[None, :]
    offsets = (tl.program_id(0) * ROWS + tl.arange(0, ROWS))[:, None] * pitch + columns
    values = tl.load(x + offsets, mask=columns < end, other=0).to(tl.int32)
    kept = values % 5 + columns % 3
    result = kept - tl.max(kept, axis=1)[:, None] + values
    tl.store(out + offsets, result, mask=(columns >= first) & (columns < end))


@ridge.jit
def increment(out, x, row_stride, ROWS: tl.constexpr, BLOCK: tl.constexpr):
    offsets = tl.arange(0, ROWS)[:, None] * row_stride + tl.arange(0, BLOCK)[None, :]
    tl.store(out + offsets, tl.load(x + offsets) + 1)


@ridge.jit
def checked_read(out, x, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.device_assert(i < n, "past the end")
    tl.store(out + i, tl.load(x + i))


@pytest.mark.parametrize("dtype", [np.int8, np.float16, np.float32, np.int64])
def test_large_outputs_stream_at_any_alignment(launch, dtype):
    pitch, first, end = 1021, 3, 1003
    rows = (17 << 20) // (pitch * np.dtype(dtype).itemsize) // 2 * 2
    x = np.resize(np.arange(97, dtype=np.int16), (rows, pitch))
    out = np.full(x.shape, 7, dtype)
    kept = x[:, :end] % 5 + np.arange(end, dtype=np.int16) % 3
    want = out.copy()
    want[:, first:end] = (kept - kept.max(1, keepdims=True) + x[:, :end])[:, first:]
    compiled = launch(centre, (rows // 2,), out, x.astype(dtype), pitch, first, end, 2, 1024)
    assert np.array_equal(out, want)
    if "ymm" in compiled.asm["asm"] or "zmm" in compiled.asm["asm"]:
        assert "movnt" in compiled.asm["asm"]


@pytest.mark.parametrize(
    ("shift", "row_stride"), [(0, 256), (1, 256), (100, 256), (0, 100), (0, 0)]
)
def test_a_load_sees_its_whole_tile_before_the_store(launch, shift, row_stride):
    memory = np.arange(1200, dtype=np.float32)
    offsets = np.arange(4)[:, None] * row_stride + np.arange(256)
    want = memory.copy()
    want[offsets + shift] = memory[offsets] + 1
    launch(increment, (1,), memory[shift:], memory, row_stride, 4, 256)
    np.testing.assert_array_equal(memory, want)


@pytest.mark.parametrize("form", ["NN", "NT", "TN"])
@pytest.mark.parametrize("dtype", [np.float32, ml_dtypes.bfloat16, np.int8, np.float64])
def test_every_edge_of_the_micro_kernels(launch, dtype, form):
    matmul, rng = harness.load_kernel("kernels/matmul.py"), np.random.default_rng(3)
    reach = 128 if dtype == np.int8 else 8
    for m, n, k in [(32 + m, 113 + 9 * m, 61 + m) for m in (1, 2, 3, 4, 5, 6, 31)]:
        a, b = (
            np.asarray(rng.integers(-reach, reach, shape), dtype, order="C" if side == "N" else "F")
            for shape, side in zip([(m, k), (k, n)], form, strict=True)
        )
        c = np.zeros((m, n), np.int32)
        strides = [stride // x.itemsize for x in (a, b, c) for stride in x.strides]
        launch(matmul, (2 * ridge.cdiv(n, 128),), a, b, c, m, n, k, *strides, 32, 128, 32, 8)
        np.testing.assert_array_equal(c, a.astype(np.int64) @ b.astype(np.int64))


def test_a_failed_assertion_stops_its_program(launch):
    x, out = np.ones(100, np.float32), np.zeros(100, np.float32)
    with pytest.raises(ridge.KernelFault, match=r"past the end, in program \(1, 0, 0\)"):
        launch(checked_read, (2,), out, x, 100, 64, debug=True)
