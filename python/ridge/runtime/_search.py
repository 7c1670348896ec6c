"""Hands a tuning to the C++ tuner, and reads its answer."""

import itertools
import json
import sys
import traceback
import warnings
from typing import Any

from ridge import _core
from ridge.runtime._report import Report
from ridge.runtime._trials import Trials


def _warn(message: str) -> None:
    """Blames the line that launched the kernel."""
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    ours = itertools.takewhile(
        lambda f: f.f_globals.get("__name__", "").startswith("ridge."), frames
    )
    warnings.warn(message, RuntimeWarning, stacklevel=len(list(ours)) + 1)


def search(trials: Trials, problem: dict[str, Any], **options: Any) -> tuple[list[int], Report]:
    """The indices of the distinct trials not found wrong, the winner first, and the report.

    `options` are those of `_core.tune`.
    """
    tuning = _core.tune(trials, problem, **options)
    for message in tuning.warnings:
        _warn(message)
    report = Report(json.loads(tuning.json), tuning.write_html)
    report.order = tuning.order
    if tuning.best is None:
        tuning.raise_failure()
    best = tuning.order[tuning.best]
    return [best, *(index for index in tuning.unrefuted if index != best)], report
