"""Host-side stand-ins for what the compiler implements."""

import functools
import importlib.machinery
import inspect
import sys
import types
from typing import Any, NoReturn

from ridge import _core


def spell_as_triton(path: str) -> str:
    """The compiler knows the library by Triton's paths."""
    return "triton" + path.removeprefix("ridge") if path.partition(".")[0] == "ridge" else path


class LibraryName:
    """A function or an enumeration of the language, which has a meaning only inside a kernel."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._constant = _core.Constant.of_library(spell_as_triton(path))
        self.__module__, _, self.__name__ = spell_as_triton(path).rpartition(".")

    @property
    def __signature__(self) -> inspect.Signature:
        """Every default shows as None."""
        Parameter = inspect.Parameter
        parameters = []
        kind: Any = Parameter.POSITIONAL_OR_KEYWORD
        for text in _core.list_parameters(spell_as_triton(self._path)):
            name = text.lstrip("?*")
            if text.startswith("*"):
                is_keywords = text.startswith("**")
                variadic = Parameter.VAR_KEYWORD if is_keywords else Parameter.VAR_POSITIONAL
                parameters.append(Parameter(name, variadic))
                kind = Parameter.KEYWORD_ONLY
            else:
                default = None if text.startswith("?") else Parameter.empty
                parameters.append(Parameter(name, kind, default=default))
        return inspect.Signature(parameters)

    def __getattr__(self, name: str) -> "LibraryName":
        if not name.isupper():
            raise AttributeError(f"{self._path} has no attribute '{name}'")
        return _intern(f"{self._path}.{name}")

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise RuntimeError(f"{self._path} can be called only inside a @jit function")

    def __repr__(self) -> str:
        return self._path


_intern = functools.cache(LibraryName)


@functools.cache
def list_names(module: str) -> list[str]:
    return _core.list_library(spell_as_triton(module))


def get_library_name(module: str, name: str) -> LibraryName:
    # Libraries import functions of libdevice that they seldom call. The compiler refuses those that
    # it lacks where a kernel uses them.
    is_open = module.endswith(("libdevice", "math", "standard")) and not name.startswith("__")
    if not is_open and name not in list_names(module):
        raise AttributeError(f"module '{module}' has no attribute '{name}'")
    return _intern(f"{module}.{name}")


class LibraryModule(types.ModuleType):
    """A submodule of the language."""

    @classmethod
    def install(cls, path: str) -> None:
        module = sys.modules[path] = cls(path)
        module.__spec__ = importlib.machinery.ModuleSpec(path, None, is_package=True)
        module.__path__ = []
        parent, _, name = path.rpartition(".")
        setattr(sys.modules[parent], name, module)

    def __getattr__(self, name: str) -> LibraryName:
        return get_library_name(self.__name__, name)

    def __dir__(self) -> list[str]:
        return sorted({*vars(self), *list_names(self.__name__)})
