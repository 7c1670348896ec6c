"""Times one of Ridge's kernels against its peers, on a chosen number of threads.

This is imported before the number of threads is set, so it must load none of the libraries.
"""

import argparse
import math
import os
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

Run = Callable[[], Any]

# Longer than any library's threads spin, so that each contender has the cores to itself.
SETTLING_SECONDS = 0.25
ROUNDS = 5
AVX2_PEERS = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "OPENBLAS_CORETYPE": "Haswell",
}


def parse_with_threads(parser: argparse.ArgumentParser) -> argparse.Namespace:
    """Adds --threads and --cpu-time to the options, and parses the command line."""
    parser.add_argument("--threads", type=int, help="default: one, and then all")
    parser.add_argument(
        "--cpu-time", action="store_true", help="for a busy machine; needs --threads 1"
    )
    options = parser.parse_args()
    if options.threads is not None and options.threads < 1:
        parser.error("--threads must be at least 1")
    if options.cpu_time and options.threads != 1:
        parser.error("--cpu-time needs --threads 1")
    return options


def list_thread_counts(options: argparse.Namespace) -> list[int]:
    return [options.threads] if options.threads else sorted({1, len(os.sched_getaffinity(0))})


def set_threads(threads: int) -> None:
    for library in ("RIDGE", "OMP", "MKL"):
        os.environ[f"{library}_NUM_THREADS"] = str(threads)


def set_device(device: str) -> None:
    """`cpu:avx2` holds the peers to AVX2 too."""
    os.environ["RIDGE_DEVICE"] = device
    if device == "cpu:avx2":
        os.environ |= AVX2_PEERS


@dataclass(frozen=True)
class Case:
    kind: str
    """What the targets select it by."""
    detail: str

    def __str__(self) -> str:
        return f"{self.kind} {self.detail}"


@dataclass(frozen=True)
class Result:
    case: Case
    value: float
    """For a race, Ridge's speed over the best peer's."""
    seconds: float = math.nan


@dataclass
class Timer:
    keyword: str
    seconds: float
    threads: int
    uses_cpu_time: bool
    results: list[Result] = field(default_factory=list)

    def wants(self, case: Case) -> bool:
        return self.keyword in str(case)

    def record(self, case: Case, value: float, unit: str, seconds: float = math.nan) -> None:
        self.results.append(Result(case, value, seconds))
        print(f"{case!s:44}{value:6.2f}{unit}", flush=True)

    def measure(self, run: Run) -> float:
        clock = time.thread_time if self.uses_cpu_time else time.perf_counter
        start = clock()
        run()
        return clock() - start

    def shortest(self, run: Run, seconds: float) -> float:
        best, spent = math.inf, 0.0
        while spent < seconds:
            elapsed = self.measure(run)
            best, spent = min(best, elapsed), spent + elapsed
        return best

    def take_turns(self, runs: list[Run], rounds: int, seconds: float, pause: float) -> list[float]:
        times = [math.inf] * len(runs)
        for _ in range(rounds):
            for index, run in enumerate(runs):
                time.sleep(pause)
                times[index] = min(times[index], self.shortest(run, seconds / rounds / len(runs)))
        return times

    def compare(
        self,
        case: Case,
        work: tuple[float, str],
        kernel: Callable[..., Any],
        tiles: Iterable[tuple[int, ...]],
        peers: dict[str, Run],
        check: tuple[Any, Any],
    ) -> None:
        """Races the fastest `kernel(*tile)`. `check` is its output and what that must hold."""
        tiles = list(tiles)
        for tile in tiles:
            check[0].fill(math.nan)
            kernel(*tile)
            error = abs(check[0] - check[1]).max() / abs(check[1]).max()
            assert error < 1e-4, f"{case} with the tile {tile} is off by {error}"
        runs: list[Run] = [partial(kernel, *tile) for tile in tiles]
        times = self.take_turns(runs, 2, self.seconds / 2, 0)
        best = times.index(min(times))
        self.race(case, work, runs[best], peers, "x".join(map(str, tiles[best])))

    def race(
        self, case: Case, work: tuple[float, str], own: Run, peers: dict[str, Run], note: str = ""
    ) -> None:
        """`work` is an amount and its unit."""
        pause = SETTLING_SECONDS if self.threads > 1 else 0
        times = self.take_turns([own, *peers.values()], ROUNDS, self.seconds, pause)
        rates = "  ".join(
            f"{who} {work[0] / seconds / 1e9:6.1f}"
            for who, seconds in zip(["ridge", *peers], times, strict=True)
        )
        self.record(case, min(times[1:]) / times[0], f"x  {note:14}{rates} G{work[1]}/s", times[0])
