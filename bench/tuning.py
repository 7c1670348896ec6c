"""Compares short searches with an exhaustive one on this machine.

Three searches are scored: the default one and one of five timings, each with nothing stored; and
one of two timings on a nearby shape, with only those five stored. Regret is the time of a search's
pick over the best time.

The lowest of an exhaustive search's many noisy times is partly luck. So its leaders and the picks
meet in a play-off, and only that counts: they take turns on the same buffers, in a new order in
each round, and configurations with equal code play as one. A time is the lower quartile of its
turns, and the median of that over three processes. What luck is left in the play-off's best time
counts against the picks. For scale, the exhaustive search's own winner is scored in the same way.
The last column is the nearest that any time came to its bound; one that beats it is a failure.

The exhaustive run has a place for every configuration. Unlike `--exhaustive`, it reuses compiled
kernels, checks most against each other, and skips those whose bound proves that they lose.

    python bench/tuning.py [--device cpu] [--keep FOLDER] [--wide] [CASE...]

A case is one of the names below, or a shipped kernel with its sizes and what changes for the nearby
shape: matmul:M=64,N=2048,K=1024:N=2560.
"""

import argparse
import json
import os
import re
import subprocess
import tempfile
from pathlib import Path
from statistics import geometric_mean, median, quantiles
from typing import Any

ROOT = Path(__file__).resolve().parent.parent

CASES = {
    "gemm-square": "matmul:M=1024,N=1024,K=1024:M=1280",
    "gemm-skinny": "matmul:M=16,N=4096,K=1024:N=5120",
    "gemm-ragged": "matmul:M=1001,N=777,K=1234:M=1203",
    "softmax": "softmax:rows=4096,cols=4096:rows=5000",
    "attention": "attention:heads=8,seq_len=1024,dtype=fp32:seq_len=1280",
    "stencil": "stencil7:nx=256,ny=256,nz=256:nz=320",
    # The work of these depends on their data.
    "paged-decode": "paged_decode:sequences=16,longest=1024,dtype=fp32:longest=1280",
    "experts": "moe_gemm:tokens=256,dtype=fp32:tokens=320",
    "bags": "../bench/tuning_kernels/embedding_bag:bags=2048:bags=2560",
    "block-sparse": "../bench/tuning_kernels/block_sparse:N=640:N=768",
}
# Kernels of other kinds, which run only by name or with --wide.
WIDE_CASES = {
    "scatter-add": "../bench/tuning_kernels/scatter_add:n=16384:n=20000",
    "histogram": "../bench/tuning_kernels/histogram:n=3000000:n=3800000",
    "split-k": "../bench/tuning_kernels/split_k:K=16384:K=20000",
    "transpose": "../bench/tuning_kernels/transpose:M=3000:M=3600",
    "column-sums": "../bench/tuning_kernels/column_sums:M=4096:M=5000",
    "layer-norm": "../bench/tuning_kernels/looped_norm:rows=2048:rows=2560",
    "row-sum": "row_sum:rows=3000,cols=3000:cols=3500",
    "decode-bf16": "matmul:M=4,N=3072,K=2048,dtype=bf16,trans_b=1:N=4096",
    "decode-fp32": "matmul:M=1,N=4096,K=2048:K=2560",
}
ALL_CASES = CASES | WIDE_CASES
SEARCHES = "default", "five", "nearby", "exhaustive"
PLACES_FOR_ALL = 100_000
LEADERS = 10
# Each play-off is a new process, since the placement of buffers and code changes times too.
PLAY_OFFS, ROUNDS = 3, 12


def run(program: Path, cache: str, *arguments: str) -> Any:
    environment = {**os.environ, "RIDGE_CACHE_DIR": cache}
    command = [str(program), *arguments]
    result = subprocess.run(command, capture_output=True, text=True, env=environment)
    if result.returncode != 0:
        raise SystemExit(result.stderr)
    return json.loads(result.stdout)


def forget_timings(cache: str) -> None:
    for file in Path(cache).glob("timings.sqlite*"):
        file.unlink()


def spell(config: Any) -> str:
    return ",".join(f"{name}={value}" for name, value in config.items())


def get_times(report: Any) -> dict[str, float]:
    timed = (entry for entry in report["configs"] if entry["status"] == "timed")
    return {spell(entry["config"]): entry["time_s"] for entry in timed}


def play_off(command: list[str], cache: str, full: Any, *quick: Any) -> list[float]:
    """The regret of each quick search, and then that of the exhaustive one."""
    picks = [spell(report["best"]["config"]) for report in (*quick, full)]
    times = get_times(full)
    field = dict.fromkeys(picks + sorted(times, key=times.__getitem__)[:LEADERS])
    shares: dict[str, list[float]] = {config: [] for config in field}
    for _ in range(PLAY_OFFS):
        players = run(Path(command[0]), cache, *command[1:], str(ROUNDS), *field)
        # A disturbance only adds time, and may reach half of the turns.
        quartiles = [quantiles(player["seconds"], method="inclusive")[0] for player in players]
        for player, quartile in zip(players, quartiles, strict=True):
            for config in player["configs"]:
                shares[config].append(quartile / median(quartiles))
    best = min(map(median, shares.values()))
    return [median(shares[pick]) / best for pick in picks]


def compare(case: str, program: Path, cache: str, device: str, kept: Path) -> list[float]:
    """Prints one row, and returns the regret of each search."""
    kernel, sizes, change = ALL_CASES.get(case, case).split(":")
    source = str(ROOT / "kernels" / f"{kernel}.py")
    tune = ["tune", source, "--json", "--device", device, "--set", sizes]
    forget_timings(cache)
    reports = [
        run(program, cache, *tune, *flags)
        for flags in (
            ["--no-cache", "--budget", "5"],
            ["--set", change, "--budget", "2"],
            ["--no-cache"],
        )
    ]
    for number, flags in enumerate(([], ["--set", change])):
        file = kept / f"{re.sub(r'[^-=0-9A-Za-z]', '_', case)}.{device}.{number}.json"
        if not file.exists():
            forget_timings(cache)
            report = run(program, cache, *tune, "--budget", str(PLACES_FOR_ALL), *flags)
            file.write_text(json.dumps(report))
        reports.append(json.loads(file.read_text()))
    five, nearby, default, full, nearby_full = reports
    judge = [str(program.with_name("ridge-play-off")), source]
    regrets = play_off([*judge, sizes, device], cache, full, default, five)
    regrets.insert(
        2, play_off([*judge, f"{sizes},{change}", device], cache, nearby_full, nearby)[0]
    )
    closest = max(
        entry["bound_s"] / entry["time_s"]
        for report in reports
        for entry in report["configs"]
        if entry["status"] == "timed"
    )
    scores = "".join(
        f"{len(get_times(report)):6} {regret:6.3f}"
        for report, regret in zip((default, five, nearby, full), regrets, strict=True)
    )
    print(
        f"{case:13}{scores}{default['elapsed_s']:8.1f} s{full['elapsed_s']:10.1f} s{closest:7.0%}",
        flush=True,
    )
    if closest > 1:
        raise SystemExit("a time beat its bound")
    return regrets


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(ALL_CASES))
    parser.add_argument("--wide", action="store_true", help="the cases of other kinds instead")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--ridge", type=Path, default=ROOT / "build/bin/ridge")
    parser.add_argument(
        "--keep",
        type=Path,
        metavar="FOLDER",
        help="for the ceilings, the compiled kernels and the exhaustive timings; a later run uses "
        "what it finds there, and so scores a change of the estimate or the search quickly",
    )
    options = parser.parse_args()
    if unknown := {case for case in options.cases if case.count(":") != 2} - set(ALL_CASES):
        parser.error(f"unknown cases: {', '.join(sorted(unknown))}")

    with tempfile.TemporaryDirectory() as temporary:
        kept = options.keep or Path(temporary)
        cache = str(kept / "cache")
        kept.mkdir(parents=True, exist_ok=True)
        device = run(options.ridge, cache, "calibrate", "--json", "--device", options.device)
        print(f"Measured on {device['product']}. Each search has its timings and its regret.")
        searches = "".join(f"{name:>13}" for name in SEARCHES)
        print(f"case         {searches}   default  exhaustive  bound")
        rows = [
            compare(case, options.ridge, cache, options.device, kept)
            for case in options.cases or (WIDE_CASES if options.wide else CASES)
        ]
    for name, regrets in zip(SEARCHES, zip(*rows, strict=True), strict=True):
        print(
            f"{name}: {geometric_mean(regrets):.3f} as a geometric mean, "
            f"{max(regrets):.3f} at worst"
        )


if __name__ == "__main__":
    main()
