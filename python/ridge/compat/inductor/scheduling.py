"""Inductor's generator of Triton, with the choices that suit a CPU, and calls straight to Ridge."""

import collections
import re
from typing import Any

import sympy
import torch
from torch._inductor import config
from torch._inductor.codegen.simd_kernel_features import EnableReduction
from torch._inductor.codegen.triton import TritonKernel, TritonScheduling
from torch._inductor.runtime.hints import TRITON_MAX_BLOCK
from torch._inductor.utils import Placeholder, get_fused_kernel_name
from torch._inductor.virtualized import V

from ridge.compat.inductor import blocks, launching, scatter

# A row of up to this many elements stays in the cache as one tile, which spares a second pass.
_LONGEST_WHOLE_ROW = 1 << 14
# A dynamic size may grow after the first call, and a block that is too long costs little.
_LEAST_DYNAMIC_SIZE = 256
# The reduced rows get an axis of their own from this length on, as they then fill half a vector.
_SHORTEST_ROW = 8
_PLAIN_REDUCTIONS = "any", "max", "min", "prod", "sum", "welford_reduce", "welford_combine"
_HEURISTICS = re.compile(r"^@triton_heuristics\..*?^(?=@triton\.jit)", re.DOTALL | re.MULTILINE)


def _guess(size: sympy.Expr) -> int:
    first = int(V.graph.sizevars.optimization_hint(size))
    return first if isinstance(size, sympy.Integer) else max(first, _LEAST_DYNAMIC_SIZE)


def _merge_outer(sizes: list[sympy.Expr], most: int) -> list[sympy.Expr]:
    count = max(len(sizes) - most, 0) + 1
    return [sympy.Mul(*sizes[:count]), *sizes[count:]]


def _needs_one_axis(node_schedule: Any) -> bool:
    """Inductor's scans, sorts and indices of extrema do not work across several."""
    return any(
        node.node.get_reduction_type() not in _PLAIN_REDUCTIONS
        for node in EnableReduction.filter(node_schedule)
        if node.is_reduction()
    )


class CpuKernel(TritonKernel):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        # How many accesses run along each axis in memory.
        self.runs: collections.Counter[str] = collections.Counter()
        self._adds_by_column: list[bool] = []
        super().__init__(*args, **kwargs)

    @property
    def is_plain(self) -> bool:
        """Whether it has one program for each block, and any blocks will do."""
        return not (
            self.cooperative_reduction
            or self.mix_order_reduction
            or self.is_native_matmul
            or self.fixed_config
            or self.is_combo_kernel
            or config.triton.use_tensor_descriptor
            or getattr(self, "min_xblock", None)
            or getattr(self, "min_rblock", None)
            or config.triton.multi_kernel
            or config.benchmark_kernel
            or config.profile_bandwidth
        )

    def should_use_persistent_reduction(self) -> bool:
        length = self.features.reduction_numel
        if not self.inside_reduction or not config.triton.persistent_reductions:
            return False
        return isinstance(length, sympy.Integer) and bool(
            length <= _LONGEST_WHOLE_ROW and self._reduces_along_memory()
        )

    def _reduces_along_memory(self) -> bool:
        along = across = 0
        for node in self.features.reduction_nodes():
            count = len(node.get_ranges()[1])
            for read in node.read_writes.reads:
                names = getattr(read, "var_names", ())
                if len(names) > count and all(map(read.index.has, names)):
                    along += any(read.index.coeff(name) == 1 for name in names[-count:])
                    across += any(read.index.coeff(name) == 1 for name in names[:-count])
        return along >= across

    def needs_yz_grid_overflow(self, entry: Any) -> bool:
        """A CPU's grid is as long along y as along x."""
        return not self.is_plain and super().needs_yz_grid_overflow(entry)

    def indexing(self, index: sympy.Expr, *args: Any, **kwargs: Any) -> Any:
        entries = [
            self.range_tree_nodes[s] for s in index.free_symbols if s in self.range_tree_nodes
        ]
        if len({entry.prefix for entry in entries}) > 1:
            self.runs.update(
                e.prefix for e in entries if e.divisor == 1 and index.coeff(e.symbol()) == 1
            )
        return super().indexing(index, *args, **kwargs)

    def store(self, name: str, index: sympy.Expr, value: Any, mode: str | None = None) -> None:
        if mode == "atomic_add":
            self._adds_by_column.append(scatter.keeps_columns_apart(self, index))
        super().store(name, index, value, mode)

    @property
    def walks_rows(self) -> bool:
        return self._adds_by_column == [True]

    def make_plan(self) -> launching.Plan:
        signature = self.triton_meta["signature"]
        axes = [
            blocks.Axis(
                tree.prefix,
                _guess(tree.numel),
                TRITON_MAX_BLOCK[tree.prefix.upper()]
                if f"{tree.prefix.upper()}BLOCK" in signature
                else 0,
                tree.grid_dim,
                self.runs[tree.prefix],
            )
            for tree in self.active_range_trees()
        ]
        if self.walks_rows:
            rows, columns = axes
            axes = [rows._replace(max_block=1, grid_dim=None, runs=0), columns._replace(runs=1)]
        is_repeatable = config.deterministic or torch.are_deterministic_algorithms_enabled()
        is_eager = config.max_autotune or config.max_autotune_pointwise
        return launching.Plan(
            signature,
            self.triton_meta["constants"],
            self.triton_meta["configs"][0],
            axes,
            self.triton_meta.get("enable_fp_fusion", True),
            "never" if is_repeatable else "first" if is_eager else "hot",
        )

    def call_kernel(self, name: str, node: Any = None, deallocate_ws: bool = True) -> None:
        if not self.is_plain:
            return super().call_kernel(name, node, deallocate_ws)
        wrapper = V.graph.wrapper_code
        _, arguments, _, types = self.args.python_argdefs()
        self.add_numel_to_call_args(name, arguments, types)
        texts = wrapper.prepare_triton_kernel_call(arguments)
        wrapper.generate_kernel_call(f"{name}.run", texts, triton=False, arg_types=types)


class CpuScheduling(TritonScheduling):
    """Kernels of other kinds, such as templates, go through `triton.compile` as on a GPU."""

    kernel_type = CpuKernel

    @classmethod
    def get_tiling_and_scores(
        cls,
        node_schedule: Any,
        numel: Any,
        reduction_numel: Any = sympy.S.One,
        *args: Any,
        **kwargs: Any,
    ) -> Any:
        """An axis for each loop of some node, so that a broadcast needs no `%`, and no gather."""
        if config.triton.native_matmul:
            return super().get_tiling_and_scores(
                node_schedule, numel, reduction_numel, *args, **kwargs
            )
        tilings = []
        for node in EnableReduction.filter(node_schedule):
            sizes, reduced = node.get_ranges()
            if reduction_numel == 1:
                tilings.append(cls.create_tiling(_merge_outer(sizes, 3), [reduction_numel]))
            elif node.is_reduction() and not _needs_one_axis(node_schedule):
                has_rows = len(reduced) > 1 and _guess(reduced[-1]) >= _SHORTEST_ROW
                outer = _merge_outer(sizes, 1 if has_rows else 2)
                tilings.append(cls.create_tiling(outer, _merge_outer(reduced, 3 - len(outer))))
        tilings.sort(key=len, reverse=True)
        found = cls.get_first_compatible_tiling(node_schedule, numel, reduction_numel, tilings)
        return found or cls.create_tiling([numel], [reduction_numel]), None

    def can_fuse(self, first: Any, second: Any) -> bool:
        # Here a reduction can take the axes of the pointwise node that joins it.
        with config.patch({"triton.tiling_prevents_reduction_fusion": False}):
            return super().can_fuse(first, second)

    can_fuse_vertical = can_fuse_horizontal = can_fuse

    def define_kernel(self, src_code: str, node_schedule: Any, kernel: Any) -> str:
        if type(kernel) is not CpuKernel or not kernel.is_plain:
            return super().define_kernel(src_code, node_schedule, kernel)
        wrapper = V.graph.wrapper_code
        if src_code not in wrapper.src_to_kernel:
            fused = get_fused_kernel_name(node_schedule, "original_aten")
            name = wrapper.src_to_kernel[src_code] = (
                f"triton_{fused}_{wrapper.next_kernel_suffix()}"
            )
            source = _HEURISTICS.sub("", src_code).replace(str(Placeholder.KERNEL_NAME), name)
            plan = kernel.make_plan()
            if kernel.walks_rows:
                source = scatter.walk_rows(source, name, plan.signature)
            # It compiles while Inductor writes the rest.
            launching.load(name, source, plan)
            quoted = source.replace("\\", "\\\\").replace("'''", r"\'\'\'")
            wrapper.add_import_once("from ridge.compat.inductor.launching import Axis, Plan, load")
            wrapper.define_kernel(name, f"load({name!r}, '''{quoted}''', {plan!r})")
        return wrapper.src_to_kernel[src_code]
