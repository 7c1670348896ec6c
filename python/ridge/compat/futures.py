"""`AsyncCompileMode`: `warmup` calls that compile side by side."""

import contextvars
from collections.abc import Callable, Hashable
from concurrent.futures import Executor, Future
from typing import Any

active_mode: contextvars.ContextVar["AsyncCompileMode | None"] = contextvars.ContextVar(
    "active_mode", default=None
)


class FutureKernel:
    """A kernel that is being compiled. Reading an attribute waits for it."""

    def __init__(self, future: Future[Any]) -> None:
        self.future = future

    def result(self, ignore_errors: bool = False) -> Any:
        return None if ignore_errors and self.future.exception() else self.future.result()

    def __getattr__(self, name: str) -> Any:
        return getattr(self.result(), name)


class AsyncCompileMode:
    """Within it, `warmup` hands its work to `executor`. Leaving it waits for all of that."""

    def __init__(self, executor: Executor, *, ignore_errors: bool = False) -> None:
        self.executor = executor
        self.ignore_errors = ignore_errors
        self._kernels: dict[Hashable, FutureKernel] = {}

    def submit(self, key: Hashable, compile: Callable[[], Any]) -> FutureKernel:
        if key not in self._kernels:
            self._kernels[key] = FutureKernel(self.executor.submit(compile))
        return self._kernels[key]

    def __enter__(self) -> "AsyncCompileMode":
        if active_mode.get():
            raise RuntimeError("another AsyncCompileMode is active")
        active_mode.set(self)
        return self

    def __exit__(self, *exception: object) -> None:
        active_mode.set(None)
        kernels, self._kernels = self._kernels, {}
        for kernel in kernels.values():
            kernel.result(self.ignore_errors)
