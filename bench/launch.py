"""Times a warm launch of a small kernel from Python, beside the cheapest ops of NumPy and torch."""

import importlib.util
import timeit
from collections.abc import Callable
from typing import Any

import numpy as np

import ridge
import ridge.language as tl

N = 64


@ridge.jit
def add(out: Any, x: Any, y: Any, n: Any, BLOCK: tl.constexpr) -> None:
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(x + i, mask=i < n) + tl.load(y + i, mask=i < n), mask=i < n)


tuned_add = ridge.autotune([ridge.Config({"BLOCK": n}) for n in (64, 128)], key=["n"])(add)


def show(label: str, call: Callable[[], Any]) -> None:
    call()
    best = min(timeit.repeat(call, number=100, repeat=500)) / 100
    print(f"{label:44}{best * 1e6:6.2f} us")


def measure(library: Any) -> None:
    name = library.__name__
    out, x, y = (library.ones(N, dtype=library.float32) for _ in range(3))

    def grid(meta: dict[str, Any]) -> tuple[int]:
        return (ridge.cdiv(N, meta["BLOCK"]),)

    show(f"{name}: kernel[(1,)](...)", lambda: add[(1,)](out, x, y, N, BLOCK=N))
    show(f"{name}: kernel[callable](...)", lambda: add[grid](out, x, y, N, BLOCK=N))
    show(f"{name}: the same through autotune", lambda: tuned_add[grid](out, x, y, N))
    assert (out == 2).all()
    show(f"{name}: its own add(x, y, out=out)", lambda: library.add(x, y, out=out))


if __name__ == "__main__":
    print(f"Measured time of one call on {N} elements, at best")
    measure(np)
    if importlib.util.find_spec("torch"):
        measure(importlib.import_module("torch"))
