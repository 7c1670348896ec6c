"""`@autotune` and `@heuristics`, with Triton's parameters."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ridge import _core
from ridge._arrays import fill_with_zeros
from ridge.compat import knobs as settings
from ridge.compat.tuner import TritonTuner
from ridge.compiler import Grid
from ridge.errors import AutotunerError, OutOfResources, PTXASError
from ridge.runtime import _search, _trials
from ridge.runtime._config import Arguments, Config
from ridge.runtime._winner import Winner
from ridge.runtime.jit import JITFunction, KernelInterface

__all__ = [
    "Autotuner",
    "Config",
    "Heuristics",
    "OutOfResources",
    "PTXASError",
    "autotune",
    "heuristics",
]


class Heuristics(KernelInterface):
    """A kernel with some arguments computed from the others."""

    def __init__(
        self, fn: Any, arg_names: list[str], values: Mapping[str, Callable[[Arguments], Any]]
    ) -> None:
        self.fn = fn
        self.arg_names = arg_names
        self.values = values

    def _complete(self, args: tuple[Any, ...], kwargs: Arguments) -> Arguments:
        named = dict(zip(self.arg_names, args, strict=False), **kwargs)
        kwargs = dict(kwargs)
        for name, heuristic in self.values.items():
            named[name] = kwargs[name] = heuristic(named)
        return kwargs

    def run(self, *args: Any, **kwargs: Any) -> Any:
        return self.fn.run(*args, **self._complete(args, kwargs))

    def _bind(self, grid: Grid | None, args: tuple[Any, ...], kwargs: Arguments) -> _core.Call:
        return self.fn._bind(grid, args, self._complete(args, kwargs))


class Autotuner(KernelInterface, TritonTuner):
    """A kernel that finds its fastest configuration for each key. See `autotune`."""

    best_config: Config
    """The configuration of the last launch."""
    report: _search.Report | None
    """The last tuning, as `ridge tune --json` would give it; `report.to_html()` is its page."""

    def __init__(
        self,
        fn: Any,
        arg_names: list[str],
        configs: Sequence[Config] | None,
        key: Sequence[str] | None,
        reset_to_zero: Sequence[str] | None,
        restore_value: Sequence[str] | None,
        pre_hook: Callable[..., Any] | None = None,
        post_hook: Callable[..., Any] | None = None,
        prune_configs_by: Mapping[str, Any] | None = None,
        warmup: float | None = None,
        rep: float | None = None,
        use_cuda_graph: bool = False,
        do_bench: Callable[..., Any] | None = None,
        cache_results: bool = True,
        *,
        budget: int | None = None,
        seconds: float | None = None,
        exhaustive: bool = False,
        reference: Callable[[Arguments], Any] | None = None,
    ) -> None:
        if budget is not None and budget < 1:
            raise ValueError(f"budget is {budget}; it must be at least 1")
        if seconds is not None and not seconds > 0:
            raise ValueError(f"seconds is {seconds}; it must be positive")
        self.fn = fn
        self.arg_names = arg_names
        self.configs = list(configs or ())
        self.keys = key
        self.reset_to_zero = list(reset_to_zero or ())
        self.restore_value = list(restore_value or ())
        for name in self.reset_to_zero + self.restore_value:
            if name not in arg_names:
                raise ValueError(f"cannot reset or restore '{name}', which is not a parameter")
        self.pre_hook, self.user_defined_pre_hook = pre_hook or self._zero, pre_hook is not None
        self.post_hook, self.user_defined_post_hook = post_hook, post_hook is not None
        pruning = prune_configs_by or {}
        self.early_config_prune = pruning.get("early_config_prune")
        self.perf_model = pruning.get("perf_model")
        self.configs_top_k = pruning.get("top_k", 1.0)
        self.do_bench = do_bench
        self.cache_results = cache_results
        self.budget = budget
        self.seconds = seconds
        self.exhaustive = exhaustive
        self.reference = reference
        self.report = None
        # The winners by key. `cache` is the table of the device that was used last.
        self.cache: dict[tuple[Any, ...], Config] = {}
        self._caches: dict[Any, dict[tuple[Any, ...], Config]] = {}
        self._sizes: dict[tuple[Any, ...], Arguments] = {}
        # By the id of their configuration, and all that a device and a key have had.
        self._winners: dict[int, Winner] = {}
        self._earlier: dict[tuple[Any, ...], list[Winner]] = {}

    @property
    def base_fn(self) -> Callable[..., Any]:
        return self._get_layers()[-1].fn

    def _get_layers(self) -> list[Any]:
        """The decorators below this one, and last the @jit function."""
        layers = [self.fn]
        while not isinstance(layers[-1], JITFunction):
            layers.append(layers[-1].fn)
        return layers

    def __getitem__(self, grid: Grid) -> Callable[..., Any]:
        # Unless code of the program's own stands in between, C++ launches a known winner.
        is_plain = type(self).run is Autotuner.run and "run" not in self.__dict__
        is_plain = is_plain and type(self.fn) is JITFunction and not self.fn._has_launch_hooks()
        if is_plain and len(self.configs) != 1:
            return functools.partial(_core.launch_winner, self, grid)
        return super().__getitem__(grid)

    def run(self, *args: Any, **kwargs: Any) -> Any:
        if kwargs["warmup"]:
            configs = self._list_configs(args, kwargs)
            return [self.fn.run(*args, **self._prepare(c, args, kwargs)) for c in configs]
        if len(self.configs) == 1:
            self.best_config = self.configs[0]
            return self.fn.run(*args, **self._prepare(self.best_config, args, kwargs))
        device, key = self._key_reader.read(args, kwargs)
        config = self._use_cache_of(device).get(key)
        if config is not None:
            kernel = self._launch_if_complete(self._get_winner(config, args, kwargs), args, kwargs)
            if kernel is not None:
                return kernel
        return self._choose_and_launch(device, key, args, kwargs)

    def _use_cache_of(self, device: Any) -> dict[tuple[Any, ...], Config]:
        if device not in self._caches:
            self._caches[device] = {} if self._caches else self.cache
        self.cache = self._caches[device]
        return self.cache

    def _remember(self, config: Config, args: tuple[Any, ...], kwargs: Arguments) -> None:
        """Makes `config` the winner for the key of this call."""
        device, key = self._key_reader.read(args, kwargs)
        self._use_cache_of(device)[key] = config
        self._sizes[key] = self._key_reader.name_sizes(args, kwargs)

    def _list_winners(self) -> list[tuple[Arguments, Config]]:
        """Those tuned on the device that was used last, each with the sizes in its key."""
        return [(self._sizes[key], best) for key, best in self.cache.items() if key in self._sizes]

    def _name(self, args: tuple[Any, ...], kwargs: Arguments) -> Arguments:
        return dict(zip(self.arg_names, args, strict=False), **kwargs)

    def _prepare(
        self, config: Config, args: tuple[Any, ...], kwargs: Arguments, runs_hook: bool = True
    ) -> Arguments:
        """Runs the configuration's own hook, and returns the keyword arguments to launch with."""
        if not config.kwargs.keys().isdisjoint(kwargs):
            names = ", ".join(name for name in config.kwargs if name in kwargs)
            raise ValueError(f"{names} is tuned, so it must not be passed in the call as well")
        merged = config.all_kwargs() | kwargs
        if config.pre_hook and runs_hook:
            config.pre_hook(self._name(args, merged))
        return merged

    def _launch_if_complete(
        self,
        winner: Winner,
        args: tuple[Any, ...],
        kwargs: Arguments,
        chosen_from: list[_core.Call] | None = None,
    ) -> Any:
        """Returns None, and launches nothing, if the winner would not do the whole job."""
        config = winner.config
        if config.pre_hook and not chosen_from and not winner.may_run_hook(args, kwargs):
            return None
        merged = self._prepare(config, args, kwargs)
        result = self.fn.run(*args, **merged, _guard=winner.guard)
        if isinstance(result, _core.Unreviewed):
            if chosen_from:
                winner.guard.review(chosen_from, result.other_grid, True)
            elif not winner.review(args, kwargs, result.other_grid):
                return None
            result = self.fn.run(*args, **merged)
        self.best_config = config
        return result

    def _get_winner(self, config: Config, args: tuple[Any, ...], kwargs: Arguments) -> Winner:
        """One that no tuning of this kernel alone has put into `cache` meets its rivals here."""
        if id(config) not in self._winners:
            configs = [config, *self._list_configs(args, kwargs)]
            self._winners[id(config)] = Winner(self, config)
            self._winners[id(config)].meet(_trials.Trials(self, configs, args, kwargs))
        return self._winners[id(config)]

    def _choose_and_launch(
        self, device: Any, key: tuple[Any, ...], args: tuple[Any, ...], kwargs: Arguments
    ) -> Any:
        cache = self._caches[device]
        refused = cache.get(key)
        earlier = self._earlier.get((device, key), []) if refused is not None else []
        for winner in earlier:
            if winner.config is not refused:
                kernel = self._launch_if_complete(winner, args, kwargs)
                if kernel is not None:
                    cache[key] = winner.config
                    return kernel

        configs = self._list_configs(args, kwargs)
        trials = _trials.Trials(self, configs, args, kwargs)
        # An empty grid says nothing about the launches that will share its key.
        if trials.are_empty():
            self.best_config = next(trial.config for trial in trials.each if trial.call)
            return self.fn.run(*args, **self._prepare(self.best_config, args, kwargs))
        best, unrefuted = self._tune(configs, trials, self._key_reader.name_sizes(args, kwargs))
        self._publish(self.report, configs, best, key)
        if id(best) not in self._winners:
            self._winners[id(best)] = Winner(self, best)
        winner = self._winners[id(best)]
        # On such data as zeros, the reference may also pass a configuration that reads too little.
        # The winner is then known to be right for this launch alone.
        if self.reference and not winner.guard.is_undisputed(unrefuted):
            self.best_config = best
            self._reset(self._name(args, best.all_kwargs() | kwargs))
            return self.fn.run(*args, **self._prepare(best, args, kwargs))
        calls = winner.meet(trials)
        if best.pre_hook:
            winner.guard.review(calls, 0, True)
        self._remember(best, args, kwargs)
        self._earlier[device, key] = [winner, *(w for w in earlier if w is not winner)]
        self._reset(self._name(args, best.all_kwargs() | kwargs))
        return self._launch_if_complete(winner, args, kwargs, calls)

    @functools.cached_property
    def _key_reader(self) -> _core.KeyReader:
        tuned = {name for config in self.configs for name in config.kwargs}
        defaults = {k: v for k, v in self._get_layers()[-1]._defaults.items() if k not in tuned}
        options = [name for name in ("num_warps", "num_stages") if name not in self.arg_names]
        chosen = None if self.keys is None else list(self.keys)
        return _core.KeyReader([*self.arg_names, *options], defaults, chosen)

    def _bind_with(
        self, knobs: Arguments, args: tuple[Any, ...], kwargs: Arguments, kept: list[Arguments]
    ) -> _core.Call:
        """`kept` receives the arguments, since the call may point into heuristics' arrays."""
        plain = {name: value for name, value in kwargs.items() if name not in ("grid", "warmup")}
        grid = kwargs["grid"]

        def keep(meta: Arguments) -> Any:
            kept.append(meta)
            return grid(meta) if callable(grid) else grid

        return self.fn._bind(keep, args, knobs | plain)

    def _propose_configs(self, args: tuple[Any, ...], kwargs: Arguments) -> list[Config]:
        *wrappers, function = self._get_layers()
        known = {*self._name(args, kwargs), *function._defaults}
        known.update(name for wrapper in wrappers for name in getattr(wrapper, "values", ()))
        names = [name for name in function._constant.constexprs if name not in known]
        if kwargs["warmup"]:
            args, kwargs = function._mock_arrays(args, kwargs)
        if kwargs["grid"] is None:
            kwargs = kwargs | {"grid": 1}
        kept: list[Arguments] = []
        points = _core.propose_space(
            names, lambda knobs: self._bind_with(knobs, args, kwargs, kept)
        )
        options = [(p.pop("num_warps"), p.pop("num_stages"), p.pop("num_ctas", 1)) for p in points]
        return [Config(point, *given) for point, given in zip(points, options, strict=True)]

    def _list_configs(self, args: tuple[Any, ...], kwargs: Arguments) -> list[Config]:
        """The configurations that the user's own pruning leaves."""
        named = self._name(args, kwargs)
        configs = self.configs or self._propose_configs(args, kwargs)
        if self.early_config_prune and len(configs) > 1:
            configs = list(self.early_config_prune(configs, self._name(args, {}), **kwargs))
            if not configs:
                raise AutotunerError("early_config_prune must keep at least one configuration")
        if model := self.perf_model:
            top_k = self.configs_top_k
            count = int(top_k * len(configs)) if isinstance(top_k, float) else top_k
            if count < len(configs):
                ranked = sorted(configs, key=lambda c: model(**named | c.all_kwargs()))
                configs = ranked[: max(count, 1)]
        return configs

    def _reset(self, named: Arguments) -> None:
        """What Triton does to the arrays between a tuning and its launch."""
        if self.user_defined_pre_hook and self.pre_hook:
            self.pre_hook(named, reset_only=True)
        else:
            self._zero(named)

    def _zero(self, named: Arguments, reset_only: bool = False) -> None:
        for name in self.reset_to_zero:
            fill_with_zeros(named.get(name))

    @property
    def _uses_store(self) -> bool:
        has_hooks = self.user_defined_pre_hook or self.user_defined_post_hook or self.do_bench
        return self.cache_results and not has_hooks

    def _tune(
        self, configs: list[Config], trials: _trials.Trials, sizes: Arguments
    ) -> tuple[Config, list[_core.Call]]:
        """The winner, and the calls that no check has failed, with the winner's first."""
        unrefuted, self.report = _search.search(
            trials,
            sizes,
            budget=self.budget,
            seconds=self.seconds,
            exhaustive=self.exhaustive,
            use_cache=self._uses_store,
        )
        best = configs[unrefuted[0]]
        if settings.autotuning.print:
            seconds = self.report["elapsed_s"]
            print(f"Tuned {self.base_fn.__name__} for {sizes} in {seconds:.2f} s: {best}")
        return best, [call for index in unrefuted if (call := trials.each[index].call)]


def autotune(
    configs: Sequence[Config] | None = None,
    key: Sequence[str] | None = None,
    prune_configs_by: Mapping[str, Any] | None = None,
    reset_to_zero: Sequence[str] | None = None,
    restore_value: Sequence[str] | None = None,
    pre_hook: Callable[..., Any] | None = None,
    post_hook: Callable[..., Any] | None = None,
    warmup: float | None = None,
    rep: float | None = None,
    use_cuda_graph: bool = False,
    do_bench: Callable[..., Any] | None = None,
    cache_results: bool = True,
    *,
    budget: int | None = None,
    seconds: float | None = None,
    exhaustive: bool = False,
    reference: Callable[[Arguments], Any] | None = None,
) -> Callable[[KernelInterface], Autotuner]:
    """Tunes a kernel at its first launch for each key, and launches the winner from then on.

    The tuner ranks `configs` by the roofline, then checks and times at most `budget` of them, as
    many as start within `seconds`, or all if `exhaustive`. Without `configs` it proposes values for
    the open constexprs that only size or order tiles. A winner is launched only where it does the
    whole job, and is otherwise chosen again.

    The key is the values of the arguments named in `key`, the arrays' types and the device. By
    default it has all integers, rounded up to powers of two. An array that `key` names counts by
    its shape. If `RIDGE_DEVICE` describes a card, the winner is predicted for that card.

    Trials and their hooks run on private copies of the arrays, so `restore_value` is never needed.
    `reference(arguments)` writes what the kernel should into the arrays, and then replaces the
    interpreter in the checks. `warmup`, `rep` and `use_cuda_graph` have no effect; the other
    parameters are as in Triton.
    """
    if isinstance(configs, KernelInterface):
        raise TypeError("@autotune needs parentheses, even if they are empty")

    def decorate(fn: KernelInterface) -> Autotuner:
        return Autotuner(
            fn,
            _get_arg_names(fn, "autotune"),
            configs,
            key,
            reset_to_zero,
            restore_value,
            pre_hook=pre_hook,
            post_hook=post_hook,
            prune_configs_by=prune_configs_by,
            do_bench=do_bench,
            cache_results=cache_results,
            budget=budget,
            seconds=seconds,
            exhaustive=exhaustive,
            reference=reference,
        )

    return decorate


def heuristics(
    values: Mapping[str, Callable[[Arguments], Any]],
) -> Callable[[KernelInterface], Heuristics]:
    """Computes each argument named in `values` from a dict of the others, at every launch."""
    return lambda fn: Heuristics(fn, _get_arg_names(fn, "heuristics"), values)


def _get_arg_names(fn: Any, decorator: str) -> list[str]:
    if not hasattr(fn, "arg_names"):
        raise TypeError(f"@{decorator} goes above @jit, but was given {fn!r}")
    return fn.arg_names
