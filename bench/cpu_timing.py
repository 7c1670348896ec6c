"""Times one of Ridge's kernels against its peers, for bench/cpu.py."""

import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

Run = Callable[[], Any]

# Longer than any library's threads spin, so that each contender has the cores to itself.
SETTLING_SECONDS = 0.25
ROUNDS = 3


@dataclass
class Timer:
    keyword: str
    seconds: float
    uses_cpu_time: bool

    def wants(self, name: str) -> bool:
        return self.keyword in name

    def shortest(self, run: Run, seconds: float) -> float:
        clock = time.thread_time if self.uses_cpu_time else time.perf_counter
        best, spent = math.inf, 0.0
        while spent < seconds:
            start = clock()
            run()
            elapsed = clock() - start
            best, spent = min(best, elapsed), spent + elapsed
        return best

    def compare(
        self,
        name: str,
        work: tuple[float, str],
        kernel: Callable[..., Any],
        tiles: Iterable[tuple[int, ...]],
        peers: dict[str, Run],
        check: tuple[Any, Any],
    ) -> float:
        """Prints a line of rates, and returns the speed of `kernel(*tile)` over the best peer's.

        `work` is an amount and its unit. `check` is the kernel's output and what it must hold.
        """
        trials = {}
        for tile in tiles:
            check[0].fill(np.nan)
            kernel(*tile)
            error = np.abs(check[0] - check[1]).max() / np.abs(check[1]).max()
            assert error < 1e-4, f"{name} with the tile {tile} is off by {error}"
            trials[tile] = self.shortest(lambda: kernel(*tile), self.seconds / 20)  # noqa: B023
        best = min(trials, key=trials.__getitem__)
        return self.race(name, work, lambda: kernel(*best), peers, "x".join(map(str, best)))

    def race(
        self, name: str, work: tuple[float, str], own: Run, peers: dict[str, Run], note: str = ""
    ) -> float:
        contenders = {"ridge": own} | peers
        times = dict.fromkeys(contenders, math.inf)
        for _ in range(ROUNDS):
            for who, run in contenders.items():
                time.sleep(0 if self.uses_cpu_time else SETTLING_SECONDS)
                share = self.seconds / ROUNDS / len(contenders)
                times[who] = min(times[who], self.shortest(run, share))

        ratio = min(times[who] for who in peers) / times["ridge"]
        rates = "  ".join(f"{who} {work[0] / t / 1e9:6.1f}" for who, t in times.items())
        print(f"{name:34}{ratio:5.2f}x  {note:14}{rates} G{work[1]}/s", flush=True)
        return ratio
