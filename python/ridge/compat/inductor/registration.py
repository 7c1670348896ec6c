"""Puts Ridge's scheduling in Inductor's table of back ends, for `cpu_backend="triton"` alone."""

import functools
import inspect
from pathlib import Path
from typing import Any

from torch._inductor import config
from torch._inductor.codegen import common
from torch._inductor.custom_graph_pass import CustomGraphModulePass, get_hash_for_files

from ridge.compat.cache import digest, triton_key
from ridge.language import constexpr


class _Version(CustomGraphModulePass):
    """Inductor's caches hold the code that Ridge has made it write. Without a GPU their keys leave
    Triton's version out, but they cover the passes of all devices.
    """

    def __call__(self, graph: Any) -> None:
        """No tensor is on the device that has this pass."""

    def uuid(self) -> str:
        sources = sorted(map(str, Path(__file__).parent.glob("*.py")))
        return digest(triton_key(), get_hash_for_files(tuple(sources)))


@functools.cache
def register() -> None:
    # Inductor writes the annotation of a kernel's global by its module, into a file that imports
    # only `triton`.
    constexpr.__module__ = "triton.language.core"
    # Past its cache, so that it runs again for devices that the program has yet to add.
    inspect.unwrap(common.init_backend_registration)()
    common.custom_backend_passes["ridge"] = _Version()
    codegen = common.device_codegens["cpu"]
    usual = codegen.scheduling

    def make_scheduling(scheduler: Any) -> Any:
        if config.cpu_backend != "triton" or config.cpp_wrapper or config.fx_wrapper:
            return usual(scheduler)
        from ridge.compat.inductor.scheduling import CpuScheduling

        return CpuScheduling(scheduler)

    codegen.scheduling = make_scheduling
