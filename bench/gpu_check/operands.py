"""For each timed kernel, a function of its name that makes its arguments from a problem's sizes.

Arguments are laid out as the kernel's workload says, so that the cost model sees the same launch.
"""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

DEVICE = "cpu"
FP8, FP16, BF16, FP32 = torch.float8_e4m3fn, torch.float16, torch.bfloat16, torch.float32
DTYPES = {"fp32": FP32, "fp16": FP16, "bf16": BF16, "fp8e4nv": FP8}


@dataclasses.dataclass
class Operands:
    arguments: dict[str, Any]
    expect: Callable[[], dict[str, Tensor]]
    """The right contents of the outputs, by name."""
    library: Callable[[], Tensor] | None = None
    """PyTorch's own op for the first output."""
    derive: Callable[[dict[str, Any]], dict[str, Any]] = lambda config: {}
    """The arguments that depend on the configuration."""
    tolerance: float = 2e-2
    """As a share of an element's size plus the root mean square of its row, or of all if larger."""
    streamed: Tensor | None = None
    """A tensor whose copy moves as many bytes as the kernel must, if memory is its limit."""


def normal(*shape: int, dtype: torch.dtype) -> Tensor:
    return torch.randn(shape, device=DEVICE).to(dtype)


def uniform(*shape: int, dtype: torch.dtype = FP32) -> Tensor:
    return (torch.rand(shape, device=DEVICE) + 0.5).to(dtype)


def integers(low: int, high: int, *shape: int, dtype: torch.dtype) -> Tensor:
    return torch.randint(low, high, shape, device=DEVICE, dtype=dtype)


def unwritten(*shape: int, dtype: torch.dtype) -> Tensor:
    return torch.full(shape, math.nan, device=DEVICE, dtype=dtype)


def arange(count: int) -> Tensor:
    return torch.arange(count, device=DEVICE)


def wide(x: Tensor) -> Tensor:
    return x.float().double()


def matmul(M: int, N: int, K: int, dtype: str, trans_b: int = 0) -> Operands:
    element = DTYPES[dtype]
    a = normal(M, K, dtype=element)
    b = normal(N, K, dtype=element).T if trans_b else normal(K, N, dtype=element)
    c = unwritten(M, N, dtype=FP16 if element == FP8 else element)
    names = "stride_am", "stride_ak", "stride_bk", "stride_bn", "stride_cm", "stride_cn"
    strides = dict(zip(names, a.stride() + b.stride() + c.stride(), strict=True))
    arguments = dict(a=a, b=b, c=c, M=M, N=N, K=K, **strides)
    operands = Operands(arguments, lambda: {"c": wide(a) @ wide(b)}, lambda: a @ b)
    if element == FP8:
        one = torch.ones((), device=DEVICE)
        operands.library = lambda: torch._scaled_mm(
            a, b, one, one, out_dtype=FP16, use_fast_accum=True
        )
        operands.tolerance = 0.1  # The 8-bit tensor cores keep about 13 bits of a sum.
    return operands


def softmax(rows: int, cols: int, dtype: str) -> Operands:
    x, out = normal(rows, cols, dtype=DTYPES[dtype]), unwritten(rows, cols, dtype=DTYPES[dtype])
    arguments = dict(out=out, x=x, row_stride=cols, n_rows=rows, n_cols=cols)
    return Operands(
        arguments, lambda: {"out": x.float().softmax(1)}, lambda: x.softmax(1), streamed=x
    )


def layer_norm(rows: int, cols: int, dtype: str) -> Operands:
    element = DTYPES[dtype]
    x, out = normal(rows, cols, dtype=element), unwritten(rows, cols, dtype=element)
    weight, bias = uniform(cols, dtype=element), normal(cols, dtype=element)
    return Operands(
        dict(out=out, x=x, weight=weight, bias=bias, row_stride=cols, n_cols=cols, eps=1e-5),
        lambda: {"out": functional.layer_norm(x.float(), (cols,), weight.float(), bias.float())},
        lambda: functional.layer_norm(x, (cols,), weight, bias),
        streamed=x,
    )


def rms_norm(rows: int, cols: int) -> Operands:
    x, weight = normal(rows, cols, dtype=BF16), uniform(cols, dtype=BF16)
    return Operands(
        dict(out=unwritten(rows, cols, dtype=BF16), x=x, weight=weight, cols=cols, eps=1e-5),
        lambda: {"out": functional.rms_norm(x.float(), (cols,), weight.float(), 1e-5)},
        lambda: functional.rms_norm(x, (cols,), weight, 1e-5),
        streamed=x,
    )


def score(q: Tensor, k: Tensor) -> Tensor:
    return wide(q) @ wide(k).mT * q.shape[-1] ** -0.5


def attend(q: Tensor, k: Tensor, v: Tensor, is_causal: bool = False) -> tuple[Tensor, Tensor]:
    """The output, and the base-2 logarithms of the row sums; a head at a time, to save memory."""
    outputs, log_sums, rows = [], [], arange(q.shape[1])
    for query, key, value in zip(q, k, v, strict=True):
        scores = score(query, key)
        if is_causal:
            scores.masked_fill_(rows[:, None] < rows, -math.inf)
        outputs.append(scores.softmax(1) @ wide(value))
        log_sums.append(scores.logsumexp(1) / math.log(2))
    return torch.stack(outputs), torch.stack(log_sums)


def fused_attention(q: Tensor, k: Tensor, v: Tensor, is_causal: bool = False) -> Tensor:
    # PyTorch's fused kernels need a batch axis.
    attention = functional.scaled_dot_product_attention
    return attention(q[None], k[None], v[None], is_causal=is_causal)[0]


def attention(heads: int, seq_len: int, head_dim: int, causal: str) -> Operands:
    q, k, v = (normal(heads, seq_len, head_dim, dtype=FP16) for _ in range(3))
    is_causal = causal == "True"
    arguments = dict(out=unwritten(*q.shape, dtype=FP16), q=q, k=k, v=v, seq_len=seq_len)
    arguments |= dict(head_stride=q.stride(0), row_stride=head_dim, scale=head_dim**-0.5)
    return Operands(
        arguments | dict(HEAD_DIM=head_dim, CAUSAL=is_causal),
        lambda: {"out": attend(q, k, v, is_causal)[0]},
        lambda: fused_attention(q, k, v, is_causal),
    )


def attention_forward(heads: int, seq_len: int, head_dim: int) -> Operands:
    q, k, v = (normal(heads, seq_len, head_dim, dtype=FP16) for _ in range(3))
    out, log_sums = unwritten(*q.shape, dtype=FP16), unwritten(heads, seq_len, dtype=FP32)
    sizes = dict(rows=heads * seq_len, S=seq_len, scale=head_dim**-0.5, D=head_dim)
    return Operands(
        dict(q=q, k=k, v=v, out=out, log_sums=log_sums, **sizes),
        lambda: dict(zip(("out", "log_sums"), attend(q, k, v), strict=True)),
        lambda: fused_attention(q, k, v),
    )


def attention_backward(heads: int, seq_len: int, head_dim: int) -> Operands:
    q, k, v, d_out = (normal(heads, seq_len, head_dim, dtype=FP16) for _ in range(4))
    out, log_sums = attend(q, k, v)
    deltas = (out * d_out).sum(-1)

    def differentiate(head: int) -> tuple[Tensor, ...]:
        query, key, value = (wide(x[head]).requires_grad_() for x in (q, k, v))
        result = score(query, key).softmax(1) @ value
        return torch.autograd.grad(result, (query, key, value), wide(d_out[head]))

    def expect() -> dict[str, Tensor]:
        gradients = zip(*map(differentiate, range(heads)), strict=True)
        return dict(zip(("d_q", "d_k", "d_v"), map(torch.stack, gradients), strict=True))

    arguments = dict(q=q, k=k, v=v, d_out=d_out, log_sums=log_sums.float(), deltas=deltas.float())
    arguments |= {name: unwritten(*q.shape, dtype=FP16) for name in ("d_k", "d_v")}
    arguments["d_q"] = torch.zeros_like(q, dtype=FP32)
    return Operands(dict(arguments, S=seq_len, scale=head_dim**-0.5, D=head_dim), expect)


def persistent_gemm(M: int, N: int, K: int, programs: int) -> Operands:
    a, b = normal(M, K, dtype=FP16), normal(N, K, dtype=FP16)
    arguments = dict(a=a, b=b, c=unwritten(M, N, dtype=FP16), M=M, N=N, K=K, BAND=8)
    return Operands(arguments, lambda: {"c": wide(a) @ wide(b).T}, lambda: a @ b.T)


def block_fp8_gemm(M: int, N: int, K: int) -> Operands:
    block = 128
    a, b, c = normal(M, K, dtype=FP8), normal(N, K, dtype=FP8), unwritten(M, N, dtype=BF16)
    a_scales, b_scales = uniform(M, K // block), uniform(N // block, K // block)

    def expect() -> dict[str, Tensor]:
        left = wide(a) * a_scales.repeat_interleave(block, 1)
        right = wide(b) * b_scales.repeat_interleave(block, 0).repeat_interleave(block, 1)
        return {"c": left @ right.T}

    arguments = dict(a=a, b=b, c=c, a_scales=a_scales, b_scales=b_scales)
    return Operands(dict(arguments, M=M, N=N, K=K, BN=block, BK=block), expect)


def fused_moe(tokens: int, num_experts: int, N: int, K: int) -> Operands:
    """Every expert gets the same number of tokens, so that the workload can know the grid."""
    top = 2
    routed = tokens * top
    share = -(-routed // num_experts)
    x, weights = normal(tokens, K, dtype=BF16), normal(num_experts, N, K, dtype=BF16)
    gates = uniform(routed)
    shuffled = torch.randperm(routed, device=DEVICE)
    routes = functional.pad(shuffled, (0, num_experts * share - routed), value=routed)
    routes = routes.view(num_experts, share)

    def derive(config: dict[str, Any]) -> dict[str, Any]:
        slots = functional.pad(routes, (0, -share % config["BM"]), value=routed)
        experts = arange(num_experts).repeat_interleave(slots.shape[1] // config["BM"])
        used_slots = torch.tensor([slots.numel()], device=DEVICE)
        return dict(slots=slots.int(), experts=experts.int(), used_slots=used_slots.int())

    def expect() -> dict[str, Tensor]:
        out = unwritten(routed, N, dtype=torch.float64)
        for weight, route in zip(weights, routes, strict=True):
            own = route[route < routed]
            out[own] = wide(x[own // top]) @ wide(weight).T * gates[own, None]
        return {"out": out}

    arguments = dict(x=x, weights=weights, out=unwritten(routed, N, dtype=BF16), gates=gates)
    return Operands(dict(arguments, routed=routed, N=N, K=K, TOP=top), expect, derive=derive)


def int4_gemm(M: int, N: int, K: int) -> Operands:
    group = 128
    a, c = normal(M, K, dtype=FP16), unwritten(M, N, dtype=FP16)
    packed = integers(-(2**31), 2**31 - 1, K // 8, N, dtype=torch.int32)
    scales, zeros = uniform(K // group, N, dtype=FP16), integers(6, 10, K // group, N, dtype=FP16)

    def expect() -> dict[str, Tensor]:
        nibbles = packed.repeat_interleave(8, 0) >> (arange(K).int() % 8 * 4)[:, None] & 15
        centred = nibbles.to(FP16) - zeros.repeat_interleave(group, 0)
        return {"c": wide(a) @ wide(centred * scales.repeat_interleave(group, 0))}

    arguments = dict(a=a, packed=packed, scales=scales, zeros=zeros, c=c)
    return Operands(dict(arguments, M=M, N=N, K=K, GROUP=group), expect)


def mx_gemm(M: int, N: int, K: int, dtype: str) -> Operands:
    a, b = normal(M, K, dtype=DTYPES[dtype]), integers(0, 256, N, K // 2, dtype=torch.uint8)
    a_scales, b_scales = (integers(126, 129, n, K // 32, dtype=torch.uint8) for n in (M, N))

    def get_factors(scales: Tensor) -> Tensor:
        return torch.exp2(wide(scales) - 127).repeat_interleave(32, 1)

    def expect() -> dict[str, Tensor]:
        sizes = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6], device=DEVICE)
        codes = torch.stack([b & 15, b >> 4], 2).flatten(1).long()
        right = torch.cat([sizes, -sizes])[codes] * get_factors(b_scales)
        left = wide(a) if dtype == "bf16" else wide(a) * get_factors(a_scales)
        return {"c": left @ right.T}

    arguments = dict(a=a, a_scales=a_scales, b=b, b_scales=b_scales, c=unwritten(M, N, dtype=BF16))
    return Operands(dict(arguments, N=N, K=K), expect)


def paged_decode(sequences: int, length: int) -> Operands:
    heads, group, depth, page = 8, 4, 128, 16
    pages = length // page
    q = normal(sequences, heads, group, depth, dtype=FP16)
    keys, values = (normal(sequences * pages, page, heads, depth, dtype=FP16) for _ in range(2))
    table = torch.randperm(sequences * pages, device=DEVICE).view(sequences, pages)
    lengths = torch.full((sequences,), length, device=DEVICE, dtype=torch.int32)

    def decode(query: Tensor, own: Tensor) -> Tensor:
        key, value = (cache[own].flatten(0, 1).transpose(0, 1) for cache in (keys, values))
        return score(query, key).softmax(2) @ wide(value)

    arguments = dict(q=q, keys=keys, values=values, out=unwritten(*q.shape, dtype=FP16))
    arguments |= dict(table=table.int(), lengths=lengths)
    sizes = dict(KV_HEADS=heads, GROUP=group, D=depth, PAGE=page)
    return Operands(
        dict(arguments, table_stride=pages, scale=depth**-0.5, **sizes),
        lambda: {"out": torch.stack(list(map(decode, q, table)))},
    )


def cross_entropy(rows: int, V: int) -> Operands:
    logits, labels = 3 * normal(rows, V, dtype=BF16), integers(0, V, rows, dtype=torch.int64)

    def expect() -> dict[str, Tensor]:
        x = logits.float().requires_grad_()
        losses = 0.5 * functional.cross_entropy(x, labels, reduction="none")
        return {"losses": losses.detach(), "logits": torch.autograd.grad(losses.sum(), x)[0]}

    arguments = dict(logits=logits, labels=labels, losses=unwritten(rows, dtype=FP32))
    return Operands(dict(arguments, V=V, row_stride=V, weight=0.5), expect, streamed=logits)
