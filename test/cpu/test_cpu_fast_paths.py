"""The paths that only large, misaligned or overlapping buffers reach on the CPU."""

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
def copy_strided(out, x, n, STRIDE: tl.constexpr, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + STRIDE * i, tl.load(x + STRIDE * i, mask=i < n - 1, other=5), mask=i < n)


@ridge.jit
def checked_read(out, x, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.device_assert(i < n, "past the end")
    tl.store(out + i, tl.load(x + i))


@pytest.mark.parametrize("dtype", [np.int8, np.float16, np.float32, np.int64])
def test_large_outputs_are_stored_non_temporally_at_any_alignment(launch, dtype):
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


@ridge.jit
def gather_rows(out, table, index, width):
    rows = tl.program_id(0) * 8 + tl.arange(0, 8)[:, None]
    columns = tl.program_id(1) * 128 + tl.arange(0, 128)[None, :]
    values = tl.load(table + tl.load(index + rows) * width + columns, columns < width)
    tl.store(out + rows * width + columns, values, columns < width)


def test_gathered_rows_are_stored_non_temporally(launch):
    table, index = np.arange(7 * 1021, dtype=np.int32).reshape(7, -1), np.arange(4400) * 5 % 7
    out = np.zeros((4400, 1021), np.int32)
    compiled = launch(gather_rows, (550, 8), out, table, np.int32(index), 1021)
    assert np.array_equal(out, table[index])
    assert not any("non-temporal" in remark for remark in compiled.remarks)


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


@pytest.mark.parametrize("dtype", [np.int8, np.float32])
@pytest.mark.parametrize("stride", [2, 3])
def test_small_strides_leave_the_gaps_alone(launch, stride, dtype):
    n = 77
    x = (np.arange((n - 1) * stride + 1) % 100).astype(dtype)
    out, want = np.full_like(x, -1), np.full_like(x, -1)
    want[::stride] = np.append(x[::stride][:-1], 5)
    launch(copy_strided, (2,), out, x, n, stride, 64)
    np.testing.assert_array_equal(out, want)


def test_a_failed_assertion_stops_its_program(launch):
    x, out = np.ones(100, np.float32), np.zeros(100, np.float32)
    with pytest.raises(ridge.KernelFault, match=r"past the end, in program \(1, 0, 0\)"):
        launch(checked_read, (2,), out, x, 100, 64, debug=True)


@ridge.jit
def subtract_mean(out, mean, x, BLOCK: tl.constexpr):
    values = tl.load(x + tl.arange(0, BLOCK))
    average = tl.sum(values) / BLOCK
    tl.store(mean, average)
    tl.store(out + tl.arange(0, BLOCK), values - average)


@pytest.mark.parametrize("place", [3, 70, 140])
def test_a_statistic_is_stored_after_the_loads_and_before_the_result(launch, place):
    memory = np.arange(150, dtype=np.float32)
    want = memory.copy()
    want[place] = 31.5
    want[64:128] = np.arange(64) - 31.5
    launch(subtract_mean, (1,), memory[64:128], memory[place : place + 1], memory[:64], 64)
    np.testing.assert_array_equal(memory, want)


@ridge.jit
def reduce_padded(out, x, n, other, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    values = tl.load(x + i, i < n, other)
    tl.store(out, tl.sum(values))
    tl.store(out + 1, tl.max(tl.load(x + i, i < n, other) + (i & 512)))


@pytest.mark.parametrize("other", [0.0, 2.0])
def test_padding_counts_in_a_reduction_as_often_as_it_occurs(launch, other):
    out = np.empty(2, np.float32)
    launch(reduce_padded, (1,), out, np.ones(100, np.float32), 100, other, 1024)
    np.testing.assert_array_equal(out, [100 + 924 * other, 512 + other])
