"""Places one call of a kernel, or all the launches of a program, under a device's roof."""

import contextlib
import json
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ridge import _core
from ridge.compiler import Grid
from ridge.runtime._report import Report
from ridge.runtime.jit import KernelInterface
from ridge.runtime.plans import Plan

FORMS = (".html", ".json", ".svg")


class Roofline(Report):
    """A chart in the form of `ridge roofline --json`. It prints as that command's text."""

    def __init__(self, forms: dict[str, str]) -> None:
        super().__init__(json.loads(forms["json"]), lambda: forms["html"])
        self._forms = forms

    def to_svg(self) -> str:
        return self._forms["svg"]

    def __str__(self) -> str:
        return self._forms["text"]


def roofline(
    kernel: KernelInterface, grid: Grid, *, device: str | None = None, measure: bool = False
) -> Callable[..., Roofline]:
    """`roofline(kernel, grid)(...)` places the call `kernel[grid](...)` on the chart.

    `device` names a card or a device file to predict for; the default is where the call would run.
    With `measure` the call is checked and timed there. Its arrays are left as they were. An
    autotuned kernel is placed in its best configuration for that device.
    """
    if not isinstance(kernel, KernelInterface):
        raise TypeError(f"roofline takes a @jit function, not {kernel!r}")
    if measure and device is not None:
        raise ValueError("a call is measured where it runs, so give either 'measure' or 'device'")

    def place(*args: Any, **kwargs: Any) -> Roofline:
        plan = Plan.find(kernel, grid, args, kwargs)
        if plan is None:
            return Roofline(_core.place_call(kernel._bind(grid, args, kwargs), device, measure))
        trials = plan.make_trials(plan.list_configs(prefers_winner=device is None))
        return Roofline(_core.place_trials(trials, plan.sizes, device, measure))

    return place


@contextlib.contextmanager
def record_program(path: Path) -> Iterator[None]:
    """Writes the chart of all launches to `path`, however the program ends, and shows its text."""
    _core.start_recording()
    owner = os.getpid()
    try:
        yield
    finally:
        if os.getpid() == owner:  # A child of `fork` leaves through here too.
            forms = _core.render_recording()
            path.write_text(forms[path.suffix[1:]], encoding="utf-8")
            sys.stdout.flush()
            print(forms["text"], end="", file=sys.stderr)
