"""Passes tuples and tensor descriptors to kernels.

The compiler takes one value for each parameter. So a launch with such arguments goes to a
generated kernel that takes their parts, puts them together again and calls the real one:

    def scale(pair__0, pair__1, N: _tl.constexpr):
        _kernel((pair__0, pair__1), N)
"""

import hashlib
import linecache
from collections.abc import Callable
from typing import Any

from ridge import language
from ridge._arrays import TypedScalar
from ridge._scope import ScopedFunction


class Plan:
    """The source of the generated kernel for one call, and the keyword arguments for it."""

    def __init__(
        self, kernel: ScopedFunction, named: dict[str, Any], unspecialised: tuple[set[str], ...]
    ) -> None:
        self._kernel = kernel
        self._originals = unspecialised
        names = kernel.signature.parameters
        self._parameters: list[str] = []
        self._globals: dict[str, Any] = {"_kernel": kernel, "_tl": language}
        self.arguments = {k: v for k, v in named.items() if k not in names}
        self.unspecialised: tuple[set[str], set[str]] = set(), set()
        values = [self._pass(name, named[name]) for name in names]
        self.source = (
            f"def {kernel.fn.__name__}({', '.join(self._parameters)}):\n"
            f"    _kernel({', '.join(values)})\n"
        )

    def _pass(self, name: str, value: Any) -> str:
        """Adds the parameters for one argument, and returns the expression that rebuilds it."""
        if name in self._kernel._constant.constexprs:
            return self._add(name, name, value, "_tl.constexpr")
        annotation = self._kernel._constant.annotated_types.get(name)
        if annotation:
            return self._add(name, name, value, f"_tl.{annotation}")
        return self._take_apart(name, name, value)

    def _take_apart(self, origin: str, name: str, value: Any) -> str:
        def each(field: str, parts: Any) -> str:
            return "".join(
                self._take_apart(origin, f"{name}__{field}{i}", part) + ", "
                for i, part in enumerate(parts)
            )

        if isinstance(value, tuple) and hasattr(value, "_fields"):
            # By keyword, so that classes with other fields give another source.
            items = (
                f"{field}={self._take_apart(origin, f'{name}__{i}', value[i])}"
                for i, field in enumerate(value._fields)
            )
            self._globals[f"_type_of_{name}"] = type(value)
            return f"_type_of_{name}({', '.join(items)})"
        if isinstance(value, tuple):
            return f"({each('', value)})"
        if isinstance(value, TypedScalar):
            return self._add(
                origin, name, value.value, f"_tl.{repr(value.type).rpartition('.')[2]}"
            )
        if not hasattr(value, "block_shape"):
            return self._add(origin, name, value)
        base = self._add(origin, name, value.base)
        shape, strides = each("shape", value.shape), each("stride", value.strides)
        # A parameter rather than a literal, so that all configurations of a tuning share a kernel.
        block = self._add(origin, f"{name}__block", tuple(value.block_shape), "_tl.constexpr")
        padding = repr(str(value.padding))
        return f"_tl.make_tensor_descriptor({base}, [{shape}], [{strides}], {block}, {padding})"

    def _add(self, origin: str, name: str, value: Any, annotation: str = "") -> str:
        self._parameters.append(f"{name}: {annotation}" if annotation else name)
        self.arguments[name] = value
        for original, names in zip(self._originals, self.unspecialised, strict=True):
            if origin in original:
                names.add(name)
        return name

    def define(self) -> Callable[..., Any]:
        file = f"<arguments {hashlib.sha256(self.source.encode()).hexdigest()[:8]}>"
        linecache.cache[file] = (len(self.source), None, self.source.splitlines(True), file)
        exec(compile(self.source, file, "exec"), self._globals)
        return self._globals[self._kernel.fn.__name__]
