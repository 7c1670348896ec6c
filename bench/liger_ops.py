"""Liger-Kernel's ops, each beside its definition in PyTorch.

Importing this imports Liger, which takes whatever `triton` is at that moment.
"""

import importlib
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch_ops import Op, Tensor, variable

EPS = 1e-6
HIDDEN = 48


def liger(module: str, name: str, *fixed: Any) -> Callable[..., Any]:
    """Calls a function of Liger's with `fixed` after the inputs."""
    function = getattr(importlib.import_module(f"liger_kernel.ops.{module}"), name)
    return lambda *inputs: getattr(function, "apply", function)(*inputs, *fixed)


def matrices(count: int, vectors: int = 0) -> Callable[[int, int], list[Tensor]]:
    return lambda m, n: (
        [variable(m, n) for _ in range(count)] + [variable(n) for _ in range(vectors)]
    )


def labels(rows: int, classes: int) -> Tensor:
    """Every fifth is to be ignored."""
    return torch.randint(classes, (rows,)).masked_fill(torch.arange(rows) % 5 == 3, -100)


def distribution(m: int, n: int) -> Tensor:
    return torch.randn(m, n).softmax(-1)


def log_distribution(m: int, n: int) -> Tensor:
    return distribution(m, n).log().requires_grad_()


def projection(m: int, n: int) -> list[Tensor]:
    return [variable(m, HIDDEN), variable(n, HIDDEN, scale=HIDDEN**-0.5)]


def rms(x: Tensor) -> Tensor:
    return x * torch.rsqrt(x.square().mean(-1, keepdim=True) + EPS)


def make_rope(m: int, n: int, *leading: int) -> list[Tensor]:
    heads, d = max(n // 64, 2), 64
    angles = torch.randn(*leading, 1, m, d // 2).tile(2)
    queries, keys = variable(1, m, heads, d), variable(1, m, heads // 2, d)
    return [queries.transpose(1, 2), keys.transpose(1, 2), angles.cos(), angles.sin()]


def rope(q: Tensor, k: Tensor, cos: Tensor, sin: Tensor) -> tuple[Tensor, ...]:
    halves = [x.chunk(2, -1) for x in (q, k)]
    return tuple(torch.cat([a, b], -1) * cos + torch.cat([-b, a], -1) * sin for a, b in halves)


def mrope(q: Tensor, k: Tensor, cos: Tensor, sin: Tensor) -> tuple[Tensor, ...]:
    def mix(table: Tensor) -> Tensor:
        return torch.cat([t[i % 3] for i, t in enumerate(table.split([8, 12, 12] * 2, -1))], -1)

    return rope(q, k, mix(cos), mix(sin))


def make_complex_rope(m: int, n: int) -> list[Tensor]:
    turns = torch.polar(torch.ones(m, 32), torch.randn(m, 32))
    return [variable(1, m, 4, 64), variable(1, m, 2, 64), turns]


def complex_rope(q: Tensor, k: Tensor, turns: Tensor) -> tuple[Tensor, ...]:
    pairs = [torch.view_as_complex(x.unflatten(-1, (-1, 2))) for x in (q, k)]
    return tuple(torch.view_as_real(z * turns[:, None]).flatten(-2) for z in pairs)


def jsd(log_q: Tensor, log_p: Tensor) -> Tensor:
    log_mean = ((log_q.exp() + log_p.exp()) / 2).log()
    return sum((x.exp() * (x - log_mean)).sum() for x in (log_q, log_p)) / 2 / len(log_q)


def sparsemax(x: Tensor) -> Tensor:
    ordered = x.sort(-1, descending=True).values
    thresholds = (ordered.cumsum(-1) - 1) / torch.arange(1, x.shape[-1] + 1)
    support = (ordered > thresholds).sum(-1, keepdim=True)
    return (x - thresholds.gather(-1, support - 1)).relu()


def ce_tvd(student: Tensor, teacher: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    distance = (student.softmax(-1) - teacher.softmax(-1)).abs().sum(-1) / 2
    return F.cross_entropy(student, target, reduction="none"), distance * (target >= 0)


def neighbourhood_attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    i = torch.arange(q.shape[-2])
    return F.scaled_dot_product_attention(q, k, v, (i[:, None] - i).abs() <= 3)


def multi_token_attention(scores: Tensor, weight: Tensor) -> Tensor:
    visible = torch.ones(scores.shape[-2:], dtype=torch.bool).tril()
    return F.conv2d(scores.masked_fill(~visible, -1e9).softmax(-1), weight, padding=1) * visible


def make_experts(m: int, n: int) -> list[Tensor]:
    weights, chosen = distribution(m, 4).topk(2)
    up, down = variable(4, 64, 64, scale=0.1), variable(4, 64, 32, scale=0.2)
    return [variable(m, 64), up, down, chosen.int(), weights.requires_grad_()]


def experts(x: Tensor, up: Tensor, down: Tensor, chosen: Tensor, weights: Tensor) -> Tensor:
    gate, value = torch.einsum("th,tkih->tki", x, up[chosen.long()]).chunk(2, -1)
    return torch.einsum("tki,tkhi,tk->th", F.silu(gate) * value, down[chosen.long()], weights)


def make_mhc_coefficients(m: int, n: int) -> list[Tensor]:
    alphas = [variable() for _ in range(3)]
    return [variable(m, 4, 32), variable(128, 24, scale=0.1), variable(24), *alphas]


def mhc_coefficients(x: Tensor, phi: Tensor, bias: Tensor, *alphas: Tensor) -> tuple[Tensor, ...]:
    mixes = (rms(x.flatten(1)) @ phi).split([4, 4, 16], -1)
    pre, post, residual = (
        a * y + b for a, y, b in zip(alphas, mixes, bias.split([4, 4, 16]), strict=True)
    )
    balanced = residual.unflatten(-1, (4, 4)).softmax(-1) + EPS
    for axis in (-2, -1, -2, -1, -2):
        balanced = balanced / (balanced.sum(axis, keepdim=True) + EPS)
    return pre.sigmoid() + EPS, 2 * post.sigmoid(), balanced


def make_grpo(m: int, n: int) -> list[Tensor]:
    return [variable(2, m + 1, n), torch.randint(n, (2, m)), torch.randn(2)]


def liger_grpo(logits: Tensor, tokens: Tensor, advantages: Tensor) -> Tensor:
    options = advantages, torch.ones_like(tokens), 0.9, 0.0, 0.2, 0.2, False
    return liger("grpo_loss", "GrpoLossFunction")(logits, None, None, tokens, *options)[0]


def select_log_softmax(logits: Tensor, tokens: Tensor) -> Tensor:
    return (logits[:, :-1] / 0.9).log_softmax(-1).gather(-1, tokens[..., None])[..., 0]


def grpo(logits: Tensor, tokens: Tensor, advantages: Tensor) -> Tensor:
    chosen = select_log_softmax(logits, tokens)
    return -((chosen - chosen.detach()).exp() * advantages[:, None]).mean()


def ternary_matmul(a: Tensor, packed: Tensor) -> Tensor:
    return a.long() @ torch.cat([(packed.long() >> shift & 3) - 1 for shift in (0, 2, 4, 6)])


CORE_OPS = [
    Op("softmax", matrices(1), liger("softmax", "LigerSoftmaxFunction"), lambda x: x.softmax(-1)),
    Op(
        "rms_norm",
        matrices(1, 1),
        liger("rms_norm", "LigerRMSNormFunction", EPS),
        lambda x, w: rms(x) * w,
    ),
    Op(
        "layer_norm",
        matrices(1, 2),
        liger("layer_norm", "LigerLayerNormFunction", EPS),
        lambda x, w, b: F.layer_norm(x, w.shape, w, b, EPS),
    ),
    Op("swiglu", matrices(2), liger("swiglu", "LigerSiLUMulFunction"), lambda a, b: F.silu(a) * b),
    Op(
        "geglu",
        matrices(2),
        liger("geglu", "LigerGELUMulFunction"),
        lambda a, b: F.gelu(a, approximate="tanh") * b,
    ),
    Op("rope", make_rope, liger("rope", "LigerRopeFunction"), rope),
    Op(
        "cross_entropy",
        lambda m, n: [variable(m, n), labels(m, n)],
        liger("cross_entropy", "LigerCrossEntropyFunction", None),
        F.cross_entropy,
    ),
]

OTHER_OPS = [
    Op(
        "attn_res",
        lambda m, n: [variable(3, 1, m, n), variable(n, scale=n**-0.5), variable(n)],
        liger("attn_res", "LigerAttnResFunction", EPS),
        lambda v, query, w: (((rms(v) * w) @ query).softmax(0)[..., None] * v).sum(0),
    ),
    Op(
        "dyt",
        lambda m, n: [variable(m, n), variable(1), variable(n), variable(n)],
        liger("dyt", "LigerDyTFunction"),
        lambda x, alpha, gamma, beta: gamma * (alpha * x).tanh() + beta,
    ),
    Op(
        "embedding",
        lambda m, n: [variable(m, n), torch.randint(m, (m,))],
        liger("experimental.embedding", "LigerEmbeddingFunction"),
        lambda table, i: table[i],
    ),
    Op(
        "fused_add_rms_norm",
        matrices(2, 1),
        liger("fused_add_rms_norm", "LigerFusedAddRMSNormFunction", EPS),
        lambda x, r, w: (rms(x + r) * w, x + r),
    ),
    Op(
        "fused_ce_tvd",
        lambda m, n: [variable(m, n), torch.randn(m, n), labels(m, n)],
        liger("fused_ce_tvd", "LigerFusedCETVDFunction"),
        ce_tvd,
    ),
    Op(
        "fused_gate_up_swiglu",
        matrices(1),
        liger("swiglu", "LigerFusedGateUpSiLUMulFunction"),
        lambda y: F.silu(y.chunk(2, -1)[0]) * y.chunk(2, -1)[1],
    ),
    Op(
        "fused_linear_cross_entropy",
        lambda m, n: [*projection(m, n), labels(m, n)],
        liger("fused_linear_cross_entropy", "LigerFusedLinearCrossEntropyFunction"),
        lambda x, w, target: F.cross_entropy(x @ w.T, target),
    ),
    Op(
        "fused_linear_jsd",
        lambda m, n: [*projection(m, n), *(t.detach() for t in projection(m, n))],
        liger("fused_linear_jsd", "LigerFusedLinearJSDFunction"),
        lambda x, w, y, v: jsd((x @ w.T).log_softmax(-1), (y @ v.T).log_softmax(-1)),
    ),
    Op(
        "fused_linear_kl_div",
        lambda m, n: [*projection(m, n), distribution(m, n)],
        liger("fused_linear_kl_div", "LigerFusedLinearKLDivFunction"),
        lambda x, w, p: F.kl_div((x @ w.T).log_softmax(-1), p, reduction="batchmean"),
    ),
    Op("fused_moe", make_experts, liger("fused_moe", "LigerFusedMoEFunction"), experts),
    Op(
        "fused_neighborhood_attention",
        lambda m, n: [variable(1, 2, m, 32) for _ in range(3)],
        liger("fused_neighborhood_attention", "LigerFusedNeighborhoodAttentionFunction"),
        neighbourhood_attention,
    ),
    Op(
        "group_norm",
        lambda m, n: [variable(m, 4, n // 4), variable(4), variable(4)],
        liger("group_norm", "LigerGroupNormFunction", 4, 2, EPS),
        lambda x, w, b: F.group_norm(x, 2, w, b, EPS),
    ),
    Op("grpo_loss", make_grpo, liger_grpo, grpo),
    Op(
        "jsd",
        lambda m, n: [log_distribution(m, n), distribution(m, n).log()],
        liger("jsd", "LigerJSDFunction"),
        jsd,
    ),
    Op(
        "kl_div",
        lambda m, n: [log_distribution(m, n), distribution(m, n)],
        liger("kl_div", "LigerKLDivLossFunction"),
        lambda log_q, p: F.kl_div(log_q, p, reduction="batchmean"),
    ),
    Op(
        "llama4_rope",
        make_complex_rope,
        liger("llama4_rope", "LigerLlama4RopeFunction"),
        complex_rope,
    ),
    Op(
        "mhc_coefficients",
        make_mhc_coefficients,
        liger("mhc", "LigerMHCCoeffsFunction", True, 3, EPS, EPS, EPS, 2.0),
        mhc_coefficients,
    ),
    Op(
        "mhc_post_res",
        lambda m, n: [variable(m, 4, n), variable(m, n), variable(m, 4), variable(m, 4, 4)],
        liger("mhc", "LigerMHCPostResFunction"),
        lambda x, f, post, residual: residual @ x + post[..., None] * f[:, None],
    ),
    Op(
        "mhc_pre",
        lambda m, n: [variable(m, 4, n), variable(m, 4)],
        liger("mhc", "LigerMHCPreFunction"),
        lambda x, pre: (x * pre[..., None]).sum(1),
    ),
    Op(
        "mm_int8int2",
        lambda m, n: [torch.randint(-9, 9, (m, 1024)).char(), torch.randint(256, (256, n)).byte()],
        liger("experimental.mm_int8int2", "matmul"),
        ternary_matmul,
    ),
    Op(
        "modulated_rms_norm",
        matrices(1, 3),
        liger("modulated_rms_norm", "LigerModulatedRMSNormFunction", EPS),
        lambda x, w, scale, shift: (1 + scale) * rms(x) * w + shift,
    ),
    Op(
        "multi_token_attention",
        lambda m, n: [variable(2, 2, m, m), variable(2, 2, 3, 3)],
        liger("multi_token_attention", "LigerMultiTokenAttentionFunction", None, 1, 1),
        multi_token_attention,
    ),
    Op(
        "poly_norm",
        lambda m, n: [variable(m, n), variable(3), variable()],
        liger("poly_norm", "LigerPolyNormFunction", EPS),
        lambda x, w, b: w[0] * rms(x**3) + w[1] * rms(x**2) + w[2] * rms(x) + b,
    ),
    Op(
        "qwen2vl_mrope",
        lambda m, n: make_rope(m, n, 3),
        liger("qwen2vl_mrope", "LigerQwen2VLMRopeFunction", [8, 12, 12]),
        mrope,
    ),
    Op(
        "relu_squared",
        matrices(1),
        liger("relu_squared", "LigerReLUSquaredFunction"),
        lambda x: x.relu().square(),
    ),
    Op(
        "selective_log_softmax",
        lambda m, n: [t.detach() for t in make_grpo(m, n)[:2]],
        liger("grpo_loss", "fused_selective_log_softmax"),
        select_log_softmax,
    ),
    Op("sparsemax", matrices(1), liger("sparsemax", "LigerSparsemaxFunction", -1), sparsemax),
    Op(
        "tvd",
        lambda m, n: [distribution(m, n).requires_grad_(), distribution(m, n)],
        liger("tvd", "LigerTVDLossFunction"),
        lambda p, q: (p - q).abs().sum() / 2 / len(p),
    ),
    Op(
        "vocab_parallel_cross_entropy",
        lambda m, n: [variable(m, 1, n), labels(m, n)[:, None]],
        liger(
            "vocab_parallel_cross_entropy",
            "LigerVocabParallelCEFunction",
            None,
            -100,
            0.0,
            "pytorch",
            "global",
        ),
        lambda x, target: F.cross_entropy(x.transpose(1, 2), target, reduction="none"),
    ),
]
