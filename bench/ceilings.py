"""Checks this CPU's calibration: that it repeats within 10%, and no peer beats it by over 5%.

Each round calibrates afresh, and then times OpenBLAS, oneDNN, PyTorch and a plain copy against
that round's ceilings. It needs a quiet machine, and leaves the stored calibration alone.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from cpu_cases import get_gemm_peers, random
from cpu_timing import SETTLING_SECONDS, Run, Timer

RIDGE = Path(__file__).resolve().parent.parent / "build/bin/ridge"
MOST_DEVIATION = 0.10
MOST_EXCESS = 0.05
GEMM_SIDE = 1536

# A peer's name, the ceiling that limits it, its FLOPs or bytes, and how to run it.
Peer = tuple[str, str, float, Run]


def calibrate() -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as cache:
        command = [str(RIDGE), "calibrate", "--device", "cpu", "--json"]
        environment = os.environ | {"RIDGE_CACHE_DIR": cache}
        return json.loads(subprocess.check_output(command, env=environment, stderr=subprocess.PIPE))


def get_ceilings(device: dict[str, Any]) -> dict[str, float]:
    ceilings = dict(device["peak"])
    ceilings["fp32, one thread"] = ceilings["fp32"] * device["lone_speedup"] / device["units"]
    for level in device["memory"]:
        ceilings[level["name"]] = level["bandwidth"]
        ceilings[f"{level['name']}, one thread"] = level["unit_bandwidth"]
    return ceilings


def list_gemms() -> list[Peer]:
    work, side = 2 * GEMM_SIDE**3, GEMM_SIDE
    peers = get_gemm_peers(random(side, side), random(side, side), random(side, side))
    wide = random(side, side).astype(np.float64)
    gemms: list[Peer] = [(f"{name} GEMM", "fp32", work, run) for name, run in peers.items()]
    return [*gemms, ("openblas GEMM", "fp64", work, lambda: wide @ wide)]


def list_streams(level: str, size: float) -> list[Peer]:
    """Peers that sweep `size` bytes. The data is random, since some processors skip zeros."""
    whole = torch.rand(int(size) // 8 * 2)
    x, y = whole.chunk(2)
    array, alone = whole.numpy(), f"{level}, one thread"
    return [
        ("torch sum", level, size, whole.sum),
        ("torch copy", level, size, lambda: y.copy_(x)),
        ("torch update in place", level, 2 * size, whole.neg_),
        ("numpy copy", alone, size, lambda: np.copyto(y.numpy(), x.numpy())),
        ("numpy update in place", alone, 2 * size, lambda: np.negative(array, out=array)),
    ]


def list_peers(device: dict[str, Any]) -> list[Peer]:
    *nearer, last, _ = device["memory"]
    # Calls from Python take too long to show the rates of the nearer caches.
    near = sum(level["capacity"] for level in nearer)
    in_cache = list_streams(last["name"], min(4 * near, last["capacity"] / 2))
    return list_gemms() + in_cache + list_streams("dram", 16 * last["capacity"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    device = calibrate()
    timer, peers = Timer("", 0, device["units"], uses_cpu_time=False), list_peers(device)
    rates, shares = defaultdict(list), defaultdict(list)
    for _ in range(rounds):
        time.sleep(SETTLING_SECONDS)
        ceilings = get_ceilings(calibrate())
        for name, rate in ceilings.items():
            rates[name].append(rate)
        for name, ceiling, work, run in peers:
            time.sleep(SETTLING_SECONDS if "GEMM" in name else 0)
            shares[name, ceiling].append(work / timer.shortest(run, 0.05) / ceilings[ceiling])

    failures = 0
    print(f"{'ceiling, measured':24}{'median, G/s':>12}{'farthest':>10}")
    for name, values in rates.items():
        median = statistics.median(values)
        deviation = max((value / median - 1 for value in values), key=abs)
        failures += (fails := abs(deviation) > MOST_DEVIATION)
        print(f"{name:24}{median / 1e9:12.1f}{deviation:+10.1%}{'  FAIL' * fails}")
    print(f"\n{'peer, measured':26}{'ceiling':20}{'highest share':>13}")
    for (name, ceiling), values in shares.items():
        failures += (fails := max(values) > 1 + MOST_EXCESS)
        print(f"{name:26}{ceiling:20}{max(values):13.0%}{'  FAIL' * fails}")
    return 1 if failures else 0


if __name__ == "__main__":
    raise SystemExit(main())
