"""Chooses configurations, has them checked side by side and timed alone, and writes the table."""

import csv
import functools
import json
import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from gpu_check.problems import CUSTOMARY, PROBLEMS, Problem, spell
from gpu_check.session import RIDGE, Session, find_cause
from gpu_check.worker import Outcome

COLUMNS = "source", "device", "kernel", "problem", "config", "compiler", "time_us"
# Knobs that the tuner adds. Triton lacks the first, and splits its tiles for the second.
RIDGES_OWN = "specialise_warps", "num_ctas"
BASELINES = "torch", "copy"
COMPILERS = "ridge", "triton", *BASELINES
# The spaces are ranked for a described card, so that the choice needs nothing of the real one.
PLANNING_CARD = "h100-sxm"
NUM_LEADERS = 3
# Configurations that are predicted to be slower still say little, and take long to compile.
MAX_SLOWDOWN = 4
PLANNING_SHARE, CHECKING_SHARE = 0.1, 0.6
CHECKING_SECONDS, TIMING_SECONDS = 45, 20

Entry = dict[str, Any]


def get_key(problem: Problem, is_rehearsal: bool) -> str:
    return f"{Path(problem.kernel).stem} {spell(problem.get_sizes(is_rehearsal))}"


def choose_configs(
    space: list[Entry], wanted: list[dict[str, Any]], count: int
) -> tuple[list[Entry], list[Entry]]:
    """The likely winners, and others up to `count`. `space` is in order of estimate."""
    valid = [entry for entry in space if entry["status"] not in ("invalid", "duplicate")]
    first: list[Entry] = []
    for knobs in wanted + [entry["config"] for entry in valid[:NUM_LEADERS]]:
        matches = (e for e in space if e["grid"] and knobs.items() <= e["config"].items())
        if (entry := next(matches, None)) and entry not in first:
            first.append(entry)

    rest = [entry for entry in valid if entry not in first]
    room = max(count - len(first), 0)
    next_best, others = rest[: room // 3], rest[room // 3 :]
    random.Random(0).shuffle(others)
    others.sort(key=lambda entry: entry["estimate_s"] > MAX_SLOWDOWN * valid[0]["estimate_s"])
    return first, (next_best + others)[:room]


def plan_launches(session: Session) -> dict[str, dict[str, Any]]:
    """The launches by name: first each problem's likely winners, and then the rest."""
    deadline = session.share_time(PLANNING_SHARE)

    def rank(problem: Problem) -> tuple[str, str, str]:
        sizes = spell(problem.get_sizes(session.is_rehearsal))
        flags = f"--set={sizes}", f"--device={PLANNING_CARD}", "--json"
        return session.execute([RIDGE, "tune", problem.kernel, *flags], deadline)

    with ThreadPoolExecutor(session.num_workers) as threads:
        rankings = list(threads.map(rank, PROBLEMS))

    rounds: tuple[dict[str, Any], dict[str, Any]] = {}, {}
    for problem, (status, printed, log) in zip(PROBLEMS, rankings, strict=True):
        key = get_key(problem, session.is_rehearsal)
        if status != "passed":
            session.record(f"ranking {key}", status, reason=find_cause(log))
            continue
        wanted = [session.winners[key]] if key in session.winners else []
        wanted += [] if session.is_rehearsal else CUSTOMARY.get(Path(problem.kernel).stem, [])
        chosen = choose_configs(json.loads(printed)["configs"], wanted, problem.num_configs)
        if session.is_rehearsal:
            chosen = chosen[0][:1], chosen[1][: problem.is_tuned]

        sizes = problem.get_sizes(session.is_rehearsal)
        common = {"key": key, "kernel": problem.kernel, "sizes": sizes}
        for baseline in BASELINES:
            rounds[0][f"{baseline} {key}"] = common | {"compiler": baseline, "config": {}}
        for launches, entries in zip(rounds, chosen, strict=True):
            for entry in entries:
                plain = {k: v for k, v in entry["config"].items() if k not in RIDGES_OWN}
                for compiler, config in ("ridge", entry["config"]), ("triton", plain):
                    launch = {"compiler": compiler, "config": config, "grid": entry["grid"]}
                    launches[f"{compiler} {key}[{spell(config)}]"] = common | launch
    return rounds[0] | rounds[1]


def excuse_peer(session: Session, item: str, outcome: Outcome) -> None:
    """What goes wrong in Triton or PyTorch is recorded, but on a card it is no fault of Ridge's."""
    if not item.startswith("ridge ") and not session.is_rehearsal:
        if outcome["status"] in ("failed", "crashed", "timed out"):
            outcome |= {"status": "peer failed", "cause": outcome["status"]}


def time_kernels(session: Session) -> None:
    launches = plan_launches(session)

    def make_worker(action: str, chosen: dict[str, Any]) -> list[str]:
        path = session.scratch / f"{action}.json"
        path.write_text(json.dumps(chosen))
        flags = ["--rehearse"] * session.is_rehearsal
        return ["gpu_check.launch_worker", action, str(path), session.gpu, *flags]

    checks = session.run_items(
        "configurations",
        make_worker("check", launches),
        CHECKING_SECONDS,
        share=CHECKING_SHARE,
        must_finish=False,
        review=functools.partial(excuse_peer, session),
    )
    right = {k: v for k, v in launches.items() if checks.get(k, {}).get("status") == "passed"}

    source = "rehearsal" if session.is_rehearsal else "measured"
    with session.get_path(".csv").open("w", buffering=1) as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(COLUMNS)

        def write_row(item: str, outcome: Outcome) -> None:
            excuse_peer(session, item, outcome)
            if outcome["status"] == "passed":
                launch = right[item]
                names = launch["kernel"], spell(launch["sizes"], " "), spell(launch["config"], " ")
                time = f"{outcome['time_us']:.2f}"
                table.writerow([source, outcome["device"], *names, launch["compiler"], time])

        worker = make_worker("time", right)
        times = session.run_items(
            "timings", worker, TIMING_SECONDS, num_workers=1, must_finish=False, review=write_row
        )
    if not session.is_rehearsal:
        print_best_times(right, times)


def print_best_times(launches: dict[str, Any], outcomes: dict[str, Outcome]) -> None:
    times: dict[str, dict[str, list[float]]] = {}
    for item, outcome in outcomes.items():
        if outcome["status"] == "passed":
            by_compiler = times.setdefault(launches[item]["key"], {})
            by_compiler.setdefault(launches[item]["compiler"], []).append(outcome["time_us"])
    print(f"  {'best measured time, us':66}" + "".join(f"{name:>9}" for name in COMPILERS))
    for key, found in times.items():
        cells = [f"{min(found[name]):.1f}" if name in found else "-" for name in COMPILERS]
        print(f"  {key:66}" + "".join(f"{cell:>9}" for cell in cells), flush=True)
