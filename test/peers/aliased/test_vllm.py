"""vLLM's own check of Triton, and its kernels through its own host code, against PyTorch."""

import os

# Its build for CUDA would otherwise find no platform here.
os.environ["VLLM_TARGET_DEVICE"] = "cpu"

import pytest
import torch
from vllm.model_executor.layers.fused_moe.fused_moe import invoke_fused_moe_triton_kernel
from vllm.model_executor.layers.quantization.utils import fp8_utils
from vllm.triton_utils import HAS_TRITON, tl, triton
from vllm.v1.attention.ops.triton_unified_attention import unified_attention

import ridge

on_two_devices = pytest.mark.parametrize("device", ["cpu", "emu:sm_90"], indirect=True)


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def test_it_finds_triton():
    assert HAS_TRITON and triton.jit is ridge.jit


@on_two_devices
def test_mixture_of_experts(device):
    tokens, experts, top, k, n, block = 21, 4, 2, 96, 80, 16
    x, weights = torch.randn(tokens, k).bfloat16(), torch.randn(experts, n, k).bfloat16()
    gates, chosen = torch.randn(tokens, experts).softmax(-1).topk(top)
    # Each expert's rows, filled up to whole blocks with an index past the last.
    rows = [(chosen.flatten() == e).nonzero()[:, 0].tolist() for e in range(experts)]
    rows = [each + [tokens * top] * (-len(each) % block) for each in rows]
    order = torch.tensor([row for each in rows for row in each], dtype=torch.int32)
    owners = torch.tensor([e for e, each in enumerate(rows) for _ in each[::block]]).int()
    out = torch.zeros(tokens, top, n).bfloat16()
    config = {"BLOCK_SIZE_M": block, "BLOCK_SIZE_N": 32, "BLOCK_SIZE_K": 64, "GROUP_SIZE_M": 1}
    invoke_fused_moe_triton_kernel(
        *(x, weights, out, None, None, gates, order, owners, torch.tensor([len(order)]).int()),
        *(True, top, config, tl.bfloat16, False, False, False, False, False),
    )
    expected = torch.einsum("tk,tenk,te->ten", x.float(), weights[chosen].float(), gates)
    torch.testing.assert_close(out, expected.bfloat16(), atol=1e-3, rtol=1e-2)


@on_two_devices
def test_paged_attention(device):
    heads, groups, size, page = 4, 2, 32, 16
    queries, lengths = [1, 19], [37, 50]
    q = torch.randn(sum(queries), heads, size).half()
    k, v = torch.randn(2, 8, page, groups, size).half()
    pages, out = torch.randperm(8).view(2, 4).int(), torch.zeros_like(q)
    starts = torch.tensor([0, *queries]).cumsum(0).int()
    unified_attention(
        *(q, k, v, out, starts, max(queries), torch.tensor(lengths).int(), max(lengths)),
        *(size**-0.5, True, (-1, -1), pages, 0, None, None, None),
    )
    for own, got, table, length in zip(
        q.split(queries), out.split(queries), pages, lengths, strict=True
    ):
        keys, values = (cache[table].flatten(0, 1)[:length] for cache in (k, v))
        mask = torch.ones(len(own), length).tril(length - len(own)).bool()
        operands = (each.transpose(0, 1).float() for each in (own, keys, values))
        expected = torch.nn.functional.scaled_dot_product_attention(
            *operands, mask, enable_gqa=True
        )
        torch.testing.assert_close(got.float(), expected.transpose(0, 1), atol=3e-3, rtol=0)


@on_two_devices
def test_fp8_quantisation_and_product(device):
    x = torch.randn(19, 256)
    codes, scales = fp8_utils.per_token_group_quant_fp8(
        x, 128, dtype=torch.float8_e4m3fn, use_ue8m0=False
    )
    torch.testing.assert_close(scales, x.view(19, 2, 128).abs().amax(-1) / 448)
    restored = codes.float() * scales.repeat_interleave(128, 1)
    # Three bits of mantissa round to a sixteenth.
    torch.testing.assert_close(restored, x, atol=1e-4, rtol=1 / 16)

    weights, weight_scales = torch.randn(128, 256).to(torch.float8_e4m3fn), torch.rand(1, 2)
    got = fp8_utils.w8a8_triton_block_scaled_mm(codes, weights, scales, weight_scales, [128, 128])
    expected = restored @ (weights.float() * weight_scales.repeat_interleave(128, 1)).T
    torch.testing.assert_close(got.float(), expected, atol=2e-2, rtol=2e-3)


def test_its_monitor_hears_of_a_compilation(monkeypatch):
    from vllm.utils import jit_monitor

    heard = []
    monkeypatch.setattr(
        jit_monitor, "_handle_jit_event", lambda fn_name, **_: heard.append(fn_name)
    )
    with triton.knobs.runtime.scope():
        jit_monitor._setup_triton_jit_hook()
        fp8_utils.per_token_group_quant_fp8(
            torch.ones(1, 32), 32, dtype=torch.float8_e4m3fn, use_ue8m0=False
        )
    assert heard == ["_per_token_group_quant_fp8"]
