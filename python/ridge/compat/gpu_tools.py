"""The parts of `triton.testing` that ask a GPU for its figures, or set them."""

import contextlib
import gc
import subprocess
from collections.abc import Iterator, Sequence
from typing import Any

from ridge._arrays import get_type_name
from ridge.compat import card
from ridge.language._types import SCALAR_TYPES

_TENSOR_PIPES = {
    "fp16": "tensor_fp16",
    "bf16": "tensor_bf16",
    "fp32": "tensor_tf32",
    "fp64": "tensor_fp64",
    "i8": "tensor_int8",
    "fp8e4nv": "tensor_fp8",
    "fp8e5": "tensor_fp8",
}
# A pipe, and how many elements one of its lanes takes at a time.
_PLAIN_PIPES = {"fp32": ("fp32", 1), "fp16": ("fp32", 2), "bf16": ("fp32", 2), "fp64": ("fp64", 1)}


def _run_nvidia_smi(*arguments: str) -> str:
    return subprocess.check_output(["nvidia-smi", "-i", "0", *arguments], text=True)


def nvsmi(attrs: Sequence[str]) -> list[int]:
    """Properties of the first GPU by `nvidia-smi`'s names, such as "clocks.max.sm"."""
    text = _run_nvidia_smi(f"--query-gpu={','.join(attrs)}", "--format=csv,noheader,nounits")
    return [int(value) for value in text.split(",")]


def get_dram_gbps(device: Any = None) -> float:
    if not card.is_real():
        return card.describe_typical_card()["dram_bytes_per_s"] / 1e9
    properties = card.get_properties(card.get_ordinal() if device is None else device)
    return 2 * properties["mem_clock_rate"] * properties["mem_bus_width"] / 8e6


def _get_tflops(pipe: str | None, dtype: Any, clock_rate: float, device: Any) -> float:
    rate = card.describe_typical_card()["operations_per_sm_clock"].get(pipe)
    if not rate:
        raise RuntimeError(f"this GPU has no such unit for {dtype}")
    return rate * card.get_properties(device)["multiprocessor_count"] * clock_rate / 1e9


def get_max_tensorcore_tflops(dtype: Any, clock_rate: float, device: Any = None) -> float:
    """The peak of the tensor cores at a clock in kHz."""
    return _get_tflops(_TENSOR_PIPES.get(get_type_name(dtype) or ""), dtype, clock_rate, device)


def get_max_simd_tflops(dtype: Any, clock_rate: float, device: Any = None) -> float:
    """The peak without tensor cores at a clock in kHz."""
    pipe, width = _PLAIN_PIPES.get(get_type_name(dtype) or "", (None, 0))
    return width * _get_tflops(pipe, dtype, clock_rate, device)


@contextlib.contextmanager
def set_gpu_clock(
    ref_sm_clock: int = 1350, ref_mem_clock: int = 1215
) -> Iterator[tuple[float, float]]:
    """Locks the first GPU's clocks, in MHz. Gives its fp16 TFLOP/s and its GB/s at those."""
    with contextlib.ExitStack() as undo:
        for kind, clock in ("gpu", ref_sm_clock), ("memory", ref_mem_clock):
            _run_nvidia_smi(f"--lock-{kind}-clocks={clock},{clock}")
            undo.callback(_run_nvidia_smi, f"--reset-{kind}-clocks")
        gbps = 2 * ref_mem_clock * card.get_properties()["mem_bus_width"] / 8e3
        yield get_max_tensorcore_tflops(SCALAR_TYPES["float16"], ref_sm_clock * 1e3), gbps


@contextlib.contextmanager
def cuda_graph_without_gc(*args: Any, **kwargs: Any) -> Iterator[Any]:
    """`torch.cuda.graph`, with no garbage collection that could free memory during the capture."""
    import torch

    with contextlib.ExitStack() as undo:
        if gc.isenabled():
            gc.disable()
            undo.callback(gc.enable)
        yield undo.enter_context(torch.cuda.graph(*args, **kwargs))
