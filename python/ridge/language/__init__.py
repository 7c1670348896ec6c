"""The kernel language, which has the names of `triton.language`.

The compiler reads a kernel's source and implements the language's functions itself. Here they
are only names to import, with their signatures in __init__.pyi.
"""

import sys

from ridge.language._library import LibraryModule, LibraryName, get_library_name, list_names
from ridge.language._types import (
    SCALAR_TYPES,
    block_type,
    const,
    constexpr,
    dtype,
    pointer_type,
    tensor,
    tensor_descriptor,
)

__all__ = [
    "block_type",
    "const",
    "constexpr",
    "dtype",
    "pointer_type",
    "tensor",
    "tensor_descriptor",
    *SCALAR_TYPES,
]
globals().update(SCALAR_TYPES)
# Libraries list these types in tables. The compiler refuses them where a kernel uses one.
for _name in ("float8e4b8", "float8e4b15", "float8e5b16"):
    globals()[_name] = LibraryName(f"{__name__}.{_name}")

CONSTEXPR_0 = constexpr(0)
TRITON_MAX_TENSOR_NUMEL = 1 << 20

core = sys.modules[f"{__name__}.core"] = sys.modules[__name__]
for _path in (
    "math",
    "random",
    "standard",
    "extra",
    "extra.libdevice",
    "extra.cuda",
    "extra.cuda.libdevice",
):
    LibraryModule.install(f"{__name__}.{_path}")


def __getattr__(name: str) -> object:
    return get_library_name(__name__, name)


def __dir__() -> list[str]:
    return sorted({*__all__, *list_names(__name__)})
