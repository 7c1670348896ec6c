"""Times many kinds of kernel, written as for a GPU, on the CPU beside PyTorch.

Every result is checked first. Both sides allocate their output, they take turns, and the shortest
time of each counts. A ratio above 1 means that Ridge is faster. Some of the cases are set aside,
and run only with --held-out. With --interfaces, the large cases are instead launched from Python,
the C++ library, C and the command line.
"""

import argparse
import multiprocessing
import operator
import os
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cpu_timing import Timer, list_thread_counts, parse_with_threads, set_device, set_threads

ROUNDS = 3
# OpenMP's threads spin for this long, and each contender waits until they sleep.
SPINNING_MS = 10
TOLERANCES = {2: 3e-2, 4: 1e-3, 8: 1e-12}
# An input counts as large if its launch takes this long.
LARGE_SECONDS = 200e-6
# The command line has its own arrays and its own time. So has the control, which is Python again.
INTERFACES = ["C++", "C", "command", "control"]
INTERFACE_ROUNDS, LAUNCHES_IN_TURN, SETTLING_SECONDS = 5, 3, 3e-4
# A launch that takes this many times the shortest was disturbed.
DISTURBED = 1.12


@dataclass(frozen=True)
class Row:
    name: str
    is_held_out: bool
    over_eager: float
    over_best: float
    compile_seconds: float
    scratch_bytes: int


def check(name: str, got: Any, want: Any) -> None:
    tolerance = TOLERANCES[want.itemsize] if want.is_floating_point() else 0
    error = (got.double() - want.double()).abs().max() / want.abs().max()
    assert error <= tolerance, f"{name} is off by {error}"


def take_turns(timer: Timer, runs: list[Any]) -> list[float]:
    pause = 2e-3 * SPINNING_MS if timer.threads > 1 else 0
    return timer.take_turns(runs, ROUNDS, timer.seconds, pause)


def compile_problem(problem: Any, out: Any, options: argparse.Namespace, growth: int = 1) -> Any:
    """`growth` multiplies the sizes and strides that are given at run time, other than 1."""
    arguments = [
        value * growth if type(value) is int and value != 1 and not formal.is_constexpr else value
        for formal, value in zip(problem.kernel.params[1:], problem.arguments, strict=True)
    ]
    grid = [size * growth for size in problem.grid]
    return problem.kernel.warmup(out, *arguments, grid=grid, disabled_optimisations=options.disable)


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
    scratch = compile_problem(problem, want, options).metadata.shared
    compile_seconds = time.thread_time() - start
    larger = compile_problem(problem, want, options, growth=17)
    assert larger.metadata.shared == scratch, f"the scratch memory of {case.name} grows"
    check(case.name, run(), want)

    runs = [run, problem.peer]
    if not options.eager:
        torch.compiler.reset()
        runs.append(torch.compile(problem.peer, dynamic=False))
        runs[-1]()
    own, *peers = take_turns(timer, runs)
    line = f"{case.name:62}{own * 1e6:9.0f}{compile_seconds * 1e3:9.0f}{scratch / 1024:9.0f}"
    line += f"{peers[0] / own:9.2f}"
    if not options.eager:
        chart = ridge.roofline(problem.kernel, problem.grid)(want.clone(), *problem.arguments)
        line += f"{min(peers) / own:9.2f}{chart['points'][0]['bound_s'] / own:9.2f}"
    print(line, flush=True)
    return Row(
        case.name, case.is_held_out, peers[0] / own, min(peers) / own, compile_seconds, scratch
    )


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
        print(f"  at most {max(row.scratch_bytes for row in rows) >> 10} KiB of scratch memory")
        if any(row.over_best != row.over_eager for row in rows):
            mean = statistics.geometric_mean(row.over_best for row in rows)
            print(f"  {mean:.2f}x the faster of eager and Inductor in the geometric mean")


def time_typically(runs: list[Any], seconds: float) -> list[float]:
    """As the command line times a launch: the median of the samples that were not disturbed."""
    samples: list[list[float]] = [[] for _ in runs]
    end = time.perf_counter() + seconds
    while time.perf_counter() < end or len(samples[0]) < ROUNDS:
        for run, own in zip(runs, samples, strict=True):
            # Each interface has a pool of threads, and the last one's may still spin.
            time.sleep(SETTLING_SECONDS)
            run()
            for _ in range(LAUNCHES_IN_TURN):
                start = time.perf_counter()
                run()
                own.append(time.perf_counter() - start)
    return [statistics.median(t for t in own if t <= DISTURBED * min(own)) for own in samples]


def race_interfaces(case: Any, timer: Timer, caller: Any) -> list[float] | None:
    """The speed through each of `INTERFACES` over that from Python, if the case is large.

    Each round has new arrays and its own ratios, and the median of those counts.
    """
    import torch
    from wide.interfaces import Interfaces

    torch.manual_seed(0)
    problem = case.make()
    want, rounds = problem.peer(), []
    with tempfile.TemporaryDirectory() as folder:
        ways = Interfaces(problem, want, Path(folder))
        if time_typically([ways.from_python()], 0)[0] < LARGE_SECONDS:
            return None
        for number in range(INTERFACE_ROUNDS):
            runs = [ways.from_python(), ways.from_library(caller), ways.from_c()]
            for run in runs * (number == 0):
                out = ways.values[0].zero_()
                run()
                check(case.name, out.view(want.shape), want)
            times = [*time_typically(runs, timer.seconds / ROUNDS), ways.time_command_line()]
            ways.move_arrays()
            rounds.append(times + time_typically([ways.from_python()], timer.seconds / ROUNDS))
    own, *others = zip(*rounds, strict=True)
    ratios = [statistics.median(map(operator.truediv, own, times)) for times in others]
    line = f"{case.name:62}{min(own) * 1e6:9.0f}" + "".join(f"{r:9.2f}" for r in ratios)
    print(line, flush=True)
    return ratios


def compare_interfaces(cases: list[Any], timer: Timer, folder: Path) -> None:
    from wide.interfaces import build_caller

    caller = build_caller(folder)
    rows = [row for case in cases if (row := race_interfaces(case, timer, caller))]
    for name, ratios in zip(INTERFACES, zip(*rows, strict=True), strict=False):
        print(
            f"{name} over Python, {len(ratios)} cases: {statistics.geometric_mean(ratios):.3f} in "
            f"the geometric mean, from {min(ratios):.2f} to {max(ratios):.2f}; "
            f"{sum(abs(ratio - 1) > 0.05 for ratio in ratios)} differ by over 5% (goal 0)"
        )


def measure(options: argparse.Namespace, threads: int, cache: str) -> None:
    """Needs a process of its own, because the libraries read the environment as they load."""
    set_threads(threads)
    set_device(options.device)
    os.environ.update(RIDGE_CACHE_DIR=cache, KMP_BLOCKTIME=str(SPINNING_MS))
    import torch
    from wide import CASES

    cases = [
        case
        for case in CASES
        if options.held_out or not case.is_held_out
        if any(text in case.name for text in options.k or [""])
    ]
    columns = ["jit, ms", "KiB", "/ eager"] + ["/ best", "of roof"] * (not options.eager)
    columns = ["us", *(INTERFACES if options.interfaces else columns)]
    print(f"\n{f'measured on {threads} thread(s)':62}" + "".join(f"{c:>9}" for c in columns))
    timer = Timer("", options.seconds, threads, options.cpu_time)
    if options.interfaces:
        return compare_interfaces(cases, timer, Path(cache))
    if not options.eager:
        from torch._inductor import cpu_vec_isa

        assert cpu_vec_isa.pick_vec_isa(), "Inductor would write scalar C++"
    with torch.no_grad():
        rows = [race(case, timer, options) for case in cases]
    summarise("all", rows)
    summarise("held out", [row for row in rows if row.is_held_out])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-k", action="append", help="only the cases whose name contains this")
    parser.add_argument("--held-out", action="store_true", help="include the cases set aside")
    parser.add_argument("--eager", action="store_true", help="without Inductor and the roofline")
    parser.add_argument("--interfaces", action="store_true", help="compare Ridge's four instead")
    parser.add_argument("--device", default="cpu", help="cpu:avx2 holds the peers to AVX2 too")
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
