"""Times many kinds of kernel, written as for a GPU, on the CPU beside PyTorch.

Every result is checked first. Both sides allocate their output, they take turns, and the shortest
time of each counts. A ratio above 1 means that Ridge is faster. A third of the cases is set aside,
and runs only with --held-out.
"""

import argparse
import multiprocessing
import os
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cpu_timing import Timer, list_thread_counts, parse_with_threads, set_threads

ROUNDS = 3
# OpenMP's threads spin for this long, and each contender waits until they sleep.
SPINNING_MS = 10
TOLERANCES = {2: 3e-2, 4: 1e-3, 8: 1e-12}


@dataclass(frozen=True)
class Row:
    name: str
    is_held_out: bool
    over_eager: float
    compile_seconds: float


def check(name: str, got: Any, want: Any) -> None:
    tolerance = TOLERANCES[want.itemsize] if want.is_floating_point() else 0
    error = (got.double() - want.double()).abs().max() / want.abs().max()
    assert error <= tolerance, f"{name} is off by {error}"


def race(case: Any, timer: Timer, options: argparse.Namespace) -> Row:
    import torch

    import ridge

    torch.manual_seed(0)
    problem = case.make()
    want, launch = problem.peer(), problem.kernel[problem.grid]
    allocate = want.new_zeros if problem.accumulates else want.new_empty

    def run() -> Any:
        out = allocate(want.shape)
        launch(out, *problem.arguments, disabled_optimisations=options.disable)
        return out

    start = time.thread_time()
    problem.kernel.warmup(
        want, *problem.arguments, grid=problem.grid, disabled_optimisations=options.disable
    )
    compile_seconds = time.thread_time() - start
    check(case.name, run(), want)

    runs = [run, problem.peer]
    if not options.eager:
        torch.compiler.reset()
        runs.append(torch.compile(problem.peer, dynamic=False))
        runs[-1]()
    pause = 2e-3 * SPINNING_MS if timer.threads > 1 else 0
    own, *peers = timer.take_turns(runs, ROUNDS, timer.seconds, pause)
    line = f"{case.name:62}{own * 1e6:9.0f}{compile_seconds * 1e3:9.0f}{peers[0] / own:9.2f}"
    if not options.eager:
        chart = ridge.roofline(problem.kernel, problem.grid)(want.clone(), *problem.arguments)
        line += f"{min(peers) / own:9.2f}{chart['points'][0]['bound_s'] / own:9.2f}"
    print(line, flush=True)
    return Row(case.name, case.is_held_out, peers[0] / own, compile_seconds)


def summarise(title: str, rows: list[Row]) -> None:
    if rows:
        worst = min(rows, key=lambda row: row.over_eager)
        mean = statistics.geometric_mean(row.over_eager for row in rows)
        print(
            f"{title}, {len(rows)} cases: {mean:.2f}x eager in the geometric mean (goal 2), "
            f"{sum(row.over_eager < 0.8 for row in rows)} under 0.8x (goal 0), "
            f"compiled in {max(row.compile_seconds for row in rows) * 1e3:.0f} ms at most "
            f"(goal 300); the worst is {worst.over_eager:.2f}x, {worst.name}"
        )


def measure(options: argparse.Namespace, threads: int, cache: str) -> None:
    """Needs a process of its own, because the libraries read the environment as they load."""
    set_threads(threads)
    os.environ.update(RIDGE_DEVICE="cpu", RIDGE_CACHE_DIR=cache, KMP_BLOCKTIME=str(SPINNING_MS))
    import torch
    from wide import CASES

    columns = ["us", "jit, ms", "/ eager"] + ["/ best", "of roof"] * (not options.eager)
    print(f"\n{f'measured on {threads} thread(s)':62}" + "".join(f"{c:>9}" for c in columns))
    if not options.eager:
        from torch._inductor import cpu_vec_isa

        assert cpu_vec_isa.pick_vec_isa(), "Inductor would write scalar C++"
    timer = Timer("", options.seconds, threads, options.cpu_time)
    with torch.no_grad():
        rows = [
            race(case, timer, options)
            for case in CASES
            if options.held_out or not case.is_held_out
            if any(text in case.name for text in options.k or [""])
        ]
    summarise("all", rows)
    summarise("held out", [row for row in rows if row.is_held_out])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-k", action="append", help="only the cases whose name contains this")
    parser.add_argument("--held-out", action="store_true", help="include the third set aside")
    parser.add_argument("--eager", action="store_true", help="without Inductor and the roofline")
    parser.add_argument("--seconds", type=float, default=0.25, help="how long to time each case")
    parser.add_argument("--disable", action="append", default=[], help="an optimisation")
    options = parse_with_threads(parser)
    # Otherwise times depend on when malloc gives the outputs' pages back.
    for name in ("TRIM", "MMAP"):
        os.environ[f"MALLOC_{name}_THRESHOLD_"] = str(1 << 31)
    # conda-forge's PyTorch passes Inductor's test for vector instructions only with this loaded.
    if not options.eager and (sleef := Path(sys.prefix, "lib/libsleef.so")).exists():
        os.environ["LD_PRELOAD"] = str(sleef)
    for threads in list_thread_counts(options):
        with (
            tempfile.TemporaryDirectory() as cache,
            ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process,
        ):
            process.submit(measure, options, threads, cache).result()


if __name__ == "__main__":
    main()
