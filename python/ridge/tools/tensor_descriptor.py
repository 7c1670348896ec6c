"""Tensor descriptors made on the host."""

import dataclasses
from collections.abc import Sequence
from typing import Any


@dataclasses.dataclass
class TensorDescriptor:
    """An array that a kernel reads and writes in blocks, as if by `tl.make_tensor_descriptor`.

    Strides count elements. A load beyond the shape gives `padding`, which is "zero" or "nan".
    With `round_f32_to_tf32`, a load of fp32 rounds to the nearest tf32.
    """

    base: Any
    shape: Sequence[int]
    strides: Sequence[int]
    block_shape: Sequence[int]
    padding: str = "zero"
    round_f32_to_tf32: bool = False

    def __post_init__(self) -> None:
        if not len(self.shape) == len(self.strides) == len(self.block_shape) > 0:
            raise ValueError(
                f"the shape {list(self.shape)}, the strides {list(self.strides)} and the block "
                f"shape {list(self.block_shape)} must have one entry for each axis"
            )
        if self.padding not in ("zero", "nan"):
            raise ValueError(f"padding is {self.padding!r}; it must be 'zero' or 'nan'")

    @property
    def dtype(self) -> Any:
        return self.base.dtype

    @classmethod
    def from_tensor(
        cls,
        tensor: Any,
        block_shape: Sequence[int],
        padding: str = "zero",
        round_f32_to_tf32: bool = False,
    ) -> "TensorDescriptor":
        """Describes all of a torch tensor or a NumPy array."""
        if hasattr(tensor, "stride"):
            strides = list(tensor.stride())
        else:
            strides = [stride // tensor.itemsize for stride in tensor.strides]
        return cls(tensor, list(tensor.shape), strides, block_shape, padding, round_f32_to_tf32)
