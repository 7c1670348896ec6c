"""Triton as a compiler of launches to PTX, with no GPU."""

import ast
import dataclasses
import functools
import runpy
import tempfile
import time
from typing import Any

import triton
from gpu_cases import ROOT, Launch
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


@dataclasses.dataclass(frozen=True)
class Compiled:
    ptx: str
    shared_bytes: int
    scratch_bytes: int  # of global memory, for each program


def skip_ptxas(*arguments: Any) -> tuple[str, str] | None:
    """Stops Triton where Ridge stops. With no arguments, it gives its part of a cache key."""
    if not arguments:
        return "no-ptxas", "no-ptxas"
    arguments[1]["cubin"] = lambda *_: b""
    return None


@functools.cache
def read_kernels(file: str) -> dict[str, Any]:
    return runpy.run_path(str(ROOT / file))


def compile_launch(launch: Launch, target: str) -> Compiled:
    kernel = read_kernels(launch.file)[launch.kernel]
    types, constants, hints = {}, {}, {}
    entries = launch.signature.split(",")
    for index, (parameter, entry) in enumerate(zip(kernel.params, entries, strict=True)):
        name, (kind, _, hint) = parameter.name, entry.partition(":")
        if parameter.is_constexpr or hint == "1":
            types[name] = "constexpr"
            constants[name] = ast.literal_eval(hint or kind)
        else:
            types[name] = kind
            hints[index,] = [["tt.divisibility", 16]] * bool(hint)
    options = {
        "num_warps": launch.num_warps,
        "num_stages": launch.num_stages,
        "enable_fp_fusion": True,
    }
    with triton.knobs.runtime.scope():
        triton.knobs.runtime.add_stages_inspection_hook = skip_ptxas
        compiled = triton.compile(
            ASTSource(kernel, types, constants, hints),
            target=GPUTarget("cuda", int(target.removeprefix("sm_")), 32),
            options=options,
        )
    about = compiled.metadata
    return Compiled(compiled.asm["ptx"], about.shared, about.global_scratch_size)


def time_compilation(launch: Launch, target: str) -> float:
    """CPU seconds, with nothing in Triton's cache."""
    with tempfile.TemporaryDirectory() as empty, triton.knobs.cache.scope():
        triton.knobs.cache.dir = empty
        start = time.process_time()
        compile_launch(launch, target)
        return time.process_time() - start
