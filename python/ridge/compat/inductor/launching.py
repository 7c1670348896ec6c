"""Compiles, launches and tunes the kernels that `scheduling` has written into Inductor's code."""

import functools
import math
import threading
from concurrent.futures import Future
from pathlib import Path
from typing import Any, Literal, NamedTuple

from torch._inductor.async_compile import AsyncCompile, get_compile_threads
from torch._inductor.codecache import PyCodeCache, write_atomic

from ridge import _core
from ridge.compat.inductor import blocks
from ridge.compat.inductor.blocks import Axis
from ridge.compat.source import ASTSource
from ridge.errors import Error
from ridge.runtime.autotuner import Config, autotune

# A tuning costs about this much, so it waits until the kernel has run for as long.
_HOT_SECONDS = 1.0


class Plan(NamedTuple):
    signature: dict[str, str]
    constants: dict[str, Any]
    attrs: dict[tuple[int, ...], Any]
    axes: list[Axis]
    enable_fp_fusion: bool
    tuning: Literal["first", "hot", "never"]
    """When the tuner chooses the blocks: at the first launch, or once that is worth its time."""


class GeneratedKernel:
    """`run` takes the kernel's arguments, without the blocks."""

    def __init__(self, name: str, source: str, plan: Plan) -> None:
        module = PyCodeCache.load(source)
        self._options = {"enable_fp_fusion": plan.enable_fp_fusion}
        self._may_tune = threading.Lock()
        grid = {axis.grid_dim: axis for axis in plan.axes if axis.grid_dim is not None}
        names = list(plan.signature)
        self._axes = [(names.index(f"{a.prefix}numel"), a.knob) for _, a in sorted(grid.items())]
        self._candidates = blocks.list_candidates(plan.axes)
        self._winner_file = Path(f"{module.__file__}.blocks")
        winner = None if plan.tuning == "never" else self._read_winner()
        first = winner or self._candidates[0]
        typed = ASTSource(getattr(module, name), plan.signature, plan.constants | first, plan.attrs)
        self._function = typed.make_typed_function()
        self._stand_ins = typed.make_stand_ins()[: len(names) - len(first)]
        wait = {"first": 0, "hot": _HOT_SECONDS, "never": math.inf}[plan.tuning]
        self._use(first, math.inf if winner or len(self._candidates) == 1 else wait)

    def _read_winner(self) -> dict[str, int] | None:
        text = self._winner_file.read_text() if self._winner_file.exists() else ""
        return next((each for each in self._candidates if repr(each) == text), None)

    def _use(self, chosen: dict[str, int], seconds: float) -> None:
        self.blocks = chosen
        arguments = self._stand_ins, chosen | self._options
        call = self._function._bind(1, *arguments)
        kernel = _core.find_kernel(self._function, call, *arguments)
        self.run: Any = self._run_slowly
        if call.device.startswith("cpu") and not self._function._has_launch_hooks():
            axes = [(position, chosen.get(knob, 1)) for position, knob in self._axes]
            self.run = _core.TiledLauncher(kernel._code, call, axes, seconds, self._run_slowly)

    def _run_slowly(self, *args: Any) -> None:
        """On a device that checks accesses, with hooks, with other alignments, or to tune."""

        def cover(meta: dict[str, Any]) -> list[int]:
            return [-(-args[position] // meta.get(knob, 1)) for position, knob in self._axes]

        if getattr(self.run, "seconds_left", 1) <= 0 and self._may_tune.acquire(blocking=False):
            tuner = autotune([Config(each) for each in self._candidates], [])(self._function)
            try:
                tuner[cover](*args, **self._options)
            except Error:
                # The first blocks have served so far. A fault in the data is raised again below.
                self._use(self.blocks, math.inf)
            else:
                write_atomic(str(self._winner_file), repr(tuner.best_config.kwargs), True)
                return self._use(tuner.best_config.kwargs, math.inf)
        self._function[cover](*args, **self.blocks, **self._options)


_loaded: dict[str, Future[GeneratedKernel] | GeneratedKernel] = {}


def load(name: str, source: str, plan: Plan) -> Any:
    """The kernel, or where Inductor compiles on threads a future of it, which it waits for."""
    key = repr((source, plan))
    if key not in _loaded:
        _loaded[key] = AsyncCompile.submit(functools.partial(GeneratedKernel, name, source, plan))
    found = _loaded[key]
    return found.result() if isinstance(found, Future) and get_compile_threads() <= 1 else found
