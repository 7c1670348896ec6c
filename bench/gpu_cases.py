"""The launches on which Ridge's GPU code is compared with Triton's."""

import dataclasses
import json
import math
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
RIDGE = os.environ.get("RIDGE", str(ROOT / "build" / "bin" / "ridge"))


@dataclasses.dataclass(frozen=True)
class Array:
    """Random numbers; integers lie from 0 up to `below`."""

    dtype: str
    size: int
    below: int = 8


Argument = Array | int | float


def specialise(argument: Argument) -> str:
    """What a launch tells the compiler of an argument, as an entry of a signature."""
    if isinstance(argument, Array):
        return f"*{argument.dtype}:16"
    if isinstance(argument, float):
        return "fp32"
    return "i32:1" if argument == 1 else "i32" if argument % 16 else "i32:16"


@dataclasses.dataclass(frozen=True)
class Launch:
    """What a compiler is told. The signature is as for `ridge compile --signature`."""

    file: str
    kernel: str
    signature: str
    num_warps: int
    num_stages: int

    def command(self, target: str) -> list[str]:
        flags = {
            "--kernel-name": self.kernel,
            "--signature": self.signature,
            "--num-warps": self.num_warps,
            "--num-stages": self.num_stages,
            "--target": target,
        }
        return [RIDGE, "compile", str(ROOT / self.file), *(f"{k}={v}" for k, v in flags.items())]

    def compile(self, target: str, *flags: str) -> tuple[str, int]:
        """Ridge's PTX, and the shared memory that it needs."""
        command = [*self.command(target), "--json", *flags]
        result = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
        return result["code"], result["shared_bytes"]

    def time(self, target: str, *flags: str) -> tuple[float, float]:
        """The CPU seconds and the peak megabytes of one process of Ridge's."""
        # A child's peak starts from its parent's size, so a small parent stands between.
        script = (
            "import os, subprocess as s, sys; p = s.Popen(sys.argv[1:], stdout=s.DEVNULL);"
            "_, status, u = os.wait4(p.pid, 0); print(u.ru_utime + u.ru_stime, u.ru_maxrss);"
            "sys.exit(status != 0)"
        )
        command = [sys.executable, "-S", "-c", script, *self.command(target), *flags]
        seconds, kibibytes = subprocess.run(
            command, stdout=subprocess.PIPE, check=True
        ).stdout.split()
        return float(seconds), int(kibibytes) * 1024 / 1e6


@dataclasses.dataclass(frozen=True)
class Case:
    """The kernel's constexprs come after its other parameters."""

    name: str
    file: str
    kernel: str
    grid: tuple[int, ...]
    arguments: list[Argument]
    constexprs: list[int]
    num_warps: int = 4
    num_stages: int = 3
    stand_in: str = ""
    """A kernel of the same file and parameters, for Triton to compile if it refuses this one."""

    @property
    def for_triton(self) -> "Case":
        return dataclasses.replace(self, kernel=self.stand_in or self.kernel)

    @property
    def is_odd(self) -> bool:
        """Whether the case is about sizes that are no multiples of 16."""
        return "odd" in self.name

    @property
    def launch(self) -> Launch:
        signature = ",".join([*map(specialise, self.arguments), *map(str, self.constexprs)])
        return Launch(self.file, self.kernel, signature, self.num_warps, self.num_stages)


def arrays(dtypes: str, size: int) -> list[Argument]:
    return [Array(dtype, size) for dtype in dtypes.split()]


def cover(sizes: tuple[int, ...], blocks: list[int]) -> tuple[int, ...]:
    return tuple(math.ceil(size / block) for size, block in zip(sizes, blocks, strict=False))


def case(
    where: str,
    variant: str,
    grid: tuple[int, ...],
    arguments: list[Argument],
    constexprs: list[int],
    warps: int = 4,
    stages: int = 3,
) -> Case:
    """`where` is a file without its suffix, and after a colon the kernel, if its name differs."""
    file, _, kernel = where.partition(":")
    kernel = kernel or Path(file).name
    name = f"{kernel}_{variant}".rstrip("_")
    return Case(name, f"{file}.py", kernel, grid, arguments, constexprs, warps, stages)


def odd(*sizes: int) -> str:
    return "_odd" * any(size % 16 for size in sizes)


def axpy(n: int, dtype: str = "fp32", block: int = 1024) -> Case:
    arguments = [*arrays(f"{dtype} " * 3, n), 0.5, n]
    return case("kernels/axpy", dtype + odd(n), cover((n,), [block]), arguments, [block])


def row_sum(n: int, dtype: str = "fp32", block: int = 1024, warps: int = 4) -> Case:
    arguments: list[Argument] = [Array(dtype, 2), Array(dtype, 2 * n), n, n]
    return case("kernels/row_sum", dtype + odd(n), (2,), arguments, [block], warps)


def whole_row_softmax(n: int, warps: int, dtype: str = "fp32") -> Case:
    block = 1 << (n - 1).bit_length()
    arguments = [*arrays(f"{dtype} " * 2, 2 * n), n, n]
    variant = f"{dtype}_{block}{odd(n)}"
    return case("test/kernels/whole_row_softmax", variant, (2,), arguments, [block], warps)


def softmax(n: int, rows: int, block: int) -> Case:
    arguments = [*arrays("fp32 fp32", 16 * n), n, 16, n]
    return case(
        "kernels/softmax", f"{rows}x{block}{odd(n)}", (16 // rows,), arguments, [rows, block]
    )


def layer_norm(n: int, warps: int, dtype: str = "fp16") -> Case:
    block = 1 << (n - 1).bit_length()
    arguments = [*arrays(f"{dtype} " * 4, 2 * n), n, n, 1e-5]
    return case("kernels/layer_norm", f"{dtype}_{block}{odd(n)}", (2,), arguments, [block], warps)


def stencil(n: int, blocks: list[int]) -> Case:
    arguments = [*arrays("fp32 fp32", n * 16 * 16), n, 16, 16, 0.5, 0.1]
    variant = "x".join(map(str, blocks)) + odd(n)
    return case("kernels/stencil7", variant, (*cover((n, 16), blocks), 16), arguments, blocks)


def matmul(dtype: str, tile: str, warps: int, stages: int, variant: str = "") -> Case:
    """Row-major, but "at" and "bt" have that operand transposed; "odd_k" has a K like 4095."""
    m, n, k = 256, 256, {"odd_k": 255, "odd_k8": 248}.get(variant, 256)
    a = [1, m] if variant == "at" else [k, 1]
    b = [1, k] if variant == "bt" else [n, 1]
    blocks = [int(side) for side in tile.split("x")]
    arguments = [*arrays(f"{dtype} " * 3, m * n), m, n, k, *a, *b, n, 1]
    grid = (math.prod(cover((m, n), blocks)),)
    name = f"{dtype}_{tile}_w{warps}_s{stages}_{variant}"
    return case("kernels/matmul", name, grid, arguments, [*blocks, 8], warps, stages)


def attention(
    head: int, causal: bool, warps: int, tile: tuple[int, int] = (128, 64), dtype: str = "fp16"
) -> Case:
    n = 256
    arguments = [*arrays(f"{dtype} " * 4, n * head), n, n * head, head, 0.125]
    variant = f"{dtype}_d{head}_{tile[0]}x{tile[1]}" + "_causal" * causal
    return case(
        "kernels/attention", variant, (n // tile[0],), arguments, [head, *tile, causal], warps
    )


def variant(kernel: str, dtype: str = "fp16", out: str = "fp16", tile: str = "128 64 32") -> Case:
    blocks = [int(side) for side in tile.split()]
    arguments = [*arrays(f"{dtype} {dtype} {out} i32", 256 * 256), 256, 256, 256]
    where = f"test/kernels/matmul_variants:{kernel}"
    return case(where, dtype, cover((256, 256), blocks), arguments, blocks)


def product(kernel: str, dtypes: str, blocks: list[int], depth: int = 1, warps: int = 4) -> Case:
    """Of sizes 256, with `depth` programs along the grid's last axis."""
    arguments = [*arrays(dtypes, depth * 256 * 256), 256, 256, 256]
    grid = (2,) if kernel == "persistent" else (*cover((256, 256), blocks), depth)
    return case(
        f"test/kernels/products:{kernel}", dtypes.split()[0], grid, arguments, blocks, warps
    )


def rowwise(
    kernel: str, dtypes: str, scalars: list[Argument], blocks: list[int], warps: int = 4
) -> Case:
    """Two programs. Each array holds as many elements as any may need."""
    sizes = [scalar for scalar in scalars if isinstance(scalar, int)]
    arguments = [*arrays(dtypes, 2 * math.prod(sizes)), *scalars]
    variant = "x".join(map(str, blocks)) + odd(sizes[-1])
    return case(f"test/kernels/rowwise:{kernel}", variant, (2,), arguments, blocks, warps)


def pointwise(kernel: str, dtypes: str, n: int, scalars: list[Argument], block: int = 1024) -> Case:
    arguments = [*arrays(dtypes, n), n, *scalars]
    where = f"test/kernels/pointwise:{kernel}"
    return case(where, dtypes.split()[0] + odd(n), cover((n,), [block]), arguments, [block])


def tiled(kernel: str, dtypes: str, blocks: list[int], warps: int = 4, n: int = 256) -> Case:
    """Over a square matrix."""
    arguments = [*arrays(dtypes, n * n), n, n]
    variant = f"{dtypes.split()[0]}_{blocks[0]}x{blocks[1]}{odd(n)}"
    where = f"test/kernels/pointwise:{kernel}"
    return case(where, variant, cover((n, n), blocks), arguments, blocks, warps)


def other_attention(
    kernel: str, dtypes: str, scalars: list[Argument], blocks: list[int], warps: int
) -> Case:
    arguments = [*arrays(dtypes, 256 * blocks[0]), *scalars]
    return case(f"test/kernels/products:{kernel}", f"d{blocks[0]}", (2,), arguments, blocks, warps)


LONG_ODD_AXPY = axpy(1_000_003)

# Each takes the size of a block, which four warps share.
GROWING: list[Callable[[int], Case]] = [
    lambda block: axpy(1_000_003, block=block),
    lambda block: whole_row_softmax(block, 4),
    lambda block: layer_norm(block, 4),
    lambda block: matmul("fp16", f"{block // 256}x256x32", 4, 3),
]

CASES = [
    # The shipped kernels.
    axpy(16384),
    LONG_ODD_AXPY,
    axpy(16384, "fp16", 4096),
    row_sum(16384),
    row_sum(16381),
    row_sum(16384, "fp16", 4096, 8),
    whole_row_softmax(1024, 4),
    whole_row_softmax(4096, 8),
    whole_row_softmax(16384, 16),
    whole_row_softmax(1021, 4),
    whole_row_softmax(2048, 4, "bf16"),
    softmax(256, 4, 256),
    softmax(8192, 1, 2048),
    softmax(781, 2, 1024),
    layer_norm(4096, 8),
    layer_norm(768, 4, "fp32"),
    layer_norm(8192, 16, "bf16"),
    layer_norm(1001, 4),
    stencil(256, [128, 8]),
    stencil(256, [32, 16]),
    stencil(250, [64, 4]),
    matmul("fp16", "128x256x64", 8, 3),
    matmul("fp16", "256x128x64", 8, 3),
    matmul("fp16", "128x128x64", 4, 3),
    matmul("fp16", "128x128x32", 4, 4),
    matmul("fp16", "128x64x32", 4, 4),
    matmul("fp16", "64x64x32", 4, 4),
    matmul("fp16", "128x128x32", 4, 4, "bt"),
    matmul("fp16", "128x128x32", 4, 4, "odd_k"),
    matmul("fp16", "128x128x32", 4, 4, "odd_k8"),
    matmul("fp16", "128x128x32", 8, 3, "at"),
    matmul("fp16", "64x128x32", 4, 4),
    matmul("fp16", "128x32x32", 4, 4),
    matmul("fp16", "32x64x64", 2, 5),
    matmul("fp16", "16x64x128", 4, 3, "bt"),
    matmul("bf16", "128x128x32", 4, 4),
    matmul("bf16", "64x256x32", 8, 2),
    matmul("fp32", "128x128x32", 4, 3),
    matmul("fp32", "128x128x32", 4, 3, "bt"),
    matmul("fp32", "64x64x32", 4, 4),
    attention(64, causal=False, warps=4),
    attention(64, causal=True, warps=4),
    attention(128, causal=True, warps=8),
    attention(128, causal=False, warps=4, tile=(64, 64), dtype="bf16"),
    attention(32, causal=True, warps=4, tile=(64, 32)),
    # Products in other forms.
    case(
        "test/kernels/matmul_tma",
        "",
        (2, 2),
        [*arrays("fp16 fp16 fp16", 256 * 256), 256, 256, 256],
        [128, 128, 64],
    ),
    variant("reordered"),
    variant("transposed_b"),
    variant("transposed_b", "i8", "i32", "128 128 64"),
    variant("wrapped_rows"),
    variant("wrapped_rows", "i8", "i32", "128 128 64"),
    variant("fused_epilogue"),
    variant("two_dots"),
    variant("gathered_rows"),
    variant("dequantised"),
    product("batched", "bf16 bf16 bf16", [64, 64, 64], depth=2),
    product("split_k", "fp32 fp16 fp16", [64, 64, 32], depth=2),
    product("split_k", "fp16 fp16 fp16", [32, 128, 64], depth=2),
    product("persistent", "fp16 fp16 fp16", [128, 128, 64], warps=8),
    # Triton has dropped block pointers, so it gets the same product with masks.
    dataclasses.replace(
        product("block_pointers", "fp16 fp16 fp16", [128, 128, 32]), stand_in="batched"
    ),
    product("int8_weights", "fp16 fp16 i8 fp32", [64, 128, 64]),
    case(
        "kernels/linear_gelu",
        "",
        (2, 2),
        [*arrays("fp16 " * 4, 256 * 256), 256, 256, 256],
        [128, 128, 32],
    ),
    other_attention("two_part_attention", "fp16 fp32 fp16 fp16 fp16", [], [64, 128, 64], 4),
    other_attention("two_part_attention", "fp16 fp32 fp16 fp16 fp16", [], [128, 128, 64], 8),
    other_attention("attention_backward", "fp16 " * 6 + "fp32 fp32", [256], [64, 32, 128], 4),
    # The other layers of a model.
    rowwise("rms_norm", "bf16 fp32 bf16 bf16", [4096, 1e-5], [4096], 8),
    rowwise("rms_norm", "fp32 fp32 fp32 fp32", [512, 1e-5], [512]),
    rowwise("looped_layer_norm", "fp16 " * 4, [8192, 1e-5], [1024]),
    rowwise("layer_norm_backward", "fp16 fp32 fp32 fp16 fp16 fp16 fp32 fp32", [8, 2048], [2048], 8),
    rowwise("cross_entropy", "fp32 bf16 i64", [32000], [8192], 16),
    rowwise("cross_entropy", "fp32 fp32 i64", [50257], [4096], 8),
    rowwise("quantise_rows", "i8 fp32 fp16", [4096], [4096]),
    rowwise("row_argmax", "i32 fp32", [16, 512], [8, 512]),
    rowwise("row_cumsum", "fp32 fp32", [2048], [2048]),
    rowwise("column_sum", "fp32 fp32", [256, 256], [32, 128]),
    rowwise("matrix_vector", "fp16 fp16 fp16", [32, 2048], [16, 256]),
    pointwise("swiglu", "bf16 bf16 bf16", 16384, []),
    pointwise("gelu", "fp16 fp16", 16384, []),
    pointwise("dropout", "fp32 fp32", 16384, [0.1, 123]),
    pointwise("adam", "fp32 fp32 fp32 fp32", 16384, [0.1, 0.9, 1e-3]),
    pointwise("adam", "fp32 fp32 fp32 fp32", 16381, [0.1, 0.9, 1e-3]),
    pointwise("add_bias", "fp16 fp16 fp16", 16384, [768]),
    case("test/kernels/pointwise:rope", "", (4,), [*arrays("bf16 " * 3, 16384), 32], [32, 64]),
    tiled("transpose", "fp32 fp32", [32, 32]),
    tiled("transpose", "fp16 fp16", [64, 64]),
    tiled("transpose", "fp32 fp32", [128, 128], 8),
    tiled("transpose", "fp32 fp32", [64, 64], n=250),
    tiled("embedding", "fp16 fp16 i64", [16, 128]),
    tiled("embedding_backward", "fp32 fp32 i32", [16, 128]),
]
