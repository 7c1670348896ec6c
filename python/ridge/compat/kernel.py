"""What libraries read of a compiled kernel, and the hooks around its launch."""

import contextlib
import functools
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ridge import _core
from ridge.compat import card, knobs
from ridge.compat.cache import digest, triton_key
from ridge.compat.source import ASTSource


class LazyDict:
    """A dict whose further entries are computed only if it is read."""

    def __init__(self, data: dict[str, Any]) -> None:
        self.data = data
        self.extras: list[tuple[Callable[..., dict[str, Any]], Sequence[Any]]] = []

    def add(self, func: Callable[..., dict[str, Any]], args: Sequence[Any]) -> None:
        self.extras.append((func, args))

    def get(self) -> dict[str, Any]:
        while self.extras:
            func, args = self.extras.pop(0)
            self.data = self.data | func(*args)
        return self.data


class TargetName(str):
    """Ridge's name of a target, with the attributes of Triton's."""

    def describe(self) -> card.GPUTarget:
        return card.make_target(int(self[3:]) if self.startswith("sm_") else 0)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.describe(), name)


class TritonKernel:
    """A base of `CompiledKernel`."""

    # Of the class that derives from this one.
    name: str
    src: ASTSource
    asm: Any
    metadata: Any
    _call: _core.Call
    _code: _core.Kernel
    _options: dict[str, Any]
    _launch: Callable[..., Any]
    _move_to: Callable[[str], None]

    _is_loaded = False

    @functools.cached_property
    def hash(self) -> str:
        return digest(triton_key(), self.src.hash(), self._call.target, self._options)

    @property
    def kernel(self) -> bytes:
        return self.asm["cubin"] if "cubin" in self.asm else self._code.code

    @property
    def packed_metadata(self) -> tuple[int, int, int]:
        return self.metadata.num_warps, self.metadata.num_ctas, self.metadata.shared

    @property
    def function(self) -> Any:
        """An opaque handle, once the kernel is loaded."""
        return self._code if self._is_loaded else None

    module = function

    def _init_handles(self) -> None:
        """Loads the kernel, on the current GPU if it was compiled for that."""
        if self._is_loaded:
            return
        is_unplaced = self._call.device.startswith("emu") and card.is_real()
        if is_unplaced and self._call.device == card.find_device(card.get_target()):
            self._move_to(card.get_device())
        hooks = knobs.runtime
        is_heard = (
            hooks.kernel_load_start_hook or hooks.kernel_load_end_hook or hooks.kernel_unload_hook
        )
        # The hash takes time to compute.
        about: tuple[Any, ...] = self.name, {}, self.hash if is_heard else ""
        if hooks.kernel_load_start_hook:
            hooks.kernel_load_start_hook(None, None, *about)
        self._code.load(self._call)
        self._is_loaded = True
        if hooks.kernel_load_end_hook:
            hooks.kernel_load_end_hook(self._code, self._code, *about)
        if hooks.kernel_unload_hook:
            weakref.finalize(self, hooks.kernel_unload_hook, self._code, self._code, *about)

    @property
    def run(self) -> Callable[..., None]:
        """Takes the grid's three sizes, a stream, five unused values, and the arguments."""
        self._init_handles()
        return self._run

    def _run(self, x: int, y: int, z: int, stream: int | None, *rest: Any) -> None:
        self._launch((x, y, z), *rest[5:], stream=stream)

    def launch_metadata(self, grid: Any, stream: int | None, *args: Any) -> LazyDict:
        function = self.src.fn
        return self._describe_launch(
            function, grid, stream, dict(zip(function.arg_names, args, strict=False))
        )

    def _describe_launch(
        self, function: Any, grid: Any, stream: int | None, named: dict[str, Any]
    ) -> LazyDict:
        self._init_handles()
        described = LazyDict({"name": self.name, "function": self.function, "stream": stream})
        if function.launch_metadata:
            described.add(function.launch_metadata, (grid, self.metadata, named))
        return described

    @contextlib.contextmanager
    def _announce(self, function: Any, call: _core.Call, named: dict[str, Any]) -> Iterator[None]:
        """Calls the launch hooks before and after."""
        described = self._describe_launch(function, tuple(call.grid), call.stream, named)
        if hook := knobs.runtime.launch_enter_hook:
            hook(described)
        yield
        if hook := knobs.runtime.launch_exit_hook:
            hook(described)
