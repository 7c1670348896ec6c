"""`tl.constexpr`, as host code uses it."""

import dataclasses
import operator
import re
from collections.abc import Iterator
from typing import Any


def _unwrap_if_constexpr(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_unwrap_if_constexpr, value))
    return value.value if isinstance(value, constexpr) else value


class base_value:
    """What the classes of the language's values derive from."""


class base_type:
    """What the classes of its types derive from."""

    def mangle(self) -> str:
        """A name that tells it from all other types."""
        return re.sub(r"\W+", "_", str(self))


@dataclasses.dataclass(frozen=True)
class constexpr_type(base_type):
    """The type of a constexpr, which includes its value."""

    value: Any

    def __repr__(self) -> str:
        return f"constexpr_type[{self.value}]"


class constexpr(base_value):
    """As an annotation, a parameter that is compiled in; as a value, a constant for kernels."""

    def __init__(self, value: Any) -> None:
        self.value: Any = _unwrap_if_constexpr(tuple(value) if isinstance(value, list) else value)

    @property
    def type(self) -> constexpr_type:
        return constexpr_type(self.value)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.value(*args, **kwargs)

    def logical_and(self, other: Any) -> "constexpr":
        return constexpr(self.value and other)

    def logical_or(self, other: Any) -> "constexpr":
        return constexpr(self.value or other)

    def __class_getitem__(cls, item: object) -> Any:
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
        return constexpr(
            apply(*map(_unwrap_if_constexpr, reversed(operands) if reflected else operands))
        )

    setattr(constexpr, f"__r{name}__" if reflected else f"__{name}__", method)


for _name in "add sub mul truediv floordiv mod pow and or xor lshift rshift".split():
    _lift(_name)
    _lift(_name, reflected=True)
for _name in "eq ne lt le gt ge neg pos invert getitem".split():
    _lift(_name)
