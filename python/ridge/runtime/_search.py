"""Hands a tuning to the C++ tuner, and reads its answer."""

import dataclasses
import functools
import itertools
import json
import sys
import traceback
import warnings
from collections.abc import Callable
from typing import Any, NoReturn

from ridge import _core
from ridge.errors import KernelFault, OutOfResources
from ridge.runtime._report import Report


@dataclasses.dataclass
class Trial:
    """One configuration of a call."""

    knobs: dict[str, Any]
    call: _core.Call
    before: Callable[[], None]
    launch: Callable[[], Any]
    after: Callable[[], None]
    reference: Callable[[], Any] | None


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


def _warn(message: str) -> None:
    """Blames the line that launched the kernel."""
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    ours = itertools.takewhile(
        lambda f: f.f_globals.get("__name__", "").startswith("ridge."), frames
    )
    warnings.warn(message, RuntimeWarning, stacklevel=len(list(ours)) + 1)


def _raise_failure(trials: list[Trial], entries: dict[int, Any], failure: str) -> NoReturn:
    """Raises what stopped all the candidates."""
    if any(entry["status"] == "wrong" for entry in entries.values()):
        raise KernelFault(failure)
    _core.Kernel(trials[next(iter(entries))].call)  # Raises any error in the source.
    raise OutOfResources(failure)


def search(
    trials: list[Trial],
    problem: dict[str, Any],
    *,
    budget: int | None,
    seconds: float | None,
    exhaustive: bool,
    use_cache: bool,
    do_bench: Callable[..., Any] | None,
) -> tuple[int, Report]:
    """The index of the fastest trial, and the report. The arrays are left as they were."""
    has_reference = trials[0].reference is not None
    tune = functools.partial(
        _core.tune, trials, problem, budget, seconds, exhaustive, use_cache, has_reference
    )
    tuning = tune(True)
    if tuning.best is None and tuning.mismatch is not None:
        _warn(
            "no configuration agrees with the reference interpreter, as when the result depends on "
            f"the order of sums or of programs, so all are timed unchecked: {tuning.mismatch}"
        )
        tuning = tune(False)
    for message in tuning.warnings:
        _warn(message)
    report = Report(json.loads(tuning.json), tuning.write_html)
    entries = dict(zip(tuning.order, report["configs"], strict=True))
    if tuning.best is None:
        _raise_failure(trials, entries, tuning.failure)
    if do_bench is None:
        return tuning.order[tuning.best], report

    survivors = [i for i, entry in entries.items() if entry["status"] in ("timed", "kept")]
    for i in survivors:
        entries[i].update(status="timed", time_s=_time_with(do_bench, trials[i]))
    winner = min(survivors, key=lambda i: entries[i]["time_s"])
    report.update(best=entries[winner], measured=True)
    return winner, report
