"""Compiles kernels with the real Triton, with no GPU, and runs that PTX in the emulator."""

import functools
import math
import os
import runpy
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource, make_backend
from triton.runtime.jit import create_function_from_signature

from ridge import emulator

TARGETS = ["sm_80", "sm_90"]

SCALAR_TYPES = {
    "u1": np.uint8,
    "i1": np.uint8,
    "i32": np.int32,
    "i64": np.int64,
    "u64": np.uint64,
    "fp32": np.float32,
}


class TritonRefusalError(Exception):
    """Triton could not compile a kernel."""


class Tensor:
    """As much of a torch tensor as Triton needs to specialise a kernel."""

    def __init__(self, array):
        self.dtype = array.dtype.name
        self.address = array.ctypes.data

    def data_ptr(self):
        return self.address


@functools.cache
def read_as_triton(path):
    with mock.patch.dict(sys.modules, {"ridge": triton, "ridge.language": triton.language}):
        return runpy.run_path(path)


def skip_ptxas(*arguments):
    if not arguments:
        return "no-ptxas", "no-ptxas"
    arguments[1]["cubin"] = lambda *_: b""
    return None


def stand_in(value):
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(map(stand_in, value))
    return Tensor(value) if isinstance(value, np.ndarray) else value


def flatten(kind, value):
    """The parameters of the PTX that an argument of this type becomes."""
    if isinstance(kind, tuple):
        return [leaf for item in zip(kind, value, strict=True) for leaf in flatten(*item)]
    if kind == "constexpr":
        return []
    return [value if kind.startswith("*") else SCALAR_TYPES[kind](value)]


def compile_kernel(target, kernel, args, meta):
    """Returns Triton's compiled kernel and the arguments by name. `kernel` is Ridge's."""
    function = read_as_triton(kernel.fn.__code__.co_filename)[kernel.fn.__name__]
    gpu = GPUTarget("cuda", int(target.removeprefix("sm_")), 32)
    backend, meta = make_backend(gpu), {"enable_fp_fusion": True} | meta
    bind = create_function_from_signature(function.signature, function.params, backend)
    bound, specialisation, options = bind(*map(stand_in, args), **meta)
    options, *source = function._pack_args(backend, meta, bound, specialisation, options)
    # Some builtins ask the driver what the target is.
    driver = mock.patch.object(triton.language.semantic, "driver")
    with triton.knobs.cache.scope(), triton.knobs.runtime.scope(), driver as stub:
        stub.active.get_current_target.return_value = gpu
        triton.knobs.cache.dir = str(Path(os.environ["RIDGE_CACHE_DIR"], "triton-ptx"))
        triton.knobs.runtime.add_stages_inspection_hook = skip_ptxas
        try:
            compiled = triton.compile(ASTSource(function, *source), gpu, options.__dict__)
        except (triton.CompilationError, RuntimeError) as error:
            raise TritonRefusalError(str(error).strip().rpartition("\n")[2]) from error
    return compiled, bound | dict(zip(function.arg_names, args, strict=False))


class TritonLaunch:
    """Stands in for the `launch` fixture. `edit` may change the PTX before it runs."""

    def __init__(self, target, edit=None, shared_bytes_short=0):
        self.target, self.edit, self.shared_bytes_short = target, edit, shared_bytes_short
        self.texts = []
        self.counters = None

    def __call__(self, kernel, grid, *args, reachable=(), **meta):
        compiled, values = compile_kernel(self.target, kernel, args, meta)
        signature = compiled.src.signature
        arguments = flatten(tuple(signature.values()), [values[name] for name in signature])
        about = compiled.metadata
        scratch = np.zeros(about.global_scratch_size * math.prod(grid) * about.num_ctas, np.uint8)
        ptx = compiled.asm["ptx"]
        self.texts.append(ptx)
        self.counters = emulator.launch(
            self.edit(ptx) if self.edit else ptx,
            about.name,
            (grid[0] * about.num_ctas, *grid[1:]),
            32 * about.num_warps,
            about.shared - self.shared_bytes_short,
            [*arguments, scratch, None],
            reachable=reachable,
        )
