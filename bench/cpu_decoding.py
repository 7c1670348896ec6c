"""Products with one row or a few, as a language model's decoding has them, against the ceilings.

Each case goes through enough different weights that none is still in a cache when it comes again.
A machine's bandwidth drifts, so the kernel takes turns with a plain read of those same bytes.
"""

# Kernels' parameters have no Python types.
# mypy: allow-untyped-defs, allow-incomplete-defs

import ctypes
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
from cpu_timing import SETTLING_SECONDS, Case, Timer

import ridge
import ridge.language as tl

PROGRAM = Path(__file__).resolve().parent.parent / "build/bin/ridge"
SIDE, GROUP, STREAMED_BYTES = 4096, 128, 256 << 20
MIN_TURNS = 9
TYPES = {"fp32": np.float32, "bf16": ml_dtypes.bfloat16, "int8": np.int8}
# The types of the activations and the weights, the rows, and the tile's columns and depth.
PRODUCTS = [
    ("fp32", "fp32", 1, 64, 64),
    ("bf16", "bf16", 1, 64, 128),
    ("int8", "int8", 1, 64, 128),
    ("bf16", "int8", 1, 64, 128),
    ("fp32", "int4", 1, 64, 128),
    ("fp32", "fp32", 4, 64, 64),
    ("bf16", "bf16", 4, 32, 128),
    ("int8", "int8", 4, 64, 128),
    ("fp32", "int4", 4, 64, 128),
]


@ridge.jit
def load_weights(w, scales, first, k, n, N, K, w_k, w_n):
    """A word of 32 bits holds eight weights along K, and each 128 along K share a scale."""
    if w.dtype.element_ty == tl.int32:
        fields = tl.load(w + (first // 8 + k // 8) * w_k + n * w_n) >> (k % 8 * 4) & 15
        return (fields - 8) * tl.load(scales + first // 128 * N + n)
    else:
        return tl.load(w + (first + k) * w_k + n * w_n, (k < K - first) & (n < N), 0)


@ridge.jit
def by_dot(out, x, w, scales, M, N, K, w_k, w_n, BN: tl.constexpr, BK: tl.constexpr):
    m, k = tl.arange(0, 16)[:, None], tl.arange(0, BK)
    n = tl.program_id(0) * BN + tl.arange(0, BN)[None, :]
    total = tl.zeros((16, BN), out.dtype.element_ty)
    for first in range(0, K, BK):
        rows = tl.load(x + m * K + first + k[None, :], (m < M) & (k[None, :] < K - first), 0)
        weights = load_weights(w, scales, first, k[:, None], n, N, K, w_k, w_n)
        total += tl.dot(rows, weights.to(rows.dtype))
    tl.store(out + m * N + n, total, (m < M) & (n < N))


@ridge.jit
def by_sums(out, x, w, scales, M, N, K, w_k, w_n, BN: tl.constexpr, BK: tl.constexpr):
    """Sums each iteration's products."""
    n, k = tl.program_id(0) * BN + tl.arange(0, BN), tl.arange(0, BK)
    total = tl.zeros((BN,), out.dtype.element_ty)
    for first in range(0, K, BK):
        row = tl.load(x + first + k, k < K - first, 0).to(total.dtype)
        weights = load_weights(w, scales, first, k[:, None], n[None, :], N, K, w_k, w_n)
        total += tl.sum(row[:, None] * weights.to(total.dtype), 0)
    tl.store(out + n, total, n < N)


@ridge.jit
def by_last_sum(out, x, w, scales, M, N, K, w_k, w_n, BN: tl.constexpr, BK: tl.constexpr):
    """Carries a whole tile of products, and sums it after the loop."""
    n, k = tl.program_id(0) * BN + tl.arange(0, BN), tl.arange(0, BK)
    totals = tl.zeros((BN, BK), out.dtype.element_ty)
    for first in range(0, K, BK):
        row = tl.load(x + first + k, k < K - first, 0).to(totals.dtype)
        weights = load_weights(w, scales, first, k[None, :], n[:, None], N, K, w_k, w_n)
        totals += weights.to(totals.dtype) * row[None, :]
    tl.store(out + n, tl.sum(totals, 1), n < N)


def get_peak() -> float:
    """The fp32 operations in a second."""
    command = [str(PROGRAM), "calibrate", "--device", os.environ["RIDGE_DEVICE"]]
    return float(json.loads(subprocess.check_output([*command, "--json"]))["peak"]["fp32"])


def has_flag(flag: str) -> bool:
    """Whether the processor has this part of AVX-512, and the device may use it."""
    flags = Path("/proc/cpuinfo").read_text().split()
    return flag in flags and os.environ["RIDGE_DEVICE"] != "cpu:avx2"


def build_reader(threads: int) -> Callable[[Any], float]:
    """A function that gives the bytes in a second of the faster of two plain reads of an array."""
    source, width = Path(__file__).with_name("plain_read.c"), 64 if has_flag("avx512f") else 32
    with tempfile.TemporaryDirectory() as folder:
        flags = ["-O2", "-march=native", "-shared", "-fPIC", "-pthread", f"-DVECTOR_BYTES={width}"]
        subprocess.run(["cc", source, "-o", f"{folder}/read.so", *flags], check=True)
        measure = ctypes.CDLL(f"{folder}/read.so").measureReading
    measure.restype = ctypes.c_double
    cores = np.resize(np.array(sorted(os.sched_getaffinity(0)), np.intc), threads)

    def read(array: Any) -> float:
        sweep = partial(measure, array.ctypes, ctypes.c_size_t(array.nbytes), cores.ctypes, threads)
        rates: list[float] = [sweep(has_streams) for has_streams in (0, 1)]
        assert min(rates) > 0, "cannot start the threads that read"
        return max(rates)

    return read


def count_products(activations: str) -> int:
    """How many products of this type one instruction makes for each of fp32."""
    flag, count = {"int8": ("avx512_vnni", 4), "bf16": ("avx512_bf16", 2)}.get(activations, ("", 1))
    return count if has_flag(flag) else 1


def make_weights(kind: str, form: str) -> tuple[Any, Any, Any]:
    """Copies of one matrix, each aligned as a tensor is; its scales; and what they stand for."""
    generator = np.random.default_rng(0)
    values = generator.integers(-8, 8, (SIDE, SIDE), np.int8)
    scales = generator.integers(1, 4, (SIDE // GROUP, SIDE)).astype(np.float32)
    if kind == "int4":
        fields = (values + 8).astype(np.uint32).reshape(-1, 8, SIDE)
        stored = np.bitwise_or.reduce(fields << np.arange(0, 32, 4, dtype=np.uint32)[:, None], 1)
        stored, meant = stored.view(np.int32), values * scales.repeat(GROUP, 0)
    else:
        stored, meant = values.astype(TYPES[kind]), values.astype(np.float32)
    lying = np.ascontiguousarray(stored.T if form == "NT" else stored)
    memory = np.empty(STREAMED_BYTES + 64, np.uint8)
    copies = memory[-memory.ctypes.data % 64 :][:STREAMED_BYTES].view(lying.dtype)
    copies = copies.reshape(-1, *lying.shape)
    copies[:] = lying
    return copies.transpose(0, 2, 1) if form == "NT" else copies, scales, meant


def time_product(timer: Timer, kernel: Any, product: Any, weights: Any, read: Any) -> Any:
    """For each turn: the bytes in a second of the kernel, and of the plain read before it."""
    (activations, _, rows, columns, depth), (copies, scales, meant) = product, weights
    x = np.random.default_rng(1).integers(-4, 4, (rows, SIDE)).astype(TYPES[activations])
    out = np.zeros((rows, SIDE), np.int32 if activations == "int8" else np.float32)
    sizes = rows, SIDE, SIDE, *(stride // copies[0].itemsize for stride in copies[0].strides)
    matrices = list(copies)

    def run() -> None:
        for w in matrices:
            kernel[(SIDE // columns,)](out, x, w, scales, *sizes, columns, depth)

    run()
    np.testing.assert_array_equal(out, x.astype(np.float32) @ meant)
    # The threads of NumPy's BLAS go on spinning for a while.
    time.sleep(SETTLING_SECONDS if timer.threads > 1 else 0)
    turns: list[tuple[float, float]] = []
    end = time.perf_counter() + timer.seconds / 4
    while len(turns) < MIN_TURNS or time.perf_counter() < end:
        bandwidth = read(copies)
        turns.append((copies.nbytes / min(timer.measure(run), timer.measure(run)), bandwidth))
    return np.array(turns).T


def bench_decoding(timer: Timer) -> None:
    """NT is for weights that lie along K, as a linear layer's do."""
    peak, read = get_peak(), build_reader(timer.threads)
    print(f"fp32 peaks at {peak / 1e9:.0f} GFLOP/s")
    for kind in dict.fromkeys(product[1] for product in PRODUCTS):
        for form in ("NT", "NN"):
            weights = None
            for product in (product for product in PRODUCTS if product[1] == kind):
                activations, _, rows, *_ = product
                for kernel in [by_dot, by_sums, by_last_sum][: 3 if rows == 1 else 1]:
                    detail = f"{rows} {activations} x {kind} {form} {kernel.__name__}"
                    if not timer.wants(case := Case(f"decoding {kind}", detail)):
                        continue
                    weights = weights or make_weights(kind, form)
                    streamed, plain = time_product(timer, kernel, product, weights, read)
                    operations = 2 * rows * SIDE**2 / count_products(activations)
                    ceiling = np.minimum(plain, peak / operations * weights[0][0].nbytes)
                    rates = "{:6.1f} GB/s, read {:.1f}".format(
                        *np.median([streamed, plain], 1) / 1e9
                    )
                    timer.record(case, np.median(streamed / ceiling), f" of the ceiling {rates}")
