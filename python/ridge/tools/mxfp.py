"""Torch tensors in the microscaling formats that `tl.dot_scaled` takes, one code in each byte."""

import math
from collections.abc import Sequence
from typing import Any

_E2M1_MAGNITUDES = 0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0
_E8M0_BIAS, _E8M0_NAN = 127, 255


def _look_up(values: Sequence[float], codes: Any) -> Any:
    import torch

    return torch.tensor(values, dtype=torch.float32, device=codes.device)[codes.long()]


def fp8e8m0_to_float32(scale: Any) -> Any:
    import torch

    powers = [2.0 ** (code - _E8M0_BIAS) for code in range(_E8M0_NAN)]
    return _look_up([*powers, math.nan], scale.view(torch.uint8))


class _Codes:
    """Made from floats, or from a size and then filled by `random`."""

    def __init__(self, data: Any = None, size: Any = None, device: Any = None) -> None:
        if data is not None:
            self.size, self.device, self.data = tuple(data.shape), data.device, self._encode(data)
        elif size is not None:
            self.size, self.device = size if isinstance(size, tuple) else (size,), device
        else:
            raise ValueError("give either data or a size")

    def _encode(self, values: Any) -> Any:
        raise NotImplementedError

    def _fill(self, least: int, most: int) -> Any:
        import torch

        self.data = torch.randint(least, most + 1, self.size, dtype=torch.uint8, device=self.device)
        return self


class MXFP4Tensor(_Codes):
    """E2M1 floats. Conversion rounds to even and saturates, also from NaN."""

    def _encode(self, values: Any) -> Any:
        import torch

        size = values.abs().nan_to_num(math.inf)
        codes = values.signbit().to(torch.uint8) << 3
        for code, above in enumerate(_E2M1_MAGNITUDES[1:], 1):
            middle = (_E2M1_MAGNITUDES[code - 1] + above) / 2
            codes += size > middle if code % 2 else size >= middle
        return codes

    def random(self) -> "MXFP4Tensor":
        return self._fill(0, 15)

    def to(self, dtype: Any) -> Any:
        return _look_up([*_E2M1_MAGNITUDES, *(-m for m in _E2M1_MAGNITUDES)], self.data).to(dtype)

    def to_packed_tensor(self, dim: int) -> Any:
        """Two codes in a byte along `dim`, the first in the low bits."""
        import torch

        last = self.data.movedim(dim, -1)
        even = torch.nn.functional.pad(last, (0, last.shape[-1] % 2))
        return (even[..., ::2] | even[..., 1::2] << 4).movedim(-1, dim).contiguous()

    def unpack_packed_tensor(self, packed_tensor: Any, dim: int, original_shape: Any) -> Any:
        import torch

        last = packed_tensor.movedim(dim, -1)
        codes = torch.stack((last & 15, last >> 4 & 15), -1).flatten(-2)[..., : original_shape[dim]]
        return codes.movedim(-1, dim).to(torch.uint8).contiguous()


class MXScaleTensor(_Codes):
    """E8M0 powers of two. Conversion rounds down; what is not positive and finite becomes NaN."""

    def _encode(self, values: Any) -> Any:
        import torch

        codes = (values.frexp().exponent - 1 + _E8M0_BIAS).clamp(0, _E8M0_NAN - 1)
        return codes.where(values.isfinite() & (values > 0), _E8M0_NAN).to(torch.uint8)

    def random(self, low: float | None = None, high: float | None = None) -> "MXScaleTensor":
        def find_code(bound: float | None, default: int) -> int:
            code = default if bound is None else int(math.log2(bound)) + _E8M0_BIAS
            return min(max(code, 0), _E8M0_NAN - 1)

        return self._fill(find_code(low, 0), find_code(high, _E8M0_NAN))

    def to(self, dtype: Any) -> Any:
        return fp8e8m0_to_float32(self.data).to(dtype)
