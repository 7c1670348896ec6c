"""Puts Ridge's scheduling in Inductor's table of back ends, for `cpu_backend="triton"` alone."""

import functools
import inspect
from typing import Any

from torch._inductor import config
from torch._inductor.codegen import common

from ridge.language import constexpr


@functools.cache
def register() -> None:
    # Inductor writes the annotation of a kernel's global by its module, into a file that imports
    # only `triton`.
    constexpr.__module__ = "triton.language.core"
    # Past its cache, so that it runs again for devices that the program has yet to add.
    inspect.unwrap(common.init_backend_registration)()
    codegen = common.device_codegens["cpu"]
    usual = codegen.scheduling

    def make_scheduling(scheduler: Any) -> Any:
        if config.cpu_backend != "triton" or config.cpp_wrapper or config.fx_wrapper:
            return usual(scheduler)
        from ridge.compat.inductor.scheduling import CpuScheduling

        return CpuScheduling(scheduler)

    codegen.scheduling = make_scheduling
