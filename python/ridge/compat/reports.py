"""`triton.testing.perf_report`: a function's results over sizes, as tables and plots."""

import csv
import dataclasses
import html
import importlib.util
import urllib.parse
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any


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


@dataclasses.dataclass
class _Row:
    xs: list[Any]
    # For each line: the value, and the two ends of its spread or None.
    results: list[tuple[Any, Any, Any]]


def _plot(benchmark: Benchmark, rows: list[_Row], show: bool, path: Path | None) -> None:
    from matplotlib import pyplot

    figure, axes = pyplot.subplots()
    xs = [row.xs[0] for row in rows]
    for i, name in enumerate(benchmark.line_names):
        ys, lows, highs = ([row.results[i][part] for row in rows] for part in range(3))
        colour, dashes = benchmark.styles[i] if benchmark.styles else (None, None)
        (line,) = axes.plot(xs, ys, label=name, color=colour, linestyle=dashes)
        if None not in lows + highs:
            axes.fill_between(xs, lows, highs, alpha=0.15, color=line.get_color())
    axes.set(xlabel=benchmark.xlabel or benchmark.x_names[0], ylabel=benchmark.ylabel)
    axes.set(xscale="log" if benchmark.x_log else "linear")
    axes.set(yscale="log" if benchmark.y_log else "linear")
    axes.legend()
    if path:
        figure.savefig(path)
    if show:
        pyplot.show()
    pyplot.close(figure)


class Mark:
    """Runs a function over benchmarks, and tabulates and plots its results."""

    def __init__(self, fn: Callable[..., Any], benchmarks: Benchmark | list[Benchmark]) -> None:
        self.fn = fn
        self.benchmarks = benchmarks

    def _measure(self, benchmark: Benchmark, kwargs: dict[str, Any]) -> list[_Row]:
        rows = []
        for x in benchmark.x_vals:
            xs = list(x) if isinstance(x, (list, tuple)) else [x] * len(benchmark.x_names)
            point = dict(zip(benchmark.x_names, xs, strict=True)) | benchmark.args | kwargs
            ys = [self.fn(**point, **{benchmark.line_arg: v}) for v in benchmark.line_vals]
            padded = [(*(y if isinstance(y, (list, tuple)) else [y]), None, None) for y in ys]
            rows.append(_Row(xs, [y[:3] for y in padded]))
        return rows

    def run(
        self,
        show_plots: bool = False,
        print_data: bool = False,
        save_path: str = "",
        return_df: bool = False,
        *,
        diff_col: bool = False,
        save_precision: int = 6,
        **kwargs: Any,
    ) -> Any:
        """Prints each table if `print_data`, and writes it as CSV into `save_path` if given, with
        its plot and a page of all plots. Plots need matplotlib, and `return_df` needs pandas.
        `diff_col` adds the second line less the first.
        """
        is_single = isinstance(self.benchmarks, Benchmark)
        benchmarks: Any = [self.benchmarks] if is_single else self.benchmarks
        folder = Path(save_path)
        folder.mkdir(parents=True, exist_ok=True)
        can_plot = importlib.util.find_spec("matplotlib") is not None
        if show_plots and not can_plot:
            warnings.warn("there are no plots without matplotlib", RuntimeWarning, stacklevel=2)

        frames, images = [], []
        for benchmark in benchmarks:
            rows, name = self._measure(benchmark, kwargs), benchmark.plot_name
            header = [*benchmark.x_names, *benchmark.line_names]
            values = [[result[0] for result in row.results] for row in rows]
            if diff_col and len(benchmark.line_vals) == 2:
                header, values = [*header, "Diff"], [[a, b, b - a] for a, b in values]
            table = [header] + [
                [*map(str, row.xs), *("" if y is None else f"{y:.{save_precision}g}" for y in ys)]
                for row, ys in zip(rows, values, strict=True)
            ]
            if print_data:
                widths = [max(map(len, column)) for column in zip(*table, strict=True)]
                print(
                    f"{name}:",
                    *("  ".join(map(str.rjust, line, widths)) for line in table),
                    sep="\n",
                )
            if save_path:
                with open(folder / f"{name}.csv", "w", newline="") as file:
                    csv.writer(file).writerows(table)
            if name and can_plot and (show_plots or save_path):
                _plot(benchmark, rows, show_plots, folder / f"{name}.png" if save_path else None)
                images.append(
                    f'<img src="{urllib.parse.quote(name)}.png" alt="{html.escape(name)}">\n'
                )
            if return_df:
                import pandas

                data = [row.xs + ys for row, ys in zip(rows, values, strict=True)]
                frames.append(pandas.DataFrame(data, columns=header))
        if save_path and images:
            (folder / "results.html").write_text("<!doctype html>\n" + "".join(images))
        return (frames[0] if is_single else frames) if return_df else None


def perf_report(benchmarks: Benchmark | list[Benchmark]) -> Callable[[Callable[..., Any]], Mark]:
    return lambda fn: Mark(fn, benchmarks)
