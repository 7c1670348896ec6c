"""Times a training loop with and without `python -m ridge --roofline`.

The model is an embedding table and a linear classifier, with new labels at every step. The times
are of whole processes, so the analyses and the report count. It fails if they add 20% or more.
"""

import subprocess
import sys
import tempfile
import time
from typing import Any

import numpy as np

import ridge
import ridge.language as tl

STEPS, ROUNDS, LIMIT = 500, 3, 0.2
BATCH, WIDTH, CLASSES, WORDS = 256, 256, 1024, 4096


@ridge.jit
def embed(x: Any, table: Any, words: Any, WIDTH: tl.constexpr) -> None:
    row, i = tl.program_id(0), tl.arange(0, WIDTH)
    tl.store(x + row * WIDTH + i, tl.load(table + tl.load(words + row) * WIDTH + i))


@ridge.autotune([ridge.Config({"BLOCK": n}) for n in (64, 128)], key=["N", "K"])
@ridge.jit
def gemm(
    c: Any,
    a: Any,
    b: Any,
    keep: Any,
    rate: Any,
    N: Any,
    K: Any,
    am: Any,
    ak: Any,
    BLOCK: tl.constexpr,
) -> None:
    i, k = tl.arange(0, BLOCK), tl.arange(0, 64)
    rows, cols = tl.program_id(0) * BLOCK + i[:, None], tl.program_id(1) * BLOCK + i[None, :]
    acc = tl.zeros((BLOCK, BLOCK), tl.float32)
    for start in range(0, K, 64):
        left = tl.load(a + rows * am + (start + k[None, :]) * ak)
        acc = tl.dot(left, tl.load(b + (start + k[:, None]) * N + cols), acc)
    tl.store(c + rows * N + cols, keep * tl.load(c + rows * N + cols) + rate * acc)


@ridge.jit
def loss_gradient(logits: Any, labels: Any, CLASSES: tl.constexpr) -> None:
    row, i = tl.program_id(0), tl.arange(0, CLASSES)
    label = tl.load(labels + row)
    if label >= 0:
        z = tl.load(logits + row * CLASSES + i)
        e = tl.exp(z - tl.max(z))
        tl.store(logits + row * CLASSES + i, e / tl.sum(e) - (i == label))


def train() -> None:
    rng = np.random.default_rng(0)
    table = rng.standard_normal((WORDS, WIDTH), np.float32)
    shapes = (WIDTH, CLASSES), (BATCH, WIDTH), (BATCH, CLASSES)
    weights, x, logits = (np.zeros(shape, np.float32) for shape in shapes)

    def cover(rows: int) -> Any:
        return lambda meta: (rows // meta["BLOCK"], CLASSES // meta["BLOCK"])

    for step in range(STEPS):
        words = rng.integers(0, WORDS, BATCH)
        embed[(BATCH,)](x, table, words, WIDTH)
        gemm[cover(BATCH)](logits, x, weights, 0.0, 1.0, CLASSES, WIDTH, WIDTH, 1)
        loss_gradient[(BATCH,)](logits, words % CLASSES, CLASSES)
        gemm[cover(WIDTH)](weights, x, logits, 1.0, -0.01 / (step + 1), CLASSES, BATCH, 1, WIDTH)


def run(*flags: str) -> float:
    start = time.perf_counter()
    command = [sys.executable, "-m", "ridge", *flags, __file__, "train"]
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start


if __name__ == "__main__":
    if sys.argv[1:] == ["train"]:
        train()
        raise SystemExit
    with tempfile.TemporaryDirectory() as folder:
        run()  # It fills the caches of kernels and timings.
        rounds = [(run(), run("--roofline", f"{folder}/step.html")) for _ in range(ROUNDS)]
    plain, recorded = map(min, zip(*rounds, strict=True))
    added = recorded / plain - 1
    print(
        f"{STEPS} steps: {plain:.2f} s, with --roofline {recorded:.2f} s: {added:+.0%} (measured)"
    )
    raise SystemExit(0 if added < LIMIT else "the target is missed")
