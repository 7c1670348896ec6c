"""`triton.knobs`: settings that follow environment variables, and hooks.

Setting a knob also sets its variable, which is where the compiler reads those that it acts on.
"""

import contextlib
import copy
import dataclasses
import importlib
import os
import re
import shutil
import subprocess
from collections.abc import Callable, Iterator
from typing import Any

propagate_env = True


class Env:
    """Assigning `env` to a knob makes it follow its variable again."""


env = Env()


def setenv(key: str, value: str | None) -> None:
    if propagate_env and value is None:
        os.environ.pop(key, None)
    elif propagate_env and value is not None:
        os.environ[key] = value


def toenv(value: Any) -> tuple[str | None] | None:
    """What a variable holds for this value; None if it cannot hold it."""
    if type(value) in (bool, int):
        return (str(int(value)),)
    return (value,) if value is None or type(value) is str else None


class env_base:
    """A knob. `default` may be a function that gives the value."""

    def __init__(self, key: str, default: Any = None) -> None:
        self.key = key
        self.default = default

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def parse(self, text: str) -> Any:
        return text

    def get(self) -> Any:
        if self.key in os.environ:
            return self.parse(os.environ[self.key])
        return self.default() if callable(self.default) else self.default

    def __get__(self, group: Any, owner: type | None = None) -> Any:
        if group is None:
            return self
        return vars(group)[self.name] if self.name in vars(group) else self.get()

    def __set__(self, group: Any, value: Any) -> None:
        if isinstance(value, Env):
            return self.__delete__(group)
        vars(group)[self.name] = value
        if text := toenv(value):
            setenv(self.key, *text)

    def __delete__(self, group: Any) -> None:
        vars(group).pop(self.name, None)


env_str = env_opt_str = env_str_callable_default = env_base


class env_opt_bool(env_base):
    def parse(self, text: str) -> bool:
        return text.lower() in ("1", "true", "on", "yes", "y")


class env_bool(env_opt_bool):
    def __init__(self, key: str, default: bool = False) -> None:
        super().__init__(key, default)


class env_int(env_base):
    def __init__(self, key: str, default: int = 0) -> None:
        super().__init__(key, default)

    def parse(self, text: str) -> int:
        try:
            return int(text)
        except ValueError:
            raise RuntimeError(f"{self.key} is {text!r}; it must be an integer") from None


class env_class(env_base):
    def __init__(self, key: str, type: str) -> None:
        super().__init__(key)
        self.base = type

    def parse(self, text: str) -> type:
        module, _, name = text.partition(":")
        found = getattr(importlib.import_module(module), name) if name else object
        if self.base not in (base.__name__ for base in found.__mro__):
            raise RuntimeError(
                f"{self.key} is {text!r}; it must name a {self.base} as MODULE:CLASS"
            )
        return found


@dataclasses.dataclass
class NvidiaTool:
    path: str

    @property
    def version(self) -> str:
        """The release that the tool reports, such as "13.0"."""
        said = subprocess.check_output([self.path, "--version"], text=True)
        if found := re.search(r"release (\d+\.\d+)", said):
            return found[1]
        raise RuntimeError(f"'{self.path} --version' names no release")


class env_nvidia_tool(env_base):
    def __init__(self, binary: str) -> None:
        key = f"TRITON_{binary.upper().replace('-', '_')}_PATH"
        super().__init__(key, lambda: shutil.which(binary) or f"/usr/local/cuda/bin/{binary}")

    def __get__(self, group: Any, owner: type | None = None) -> Any:
        return self if group is None else NvidiaTool(super().__get__(group))


class HookChain(list[Callable[..., Any]]):
    """Hooks that are called in turn. Being a list, it tells a launch at once that it is empty."""

    def __init__(self, reversed: bool = False) -> None:
        super().__init__()
        self.reversed = reversed

    @property
    def calls(self) -> list[Callable[..., Any]]:
        return self

    def add(self, hook: Callable[..., Any]) -> None:
        if hook not in self:
            self.append(hook)

    def remove(self, hook: Callable[..., Any]) -> None:
        if hook in self:
            super().remove(hook)

    def __call__(self, *args: Any, **kwargs: Any) -> None:
        for hook in self[:: -1 if self.reversed else 1]:
            hook(*args, **kwargs)


@dataclasses.dataclass(frozen=True)
class CompileTimes:
    """In microseconds. A compilation is one stage, and a hit in the cache has none."""

    ir_initialization: int
    lowering_stages: list[tuple[str, int]]
    store_results: int

    @property
    def total_lowering(self) -> int:
        return sum(time for _, time in self.lowering_stages)

    @property
    def total(self) -> int:
        return self.ir_initialization + self.total_lowering + self.store_results


# For annotations.
AutotuneListener = BuildImpl = CompilationListener = InitHandleHook = Callable[..., Any]
JITHook = LaunchHook = PipelineStagesHook = Callable[..., Any]
JITHookCompileInfo = dict[str, Any]


class base_knobs:
    @property
    def knob_descriptors(self) -> dict[str, env_base]:
        return {k: v for k, v in vars(type(self)).items() if isinstance(v, env_base)}

    @property
    def knobs(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.knob_descriptors}

    def copy(self) -> Any:
        return copy.copy(self)

    def reset(self) -> Any:
        for name in self.knob_descriptors:
            delattr(self, name)
        return self

    @contextlib.contextmanager
    def scope(self) -> Iterator[None]:
        """Undoes at its end what was done to these knobs, and to their variables."""
        values = dict(vars(self))
        variables = {knob.key: os.environ.get(knob.key) for knob in self.knob_descriptors.values()}
        try:
            yield
        finally:
            self.__dict__ = values
            for key, text in variables.items():
                os.environ.pop(key, None)
                os.environ.update({} if text is None else {key: text})


class build_knobs(base_knobs):
    cc = env_opt_str("CC")
    cudacrt_path = env_opt_str("TRITON_CUDACRT_PATH")
    cudart_path = env_opt_str("TRITON_CUDART_PATH")
    impl: Callable[..., Any] | None = None

    @property
    def backend_dirs(self) -> set[str]:
        return {self.cudacrt_path, self.cudart_path} - {None}


class redis_knobs(base_knobs):
    key_format = env_str("TRITON_REDIS_KEY_FORMAT", "triton:{key}:{filename}")
    host = env_str("TRITON_REDIS_HOST", "localhost")
    port = env_int("TRITON_REDIS_PORT", 6379)


class cache_knobs(base_knobs):
    home_dir = env_str("TRITON_HOME", lambda: os.path.expanduser("~/"))
    dir = env_str("TRITON_CACHE_DIR", lambda: cache.get_triton_dir("cache"))
    dump_dir = env_str("TRITON_DUMP_DIR", lambda: cache.get_triton_dir("dump"))
    override_dir = env_str("TRITON_OVERRIDE_DIR", lambda: cache.get_triton_dir("override"))
    manager_class = env_class("TRITON_CACHE_MANAGER", "CacheManager")
    remote_manager_class = env_class("TRITON_REMOTE_CACHE_BACKEND", "RemoteCacheBackend")

    def get_triton_dir(self, dirname: str) -> str:
        return os.path.join(self.home_dir, ".triton", dirname)


class compilation_knobs(base_knobs):
    allow_non_constexpr_globals = env_bool("TRITON_ALLOW_NON_CONSTEXPR_GLOBALS")
    always_compile = env_bool("TRITON_ALWAYS_COMPILE")
    disable_line_info = env_bool("TRITON_DISABLE_LINE_INFO")
    dump_ir = env_bool("TRITON_KERNEL_DUMP")
    dump_ir_extract_di_local_variables = env_bool("LLVM_EXTRACT_DI_LOCAL_VARIABLES")
    enable_asan = env_bool("TRITON_ENABLE_ASAN")
    fpsan_homomorphic_casts = env_bool("TRITON_FPSAN_HOMOMORPHIC_CASTS")
    front_end_debugging = env_bool("TRITON_FRONT_END_DEBUGGING")
    instrumentation_mode = env_str("TRITON_INSTRUMENTATION_MODE", "")
    override = env_bool("TRITON_KERNEL_OVERRIDE")
    store_binary_only = env_bool("TRITON_STORE_BINARY_ONLY")
    use_ir_loc = env_opt_str("USE_IR_LOC")
    listener: Callable[..., Any] | None = None


class autotuning_knobs(base_knobs):
    cache = env_bool("TRITON_CACHE_AUTOTUNING")
    print = env_bool("TRITON_PRINT_AUTOTUNING")
    listener: Callable[..., Any] | None = None


class runtime_knobs(base_knobs):
    debug = env_bool("TRITON_DEBUG")
    interpret = env_bool("TRITON_INTERPRET")
    override_arch = env_opt_str("TRITON_OVERRIDE_ARCH")
    launch_enter_hook: Any = HookChain()
    launch_exit_hook: Any = HookChain(reversed=True)
    kernel_load_start_hook: Any = HookChain()
    kernel_load_end_hook: Any = HookChain(reversed=True)
    kernel_unload_hook: Any = HookChain()
    jit_cache_hook: Callable[..., Any] | None = None
    jit_post_compile_hook: Callable[..., Any] | None = None
    add_stages_inspection_hook: Callable[..., Any] | None = None


class language_knobs(base_knobs):
    default_fp_fusion = env_bool("TRITON_DEFAULT_FP_FUSION", True)
    force_disable_fp_fusion = env_bool("TRITON_FORCE_DISABLE_FP_FUSION")
    fp32_default = env_opt_str("TRITON_F32_DEFAULT")

    def fp_fusion_enabled(self, requested: bool | None) -> bool:
        wanted = self.default_fp_fusion if requested is None else requested
        return wanted and not self.force_disable_fp_fusion


class nvidia_knobs(base_knobs):
    cuobjdump = env_nvidia_tool("cuobjdump")
    nvdisasm = env_nvidia_tool("nvdisasm")
    ptxas = env_nvidia_tool("ptxas")
    ptxas_blackwell = env_nvidia_tool("ptxas-blackwell")
    disable_ptxas_opt = env_bool("DISABLE_PTXAS_OPT")
    dump_nvptx = env_bool("NVPTX_ENABLE_DUMP")
    dump_ptxas_log = env_bool("TRITON_DUMP_PTXAS_LOG")
    libcuda_path = env_opt_str("TRITON_LIBCUDA_PATH")
    libdevice_path = env_opt_str("TRITON_LIBDEVICE_PATH")
    mock_ptx_version = env_opt_str("TRITON_MOCK_PTX_VERSION")
    ptxas_options = env_opt_str("PTXAS_OPTIONS")


class amd_knobs(base_knobs):
    buffer_ops_analyze_small_tensor_range = env_bool("AMDGCN_ANALYZE_SMALL_TENSOR_RANGE")
    codegen_path = env_opt_str("TRITON_AMD_CODEGEN_PATH")
    dump_amdgcn = env_bool("AMDGCN_ENABLE_DUMP")
    dump_mir = env_opt_str("TRITON_DUMP_MIR")
    libhip_path = env_opt_str("TRITON_LIBHIP_PATH")
    scalarize_packed_fops = env_bool("AMDGCN_SCALARIZE_PACKED_FOPS")
    swap_mir = env_opt_str("TRITON_SWAP_MIR")
    swap_mir_enable_misched = env_bool("TRITON_SWAP_MIR_ENABLE_MISCHED")
    use_async_copy = env_opt_bool("TRITON_HIP_USE_ASYNC_COPY")
    use_block_pingpong = env_opt_bool("TRITON_HIP_USE_BLOCK_PINGPONG")
    use_buffer_atomics = env_bool("AMDGCN_USE_BUFFER_ATOMICS", True)
    use_buffer_ops = env_bool("AMDGCN_USE_BUFFER_OPS", True)
    use_coexec_scheduler = env_opt_bool("TRITON_HIP_USE_COEXEC_SCHEDULER")
    use_expert_scheduling = env_opt_bool("TRITON_HIP_USE_EXPERT_SCHEDULING")
    use_in_thread_transpose = env_opt_bool("TRITON_HIP_USE_IN_THREAD_TRANSPOSE")


class proton_knobs(base_knobs):
    disable = env_bool("TRITON_PROTON_DISABLE")
    enable_nvtx = env_bool("TRITON_ENABLE_NVTX", True)


amd = amd_knobs()
autotuning = autotuning_knobs()
build = build_knobs()
cache: cache_knobs = cache_knobs()
compilation = compilation_knobs()
language = language_knobs()
nvidia = nvidia_knobs()
proton = proton_knobs()
redis = redis_knobs()
runtime = runtime_knobs()


def refresh_knobs() -> None:
    """Makes the two knobs that Triton reads only once follow their variables again."""
    del runtime.debug, compilation.instrumentation_mode
