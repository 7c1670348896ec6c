"""Quantised weights: integers decoded in words, shared values loaded once, and page tables."""

import ml_dtypes
import numpy as np
import pytest

import ridge
import ridge.language as tl

pytestmark = pytest.mark.parametrize("device", ["emu:sm_80", "emu:sm_90"])


@ridge.jit
def decode(x, out, FORM: tl.constexpr):
    i = tl.arange(0, 1024)
    v = tl.load(x + i)
    if FORM == "low":
        v = v & 15
    elif FORM == "high":
        v = v >> 4 & 15
    elif FORM == "centred":
        v = (v & 127) - 64
    elif FORM == "spread":
        v = ((v & 7).to(tl.uint16) * 65 ^ 5 | 32) << 1
    elif FORM == "widened":
        v = v.to(tl.int16) ^ 1
    tl.store(out + i, v.to(out.dtype.element_ty))


DECODED = {
    "whole": lambda v: v,
    "low": lambda v: v & 15,
    "high": lambda v: v >> 4 & 15,
    "centred": lambda v: (v & 127) - v.dtype.type(64),
    "spread": lambda v: ((v & 7).astype(np.uint16) * 65 ^ 5 | 32) << 1,
    "widened": lambda v: v.astype(np.int16) ^ 1,
}


@pytest.mark.parametrize("result", [np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize("source", [np.int8, np.uint8, np.int16, np.int32, np.int64])
def test_integers_become_halves_in_pairs(launch, source, result):
    x = (np.arange(1024) * 37 - 20000).astype(source)
    for form, expected in DECODED.items():
        out = np.ones(1024, result)
        compiled = launch(decode, (1,), x, out, form)
        want = expected(x).astype(np.float32).astype(result)
        np.testing.assert_array_equal(out.view(np.uint16), want.view(np.uint16), form)
        if form in ("low", "high") or source == np.int8 and form == "whole":
            assert "16x2" in compiled.asm["ptx"] and "cvt.rn" not in compiled.asm["ptx"]


@ridge.jit
def grouped(scales, out, first, rows, columns, GROUP: tl.constexpr):
    i, j = tl.arange(0, 16)[:, None], first + tl.arange(0, 512)[None, :]
    scale = tl.load(scales + i * 64 + j // GROUP, (i < rows) & (j < columns), other=i + 0.5)
    tl.store(out + i * 512 + tl.arange(0, 512)[None, :], scale)


@pytest.mark.parametrize("first, columns, group", [(0, 496, 16), (32, 96, 64), (0, 301, 16)])
def test_a_shared_value_is_loaded_once(launch, first, columns, group):
    scales = np.random.default_rng(0).random((16, 64), np.float32)
    out = np.zeros((16, 512), np.float32)
    launch(grouped, (1,), scales, out, first, 13, columns, group)
    i, j = np.arange(16)[:, None], first + np.arange(512)
    want = np.where((i < 13) & (j < columns), scales[i, j // group], i + 0.5)
    np.testing.assert_array_equal(out, want)


@ridge.jit
def scaled_columns(a, b, scales, c, K):
    i, n = tl.arange(0, 64), tl.program_id(0) * 128 + tl.arange(0, 128)
    acc = tl.zeros((64, 128), tl.float32)
    for k in range(0, K, 64):
        x = tl.load(a + i[:, None] * K + k + i[None, :])
        y = tl.load(b + (k + i[:, None]) * 256 + n[None, :])
        acc += tl.dot(x, y) * tl.load(scales + k // 64 * 2 + n // 128)[None, :]
    tl.store(c + i[:, None] * 256 + n[None, :], acc)


def test_the_scale_of_a_block_takes_one_load(launch):
    rng = np.random.default_rng(1)
    a, b, scales = (rng.integers(-2, 3, shape) for shape in [(64, 192), (192, 256), (3, 2)])
    c = np.zeros((64, 256), np.float32)
    arrays = a.astype(np.float16), b.astype(np.float16), scales.astype(np.float32)
    compiled = launch(scaled_columns, (2,), *arrays, c, 192)
    np.testing.assert_array_equal(c, a @ (b * np.kron(scales, np.ones((64, 128)))))
    assert compiled.asm["ptx"].count("ld.global") == 1


@ridge.jit
def paged(a, pages, table, c, length, ROWS: tl.constexpr):
    i, j = tl.arange(0, ROWS), tl.arange(0, 64)
    left = tl.load(a + i[:, None] * 64 + j[None, :])
    acc = tl.zeros((ROWS, 64), tl.float32)
    for start in range(0, length, 64):
        t = start + j
        row = tl.load(table + t // 16, t < length, other=0) * 16 + t % 16
        acc = tl.dot(
            left, tl.load(pages + row[:, None] * 64 + j[None, :], (t < length)[:, None]), acc
        )
    tl.store(c + i[:, None] * 64 + j[None, :], acc)


@pytest.mark.parametrize("rows, stages", [(16, 2), (16, 4), (64, 3)])
def test_a_page_table_is_pipelined(launch, rows, stages):
    rng = np.random.default_rng(2)
    a, pages = rng.integers(-2, 3, (rows, 64)), rng.integers(-2, 3, (40, 16, 64))
    for length in (3, 70, 601):
        table = rng.permutation(40)[: ridge.cdiv(length, 16)].astype(np.int32)
        c = np.zeros((rows, 64), np.float32)
        arrays = a.astype(np.float16), pages.astype(np.float16), table, c
        compiled = launch(paged, (1,), *arrays, length, rows, num_stages=stages)
        gathered = pages[table].reshape(-1, 64)[:length]
        np.testing.assert_array_equal(c, a[:, np.arange(length) % 64] @ gathered)
    ptx = compiled.asm["ptx"]
    assert "ld.global" not in ptx[ptx.index("cp.async.wait_group") :]


@ridge.jit
def listed_blocks(a, blocks, table, factor, c, count, ROWS: tl.constexpr):
    i, j = tl.arange(0, ROWS)[:, None] * 64 + tl.arange(0, 64), tl.arange(0, 64)
    left, acc = tl.load(a + i), tl.zeros((ROWS, 64), tl.float32)
    for step in range(count):
        right = tl.load(blocks + tl.load(table + step) * 4096 + j[:, None] * 64 + j)
        acc += tl.dot(left, right) * tl.load(factor + count - 1)
    tl.store(c + i, acc)


@pytest.mark.parametrize("rows, stages, index", [(16, 2, np.int32), (64, 3, np.int64)])
def test_no_scalar_is_waited_for_in_the_loop(launch, rows, stages, index):
    """Without iterations, the factor would be read out of bounds."""
    rng = np.random.default_rng(2)
    a, blocks = (np.float16(rng.integers(-2, 3, shape)) for shape in [(rows, 64), (7, 64, 64)])
    for count in (0, 2, 7):
        table, c = rng.permutation(7).astype(index)[: count or 1], np.ones((rows, 64), np.float32)
        arguments = a, blocks, table, np.arange(1, 8, dtype=np.float32), c, count, rows
        ptx = launch(listed_blocks, (1,), *arguments, num_stages=stages).asm["ptx"]
        np.testing.assert_array_equal(c, np.float32(a) @ blocks[table].sum(0) * count)
    assert "ld.global" not in ptx[ptx.index("cp.async.wait_group") :]


def test_gathered_operands_get_the_stages_that_fit(launch):
    a, pages = np.random.default_rng(3).integers(-2, 3, (2, 64, 64))
    c = np.zeros((64, 64), np.float32)
    arrays = a.astype(np.float16), pages.astype(np.float16), np.arange(4, dtype=np.int32), c
    compiled = launch(paged, (1,), *arrays, 64, 64, num_stages=30)
    np.testing.assert_array_equal(c, a @ pages)
    assert any("of its 30 stages" in remark for remark in compiled.remarks)


def test_indices_take_half_of_the_stages_where_that_keeps_programs_on_an_sm(launch):
    a, pages = np.random.default_rng(3).integers(-2, 3, (2, 64, 64))
    c = np.zeros((16, 64), np.float32)
    arrays = a.astype(np.float16), pages.astype(np.float16), np.arange(4, dtype=np.int32), c
    compiled = launch(paged, (1,), *arrays, 64, 16, num_stages=13)
    np.testing.assert_array_equal(c, a[:16] @ pages)
    assert compiled.metadata.shared // (64 * 64 * 2) == 6


@ridge.jit
def ragged(a, b, c, K, DECODES: tl.constexpr, DEPTH: tl.constexpr):
    m, n = tl.arange(0, 128)[:, None], tl.arange(0, 128)
    acc = tl.zeros((128, 128), tl.float32)
    for first in range(0, K, DEPTH):
        k = first + tl.arange(0, DEPTH)
        left = tl.load(a + m * 512 + k, k < K, 0)
        right = tl.load(b + n * 512 + k[:, None], k[:, None] < K, 0)
        if DECODES:
            left, right = left * (m % 3).to(left.dtype), right * (n % 2).to(right.dtype)
        acc = tl.dot(left, right, acc)
    tl.store(c + m * 128 + n, acc)


def launch_ragged(launch, k, decodes, depth, **options):
    a, b = np.float16(np.random.default_rng(4).integers(-2, 3, (2, 128, 512)))
    c, lines = np.zeros((128, 128), np.float32), np.arange(128)[:, None]
    compiled = launch(ragged, (1,), a, b, c, k, decodes, depth, **options)
    left, right = (a * (lines % 3), b * (lines % 2)) if decodes else np.float64([a, b])
    np.testing.assert_array_equal(c, left[:, :k] @ right[:, :k].T)
    return compiled.remarks


def test_only_stages_that_triton_would_copy_too_can_be_too_many(launch):
    remarks = launch_ragged(launch, 131, False, 64, num_stages=9)
    assert any("of its 9 stages" in remark for remark in remarks)
    with pytest.raises(ridge.OutOfResources, match="shared memory"):
        launch_ragged(launch, 144, False, 64, num_stages=9)


def test_a_decoded_operand_with_no_room_stays_in_registers(launch):
    remarks = launch_ragged(launch, 512, True, 512, num_warps=8)
    assert any("stay in registers" in remark for remark in remarks)


@ridge.jit
def widening(x, w, out, K, stride_k, stride_n, TILE: tl.constexpr, FORM: tl.constexpr):
    M: tl.constexpr = TILE[0]
    N: tl.constexpr = TILE[1]
    m, n, depth = tl.arange(0, M), tl.arange(0, N), tl.arange(0, TILE[2])
    acc = tl.zeros((N, M) if FORM == "left" else (M, N), tl.float32)
    for k in range(0, K, TILE[2]):
        inputs = tl.load(x + m[:, None] * K + k + depth[None, :])
        weights = tl.load(w + (k + depth[None, :]) * stride_k + n[:, None] * stride_n)
        if FORM == "left":
            acc = tl.dot(weights.to(inputs.dtype), inputs.T, acc)
        elif FORM == "centred":
            acc = tl.dot(inputs, ((weights - 3).to(inputs.dtype) * 0.5).T, acc)
        else:
            acc = tl.dot(inputs, weights.T.to(inputs.dtype), acc)
    tl.store(out + m[:, None] * N + n[None, :], acc.T if FORM == "left" else acc)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    "inputs, weights, tile, form",
    [
        (np.float16, np.int8, (16, 32, 16), "plain"),
        (np.float16, np.int8, (32, 128, 64), "centred"),
        (ml_dtypes.bfloat16, np.uint8, (16, 64, 32), "plain"),
        (np.float16, np.int8, (16, 32, 64), "left"),
        (np.float16, ml_dtypes.float8_e5m2, (32, 64, 32), "plain"),
        (np.float32, np.float16, (32, 32, 32), "plain"),
    ],
)
def test_operands_are_widened_after_they_are_read(launch, inputs, weights, tile, form, order):
    rng = np.random.default_rng(2)
    depth = 4 * tile[2]
    x = rng.integers(-3, 4, (tile[0], depth)).astype(inputs)
    w = rng.integers(-100, 100, (tile[1], depth)).astype(weights, order=order)
    out = np.zeros(tile[:2], np.float32)
    strides = (stride // w.itemsize for stride in w.strides[::-1])
    launch(widening, (1,), x, w, out, depth, *strides, tile, form)
    wide = (w.astype(np.float64) - 3) / 2 if form == "centred" else w.astype(np.float64)
    np.testing.assert_array_equal(out, x.astype(np.float64) @ wide.T)


@pytest.mark.parametrize("strides", [(1, 1024), (128, 1)])
def test_a_widened_operand_takes_no_buffer_of_its_own(launch, strides):
    x, w = np.ones((16, 1024), np.float16), np.ones((128, 1024), np.int8)
    out = np.zeros((16, 128), np.float32)
    compiled = launch(widening, (1,), x, w, out, 1024, *strides, (16, 128, 256), "", num_stages=5)
    np.testing.assert_array_equal(out, 1024)
    assert compiled.metadata.shared == 4 * 256 * (16 * 2 + 128)
