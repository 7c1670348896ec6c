"""Products with one row or a few, as a language model's decoding has them, against the ceilings.

Each case goes through enough different weights that none is still in a cache when it comes again.
"""

# Kernels' parameters have no Python types.
# mypy: allow-untyped-defs, allow-incomplete-defs

import json
import os
import subprocess
import time
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
from cpu_timing import ROUNDS, SETTLING_SECONDS, Case, Timer

import ridge
import ridge.language as tl

PROGRAM = Path(__file__).resolve().parent.parent / "build/bin/ridge"
SIDE, GROUP, STREAMED_BYTES = 4096, 128, 256 << 20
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


def get_ceilings() -> tuple[float, float]:
    """The bytes that DRAM delivers in a second, and the fp32 operations."""
    command = [str(PROGRAM), "calibrate", "--device", os.environ["RIDGE_DEVICE"]]
    device = json.loads(subprocess.check_output([*command, "--json"]))
    return device["memory"][-1]["read_bandwidth"], device["peak"]["fp32"]


def count_products(activations: str) -> int:
    """How many products of this type one instruction makes for each of fp32."""
    flags = Path("/proc/cpuinfo").read_text().split()
    flag, count = {"int8": ("avx512_vnni", 4), "bf16": ("avx512_bf16", 2)}.get(activations, ("", 1))
    return count if flag in flags and os.environ["RIDGE_DEVICE"] != "cpu:avx2" else 1


def make_weights(kind: str, form: str) -> tuple[list[Any], Any, Any]:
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
    return [copy.T if form == "NT" else copy for copy in copies], scales, meant


def time_product(timer: Timer, kernel: Any, product: Any, weights: Any) -> float:
    (activations, _, rows, columns, depth), (copies, scales, meant) = product, weights
    x = np.random.default_rng(1).integers(-4, 4, (rows, SIDE)).astype(TYPES[activations])
    out = np.zeros((rows, SIDE), np.int32 if activations == "int8" else np.float32)
    sizes = rows, SIDE, SIDE, *(stride // copies[0].itemsize for stride in copies[0].strides)

    def run() -> None:
        for w in copies:
            kernel[(SIDE // columns,)](out, x, w, scales, *sizes, columns, depth)

    run()
    np.testing.assert_array_equal(out, x.astype(np.float32) @ meant)
    # The threads of NumPy's BLAS go on spinning for a while.
    time.sleep(SETTLING_SECONDS if timer.threads > 1 else 0)
    return timer.take_turns([run], ROUNDS, timer.seconds / 4, 0)[0] / len(copies)


def bench_decoding(timer: Timer) -> None:
    """NT is for weights that lie along K, as a linear layer's do."""
    bandwidth, peak = get_ceilings()
    print(f"DRAM delivers {bandwidth / 1e9:.1f} GB/s, and fp32 peaks at {peak / 1e9:.0f} GFLOP/s")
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
                    seconds = time_product(timer, kernel, product, weights)
                    streamed = weights[0][0].nbytes / seconds
                    operations = 2 * rows * SIDE**2 / count_products(activations)
                    share = max(streamed / bandwidth, operations / seconds / peak)
                    timer.record(case, share, f" of the ceiling {streamed / 1e9:6.1f} GB/s")
