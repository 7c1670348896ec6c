"""Times Liger-Kernel's ops on Ridge, in Triton's interpreter and in plain PyTorch, in fp32.

The ops are those that the interpreter can run. Times are of one forward and one backward pass, the
best of several, on the wall clock. Triton runs in a process of its own.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch_ops import backward, convert, forward, make_cotangents

INTERPRETABLE = (
    "softmax relu_squared rope cross_entropy fused_linear_cross_entropy kl_div jsd tvd sparsemax "
    "embedding"
).split()


def time_once(function: Callable[..., Any], inputs: Sequence[Any]) -> float:
    copies = convert(inputs, torch.float32)
    start = time.perf_counter()
    outputs = forward(function, copies)
    elapsed = time.perf_counter() - start
    cotangents = make_cotangents(outputs)
    start = time.perf_counter()
    backward(outputs, copies, cotangents)
    return elapsed + time.perf_counter() - start


def time_ops(side: str, repeats: int, options: argparse.Namespace) -> dict[str, float]:
    import liger_ops

    times = {}
    for op in liger_ops.CORE_OPS + liger_ops.OTHER_OPS:
        if op.name in INTERPRETABLE:
            torch.manual_seed(0)
            inputs = op.make(options.rows, options.columns)
            times[op.name] = min(time_once(getattr(op, side), inputs) for _ in range(repeats))
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=512)
    parser.add_argument("--columns", type=int, default=4096)
    parser.add_argument("--as-triton", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.as_triton:
        print(json.dumps(time_ops("library", 2, options)))
        return

    command = [sys.executable, *sys.argv, "--as-triton"]
    output = subprocess.check_output(command, env=os.environ | {"TRITON_INTERPRET": "1"})
    triton = json.loads(output.splitlines()[-1])

    import ridge

    ridge.alias_triton()
    ours, plain = time_ops("library", 10, options), time_ops("plain", 10, options)
    print(f"Measured at {options.rows} x {options.columns}, forward and backward, in milliseconds")
    print(f"{'op':28}{'interpreter':>12}{'Ridge':>9}{'PyTorch':>9}{'speed-up':>10}")
    for name, seconds in ours.items():
        times = f"{triton[name] * 1e3:12.0f}{seconds * 1e3:9.2f}{plain[name] * 1e3:9.2f}"
        print(f"{name:28}{times}{triton[name] / seconds:9.0f}x")
    for peer, theirs in (("Triton's interpreter", triton), ("PyTorch", plain)):
        mean = statistics.geometric_mean(theirs[name] / ours[name] for name in ours)
        print(f"Geometric mean of the speed-up over {peer}: {mean:.3g}x")


if __name__ == "__main__":
    main()
