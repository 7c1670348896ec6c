"""The parts of the language that host code uses too: types and constexprs."""

import operator
from collections.abc import Callable, Iterator
from typing import Any

from ridge import _core

# Each type's name in the language, its `name` attribute, and its width in bits.
_SCALARS = {
    "int1": ("int1", 1),
    **{f"{kind}{n}": (f"{kind}{n}", n) for kind in ("int", "uint") for n in (8, 16, 32, 64)},
    "float8e4nv": ("fp8e4nv", 8),
    "float8e5": ("fp8e5", 8),
    "float16": ("fp16", 16),
    "bfloat16": ("bf16", 16),
    "float32": ("fp32", 32),
    "float64": ("fp64", 64),
}
_WIDTHS = dict(_SCALARS.values())


class dtype:
    """A scalar type, such as `tl.float32` or, equally, `tl.dtype("fp32")`."""

    def __init__(self, name: str) -> None:
        if name not in _WIDTHS:
            raise ValueError(f"there is no type {name!r}; the types are {', '.join(_WIDTHS)}")
        self.name = name
        self.signature = name.replace("uint", "u").replace("int", "i")
        self.primitive_bitwidth = _WIDTHS[name]
        self.itemsize = self.primitive_bitwidth // 8
        self._constant = _core.Constant.of_type(self.signature)

    @property
    def scalar(self) -> "dtype":
        return self

    def is_floating(self) -> bool:
        return not self.is_int()

    def is_int(self) -> bool:
        return "int" in self.name

    def is_int_signed(self) -> bool:
        return self.is_int() and not self.is_int_unsigned()

    def is_int_unsigned(self) -> bool:
        return self.name.startswith("uint") or self.is_bool()

    def is_bool(self) -> bool:
        return self.name == "int1"

    def is_fp8(self) -> bool:
        return self.name.startswith("fp8")

    def __getattr__(self, name: str) -> Callable[[], bool]:
        """`is_fp16()`, `is_int32()` and the like."""
        if name.startswith("is_") and name[3:] in _WIDTHS:
            return lambda: self.name == name[3:]
        raise AttributeError(f"a dtype has no attribute '{name}'")

    def __eq__(self, other: object) -> bool:
        return self.name == other.name if isinstance(other, dtype) else NotImplemented

    def __hash__(self) -> int:
        return hash(self.name)

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return dtype, (self.name,)

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return "tl." + next(key for key, (name, _) in _SCALARS.items() if name == self.name)


SCALAR_TYPES = {key: dtype(name) for key, (name, _) in _SCALARS.items()}


def _unwrap(value: Any) -> Any:
    return value.value if isinstance(value, constexpr) else value


class constexpr:
    """As an annotation, a parameter that is compiled in; as a value, a constant for kernels."""

    def __init__(self, value: Any) -> None:
        self.value: Any = tuple(value) if isinstance(value, list) else _unwrap(value)

    def __class_getitem__(cls, item: object) -> type:
        return cls

    def __hash__(self) -> int:
        return hash(self.value)

    def __bool__(self) -> bool:
        return bool(self.value)

    def __index__(self) -> int:
        return operator.index(self.value)

    def __float__(self) -> float:
        return float(self.value)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.value)

    def __repr__(self) -> str:
        return f"constexpr[{self.value!r}]"


def _lift(name: str, reflected: bool = False) -> None:
    """Gives constexpr the operator of this name."""
    apply = getattr(operator, f"__{name}__")

    def method(*operands: Any) -> constexpr:
        return constexpr(apply(*map(_unwrap, reversed(operands) if reflected else operands)))

    setattr(constexpr, f"__r{name}__" if reflected else f"__{name}__", method)


for _name in "add sub mul truediv floordiv mod pow and or xor lshift rshift".split():
    _lift(_name)
    _lift(_name, reflected=True)
for _name in "eq ne lt le gt ge neg pos invert getitem".split():
    _lift(_name)


class pointer_type:
    """The type of a pointer, for annotations."""

    def __init__(self, element_ty: dtype, address_space: int = 1, const: bool = False) -> None:
        self.element_ty = element_ty


class block_type:
    """The type of a tile, for annotations."""


class const:
    """Annotates a pointer that the kernel only reads through."""


class tensor:
    """Annotates a run-time value: a scalar or a tile."""


class tensor_descriptor:
    """Annotates a tensor descriptor."""
