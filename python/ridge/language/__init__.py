"""The kernel language, which has the names of `triton.language`.

The compiler reads a kernel's source and implements the language's functions itself. Here they
are only names to import, with their signatures in __init__.pyi.
"""

import builtins
import sys

from ridge.language import target_info
from ridge.language._constexpr import (
    _unwrap_if_constexpr,
    base_type,
    base_value,
    constexpr,
    constexpr_type,
)
from ridge.language._decorators import (
    aggregate,
    aggregate_replace,
    builtin,
    is_builtin,
    must_use_result,
)
from ridge.language._library import LibraryModule, get_library_name, list_names
from ridge.language._types import (
    SCALAR_TYPES,
    block_type,
    const,
    dtype,
    get_int_dtype,
    pointer_type,
    str_to_ty,
    tensor,
    tensor_descriptor,
    tensor_descriptor_type,
    tuple_type,
)

__all__ = [
    "_unwrap_if_constexpr",
    "aggregate_replace",
    "base_type",
    "base_value",
    "block_type",
    "builtin",
    "const",
    "constexpr",
    "constexpr_type",
    "dtype",
    "get_int_dtype",
    "is_builtin",
    "must_use_result",
    "pointer_type",
    "str_to_ty",
    "target_info",
    "tensor",
    "tensor_descriptor",
    "tensor_descriptor_type",
    "tuple_type",
    *SCALAR_TYPES,
]
globals().update(SCALAR_TYPES)

_aggregate = aggregate
extern = builtin
tensor_descriptor_base = tensor_descriptor
pi32_t = pointer_type(SCALAR_TYPES["int32"])
# On the host these are Python's own.
tuple = builtins.tuple
slice = builtins.slice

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
    "extra.cuda.gdc",
    "extra.cuda.libdevice",
    "extra.cuda.utils",
    "extra.hip",
    "extra.hip.libdevice",
):
    LibraryModule.install(f"{__name__}.{_path}")
vars(sys.modules[f"{__name__}.random"])["N_ROUNDS_DEFAULT"] = constexpr(10)


def __getattr__(name: str) -> object:
    return get_library_name(__name__, name)


def __dir__() -> list[str]:
    return sorted({*__all__, *list_names(__name__)})
