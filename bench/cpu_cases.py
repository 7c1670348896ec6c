"""The cases of bench/cpu.py."""

import os
import runpy
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import torch
from cpu_blas import get_gemm_peers
from cpu_decoding import bench_decoding as bench_decoding
from cpu_timing import Case, Run, Timer
from torch_ops import TOLERANCES, measure_error

import ridge
from ridge import cdiv, next_power_of_2

Array = Any

ridge.alias_triton()
ROOT = Path(__file__).resolve().parent.parent
LARGE_BLOCK = 65536
GEMM_TILES = [(256, 256, 256), (512, 128, 256), (512, 256, 256), (512, 512, 256), (1024, 128, 256)]
SKINNY_TILES = [(16, 256, 32), (16, 512, 8), (64, 512, 64), (256, 16, 256), (256, 512, 64)]


def load(path: str) -> Any:
    return runpy.run_path(str(ROOT / path))[Path(path).stem]


def random(*shape: int) -> Array:
    """Aligned to a cache line as PyTorch's tensors are, and on huge pages as NumPy's arrays are."""
    values = np.random.default_rng(0).random(np.prod(shape) + 16, np.float32) - np.float32(0.5)
    return values[-values.ctypes.data % 64 // 4 :][: np.prod(shape)].reshape(shape)


def compare_gemm(timer: Timer, kind: str, shape: tuple[int, int, int, str], tiles: Any) -> None:
    m, n, k, form = shape
    if not timer.wants(case := Case(kind, f"{m}x{n}x{k} {form}")):
        return
    a = random(k, m).T if form[0] == "T" else random(m, k)
    b = random(n, k).T if form[1] == "T" else random(k, n)
    c, matmul = random(m, n), load("kernels/matmul.py")
    strides = [stride // 4 for stride in a.strides + b.strides + c.strides]

    def run(rows: int, columns: int, depth: int) -> None:
        grid = (cdiv(m, rows) * cdiv(n, columns),)
        matmul[grid](a, b, c, m, n, k, *strides, rows, columns, depth, 8)

    peers = get_gemm_peers(a, b, c)
    timer.compare(case, (2 * m * n * k, "FLOP"), run, tiles, peers, (c, a @ b))


def bench_gemm(timer: Timer) -> None:
    shapes = [(size, size, size, "NN") for size in (512, 1024, 2048, 4096)]
    shapes += [(1000, 1000, 1000, "NN"), (1531, 1277, 997, "NN")]
    shapes += [(16, 4096, 4096, "NN"), (64, 4096, 1024, "NN"), (4096, 64, 1024, "NN")]
    shapes += [(4096, 16, 4096, "NN"), (2048, 2048, 64, "NN")]
    shapes += [(1024, 1024, 1024, form) for form in ("NT", "TN", "TT")]
    for shape in shapes:
        tiles = SKINNY_TILES + GEMM_TILES[:2] if min(shape[:3]) <= 64 else GEMM_TILES
        compare_gemm(timer, "gemm", shape, tiles)
    for shape in shapes[1], shapes[2], shapes[5], shapes[-1]:
        compare_gemm(timer, "gemm 128x128x32", shape, [(128, 128, 32)])


def bench_fused(timer: Timer) -> None:
    size, kernel = 1024, load("kernels/linear_gelu.py")
    x, weight, bias, out = random(size, size), random(size, size), random(size), random(size, size)
    tensors = [torch.from_numpy(array) for array in (bias, x, weight)]

    def run(rows: int, columns: int, depth: int) -> None:
        grid = (cdiv(size, rows), cdiv(size, columns))
        kernel[grid](out, x, weight, bias, size, size, size, rows, columns, depth)

    def run_torch() -> Any:
        return torch.nn.functional.gelu(torch.addmm(*tensors))

    if timer.wants(case := Case("gemm + bias + gelu", f"{size}^3")):
        work, check = (2 * size**3, "FLOP"), (out, run_torch().numpy())
        timer.compare(case, work, run, GEMM_TILES, {"torch": run_torch}, check)


def get_copies(timer: Timer, traffic: int) -> dict[str, Run]:
    """The C library's copy and PyTorch's, on all threads, reading and writing `traffic` in all."""
    arrays = [random(traffic // 8) for _ in range(2)]
    pool, parts = ThreadPoolExecutor(), [np.array_split(x, timer.threads) for x in arrays]
    spread = pool.map if timer.threads > 1 else map
    return {
        "memcpy": lambda: list(spread(np.copyto, *parts)),
        "copy_": partial(torch.Tensor.copy_, *map(torch.from_numpy, arrays)),
    }


def compare_rows(timer: Timer, rows: int, columns: int) -> None:
    x, out, weight, sums = (
        random(rows, columns),
        random(rows, columns),
        random(columns),
        random(rows),
    )
    tensor, block, size = torch.from_numpy(x), next_power_of_2(columns), f"{rows}x{columns}"
    softmax, layer_norm, row_sum = (
        load(f"kernels/{name}.py") for name in ("softmax", "layer_norm", "row_sum")
    )
    work = (2 * x.nbytes, "B")

    def run_softmax(height: int, width: int) -> None:
        softmax[(cdiv(rows, height),)](out, x, columns, rows, columns, height, width)

    def run_layer_norm(width: int) -> None:
        layer_norm[(rows,)](out, x, weight, weight, columns, columns, 1e-5, width)

    def run_row_sum(width: int) -> None:
        row_sum[(rows,)](sums, x, columns, columns, width)

    tiles, check = [(1, block), (4, block)], (out, torch.softmax(tensor, 1).numpy())
    if x.nbytes < 64 << 20:
        if timer.wants(case := Case("softmax in cache", size)):
            result = torch.from_numpy(out)
            peers = {"torch": lambda: torch.softmax(tensor, 1, out=result)}
            timer.compare(case, work, run_softmax, tiles, peers, check)
        return
    if timer.wants(case := Case("softmax", size)):
        timer.compare(case, work, run_softmax, tiles, get_copies(timer, work[0]), check)
    if timer.wants(case := Case("layer norm", size)):
        check = out, torch.layer_norm(tensor, (columns,)).numpy() * weight + weight
        timer.compare(case, work, run_layer_norm, [(block,)], get_copies(timer, work[0]), check)
    if timer.wants(case := Case("row sum", size)):
        peers, widths = get_copies(timer, x.nbytes), [(256,), (1024,)]
        timer.compare(case, (x.nbytes, "B"), run_row_sum, widths, peers, (sums, x.sum(1)))


def compare_axpy(timer: Timer, case: Case, n: int) -> None:
    x, y, out, axpy = random(n), random(n), random(n), load("kernels/axpy.py")

    def run(block: int) -> None:
        axpy[(cdiv(n, block),)](out, x, y, 2.0, n, block)

    traffic, tiles = 3 * x.nbytes, [(1024,), (16384,)]
    timer.compare(case, (traffic, "B"), run, tiles, get_copies(timer, traffic), (out, 2 * x + y))


def compare_stencil(timer: Timer, case: Case, side: int) -> None:
    u, out, stencil = (
        random(side, side, side),
        random(side, side, side),
        load("kernels/stencil7.py"),
    )
    padded = np.pad(u, 1)
    faces = sum(np.roll(padded, step, axis) for step in (-1, 1) for axis in range(3))

    def run(width: int, height: int) -> None:
        grid = (cdiv(side, width), cdiv(side, height), side)
        stencil[grid](out, u, side, side, side, 2.0, 0.5, width, height)

    check = out, 2 * u + 0.5 * np.asarray(faces)[1:-1, 1:-1, 1:-1]
    timer.compare(
        case,
        (2 * u.nbytes, "B"),
        run,
        [(512, 16), (128, 8)],
        get_copies(timer, 2 * u.nbytes),
        check,
    )


def bench_streams(timer: Timer) -> None:
    for rows, columns in ((8192, 4096), (8192, 2501), (128, 1024), (256, 781)):
        compare_rows(timer, rows, columns)
    if timer.wants(case := Case("axpy", "30000001")):
        compare_axpy(timer, case, 30_000_001)
    for side in (320, 301):
        if timer.wants(case := Case("stencil", f"{side}^3")):
            compare_stencil(timer, case, side)


def bench_attention(timer: Timer) -> None:
    heads, length, width = 8, 2048, 64
    q, k, v, out = random(4, heads, length, width)
    tensors, attention = (
        [torch.from_numpy(x)[None] for x in (q, k, v)],
        load("kernels/attention.py"),
    )

    def run(rows: int, columns: int) -> None:
        sizes = length, length * width, width, width**-0.5
        attention[(cdiv(length, rows), heads)](out, q, k, v, *sizes, width, rows, columns, True)

    def run_torch() -> Any:
        return torch.nn.functional.scaled_dot_product_attention(*tensors, is_causal=True)

    if timer.wants(case := Case("causal attention", f"{heads}x{length}x{width}")):
        work, tiles = (
            (2 * heads * length**2 * width, "FLOP"),
            [(64, 64), (128, 64), (128, 128), (256, 128)],
        )
        timer.compare(case, work, run, tiles, {"torch": run_torch}, (out, run_torch()[0].numpy()))


def bench_liger(timer: Timer) -> None:
    import liger_ops

    for op in liger_ops.CORE_OPS:
        if timer.wants(case := Case("liger", op.name)):
            assert measure_error(op, torch.float32, 70, 200) <= TOLERANCES[torch.float32], case
            inputs = [x.detach() if torch.is_tensor(x) else x for x in op.make(1024, 4096)]
            own, plain = (partial(function, *inputs) for function in (op.library, op.plain))
            work = sum(x.nbytes for x in inputs if torch.is_tensor(x)), "B"
            timer.race(case, work, own, {"torch": plain})


def launch_large_blocks(
    timer: Timer, kind: str, disabled: tuple[str, ...] = ()
) -> Iterator[tuple[Case, Any, float]]:
    """Compiles kernels whose largest tile has 65,536 elements; yields each with the time taken."""
    x = random(LARGE_BLOCK)
    launches = {
        "axpy": (x, x, x, 2.0, 100, LARGE_BLOCK),
        "softmax": (x, x, 100, 2, 100, 1, LARGE_BLOCK),
        "layer_norm": (x, x, x, x, 100, 100, 1e-5, LARGE_BLOCK),
        "row_sum": (x, x, 100, 100, LARGE_BLOCK),
        "stencil7": (x, x, 9, 9, 9, 2.0, 0.5, 256, 256),
        "matmul": (x, x, x, 9, 9, 9, 9, 1, 9, 1, 9, 1, 256, 256, 256, 8),
        "attention": (x, x, x, x, 9, 9, 64, 0.5, 64, 256, 256, True),
    }
    with (
        tempfile.TemporaryDirectory() as empty,
        mock.patch.dict(os.environ, RIDGE_CACHE_DIR=empty),
    ):
        for name, arguments in launches.items():
            if timer.wants(case := Case(kind, name)):
                kernel, start = load(f"kernels/{name}.py"), time.thread_time()
                compiled = kernel[(1,)](*arguments, disabled_optimisations=disabled)
                yield case, compiled, time.thread_time() - start


def bench_scratch(timer: Timer) -> None:
    """A kernel's scratch memory is fixed when it compiles, so no problem's size can change it.

    The fixed budget for packed operands that later programs reuse is left out.
    """
    for case, compiled, _ in launch_large_blocks(timer, "scratch", ("reuse-packed",)):
        timer.record(case, compiled.metadata.shared / (4 * LARGE_BLOCK), " tiles")


def bench_compile(timer: Timer) -> None:
    for case, _, seconds in launch_large_blocks(timer, "compile"):
        timer.record(case, seconds * 1e3, " ms")
