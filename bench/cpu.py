"""Times the shipped kernels on the CPU beside OpenBLAS, MKL, oneDNN, PyTorch and a plain copy.

Every result is checked first. Each kernel runs in the best of a few tile sizes, the contenders take
turns, and the shortest time of each counts. A ratio above 1 means that Ridge is faster. A table of
targets and verdicts comes last.
"""

import argparse
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor

from cpu_targets import print_verdicts
from cpu_timing import (
    Result,
    Timer,
    list_thread_counts,
    parse_with_threads,
    set_device,
    set_threads,
)

GROUPS = ["gemm", "decoding", "fused", "streams", "attention", "liger", "scratch", "compile"]


def measure(options: argparse.Namespace, threads: int) -> list[Result]:
    """Needs a process of its own, because the libraries read the environment as they load."""
    # An inherited OPENBLAS_CORETYPE can halve its speed.
    for name in [name for name in os.environ if name.startswith("OPENBLAS_")]:
        del os.environ[name]
    set_threads(threads)
    set_device(options.device)
    import cpu_cases

    print(f"\nmeasured on {options.device}, {threads} thread(s)", flush=True)
    timer = Timer(options.k, options.seconds, threads, options.cpu_time)
    for group in options.groups or GROUPS:
        getattr(cpu_cases, f"bench_{group}")(timer)
    return timer.results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", help=f"any of {', '.join(GROUPS)}; default: all")
    parser.add_argument("-k", default="", help="only the cases whose name contains this")
    parser.add_argument("--device", default="cpu", help="cpu:avx2 holds the peers to AVX2 too")
    parser.add_argument("--seconds", type=float, default=1.0, help="how long to time each case")
    options = parse_with_threads(parser)
    if unknown := set(options.groups) - set(GROUPS):
        parser.error(f"unknown group: {', '.join(sorted(unknown))}")

    results = {}
    for threads in list_thread_counts(options):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            results[threads] = process.submit(measure, options, threads).result()
    print_verdicts(results)


if __name__ == "__main__":
    main()
