"""Compiles, launches and tunes the kernels that `scheduling` has written into Inductor's code."""

import functools
import json
import math
import threading
from concurrent.futures import Future
from pathlib import Path
from typing import Any, Literal, NamedTuple

from torch._inductor.async_compile import AsyncCompile
from torch._inductor.codecache import PyCodeCache, write_atomic

from ridge import _core
from ridge.compat.cache import digest
from ridge.compat.inductor import blocks
from ridge.compat.inductor.blocks import Axis
from ridge.compat.source import ASTSource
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
        self._plan = plan
        self._options = {"enable_fp_fusion": plan.enable_fp_fusion}
        self._lock = threading.Lock()
        grid = sorted(
            (a for a in plan.axes if a.grid_dim is not None), key=lambda a: a.grid_dim or 0
        )
        self._axes = [(list(plan.signature).index(f"{a.prefix}numel"), a.knob) for a in grid]
        self._candidates = blocks.list_candidates(plan.axes)
        self._winner_file = Path(f"{module.__file__}.{digest(self._candidates)[:16]}.blocks")
        is_tuned = plan.tuning != "never" and self._winner_file.exists()
        first = json.loads(self._winner_file.read_text()) if is_tuned else self._candidates[0]
        self._source = ASTSource(
            getattr(module, name), plan.signature, plan.constants | first, plan.attrs
        )
        self._function = self._source.make_typed_function()
        self.report = None
        wait = {"first": 0, "hot": _HOT_SECONDS, "never": math.inf}[plan.tuning]
        self._use(first, math.inf if is_tuned or len(self._candidates) == 1 else wait)

    def _use(self, chosen: dict[str, int], seconds: float) -> None:
        self.blocks = chosen
        stand_ins = self._source.make_stand_ins()[: -len(chosen) or None]
        kernel = self._function.warmup(*stand_ins, **chosen, **self._options)
        self.run: Any = self._run_slowly
        if kernel.metadata.device.startswith("cpu") and not self._function._has_launch_hooks():
            axes = [(position, chosen.get(knob, 1)) for position, knob in self._axes]
            self.run = _core.TiledLauncher(
                kernel._code, kernel._call, axes, seconds, self._run_slowly
            )

    def _run_slowly(self, *args: Any) -> None:
        """On a device that checks accesses, with hooks, with other alignments, or to tune."""

        def cover(meta: dict[str, Any]) -> list[int]:
            return [-(-args[position] // meta.get(knob, 1)) for position, knob in self._axes]

        if getattr(self.run, "seconds_left", 1) <= 0 and self._lock.acquire(blocking=False):
            configs = [Config(candidate) for candidate in self._candidates]
            tuner = autotune(configs, [])(self._function)
            tuner[cover](*args, **self._options)
            self.report = tuner.report
            write_atomic(str(self._winner_file), json.dumps(tuner.best_config.kwargs))
            self._use(tuner.best_config.kwargs, math.inf)
        else:
            self._function[cover](*args, **self.blocks, **self._options)


_loaded: dict[str, Future[GeneratedKernel] | GeneratedKernel] = {}


def load(name: str, source: str, plan: Plan) -> Any:
    """The kernel, or a future of it for `async_compile.wait`."""
    key = repr((source, plan))
    if key not in _loaded:
        _loaded[key] = AsyncCompile.submit(functools.partial(GeneratedKernel, name, source, plan))
    return _loaded[key]
