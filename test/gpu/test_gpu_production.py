"""Kernels of bench/production against NumPy, with ragged and empty loops and, from sm_90, roles."""

import numpy as np
import pytest
from harness import load_kernel
from numpy.testing import assert_allclose, assert_array_equal
from probes.block_scales import make_operand
from probes.data import E5M2, integers, product

pytestmark = pytest.mark.parametrize("device", ["emu:sm_80", "emu:sm_90", "emu:sm_100"])

F16 = np.float16
# Two stages leave a ring the least slack, and two groups of consumers take turns.
PLAIN = {"num_warps": 4, "num_stages": 3}
ROLES = {"num_warps": 8, "num_stages": 2, "specialise_warps": True}


@pytest.fixture
def run(launch, device):
    options = PLAIN if device == "emu:sm_80" else ROLES

    def run_kernel(name, grid, *args, reachable=()):
        return launch(load_kernel(f"bench/production/{name}.py"), grid, *args, **options)

    return run_kernel


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(F16)


def softmax(scores, mask=True):
    weights = np.where(mask, np.exp(scores), 0)
    return weights / np.maximum(weights.sum(-1, keepdims=True), 1e-300)


def attend(q, k, v, scale, mask=True):
    return softmax(product(q, k.swapaxes(-1, -2)) * scale, mask) @ v


def test_grouped_gemm(run):
    ends = np.int32([130, 130, 137, 300])
    a, b = integers(300, 80, dtype=F16), integers(4, 80, 80, dtype=F16)
    c = np.ones((300, 80), F16)
    run("grouped_gemm", (3,), a, b, c, ends, 4, 300, 80, 80, 128, 64, 32, False)
    group = np.searchsorted(ends, np.arange(300), "right")
    assert_array_equal(c, product(b[group], a[..., None])[..., 0])


def test_stream_k_gemm(run):
    a, b = integers(150, 144, dtype=F16), integers(144, 80, dtype=F16)
    c = np.zeros((150, 80), np.float32)
    run("stream_k_gemm", (3,), a, b, c, 150, 80, 144, 128, 64, 32)
    assert_array_equal(c, product(a, b))


@pytest.mark.parametrize("flatten", [False, True])
def test_gated_gemm(run, flatten):
    x, (gate, up) = normal(150, 272), normal(2, 48, 272) / 16
    out = np.ones((150, 48), F16)
    run("gated_gemm", (2,), x, gate, up, out, 150, 48, 272, 128, 32, 64, flatten)
    x = x / np.sqrt(np.mean(np.float64(x) ** 2, 1, keepdims=True))
    g, u = product(x, gate.T), product(x, up.T)
    assert_allclose(out, g / (1 + np.exp(-g)) * u, atol=2e-3, rtol=2e-3)


def test_window_attention(run):
    starts = np.int32([0, 200, 200, 207])
    q, (k, v) = normal(207, 2, 32), normal(2, 207, 1, 32)
    out = np.ones_like(q)
    run("window_attention", (2, 2, 3), q, k, v, out, starts, 50, 0.2, 2, 2, 32, 128, 32)
    t = np.arange(207)
    sequence, gap = np.searchsorted(starts, t, "right"), t[:, None] - t
    mask = (sequence[:, None] == sequence) & (gap >= 0) & (gap < 50)
    expected = attend(q.swapaxes(0, 1), k[:, 0], v[:, 0], 0.2, mask)
    assert_allclose(out.swapaxes(0, 1), expected, atol=4e-3)


def test_query_gradient(run):
    q, k, v, d_out = normal(4, 170, 32)
    scores, mask = product(q, k.T) * 0.2, np.tri(170, dtype=bool)
    weights, d_weights = softmax(scores, mask), product(d_out, v.T)
    log_sums, deltas = np.log2((np.exp(scores) * mask).sum(1)), (weights * d_weights).sum(1)
    d_q, saved = np.ones_like(q), np.float32([log_sums, deltas])
    run("query_gradient", (2, 1), q, k, v, d_out, *saved, d_q, 170, 0.2, 32, 128, 32)
    assert_allclose(d_q, 0.2 * (weights * (d_weights - deltas[:, None])) @ k, atol=5e-3)


@pytest.mark.parametrize("heads", [16, 128])
def test_latent_decode(run, heads):
    q, cache = normal(2, heads, 272), normal(12, 16, 272)
    table, lengths = np.int32([[7, 2, 9, 0, 4, 11, 3, 5], [1] * 8]), np.int32([117, 1])
    out, log_sums = np.zeros((2, heads, 2, 256), F16), np.zeros((2, heads, 2), np.float32)
    arguments = (q, cache, table, lengths, out, log_sums, 8, 0.06, heads, 256, 16, 16, heads, 16)
    run("latent_decode", (2, 1, 2), *arguments)
    for sequence, part, begin, end in [(0, 0, 0, 59), (0, 1, 59, 117), (1, 0, 0, 1)]:
        tokens = cache[table[sequence]].reshape(-1, 272)[begin:end]
        expected = attend(q[sequence], tokens, tokens[:, :256], 0.06)
        assert_allclose(out[sequence, :, part], expected, atol=4e-3)
        sums = np.exp(product(q[sequence], tokens.T) * 0.06).sum(1)
        assert_allclose(log_sums[sequence, :, part], np.log(sums), atol=1e-4)
    assert not out[1, :, 1].any()


def test_linear_attention(run):
    q, k, v = normal(3, 2, 200, 64) / 4
    out, slopes = np.ones_like(v), np.float32([0.01, 0.2])
    run("linear_attention", (2, 2), q, k, v, out, slopes, 200, 64, 64, 32, 64)
    gap = np.arange(200)[:, None] - np.arange(200)
    decay = np.exp(-slopes[:, None, None] * gap) * (gap >= 0)
    assert_allclose(out, product(q, k.swapaxes(1, 2)) * decay @ v, atol=5e-3)


def test_expert_gradient(run):
    x, d_y = integers(90, 48, dtype=F16), integers(150, 144, dtype=F16)
    order, starts = np.arange(150, dtype=np.int32) * 37 % 90, np.int32([0, 3, 3, 150])
    d_w = np.ones((3, 144, 48), F16)
    run("expert_gradient", (2, 1, 3), x, d_y, d_w, order, starts, 144, 48, 128, 64, 32)
    for expert, rows in enumerate(map(slice, starts, starts[1:])):
        assert_array_equal(d_w[expert], product(d_y[rows].T, x[order[rows]]))


def test_int8_weight_gemm(run):
    a, b = integers(100, 256, dtype=F16), integers(64, 256, dtype=np.int8) * 63
    (scales, bias), c = integers(2, 64, dtype=np.float32), np.ones((100, 64), np.float32)
    run("int8_weight_gemm", (1, 1), a, b, scales, bias, c, 100, 64, 256, 128, 64, 64)
    assert_array_equal(c, product(a, b.T) * scales + bias)


def test_sparse_attention(run):
    (q, k, v), out = normal(3, 384, 32), np.ones((384, 32), F16)
    counts, blocks = np.int32([5, 0, 1]), np.int32([[4, 1, 0, 5, 3, -9], [-9] * 6, [2] + [-9] * 5])
    run("sparse_attention", (3, 1), q, k, v, out, counts, blocks, 384, 0.2, 32, 128, 64)
    mask = (blocks[:, :, None] == np.arange(384) // 64).any(1).repeat(128, 0)
    assert_allclose(out, attend(q, k, v, 0.2, mask), atol=4e-3)


def test_convolution(run):
    x, w = integers(2, 9, 11, 64, dtype=F16), integers(32, 3, 3, 64, dtype=F16)
    y = np.ones((2, 9, 11, 32), F16)
    run("convolution", (2, 1), x, w, y, 198, 9, 11, 64, 32, 128, 32, 32)
    padded = np.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)])
    taps = (product(padded[:, i : i + 9, j : j + 11], w[:, i, j].T) for i, j in np.ndindex(3, 3))
    assert_array_equal(y, np.maximum(sum(taps), 0))


def test_awq_gemm(run):
    random = np.random.default_rng(0)
    b, zeros = (random.integers(-(2**31), 2**31, (rows, 16), np.int32) for rows in (256, 4))
    a, scales = integers(100, 256, dtype=F16), integers(4, 128, dtype=F16)
    c = np.ones((100, 128), np.float32)
    run("awq_gemm", (1, 2), a, b, zeros, scales, c, 100, 128, 256, 64, 128, 64, 32)
    shifts = 4 * np.array([0, 4, 1, 5, 2, 6, 3, 7])
    w, z = ((words[..., None] >> shifts & 15).reshape(-1, 128) for words in (b, zeros))
    assert_array_equal(c, product(a, (w - z.repeat(64, 0)) * scales.repeat(64, 0)))


def test_column_scale_gemm(run):
    a, b = integers(100, 240, dtype=E5M2), integers(96, 240, dtype=E5M2)
    a_scales, b_scales = (integers(rows, 4, dtype=np.float32) for rows in (100, 6))
    c = np.ones((100, 96), np.float32)
    run(
        "column_scale_gemm", (1, 1), a, b, c, a_scales, b_scales, 100, 96, 240, 16, 64, 128, 128, 64
    )
    group = np.arange(240) // 64
    assert_array_equal(c, product(a * a_scales[:, group], (b * b_scales[:, group].repeat(16, 0)).T))


@pytest.mark.parametrize("flatten, depth", [(False, 80), (True, 80), (True, 16)])
def test_linear_log_sum(run, flatten, depth):
    x, w, out = normal(150, depth), normal(200, depth) / 4, np.ones(150, np.float32)
    run("linear_log_sum", (2,), x, w, out, 150, 200, depth, 128, 64, 32, flatten)
    assert_allclose(out, np.log(np.exp(product(x, w.T)).sum(1)), atol=1e-4)


def test_routed_gemm(run):
    a, b = integers(300, 80, dtype=F16), integers(72, 80, dtype=F16)
    tokens, c = np.arange(256, dtype=np.int32) * 37 % 300, np.ones((300, 72), F16)
    run("routed_gemm", (2, 2), a, b, c, tokens, 300, 72, 80, 128, 64, 32)
    assert_array_equal(c, np.where(np.isin(range(300), tokens)[:, None], product(a, b.T), 1))


def test_fp4_gemm(run):
    def make_shuffled(lines, seed):
        codes, scales, values = make_operand(lines, 384, "e2m1", 32, True, seed)
        return codes, scales.reshape(-1, 4, 32, 3, 4).transpose(0, 3, 2, 1, 4).copy(), values

    (*a, lhs), (*b, rhs) = make_shuffled(256, 0), make_shuffled(128, 1)
    c = np.ones((256, 128), np.float32)
    run("fp4_gemm", (2, 1), *a, *b, c, 256, 128, 192, 128, 128, 128)
    assert_array_equal(c, lhs @ rhs.T)


def test_attention_forward(run):
    (q, k, v), out = normal(3, 2, 128, 32), np.ones((2, 128, 32), F16)
    log_sums = np.ones((2, 128), np.float32)
    run("attention_forward", (1, 2), q, k, v, out, log_sums, 256, 128, 0.2, 32, 128, 32, False)
    assert_allclose(out, attend(q, k, v, 0.2), atol=4e-3)
    assert_allclose(2**log_sums, np.exp(product(q, k.swapaxes(1, 2)) * 0.2).sum(2), rtol=1e-4)


def test_attention_backward(run):
    q, k, v, d_out = normal(4, 128, 32)
    scores = product(q, k.T) * 0.2
    weights, d_weights = softmax(scores), product(d_out, v.T)
    deltas = (weights * d_weights).sum(1)
    saved = np.float32([np.log2(np.exp(scores).sum(1)), deltas])
    d_q, (d_k, d_v) = np.zeros((128, 32), np.float32), np.ones((2, 128, 32), F16)
    run("attention_backward", (2, 1), q, k, v, d_out, *saved, d_q, d_k, d_v, 128, 0.2, 32, 32, 64)
    d_scores = 0.2 * weights * (d_weights - deltas[:, None])
    assert_allclose([d_q, d_k, d_v], [d_scores @ k, d_scores.T @ q, weights.T @ d_out], atol=5e-3)


def test_block_fp8_gemm(run):
    a, b = integers(100, 256, dtype=E5M2), integers(128, 256, dtype=E5M2)
    a_scales, b_scales = (integers(rows, 4, dtype=np.float32) for rows in (100, 2))
    c, group = np.ones((100, 128), np.float32), np.arange(256) // 64
    run("block_fp8_gemm", (1, 2), a, b, c, a_scales, b_scales, 100, 128, 256, 128, 64, 64)
    assert_array_equal(c, product(a * a_scales[:, group], (b * b_scales[:, group].repeat(64, 0)).T))


def test_cross_entropy(run):
    logits, labels, losses = normal(3, 1200), np.int64([7, -1, 1199]), np.ones(3, np.float32)
    weights, is_chosen = softmax(np.float64(logits)), labels[:, None] == np.arange(1200)
    run("cross_entropy", (3,), logits, labels, losses, 1200, 1200, 0.5, 512)
    assert_allclose(losses, -0.5 * (np.log(weights) * is_chosen).sum(1), rtol=1e-5)
    assert_allclose(logits, 0.5 * (weights - is_chosen) * (labels >= 0)[:, None], 1e-3, 1e-6)


def test_fused_moe(run):
    x, weights = integers(50, 80, dtype=F16), integers(3, 48, 80, dtype=F16)
    gates, out = integers(100, dtype=np.float32), np.ones((100, 48), F16)
    slots, experts = np.full((3, 128), 100, np.int32), np.int32([2, 0, 1])
    slots[0, :34], slots[1, :66] = np.arange(0, 100, 3), np.flatnonzero(np.arange(100) % 3)
    routing = gates, slots, experts, np.int32([256]), 100
    run("fused_moe", (1, 3), x, weights, out, *routing, 48, 80, 2, 128, 64, 32)
    chosen = weights[np.where(np.arange(100) % 3, 0, 2)]
    assert_array_equal(out, product(chosen, x.repeat(2, 0)[..., None])[..., 0] * gates[:, None])


def test_int4_gemm(run):
    packed = np.random.default_rng(0).integers(-(2**31), 2**31, (32, 64), np.int32)
    a, (scales, zeros) = integers(100, 256, dtype=F16), integers(2, 2, 64, dtype=F16)
    c = np.ones((100, 64), np.float32)
    run("int4_gemm", (1, 1), a, packed, scales, zeros, c, 100, 64, 256, 128, 128, 64, 64)
    nibbles = (packed[:, None] >> 4 * np.arange(8)[:, None] & 15).reshape(256, 64)
    assert_array_equal(c, product(a, (nibbles - zeros.repeat(128, 0)) * scales.repeat(128, 0)))


def test_mx_gemm(run):
    *a, lhs = make_operand(128, 384, "e4m3", 32, True, seed=0)
    *b, rhs = make_operand(128, 384, "e2m1", 32, True, seed=1)
    c = np.ones((128, 128), np.float32)
    run("mx_gemm", (1, 1), *a, *b, c, 128, 384, 128, 128, 128)
    assert_array_equal(c, lhs @ rhs.T)


def test_paged_decode(run):
    q, (keys, values) = normal(2, 2, 4, 32), normal(2, 12, 16, 2, 32)
    table, lengths = np.int32([[7, 2, 9, 0, 4, 11, 3, 5], [1] * 8]), np.int32([117, 1])
    out = np.ones_like(q)
    run("paged_decode", (2, 2), q, keys, values, out, table, lengths, 8, 0.2, 2, 4, 32, 16, 32)
    for pages, length, query, result in zip(table, lengths, q, out, strict=True):
        k, v = (x[pages].reshape(-1, 2, 32)[:length].swapaxes(0, 1) for x in (keys, values))
        assert_allclose(result, attend(query, k, v, 0.2), atol=4e-3)


def test_ragged_gemm(run):
    sizes = np.int32([5, 130, 0, 7, 158])
    a, b = integers(300, 80, dtype=F16), integers(5, 80, 80, dtype=F16)
    c = np.ones((301, 80), F16)
    run("ragged_gemm", (3,), a, b, c, sizes, 5, 80, 80, 128, 64, 32)
    assert_array_equal(c[:-1], product(b[np.repeat(np.arange(5), sizes)], a[..., None])[..., 0])
    assert_array_equal(c[-1], 1)


@pytest.mark.parametrize("specialise", [False, True])
def test_table_gemm(run, specialise):
    """Each product needs maps of its own, while copies for the one before are still in flight."""
    shapes = [(130, 80, 48), *[(8, 16, 32)] * 7, (40, 16, 32), (16, 200, 104)]
    a = [integers(m, k + 8 * i, dtype=F16)[:, :k] for i, (m, _, k) in enumerate(shapes)]
    b = [integers(n + i, k, dtype=F16)[i:] for i, (_, n, k) in enumerate(shapes)]
    c = [np.ones((m, n + 8), F16) for m, n, _ in shapes]
    tables = [np.int64([x.ctypes.data for x in side]) for side in (a, b, c)]
    pitches = [[x.strides[0] // 2 for x in sides] for sides in zip(a, b, c, strict=True)]
    sizes = np.hstack([shapes, pitches], dtype=np.int32)
    run("table_gemm", (2,), *tables, sizes, 10, 128, 64, 32, specialise, reachable=a + b + c)
    for left, right, result in zip(a, b, c, strict=True):
        assert_array_equal(
            result, np.pad(product(left, right.T), [(0, 0), (0, 8)], constant_values=1)
        )


def test_biased_gemm(run):
    a, b, bias = (
        integers(150, 80, dtype=F16),
        integers(304, 80, dtype=F16),
        integers(304, dtype=F16),
    )
    c = np.ones((150, 304), F16)
    run("biased_gemm", (2,), a, b, bias, c, 150, 304, 80, 128, 256, 32)
    assert_array_equal(c, product(a, b.T) + bias)


def test_packed_attention(run):
    starts = np.int32([0, 5, 5, 150])
    q, (k, v) = normal(150, 4, 32), normal(2, 150, 2, 32)
    out = np.ones_like(q)
    run("packed_attention", (2, 4, 3), q, k, v, out, starts, 4, 2, 0.2, 32, 128, 32)
    for tokens in map(slice, starts, starts[1:]):
        heads = [x[tokens].swapaxes(0, 1) for x in (q, k.repeat(2, 1), v.repeat(2, 1), out)]
        is_past = np.tri(tokens.stop - tokens.start, dtype=bool)
        assert_allclose(heads[3], attend(*heads[:3], 0.2, is_past), atol=2e-3)


def test_page_attention(run, rows=64):
    """A page beyond the cache reads as zeros, and is copied by the threads."""
    table, lengths = np.int32([[3, 0, 4, 5, 1], [2, 9, 9, 9, 9]]), np.int32([150, 7])
    q, (k, v) = normal(2, rows, 32), normal(2, 5, 32, 32)
    out = np.ones_like(q)
    run("page_attention", (2,), q, k, v, out, table, lengths, 5, 5, 0.2, rows, 32, 32)
    for i, length in enumerate(lengths):
        keys, values = (
            np.pad(x, [(0, 5), (0, 0), (0, 0)])[table[i]].reshape(-1, 32)[:length] for x in (k, v)
        )
        assert_allclose(out[i], attend(q[i], keys, values, 0.2), atol=2e-3)
