"""Runs the ops of Liger-Kernel and some of fla-core, unchanged, and checks them against PyTorch.

Each op runs forward and backward on CPU tensors. RIDGE_DEVICE chooses where the kernels run.
"""

import argparse
import importlib.util
import time
import traceback
from typing import Any

import torch
from torch_ops import TOLERANCES, Op, measure_error

import ridge

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16}


def try_op(op: Op, dtype: Any, verbose: bool) -> tuple[bool, str]:
    try:
        error = measure_error(op, dtype, rows=70, columns=200)
    except Exception as failure:
        if verbose:
            traceback.print_exc()
        return False, f"{type(failure).__name__}: {str(failure).partition(chr(10))[0]}"
    return error <= TOLERANCES[dtype], f"error {error:.1e}"


def try_library(library: str, ops: list[Op], options: argparse.Namespace) -> None:
    chosen = [op for op in ops if options.k in f"{library}.{op.name}"]
    passed = 0
    for op in chosen:
        start = time.process_time()
        results = {name: try_op(op, DTYPES[name], options.verbose) for name in options.dtypes}
        passes = all(ok for ok, _ in results.values())
        passed += passes
        details = "; ".join(f"{name} {detail}" for name, (_, detail) in results.items())
        seconds = time.process_time() - start
        print(f"{'ok' if passes else 'FAIL':5}{op.name:30}{seconds:5.1f} s  {details}", flush=True)
    print(f"{library}: {passed} of {len(chosen)} ops pass\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-k", default="", help="only the ops whose library.name contains this")
    parser.add_argument("--dtypes", nargs="+", choices=DTYPES, default=list(DTYPES))
    parser.add_argument("--verbose", action="store_true", help="show each failure's traceback")
    options = parser.parse_args()

    ridge.alias_triton()
    import liger_ops

    try_library("liger", liger_ops.CORE_OPS + liger_ops.OTHER_OPS, options)
    if importlib.util.find_spec("fla") is None:
        print("fla: not installed (pip install --no-deps fla-core==0.6.2 einops)")
        return
    import fla_ops

    try_library("fla", fla_ops.OPS, options)


if __name__ == "__main__":
    main()
