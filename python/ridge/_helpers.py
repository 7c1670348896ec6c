"""The small host functions at the top of the package."""

import operator
from collections.abc import Callable
from typing import Any, SupportsIndex


def cdiv(x: Any, y: Any) -> Any:
    """x / y, rounded up. It also works on arrays of integers."""
    return (x + y - 1) // y


def next_power_of_2(n: SupportsIndex) -> int:
    """The least power of two that is at least n; as in Triton, 0 for 0."""
    value = operator.index(n)
    return 1 << (value - 1).bit_length() if value > 0 else 0


def set_allocator(allocator: Callable[[int, int, int | None], Any]) -> None:
    """Accepts Triton's allocator of scratch memory. Ridge's kernels need none, so it is unused."""
