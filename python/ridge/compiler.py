"""Compiled kernels, as `kernel.warmup(...)` and `kernel[grid](...)` return them."""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ridge import _core
from ridge._scope import Binding
from ridge.compat.card import GPUTarget
from ridge.compat.kernel import TargetName, TritonKernel
from ridge.compat.source import ASTSource, coerce
from ridge.errors import CompilationError

__all__ = ["ASTSource", "CompilationError", "CompiledKernel", "GPUTarget", "Metadata", "Stages"]

Grid = int | Sequence[int] | Callable[[dict[str, Any]], int | Sequence[int]]

_assemble = functools.lru_cache(maxsize=16)(_core.assemble)


class Metadata(NamedTuple):
    name: str
    device: str
    target: str
    signature: str
    num_warps: int
    """The warps that are launched, which with warp specialisation are more than were asked for."""
    num_stages: int
    shared: int
    """Bytes of scratch memory for one program: shared memory on a GPU."""
    # The rest is for programs that were written for Triton.
    hash: str
    enable_fp_fusion: bool
    launch_cooperative_grid: bool
    maxnreg: int | None
    num_ctas: int = 1
    warp_size: int = 32
    launch_pdl: bool = False
    global_scratch_size: int = 0
    profile_scratch_size: int = 0


class Stages(Mapping[str, Any]):
    """A kernel at each stage of its compilation. A stage is made when it is first asked for."""

    _TRITON_NAMES = {"ttir": "mlir", "ttgir": "mlir-optimised", "llir": "llvm"}

    def __init__(self, call: _core.Call, code: _core.Kernel) -> None:
        def emit(stage: _core.Stage) -> Callable[[], str]:
            return functools.partial(call.emit, stage)

        makers: dict[str, Callable[[], str | bytes]] = {
            "mlir": emit(_core.Stage.RIDGE),
            "mlir-optimised": emit(_core.Stage.OPTIMISED),
        }
        if call.target != "reference":
            makers["mlir-lowered"] = emit(_core.Stage.LOWERED)
            makers["llvm"] = emit(_core.Stage.LLVM)
        if call.target.startswith("sm_"):
            makers["ptx"] = lambda: code.code.decode()
            makers["cubin"] = lambda: _assemble(self["ptx"], call)[0]
        elif call.target != "reference":
            makers["asm"] = emit(_core.Stage.ASSEMBLY)
        self._makers = {name: functools.cache(make) for name, make in makers.items()}

    def __getitem__(self, name: str) -> Any:
        return self._makers[self._TRITON_NAMES.get(name, name)]()

    def __contains__(self, name: Any) -> bool:
        return self._TRITON_NAMES.get(name, name) in self._makers

    def __iter__(self) -> Iterator[str]:
        return iter(self._makers)

    def __len__(self) -> int:
        return len(self._makers)


def _add_options(
    function: Any, args: tuple[Any, ...], options: dict[str, Any]
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """A parameter such as `num_warps` is an option too, and then must go by keyword."""
    if options.keys().isdisjoint(function.arg_names):
        return args, options
    return (), options | dict(zip(function.arg_names, args, strict=True))


class CompiledKernel(TritonKernel):
    """One specialisation of a @jit function for one device."""

    # Inductor pickles the `__dict__` of a kernel that a worker has compiled, and these do not
    # pickle. They are made again from `src`, through the cache on disk.
    __slots__ = "_bindings", "_call", "_code", "_function", "_stages", "_stand_ins"

    def __init__(
        self,
        function: Any,
        source: ASTSource,
        call: _core.Call,
        options: dict[str, Any],
        bindings: Callable[[], tuple[Binding, ...]],
    ) -> None:
        self._function = function
        self._call = call
        self._code = _core.Kernel(call)
        self._bindings = bindings()
        self._stages: Stages | None = None
        self._stand_ins: tuple[Any, ...] | None = None
        self._options = options
        self.src = source
        self.name = self._code.entry

    @staticmethod
    def of_source(source: ASTSource, device: str, options: dict[str, Any]) -> "CompiledKernel":
        """A kernel whose launches take their types and constants from `source`."""
        function, stand_ins = source.make_typed_function(), source.make_stand_ins()
        owner, call, args, kwargs = function._resolve(
            1, *_add_options(function, stand_ins, options)
        )
        kernel = _core.find_kernel(owner, call.on_device(device), args, kwargs)
        kernel._function, kernel._stand_ins, kernel.src = function, stand_ins, source
        kernel._options = options
        return kernel

    def _move_to(self, device: str) -> None:
        moved = self.of_source(self.src, device, self._options)
        for name in CompiledKernel.__slots__:
            setattr(self, name, getattr(moved, name))
        self.metadata = moved.metadata

    def __getattr__(self, name: str) -> Any:
        if name not in CompiledKernel.__slots__:
            raise AttributeError(f"a compiled kernel has no attribute '{name}'")
        self._move_to(self.metadata.device)
        return getattr(self, name)

    @property
    def asm(self) -> Stages:
        self._stages = self._stages or Stages(self._call, self._code)
        return self._stages

    @functools.cached_property
    def metadata(self) -> Metadata:
        call, code, options = self._call, self._code, self._options
        return Metadata(
            name=self.name,
            device=call.device,
            target=TargetName(call.target),
            signature=call.signature,
            num_warps=code.num_warps,
            num_stages=call.num_stages,
            # Programs divide a card's shared memory by this, also where there is no card.
            shared=max(code.scratch_bytes, int(not call.target.startswith("sm_"))),
            hash=self.hash,
            enable_fp_fusion=call.fuses,
            launch_cooperative_grid=bool(options.get("launch_cooperative_grid")),
            maxnreg=options.get("maxnreg"),
            num_ctas=options.get("num_ctas") or 1,
        )

    @property
    def remarks(self) -> list[str]:
        """A message for each fast path that was declined, and each option without effect."""
        return self._code.remarks

    def _measure_usage(self) -> tuple[int, int]:
        """A thread's registers and spilled bytes: from the driver on a GPU, and else from ptxas.
        Without PTX they are a nominal 32 and 0, since programs divide by the first.
        """
        if self._call.device.startswith("cuda"):
            return self._code.query_usage(self._call)
        return _assemble(self.asm["ptx"], self._call)[1:] if "ptx" in self.asm else (32, 0)

    @property
    def n_regs(self) -> int:
        return self._measure_usage()[0]

    @property
    def n_spills(self) -> int:
        """The 32-bit words that a thread spills."""
        return self._measure_usage()[1] // 4

    def _launch(self, grid: Grid, *args: Any, stream: int | None = None) -> "CompiledKernel":
        function = self._function._whole or self._function
        if len(args) < len(function.arg_names):
            args = self._add_constants(function, args)
        if self._stand_ins:
            args = coerce(args, self._stand_ins, self._call.device)
        return function._launch(grid, *_add_options(function, args, self._options), stream)

    def _add_constants(self, function: Any, args: tuple[Any, ...]) -> tuple[Any, ...]:
        """`args` lacks either the constexprs, or all that was compiled in."""
        constants = self.src.name_constants()
        for left_out in {p.name for p in function.params if p.is_constexpr}, constants:
            names = [name for name in function.arg_names if name not in left_out]
            if len(names) == len(args):
                named = constants | dict(zip(names, args, strict=True))
                return tuple(named[name] for name in function.arg_names)
        count = len(function.arg_names)
        raise TypeError(f"{self.name}() takes {count} arguments, but {len(args)} were given")

    def __getitem__(self, grid: Grid) -> Callable[..., "CompiledKernel"]:
        """Launches with this kernel's options. Its constexprs may be left out."""
        return functools.partial(self._launch, grid)

    def __repr__(self) -> str:
        return f"<CompiledKernel {self.name}({self._call.signature}) on {self._call.device}>"
