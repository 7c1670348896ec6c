"""Graphs for `torch.compile`, each with a maker of its inputs for a number of rows and columns."""

import dataclasses
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F

Tensor = Any


@dataclasses.dataclass
class Graph:
    name: str
    function: Callable[..., Tensor]
    inputs: str
    """A letter for each: a matrix, a row, labels of columns, or indices of rows."""
    has_backward: bool = False
    dtype: torch.dtype = torch.float32

    def make_inputs(self, rows: int, columns: int, place: str = "cpu") -> list[Tensor]:
        torch.manual_seed(rows)
        shapes = {"m": (rows, columns), "r": (columns,)}
        limits = {"l": columns, "i": rows}
        return [
            torch.randn(
                shapes[kind], dtype=self.dtype, device=place, requires_grad=self.has_backward
            )
            if kind in shapes
            else torch.randint(limits[kind], (rows,), device=place)
            for kind in self.inputs
        ]

    def check(self, got: Any, inputs: list[Tensor]) -> None:
        """Against eager PyTorch in fp64, to a share of each result's largest element."""
        wide = [
            x.detach().double().requires_grad_(x.requires_grad) if x.is_floating_point() else x
            for x in inputs
        ]
        expected = self.bind(self.function, wide)()
        share = 2e-5 if self.dtype == torch.float32 else 1e-2
        pairs = zip(got, expected, strict=True) if self.has_backward else [(got, expected)]
        for ours, right in pairs:
            limit = share * right.abs().max().item()
            torch.testing.assert_close(ours, right, atol=limit, rtol=0, check_dtype=False)

    def bind(self, function: Callable[..., Tensor], inputs: list[Tensor]) -> Callable[[], Any]:
        """A call of `function`, which gives the gradients if the graph has a backward pass."""
        if not self.has_backward:
            return lambda: function(*inputs)
        leaves = [each for each in inputs if each.requires_grad]
        with torch.no_grad():
            result = self.function(*inputs)
        seed = torch.randn(result.shape, generator=torch.Generator().manual_seed(0)).to(result)
        return lambda: torch.autograd.grad(function(*inputs), leaves, seed)


def rms_norm(x: Tensor, weight: Tensor) -> Tensor:
    wide = x.float()
    return (wide * torch.rsqrt(wide.square().mean(-1, keepdim=True) + 1e-6)).to(x.dtype) * weight


def layer_norm(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return F.layer_norm(x, x.shape[-1:], weight, bias)


def rotate(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    first, second = x.chunk(2, -1)
    return x * cos + torch.cat((-second, first), -1) * sin


def adam(value: Tensor, gradient: Tensor, mean: Tensor, square: Tensor) -> Tensor:
    spread = (0.99 * square.abs() + 0.01 * gradient.square()).sqrt() + 1e-3
    return value - 1e-3 * torch.lerp(mean, gradient, 0.1) / spread


GRAPHS = [
    Graph("axpy", lambda x, y: 2 * x + y, "mm"),
    Graph("bias gelu", lambda x, bias: F.gelu(x + bias), "mr"),
    Graph("swiglu", lambda x, y: F.silu(x) * y, "mm"),
    Graph("tanh gelu bf16", lambda x: F.gelu(x, approximate="tanh"), "m", dtype=torch.bfloat16),
    Graph("rotary", rotate, "mrr"),
    Graph("adam", adam, "mmmm"),
    Graph("transpose", lambda x: (x + 1).t().contiguous(), "m"),
    Graph("row sum", lambda x, y: (x * y).sum(-1), "mm"),
    Graph("column sum", lambda x: x.sum(0), "m"),
    Graph("argmax", lambda x: x.argmax(-1), "m"),
    Graph("variance", lambda x: x.var(-1), "m"),
    Graph("softmax", lambda x: x.softmax(-1), "m"),
    Graph("layer norm", layer_norm, "mrr"),
    Graph("rms norm bf16", rms_norm, "mr", dtype=torch.bfloat16),
    Graph("cross entropy", F.cross_entropy, "ml"),
    Graph("squared error", F.mse_loss, "mm"),
    Graph("logistic loss", lambda x, y: F.binary_cross_entropy_with_logits(x, y.sigmoid()), "mm"),
    Graph("embedding", lambda table, rows: F.embedding(rows, table) * 2, "mi"),
    Graph("gather", lambda x, at: x.gather(1, at[:, None].expand(-1, 64)).exp(), "ml"),
    Graph("swiglu backward", lambda x, y: F.silu(x) * y, "mm", True),
    Graph("softmax backward", lambda x: x.softmax(-1), "m", True),
    Graph("layer norm backward", layer_norm, "mrr", True),
    Graph("embedding backward", lambda table, rows: F.embedding(rows, table), "mi", True),
    Graph("cross entropy backward", F.cross_entropy, "ml", True),
]
