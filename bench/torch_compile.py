"""Times `torch.compile` on CPU tensors through Ridge, beside Inductor's C++ back end.

Each back end runs in a process of its own with empty caches, since their idle threads spin. Its
first graph also pays for what is done once, and is given apart. Every result is checked.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

SIZES = {"small": (32, 512), "large": (2048, 2000)}
SECONDS_PER_TIMING = 0.2


def time_once(call: Callable[[], Any]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def time_warm(call: Callable[[], Any]) -> float:
    end = time.perf_counter() + SECONDS_PER_TIMING
    times = [time_once(call) for _ in range(10)]
    while time.perf_counter() < end:
        times.append(time_once(call))
    return statistics.median(times)


def work(backend: str, chosen: str) -> None:
    """Prints the seconds of each graph's first call and of a later one."""
    import torch
    from compile_graphs import GRAPHS
    from torch._inductor.cpu_vec_isa import pick_vec_isa

    torch._inductor.config.cpu_backend = backend
    report: dict[str, Any] = {"graphs": {}}
    report["start"] = time_once(lambda: torch.compile(lambda x: x.cos().sum())(torch.ones(99)))
    if backend == "cpp":
        if not pick_vec_isa():
            sys.exit("Inductor finds no vector instructions, so its C++ would be scalar")
        report["vectors"] = str(pick_vec_isa())
    for size, shape in SIZES.items():
        for graph in (each for each in GRAPHS if chosen in each.name):
            torch.compiler.reset()
            inputs = graph.make_inputs(*shape)
            call = graph.bind(torch.compile(graph.function, fullgraph=True, dynamic=False), inputs)
            report["graphs"][f"{graph.name}, {size}"] = time_once(call), time_warm(call)
            graph.check(call(), inputs)
    print(json.dumps(report))


def run_worker(backend: str, chosen: str) -> dict[str, Any]:
    alias = ["-m", "ridge"] if backend == "triton" else []
    command = [sys.executable, *alias, __file__, "--worker", backend, "-k", chosen]
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"TORCHINDUCTOR_CACHE_DIR": cache, "RIDGE_CACHE_DIR": cache}
        # Inductor keeps its precompiled headers in the temporary folder.
        environment["TMPDIR"] = cache
        # Otherwise times depend more on when malloc gives pages back than on the kernels.
        environment |= dict.fromkeys(
            ("MALLOC_TRIM_THRESHOLD_", "MALLOC_MMAP_THRESHOLD_"), "4000000000"
        )
        # Without this, conda-forge's PyTorch fails Inductor's test for vector instructions.
        if (sleef := Path(sys.prefix, "lib/libsleef.so")).exists():
            environment["LD_PRELOAD"] = str(sleef)
        return json.loads(subprocess.check_output(command, env=environment).splitlines()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-k", default="", help="only the graphs whose name contains this")
    parser.add_argument("--worker", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.worker:
        return work(options.worker, options.k)

    ours, theirs = (run_worker(backend, options.k) for backend in ("triton", "cpp"))
    print(f"Measured. Inductor's C++ uses {theirs['vectors']}.")
    print(f"The process's first graph: Ridge {ours['start']:.1f} s, C++ {theirs['start']:.1f} s\n")
    print(f"{'':32}{'first call, s':^24}{'later calls, us':^28}")
    print(f"{'':32}{'Ridge':>8}{'C++':>8}{'gain':>8}{'Ridge':>10}{'C++':>10}{'gain':>8}")
    gains = []
    for name, (first, later) in ours["graphs"].items():
        their_first, their_later = theirs["graphs"][name]
        gains.append((their_first / first, their_later / later))
        print(
            f"{name:32}{first:8.2f}{their_first:8.2f}{gains[-1][0]:7.1f}x"
            f"{later * 1e6:10.0f}{their_later * 1e6:10.0f}{gains[-1][1]:7.2f}x"
        )
    for title, summarise in ("geometric mean", statistics.geometric_mean), ("least", min):
        first, later = map(summarise, zip(*gains, strict=True))
        print(f"{title:32}{first:23.1f}x{later:27.2f}x")


if __name__ == "__main__":
    main()
