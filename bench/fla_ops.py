"""Some ops of fla-core (flash-linear-attention), each beside its definition in PyTorch.

Importing this imports fla, which takes whatever `triton` is at that moment.
"""

import torch
import torch.nn.functional as F
from fla import ops
from fla.modules.activations import swiglu
from fla.modules.norm.l2norm import l2norm
from fla.modules.norm.layernorm import layer_norm
from torch_ops import Op, Tensor, variable

HEADS, WIDTH = 2, 32


def heads(steps: int) -> Tensor:
    return variable(1, steps, HEADS, WIDTH)


def make_qkv(m: int, n: int) -> list[Tensor]:
    """Keys of length 1 keep the delta rule stable."""
    return [heads(m), F.normalize(heads(m), dim=-1), heads(m)]


def log_gates(*shape: int) -> Tensor:
    return F.logsigmoid(variable(*shape) + 3)


def recur(
    q: Tensor, k: Tensor, v: Tensor, g: Tensor | None = None, beta: Tensor | None = None
) -> Tensor:
    """Linear attention, step by step: the state decays by exp(g), then learns v for the key k.

    With `beta` it learns that share of its own error instead, which is the delta rule.
    """
    state = torch.zeros(1, HEADS, WIDTH, WIDTH)
    outputs = []
    for t in range(q.shape[1]):
        if g is not None:
            state = state * g[:, t].exp().reshape(1, HEADS, -1, 1)
        key, value = k[:, t, :, :, None], v[:, t, :, None, :]
        if beta is not None:
            value = beta[:, t, :, None, None] * (value - (key * state).sum(-2, keepdim=True))
        state = state + key * value
        outputs.append((q[:, t, :, :, None] * state).sum(-2) * WIDTH**-0.5)
    return torch.stack(outputs, 1)


def hgrn(x: Tensor, g: Tensor) -> Tensor:
    states = [x[:, 0]]
    for t in range(1, x.shape[1]):
        states.append(g[:, t].exp() * states[-1] + x[:, t])
    return torch.stack(states, 1)


def causal_attention(*qkv: Tensor) -> Tensor:
    by_head = [x.transpose(1, 2) for x in qkv]
    return F.scaled_dot_product_attention(*by_head, is_causal=True).transpose(1, 2)


def make_gla(m: int, n: int) -> list[Tensor]:
    return [*make_qkv(m, n), log_gates(1, m, HEADS, WIDTH)]


def make_simple_gla(m: int, n: int) -> list[Tensor]:
    return [*make_qkv(m, n), log_gates(1, m, HEADS)]


def make_gated_delta(m: int, n: int) -> list[Tensor]:
    return [*make_simple_gla(m, n), variable(1, m, HEADS).sigmoid()]


def make_hgrn(m: int, n: int) -> list[Tensor]:
    return [variable(1, m, n), log_gates(1, m, n)]


OPS = [
    Op("chunk_gated_delta_rule", make_gated_delta, ops.chunk_gated_delta_rule, recur),
    Op("chunk_gla", make_gla, ops.chunk_gla, recur),
    Op("chunk_simple_gla", make_simple_gla, ops.chunk_simple_gla, recur),
    Op("fused_recurrent_gla", make_gla, ops.fused_recurrent_gla, recur),
    Op("fused_recurrent_hgrn", make_hgrn, ops.fused_recurrent_hgrn, hgrn),
    Op("parallel_attn", make_qkv, ops.parallel_attn, causal_attention),
    Op("parallel_simple_gla", make_simple_gla, ops.parallel_simple_gla, recur),
    Op("l2norm", lambda m, n: [variable(m, n)], l2norm, F.normalize),
    Op(
        "layer_norm",
        lambda m, n: [variable(m, n), variable(n), variable(n)],
        layer_norm,
        lambda x, w, b: F.layer_norm(x, w.shape, w, b),
    ),
    Op(
        "swiglu",
        lambda m, n: [variable(m, n), variable(m, n)],
        swiglu,
        lambda a, b: F.silu(a) * b,
    ),
]
