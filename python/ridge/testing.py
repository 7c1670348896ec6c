"""Timing, with the interface of `triton.testing`."""

import csv
import dataclasses
import os
import statistics
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any

_SUMMARIES: dict[str, Callable[[list[float]], Any]] = {
    "min": min,
    "max": max,
    "mean": statistics.fmean,
    "median": statistics.median,
    "all": list,
}
_ESTIMATING_CALLS = 5
# Several times the largest L2 cache of any GPU.
_FLUSH_BYTES = 256 << 20

# Times a number of calls, each after an untimed preparation, in milliseconds.
_Timer = Callable[[Callable[[], Any], Callable[[], None], int], list[float]]


def _time_on_host(fn: Callable[[], Any], prepare: Callable[[], None], calls: int) -> list[float]:
    times = []
    for _ in range(calls):
        prepare()
        start = time.perf_counter()
        fn()
        times.append((time.perf_counter() - start) * 1e3)
    return times


def _time_on_gpu(fn: Callable[[], Any], prepare: Callable[[], None], calls: int) -> list[float]:
    torch = sys.modules["torch"]
    flush = torch.empty(_FLUSH_BYTES, dtype=torch.int8, device="cuda")
    spans = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(calls)]
    for start, end in spans:
        prepare()
        flush.zero_()
        start.record()
        fn()
        end.record()
    torch.cuda.synchronize()
    return [start.elapsed_time(end) for start, end in spans]


def _choose_timer() -> _Timer:
    torch = sys.modules.get("torch")
    return _time_on_gpu if torch and torch.cuda.is_initialized() else _time_on_host


def _get_quantile(ordered: list[float], share: float) -> float:
    below, fraction = divmod(share * (len(ordered) - 1), 1)
    low, high = ordered[int(below)], ordered[min(int(below) + 1, len(ordered) - 1)]
    return low + (high - low) * fraction


def do_bench(
    fn: Callable[[], Any],
    warmup: float = 25,
    rep: float = 100,
    grad_to_none: Iterable[Any] | None = None,
    quantiles: Sequence[float] | None = None,
    return_mode: str = "mean",
) -> Any:
    """Times `fn` in milliseconds, for about `rep` of them after `warmup` of warming up.

    It returns the `quantiles` if any are given, else the "min", "max", "mean" or "median", or
    "all" times. The tensors in `grad_to_none` lose their gradient before each call. Once torch has
    used a GPU, calls are timed there with events and a cold L2 cache; otherwise by the clock, with
    warm caches.
    """
    if return_mode not in _SUMMARIES:
        raise ValueError(f"return_mode is {return_mode!r}; it must be one of {list(_SUMMARIES)}")
    if not all(0 <= share <= 1 for share in quantiles or ()):
        raise ValueError(f"quantiles must lie between 0 and 1, but are {quantiles}")
    tensors = list(grad_to_none or ())

    def prepare() -> None:
        for tensor in tensors:
            tensor.grad = None

    fn()  # Compiles, and perhaps tunes.
    timer = _choose_timer()
    start = time.perf_counter()
    timer(fn, prepare, _ESTIMATING_CALLS)
    estimate = (time.perf_counter() - start) * 1e3 / _ESTIMATING_CALLS
    timer(fn, prepare, max(1, int(warmup / estimate)))
    times = timer(fn, prepare, max(1, int(rep / estimate)))

    if quantiles is None:
        return _SUMMARIES[return_mode](times)
    values = [_get_quantile(sorted(times), share) for share in quantiles]
    return values[0] if len(values) == 1 else values


@dataclasses.dataclass
class Benchmark:
    """A table for `perf_report`: a row for each of `x_vals`, a column for each of `line_vals`."""

    x_names: list[str]
    x_vals: list[Any]
    line_arg: str
    line_vals: list[Any]
    line_names: list[str]
    plot_name: str
    args: dict[str, Any]
    xlabel: str = ""
    ylabel: str = ""
    x_log: bool = False
    y_log: bool = False
    styles: Any = None


class Report:
    """Runs a function over benchmarks and tabulates its results. It draws no plots."""

    def __init__(self, fn: Callable[..., Any], benchmarks: Benchmark | list[Benchmark]) -> None:
        self.fn = fn
        self.benchmarks = [benchmarks] if isinstance(benchmarks, Benchmark) else benchmarks

    def _measure(self, benchmark: Benchmark, kwargs: dict[str, Any]) -> list[list[str]]:
        table = [[*benchmark.x_names, *benchmark.line_names]]
        for x in benchmark.x_vals:
            xs = x if isinstance(x, (list, tuple)) else [x] * len(benchmark.x_names)
            point = dict(zip(benchmark.x_names, xs, strict=True)) | benchmark.args | kwargs
            results = [self.fn(**point, **{benchmark.line_arg: v}) for v in benchmark.line_vals]
            centres = [y[0] if isinstance(y, (list, tuple)) else y for y in results]
            table.append([*map(str, xs), *("" if y is None else f"{y:.6g}" for y in centres)])
        return table

    def run(
        self, show_plots: bool = False, print_data: bool = False, save_path: str = "", **kwargs: Any
    ) -> None:
        """Prints each table if `print_data`, and writes it as CSV into `save_path` if given."""
        for benchmark in self.benchmarks:
            table = self._measure(benchmark, kwargs)
            if print_data:
                widths = [max(map(len, column)) for column in zip(*table, strict=True)]
                print(f"{benchmark.plot_name}:")
                for row in table:
                    print("  ".join(map(str.rjust, row, widths)))
            if save_path:
                os.makedirs(save_path, exist_ok=True)
                path = os.path.join(save_path, f"{benchmark.plot_name}.csv")
                with open(path, "w", newline="") as file:
                    csv.writer(file).writerows(table)


def perf_report(benchmarks: Benchmark | list[Benchmark]) -> Callable[[Callable[..., Any]], Report]:
    return lambda fn: Report(fn, benchmarks)
