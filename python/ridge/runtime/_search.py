"""Hands a tuning to the C++ tuner, and reads its answer."""

import dataclasses
import json
import warnings
from collections.abc import Callable
from typing import Any

from ridge import _core


@dataclasses.dataclass
class Trial:
    """One configuration of a call."""

    knobs: dict[str, Any]
    call: _core.Call
    before: Callable[[], None]
    launch: Callable[[], Any]
    after: Callable[[], None]


def _time_with(do_bench: Callable[..., Any], trial: Trial) -> float:
    """The median time in seconds, by the user's own timer."""

    def run() -> None:
        trial.before()
        trial.launch()
        trial.after()

    saved = _core.Snapshot(trial.call)
    try:
        result = do_bench(run, quantiles=(0.5, 0.2, 0.8))
    finally:
        saved.restore()
    return (result[0] if isinstance(result, (list, tuple)) else result) / 1e3


def search(
    trials: list[Trial],
    problem: dict[str, Any],
    *,
    budget: int | None,
    exhaustive: bool,
    use_cache: bool,
    do_bench: Callable[..., Any] | None,
) -> tuple[int, dict[str, Any]]:
    """The index of the fastest trial, and the report. The arrays are left as they were."""
    tuning = _core.tune(trials, problem, budget, exhaustive, use_cache)
    for message in tuning.warnings:
        warnings.warn(message, RuntimeWarning, stacklevel=5)
    report = json.loads(tuning.json)
    if do_bench is None:
        return tuning.winner, report

    entries = dict(zip(tuning.order, report["configs"], strict=True))
    survivors = [i for i, entry in entries.items() if entry["status"] in ("timed", "kept")]
    for i in survivors:
        entries[i].update(status="timed", time_s=_time_with(do_bench, trials[i]))
    winner = min(survivors, key=lambda i: entries[i]["time_s"])
    return winner, report | {"best": entries[winner], "measured": True}
