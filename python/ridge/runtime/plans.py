"""Calls of autotuned kernels that are not launched yet, and one configuration for several."""

import dataclasses
from typing import Any

from ridge.compiler import Grid
from ridge.errors import Error
from ridge.runtime import _search
from ridge.runtime._config import Arguments, Config
from ridge.runtime._trials import Trials
from ridge.runtime.autotuner import Autotuner, Heuristics
from ridge.runtime.jit import KernelInterface

_DEFAULT_BUDGET = 10


@dataclasses.dataclass
class Plan:
    """The call `tuner[grid](*args, **kwargs)`. See `plan`."""

    tuner: Autotuner
    args: tuple[Any, ...]
    # With `grid` and `warmup`, as `run` takes them.
    kwargs: Arguments

    @staticmethod
    def find(
        kernel: KernelInterface, grid: Grid, args: tuple[Any, ...], kwargs: Arguments
    ) -> "Plan | None":
        """None if the kernel is not autotuned."""
        if isinstance(kernel, Autotuner):
            return Plan(kernel, args, kwargs | {"grid": grid, "warmup": False})
        if isinstance(kernel, Heuristics):
            return Plan.find(kernel.fn, grid, args, kernel._complete(args, kwargs))
        return None

    @property
    def sizes(self) -> Arguments:
        return self.tuner._key_reader.name_sizes(self.args, self.kwargs)

    def list_configs(self, prefers_winner: bool = False) -> list[Config]:
        """With `prefers_winner`, only the winner of this call's key, if it has one."""
        device, key = self.tuner._key_reader.read(self.args, self.kwargs)
        winner = self.tuner._use_cache_of(device).get(key) if prefers_winner else None
        if winner and self.tuner._get_winner(winner, self.args, self.kwargs).review(
            self.args, self.kwargs, 0
        ):
            return [winner]
        return self.tuner._list_configs(self.args, self.kwargs)

    def make_trials(self, configs: list[Config]) -> Trials:
        return Trials(self.tuner, configs, self.args, self.kwargs)

    def assess(self, configs: list[Config], is_final: bool) -> list[dict[str, Any]]:
        """Each configuration's entry in the report, in the order given. A duplicate gets that of
        its original. With `is_final` they are checked and timed, or assembled for a described card.
        """
        trials, use_cache = self.make_trials(configs), self.tuner._uses_store
        _, report = _search.search(
            trials, self.sizes, use_cache=use_cache, exhaustive=is_final, only_ranks=not is_final
        )
        entries = report["configs"]
        originals = {str(entry["config"]): entry for entry in entries if "same_as" not in entry}
        by_index = dict(zip(report.order, entries, strict=True))
        return [
            originals[str(entry["same_as"])] if "same_as" in entry else entry
            for entry in map(by_index.__getitem__, range(len(configs)))
        ]


def plan(kernel: KernelInterface, grid: Grid, /, *args: Any, **kwargs: Any) -> Plan:
    """Describes the launch `kernel[grid](*args, **kwargs)`, for `tune_together`."""
    found = Plan.find(kernel, grid, args, kwargs)
    if found is None:
        raise TypeError(f"plan takes an autotuned kernel, not {kernel!r}")
    return found


def _order_by_total(plans: tuple[Plan, ...], configs: list[Config], is_final: bool) -> list[Config]:
    """Those that suit every launch, fastest first, and one of each set that gives the same code."""
    totals: dict[tuple[int, ...], tuple[tuple[bool, float], Config]] = {}
    reasons = []
    assessed = [each.assess(configs, is_final) for each in plans]
    for config, *entries in zip(configs, *assessed, strict=True):
        faults = [entry["reason"] for entry in entries if entry["status"] in ("invalid", "wrong")]
        reasons += [f"{config}: {fault}" for fault in faults]
        if not faults:
            # One that is kept with a reason spills, or has another fault that ptxas has found.
            is_flawed = any(entry["status"] == "kept" and entry["reason"] for entry in entries)
            total = sum(entry["time_s"] or _get_stand_in(entry, is_final) for entry in entries)
            totals.setdefault(tuple(map(id, entries)), ((is_flawed, total), config))
    if not totals:
        raise Error("no configuration suits all of the launches; for one, " + reasons[0])
    return [config for _, config in sorted(totals.values(), key=lambda pair: pair[0])]


def _get_stand_in(entry: dict[str, Any], is_final: bool) -> float:
    """The estimate, where a launch was not timed. An empty grid has none."""
    was_stopped = is_final and entry["status"] == "pruned" and 0 not in entry["grid"]
    return float("inf") if was_stopped else entry["estimate_s"] or 0.0


def tune_together(*plans: Plan, budget: int = _DEFAULT_BUDGET) -> Config:
    """Finds the configuration in which all of `plans` together take the least time.

    The configurations that their kernels share are ranked by the sum of the estimates, and the
    first `budget` are checked and timed in every launch. The winner is returned, and those launches
    use it from then on. Nothing is written to their arrays.
    """
    if not plans or not all(isinstance(each, Plan) for each in plans):
        raise TypeError("tune_together takes one or more results of ridge.plan")
    if budget < 1:
        raise ValueError(f"budget is {budget}; it must be at least 1")
    first, *others = (each.list_configs() for each in plans)
    shared = set(first).intersection(*others)
    configs = [config for config in first if config in shared]
    if not configs:
        raise ValueError("the launches have no configuration in common")

    ranked = _order_by_total(plans, configs, is_final=False)
    ranked = _order_by_total(plans, ranked[:budget], is_final=True)
    for each in plans:
        each.tuner._remember(ranked[0], each.args, each.kwargs)
    return ranked[0]
