"""The modules of `triton`, and where in Ridge the contents of each are."""

import contextlib
import functools
import importlib.machinery
import operator
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any

import ridge.language as tl
from ridge import _arrays, errors, runtime, testing
from ridge import compiler as kernels
from ridge.compat import cache, compiler, function, gluon, ir, kernel, knobs, ragged_tma, source
from ridge.compat.absent import AbsentModule, make_absent
from ridge.runtime import autotuner
from ridge.runtime.driver import CudaDriver, Driver, DriverConfig, driver
from ridge.runtime.jit import (
    ConstexprFunction,
    JITFunction,
    KernelInterface,
    constexpr_function,
    jit,
)
from ridge.tools import mxfp, tensor_descriptor

TRITON_VERSION = "3.9.0"

_INTERNAL = "it is an inner part of Triton's own compiler"
_NO_AMD = "it targets NVIDIA's GPUs and CPUs"
_AHEAD_OF_TIME = "use 'ridge compile --emit c'"
_PROFILER = "it is part of Triton's profiler; use 'ridge roofline' or ridge.roofline"
_REMOTE = "Ridge keeps its kernels under RIDGE_CACHE_DIR, which machines may share"
_CHECKS = "RIDGE_DEVICE=reference or emu:sm_90 checks accesses and races"

# These, and all below them, have every name.
_ABSENT_MODULES = {
    "backends.amd": _NO_AMD,
    "compiler.code_generator": _INTERNAL,
    "compiler.make_launcher": _INTERNAL,
    "experimental.gluon": gluon.REASON,
    "experimental.gsan": _CHECKS,
    "language.extra.hip.utils": _NO_AMD,
    "language.semantic": _INTERNAL,
    "profiler": _PROFILER,
    "runtime.build": _INTERNAL,
    "runtime.interpreter": _CHECKS,
    "tools.build_extern": _INTERNAL,
    "tools.compile": _AHEAD_OF_TIME,
    "tools.disasm": "give a kernel's asm['cubin'] to nvdisasm",
    "tools.gsan": _CHECKS,
    "tools.link": _AHEAD_OF_TIME,
    "tools.triton_to_gluon_translator": gluon.REASON,
}

# Other modules have only the names that Triton has, since programs tell its versions apart by them.
_ABSENT_NAMES = {
    "use PyTorch to call cuBLAS": {"_C.libtriton": "nvidia"},
    "it does not read Triton's IR": {"compiler": "IRSource", "compiler.compiler": "IRSource parse"},
    _REMOTE: {
        "runtime": "RedisRemoteCacheBackend RemoteCacheBackend",
        "runtime.cache": "RedisRemoteCacheBackend RemoteCacheBackend RemoteCacheManager",
    },
    _INTERNAL: {
        "backends.driver": "decompose_descriptor expand_signature wrap_handle_tensordesc_impl",
        "backends.nvidia.compiler": """
            file_hash get_features get_llvm_flags get_ptx_version_from_options get_ptxas
            get_ptxas_version min_dot_size ptx_get_version sm_arch_from_capability""",
        "backends.nvidia.driver": """
            CudaLauncher annotate_arguments libcuda_dirs library_dirs make_kernel_signature
            make_tensordesc_arg ty_to_cpp wrap_handle_tensordesc""",
        "compiler.compiler": "CompileTimer convert_type_repr filter_traceback",
        "language.core": """
            base_type base_value binary_op_type_legalization builtin_max builtin_min check_bit_width
            dataclass_transform dispatch is_negative_zero slice_type tensor_descriptor_base
            tensor_descriptor_base_type""",
        "language.extra.cuda.utils": """
            convert_custom_float8 convert_float16_to_fp8e4b15 convert_fp8e4b15_to_float16""",
        "runtime.cache": "make_so_cache_key",
        "runtime.jit": """
            BoundConstexprFunction DependenciesFinder convert_to_tuple_if_list
            create_function_from_signature get_def_col_number get_def_line_number""",
    },
}


def get_iterable_path(iterable: Any, path: source.Path) -> Any:
    return functools.reduce(operator.getitem, path, iterable)


def find_paths_if(iterable: Any, pred: Callable[[source.Path, Any], bool]) -> list[source.Path]:
    def walk(value: Any, path: source.Path) -> Iterator[source.Path]:
        if isinstance(value, (list, tuple)):
            for i, part in enumerate(value):
                yield from walk(part, (*path, i))
        elif pred(path, value):
            yield path

    return list(walk(iterable, ()))


class _Scope(contextlib.ContextDecorator, contextlib.nullcontext[None]):
    """Proton's scopes do nothing outside a profile, and none can be started."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()


def _list_contents(ridge: types.ModuleType) -> dict[str, list[Any]]:
    """For each module: modules and dicts to take names from, and single classes and functions."""
    compiling = [kernels, compiler, source.ASTSource, kernel.LazyDict, cache.get_cache_key]
    return {
        "": [{name: getattr(ridge, name) for name in ridge.__all__}],
        "_C": [],
        "_C.libtriton": [
            {"ir": ir},
            cache.get_cache_invalidating_env_vars,
            compiler.native_specialize_impl,
        ],
        "_utils": [find_paths_if, get_iterable_path],
        "backends": [compiler, {"DriverBase": Driver}],
        "backends.compiler": [compiler.BaseBackend, compiler.GPUTarget, compiler.Language],
        "backends.driver": [{"Benchmarker": Callable, "DriverBase": Driver, "GPUDriver": Driver}],
        "backends.nvidia": [],
        "backends.nvidia.compiler": [
            {"CUDABackend": compiler.BaseBackend, "CUDAOptions": compiler.Options}
        ],
        "backends.nvidia.driver": [CudaDriver, {"CudaUtils": Driver}],
        "compiler": compiling,
        "compiler.compiler": [*compiling, {"AsmDict": kernels.Stages}, cache.triton_key],
        "compiler.errors": [errors],
        "experimental": [],
        "experimental.gluon": [gluon.jit, constexpr_function],
        "experimental.gluon.language": [tl.constexpr, tl.dtype, tl.SCALAR_TYPES],
        "profiler": [{"scope": _Scope, "cpu_timed_scope": _Scope}],
        "runtime": [runtime],
        "runtime._allocation": [ridge.set_allocator, {"NullAllocator": object}],
        "runtime.cache": [cache],
        "runtime.errors": [errors],
        "runtime.jit": [
            *(function, _arrays, compiler.mangle_type, compiler.native_specialize_impl),
            *(ConstexprFunction, JITFunction, KernelInterface, constexpr_function, jit),
            {"driver": driver},
        ],
        "runtime.driver": [DriverConfig, {"driver": driver}],
        "tools": [],
    }


# Those that need no view of their own.
_SAME = {
    "_C.libtriton.ir": ir,
    "errors": errors,
    "knobs": knobs,
    "runtime.autotuner": autotuner,
    "testing": testing,
    "tools.mxfp": mxfp,
    "tools.ragged_tma": ragged_tma,
    "tools.tensor_descriptor": tensor_descriptor,
}


def find_reason(name: str) -> str | None:
    """Why Ridge lacks the module, if it is known to."""
    absent = (
        why for path, why in _ABSENT_MODULES.items() if f"{name}.".startswith(f"triton.{path}.")
    )
    return next(absent, None)


def make_module(name: str) -> types.ModuleType:
    reason = find_reason(name)
    module = (AbsentModule if reason else types.ModuleType)(name)
    spec = importlib.machinery.ModuleSpec(name, None, is_package=True)
    vars(module).update(__spec__=spec, __path__=[], _reason=reason)
    return module


def _list_names(part: Any) -> dict[str, Any]:
    if isinstance(part, types.ModuleType):
        return {name: value for name, value in vars(part).items() if not name.startswith("_")}
    return part if isinstance(part, dict) else {part.__name__: part}


def make_all(ridge: types.ModuleType) -> dict[str, types.ModuleType]:
    """The entries for `sys.modules`. Libraries may replace attributes without changing Ridge's."""
    found = dict(_SAME)
    for name, module in list(sys.modules.items()):
        if f"{name}.".startswith("ridge.language.") and "._" not in name:
            found[name.removeprefix("ridge.")] = module
    contents = dict.fromkeys(_ABSENT_MODULES, list[Any]()) | _list_contents(ridge)
    for path, parts in contents.items():
        found[path] = make_module(f"triton.{path}".rstrip("."))
        for part in parts:
            vars(found[path]).update(_list_names(part))
    for reason, absent in _ABSENT_NAMES.items():
        for path, names in absent.items():
            for name in names.split():
                setattr(found[path], name, make_absent(f"triton.{path}.{name}", reason))
    for path, module in found.items():
        parent, _, name = path.rpartition(".")
        # `triton.runtime.driver` is the object in the module of that name.
        if path and (parent in contents or path in contents) and path != "runtime.driver":
            setattr(found[parent], name, module)
    vars(found[""]).update(
        __version__=TRITON_VERSION, __file__=ridge.__file__, __all__=ridge.__all__
    )
    return {f"triton.{path}".rstrip("."): module for path, module in found.items()}
