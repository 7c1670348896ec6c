"""Times the shipped kernels on the CPU beside OpenBLAS, oneDNN, PyTorch and a plain copy.

Every result is checked first. Each kernel runs in the best of a few tile sizes, the contenders take
turns, and the shortest time of each counts. A ratio above 1 means that Ridge is faster.
"""

import argparse
import os
import sys

GROUPS = ["gemm", "fused", "streams", "attention", "liger", "compile"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", help=f"any of {', '.join(GROUPS)}; default: all")
    parser.add_argument("-k", default="", help="only the cases whose name contains this")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--device", default="cpu", help="cpu, cpu:avx2 or cpu:avx512")
    parser.add_argument("--seconds", type=float, default=1.0, help="how long to time each case")
    parser.add_argument(
        "--cpu-time", action="store_true", help="for a busy machine; needs --threads 1"
    )
    options = parser.parse_args()
    if unknown := set(options.groups) - set(GROUPS):
        parser.error(f"unknown group: {', '.join(sorted(unknown))}")
    if options.cpu_time and options.threads != 1:
        parser.error("--cpu-time needs --threads 1")

    # The libraries read these as they load. An inherited OPENBLAS_CORETYPE can halve its speed.
    for name in [name for name in os.environ if name.startswith("OPENBLAS_")]:
        del os.environ[name]
    for library in ("RIDGE", "OMP", "MKL", "OPENBLAS"):
        os.environ[f"{library}_NUM_THREADS"] = str(options.threads)
    os.environ["RIDGE_DEVICE"] = options.device
    import cpu_cases
    import cpu_timing

    print(f"measured on {options.device}, {options.threads} thread(s)", file=sys.stderr)
    timer = cpu_timing.Timer(options.k, options.seconds, options.cpu_time)
    for group in options.groups or GROUPS:
        getattr(cpu_cases, f"bench_{group}")(timer)


if __name__ == "__main__":
    main()
