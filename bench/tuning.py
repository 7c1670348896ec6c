"""Compares the default search with an exhaustive one on this machine.

Regret is the time of the default search's pick over the best time, both from the exhaustive run.
Each search starts with no stored timings or compiled kernels. The last column is the nearest that
any time came to its bound; one that beats it is a failure.

    python bench/tuning.py [--device cpu] [CASE...]

A case is one of the names below, or a shipped kernel with its sizes: matmul:M=64,N=2048,K=1024.
"""

import argparse
import json
import os
import subprocess
import tempfile
from pathlib import Path
from statistics import geometric_mean
from typing import Any

ROOT = Path(__file__).resolve().parent.parent

CASES = {
    "gemm-square": ("matmul", "M=1024,N=1024,K=1024"),
    "gemm-skinny": ("matmul", "M=16,N=4096,K=1024"),
    "gemm-ragged": ("matmul", "M=1001,N=777,K=1234"),
    "softmax": ("softmax", "rows=4096,cols=4096"),
    "attention": ("attention", "heads=8,seq_len=1024,dtype=fp32"),
    "stencil": ("stencil7", "nx=256,ny=256,nz=256"),
}


def run_ridge(program: Path, cache: str, *arguments: str) -> Any:
    environment = {**os.environ, "RIDGE_CACHE_DIR": cache}
    command = [str(program), *arguments, "--json"]
    result = subprocess.run(command, capture_output=True, text=True, env=environment)
    if result.returncode != 0:
        raise SystemExit(result.stderr)
    return json.loads(result.stdout)


def spell(config: Any) -> str:
    return ",".join(f"{name}={value}" for name, value in config.items())


def get_times(report: Any) -> dict[str, float]:
    timed = (entry for entry in report["configs"] if entry["status"] == "timed")
    return {spell(entry["config"]): entry["time_s"] for entry in timed}


def compare(case: str, quick: Any, full: Any) -> float:
    """Prints one row, and returns the regret."""
    times = get_times(full)
    share = f"{len(get_times(quick))}/{len(times)}"
    # The two searches may have timed different ones of a pair with the same code.
    for entry in full["configs"]:
        if (original := spell(entry.get("same_as", {}))) in times:
            times[spell(entry["config"])] = times[original]
    best = full["best"]["time_s"]
    timed = [entry for entry in quick["configs"] + full["configs"] if entry["status"] == "timed"]
    closest = max(entry["bound_s"] / entry["time_s"] for entry in timed)
    regret = times[spell(quick["best"]["config"])] / best
    shortlist = min(times[config] for config in get_times(quick)) / best
    seconds = quick["elapsed_s"], full["elapsed_s"]
    print(
        f"{case:12} {share:>8} {regret:7.3f} {shortlist:10.3f} {seconds[0]:8.1f} s"
        f" {seconds[1]:9.1f} s {seconds[1] / seconds[0]:6.1f}x {closest:6.0%}",
        flush=True,
    )
    if closest > 1:
        raise SystemExit("a time beat its bound")
    return regret


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--ridge", type=Path, default=ROOT / "build/bin/ridge")
    options = parser.parse_args()
    if unknown := {case for case in options.cases if ":" not in case} - set(CASES):
        parser.error(f"unknown cases: {', '.join(sorted(unknown))}")

    regrets = []
    with tempfile.TemporaryDirectory() as cache:
        device = run_ridge(options.ridge, cache, "calibrate", "--device", options.device)
        print(f"Measured on {device['product']}")
        print("case            timed  regret  shortlist    default  exhaustive  saving  bound")
        for case in options.cases or CASES:
            kernel, sizes = CASES.get(case) or case.split(":", 1)
            tune = ["tune", str(ROOT / "kernels" / f"{kernel}.py"), "--set", sizes, "--no-cache"]
            quick, full = (
                run_ridge(options.ridge, cache, *tune, "--device", options.device, *flags)
                for flags in ([], ["--exhaustive"])
            )
            regrets.append(compare(case, quick, full))
    print(f"regret: {geometric_mean(regrets):.3f} as a geometric mean, {max(regrets):.3f} at worst")


if __name__ == "__main__":
    main()
