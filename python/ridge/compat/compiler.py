"""`triton.compile`, and the back ends that programs look for."""

import dataclasses
import enum
import types
from typing import Any

from ridge import _core
from ridge.compat import card
from ridge.compat.cache import digest, triton_key
from ridge.compat.card import GPUTarget
from ridge.compat.source import DIVISIBLE, ASTSource, spell_spec
from ridge.compiler import CompiledKernel
from ridge.errors import Unsupported
from ridge.runtime.driver import CpuDriver, CudaDriver, HostDriver
from ridge.runtime.jit import jit


class Language(enum.Enum):
    TRITON = 0
    GLUON = 1


class Options(types.SimpleNamespace):
    """An attribute for each launch option. None stands for Ridge's default."""

    def __init__(self, **given: Any) -> None:
        usual: dict[str, Any] = {"num_warps": 4, "num_stages": 3, "num_ctas": 1, "warp_size": 32}
        usual["supported_fp8_dtypes"] = "fp8e4nv", "fp8e5"
        super().__init__(**dict.fromkeys(_core.list_options()) | usual | given)

    def hash(self) -> str:
        return digest(sorted(vars(self).items()))


class BaseBackend:
    binary_ext = "cubin"

    def __init__(self, target: GPUTarget) -> None:
        self.target = target

    @staticmethod
    def supports_target(target: GPUTarget) -> bool:
        return target.backend in ("cpu", "cuda")

    def hash(self) -> str:
        return f"{triton_key()}-{self.target.backend}-{self.target.arch}"

    def parse_options(self, options: dict[str, Any]) -> Options:
        return Options(**_keep_options(options))

    @staticmethod
    def parse_attr(specialisation: str) -> list[Any]:
        return [DIVISIBLE] if "D" in specialisation else []

    # `ASTSource.make_ir` needs nothing of these three, but its callers call them first.
    def load_dialects(self, context: Any) -> None:
        pass

    def get_codegen_implementation(self, options: Options) -> dict[str, Any]:
        return {}

    def get_module_map(self) -> dict[str, Any]:
        return {}


@dataclasses.dataclass(frozen=True)
class Backend:
    compiler: type[BaseBackend]
    driver: type


# PyTorch looks for "nvidia" and "cpu", and vLLM for just one active driver that is not the CPU's.
backends = {
    "nvidia": Backend(BaseBackend, CudaDriver),
    "ridge": Backend(BaseBackend, HostDriver),
    "cpu": Backend(BaseBackend, CpuDriver),
}


def _keep_options(options: dict[str, Any]) -> dict[str, Any]:
    """As in Triton, other entries are ignored."""
    known = _core.list_options()
    return {name: value for name, value in options.items() if name in known}


def make_backend(target: GPUTarget) -> BaseBackend:
    card.find_device(target)
    return BaseBackend(target)


def max_shared_mem(device: Any) -> int:
    return card.get_properties(device)["max_shared_mem"]


def compile(
    src: ASTSource, target: GPUTarget | None = None, options: dict[str, Any] | None = None
) -> CompiledKernel:
    """Compiles for `target`, which need not be in this machine; by default the current one."""
    if not isinstance(src, ASTSource):
        raise Unsupported("triton.compile takes an ASTSource: Ridge does not read Triton's IR")
    device = card.find_device(target or card.get_target())
    return CompiledKernel.of_source(src, device, _keep_options(options or {}))


@jit
def _take(value):  # type: ignore[no-untyped-def]
    pass


def native_specialize_impl(
    backend: Any, arg: Any, is_const: bool, specialize_value: bool, align: bool
) -> tuple[Any, Any]:
    """The type that a launch gives an argument, and what it specialises on."""
    if isinstance(arg, tuple):
        parts = [native_specialize_impl(backend, x, is_const, specialize_value, align) for x in arg]
        make = (lambda items: type(arg)(*items)) if hasattr(arg, "_fields") else tuple
        return make(kind for kind, _ in parts), make(key for _, key in parts)
    if hasattr(arg, "block_shape"):
        return f"tensordesc<{mangle_type(arg.base)[1:]}{list(arg.block_shape)}>", None
    (spec,) = _take._bind(1, *_take._mock_arrays((arg,), {})).specs
    if spec is None and (specialize_value or not isinstance(arg, int)):
        return "constexpr", arg
    kind, key = spell_spec(spec or "i32")
    key = key if align or key is None else ""
    if kind.startswith("*"):
        return f"*k{kind[1:]}" if is_const else kind, key
    return kind, key if specialize_value else None


def mangle_type(arg: Any, specialize: bool = False) -> Any:
    return native_specialize_impl(BaseBackend, arg, False, specialize, True)[0]
