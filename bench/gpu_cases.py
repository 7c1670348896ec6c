"""The kernels and configurations on which Ridge's GPU code is compared with Triton's."""

import dataclasses
import json
import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
RIDGE = os.environ.get("RIDGE", str(ROOT / "build" / "bin" / "ridge"))


@dataclasses.dataclass(frozen=True)
class Case:
    name: str
    file: str
    kernel: str
    signature: list[str]  # as for `ridge compile --signature`
    num_warps: int = 4
    num_stages: int = 3

    def command(self, target: str) -> list[str]:
        flags = {
            "--kernel-name": self.kernel,
            "--signature": ",".join(self.signature),
            "--num-warps": self.num_warps,
            "--num-stages": self.num_stages,
            "--target": target,
        }
        return [RIDGE, "compile", str(ROOT / self.file), *(f"{k}={v}" for k, v in flags.items())]

    def compile(self, target: str) -> tuple[str, int]:
        """Ridge's PTX, and the shared memory that it needs."""
        command = [*self.command(target), "--json"]
        result = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
        return result["code"], result["shared_bytes"]


def shipped(name: str, kernel: str, signature: str, warps: int = 4, stages: int = 3) -> Case:
    return Case(name, f"kernels/{kernel}.py", kernel, signature.split(), warps, stages)


def softmax(columns: int, warps: int, integer: str = "i32:16") -> Case:
    name = f"softmax_{columns}" + "_odd_n" * (integer == "i32")
    signature = f"*fp32:16 *fp32:16 {integer} {integer} {columns}".split()
    return Case(name, "test/kernels/whole_row_softmax.py", "whole_row_softmax", signature, warps)


def matmul(dtype: str, tile: str, warps: int, stages: int, variant: str = "") -> Case:
    """Row-major with every size a multiple of 16; "bt" has b transposed, "odd_k" a K like 4095."""
    sizes_and_strides = {
        "": "i32:16 i32:16 i32:16  i32:16 i32:1  i32:16 i32:1  i32:16 i32:1",
        "bt": "i32:16 i32:16 i32:16  i32:16 i32:1  i32:1 i32:16  i32:16 i32:1",
        "odd_k": "i32:16 i32:16 i32  i32 i32:1  i32:16 i32:1  i32:16 i32:1",
    }[variant]
    name = f"matmul_{dtype}_{tile}_w{warps}_s{stages}_{variant}".rstrip("_")
    signature = f"*{dtype}:16 " * 3 + f"{sizes_and_strides} {tile.replace('x', ' ')} 8"
    return shipped(name, "matmul", signature, warps, stages)


def attention(head: int, causal: bool, warps: int) -> Case:
    signature = "*fp16:16 " * 4 + "i32:16 " * 3 + f"fp32 {head} 128 64 {causal}"
    return shipped(f"attention_d{head}" + "_causal" * causal, "attention", signature, warps)


def variant(kernel: str, dtype: str = "fp16", out: str = "fp16", tile: str = "128 64 32") -> Case:
    signature = f"*{dtype}:16 *{dtype}:16 *{out}:16 *i32:16 i32:16 i32:16 i32:16 {tile}".split()
    return Case(f"{kernel}_{dtype}", "test/kernels/matmul_variants.py", kernel, signature)


F32, F16 = "*fp32:16 ", "*fp16:16 "
CASES = [
    shipped("axpy", "axpy", F32 * 3 + "fp32 i32:16 1024"),
    shipped("axpy_odd_n", "axpy", F32 * 3 + "fp32 i32 1024"),
    shipped("row_sum", "row_sum", F32 * 2 + "i32:16 i32:16 1024"),
    softmax(1024, 4),
    softmax(4096, 8),
    softmax(16384, 16),
    softmax(1024, 4, "i32"),
    shipped("layer_norm", "layer_norm", F16 * 4 + "i32:16 i32:16 fp32 4096", 8),
    shipped("stencil7", "stencil7", F32 * 2 + "i32:16 " * 3 + "fp32 fp32 128 8"),
    matmul("fp16", "128x256x64", 8, 3),
    matmul("fp16", "256x128x64", 8, 3),
    matmul("fp16", "128x128x64", 4, 3),
    matmul("fp16", "128x128x32", 4, 4),
    matmul("fp16", "128x64x32", 4, 4),
    matmul("fp16", "64x64x32", 4, 4),
    matmul("fp16", "128x128x32", 4, 4, "bt"),
    matmul("fp16", "128x128x32", 4, 4, "odd_k"),
    matmul("bf16", "128x128x32", 4, 4),
    matmul("fp32", "128x128x32", 4, 3),
    matmul("fp32", "128x128x32", 4, 3, "bt"),
    attention(64, causal=False, warps=4),
    attention(64, causal=True, warps=4),
    attention(128, causal=True, warps=8),
    Case(
        "matmul_descriptors",
        "test/kernels/matmul_tma.py",
        "matmul_tma",
        (F16 * 3 + "i32:16 " * 3 + "128 128 64").split(),
    ),
    matmul("fp16", "32x64x64", 2, 5),
    matmul("bf16", "64x256x32", 8, 2),
    variant("reordered"),
    variant("transposed_b"),
    variant("transposed_b", "i8", "i32", "128 128 64"),
    variant("wrapped_rows"),
    variant("wrapped_rows", "i8", "i32", "128 128 64"),
    variant("fused_epilogue"),
    variant("two_dots"),
    variant("gathered_rows"),
    variant("dequantised"),
]
