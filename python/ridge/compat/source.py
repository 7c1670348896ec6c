"""Triton's description of a specialisation: a type for each parameter, constants and attributes."""

import re
from collections.abc import Sequence
from typing import Any

from ridge import _core
from ridge._arrays import MockTensor, TensorWrapper, TypedScalar
from ridge.compat.cache import digest
from ridge.compat.ir import Accesses
from ridge.language._constexpr import constexpr
from ridge.language._types import SCALAR_TYPES, dtype
from ridge.tools.tensor_descriptor import TensorDescriptor

Path = tuple[int, ...]

DIVISIBLE = ["tt.divisibility", 16]
_TYPES = {each.signature: each for each in SCALAR_TYPES.values()} | {"u1": SCALAR_TYPES["int1"]}


def parse_type(text: str) -> dtype:
    """The scalar type in "i32", "*fp16" or "*kfp16"."""
    name = text.removeprefix("*k").removeprefix("*")
    if name not in _TYPES:
        raise ValueError(f"there is no type {text!r}; the types are {', '.join(_TYPES)}")
    return _TYPES[name]


def spell_spec(spec: str) -> tuple[str, str | None]:
    """Triton's type and specialisation for an entry of Ridge's signature."""
    kind, _, multiple = spec.partition(":")
    kind = {"i1": "u1", "*i1": "*u1"}.get(kind, kind)
    return kind, None if kind.startswith(("fp", "bf")) or kind == "u1" else "D" * bool(multiple)


def _make_stand_in(kind: str, is_divisible: bool) -> Any:
    """A value on which a launch would specialise just so."""
    if found := re.fullmatch(r"tensordesc<(\w+)\[([\d, ]+)\]>", kind):
        block = [int(size) for size in found[2].split(",")]
        sizes = [16] * len(block)
        return TensorDescriptor(MockTensor(parse_type(found[1])), sizes, [*sizes[1:], 1], block)
    element = parse_type(kind)
    if kind.startswith("*"):
        return MockTensor(element, address=0 if is_divisible else element.itemsize or 1)
    if element.is_floating() or element.is_bool():
        return 0.0 if element.is_floating() else False
    return {"i64": 1 << 32, "u64": 1 << 63}.get(kind, 0) + (16 if is_divisible else 2)


class ASTSource:
    """A @jit function with the types of its arguments. Constants and attributes go by name or by
    a path of positions, and a parameter that `signature` leaves out must be a constant.
    """

    ext = "ttir"

    def __init__(
        self,
        fn: Any,
        signature: dict[str, Any],
        constexprs: dict[Any, Any] | None = None,
        attrs: dict[Path, Any] | None = None,
    ) -> None:
        if not all(isinstance(name, str) for name in signature):
            raise TypeError("the keys of a signature are the names of parameters")
        self.fn = fn
        self.name = fn.__name__
        self.signature = signature
        self.constants: dict[Path, Any] = {
            (fn.arg_names.index(key),) if isinstance(key, str) else key: value
            for key, value in (constexprs or {}).items()
        }
        self.attrs = attrs or {}

    @classmethod
    def of_call(cls, fn: Any, call: _core.Call, constants: dict[str, Any]) -> "ASTSource":
        entries = [spell_spec(spec) if spec else ("constexpr", None) for spec in call.specs]
        signature = {name: kind for name, (kind, _) in zip(fn.arg_names, entries, strict=True)}
        attrs: dict[Path, Any] = {
            (i,): [DIVISIBLE] * len(key) for i, (_, key) in enumerate(entries) if key is not None
        }
        plain = {name: constexpr(value).value for name, value in constants.items()}
        return cls(fn, signature, plain, attrs)

    def hash(self) -> str:
        constants = [(path, getattr(v, "cache_key", v)) for path, v in self.constants.items()]
        return digest(self.fn.cache_key, self.signature, constants, self.attrs)

    def parse_options(self) -> dict[str, Any]:
        return {}

    def _is_divisible(self, path: Path) -> bool:
        return any(
            name == DIVISIBLE[0] and value % 16 == 0 for name, value in self.attrs.get(path, ())
        )

    def _stand_in(self, kind: Any, path: Path) -> Any:
        if path in self.constants:
            return constexpr(self.constants[path])
        if isinstance(kind, (tuple, list)):
            parts = [self._stand_in(part, (*path, i)) for i, part in enumerate(kind)]
            return type(kind)(*parts) if hasattr(kind, "_fields") else tuple(parts)
        name = self.fn.arg_names[path[0]]
        if kind != "constexpr":
            value = _make_stand_in(kind, self._is_divisible(path))
            is_untyped = len(path) > 1 and isinstance(value, (int, float))
            return TypedScalar(value, parse_type(kind)) if is_untyped else value
        if name not in self.fn._defaults:
            raise TypeError(f"{self.name}(): '{name}' has neither a type nor a constant value")
        return constexpr(self.fn._defaults[name])

    def make_stand_ins(self) -> tuple[Any, ...]:
        """Arguments for `warmup`."""
        if unknown := self.signature.keys() - self.fn.arg_names:
            raise TypeError(f"{self.name}() has no parameter '{min(unknown)}'")
        kinds = (self.signature.get(name, "constexpr") for name in self.fn.arg_names)
        return tuple(self._stand_in(kind, (i,)) for i, kind in enumerate(kinds))

    def make_typed_function(self) -> Any:
        """The function, annotated so that a launch specialises on no more than is stated here."""
        stand_ins = dict(zip(self.fn.arg_names, self.make_stand_ins(), strict=True))
        annotations: dict[str, Any] = {}
        for name, value in stand_ins.items():
            if isinstance(value, constexpr):
                annotations[name] = constexpr
            elif isinstance(value, (int, float)):
                annotations[name] = parse_type(self.signature[name])
        plain = {name for i, name in enumerate(stand_ins) if not self._is_divisible((i,))}
        descriptors = {name for name, value in stand_ins.items() if hasattr(value, "block_shape")}
        return self.fn._annotate(annotations, plain - descriptors)

    def make_ir(
        self, target: Any, options: Any, codegen_fns: Any, module_map: Any, context: Any
    ) -> Accesses:
        """What Dynamo reads to learn which arguments the kernel writes."""
        stand_ins = self.make_stand_ins()
        written = self.make_typed_function()._bind(1, stand_ins, {}).list_written()
        accesses: list[bool | None] = []
        for name, value in zip(self.fn.arg_names, stand_ins, strict=True):
            if isinstance(value, constexpr):
                continue
            # The parts of a tuple are parameters of their own, named after it.
            is_written = any(each == name or each.startswith(f"{name}__") for each in written)
            accesses.append(None if isinstance(value, (int, float)) else is_written)
            accesses += [None] * 2 * len(getattr(value, "block_shape", ()))
        return Accesses(self.name, accesses)

    def name_constants(self) -> dict[str, Any]:
        names = self.fn.arg_names
        return {names[path[0]]: value for path, value in self.constants.items() if len(path) == 1}


def coerce(values: Sequence[Any], stand_ins: Sequence[Any], device: str) -> tuple[Any, ...]:
    """The arguments of a launch as the kernel was compiled to take them: with its constants, and
    its types of pointers, which may come as addresses.
    """
    coerced = []
    for value, stand_in in zip(values, stand_ins, strict=True):
        if type(stand_in) is constexpr:
            value = stand_in
        elif type(stand_in) is MockTensor and (value is None or isinstance(value, int)):
            ordinal = int(device[5:]) if device.startswith("cuda:") else None
            value = _core.Array(
                stand_in.dtype.signature, value or 0, value or 0, value or 0, ordinal
            )
        elif type(stand_in) is MockTensor:
            if _core.get_element_type(getattr(value, "dtype", None)) != stand_in.dtype.signature:
                value = TensorWrapper(value, stand_in.dtype)
        elif type(stand_in) is TypedScalar:
            value = TypedScalar(value, stand_in.type)
        elif isinstance(stand_in, tuple):
            parts = coerce(value, stand_in, device)
            value = type(value)(*parts) if hasattr(value, "_fields") else parts
        coerced.append(value)
    return tuple(coerced)
