"""The configurations of one autotuned call, in the form that the C++ tuner takes."""

import contextlib
import dataclasses
from collections.abc import Callable
from typing import Any

from ridge import _core
from ridge.runtime._config import Arguments, Config
from ridge.runtime._stand_ins import StandIns, describe_layout, find_allocation, list_arrays


class Tunable:
    """The members of an `Autotuner` that its trials, its winners and its base class use."""

    fn: Any
    configs: list[Config]
    arg_names: list[str]
    reset_to_zero: list[str]
    restore_value: list[str]
    pre_hook: Any
    post_hook: Any
    user_defined_pre_hook: bool
    user_defined_post_hook: bool
    reference: Callable[[Arguments], Any] | None
    do_bench: Callable[..., Any] | None
    _bind_with: Callable[..., _core.Call]
    _get_layers: Callable[[], list[Any]]
    _list_configs: Callable[..., list[Config]]
    _name: Callable[..., Arguments]
    _prepare: Callable[..., Arguments]


def _get_pre_hook(tuner: Tunable) -> Callable[..., Any] | None:
    """A subclass may set hooks of its own to reset and restore arrays, which trials do not need."""
    return tuner.pre_hook if tuner.user_defined_pre_hook else None


def _get_post_hook(tuner: Tunable) -> Callable[..., Any] | None:
    return tuner.post_hook if tuner.user_defined_post_hook else None


def _run_hooks(
    memory: _core.PrivateMemory, named: Arguments, *hooks: Callable[[Arguments], Any] | None
) -> Arguments:
    """Runs hooks on stand-ins. Returns the arguments, with any change to a descriptor."""
    stand_ins = StandIns(memory)
    private = {name: stand_ins.replace(value) for name, value in named.items()}
    try:
        for hook in filter(None, hooks):
            hook(dict(private))
    except (AttributeError, TypeError) as error:
        if not stand_ins.has_bare_arrays:
            raise
        raise _core.Uncontained(
            f"a hook needs an array that is neither NumPy's nor torch's ({error})"
        ) from error
    return {name: stand_ins.restore(value) for name, value in private.items()}


@dataclasses.dataclass
class Trial:
    """One configuration of a call. The tuner calls its methods."""

    tuner: Tunable
    config: Config
    named: Arguments
    # What the configuration launches, or why it cannot.
    call: _core.Call | None = None
    error: Exception | None = None
    # The arrays that `call` points into, which heuristics may have made for it alone.
    arrays: list[Any] = dataclasses.field(default_factory=list)

    @property
    def knobs(self) -> Arguments:
        names = "num_warps", "num_stages", "maxnreg"
        options = {name: self.named[name] for name in names if name in self.named}
        if self.named.get("num_ctas") not in (None, 1):
            options["num_ctas"] = self.named["num_ctas"]
        return self.config.kwargs | options

    @property
    def defect(self) -> str:
        return str(self.error) or type(self.error).__name__

    def before(self, memory: _core.PrivateMemory) -> None:
        _run_hooks(memory, self.named, self.config.pre_hook, _get_pre_hook(self.tuner))

    def after(self, memory: _core.PrivateMemory) -> None:
        if hook := _get_post_hook(self.tuner):
            _run_hooks(memory, self.named, lambda named: hook(named, exception=None))

    def reference(self, memory: _core.PrivateMemory) -> None:
        _run_hooks(memory, self.named, self.tuner.reference)


class Trials:
    """All configurations of a call, and what the tuner must know of its arrays."""

    def __init__(
        self, tuner: Tunable, configs: list[Config], args: tuple[Any, ...], kwargs: Arguments
    ) -> None:
        named = tuner._name(args, kwargs)
        arrays = list_arrays(tuple(named.get(name) for name in tuner.arg_names))
        has_own_hooks = any(config.pre_hook for config in configs)
        self.has_hooks = bool(has_own_hooks or _get_pre_hook(tuner) or _get_post_hook(tuner))
        self.has_reference = tuner.reference is not None
        self.timer = tuner.do_bench
        hands_arrays = self.has_hooks or self.has_reference
        handed = map(_core.Array.of, arrays if hands_arrays else ())
        self.hook_arrays = [array for array in handed if not array.is_meta]

        memory = None
        with contextlib.suppress(_core.Uncontained):
            memory = _core.PrivateMemory(self.hook_arrays) if has_own_hooks else None
        self.each = [_make_trial(tuner, config, args, kwargs, memory) for config in configs]
        self.calls = [trial.call for trial in self.each if trial.call]
        if not self.calls:
            raise next(trial.error for trial in self.each if trial.error)

        passed = {id(array): array for trial in self.each for array in trial.arrays}
        self.allocations = list(filter(None, map(find_allocation, passed.values())))
        # As in Triton, a `pre_hook` takes the place of `reset_to_zero`.
        zeroed = () if _get_pre_hook(tuner) else tuple(map(named.get, tuner.reset_to_zero))
        self.zeroed = list(map(describe_layout, list_arrays(zeroed)))

    def are_empty(self) -> bool:
        return all(call.num_programs == 0 for call in self.calls)


def _make_trial(
    tuner: Tunable,
    config: Config,
    args: tuple[Any, ...],
    kwargs: Arguments,
    memory: _core.PrivateMemory | None,
) -> Trial:
    merged = tuner._prepare(config, args, kwargs, runs_hook=False)
    trial = Trial(tuner, config, tuner._name(args, merged))
    if memory and config.pre_hook:
        # It may change the arguments, as when it sets a descriptor's blocks.
        with contextlib.suppress(_core.Uncontained):
            hooked = trial.named = _run_hooks(memory, trial.named, config.pre_hook)
            args = (*map(hooked.get, tuner.arg_names[: len(args)]), *args[len(tuner.arg_names) :])
            merged = {name: hooked[name] for name in merged}
    kept: list[Arguments] = []
    try:
        trial.call = tuner._bind_with({}, args, merged, kept)
    except Exception as error:  # The user's grid and heuristics may raise anything.
        trial.error = error
    trial.arrays = list_arrays(tuple(value for meta in kept for value in meta.values()))
    return trial
