"""The language's types, as host code uses them."""

import enum
import functools
import math
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar

from ridge import _core
from ridge.language._constexpr import _unwrap_if_constexpr, base_type, base_value, constexpr_type
from ridge.language._library import LibraryName

# For each float, its width, the bits of its mantissa and the bias of its exponent.
_FLOATS = {
    "fp8e4b15": (8, 3, 15),
    "fp8e4nv": (8, 3, 7),
    "fp8e4b8": (8, 3, 8),
    "fp8e5": (8, 2, 15),
    "fp8e5b16": (8, 2, 16),
    "fp16": (16, 10, 15),
    "bf16": (16, 7, 127),
    "fp32": (32, 23, 127),
    "fp64": (64, 52, 1023),
}


class dtype(base_type):
    """A scalar type, such as `tl.float32` or, equally, `tl.dtype("fp32")`."""

    SINT_TYPES: ClassVar = ["int8", "int16", "int32", "int64"]
    UINT_TYPES: ClassVar = ["int1", "uint8", "uint16", "uint32", "uint64"]
    FP_TYPES: ClassVar = list(_FLOATS)
    STANDARD_FP_TYPES: ClassVar = ["fp16", "bf16", "fp32", "fp64"]
    OTHER_TYPES: ClassVar = ["void"]

    class SIGNEDNESS(enum.IntEnum):
        SIGNED = 0
        UNSIGNED = 1

    class KIND(enum.IntEnum):
        BOOLEAN = 0
        INTEGRAL = 1
        FLOATING = 2

    def __init__(self, name: str) -> None:
        self.name: str = _unwrap_if_constexpr(name)
        if not self.is_dtype(self.name):
            raise ValueError(f"there is no type {name!r}; the types are {', '.join(_NAMES)}")
        self.signature: str = self.name.replace("uint", "u").replace("int", "i")
        self.primitive_bitwidth = 0
        if self.is_floating():
            self.primitive_bitwidth, self.fp_mantissa_width, self.exponent_bias = _FLOATS[self.name]
        elif self.is_int():
            self.primitive_bitwidth = self.int_bitwidth = int(self.signature[1:])
            self.int_signedness = self.SIGNEDNESS(self.is_int_unsigned())
        self.itemsize = self.primitive_bitwidth // 8

    @functools.cached_property
    def _constant(self) -> _core.Constant:
        if "8e4b" in self.name or self.name in ("fp8e5b16", "void"):
            return _core.Constant.of_library(repr(self))
        return _core.Constant.of_type(self.signature)

    @property
    def scalar(self) -> "dtype":
        return self

    @property
    def cache_key_part(self) -> str:
        return self.name

    @staticmethod
    def is_dtype(type_str: str) -> bool:
        return type_str in _NAMES

    def is_floating(self) -> bool:
        return self.name in self.FP_TYPES

    def is_standard_floating(self) -> bool:
        return self.name in self.STANDARD_FP_TYPES

    def is_fp8(self) -> bool:
        return self.is_floating() and not self.is_standard_floating()

    def is_int(self) -> bool:
        return self.is_int_signed() or self.is_int_unsigned()

    def is_int_signed(self) -> bool:
        return self.name in self.SINT_TYPES

    def is_int_unsigned(self) -> bool:
        return self.name in self.UINT_TYPES

    def is_bool(self) -> bool:
        return self.name == "int1"

    def is_ptr(self) -> bool:
        return isinstance(self, pointer_type)

    def is_block(self) -> bool:
        return isinstance(self, block_type)

    def is_const(self) -> bool:
        return isinstance(self, pointer_type) and self.const

    def kind(self) -> KIND:
        return self.KIND(0 if self.is_bool() else 1 if self.is_int() else 2)

    def get_int_max_value(self) -> int:
        return (1 << self.int_bitwidth - self.is_int_signed()) - 1

    def get_int_min_value(self) -> int:
        return -self.get_int_max_value() - 1 if self.is_int_signed() else 0

    def with_element_ty(self, element_ty: "dtype") -> "dtype":
        return element_ty

    def codegen_name(self) -> str:
        """The type's name in the language."""
        return re.sub("^bf", "bfloat", re.sub("^fp", "float", self.name))

    def __eq__(self, other: object) -> bool:
        other = _unwrap_if_constexpr(other)
        return self.name == other.name if isinstance(other, dtype) else NotImplemented

    def __hash__(self) -> int:
        return hash(self.name)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_constant"}

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"triton.language.{self.codegen_name()}" if self.is_dtype(self.name) else self.name


def _make_predicate(name: str) -> Callable[[dtype], bool]:
    return lambda self: self.name == name


_NAMES = dtype.SINT_TYPES + dtype.UINT_TYPES + dtype.FP_TYPES + dtype.OTHER_TYPES
for _name in _NAMES:
    setattr(dtype, f"is_{_name}", _make_predicate(_name))

SCALAR_TYPES = {each.codegen_name(): each for each in map(dtype, _NAMES)}


class pointer_type(dtype):
    """The type of a pointer. With `const`, a kernel can only read through it."""

    def __init__(self, element_ty: dtype, address_space: Any = "global", const: bool = False):
        self.element_ty = _unwrap_if_constexpr(element_ty)
        self.address_space = address_space
        self.const = const
        self.name = f"{'const_' * const}pointer<{self.element_ty}>"

    @functools.cached_property
    def _constant(self) -> _core.Constant:
        arguments = self.element_ty, None, self.const
        return _core.Constant.of_call("triton.language.pointer_type", arguments)


class block_type(dtype):
    """The type of a tile."""

    def __init__(self, element_ty: dtype, shape: Sequence[int]) -> None:
        self.element_ty = _unwrap_if_constexpr(element_ty)
        self.shape = tuple(map(int, shape))
        self.numel = math.prod(self.shape)
        self.name = f"<{self.shape}, {self.element_ty}>"

    @functools.cached_property
    def _constant(self) -> _core.Constant:
        arguments = self.element_ty, self.shape
        return _core.Constant.of_call("triton.language.block_type", arguments)

    @property
    def scalar(self) -> dtype:
        return self.element_ty

    @property
    def nbytes(self) -> int:
        return self.numel * self.element_ty.itemsize

    def get_block_shapes(self) -> tuple[int, ...]:
        return self.shape

    def with_element_ty(self, element_ty: dtype) -> dtype:
        return block_type(element_ty, self.shape)


class _CompoundType(base_type):
    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash(str(self))


class tuple_type(_CompoundType):
    """The types of a tuple's items, and their names if it has any."""

    def __init__(self, types: Sequence[Any], fields: Sequence[str] | None = None) -> None:
        self.types = list(types)
        self.fields = fields

    @property
    def name(self) -> str:
        labels = [f"{field}:" for field in self.fields] if self.fields else [""] * len(self.types)
        return f"[{','.join(f'{a}{b}' for a, b in zip(labels, self.types, strict=True))}]"

    def __iter__(self) -> Iterator[Any]:
        return iter(self.types)

    def __getitem__(self, index: int) -> Any:
        return self.types[index]

    def __str__(self) -> str:
        return self.name


class tensor_descriptor_type(_CompoundType):
    """The type of a tensor descriptor."""

    def __init__(self, block_type: block_type, shape_type: tuple_type, strides_type: tuple_type):
        self.block_type = block_type
        self.shape_type = shape_type
        self.strides_type = strides_type

    def __str__(self) -> str:
        return f"tensor_descriptor<{self.block_type}>"


def get_int_dtype(bitwidth: int, signed: bool) -> dtype:
    return dtype(f"int{bitwidth}" if signed or bitwidth == 1 else f"uint{bitwidth}")


def str_to_ty(name: Any, c: Any = None) -> Any:
    """The type for an entry of a signature, such as "*fp16". `c` is the value of a constexpr."""
    if isinstance(name, tuple):
        return tuple_type([str_to_ty(item, c) for item in name], getattr(name, "_fields", None))
    if pointer := re.fullmatch(r"\*(k?)(.+)", name):
        return pointer_type(str_to_ty(pointer[2], c), const=bool(pointer[1]))
    if descriptor := re.fullmatch(r"tensordesc<(\w+)\[([\d, ]+)\]>", name):
        block = block_type(str_to_ty(descriptor[1]), list(map(int, descriptor[2].split(","))))
        per_axis = (tuple_type([dtype(each)] * len(block.shape)) for each in ("int32", "int64"))
        return tensor_descriptor_type(block, *per_axis)
    if name.startswith("constexpr"):
        return constexpr_type(c)
    spelt = "i1" if name in ("u1", "B") else name
    return dtype(re.sub(r"^(u?)i?(\d+)$", r"\1int\2", spelt))


class const:
    """Annotates a pointer that the kernel only reads through."""


class _Methods(type):
    """Gives a class the methods that the compiler has for its instances."""

    def __getattr__(cls, name: str) -> LibraryName:
        path = f"ridge.language.{cls.__name__}.{name}"
        if name.startswith("_") or not _core.list_parameters(path):
            raise AttributeError(f"tl.{cls.__name__} has no method '{name}'")
        return LibraryName(path)


class tensor(base_value, metaclass=_Methods):
    """Annotates a run-time value: a scalar or a tile."""


class tensor_descriptor(base_value, metaclass=_Methods):
    """Annotates a tensor descriptor."""
