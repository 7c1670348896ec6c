"""Times tuned kernels on a GPU beside Triton's code for the same source, and PyTorch's own op.

It reads a JSON list of `ridge tune` results, and prints seconds and errors as JSON. All three are
timed by Triton's `do_bench`, and Ridge and Triton on each of the best few configurations.
"""

import argparse
import functools
import json
import os
import runpy
import sys
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import torch
import triton
from harness import ROOT, load_kernel
from torch.nn import functional

NUM_CONFIGS = 3
# As a share of the largest value; PyTorch's fp16 results are rounded too.
TOLERANCE = 1e-2
DTYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}


class Call(NamedTuple):
    out: torch.Tensor
    arguments: tuple[Any, ...]
    library: Callable[[], torch.Tensor]
    constexprs: tuple[tuple[str, Any], ...] = ()


def matmul(new: Any, problem: Any) -> Call:
    m, n, k = problem["M"], problem["N"], problem["K"]
    a, b, c = new(m, k), new(k, n), new(m, n)
    return Call(c, (a, b, c, m, n, k, k, 1, n, 1, n, 1), lambda: a @ b)


def softmax(new: Any, problem: Any) -> Call:
    rows, cols = problem["rows"], problem["cols"]
    out, x = new(rows, cols), new(rows, cols)
    return Call(out, (out, x, cols, rows, cols), lambda: x.softmax(1))


def attention(new: Any, problem: Any) -> Call:
    heads, n, d = problem["heads"], problem["seq_len"], problem["head_dim"]
    out, q, k, v = (new(1, heads, n, d) for _ in range(4))
    library = functools.partial(functional.scaled_dot_product_attention, q, k, v)
    return Call(out, (out, q, k, v, n, n * d, d, d**-0.5, d), library, (("CAUSAL", False),))


def layer_norm(new: Any, problem: Any) -> Call:
    rows, cols = problem["rows"], problem["cols"]
    out, x, weight, bias = new(rows, cols), new(rows, cols), new(cols), new(cols)
    library = functools.partial(functional.layer_norm, x, (cols,), weight, bias)
    return Call(out, (out, x, weight, bias, cols, cols, 1e-5), library)


def axpy(new: Any, problem: Any) -> Call:
    out, x, y = (new(problem["n"]) for _ in range(3))
    return Call(out, (out, x, y, 2.0, problem["n"]), lambda: torch.add(y, x, alpha=2.0))


CALLS = {call.__name__: call for call in (matmul, softmax, attention, layer_norm, axpy)}


def measure(run: Callable[[], Any]) -> float:
    if torch.cuda.is_available():
        return float(triton.testing.do_bench(run, return_mode="median")) / 1e3
    return timeit.timeit(run, number=1)


def check_and_measure(kernel: Any, call: Call, entry: Any) -> dict[str, Any]:
    launch = kernel[tuple(entry["grid"])]
    run = functools.partial(launch, *call.arguments, **dict(call.constexprs), **entry["config"])
    call.out.fill_(float("nan"))
    try:
        run()
    except triton.OutOfResources as error:
        return {"refused": str(error)}
    expected = call.library().float()
    difference = (call.out - expected).abs().max() / expected.abs().max()
    return {"time_s": measure(run), "correct": bool(difference <= TOLERANCE)}


def compare(tuning: Any, is_rehearsal: bool) -> dict[str, Any]:
    name, problem = tuning["kernel"], tuning["problem"]
    place = {"device": "cpu" if is_rehearsal else "cuda", "dtype": DTYPES[problem["dtype"]]}
    call = CALLS[name](functools.partial(torch.randn, **place), problem)
    kernels = {"ridge": load_kernel(f"kernels/{name}.py")}
    if not is_rehearsal:
        kernels["triton"] = runpy.run_path(str(ROOT / "kernels" / f"{name}.py"))[name]

    timed = [entry for entry in tuning["configs"] if entry["status"] == "timed"]
    configs = [
        {"config": entry["config"]}
        | {side: check_and_measure(kernel, call, entry) for side, kernel in kernels.items()}
        for entry in sorted(timed, key=lambda entry: entry["time_s"])[:NUM_CONFIGS]
    ]
    return {
        "kernel": name,
        "problem": problem,
        "torch_s": measure(call.library),
        "configs": configs,
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tunings", type=Path)
    parser.add_argument("--rehearse", action="store_true", help="use the emulator, and not Triton")
    options = parser.parse_args()
    if options.rehearse:
        os.environ["RIDGE_DEVICE"] = "emu:sm_80"
    kernels = [compare(t, options.rehearse) for t in json.loads(options.tunings.read_text())]
    print(
        json.dumps({"triton": triton.__version__, "torch": torch.__version__, "kernels": kernels})
    )
    verdicts = [entry["ridge"]["correct"] for kernel in kernels for entry in kernel["configs"]]
    return not (verdicts and all(verdicts))


if __name__ == "__main__":
    sys.exit(main())
