"""What libraries read of an autotuner, and what their subclasses of it call."""

import math
from typing import Any

from ridge import testing
from ridge.compat import knobs
from ridge.errors import CompileTimeAssertionFailure, OutOfResources
from ridge.runtime._config import Arguments, Config
from ridge.runtime._stand_ins import list_arrays
from ridge.runtime._trials import Tunable

_QUANTILES = 0.5, 0.2, 0.8


class TritonTuner(Tunable):
    """A base of `Autotuner`."""

    nargs: Arguments | None = None
    """The positional arguments by name, which a subclass sets before `prune_configs`."""
    configs_timings: dict[Config, list[float]]
    """Each configuration's milliseconds in the last tuning; infinite if it was not timed."""
    bench_time: float
    num_warmups = num_reps = None
    use_cuda_graph = False

    def prune_configs(self, kwargs: Arguments) -> list[Config]:
        return self._list_configs(tuple((self.nargs or {}).values()), kwargs)

    def _bench(self, *args: Any, config: Config, **kwargs: Any) -> list[float]:
        """Times one configuration on the caller's own arrays, for a subclass's own search."""
        named = self._name(args, kwargs | config.all_kwargs())
        kept = list_arrays(tuple(map(named.get, self.restore_value)))
        saved = [array.clone() if hasattr(array, "clone") else array.copy() for array in kept]

        def launch() -> None:
            merged = self._prepare(config, args, kwargs)
            self.pre_hook(named)
            try:
                self.fn.run(*args, **merged)
            finally:
                for array, copy in zip(kept, saved, strict=True):
                    (array.detach() if hasattr(array, "detach") else array)[...] = copy
            if self.user_defined_post_hook:
                self.post_hook(named, exception=None)

        try:
            return (self.do_bench or testing.do_bench)(launch, quantiles=_QUANTILES)
        except (OutOfResources, CompileTimeAssertionFailure):
            return [math.inf] * len(_QUANTILES)

    def _publish(self, report: Any, configs: list[Config], best: Config, key: Any) -> None:
        self.bench_time = report["elapsed_s"]
        self.configs_timings = {
            configs[index]: [1e3 * (entry["time_s"] or math.inf)] * len(_QUANTILES)
            for index, entry in zip(report.order, report["configs"], strict=True)
        }
        if listener := knobs.autotuning.listener:
            is_hit = report["best"]["stored"]
            listener(
                fn=self._get_layers()[-1],
                key=key,
                best_config=best,
                configs_timings=self.configs_timings,
                duration=None if is_hit else self.bench_time,
                cache_hit=is_hit,
            )
