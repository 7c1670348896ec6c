"""What a case of bench/cpu_wide.py is, and the data that cases share."""

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

F64, F32, BF16, F16, I8 = torch.float64, torch.float32, torch.bfloat16, torch.float16, torch.int8
I64, I32, U8 = torch.int64, torch.int32, torch.uint8


@dataclasses.dataclass
class Problem:
    """The kernel takes an output like the peer's result, and then `arguments`."""

    kernel: Any
    grid: tuple[int, ...]
    arguments: tuple[Any, ...]
    peer: Callable[[], torch.Tensor]
    accumulates: bool = False
    """Whether the output must start as zeros."""


@dataclasses.dataclass(frozen=True)
class Case:
    name: str
    make: Callable[[], Problem]
    is_held_out: bool


CASES: list[Case] = []
Maker = Callable[..., Problem]


def case(kind: str, *variants: tuple[Any, ...]) -> Callable[[Maker], Maker]:
    """Adds a case for each tuple of the function's arguments."""

    def register(make: Maker) -> Maker:
        for variant in variants:
            detail = " ".join(str(part).removeprefix("torch.") for part in variant)
            name = f"{kind}: {make.__name__} {detail}"
            CASES.append(Case(name, partial(make, *variant), "held_out" in make.__module__))
        return make

    return register


def random(*shape: int, dtype: torch.dtype = F32) -> torch.Tensor:
    if dtype.is_floating_point:
        return torch.rand(shape).sub_(0.5).to(dtype)
    return torch.empty(shape, dtype=dtype).random_(torch.iinfo(dtype).min, torch.iinfo(dtype).max)


def random_factors(*shape: int, dtype: torch.dtype) -> torch.Tensor:
    """Bytes get seven bits, since without VNNI PyTorch's sums of two products saturate."""
    return random(*shape, dtype=dtype) // 2 if dtype == I8 else random(*shape, dtype=dtype)


def indices(end: int, *shape: int) -> torch.Tensor:
    return torch.randint(end, shape, dtype=torch.int32)


def unpack(words: torch.Tensor, bits: int = 4) -> torch.Tensor:
    """The fields of each word along the last axis, lowest first."""
    shifts = torch.arange(0, 8 * words.itemsize, bits, dtype=words.dtype)
    return (words[..., None] >> shifts & 2**bits - 1).flatten(-2).float()
