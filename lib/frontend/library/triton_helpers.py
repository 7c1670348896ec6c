"""The functions of the `triton` package that kernels may call."""

import triton


@triton.constexpr_function
def cdiv(x, y):
    return (x + y - 1) // y


@triton.constexpr_function
def next_power_of_2(n):
    return 1 << (n - 1).bit_length() if n > 0 else 0
