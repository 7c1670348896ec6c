"""`@jit` functions. The extension handles a warm launch by itself, and calls back for the rest."""

import functools
import inspect
import re
import runpy
import types
from collections.abc import Callable, Iterable
from typing import Any, overload

from ridge import _core
from ridge._arrays import MockTensor
from ridge._scope import collect_bindings
from ridge.compat import card, futures
from ridge.compat.function import JITCallable, TritonFunction, compile_with_hooks
from ridge.compat.knobs import runtime as hooks
from ridge.compat.source import ASTSource
from ridge.compiler import CompiledKernel, Grid
from ridge.errors import CompilationError
from ridge.runtime import _parts
from ridge.runtime._stand_ins import list_arrays

Args = tuple[Any, ...]


class KernelInterface:
    """What can be launched as `kernel[grid](...)`: a @jit function, or a decorator around one."""

    fn: Any
    arg_names: list[str]

    def __class_getitem__(cls, parameters: Any) -> type:
        return cls

    def __getitem__(self, grid: Grid) -> Callable[..., CompiledKernel]:
        return functools.partial(self.run, grid=grid, warmup=False)

    def run(self, *args: Any, **kwargs: Any) -> Any:
        """Takes the kernel's arguments, `grid`, and `warmup` to compile without launching."""
        raise NotImplementedError

    def warmup(self, *args: Any, grid: Grid | None = None, **kwargs: Any) -> Any:
        """Compiles without launching. A dtype may stand in for an array."""
        return self.run(*args, grid=grid, warmup=True, **kwargs)

    def _bind(self, grid: Grid | None, args: Args, kwargs: dict[str, Any]) -> _core.Call:
        """What a launch would do, for the tuner to look at."""
        raise TypeError(f"autotune cannot look into a {type(self).__name__}")


class JITFunction(TritonFunction, KernelInterface):
    """A function in the kernel language. Each specialisation is compiled at its first launch."""

    def __init__(
        self,
        fn: Callable[..., Any],
        do_not_specialize: Iterable[int | str] | None = None,
        do_not_specialize_on_alignment: Iterable[int | str] | None = None,
        *,
        version: Any = None,
        debug: bool | None = None,
        noinline: bool | None = None,
        repr: Callable[[Any], str] | None = None,
        launch_metadata: Callable[..., dict[str, Any]] | None = None,
    ) -> None:
        super().__init__(fn)
        self.arg_names = list(self.signature.parameters)
        self._variadic = inspect.getfullargspec(fn).varargs
        self.do_not_specialize = self._pick(do_not_specialize)
        self.do_not_specialize_on_alignment = self._pick(do_not_specialize_on_alignment)
        self._keep_options(version, debug, noinline, repr, launch_metadata)
        self._place = fn.__code__.co_filename, fn.__name__
        self._is_annotated = False
        # The function whose tuples and descriptors this one takes in parts.
        self._whole: JITFunction | None = None
        self._forget_code()

    def _forget_code(self) -> None:
        self._kernels: dict[bytes, CompiledKernel] = {}
        self._wrappers: dict[str, JITFunction] = {}
        for name in "_constant", "_binder", "_launcher":
            vars(self).pop(name, None)

    def _replace_source(self, source: str, line: int) -> None:
        self._source, self._line = source, line
        self._forget_code()

    def _clone(self) -> "JITFunction":
        clone = object.__new__(type(self))
        vars(clone).update(vars(self))
        clone._forget_code()
        return clone

    def _annotate(self, annotations: dict[str, Any], unaligned: set[str]) -> "JITFunction":
        """A copy with other annotations, which does not specialise on the alignment of some."""
        clone = self._clone()
        parameters = (
            each.replace(annotation=annotations.get(name, each.annotation))
            for name, each in self.signature.parameters.items()
        )
        clone.signature = self.signature.replace(parameters=list(parameters))
        clone.do_not_specialize, clone.do_not_specialize_on_alignment = set(), unaligned
        clone.params, clone._is_annotated = self.params, True
        return clone

    def _pick(self, parameters: Iterable[int | str] | None) -> set[str]:
        """Names for names and positions. As in Triton, unknown ones are ignored."""
        chosen = set(parameters or ())
        return {name for i, name in enumerate(self.arg_names) if i in chosen or name in chosen}

    @functools.cached_property
    def _binder(self) -> _core.Binder | _parts.VariadicBinder:
        if self._variadic:
            return _parts.VariadicBinder()
        unspecialised = self.do_not_specialize, self.do_not_specialize_on_alignment
        return _core.Binder(self._constant, self._defaults, *unspecialised)

    @property
    def constexprs(self) -> list[int]:
        """The positions of the parameters that are compiled in."""
        return [self.arg_names.index(name) for name in self._constant.constexprs]

    def __getitem__(self, grid: Grid) -> Callable[..., CompiledKernel]:
        # This is `_has_launch_hooks`, without the cost of a call.
        if self.pre_run_hooks or hooks.launch_enter_hook or hooks.launch_exit_hook or grid is None:
            return super().__getitem__(grid)
        # A method is the quickest way to bind a first argument.
        return types.MethodType(self._launcher, grid)

    @functools.cached_property
    def _launcher(self) -> Callable[..., CompiledKernel]:
        return types.MethodType(self._binder.launch, self)

    def run(self, *args: Any, **kwargs: Any) -> Any:
        grid, warmup = kwargs.pop("grid"), kwargs.pop("warmup")
        # An autotuner passes its winner's condition, and gets `Unreviewed` where that fails.
        guard = kwargs.pop("_guard", None)
        if not warmup and not self._has_launch_hooks():
            return self._binder.launch_if(self, grid, guard, args, kwargs)
        if guard and not guard.admits(self._bind(grid, args, kwargs)):
            return _core.Unreviewed()
        for hook in self.pre_run_hooks:
            hook(*args, **kwargs)
        return self._warm_up(args, kwargs) if warmup else self._launch(grid, args, kwargs)

    def _warm_up(self, args: Args, kwargs: dict[str, Any]) -> Any:
        owner, call, args, kwargs = self._resolve(1, *self._mock_arrays(args, kwargs))
        arrays = list_arrays((*args, *kwargs.values()))
        if all(isinstance(array, MockTensor) for array in arrays) and arrays and card.is_real():
            call = call.on_device(card.get_device())
        find = functools.partial(_core.find_kernel, owner, call, args, kwargs | {"warmup": True})
        mode = futures.active_mode.get()
        return mode.submit((owner, call.key), find) if mode else find()

    def _launch(
        self, grid: Grid, args: Args, kwargs: dict[str, Any], stream: int | None = None
    ) -> CompiledKernel:
        """What the extension does by itself, but on any stream and with the launch hooks."""
        owner, call, own_args, own_kwargs = self._resolve(grid, args, kwargs, stream)
        kernel = _core.find_kernel(owner, call, own_args, own_kwargs)
        if kernel and self._has_launch_hooks():
            with kernel._announce(self, call, self._name(args, kwargs)):
                kernel._code.launch(call)
        elif kernel:
            kernel._code.launch(call)
        return kernel

    def _name(self, args: Args, kwargs: dict[str, Any]) -> dict[str, Any]:
        if self._variadic:
            position = self.arg_names.index(self._variadic)
            args, kwargs = args[:position], kwargs | {self._variadic: args[position:]}
        return self._defaults | dict(zip(self.arg_names, args, strict=False)) | kwargs

    def _mock_arrays(self, args: Args, kwargs: dict[str, Any]) -> tuple[Args, dict[str, Any]]:
        """Puts an array without memory in the place of each dtype that stands for one."""
        named = dict(zip(self.arg_names, args, strict=False)) | kwargs
        mocks = {
            name: MockTensor.wrap_dtype(value)
            for name, value in named.items()
            if name in self.arg_names and name not in self._constant.constexprs
        }
        args = (*map(mocks.get, self.arg_names, args), *args[len(self.arg_names) :])
        kwargs = {name: mocks.get(name, value) for name, value in kwargs.items()}
        return args, kwargs

    def _resolve(
        self, grid: Grid | None, args: Args, kwargs: dict[str, Any], stream: int | None = None
    ) -> tuple["JITFunction", _core.Call, Args, dict[str, Any]]:
        """The function that is compiled for a launch, its call and its arguments."""
        if call := self._binder.bind(grid, args, kwargs, stream):
            return self, call, args, kwargs
        wrapper, grid, parts = self._take_apart(grid, args, kwargs)
        return wrapper._resolve(grid, (), parts, stream)

    def _bind(self, grid: Grid | None, args: Args, kwargs: dict[str, Any]) -> _core.Call:
        return self._resolve(grid, args, kwargs)[1]

    def _compile(self, call: _core.Call, args: Args, kwargs: dict[str, Any]) -> Any:
        named = self._name(args, kwargs)
        is_warmup = "warmup" not in self.arg_names and named.pop("warmup", False)
        options = {name: kwargs[name] for name in _core.list_options() if name in kwargs}
        constants = {k: named[k] for k, s in zip(self.arg_names, call.specs, strict=True) if not s}
        source = ASTSource.of_call(self, call, constants)
        if self._repr:
            about = types.SimpleNamespace(constants=constants, signature=source.signature)
            call = call.of_function(self._rename(self._repr(about)))

        def build() -> CompiledKernel:
            return CompiledKernel(
                self, source, call, options, lambda: collect_bindings([self, *named.values()])
            )

        is_jit = not self._is_annotated
        return compile_with_hooks(source, call, options, build, is_warmup=is_warmup, is_jit=is_jit)

    def _rename(self, name: str) -> _core.Function:
        if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
            raise CompilationError(f"the repr of '{self.__name__}' is {name!r}, not an identifier")
        clone = self._clone()
        clone._source = re.sub(r"(?m)^(\s*def\s+)\w+", rf"\g<1>{name}", self._source, count=1)
        return clone._constant

    def _take_apart(
        self, grid: Grid | None, args: Args, kwargs: dict[str, Any]
    ) -> tuple["JITFunction", Grid | None, dict[str, Any]]:
        """A kernel, grid and arguments to the same effect, with no tuple or descriptor."""
        named = self._name(args, kwargs)
        unspecialised = self.do_not_specialize, self.do_not_specialize_on_alignment
        plan = _parts.Plan(self, named, unspecialised)
        if plan.source not in self._wrappers:
            wrapper = self._wrappers[plan.source] = JITFunction(plan.define(), *plan.unspecialised)
            wrapper._whole, wrapper._is_annotated = self, self._is_annotated
            # Hooks tell kernels apart by these.
            wrapper.module = wrapper.__module__ = self.module
            wrapper.__qualname__ = self.__qualname__
        return self._wrappers[plan.source], grid(named) if callable(grid) else grid, plan.arguments

    def _launch_in_parts(
        self, grid: Grid, guard: _core.Guard | None, args: Args, kwargs: dict[str, Any]
    ) -> CompiledKernel:
        wrapper, sizes, parts = self._take_apart(grid, args, kwargs)
        return wrapper.run(grid=sizes, warmup=False, _guard=guard, **parts)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        name = self.fn.__name__
        raise RuntimeError(f"'{name}' is a @jit function: launch it as {name}[grid](...)")

    def __reduce__(self) -> Any:
        """Inductor's workers take `fn` away first, and their modules cannot be imported by name."""
        return (_load, self._place) if self.fn is None else super().__reduce__()


def _load(file: str, name: str) -> JITFunction:
    kernel = runpy.run_path(file)[name]
    while not isinstance(kernel, JITFunction):
        kernel = kernel.fn
    return kernel


@overload
def jit(fn: Callable[..., Any], /, **options: Any) -> JITFunction: ...
@overload
def jit(**options: Any) -> Callable[[Callable[..., Any]], JITFunction]: ...
def jit(fn: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Marks a function as written in the kernel language.

    A kernel is compiled anew when an integer argument becomes 1, or an integer or an address
    becomes a multiple of 16. The options `do_not_specialize` and `do_not_specialize_on_alignment`
    list the parameters for which that is not worth it. `repr` names each specialisation, and
    `launch_metadata` describes a launch to its hooks. Triton's other options have no effect.
    """
    return functools.partial(JITFunction, **options) if fn is None else JITFunction(fn, **options)


class ConstexprFunction(JITCallable):
    _runs_at_compile_time = True

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.fn(*args, **kwargs)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        """Host code may call it as a method of an aggregate."""
        return self if instance is None else types.MethodType(self, instance)


def constexpr_function(fn: Callable[..., Any]) -> ConstexprFunction:
    """Marks a function of constants that both kernels and host code may call."""
    return ConstexprFunction(fn)
