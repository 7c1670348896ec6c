"""Passes tuples, `*args` and tensor descriptors to kernels.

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
from ridge._arrays import TypedScalar, WrappedBytes
from ridge._scope import ScopedFunction


class VariadicBinder:
    """Stands in for the extension's binder where a kernel has `*args`: every call has parts."""

    def bind(self, *call: Any) -> None:
        return None

    def launch(self, kernel: Any, grid: Any, /, *args: Any, **kwargs: Any) -> Any:
        return kernel._launch_in_parts(grid, None, args, kwargs)

    def launch_if(self, kernel: Any, *call: Any) -> Any:
        return kernel._launch_in_parts(*call)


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
        if missing := [name for name in names if name not in named]:
            raise TypeError(f"{kernel.fn.__name__}(): no value was given for '{missing[0]}'")
        values = []
        for name, each in names.items():
            prefix = f"{name}=" if each.kind is each.KEYWORD_ONLY else ""
            star = "*" if each.kind is each.VAR_POSITIONAL else ""
            values.append(prefix + star + self._pass(name, named[name]))
        self.source = (
            f"def {kernel.fn.__name__}({', '.join(self._parameters)}):\n"
            f"    _kernel({', '.join(values)})\n"
        )

    def _pass(self, name: str, value: Any) -> str:
        """Adds the parameters for one argument, and returns the expression that rebuilds it."""
        if name in self._kernel._constant.constexprs:
            return self._add(name, name, value, "_tl.constexpr")
        is_const = self._kernel.signature.parameters[name].annotation is language.const
        annotation = "const" if is_const else self._kernel._constant.annotated_types.get(name)
        if annotation:
            return self._add(name, name, value, f"_tl.{annotation}")
        return self._take_apart(name, name, value)

    def _take_apart(self, origin: str, name: str, value: Any) -> str:
        def each(field: str, parts: Any) -> str:
            return "".join(
                self._take_apart(origin, f"{name}__{field}{i}", part) + ", "
                for i, part in enumerate(parts)
            )

        if isinstance(value, WrappedBytes):
            pointer = f"_tl.pointer_type(_tl.{value.dtype.codegen_name()})"
            return f"{self._add(origin, name, value[0])}.to({pointer})"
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
        options = f"{str(value.padding)!r}, {bool(getattr(value, 'round_f32_to_tf32', False))}"
        return f"_tl.make_tensor_descriptor({base}, [{shape}], [{strides}], {block}, {options})"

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
