"""Winners keyed by size, in the form in which serving libraries ship them."""

import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ridge.runtime._config import Arguments, Config
from ridge.runtime.autotuner import Autotuner, Heuristics


def _list_knobs(config: Config) -> Arguments:
    knobs = config.kwargs | config.all_kwargs()
    if config.num_ctas == 1:
        del knobs["num_ctas"]
    return knobs


def _list_winners(source: Any) -> list[tuple[Arguments, Arguments]]:
    """The sizes and the knobs of each."""
    while isinstance(source, Heuristics):
        source = source.fn
    if isinstance(source, Autotuner):
        return [(sizes, _list_knobs(config)) for sizes, config in source._list_winners()]
    if isinstance(source, (Mapping, str)) or not isinstance(source, Iterable):
        raise TypeError(f"expected an autotuned kernel or a list of reports, not {source!r:.80}")
    return [(report["problem"], report["best"]["config"]) for report in source if report["best"]]


def export_winners(
    source: Any,
    by: str,
    path: str | os.PathLike[str] | None = None,
    *,
    where: Mapping[str, Any] | None = None,
) -> dict[str, Arguments]:
    """Maps each value of the size `by`, in rising order, to its winner's knobs.

    `source` is an autotuned kernel, for its winners on the device that it used last, or a list of
    reports such as `sweep` gives. `where` keeps those that have certain other sizes. With `path`,
    the result is also written there as JSON.
    """
    where = where or {}
    chosen: dict[int, tuple[Arguments, Arguments]] = {}
    for sizes, knobs in _list_winners(source):
        for name in by, *where:
            if name not in sizes:
                raise ValueError(f"'{name}' is none of the tuned sizes: {', '.join(sizes)}")
        if not isinstance(sizes[by], int):
            raise ValueError(f"'{by}' is {sizes[by]!r}; winners are keyed by an integer")
        if any(sizes[name] != value for name, value in where.items()):
            continue
        other_sizes, other_knobs = chosen.setdefault(sizes[by], (sizes, knobs))
        if other_knobs != knobs:
            raise ValueError(
                f"{by}={sizes[by]} has different winners for {other_sizes} and for {sizes}; "
                "choose with 'where', or export each type of array from a tuning of its own"
            )
    if not chosen:
        raise ValueError("there are no such winners to export; tune first")
    table = {str(size): chosen[size][1] for size in sorted(chosen)}
    if path is not None:
        Path(path).write_text(json.dumps(table, indent=2, default=str) + "\n")
    return table
