"""The decorators that mark classes and functions for the compiler, other than `@jit`."""

import inspect
import typing
from collections.abc import Callable
from typing import Any, TypeVar

from ridge.language._constexpr import base_value, constexpr

Function = TypeVar("Function", bound=Callable[..., Any])


def builtin(fn: Function) -> Function:
    """Lets kernels call a plain function. It runs at compile time, and may build on tensors."""
    vars(fn)["__triton_builtin__"] = True
    return fn


def is_builtin(fn: object) -> bool:
    return inspect.isfunction(fn) and vars(fn).get("__triton_builtin__", False)


def must_use_result(x: Any, s: str | bool = True) -> Any:
    """Makes it an error for a kernel to drop the function's result. A string explains why."""
    if isinstance(x, str):
        return lambda fn: must_use_result(fn, x)
    x._must_use_result = s
    return x


def _get_kind(annotation: Any) -> str:
    if isinstance(annotation, str):
        return annotation.rpartition(".")[2]
    return getattr(typing.get_origin(annotation) or annotation, "__name__", "")


def _initialise(self: Any, *args: Any, **kwargs: Any) -> None:
    cls = type(self)
    vars(self)["_is_open"] = True
    if cls.__aggregate_init__:
        getattr(cls.__aggregate_init__, "fn", cls.__aggregate_init__)(self, *args, **kwargs)
    else:
        fields = cls.__aggregate_fields__
        if len(args) > len(fields) or not kwargs.keys().isdisjoint(fields[: len(args)]):
            raise TypeError(f"{cls.__name__}() takes one value for each of {', '.join(fields)}")
        for name, value in (*zip(fields, args, strict=False), *kwargs.items()):
            setattr(self, name, value)
    for name in cls.__aggregate_fields__:
        if not hasattr(self, name):
            raise TypeError(f"{cls.__name__}() has no value for its field '{name}'")
        setattr(self, name, getattr(self, name))
    del vars(self)["_is_open"]


def _set_field(self: Any, name: str, value: Any) -> None:
    cls = type(self)
    if "_is_open" not in vars(self):
        raise AttributeError(f"a {cls.__name__} is immutable; copy it with aggregate_replace()")
    kinds = dict(zip(cls.__aggregate_fields__, cls.__aggregate_kinds__, strict=True))
    if name not in kinds:
        raise AttributeError(f"{cls.__name__} has no field '{name}'")
    vars(self)[name] = constexpr(value) if kinds[name] == "constexpr" else value


def aggregate(cls: Any) -> Any:
    """Makes a class an immutable record, which kernels can create, pass around and call methods of.

    Its fields are its annotations and those of the aggregates that it derives from. Without an
    `__init__` of its own it takes them in that order, with class attributes as the defaults.
    """
    kinds: dict[str, str] = {}
    for base in reversed(cls.__mro__[:-1]):
        if base not in (cls, base_value) and "__aggregate_fields__" not in vars(base):
            raise TypeError(f"{cls.__name__} derives from {base.__name__}, which is no aggregate")
        kinds |= {name: _get_kind(each) for name, each in inspect.get_annotations(base).items()}
    for member in vars(cls).values():
        function = member.__func__ if isinstance(member, staticmethod) else member
        if inspect.isfunction(function) and not function.__name__.startswith("__annotate"):
            builtin(function)
    # The compiler reads the first three; see lib/frontend/evaluator/Classes.h.
    cls.__aggregate_fields__ = tuple(kinds)
    cls.__aggregate_kinds__ = tuple(kinds.values())
    cls.__aggregate_init__ = vars(cls).get("__init__")
    cls.__triton_aggregate__ = True
    cls.__init__ = _initialise
    cls.__setattr__ = _set_field
    return cls


def is_aggregate(value: object) -> bool:
    """Whether it is an instance of an `@aggregate` class."""
    return hasattr(type(value), "__aggregate_fields__")


def get_fields(instance: Any) -> dict[str, Any]:
    return {name: getattr(instance, name) for name in type(instance).__aggregate_fields__}


def aggregate_replace(instance: Any, **changes: Any) -> Any:
    """A copy of an aggregate with other values in some fields."""
    if not is_aggregate(instance):
        raise TypeError(f"aggregate_replace() takes an aggregate, not {instance!r}")
    fields = get_fields(instance)
    if unknown := changes.keys() - fields:
        raise TypeError(f"{type(instance).__name__} has no field '{min(unknown)}'")
    return type(instance)(**fields | changes)
