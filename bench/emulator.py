"""Times an fp16 GEMM in the emulator with every check on, and measures the memory it takes.

The PTX is Ridge's. Time is on the wall clock, the best of several launches; "cores" is processor
time over that. Memory is the whole process's peak, Python and the compiler included.
"""

import argparse
import os
import resource
import runpy
import time
from pathlib import Path

import numpy as np

import ridge

KERNEL = Path(__file__).resolve().parent.parent / "kernels" / "matmul.py"
BLOCK_M, BLOCK_N, BLOCK_K, GROUP_M = 128, 128, 32, 8


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=512)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    n = options.size

    ridge.alias_triton()
    matmul = runpy.run_path(str(KERNEL))["matmul"]
    launch = matmul[(ridge.cdiv(n, BLOCK_M) * ridge.cdiv(n, BLOCK_N),)]
    a, b = np.random.default_rng(0).integers(-1, 2, (2, n, n), np.int8).astype(np.float16)
    print(f"{n}^3 in fp16, {3 * a.nbytes / 1e6:.1f} MB of buffers (measured)")
    print(f"{'device':10} {'seconds':>8} {'cores':>6} {'GFLOP/s':>8} {'peak MB':>8}")

    for device in ("emu:sm_80", "emu:sm_90"):
        os.environ["RIDGE_DEVICE"] = device
        c = np.zeros_like(a)
        runs = []
        # The first launch compiles as well, and so is never the best.
        for _ in range(options.repeats + 1):
            wall, processor = time.perf_counter(), time.process_time()
            launch(a, b, c, n, n, n, n, 1, n, 1, n, 1, BLOCK_M, BLOCK_N, BLOCK_K, GROUP_M)
            runs.append((time.perf_counter() - wall, time.process_time() - processor))
        seconds, busy = min(runs)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
        rate = 2 * n**3 / seconds / 1e9
        print(f"{device:10} {seconds:8.3f} {busy / seconds:6.1f} {rate:8.2f} {peak:8.0f}")
        np.testing.assert_array_equal(c, np.einsum("ik,kj->ij", a, b, dtype=np.float32))


if __name__ == "__main__":
    main()
