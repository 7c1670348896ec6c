"""Parts of Triton that Ridge does not have. They can be imported and named, and refuse any use."""

import functools
import types
from typing import Any, NoReturn

from ridge.errors import Unsupported


class Absent(type):
    """A class, so that annotations, `isinstance` and base classes at a module's top level work."""

    _reason: str

    def __getattr__(cls, name: str) -> "Absent":
        if name.startswith("_"):
            raise AttributeError(name)
        return make_absent(f"{cls.__qualname__}.{name}", cls._reason)

    def __getitem__(cls, parameters: Any) -> "Absent":
        return cls

    def __call__(cls, *args: Any, **kwargs: Any) -> NoReturn:
        raise Unsupported(f"Ridge has no {cls.__qualname__}: {cls._reason}")


@functools.cache
def make_absent(path: str, reason: str) -> Absent:
    return Absent(path.rpartition(".")[2], (), {"__qualname__": path, "_reason": reason})


class AbsentModule(types.ModuleType):
    """Has every name, and every submodule."""

    _reason: str

    def __getattr__(self, name: str) -> Absent:
        if name.startswith("__"):
            raise AttributeError(name)
        return make_absent(f"{self.__name__}.{name}", self._reason)
