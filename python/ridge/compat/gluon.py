"""Gluon's decorator. Libraries define such kernels as they are imported, and seldom launch them."""

import functools
from collections.abc import Callable
from typing import Any, NoReturn

from ridge.errors import Unsupported
from ridge.runtime.jit import JITFunction

REASON = "it is part of Gluon, and Ridge compiles only the Triton language"


class GluonFunction(JITFunction):
    def is_gluon(self) -> bool:
        return True

    @property
    def _constant(self) -> NoReturn:
        raise Unsupported(f"Ridge cannot compile the @gluon.jit function '{self.fn.__name__}'")


def jit(fn: Callable[..., Any] | None = None, **options: Any) -> Any:
    return GluonFunction(fn, **options) if fn else functools.partial(GluonFunction, **options)
