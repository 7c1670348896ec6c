"""Times the GEMM from `ridge compile --emit c` beside the same code launched from Python."""

import ctypes
import runpy
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from cpu_timing import Case, Timer

import ridge

MATMUL = Path(__file__).resolve().parent.parent / "kernels/matmul.py"
# The sizes, each with a tile that gives both of two cores work.
TILES = {64: (32, 64, 64), 256: (128, 256, 256), 1024: (512, 256, 256)}


def build(folder: Path) -> ctypes.CDLL:
    command = ["ridge", "compile", str(MATMUL), "--target", "cpu", "--emit", "c", "-o", str(folder)]
    for n, (rows, columns, depth) in TILES.items():
        knobs = f"BLOCK_M={rows},BLOCK_N={columns},BLOCK_K={depth}"
        command += ["--variant", f"M={n},N={n},K={n},{knobs}"]
    subprocess.run(command, check=True, capture_output=True)
    flags = "-O2", "-shared", "-fPIC", "-pthread", "-lm"
    subprocess.run(["cc", "matmul.c", "-o", "matmul.so", *flags], cwd=folder, check=True)
    return ctypes.CDLL(str(folder / "matmul.so"))


def compare(library: ctypes.CDLL, kernel: Any, n: int) -> None:
    a, b, c = arrays = np.random.default_rng(0).random((3, n, n), np.float32)
    addresses = [ctypes.c_void_p(array.ctypes.data) for array in arrays]
    scalars = n, n, n, n, 1, n, 1, n, 1
    knobs = dict(zip(("BLOCK_M", "BLOCK_N", "BLOCK_K"), TILES[n], strict=True), GROUP_M=8)
    launch = kernel[(n // knobs["BLOCK_M"] * (n // knobs["BLOCK_N"]),)]

    assert library.matmul_launch(*addresses, *scalars) == 0
    np.testing.assert_allclose(c, a @ b, rtol=1e-4)
    Timer(keyword="", seconds=0.5, threads=1, uses_cpu_time=False).race(
        Case("GEMM from C", f"{n}^3"),
        (2.0 * n**3, "FLOP"),
        lambda: library.matmul_launch(*addresses, *scalars),
        {"from Python": lambda: launch(a, b, c, *scalars, **knobs)},
    )


if __name__ == "__main__":
    ridge.alias_triton()
    with tempfile.TemporaryDirectory() as folder:
        library, kernel = build(Path(folder)), runpy.run_path(str(MATMUL))["matmul"]
        for size in TILES:
            compare(library, kernel, size)
