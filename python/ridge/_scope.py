"""Shows Python's names and values to the compiler, and notes which of them a kernel relies on."""

import enum
import functools
import inspect
import numbers
import operator
import types
import typing
from collections.abc import Callable, Iterable
from typing import Any

from ridge import _core
from ridge.errors import CompilationError
from ridge.language._constexpr import constexpr
from ridge.language._decorators import get_fields, is_aggregate, is_builtin
from ridge.language._library import LibraryName, spell_as_triton
from ridge.language._types import dtype

# A holder, a name, and what `read` gave for them. Code is stale once that has changed.
Binding = tuple[Any, str, Any]

# Packages whose modules, functions and classes the compiler has its own versions of.
_LIBRARIES = ("ridge", "triton", "math")


def read(holder: Any, name: str) -> Any:
    """An item of a dict or an attribute of anything else; `...` if there is none."""
    try:
        return holder.get(name, ...) if isinstance(holder, dict) else getattr(holder, name, ...)
    except ValueError:  # An empty cell of a closure.
        return ...


class Scope:
    """The attributes of a module, a class or an enum member that a kernel reaches into."""

    def __init__(self, holder: Any, description: str) -> None:
        self._holder = holder
        self._description = description
        self._used: set[str] = set()
        self._constant = _core.Constant.of_scope(self)

    def __str__(self) -> str:
        return self._description

    def _locate(self, name: str) -> tuple[Any, str]:
        if name == "_field_defaults":  # A kernel has no dicts, so it gets the values in order.
            return self._holder.__new__, "__defaults__"
        return self._holder, name

    def lookup(self, name: str) -> Any:
        self._used.add(name)
        return read(*self._locate(name))

    def names(self) -> list[str]:
        return [name for name in dir(self._holder) if self._is_member(name)]

    def _is_member(self, name: str) -> bool:
        """Leaves out imports, which lead everywhere, and methods, which are new at each reading."""
        value = read(self._holder, name)
        if (
            name.startswith("__aggregate_")
            or isinstance(value, ScopedFunction)
            or is_builtin(value)
        ):
            return True
        if name.startswith("__"):
            return False
        if isinstance(value, types.ModuleType) and isinstance(self._holder, types.ModuleType):
            return value.__name__.startswith(f"{self._holder.__name__}.")
        return not inspect.isroutine(value) or _get_library_path(value) is not None

    def get_bindings(self) -> list[Binding]:
        """The present values of all names that the compiler has asked for."""
        return [(*place, read(*place)) for place in map(self._locate, list(self._used))]


class FunctionScope(Scope):
    """The closure and the globals of a function."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function.__globals__, f"the globals of {function.__name__}")
        code = function.__code__
        self._cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))

    def _locate(self, name: str) -> tuple[Any, str]:
        cell = self._cells.get(name)
        return (self._holder, name) if cell is None else (cell, "cell_contents")

    def names(self) -> list[str]:
        return [*self._cells, *self._holder]


class _Contents:
    """What a dict, list or set holds at one moment."""

    def __init__(self, container: Any) -> None:
        self._container = container
        self._items = _list_items(container)

    @property
    def are_unchanged(self) -> bool:
        items = _list_items(self._container)
        return len(items) == len(self._items) and all(map(operator.is_, items, self._items))


def _list_items(container: Any) -> list[Any]:
    return [*container, *container.values()] if isinstance(container, dict) else list(container)


def _freeze(value: Any) -> Any:
    """The form in which the compiler takes what only plain Python may use."""
    if isinstance(value, (dict, set, frozenset)):
        pairs = value.items() if isinstance(value, dict) else dict.fromkeys(value).items()
        return _core.Constant.of_call(".dict", (_freeze(tuple(pairs)),))
    if type(value) in (list, tuple):
        return tuple(map(_freeze, value))
    try:
        return _wrap(value)._constant if _is_users_function(value) else value
    except CompilationError:
        return value


class CompileTimeScope(FunctionScope):
    """Around a function that runs as plain Python, and so may use plain functions and tables."""

    def lookup(self, name: str) -> Any:
        return _freeze(super().lookup(name))


def _read_annotation(annotation: Any) -> dtype | str | None:
    """A scalar type, or text for the compiler to make sense of, or None if it says nothing."""
    if (converted := _from_triton(annotation)) is not None:
        annotation = converted
    if isinstance(annotation, constexpr):
        return _read_annotation(annotation.value)
    if isinstance(annotation, (dtype, str)):
        return annotation
    if getattr(annotation, "__name__", None) in ("float", "bool", "const"):
        return annotation.__name__
    kinds = typing.get_args(annotation) or (annotation,)
    return "constexpr" if any(getattr(k, "__name__", "") == "constexpr" for k in kinds) else None


class ScopedFunction:
    """A function's source along with the names around it. It is parsed when it is first needed."""

    _runs_at_compile_time = False

    def __init__(self, fn: Callable[..., Any]) -> None:
        self.fn = fn
        self._scope = (CompileTimeScope if self._runs_at_compile_time else FunctionScope)(fn)
        self.signature = inspect.signature(fn)
        parameters = self.signature.parameters.values()
        self._defaults = {p.name: p.default for p in parameters if p.default is not p.empty}
        # Read now, since the file may change before the first launch.
        try:
            lines, self._line = inspect.getsourcelines(fn)
        except OSError:
            lines, self._line = [], 0
        self._source = "".join(lines)

    @functools.cached_property
    def _constant(self) -> _core.Function:
        if not self._source:
            raise CompilationError(
                f"cannot find the source of '{self.fn.__name__}'; "
                "define @jit functions in a file or a notebook"
            )
        parameters = self.signature.parameters.values()
        annotations = {p.name: _read_annotation(p.annotation) for p in parameters}
        place = self.fn.__code__.co_filename, self._line
        must_use = getattr(self, "_must_use_result", getattr(self.fn, "_must_use_result", None))
        return _core.Function.parse(
            self._source,
            *place,
            self._scope,
            annotations,
            self._defaults,
            self._runs_at_compile_time,
            "" if must_use is True else must_use or None,
        )


class _PlainFunction(ScopedFunction):
    """A function without a decorator of Ridge's that kernels may call all the same."""

    _runs_at_compile_time = True


_wrap = functools.cache(_PlainFunction)


def _is_users_function(value: Any) -> bool:
    return inspect.isfunction(value) and _get_library_path(value) is None


def _wrap_if_callable(value: Any) -> Any:
    """Triton lets a kernel call a builtin, and a function inside a constexpr."""
    if isinstance(value, constexpr) and _is_users_function(value.value):
        return _wrap(value.value)
    return _wrap(value) if is_builtin(value) else value


# By the id of their holder, which they keep alive.
_scopes: dict[int, Scope] = {}


def _get_library_path(value: Any) -> str | None:
    if isinstance(value, types.ModuleType):
        return value.__name__ if value.__name__.partition(".")[0] in _LIBRARIES else None
    module = getattr(value, "__module__", None)
    if not callable(value) or not isinstance(module, str) or not hasattr(value, "__name__"):
        return None
    package, *path = module.split(".")
    if package not in _LIBRARIES:
        return None
    if "libdevice" in path or "target_info" in path:
        return f"{module}.{value.__name__}"
    return f"{package}{'.language' if 'language' in path else ''}.{value.__name__}"


def _describe(holder: Any) -> str:
    if isinstance(holder, enum.Enum):
        return f"{type(holder).__qualname__}.{holder.name}"
    return f"{type(holder).__name__} '{getattr(holder, '__name__', 'namespace')}'"


def _get_scope(value: Any) -> Scope | None:
    """The scope of a @jit function, or that of a user's module, class or enum member."""
    if isinstance(value, ScopedFunction):
        return value._scope
    is_holder = isinstance(value, (types.ModuleType, type, types.SimpleNamespace, enum.Enum))
    if not is_holder or _get_library_path(value):
        return None
    if id(value) not in _scopes:
        _scopes[id(value)] = Scope(value, _describe(value))
    return _scopes[id(value)]


def _from_triton(value: Any) -> Any:
    """Real Triton's constexprs and types, for programs that use both packages."""
    if type(value).__module__ == "triton.language.core":
        if type(value).__name__ == "constexpr":
            return constexpr(value.value)
        if type(value).__name__ == "dtype":
            return dtype(value.name)
    return None


def simplify(value: Any) -> Any:
    """One step towards what the extension converts itself: a number, string, tuple or constant."""
    value = _wrap_if_callable(value)
    if isinstance(value, constexpr):
        return value.value
    if is_aggregate(value):
        fields = get_fields(value)
        return _core.Constant.of_aggregate(type(value), list(fields), tuple(fields.values()))
    if value is tuple or value is slice:
        return _core.Constant.of_library(f"triton.language.{value.__name__}")
    if isinstance(value, (dtype, LibraryName, ScopedFunction)):
        return value._constant
    if isinstance(value, numbers.Real):
        return int(value) if isinstance(value, numbers.Integral) else float(value)
    if isinstance(value, str):
        return str.__str__(value)
    if type(value).__module__ == "numpy" and type(value).__name__ in ("bool", "bool_"):
        return bool(value)
    if (converted := _from_triton(value)) is not None:
        return converted
    if path := _get_library_path(value):
        return _core.Constant.of_library(spell_as_triton(path))
    if scope := _get_scope(value):
        return scope._constant
    if isinstance(value, types.FunctionType):
        return _core.Constant.of_unusable(f"the function '{value.__name__}', which has no @jit")
    return _core.Constant.of_unusable(f"a Python object of type '{type(value).__name__}'")


def collect_bindings(roots: Iterable[Any]) -> tuple[Binding, ...]:
    """All that the compiler has looked up, starting from a kernel and its arguments."""
    bindings: list[Binding] = []
    seen: set[Scope] = set()
    # Each value, and whether plain Python has reached it.
    pending = [(root, False) for root in roots]
    while pending:
        value, is_plain = pending.pop()
        value = _wrap(value) if is_plain and _is_users_function(value) else _wrap_if_callable(value)
        parts: list[Any] = []
        if isinstance(value, constexpr):
            parts = [value.value]
        elif is_aggregate(value):
            parts = [type(value), *get_fields(value).values()]
        elif isinstance(value, tuple):
            parts = list(value)
        elif is_plain and isinstance(value, (dict, list, set)):
            parts = _list_items(value)
            bindings.append((_Contents(value), "are_unchanged", True))
        elif (scope := _get_scope(value)) and scope not in seen:
            seen.add(scope)
            found = scope.get_bindings()
            parts, is_plain = [bound for _, _, bound in found], isinstance(scope, CompileTimeScope)
            bindings += found + [(c, "value", c.value) for c in parts if isinstance(c, constexpr)]
            if isinstance(value, ScopedFunction):
                pending += [(default, False) for default in value._defaults.values()]
        pending += [(part, is_plain) for part in parts]
    return tuple(bindings)
