"""A check of strided tensors, which runs on the host beside PyTorch and again on a card."""

import pytest
import torch

import ridge
import ridge.language as tl

each_type = pytest.mark.parametrize(
    "name", "bool uint8 int16 int64 float8_e4m3fn float8_e5m2 float16 bfloat16 float64".split()
)


@ridge.jit
def convert(out, x, stride, N: tl.constexpr):
    i = tl.arange(0, N)
    tl.store(out + i, tl.load(x + i * stride).to(tl.float32))


def convert_strided(name, place):
    """Fails unless a strided tensor of this type is read in place. Returns the compiled kernel."""
    x = torch.arange(16.0).to(getattr(torch, name))
    out = torch.nn.Parameter(torch.zeros(8, device=place))
    compiled = convert[(1,)](out, x.to(place)[1::2], 2, N=8)
    assert out.tolist() == x.float()[1::2].tolist()
    return compiled
